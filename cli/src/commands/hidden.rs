//! Finds what hides a work from above.

use anyhow::Result;
use fonds_shared::Set;
use fonds_shared::state::{Gap, Level, Node, Rows};

/// The level directly above a work, if it has one that can hide it.
pub fn level_above(node: &Node) -> Option<Level> {
    let gap = node.absent_parent().filter(|_| node.hidden_across_gap).cloned().map(Level::Gap);
    node.parent().map(|parent| Level::Work(parent.to_owned())).or(gap)
}

/// The works at or above a level that are suppressed or wait for a load, the nearest first.
pub async fn hiding_works(rows: &Rows, start: Option<Level>) -> Result<Vec<(String, Node)>> {
    let (mut levels, mut hiding) = (Set::from_iter(start), Vec::new());
    for position in 0.. {
        match levels.get_index(position).cloned() {
            None => break,
            Some(Level::Gap(anchor)) => {
                levels.extend(rows.row::<Option<Gap>>(&anchor.key()).await?.unwrap_or_default().above)
            }
            Some(Level::Work(id)) => {
                let node = rows.row::<Option<Node>>(&id).await?.unwrap_or_default();
                levels.extend(level_above(&node));
                hiding.extend((node.suppressed || node.held).then_some((id, node)));
            }
        }
    }
    Ok(hiding)
}

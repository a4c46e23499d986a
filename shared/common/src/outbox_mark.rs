//! Records how much of the matcher's outbox has been handed on to the batcher.
//!
//! The mark is one small object beside the state, which saves a second commit. If the mark falls behind, the only cost
//! is that some work is repeated.

use anyhow::{Context, Result, ensure};

use crate::messaging::wire;
use crate::store::{self, Store, folder};

fn marker() -> String {
    format!("{}/handed-on", folder::OUTBOX)
}

/// Records that the changes of this commit and of all before it have been handed on.
pub async fn mark_handed_on(store: &Store, commit: u64) -> Result<()> {
    store::write(store, &marker(), wire::pack(&wire::encode(&commit))?).await
}

/// Returns the number of the last commit whose changes have been handed on, or 0 if there is none.
pub async fn handed_on(store: &Store) -> Result<u64> {
    let Some(bytes) = store::read_if_there(store, &marker()).await? else { return Ok(0) };
    wire::decode(&bytes).with_context(|| format!("{} is damaged; delete it", marker()))
}

/// Fails if the state's last commit, `number`, is older than one that has been handed on. Without this check, a state
/// that has lost its newest files would look like an older, sound one.
pub fn ensure_not_behind(number: u64, handed_on: u64) -> Result<()> {
    ensure!(
        handed_on <= number,
        "the state ends at commit {number}, yet commit {handed_on} was made: files are missing, and it must be restored from a backup"
    );
    Ok(())
}

//! Parts two records that are joined through shared keys, where there is no link between them to block.
//!
//! The block on the two is stored together with blocks on links to those keys. All have the same arrival, by which they
//! are lifted together.

use std::collections::BTreeSet;

use fonds_model::{Entry, OperatorDecision, Subject, Verdict, match_keys};
use fonds_state::{Rows, Snapshot};

use crate::Result;
use crate::explain::{Link, explain, route};

/// Adds to a decision on two names those that must go with it. `second` is the name that is cut from the keys, if that
/// is enough to part the two.
pub async fn with_companions(
    snapshot: &Snapshot,
    decision: OperatorDecision,
    second: &str,
) -> Result<Vec<OperatorDecision>> {
    let Subject::Pair(a, b) = &decision.subject else { return Ok(vec![decision]) };
    let (first, second) = if second == a { (b, a) } else { (a, b) };
    // A block that is made again keeps the links that it has cut already.
    let mut subjects = made_with(&snapshot.rows, &decision.subject).await?;
    let (mut verdict, mut reason) = (Verdict::Lifted, None);
    if decision.verdict == Verdict::Blocked {
        subjects.extend(links_to_cut(snapshot, first, second).await?);
        let given = decision.reason.iter().map(|reason| format!(": {reason}")).collect::<String>();
        (verdict, reason) = (Verdict::Blocked, Some(format!("to part {second} from {first}{given}")));
    }
    let arrival = decision.arrival;
    let companion = |subject| OperatorDecision { arrival, verdict, subject, reason: reason.clone() };
    Ok(subjects.into_iter().map(companion).chain([decision]).collect())
}

/// The other blocks on links that were made together with the block on `pair`.
pub(crate) async fn made_with(rows: &Rows, pair: &Subject) -> Result<BTreeSet<Subject>> {
    let made = rows.row::<Option<OperatorDecision>>(&pair.key()).await?.filter(|made| made.verdict == Verdict::Blocked);
    let Some(made) = made else { return Ok(BTreeSet::new()) };
    let mut decisions = Vec::new();
    for (name, entry) in rows.many::<Entry>(pair.names()).await? {
        if let Some(target) = entry.membership.target(&name) {
            decisions.extend(rows.members(target).await?.into_values().flat_map(|member| member.decisions));
        }
        decisions.extend(entry.decisions);
    }
    let together =
        decisions.into_iter().filter(|(arrival, ..)| *arrival == made.arrival).map(|(_, subject, _)| subject);
    Ok(together.filter(|subject| subject != pair && matches!(subject, Subject::Pair(..))).collect())
}

/// The blocks on two records of this name's work, which therefore do not part them.
pub(super) async fn undone_blocks(rows: &Rows, name: &str) -> Result<Vec<OperatorDecision>> {
    let entry: Entry = rows.row(name).await?;
    let Some(target) = entry.membership.target(name) else { return Ok(Vec::new()) };
    let members = rows.members(target).await?;
    let pairs = members.values().flat_map(|member| &member.decisions).filter(|(_, subject, verdict)| {
        *verdict == Verdict::Blocked
            && matches!(subject, Subject::Pair(a, b) if members.contains_key(a) && members.contains_key(b))
    });
    let keys = Vec::from_iter(pairs.map(|(_, subject, _)| subject.key()));
    let blocks = rows.many::<Option<OperatorDecision>>(keys.iter().map(String::as_str).collect()).await?;
    Ok(blocks.into_values().flatten().collect())
}

/// The links to shared keys whose blocking parts two records. It is empty if no such links do.
async fn links_to_cut(snapshot: &Snapshot, first: &str, second: &str) -> Result<Vec<Subject>> {
    let found = explain(snapshot, first).await?.unwrap_or_default();
    let records = BTreeSet::from_iter(found.members.iter().map(|member| member.id.as_str()));
    if !records.contains(first) || !records.contains(second) {
        return Ok(Vec::new());
    }
    let pair = Subject::pair(first.to_owned(), second.to_owned());
    let subject_of = |link: &Link| Subject::pair(link.from.clone(), link.to.clone());
    let without = |is_left_out: &dyn Fn(&Link) -> bool| {
        Vec::from_iter(found.links.iter().filter(|link| subject_of(link) != pair && !is_left_out(link)).cloned())
    };
    // A key that a reader made from several fields is the weakest link. So the record first tries to leave together
    // with those that are joined to it in any other way.
    let strong = without(&|link| link.to.starts_with(match_keys::SCHEME));
    let party = BTreeSet::from_iter(records.iter().copied().filter(|id| route(&strong, id, second).is_some()));
    for (staying, leaving) in [(first, party), (first, BTreeSet::from([second])), (second, BTreeSet::from([first]))] {
        let others = without(&|link| leaving.contains(&*link.from) || leaving.contains(&*link.to));
        let is_cut = |link: &Link| {
            leaving.contains(&*link.from) && !records.contains(&*link.to) && route(&others, &link.to, staying).is_some()
        };
        if !leaving.contains(staying) && route(&without(&is_cut), first, second).is_none() {
            return Ok(found.links.iter().filter(|link| is_cut(link)).map(subject_of).collect());
        }
    }
    Ok(Vec::new())
}

//! Parts two records that are joined through shared keys, where there is no link between them to block.
//!
//! The block on the two is stored together with a block on each link from one of them to such a key. All have the same
//! arrival, by which they are lifted together.

use fonds_model::{Entry, OperatorDecision, Subject, Verdict};
use fonds_state::Snapshot;

use crate::Result;
use crate::explain::{Link, explain, route};

/// The decisions that must go with a decision on two names. `second` is the name that is cut from the keys, if that is
/// enough to part the two.
pub async fn companions(
    snapshot: &Snapshot,
    decision: &OperatorDecision,
    second: &str,
) -> Result<Vec<OperatorDecision>> {
    let Subject::Pair(a, b) = &decision.subject else { return Ok(Vec::new()) };
    let first = if second == a { b } else { a };
    let subjects = match decision.verdict {
        Verdict::Blocked => links_to_cut(snapshot, first, second).await?,
        Verdict::Lifted | Verdict::Linked => {
            let entries = snapshot.rows.many::<Entry>(vec![a, b]).await?;
            entries.values().flat_map(|entry| made_with(entry, &decision.subject)).cloned().collect()
        }
    };
    let verdict = if decision.verdict == Verdict::Blocked { Verdict::Blocked } else { Verdict::Lifted };
    let given = decision.reason.iter().map(|reason| format!(": {reason}")).collect::<String>();
    let reason = (verdict == Verdict::Blocked).then(|| format!("to part {second} from {first}{given}"));
    let companion = |subject| OperatorDecision { arrival: decision.arrival, verdict, subject, reason: reason.clone() };
    Ok(subjects.into_iter().map(companion).collect())
}

/// The other blocks on a name that were made together with the block on `pair`.
pub(crate) fn made_with<'a>(entry: &'a Entry, pair: &'a Subject) -> impl Iterator<Item = &'a Subject> {
    let made = entry.decisions.iter().find(|(_, subject, _)| subject == pair).map(|(arrival, ..)| *arrival);
    let together =
        entry.decisions.iter().filter(move |(arrival, subject, _)| Some(*arrival) == made && subject != pair);
    together.map(|(_, subject, _)| subject).filter(|subject| matches!(subject, Subject::Pair(..)))
}

/// The links from one of two records to shared keys, whose blocking parts the two. It is empty if no such links do.
async fn links_to_cut(snapshot: &Snapshot, first: &str, second: &str) -> Result<Vec<Subject>> {
    let pair = Subject::pair(first.to_owned(), second.to_owned());
    // A block that is made again keeps the links that it has cut already.
    let entries = snapshot.rows.many::<Entry>(vec![first, second]).await?;
    let mut subjects: Vec<Subject> = entries.values().flat_map(|entry| made_with(entry, &pair)).cloned().collect();
    let found = explain(snapshot, first).await?.unwrap_or_default();
    let is_record = |name: &str| found.members.iter().any(|member| member.id == name);
    if !is_record(first) || !is_record(second) {
        return Ok(subjects);
    }
    let subject_of = |link: &Link| Subject::pair(link.from.clone(), link.to.clone());
    let without = |is_left_out: &dyn Fn(&Link) -> bool| {
        Vec::from_iter(found.links.iter().filter(|link| subject_of(link) != pair && !is_left_out(link)).cloned())
    };
    for (staying, leaving) in [(first, second), (second, first)] {
        let others = without(&|link| link.from == leaving || link.to == leaving);
        let is_cut =
            |link: &Link| link.from == leaving && !is_record(&link.to) && route(&others, &link.to, staying).is_some();
        if route(&without(&is_cut), leaving, staying).is_none() {
            subjects.extend(found.links.iter().filter(|link| is_cut(link)).map(subject_of));
            break;
        }
    }
    Ok(subjects)
}

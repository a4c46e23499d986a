//! Reports and folds over files that overlap and hold several row groups each.

use std::sync::Arc;

use fonds_common::store::{self, Store, folder};
use fonds_common::{EventBuffer, Events};
use fonds_model::Step;
use fonds_trail::report::{Selection, report};

#[tokio::test]
async fn overlapping_files_give_the_same_events_before_and_after_a_fold() {
    // More than one row group holds.
    const RECORDS: usize = 42_000;
    let store: Store = Arc::new(object_store::memory::InMemory::new());
    // The second step is written twice, as it is while a fold is under way.
    for (step, every) in [(Step::Read, 1), (Step::Merged, 2), (Step::Merged, 2), (Step::Indexed, 6)] {
        let ids = (0..RECORDS).step_by(every).map(|number| format!("id-{number}")).collect();
        let buffer = EventBuffer::default();
        buffer.add(Events { step, time: every as i64, load: "load".into(), commit: 1, source: String::new(), ids });
        fonds_trail::write(&store, &buffer).await;
    }
    for files in [4, 1] {
        assert_eq!(store::list(&store, folder::TRAILS).await.unwrap().len(), files);
        let funnel = report(&store, &Selection::default()).await.unwrap().all.funnel;
        let counts: Vec<_> = funnel.iter().map(|reached| reached.count as usize).collect();
        assert_eq!(counts, [RECORDS, RECORDS / 2, RECORDS / 6, RECORDS / 6]);
        for (id, times) in [("id-0", &[1, 2, 6][..]), ("id-9998", &[1, 2]), ("id-9999", &[1]), ("id-", &[])] {
            let history = fonds_trail::history(&store, id).await.unwrap();
            assert_eq!(history.iter().map(|event| event.time).collect::<Vec<_>>(), times, "{id}");
        }
        fonds_trail::tidy(&store, 0, 90, true).await.unwrap();
    }
}

//! The state's writer and its cached tables.

use std::time::Duration;

use fonds_state::{Batch, Meta, Row, State, StatusCounts, Table};
use fonds_tests::simulation::simulated;

use crate::support::calm_world;

fn empty_state() -> State {
    calm_world().state()
}

/// SlateDB would by default flush this much by itself, part of the way through.
#[test]
fn a_large_commit_is_whole_or_absent() {
    simulated(0, async {
        let state = empty_state();
        for finished in [false, true] {
            let (writer, mut batch) = (state.writer().await.unwrap(), Batch::default());
            for number in 0..3000_u32 {
                batch.set_body(&format!("{number:04}"), &"x".repeat(30_000));
            }
            writer.write(batch).await.unwrap();
            tokio::time::sleep(Duration::from_secs(120)).await;
            if finished {
                writer.make_snapshot().await.unwrap();
            }
            drop(writer);
            tokio::time::sleep(Duration::from_secs(120)).await;

            let next = state.writer().await.unwrap();
            let (mut scan, mut rows) = (next.rows.bodies_starting_with("").await.unwrap(), 0);
            while scan.next(&format!("{rows:04}")).await.is_ok() {
                rows += 1;
            }
            assert_eq!((rows, next.uncompacted()), if finished { (3000, 1) } else { (0, 0) });
        }
    });
}

#[test]
fn reading_a_table_whole_keeps_the_edits_that_were_put_away() {
    simulated(0, async {
        let writer = empty_state().writer().await.unwrap();
        let names: Vec<String> = (0..5000).map(|number| number.to_string()).collect();
        let all = || names.iter().map(String::as_str).collect();
        let (mut meta, mut batch) = (Meta::default(), Batch::default());
        let mut table = Table::<StatusCounts>::new(&meta, usize::MAX);
        table.load(&writer.rows, all()).await.unwrap();
        names.iter().for_each(|name| table.edit(name).0[0] = 1);
        table.flush(&mut batch, &mut meta);
        writer.write(batch).await.unwrap();
        assert_eq!(meta.sizes[&char::from(StatusCounts::TABLE)].rows, 5000);

        let mut table = Table::<StatusCounts>::new(&meta, usize::MAX);
        table.load(&writer.rows, vec!["7"]).await.unwrap();
        table.edit("7").0[0] = 2;
        table.put_away("7", &mut Batch::default());
        table.load(&writer.rows, all()).await.unwrap();
        table.close();
        table.load(&writer.rows, vec!["7", "8"]).await.unwrap();
        assert_eq!([table.get("7").0[0], table.get("8").0[0]], [2, 1]);
    });
}

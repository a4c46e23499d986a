//! The floor: the time that the index alone takes for finished documents that are already in memory.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use fonds::local::{Access, Location};
use fonds_index::{EmbeddedIndex, Index, RemoteIndex, Schema, bulk_lines};
use fonds_model::{BuiltDocument, Entry, Generation};
use fonds_state::DocumentBuilder;
use futures::{StreamExt, TryStreamExt, stream};

use super::command::Fonds;

/// In bulks of about 4 MB, as the ingestor sends them.
async fn finished_documents(data: &Path) -> Result<Vec<Vec<BuiltDocument>>> {
    let snapshot = Location::at(data).open(Access::Read).await?.snapshot().await?;
    let (mut ids, mut scan) = (Vec::new(), snapshot.rows.all::<Entry>().await?);
    while let Some((id, entry)) = scan.next().await? {
        ids.extend(entry.record.map(|_| id));
    }
    let (mut builder, mut bulks, mut bytes, mut done) =
        (DocumentBuilder::new(snapshot, 2 << 30), vec![Vec::new()], 0, 0);
    while done < ids.len() {
        for built in builder.build_some(&ids[done..]).await? {
            if bytes > 4 << 20 {
                bulks.push(Vec::new());
                bytes = 0;
            }
            (bytes, done) = (bytes + built.json.len() + built.data().len() + 64, done + 1);
            bulks.last_mut().context("there is always one")?.push(built);
        }
    }
    Ok(bulks)
}

pub fn measure(fonds: &Fonds, scratch: &Path) -> Result<f64> {
    fonds::runtime()?.block_on(async {
        let (bulks, generation) = (finished_documents(&fonds.data).await?, Generation("floor".to_owned()));
        let count: usize = bulks.iter().map(Vec::len).sum();
        let index: Box<dyn Index> = match &fonds.index {
            Some(address) => Box::new(RemoteIndex::new(address, None)?),
            None => Box::new(EmbeddedIndex::new(scratch.join("floor"))),
        };
        index.create(&generation, &Default::default()).await?;
        let mut started = Instant::now();
        if let Some(address) = &fonds.index {
            // Straight to the server, on two connections, with the bodies made beforehand.
            let bodies: Vec<Vec<u8>> = bulks
                .into_iter()
                .map(|bulk| bulk_lines(&Schema::new(&Default::default()), 1, &bulk))
                .collect::<Result<_>>()?;
            let (client, url) = (crate::http::client(), format!("{address}-{generation}/_bulk?filter_path=errors"));
            started = Instant::now();
            let send = |body| client.post(&url).header("content-type", "application/x-ndjson").body(body).send();
            stream::iter(bodies)
                .map(send)
                .buffer_unordered(2)
                .try_for_each(|reply| async { reply.error_for_status().map(drop) })
                .await?;
        } else {
            for bulk in &bulks {
                index.write(&generation, 1, bulk).await?;
            }
        }
        index.refresh(&generation).await?;
        let seconds = started.elapsed().as_secs_f64();
        ensure!(index.count(Some(&generation)).await? == count as u64, "the floor lost documents");
        index.remove(&generation).await?;
        Ok(seconds)
    })
}

/// Removes every generation of a remote index.
pub fn delete(address: &str) -> Result<()> {
    let status = crate::http::send(crate::http::client().delete(format!("{address}-*")))?.status;
    ensure!(status.is_success(), "cannot delete the index: HTTP {status}");
    Ok(())
}

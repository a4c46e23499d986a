//! How long a takedown takes on an idle stack, and during a full load.
//!
//! Every function runs at once, each on a thread of its own, with S3's latencies injected. They share this
//! machine's cores with each other and with the cluster, which they would not do on Lambda.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fonds_catalogue::Catalogue;
use fonds_catalogue::stack::Stack;
use fonds_common::messaging::QueueId;
use fonds_common::{Handler, Invocation, Services, Stage, SystemClock};
use fonds_formats::Config;
use fonds_index::{Index, RemoteIndex};
use object_store::local::LocalFileSystem;
use serde_json::json;
use tokio::sync::watch;

use super::stack::{Latency, MEMORY};
use super::{Bench, Input, row, server};
use crate::history::add_to;
use crate::model::{Change, Decision, Target};
use crate::simulation::cloud::Cloud;

const WHILE_IDLE: usize = 6;
const RECORDS: usize = 400;
const PAUSE: Duration = Duration::from_secs(2);
const LONGEST: Duration = Duration::from_secs(600);

/// Runs one function for each of a stage's queues, until `stop` is dropped.
fn start<H: Handler + 'static>(
    cloud: &Cloud,
    stop: &watch::Receiver<()>,
    build: impl Fn(Services, usize) -> H + Clone + Send + 'static,
) {
    for id in QueueId::all().filter(|id| id.0 == H::STAGE) {
        let (cloud, mut stop, build) = (cloud.clone(), stop.clone(), build.clone());
        let polling = async move {
            let function = cloud.function(&Latency::default(), |services| build(services, MEMORY[id.0 as usize] << 20));
            while stop.has_changed().is_ok() {
                match cloud.queue(id).receive(10, LONGEST) {
                    Some(event) => {
                        let response = function.run(event.clone(), &Invocation::new(LONGEST, Arc::default())).await;
                        cloud.queue(id).settle(&event, &response);
                    }
                    None => drop(tokio::time::timeout(Duration::from_millis(10), stop.changed()).await),
                }
            }
        };
        std::thread::spawn(move || tokio::runtime::Runtime::new().expect("a runtime starts").block_on(polling));
    }
}

/// Takes one record down, by a block or by a deletion in turn. Returns the seconds until the index hides it.
async fn take_down(cloud: &Cloud, catalogue: &Catalogue, number: usize) -> Result<f64> {
    let (id, started) = (format!("takedown-{number}"), Instant::now());
    let sending = async {
        if number.is_multiple_of(2) {
            let block = Change::Decide(Target::Work(id.clone()), Decision::Block);
            return Ok(catalogue.apply(|part, time| add_to(part, &((time, 0), block))).await.map(drop)?);
        }
        cloud.send(Stage::Loader, &json!({"id": id, "status": "deleted"}).to_string());
        Ok(())
    };
    let watching = async {
        while catalogue
            .index
            .get(None, std::slice::from_ref(&id))
            .await?
            .pop()
            .context("it was never loaded")?
            .json
            .contains("visible")
        {
            ensure!(started.elapsed() < LONGEST, "{id} was not taken down");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(started.elapsed().as_secs_f64())
    };
    Ok(futures::try_join!(sending, watching)?.1)
}

fn median(times: &mut [f64]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Returns the index's address.
pub fn measure(bench: &Bench, input: &Input) -> Result<String> {
    let (address, folder) = (format!("{}/takedown", server()?), bench.scratch.join("takedown"));
    std::fs::create_dir(&folder)?;
    let cloud = Cloud::new(Arc::new(LocalFileSystem::new_with_prefix(&folder)?), Arc::new(SystemClock));
    let files = Cloud::new(Arc::new(LocalFileSystem::new_with_prefix(&bench.scratch)?), Arc::new(SystemClock));
    let (config, (_running, stop)) = (Config::parse(&bench.rules.toml())?.merge, watch::channel(()));
    let index = {
        let address = address.clone();
        move || Arc::new(RemoteIndex::new(&address, None).expect("the address is valid")) as Arc<dyn Index>
    };

    start(&cloud, &stop, move |services, _| {
        let files = files.services(&Latency::default()).store;
        fonds_loader::Loader::new(services, Arc::new(move |_| files.clone()), Default::default())
    });
    start(&cloud, &stop, move |services, memory| {
        let cache_bytes = memory / 100 * fonds_matcher::CACHE_PERCENT;
        fonds_matcher::Matcher::new(
            services,
            fonds_matcher::Settings { config: Some(config.clone()), cache_bytes, ..Default::default() },
        )
    });
    start(&cloud, &stop, |services, memory| {
        fonds_batcher::Batcher::new(services, memory / 100 * fonds_batcher::CACHE_PERCENT)
    });
    start(&cloud, &stop, |services, memory| {
        fonds_relation_embedder::Embedder::new(services, memory / 100 * fonds_relation_embedder::CACHE_PERCENT)
    });
    let for_ingestor = index.clone();
    start(&cloud, &stop, move |services, _| fonds_ingestor::Ingestor::new(services, for_ingestor(), None));
    start(&cloud, &stop, |services, _| {
        fonds_housekeeper::Housekeeper::new(
            services,
            fonds_housekeeper::Settings { on_disk: true, ..Default::default() },
        )
    });

    fonds::runtime()?.block_on(async {
        let services = cloud.services(&Latency::default());
        let catalogue =
            Catalogue { pipeline: Box::new(Stack::default()), ..Catalogue::new(services, index(), String::new())? };
        let records: Vec<String> =
            (0..RECORDS).map(|number| json!({"id": format!("takedown-{number}")}).to_string()).collect();
        cloud.send(Stage::Loader, &records.join("\n"));
        while !cloud.is_quiet() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let (mut idle, mut busy) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        for number in 0..WHILE_IDLE {
            idle[number % 2].push(take_down(&cloud, &catalogue, number).await?);
            tokio::time::sleep(PAUSE).await;
        }
        let (started, name) = (Instant::now(), input.file.file_name().context("no name")?);
        cloud.notify(&name.to_string_lossy(), catalogue.services.clock.now());
        for number in WHILE_IDLE..RECORDS {
            tokio::time::sleep(PAUSE).await;
            if cloud.is_quiet() {
                break;
            }
            busy[number % 2].push(take_down(&cloud, &catalogue, number).await?);
        }
        for (kind, (idle, busy)) in ["a block", "a deletion"].into_iter().zip(idle.iter_mut().zip(&mut busy)) {
            ensure!(!busy.is_empty(), "the load was over too soon; use more records");
            let (idle, middle, slowest) = (median(idle), median(busy), busy[busy.len() - 1]);
            row(
                &format!("{kind} during a full load of {:.0} s", started.elapsed().as_secs_f64()),
                format!("median {middle:.2} s, slowest of {} {slowest:.2} s", busy.len()),
                format!("{:.2} and {:.2} x idle, {idle:.2} s", middle / idle, slowest / idle),
            );
        }
        catalogue.refresh().await?;
        ensure!(catalogue.index.count(None).await? == bench.records + RECORDS as u64, "the load is not whole");
        anyhow::Ok(())
    })?;
    Ok(address)
}

//! The functions' handlers over queues in memory and a store on disk, with S3's latencies injected.
//! The stages take turns, so that each has the machine to itself, as it would on Lambda.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use fonds_common::lambda::Adapter;
use fonds_common::{Handler, Invocation, Services, Stage, SystemClock};
use fonds_formats::Config;
use fonds_index::{Index, RemoteIndex};
use futures::future::BoxFuture;

use super::command::peak_megabytes;
use super::{Bench, Input, row, server};
use crate::intercept::{Hook, Request, Service};
use crate::simulation::cloud::Cloud;
use crate::simulation::queue::Mischief;

/// Each stage's memory in the Terraform's defaults, in MB.
pub const MEMORY: [usize; 6] = [1024, 4096, 2048, 3008, 1536, 2560];
const BYTES_PER_SECOND: f64 = 80e6;

#[derive(Clone, Debug, Default)]
pub struct Latency {
    counts: Arc<Mutex<BTreeMap<Service, u64>>>,
    /// When the function's one line is next free.
    line: Arc<Mutex<Option<tokio::time::Instant>>>,
}

impl Latency {
    fn count(&self, service: Service, requests: u64) {
        *self.counts.lock().unwrap().entry(service).or_default() += requests;
    }
}

#[async_trait]
impl Hook for Latency {
    async fn pass<T: Send + 'static>(&self, request: Request, effect: BoxFuture<'static, T>) -> Option<T> {
        self.count(request.service, 1);
        let is_put = request.service == Service::StoreWrite && !request.key.is_empty();
        let transferred = {
            let mut line = self.line.lock().unwrap();
            let start = (*line).max(Some(tokio::time::Instant::now()))?;
            *line.insert(start + Duration::from_secs_f64(request.bytes as f64 / BYTES_PER_SECOND))
        };
        tokio::time::sleep_until(transferred + Duration::from_millis(if is_put { 50 } else { 25 })).await;
        Some(effect.await)
    }
}

impl Mischief for Latency {}

struct Stack {
    cloud: Cloud,
    latency: Latency,
    index: Arc<RemoteIndex>,
    config: Config,
    timeout: Duration,
    /// By stage: seconds, invocations and peak memory.
    used: BTreeMap<Stage, (f64, u64, u64)>,
}

impl Stack {
    /// Runs a stage from a cold start until its queue is empty or, for the matcher, until it needs the housekeeper.
    async fn turn<H: Handler>(&mut self, build: impl FnOnce(Services, usize) -> H) -> Result<()> {
        let queues: Vec<_> =
            self.cloud.queues.iter().filter(|(id, _)| id.0 == H::STAGE).map(|(_, queue)| queue).collect();
        if queues.iter().all(|queue| queue.is_empty()) {
            return Ok(());
        }
        // The allocator gives back what the last stage used.
        tokio::time::sleep(Duration::from_millis(1200)).await;
        let _ = std::fs::write("/proc/self/clear_refs", "5");
        let started = Instant::now();
        let function: Adapter<H> =
            self.cloud.function(&self.latency, |services| build(services, MEMORY[H::STAGE as usize] << 20));
        let used = self.used.entry(H::STAGE).or_default();
        while let Some((queue, event)) =
            queues.iter().find_map(|queue| Some((queue, queue.receive(10, Duration::ZERO)?)))
        {
            let response = function.run(event.clone(), &Invocation::new(self.timeout, Arc::default())).await;
            ensure!(
                response.batch_item_failures.len() < event.records.len(),
                "the {} failed; set FONDS_LOG=error to see why",
                H::STAGE
            );
            queue.settle(&event, &response);
            // The event source mapping's receive and delete.
            self.latency.count(Service::Queue, 2);
            used.1 += 1;
            if H::STAGE == Stage::Matcher && used.1.is_multiple_of(60) {
                break;
            }
        }
        used.0 += started.elapsed().as_secs_f64();
        used.2 = used.2.max(peak_megabytes("self").unwrap_or(0));
        Ok(())
    }

    async fn drain(&mut self, input: fonds_common::store::Store) -> Result<()> {
        let (index, config) = (self.index.clone(), self.config.merge.clone());
        let input = Cloud::new(input, Arc::new(SystemClock)).services(&self.latency).store;
        self.turn(|services, _| {
            fonds_loader::Loader::new(services, Arc::new(move |_| input.clone()), Default::default())
        })
        .await?;
        while !self.cloud.is_quiet() {
            let settings = |memory: usize| fonds_matcher::Settings {
                config: Some(config.clone()),
                cache_bytes: memory / 100 * fonds_matcher::CACHE_PERCENT,
                ..Default::default()
            };
            self.turn(|services, memory| fonds_matcher::Matcher::new(services, settings(memory))).await?;
            self.turn(|services, _| {
                fonds_housekeeper::Housekeeper::new(
                    services,
                    fonds_housekeeper::Settings { on_disk: true, ..Default::default() },
                )
            })
            .await?;
            self.turn(|services, memory| {
                fonds_batcher::Batcher::new(services, memory / 100 * fonds_batcher::CACHE_PERCENT)
            })
            .await?;
            self.turn(|services, memory| {
                fonds_relation_embedder::Embedder::new(services, memory / 100 * fonds_relation_embedder::CACHE_PERCENT)
            })
            .await?;
            self.turn(|services, _| fonds_ingestor::Ingestor::new(services, index.clone(), None)).await?;
        }
        Ok(())
    }
}

async fn index_requests(server: &str) -> Result<u64> {
    let usage: serde_json::Value =
        crate::http::client().get(format!("{server}/_nodes/usage/rest_actions")).send().await?.json().await?;
    let nodes = usage["nodes"].as_object().context("no usage")?.values();
    Ok(nodes
        .filter_map(|node| node["rest_actions"].as_object())
        .flat_map(|actions| actions.values())
        .filter_map(|count| count.as_u64())
        .sum())
}

/// Loads the file, then edits one record. Returns the index's address.
pub fn measure(bench: &Bench, input: &Input, timeout: Duration) -> Result<String> {
    let (server, folder) = (server()?, bench.scratch.join("stack"));
    let address = format!("{server}/stack");
    std::fs::create_dir(&folder)?;
    let disk = |folder: &Path| object_store::local::LocalFileSystem::new_with_prefix(folder).map(Arc::new);
    let mut stack = Stack {
        cloud: Cloud::new(disk(&folder)?, Arc::new(SystemClock)),
        latency: Latency::default(),
        index: Arc::new(RemoteIndex::new(&address, None)?),
        config: Config::parse(&bench.rules.toml())?,
        timeout,
        used: BTreeMap::new(),
    };
    let records = bench.records as f64;

    fonds::runtime()?.block_on(async {
        let before = index_requests(&server).await?;
        stack.cloud.notify(&input.file.file_name().context("no name")?.to_string_lossy(), 0);
        stack.drain(disk(&bench.scratch)?).await?;
        stack.latency.count(Service::Index, index_requests(&server).await? - before);
        for (stage, (seconds, invocations, peak)) in &stack.used {
            let figure = format!("{seconds:.1} s in {invocations} invocations, {:.0} records/s", records / seconds);
            row(&format!("{stage}, with latencies"), figure, format!("{peak} of {} MB", MEMORY[*stage as usize]));
        }
        let counts = stack.latency.counts.lock().unwrap().clone();
        row(
            "requests a record",
            format!("{:.3}", counts.values().sum::<u64>() as f64 / records),
            format!("{counts:?}"),
        );

        stack.used.clear();
        stack.cloud.send(Stage::Loader, &serde_json::to_string(&input.edit()?)?);
        stack.drain(disk(&bench.scratch)?).await?;
        let started = Instant::now();
        stack.index.refresh(&stack.index.published().await?.context("no index")?).await?;
        let stages = stack.used.iter().filter(|(stage, _)| **stage != Stage::Housekeeper);
        let seconds = stages.clone().map(|(_, used)| used.0).sum::<f64>() + started.elapsed().as_secs_f64();
        row(
            "one edit to searchable, cold",
            format!("{seconds:.2} s"),
            stages.map(|(stage, used)| format!("{stage} {:.2}", used.0)).collect::<Vec<_>>().join(", "),
        );
        anyhow::Ok(())
    })?;
    std::fs::remove_dir_all(folder)?;
    Ok(address)
}

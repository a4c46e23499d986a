//! Runs a stage as a Lambda function.

mod adapter;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use futures::future::LocalBoxFuture;
use lambda_runtime::{LambdaEvent, service_fn};
use tracing_subscriber::EnvFilter;

use crate::aws::Aws;
use crate::clock::{Clock, SystemClock};
use crate::environment::{number, optional, required};
use crate::handler::{Handler, Invocation};
use crate::messaging::QueueId;
use crate::messaging::queue::QueueMessenger;
use crate::{Services, Stage, store};

pub use adapter::Adapter;

/// The clients from which a function builds its handler, once when its process starts.
pub struct Environment {
    pub aws: Aws,
    pub services: Services,
}

impl Environment {
    async fn connect() -> Result<Self> {
        let aws = Aws::connect(None, None).await;
        let store = aws.bucket(&required("FONDS_BUCKET")?);
        let queues: BTreeMap<_, _> =
            QueueId::all().filter_map(|queue| Some((queue, aws.queue(&optional(&queue.variable())?) as _))).collect();
        let messenger = Arc::new(QueueMessenger { queues, store: store.clone() });
        Ok(Self { aws, services: Services { messenger, store, clock: Arc::new(SystemClock) } })
    }

    /// Reads the configuration file from the store, if the function has been given one.
    pub async fn config<T: Default>(&self, parse: fn(&str) -> Result<T>) -> Result<T> {
        let Some(key) = optional("FONDS_CONFIG_KEY") else { return Ok(T::default()) };
        let bytes = store::read(&self.services.store, &key).await?;
        parse(std::str::from_utf8(&bytes)?).with_context(|| format!("cannot use the configuration at {key}"))
    }

    /// Returns this percentage of the function's memory in bytes, to size a cache.
    pub fn memory_share(&self, percent: usize) -> Result<usize> {
        Ok((number("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", 2048)? << 20) / 100 * percent)
    }

    /// How long a snapshot of the state stays readable.
    pub fn snapshot_lifetime(&self) -> Result<Duration> {
        number("FONDS_SNAPSHOT_SECONDS", 3600).map(Duration::from_secs)
    }
}

/// Does all of a function's `main`: starts logging, connects to AWS, builds the handler and serves invocations.
pub fn serve<H: Handler>(build: impl AsyncFnOnce(&Environment) -> Result<H>) -> Result<()> {
    run_logged(Box::pin(async {
        let environment = Environment::connect().await?;
        let own_queues = QueueId::all()
            .filter(|queue| queue.0 == H::STAGE)
            .map(|queue| Ok((queue.1, environment.aws.queue(&required(&queue.variable())?) as _)))
            .collect::<Result<_>>()?;
        let adapter = &Adapter { handler: build(&environment).await?, services: environment.services, own_queues };
        serve_batches(H::STAGE, &|event, invocation| Box::pin(async move { adapter.run(event, &invocation).await }))
            .await
    }))
}

// What follows knows no handler's type, so that it is compiled once and not for each function.

fn run_logged(function: LocalBoxFuture<Result<()>>) -> Result<()> {
    let filter = EnvFilter::new(optional("RUST_LOG").unwrap_or_else(|| "info".to_owned()));
    // At debug level the HTTP clients print headers and bodies, secrets among them.
    let quiet = ["slatedb", "aws", "hyper", "h2", "reqwest", "rustls", "elasticsearch"];
    let filter = quiet.iter().try_fold(filter, |filter, target| {
        format!("{target}=warn").parse().map(|directive| filter.add_directive(directive))
    })?;
    tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false).with_env_filter(filter).init();
    let served = tokio::runtime::Runtime::new()?.block_on(function);
    served.inspect_err(|error| tracing::error!(error = format!("{error:#}"), "the function cannot run"))
}

type RunBatch<'a> = &'a dyn Fn(SqsEvent, Arc<Invocation>) -> LocalBoxFuture<'a, SqsBatchResponse>;

fn serve_batches(stage: Stage, run: RunBatch<'_>) -> LocalBoxFuture<'_, Result<()>> {
    let invoke = move |event: LambdaEvent<SqsEvent>| async move {
        let now_millis = || SystemClock.now() / 1000;
        // cargo-lambda's emulator gives a deadline in 1970.
        let allowed = event
            .context
            .deadline
            .checked_sub(now_millis() as u64)
            .map_or(Duration::from_secs(600), Duration::from_millis);
        let invocation = Arc::new(Invocation::new(allowed, Arc::default()));
        let response = run(event.payload, invocation.clone()).await;
        let pipeline = optional("FONDS_NAME").unwrap_or_else(|| "fonds".to_owned());
        println!("{}", invocation.metrics.embedded_format(&pipeline, &stage.to_string(), now_millis()));
        Ok::<_, lambda_runtime::Error>(response)
    };
    Box::pin(async move { lambda_runtime::run(service_fn(invoke)).await.map_err(|error| anyhow!(error)) })
}

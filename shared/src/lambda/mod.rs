//! Runs a stage as a Lambda function.

mod adapter;

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use aws_lambda_events::sqs::SqsEvent;
use lambda_runtime::{LambdaEvent, service_fn};
use tracing_subscriber::EnvFilter;

pub use adapter::Adapter;

use crate::Services;
use crate::aws::Aws;
use crate::clock::SystemClock;
use crate::config::Config;
use crate::messaging::QueueId;
use crate::messaging::queue::QueuePost;
use crate::stage::{Handler, Invocation};

/// What a function builds its handler from, once in a process.
pub struct Environment {
    pub aws: Aws,
    pub services: Services,
}

impl Environment {
    pub async fn config(&self) -> Result<Config> {
        match optional("FONDS_CONFIG_KEY") {
            Some(key) => Config::fetch(&self.services.store, &key).await,
            None => Ok(Config::default()),
        }
    }

    /// A share of the function's memory, for a cache.
    pub fn memory_share(&self, percent: usize) -> Result<usize> {
        Ok((number("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", 2048)? << 20) / 100 * percent)
    }

    pub fn snapshot_lifetime(&self) -> Result<Duration> {
        number("FONDS_SNAPSHOT_SECONDS", 3600).map(Duration::from_secs)
    }
}

pub fn optional(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|value| !value.is_empty())
}

pub fn required(variable: &str) -> Result<String> {
    optional(variable).with_context(|| format!("{variable} is not set; see docs/deployment.md"))
}

pub fn number<T: FromStr>(variable: &str, default: T) -> Result<T> {
    optional(variable)
        .map_or(Ok(default), |text| text.parse().map_err(|_| anyhow!("{variable} must be a number, not {text:?}")))
}

/// A function's whole `main`.
pub fn serve<H: Handler>(build: impl AsyncFnOnce(&Environment) -> Result<H>) -> Result<()> {
    let filter = EnvFilter::new(optional("RUST_LOG").unwrap_or_else(|| "info".to_owned()));
    // At debug level the HTTP clients print headers and bodies, secrets among them.
    let quiet = ["slatedb", "aws", "hyper", "h2", "reqwest", "rustls", "elasticsearch"];
    let filter = quiet.iter().try_fold(filter, |filter, target| {
        format!("{target}=warn").parse().map(|directive| filter.add_directive(directive))
    })?;
    tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false).with_env_filter(filter).init();

    let served = tokio::runtime::Runtime::new()?.block_on(async {
        let aws = Aws::connect(None, None).await;
        let store = aws.bucket(&required("FONDS_BUCKET")?);
        let queues: BTreeMap<_, _> =
            QueueId::all().filter_map(|queue| Some((queue, aws.queue(&optional(&queue.variable())?) as _))).collect();
        let own_queues = QueueId::all()
            .filter(|queue| queue.0 == H::STAGE)
            .map(|queue| Ok((queue.1, aws.queue(&required(&queue.variable())?) as _)))
            .collect::<Result<_>>()?;
        let services = Services {
            post: Arc::new(QueuePost { queues, store: store.clone() }),
            store,
            clock: Arc::new(SystemClock),
        };
        let environment = Environment { aws, services };
        let adapter = Adapter { handler: build(&environment).await?, services: environment.services, own_queues };
        lambda_runtime::run(service_fn(|event| invoke(&adapter, event))).await.map_err(|error| anyhow!(error))
    });
    served.inspect_err(|error| tracing::error!(error = format!("{error:#}"), "the function cannot run"))
}

async fn invoke<H: Handler>(
    adapter: &Adapter<H>,
    event: LambdaEvent<SqsEvent>,
) -> Result<aws_lambda_events::sqs::SqsBatchResponse, lambda_runtime::Error> {
    let now_millis = || adapter.services.clock.now() / 1000;
    // cargo-lambda's emulator gives a deadline in 1970.
    let allowed =
        event.context.deadline.checked_sub(now_millis() as u64).map_or(Duration::from_secs(600), Duration::from_millis);
    let invocation = Invocation::new(allowed, Arc::default());
    let response = adapter.run(event.payload, &invocation).await;
    let pipeline = optional("FONDS_NAME").unwrap_or_else(|| "fonds".to_owned());
    println!("{}", invocation.metrics.embedded_format(&pipeline, H::STAGE.name(), now_millis()));
    Ok(response)
}

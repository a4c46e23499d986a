//! Runs the ingestor as a Lambda function.

use std::sync::Arc;

use fonds_common::environment::{optional, required};
use fonds_common::lambda;
use fonds_index::RemoteIndex;
use fonds_ingestor::Ingestor;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    lambda::serve(async |environment| {
        let secret = optional("FONDS_INDEX_SECRET_ARN").map(|arn| environment.aws.secret(arn));
        let index = RemoteIndex::new(&required("FONDS_INDEX_URL")?, secret)?;
        let topic = optional("FONDS_TOPIC_ARN").map(|arn| environment.aws.topic(arn));
        let settings = environment.config(fonds_formats::Config::parse).await?.search;
        Ok(Ingestor::new(environment.services.clone(), Arc::new(index), topic).with_settings(settings))
    })
}

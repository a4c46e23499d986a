//! Runs the loader as a Lambda function.

use std::sync::Arc;

use anyhow::Result;
use fonds_common::aws::Aws;
use fonds_common::credentials::CredentialSource;
use fonds_common::environment::optional;
use fonds_common::lambda;
use fonds_index::RemoteIndex;
use fonds_loader::{Fetcher, Loader, Settings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    lambda::serve(async |environment| {
        let aws = environment.aws.clone();
        let secret = optional("FONDS_FETCH_SECRET_ARN").map(|arn| aws.secret(arn));
        let settings = Settings {
            readers: environment.config(fonds_formats::Config::parse).await?.readers,
            input_prefix: optional("FONDS_INPUT_PREFIX").unwrap_or_default(),
            fetcher: optional("FONDS_FETCH_FROM").map(|from| fetcher(&from, &aws, secret)).transpose()?,
            is_shadow: optional("FONDS_SHADOW").is_some_and(|value| value == "true"),
            force_ids: optional("FONDS_FORCE_IDS").is_some_and(|value| value == "true"),
            ..Settings::default()
        };
        Ok(Loader::new(environment.services.clone(), Arc::new(move |name| aws.bucket(name)), settings))
    })
}

/// Opens the bucket or the index that `FONDS_FETCH_FROM` names.
fn fetcher(from: &str, aws: &Aws, secret: Option<Arc<dyn CredentialSource>>) -> Result<Fetcher> {
    let Some(place) = from.strip_prefix("s3://") else {
        return Ok(Fetcher::Index(Arc::new(RemoteIndex::new(from, secret)?)));
    };
    let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
    Ok(Fetcher::Objects { store: aws.bucket(bucket), prefix: prefix.to_owned() })
}

//! Runs the matcher as a Lambda function.

use fonds_common::lambda;
use fonds_matcher::{Matcher, Settings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    lambda::serve(async |environment| {
        let settings = Settings {
            config: Some(environment.config(fonds_formats::Config::parse).await?.merge),
            cache_bytes: environment.memory_share(fonds_matcher::CACHE_PERCENT)?,
            snapshot_lifetime: environment.snapshot_lifetime()?,
            ..Settings::default()
        };
        Ok(Matcher::new(environment.services.clone(), settings))
    })
}

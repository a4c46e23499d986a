use std::sync::Arc;

use fonds_loader::{Fetcher, Loader, Settings};
use fonds_shared::lambda;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    lambda::serve(async |environment| {
        let aws = environment.aws.clone();
        let secret = lambda::optional("FONDS_FETCH_SECRET_ARN").map(|arn| aws.secret(arn));
        let settings = Settings {
            readers: environment.config().await?.readers,
            input_prefix: lambda::optional("FONDS_INPUT_PREFIX").unwrap_or_default(),
            fetcher: lambda::optional("FONDS_FETCH_FROM").map(|from| Fetcher::new(&from, &aws, secret)).transpose()?,
            is_shadow: lambda::optional("FONDS_SHADOW").is_some_and(|value| value == "true"),
            ..Settings::default()
        };
        Ok(Loader::new(environment.services.clone(), Arc::new(move |name| aws.bucket(name)), settings))
    })
}

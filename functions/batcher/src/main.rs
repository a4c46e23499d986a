//! Runs the batcher as a Lambda function.

use fonds_batcher::Batcher;
use fonds_common::lambda;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    lambda::serve(async |environment| {
        Ok(Batcher::new(environment.services.clone(), environment.memory_share(fonds_batcher::CACHE_PERCENT)?))
    })
}

//! Runs the relation embedder as a Lambda function.

use fonds_common::lambda;
use fonds_relation_embedder::Embedder;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    lambda::serve(async |environment| {
        Ok(Embedder::new(
            environment.services.clone(),
            environment.memory_share(fonds_relation_embedder::CACHE_PERCENT)?,
        ))
    })
}

//! Runs the housekeeper as a Lambda function.

use fonds_common::environment::number;
use fonds_common::lambda;
use fonds_housekeeper::{Housekeeper, Settings};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    lambda::serve(async |environment| {
        let defaults = Settings::default();
        let settings = Settings {
            snapshot_lifetime: environment.snapshot_lifetime()?,
            journal_days: number("FONDS_JOURNAL_DAYS", defaults.journal_days)?,
            trail_days: number("FONDS_TRAIL_DAYS", defaults.trail_days)?,
            erasure_days: number("FONDS_ERASURE_DAYS", defaults.erasure_days)?,
            ..defaults
        };
        Ok(Housekeeper::new(environment.services.clone(), settings))
    })
}

//! The time of day. Waiting uses Tokio's timers, which a simulation can pause.

use fonds_model::Micros;

/// The source of the time of day, which tests and the simulation replace.
pub trait Clock: std::fmt::Debug + Send + Sync {
    fn now(&self) -> Micros;
}

/// The operating system's clock.
#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Micros {
        chrono::Utc::now().timestamp_micros()
    }
}

//! What every stage shares: messages, queues, object storage, retries, the clock, metrics and the AWS clients.

#[cfg(feature = "aws")]
pub mod aws;
mod clock;
pub mod credentials;
pub mod encoding;
pub mod environment;
mod events;
pub mod files;
mod handler;
mod housekeeping;
#[cfg(feature = "lambda")]
pub mod lambda;
pub mod messaging;
mod metrics;
pub mod outbox_mark;
mod packer;
pub mod receipts;
pub mod rejects;
mod retry;
mod stage;
pub mod store;

use std::sync::Arc;

pub use clock::*;
pub use events::*;
pub use handler::*;
pub use housekeeping::*;
pub use metrics::*;
pub use packer::*;
pub use retry::*;
pub use stage::*;

/// The store, queues and clock through which a stage reaches the outside world.
#[derive(Clone)]
pub struct Services {
    pub store: store::Store,
    pub messenger: Arc<dyn messaging::Messenger>,
    pub clock: Arc<dyn clock::Clock>,
}

/// Returns sixteen random hexadecimal digits, for a name that must be unique.
pub fn random_name() -> String {
    format!("{:016x}", fastrand::u64(..))
}

//! Keeps the last answer to a costly question.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::error::Result;

/// Holds one answer, with the version of the data that it was computed from.
pub struct Cache<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> Cache<T> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Returns the kept answer if it has this `version`, and otherwise computes and keeps a new one. `version` must
    /// change with all that the answer depends on. Requests that come meanwhile wait and share the answer.
    pub async fn get(&self, version: u64, compute: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let mut kept = self.0.lock().await;
        match &*kept {
            Some((known, answer)) if *known == version => Ok(answer.clone()),
            _ => Ok(kept.insert((version, Arc::new(compute.await?))).1.clone()),
        }
    }
}

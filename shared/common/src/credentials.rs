//! What Fonds signs in to a search cluster with, and where that comes from.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde::Deserialize;

use crate::environment::optional;

/// An API key or a login for the search cluster.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum Credentials {
    ApiKey { api_key: String },
    Password { username: String, password: String },
}

/// Supplies credentials. It is asked on first use and again after the cluster refuses them,
/// so that a rotated secret is picked up.
#[async_trait]
pub trait CredentialSource: Send + Sync {
    async fn fetch(&self) -> Result<Credentials>;
}

#[async_trait]
impl CredentialSource for Credentials {
    async fn fetch(&self) -> Result<Credentials> {
        Ok(self.clone())
    }
}

/// The credentials in the `FONDS_INDEX_` variables, if they are set.
pub fn from_environment() -> Option<Arc<dyn CredentialSource>> {
    let login = optional("FONDS_INDEX_USERNAME").zip(optional("FONDS_INDEX_PASSWORD"));
    let password = login.map(|(username, password)| Credentials::Password { username, password });
    let api_key = optional("FONDS_INDEX_API_KEY").map(|api_key| Credentials::ApiKey { api_key });
    Some(Arc::new(api_key.or(password)?))
}

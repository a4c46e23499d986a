//! `fonds serve`: serves the read-only site over HTTP.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use fonds_catalogue::public::Public;

use super::Common;
use crate::local::Access;
use crate::site;
use crate::terminal::remark;

/// The arguments of `fonds serve`.
#[derive(clap::Args)]
pub struct Serve {
    /// Where to listen; port 0 takes a free one. The site has no login, so think before leaving loopback
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS:PORT")]
    listen: SocketAddr,
}

impl Serve {
    pub async fn run(self, common: &Common) -> Result<()> {
        let catalogue = common.open(Access::Read).await?;
        let listener = tokio::net::TcpListener::bind(self.listen)
            .await
            .with_context(|| format!("cannot listen on {}; --listen names another address or port", self.listen))?;
        let (url, loopback) = (format!("http://{}/", listener.local_addr()?), self.listen.ip().is_loopback());
        if !loopback {
            remark("The site has no login: anyone who can reach this address can read it.");
        }
        common
            .print(&serde_json::json!({"url": url}), &format!("The catalogue is at {url} until you press Ctrl-C."))?;
        Ok(axum::serve(listener, site::router(Public::new(catalogue), loopback)).await?)
    }
}

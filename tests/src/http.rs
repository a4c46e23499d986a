//! HTTP requests for tests and benchmarks that are not async.

use std::time::Duration;

use anyhow::Result;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder, StatusCode};

/// A response that has been read to its end.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub text: String,
}

/// A client that follows no redirect and uses no proxy. It keeps no idle connections, because each
/// call of [`send`] has its own runtime.
pub fn client() -> Client {
    // This fails only if the provider is installed already.
    #[expect(deprecated, reason = "the `elasticsearch` crate links ring, and a second provider is slow to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    builder.pool_max_idle_per_host(0).tls_certs_only([]).build().expect("a client with no roots can be built")
}

/// Sends a request and waits for the reply.
pub fn send(request: RequestBuilder) -> Result<Reply> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let response = request.timeout(Duration::from_secs(30)).send().await?;
        Ok(Reply { status: response.status(), headers: response.headers().clone(), text: response.text().await? })
    })
}

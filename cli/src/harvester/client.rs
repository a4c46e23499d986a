//! Sends OAI-PMH requests over HTTP, and retries those that fail for a transient reason.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use chrono::{DateTime, Utc};
use fonds_common::{CallError, RetryPolicy};
use fonds_formats::oai_response::{Refusal, Response};
use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url};

/// How requests to a repository are retried. Repositories are often slow and small, so attempts never run in parallel.
pub const RETRIES: RetryPolicy = RetryPolicy {
    attempts: 6,
    first_wait: Duration::from_secs(1),
    jitter: false,
    slow_after: None,
    ..RetryPolicy::AWS
};
/// How long a repository may take to begin an answer, and to send each part of it.
pub const TIMEOUT: Duration = Duration::from_secs(300);
const PAGE_BYTES: usize = 512 << 20;
const ARGUMENTS: [&str; 7] = ["verb", "metadataPrefix", "set", "from", "until", "resumptionToken", "identifier"];

/// An HTTP client for one OAI-PMH repository.
pub struct Client {
    http: reqwest::Client,
    base: Url,
    pub(super) policy: RetryPolicy,
    pub(super) timeout: Duration,
}

impl Client {
    /// Checks the address, and sends nothing yet.
    pub fn new(url: &str, policy: RetryPolicy, timeout: Duration) -> anyhow::Result<Self> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base =
            base.with_context(|| format!("{url:?} is not a web address; write it like https://example.org/oai"))?;
        // Addresses are often copied with a request on the end. Other arguments, such as a key, stay.
        let (request, kept): (Vec<_>, Vec<_>) =
            base.query_pairs().into_owned().partition(|(key, _)| ARGUMENTS.contains(&key.as_str()));
        if let Some((key, _)) = request.iter().find(|(key, _)| key != "verb") {
            bail!("the address has `{key}` in it; leave that out, and give any format or set separately");
        }
        base.set_query(None);
        if !kept.is_empty() {
            base.query_pairs_mut().extend_pairs(kept);
        }
        // This fails only if the provider is installed already.
        #[expect(deprecated, reason = "the `elasticsearch` crate links ring, and a second provider is slow to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let agent = concat!("fonds/", env!("CARGO_PKG_VERSION"));
        let http = reqwest::Client::builder().user_agent(agent).read_timeout(timeout).build()?;
        Ok(Self { http, base, policy, timeout })
    }

    /// The base URL without any password or key, for messages and the checkpoint.
    pub fn address(&self) -> String {
        self.base.origin().ascii_serialization() + self.base.path()
    }

    /// Sends one request, with retries. A refusal is returned as a response, not as an error.
    pub async fn ask(&self, query: &[(&str, &str)]) -> anyhow::Result<Response> {
        self.policy.call(0, || self.attempt(query)).await.map_err(|error| {
            let trouble = match error.wait {
                _ if !error.transient => return anyhow!(error).context(format!("cannot harvest {}", self.address())),
                Some(wait) if wait > self.policy.longest_wait => {
                    format!("asks for a wait of {} seconds", wait.as_secs())
                }
                _ => format!("failed {} times", self.policy.attempts),
            };
            anyhow!(error).context(format!("{} {trouble}; harvest again later, and it will resume", self.address()))
        })
    }

    async fn attempt(&self, query: &[(&str, &str)]) -> Result<Response, CallError> {
        let lost = |error: reqwest::Error| CallError::transient(format!("{:#}", anyhow!(error.without_url())));
        let mut answer = self.http.get(self.base.clone()).query(query).send().await.map_err(lost)?;
        let status = answer.status();
        if status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT) {
            let wait = answer.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
            return Err(CallError { wait, ..CallError::transient(format!("HTTP {status}")) });
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = answer.chunk().await.map_err(lost)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > PAGE_BYTES {
                let message = format!("a page is over {} MiB; save it and load the file", PAGE_BYTES >> 20);
                return Err(CallError::lasting(message));
            }
        }
        match Response::parse(&bytes) {
            Ok(Some(response)) if status.is_success() || response.refusal.is_some() => {
                Ok(Response { bytes, ..response })
            }
            _ if !status.is_success() => {
                let refusal = Refusal { code: "HTTP".to_owned(), reason: status.to_string() };
                Ok(Response { refusal: Some(refusal), ..Response::default() })
            }
            Err(error) => Err(CallError::transient(format!("{error:#}"))),
            Ok(_) => Err(CallError::lasting("the answer is not OAI-PMH; check the address, which often ends in /oai")),
        }
    }
}

/// Reads a Retry-After header, which holds seconds or a date.
fn retry_after(value: &str) -> Option<Duration> {
    let until = || Some((DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().unwrap_or_default());
    value.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

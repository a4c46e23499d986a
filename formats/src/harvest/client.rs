//! One OAI-PMH request, tried again while the trouble may pass.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, anyhow};
use chrono::{DateTime, Utc};
use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url, blocking};

use super::response::{Refusal, Response};

const PAGE_BYTES: u64 = 512 << 20;
const ARGUMENTS: [&str; 7] = ["verb", "metadataPrefix", "set", "from", "until", "resumptionToken", "identifier"];

#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// For an answer to begin, and for each part of it.
    pub timeout: Duration,
    pub attempts: u32,
    /// Doubled after each failure, unless the repository sends Retry-After.
    pub first_wait: Duration,
    /// A longer Retry-After ends the run.
    pub longest_wait: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self { timeout: seconds(300), attempts: 6, first_wait: seconds(1), longest_wait: seconds(3600) }
    }
}

pub struct Client {
    http: blocking::Client,
    base: Url,
    pub patience: Patience,
}

enum Failure {
    /// With the wait that the repository asked for.
    Passing(anyhow::Error, Option<Duration>),
    Lasting(anyhow::Error),
}

impl Client {
    pub fn new(url: &str, patience: Patience) -> anyhow::Result<Self> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base =
            base.with_context(|| format!("{url:?} is not a web address; write it like https://example.org/oai"))?;
        // Addresses are often copied with a request on the end. Other arguments, such as a key, stay.
        let (request, kept): (Vec<_>, Vec<_>) =
            base.query_pairs().into_owned().partition(|(key, _)| ARGUMENTS.contains(&key.as_str()));
        if let Some((key, _)) = request.iter().find(|(key, _)| key != "verb") {
            return Err(anyhow!(
                "the address has `{key}` in it; leave that out, and give any format or set separately"
            ));
        }
        base.set_query(None);
        if !kept.is_empty() {
            base.query_pairs_mut().extend_pairs(kept);
        }
        let agent = concat!("fonds/", env!("CARGO_PKG_VERSION"));
        Ok(Self {
            http: blocking::Client::builder().user_agent(agent).timeout(patience.timeout).build()?,
            base,
            patience,
        })
    }

    /// Without any password or key, for messages and the checkpoint.
    pub fn address(&self) -> String {
        self.base.origin().ascii_serialization() + self.base.path()
    }

    pub fn ask(&self, query: &[(&str, &str)]) -> anyhow::Result<Response> {
        let mut backoff = self.patience.first_wait;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let (error, wait) = match self.attempt(query) {
                Ok(response) => return Ok(response),
                Err(Failure::Lasting(error)) => return Err(error.context(format!("cannot harvest {}", self.address()))),
                Err(Failure::Passing(error, asked)) => (error, asked.unwrap_or(backoff)),
            };
            let trouble = if wait > self.patience.longest_wait {
                format!("asks for a wait of {} seconds", wait.as_secs())
            } else if attempts >= self.patience.attempts {
                format!("failed {attempts} times")
            } else {
                std::thread::sleep(wait);
                backoff *= 2;
                continue;
            };
            return Err(error.context(format!("{} {trouble}; harvest again later, and it will resume", self.address())));
        }
    }

    fn attempt(&self, query: &[(&str, &str)]) -> Result<Response, Failure> {
        let passing = |error| Failure::Passing(error, None);
        let answer = self.http.get(self.base.clone()).query(query).send();
        let answer = answer.map_err(|error| passing(error.without_url().into()))?;
        let status = answer.status();
        if status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT) {
            let asked = answer.headers().get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
            return Err(Failure::Passing(anyhow!("HTTP {status}"), asked));
        }
        let mut bytes = Vec::new();
        answer.take(PAGE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| passing(error.into()))?;
        if bytes.len() as u64 > PAGE_BYTES {
            return Err(Failure::Lasting(anyhow!(
                "a page is over {} MiB; save it and load the file",
                PAGE_BYTES >> 20
            )));
        }
        match Response::parse(&bytes) {
            Ok(Some(response)) if status.is_success() || response.refusal.is_some() => {
                Ok(Response { bytes, ..response })
            }
            _ if !status.is_success() => {
                let refusal = Refusal { code: "HTTP".to_owned(), reason: status.to_string() };
                Ok(Response { refusal: Some(refusal), ..Response::default() })
            }
            Err(error) => Err(passing(error)),
            Ok(_) => {
                Err(Failure::Lasting(anyhow!("the answer is not OAI-PMH; check the address, which often ends in /oai")))
            }
        }
    }
}

fn retry_after(value: &str) -> Option<Duration> {
    let until = || Some((DateTime::parse_from_rfc2822(value).ok()?.to_utc() - Utc::now()).to_std().unwrap_or_default());
    value.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

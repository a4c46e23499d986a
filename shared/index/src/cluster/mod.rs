//! An index on Elasticsearch or OpenSearch.
//!
//! For the name `works`: `works` and `works-visible` are aliases of the published generation,
//! `works-<generation>` is an index, and `works-<generation>-write` is the alias that writes go through.

mod bulk;
mod engine;
mod format_1;
mod mapping;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use elasticsearch::http::Method;
use elasticsearch::http::headers::{CONTENT_TYPE, HeaderMap, HeaderValue};
use elasticsearch::http::transport::{SingleNodeConnectionPool, Transport, TransportBuilder};
use fonds_common::credentials::{CredentialSource, Credentials};
use fonds_common::{CallError, RetryPolicy};
use fonds_model::search::SearchSettings;
use fonds_model::{BuiltDocument, Generation};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use url::Url;

use crate::{Hit, Hits, Index, MissingIndex, Query, Schema, Written, search};

pub use bulk::bulk_lines;

/// The size at which bulk requests are split. The smallest managed clusters take 10 MiB in a request, and the helper
/// field can double a document.
const BULK_BYTES: usize = 4 << 20;
/// How many documents are read in one request.
const PAGE: usize = 2000;

/// A client for one named index on an Elasticsearch or OpenSearch cluster.
pub struct RemoteIndex {
    server: Url,
    name: String,
    credentials: Option<Arc<dyn CredentialSource>>,
    transport: Mutex<Option<Transport>>,
    /// The schemas of the generations that have been written to.
    schemas: Mutex<BTreeMap<Generation, Schema>>,
}

struct Reply {
    status: u16,
    body: Bytes,
}

/// One document in the cluster's answer to a search or a multi-get.
#[derive(Deserialize)]
struct Found<'a> {
    #[serde(rename = "_id")]
    id: String,
    #[serde(rename = "_source", borrow)]
    source: Option<&'a RawValue>,
    error: Option<Value>,
    #[serde(default)]
    sort: Vec<Value>,
}

#[derive(Deserialize)]
struct Results<'a> {
    #[serde(rename = "_scroll_id")]
    scroll_id: Option<String>,
    #[serde(rename = "_shards")]
    shards: Value,
    #[serde(borrow)]
    hits: ResultHits<'a>,
    #[serde(default)]
    aggregations: Value,
}

/// The cluster's answer to one search.
struct Page {
    total: u64,
    hits: Vec<Hit>,
    /// What each hit was sorted by.
    sort_values: Vec<Vec<Value>>,
    aggregations: Value,
}

#[derive(Deserialize)]
struct ResultHits<'a> {
    total: Value,
    #[serde(borrow)]
    hits: Vec<Found<'a>>,
}

fn hits(found: Vec<Found>) -> Result<Vec<Hit>> {
    if let Some(error) = found.iter().find_map(|found| found.error.as_ref()) {
        bail!("the index cannot be read: {}", error["reason"]);
    }
    let hit = |found: Found| Some(bulk::without_helper(found.source?).map(|json| Hit { id: found.id, json }));
    found.into_iter().filter_map(hit).collect()
}

impl Results<'_> {
    fn into_page(mut self) -> Result<Page> {
        ensure!(self.shards["failed"] == 0, "some of the index's shards failed; try again when the cluster is healthy");
        let sort_values = self.hits.hits.iter_mut().map(|hit| std::mem::take(&mut hit.sort)).collect();
        let total = self.hits.total["value"].as_u64().unwrap_or(0);
        Ok(Page { total, hits: hits(self.hits.hits)?, sort_values, aggregations: self.aggregations })
    }
}

impl RemoteIndex {
    /// Makes a client, without connecting. `address` is like `https://host:9200/works`. A name and password in it are
    /// used in place of `credentials`, and are never shown.
    pub fn new(address: &str, credentials: Option<Arc<dyn CredentialSource>>) -> Result<Self> {
        const FORM: &str = "the index must be a URL that ends in its name, like http://127.0.0.1:9200/works";
        let mut server =
            Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https")).context(FORM)?;
        let path = server.path().trim_end_matches('/').to_owned();
        let (base, name) = path.rsplit_once('/').context(FORM)?;
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        ensure!(
            name.starts_with(plain) && name.chars().all(|c| plain(c) || "-_.".contains(c)),
            "the index name {name:?} may have only small letters, digits, '-', '_' and '.'"
        );
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let given = server.password().map(|password| Credentials::Password {
            username: decoded(server.username()),
            password: decoded(password),
        });
        let _ = (server.set_username(""), server.set_password(None));
        server.set_path(&format!("{base}/"));
        server.set_query(None);
        let credentials = given.map(|given| Arc::new(given) as _).or(credentials);
        Ok(Self { server, name: name.to_owned(), credentials, transport: Mutex::default(), schemas: Mutex::default() })
    }

    /// Returns the index's URL without credentials, for use in messages.
    pub fn address(&self) -> String {
        format!("{}{}", self.server, self.name)
    }

    /// Returns the name of a generation's index or, for `None`, the alias of the published one.
    fn named(&self, generation: Option<&Generation>) -> String {
        generation.map_or_else(|| self.name.clone(), |generation| format!("{}-{generation}", self.name))
    }

    async fn transport(&self) -> Result<Transport> {
        let mut transport = self.transport.lock().await;
        if let Some(transport) = &*transport {
            return Ok(transport.clone());
        }
        let mut builder = TransportBuilder::new(SingleNodeConnectionPool::new(self.server.clone()));
        if let Some(source) = &self.credentials {
            builder = builder.auth(match source.fetch().await? {
                Credentials::ApiKey { api_key } => elasticsearch::auth::Credentials::EncodedApiKey(api_key),
                Credentials::Password { username, password } => {
                    elasticsearch::auth::Credentials::Basic(username, password)
                }
            });
        }
        Ok(transport.insert(builder.build()?).clone())
    }

    /// Sends a request. It retries 429 and 5xx, fails on refused credentials, and returns any other answer.
    async fn send(&self, policy: RetryPolicy, method: Method, path: &str, body: Option<Bytes>) -> Result<Reply> {
        let transport = self.transport().await?;
        let content_type = if path.contains("/_bulk?") { "application/x-ndjson" } else { "application/json" };
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        let lost = |error| CallError::transient(format!("{:#}", anyhow::Error::new(error).root_cause()));
        let attempt = || async {
            let response =
                transport.send(method, path, headers.clone(), None::<&()>, body.clone(), None).await.map_err(lost)?;
            let reply = Reply { status: response.status_code().as_u16(), body: response.bytes().await.map_err(lost)? };
            if matches!(reply.status, 429 | 500..) { Err(CallError::transient(reply.complaint())) } else { Ok(reply) }
        };
        let reply = policy.call(body.as_ref().map_or(0, Bytes::len), attempt).await;
        let reply = reply.with_context(|| format!("cannot reach the index at {}", self.address()))?;
        if matches!(reply.status, 401 | 403) {
            *self.transport.lock().await = None;
            let (address, complaint) = (self.address(), reply.complaint());
            bail!("{address} refused the request ({complaint}); check the API key or password, and its rights");
        }
        Ok(reply)
    }

    async fn call(&self, policy: RetryPolicy, method: Method, path: &str, body: Option<Value>) -> Result<Bytes> {
        let reply = self.send(policy, method, path, body.map(|body| body.to_string().into())).await?;
        match reply.status {
            200..300 => Ok(reply.body),
            404 => bail!(MissingIndex(self.address())),
            _ => bail!("{} answered {}", self.address(), reply.complaint()),
        }
    }

    async fn read(&self, path: &str, body: Value) -> Result<Bytes> {
        // Reads may rightly take a while on a cold cluster.
        let policy = RetryPolicy { slow_after: Some(std::time::Duration::from_secs(5)), ..RetryPolicy::INDEX };
        self.call(policy, Method::Post, path, Some(body)).await
    }

    async fn search_published(&self, body: Value) -> Result<Page> {
        serde_json::from_slice::<Results>(&self.read(&format!("{}/_search", self.name), body).await?)?.into_page()
    }

    /// A mapping that does not name its schema is from stored format 1.
    async fn read_schema(&self, generation: Option<&Generation>) -> Result<Schema> {
        let path = format!("{}/_mapping?filter_path=*.mappings._meta.fonds", self.named(generation));
        let reply: BTreeMap<String, Value> =
            serde_json::from_slice(&self.call(RetryPolicy::INDEX, Method::Get, &path, None).await?)?;
        let named = reply
            .into_values()
            .next()
            .map(|mut index| serde_json::from_value(index["mappings"]["_meta"]["fonds"].take()));
        Ok(named.transpose()?.unwrap_or_default())
    }

    async fn schema_for_writing(&self, generation: &Generation) -> Result<Schema> {
        if let Some(schema) = self.schemas.lock().await.get(generation) {
            return Ok(schema.clone());
        }
        let schema = self.read_schema(Some(generation)).await?;
        Ok(self.schemas.lock().await.entry(generation.clone()).or_insert(schema).clone())
    }

    /// Returns the indices that the name is an alias of, or none if it does not exist.
    async fn behind_the_name(&self) -> Result<Vec<String>> {
        match self.call(RetryPolicy::INDEX, Method::Get, &format!("{}/_alias", self.name), None).await {
            Err(error) if error.is::<MissingIndex>() => Ok(Vec::new()),
            reply => Ok(serde_json::from_slice::<serde_json::Map<_, _>>(&reply?)?
                .into_iter()
                .map(|(index, _)| index)
                .collect()),
        }
    }
}

impl Reply {
    /// Describes an error response by its HTTP status and the cluster's reason.
    fn complaint(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let detail = ["type", "reason"].map(|key| body["error"][key].as_str().unwrap_or_default()).join(" ");
        format!("HTTP {} {detail}", self.status).trim_end().to_owned()
    }
}

#[async_trait]
impl Index for RemoteIndex {
    async fn create(&self, generation: &Generation, settings: &SearchSettings) -> Result<()> {
        let index = self.named(Some(generation));
        let created = self
            .call(
                RetryPolicy::ONCE,
                Method::Put,
                &index,
                Some(mapping::index_settings(&format!("{index}-write"), settings)),
            )
            .await;
        match created {
            Err(error) if !self.exists(generation).await? => {
                Err(error.context(format!("cannot create the index {index}")))
            }
            _ => Ok(()),
        }
    }

    async fn exists(&self, generation: &Generation) -> Result<bool> {
        let alias = format!("{}-write", self.named(Some(generation)));
        Ok(self.send(RetryPolicy::INDEX, Method::Head, &alias, None).await?.status == 200)
    }

    async fn publish(&self, generation: &Generation) -> Result<()> {
        let (index, visible) = (self.named(Some(generation)), format!("{}-visible", self.name));
        let others = self.behind_the_name().await?.into_iter().filter(|other| *other != index);
        let removals = others
            .map(|other| json!({"remove": {"index": other, "aliases": [self.name, visible], "must_exist": true}}));
        let additions = [
            json!({"add": {"index": index, "alias": self.name}}),
            json!({"add": {"index": index, "alias": visible, "filter": mapping::visible()}}),
        ];
        let actions: Vec<Value> = removals.chain(additions).collect();
        self.call(RetryPolicy::ONCE, Method::Post, "_aliases", Some(json!({"actions": actions}))).await.map(drop)
    }

    async fn published(&self) -> Result<Option<Generation>> {
        let Some(index) = self.behind_the_name().await?.pop() else { return Ok(None) };
        let generation = index.strip_prefix(&format!("{}-", self.name));
        let generation = generation
            .with_context(|| format!("{} is an index that Fonds did not make; choose another name", self.address()))?;
        Ok(Some(Generation(generation.to_owned())))
    }

    async fn remove(&self, generation: &Generation) -> Result<()> {
        let path = format!("{}?ignore_unavailable=true", self.named(Some(generation)));
        self.call(RetryPolicy::ONCE, Method::Delete, &path, None).await.map(drop)
    }

    async fn write(&self, generation: &Generation, version: u64, documents: &[BuiltDocument]) -> Result<Vec<Written>> {
        let index = self.named(Some(generation));
        let path = format!("{index}-write/_bulk?require_alias=true&filter_path={}", bulk::RESPONSE_FIELDS);
        let missing = || MissingIndex(format!("{}-{generation}", self.address()));
        let mut outcomes = Vec::with_capacity(documents.len());
        let (schema, mut most_bytes) = (self.schema_for_writing(generation).await?, BULK_BYTES);
        while outcomes.len() < documents.len() {
            let rest = &documents[outcomes.len()..];
            let sizes = rest.iter().scan(0, |bytes, document| {
                *bytes += document.json.len() * 2 + document.id.len() + 256;
                Some(*bytes)
            });
            let batch = &rest[..sizes.take_while(|&bytes| bytes <= most_bytes).count().max(1)];
            let body = Bytes::from(bulk_lines(&schema, version, batch)?);
            let reply = self.send(RetryPolicy::INDEX, Method::Post, &path, Some(body.clone())).await?;
            match reply.status {
                200 => outcomes.extend(bulk::outcomes(&reply.body, batch.len())?.ok_or_else(missing)?),
                404 => bail!(missing()),
                413 if batch.len() > 1 => most_bytes = most_bytes.min(body.len()) / 2,
                413 => outcomes.push(Written::Refused(format!(
                    "at {} bytes it is more than the cluster takes in one request",
                    body.len()
                ))),
                _ => bail!("{} answered a bulk write with {}", self.address(), reply.complaint()),
            }
        }
        Ok(outcomes)
    }

    async fn refresh(&self, generation: &Generation) -> Result<()> {
        let path = format!("{}/_refresh", self.named(Some(generation)));
        self.call(RetryPolicy::ONCE, Method::Post, &path, None).await.map(drop)
    }

    async fn get(&self, generation: Option<&Generation>, ids: &[String]) -> Result<Vec<Hit>> {
        #[derive(Deserialize)]
        struct Documents<'a> {
            #[serde(borrow)]
            docs: Vec<Found<'a>>,
        }
        let mut found = Vec::new();
        for ids in ids.chunks(PAGE) {
            let reply = self.read(&format!("{}/_mget", self.named(generation)), json!({"ids": ids})).await?;
            let documents = serde_json::from_slice::<Documents>(&reply)?.docs;
            if documents
                .iter()
                .filter_map(|found| found.error.as_ref())
                .any(|error| error["type"] == "index_not_found_exception")
            {
                bail!(MissingIndex(self.address()));
            }
            found.extend(hits(documents)?);
        }
        Ok(found)
    }

    async fn count(&self, generation: Option<&Generation>) -> Result<u64> {
        let reply: Value =
            serde_json::from_slice(&self.read(&format!("{}/_count", self.named(generation)), json!({})).await?)?;
        reply["count"].as_u64().context("the index gave no count")
    }

    async fn sample(&self, generation: &Generation, most: usize) -> Result<Vec<String>> {
        let query = json!({"size": most, "query": {"function_score": {"random_score": {}}}, "_source": ["id"]});
        let reply = self.read(&format!("{}/_search", self.named(Some(generation))), query).await?;
        Ok(serde_json::from_slice::<Results>(&reply)?.into_page()?.hits.into_iter().map(|hit| hit.id).collect())
    }

    fn scan<'a>(&'a self, generation: Option<&'a Generation>) -> BoxStream<'a, Result<Vec<Hit>>> {
        let first = (format!("{}/_search?scroll=10m", self.named(generation)), json!({"size": PAGE, "sort": ["_doc"]}));
        let pages = stream::try_unfold(first, move |(path, body)| async move {
            // This call is not retried, because each one moves the scroll's cursor.
            let reply = self.call(RetryPolicy::ONCE, Method::Post, &path, Some(body)).await?;
            let mut results: Results = serde_json::from_slice(&reply)?;
            let scroll_id = results.scroll_id.take();
            let page = results.into_page()?.hits;
            if page.is_empty() {
                // A failure to clear the scroll is ignored, since it would expire by itself.
                let _ = self
                    .call(RetryPolicy::ONCE, Method::Delete, "_search/scroll", Some(json!({"scroll_id": scroll_id})))
                    .await;
                return Ok(None);
            }
            Ok(Some((page, ("_search/scroll".to_owned(), json!({"scroll": "10m", "scroll_id": scroll_id})))))
        });
        pages.boxed()
    }

    async fn schema(&self) -> Result<Schema> {
        self.read_schema(None).await
    }

    async fn search(&self, query: &Query) -> Result<Hits> {
        let schema = &self.schema().await?;
        search::run(&engine::ClusterEngine { index: self, schema }, schema, query).await
    }
}

#[cfg(test)]
mod tests {
    use super::RemoteIndex;

    #[test]
    fn the_address_is_shown_without_its_password() {
        let index = RemoteIndex::new("https://me:s3cret@127.0.0.1:9200/search/works/", None).unwrap();
        assert_eq!(index.address(), "https://127.0.0.1:9200/search/works");
        for address in ["works", "http://127.0.0.1:9200", "http://me:s3cret@127.0.0.1/Works", "http://127.0.0.1/a,b"] {
            assert!(!RemoteIndex::new(address, None).err().unwrap().to_string().contains("s3cret"));
        }
    }
}

//! One suite for each trait, which every implementation passes.

use std::sync::Arc;
use std::time::Duration;

use fonds_common::aws::Aws;
use fonds_common::messaging::queue::{Outgoing, Queue, send_all};
use fonds_common::store::layer::{Layer, Layered};
use fonds_common::store::{self, Store};
use fonds_common::{Clock, SystemClock, random_name};
use fonds_index::{EmbeddedIndex, Index, MissingIndex, RemoteIndex, Written};
use fonds_model::DocumentStatus::{Deleted, Suppressed, Visible};
use fonds_model::{BuiltDocument, Generation};
use fonds_tests::memory_index::MemoryIndex;
use fonds_tests::simulation::cloud::TokioClock;
use fonds_tests::simulation::faults::{Faults, Life};
use fonds_tests::simulation::queue::{MemoryQueue, QueueClient};
use futures::TryStreamExt;
use object_store::path::Path;
use object_store::{Error, GetOptions, ObjectStoreExt, PutMode};

use crate::support::{SPAWNING, calm_world, new_remote_index, required};

/// The state reaches its store through a layer, which gathers multipart uploads. This layer does nothing else.
#[derive(Clone, Debug)]
struct Unchanged;

#[async_trait::async_trait]
impl Layer for Unchanged {
    async fn get(
        &self,
        inner: &Store,
        location: &Path,
        options: GetOptions,
    ) -> object_store::Result<object_store::GetResult> {
        inner.get_opts(location, options).await
    }
}

async fn emulated_aws() -> Aws {
    let endpoint = required("AWS_ENDPOINT_URL");
    assert!(endpoint.starts_with("http://127.0.0.1:") && required("AWS_EC2_METADATA_DISABLED") == "true");
    Aws::connect(None, Some(endpoint)).await
}

async fn is_a_store(store: Store) {
    let key = Path::parse("a/é +%.bin").unwrap();
    assert!(store::read_if_there(&store, key.as_ref()).await.unwrap().is_none());
    let first = store.put_opts(&key, "first".into(), PutMode::Create.into()).await.unwrap();
    assert!(matches!(
        store.put_opts(&key, "second".into(), PutMode::Create.into()).await,
        Err(Error::AlreadyExists { .. })
    ));
    assert_eq!(store.get_range(&key, 1..3).await.unwrap(), "ir");
    assert_eq!(store.head(&key).await.unwrap().size, 5);
    store::write(&store, key.as_ref(), "").await.unwrap();
    assert_eq!(store::read(&store, key.as_ref()).await.unwrap(), "");
    assert!(matches!(
        store.get_opts(&key, GetOptions { if_match: first.e_tag, ..Default::default() }).await,
        Err(Error::Precondition { .. })
    ));

    let large: Vec<u8> = (0..9_000_000_u32).map(|n| (n % 251) as u8).collect();
    let mut upload = Layered(Unchanged, store.clone()).put_multipart(&"a/b/large".into()).await.unwrap();
    for part in large.chunks(5 << 20) {
        upload.put_part(part.to_vec().into()).await.unwrap();
    }
    upload.complete().await.unwrap();
    assert!(store::read(&store, "a/b/large").await.unwrap() == large);

    store::write(&store, "ab", "beside").await.unwrap();
    let listed = store::list(&store, "a").await.unwrap();
    assert_eq!(listed.iter().map(|object| object.location.as_ref()).collect::<Vec<_>>(), ["a/b/large", key.as_ref()]);
    assert_eq!(store.list_with_delimiter(Some(&"a".into())).await.unwrap().common_prefixes, ["a/b".into()]);
    for _ in 0..2 {
        store::delete(&store, listed.clone()).await.unwrap();
    }
    assert_eq!(store::list(&store, "").await.unwrap().len(), 1);
}

#[tokio::test]
async fn disk_and_the_simulated_store_are_stores() {
    is_a_store(store::on_disk(tempfile::tempdir().unwrap().path()).unwrap()).await;
    is_a_store(calm_world().calm().store).await;
}

#[tokio::test]
#[ignore = "needs an S3 emulator"]
async fn s3_is_a_store() {
    let (aws, name) = (emulated_aws().await, format!("test-{}", random_name()));
    assert!(store::read_if_there(&aws.bucket(&name), "key").await.is_err(), "a missing bucket is no missing key");
    let region = required("AWS_REGION");
    let place = (region != "us-east-1").then(|| {
        aws_sdk_s3::types::CreateBucketConfiguration::builder().location_constraint(region.as_str().into()).build()
    });
    aws.s3().create_bucket().bucket(&name).set_create_bucket_configuration(place).send().await.unwrap();
    is_a_store(aws.bucket(&name)).await;
}

async fn is_an_index(index: &dyn Index) {
    let (first, second) = (Generation("state-1".into()), Generation("state-2".into()));
    let statuses = async |generation| {
        let mut hits = index.scan(generation).try_concat().await.unwrap();
        hits.sort_by(|a, b| a.id.cmp(&b.id));
        assert_eq!(index.count(generation).await.unwrap(), hits.len() as u64);
        if let Some(generation) = generation {
            let mut sample = index.sample(generation, 1000).await.unwrap();
            sample.sort();
            assert_eq!(sample, hits.iter().map(|hit| hit.id.clone()).collect::<Vec<_>>());
            assert_eq!(index.sample(generation, 1).await.unwrap().len(), hits.len().min(1));
        }
        hits.into_iter().map(|hit| hit.json).collect::<Vec<_>>()
    };
    assert!(index.write(&first, 1, &[BuiltDocument::bare("a", Visible)]).await.unwrap_err().is::<MissingIndex>());
    assert!(index.count(None).await.unwrap_err().is::<MissingIndex>());
    assert!(!index.exists(&first).await.unwrap() && index.published().await.unwrap().is_none());
    for generation in [&first, &first, &second] {
        index.create(generation, &Default::default()).await.unwrap();
    }
    index.publish(&first).await.unwrap();

    let writes = [
        (5, BuiltDocument::bare("a", Deleted)),
        (4, BuiltDocument::bare("a", Visible)),
        (5, BuiltDocument::bare("b", Visible)),
        (6, BuiltDocument::bare("b", Suppressed)),
        (5, BuiltDocument::bare("c", Visible)),
        (6, BuiltDocument::removal("c")),
    ];
    for (version, document) in writes.iter().chain(&writes[..4]) {
        assert_eq!(index.write(&first, *version, std::slice::from_ref(document)).await.unwrap(), [Written::Done]);
        if *version != 4 {
            index.refresh(&first).await.unwrap();
        }
    }
    assert_eq!(statuses(None).await, [r#"{"id":"a","status":"deleted"}"#, r#"{"id":"b","status":"suppressed"}"#]);
    assert_eq!(index.get(None, &["b".into(), "c".into()]).await.unwrap().len(), 1);

    index.publish(&second).await.unwrap();
    assert_eq!((statuses(None).await.len(), statuses(Some(&first)).await.len()), (0, 2));
    assert_eq!(index.published().await.unwrap().as_ref(), Some(&second));
    for generation in [&first, &first, &second] {
        index.remove(generation).await.unwrap();
        assert!(!index.exists(generation).await.unwrap());
    }
}

#[test]
fn the_embedded_and_the_simulated_index_are_indices() {
    let _no_spawning = SPAWNING.write();
    fonds::runtime().unwrap().block_on(async {
        is_an_index(&EmbeddedIndex::new(tempfile::tempdir().unwrap().path().to_owned())).await;
        is_an_index(&MemoryIndex::default()).await;
    });
}

#[tokio::test]
#[ignore = "needs OpenSearch"]
async fn opensearch_is_an_index() {
    is_an_index(&RemoteIndex::new(&new_remote_index(), None).unwrap()).await;
}

/// `receive` gives receipt handles and bodies, and hides them for a minute.
async fn is_a_fifo_queue(queue: &dyn Queue, receive: impl AsyncFn() -> Vec<(String, String)>) {
    let messages: Vec<Outgoing> = (0..12).map(|n| Outgoing::new(n.to_string())).collect();
    send_all(queue, &[&messages[..1], &messages[..]].concat()).await.unwrap();
    let bodies = |received: &[(String, String)]| received.iter().map(|(_, body)| body.as_str()).collect::<String>();
    let received = receive().await;
    assert_eq!(bodies(&received), "0123456789");
    assert_eq!(bodies(&receive().await), "");
    queue
        .postpone(&received.into_iter().map(|(receipt, _)| (receipt, Duration::ZERO)).collect::<Vec<_>>())
        .await
        .unwrap();
    assert_eq!(bodies(&receive().await), "0123456789");
    assert!(!queue.send_batch(&[Outgoing::new("x".repeat((1 << 20) + 1))]).await.unwrap_err().transient);
}

#[tokio::test]
async fn the_simulated_queue_is_a_queue() {
    let queue = Arc::new(MemoryQueue::new(fonds_common::Stage::Matcher.into(), Arc::new(SystemClock)));
    let receive = async || {
        queue
            .receive(10, Duration::from_secs(60))
            .into_iter()
            .flat_map(|event| event.records)
            .map(|record| (record.receipt_handle.unwrap(), record.body.unwrap()))
            .collect()
    };
    is_a_fifo_queue(&QueueClient { queue: queue.clone(), hook: Life::new(Faults::new(0, 0.0)) }, receive).await;
}

#[tokio::test]
#[ignore = "needs an SQS emulator"]
async fn sqs_is_a_queue() {
    let aws = emulated_aws().await;
    let creation =
        aws.sqs().create_queue().queue_name(format!("{}.fifo", random_name())).attributes("FifoQueue".into(), "true");
    let queue = aws.queue(creation.send().await.unwrap().queue_url().unwrap());
    let receive = async || {
        queue.receive().await.unwrap().into_iter().map(|received| (received.receipt, received.message.body)).collect()
    };
    is_a_fifo_queue(queue.as_ref(), receive).await;
}

#[tokio::test]
async fn clocks_keep_up_with_sleep() {
    for clock in [&SystemClock as &dyn Clock, &TokioClock(tokio::time::Instant::now())] {
        let before = clock.now();
        tokio::time::sleep(Duration::from_millis(20)).await;
        assert!(before > 1_700_000_000_000_000 && clock.now() >= before + 19_000);
    }
}

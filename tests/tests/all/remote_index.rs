//! The index client against a server that misbehaves on cue.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use fonds_index::{Index, RemoteIndex, Written};
use fonds_model::{BuiltDocument, DocumentStatus, Generation};

use crate::support::serve;

/// `status` decides on each request, given the number before it and its body. Returns the outcome and that number at the end.
async fn write(ids: &[&str], status: fn(usize, &str) -> u16) -> (anyhow::Result<Vec<Written>>, usize) {
    let requests = Arc::new(Mutex::new(0));
    let counter = requests.clone();
    let answer = move |body: String| async move {
        let mut count = counter.lock().unwrap();
        *count += 1;
        let items = vec![r#"{"index":{"status":201}}"#; body.lines().count() / 2].join(",");
        (StatusCode::from_u16(status(*count - 1, &body)).unwrap(), format!(r#"{{"items":[{items}]}}"#))
    };
    let address = serve(axum::Router::new().route("/works-g/_mapping", axum::routing::get("{}")).fallback(answer))
        .replace("://", "://user:s3cret@");
    let documents: Vec<BuiltDocument> = ids.iter().map(|id| BuiltDocument::bare(id, DocumentStatus::Deleted)).collect();
    let outcome = RemoteIndex::new(&format!("{address}/works"), None)
        .unwrap()
        .write(&Generation("g".into()), 1, &documents)
        .await;
    (outcome, *requests.lock().unwrap())
}

#[tokio::test]
async fn a_bulk_that_is_too_large_is_split() {
    let (outcome, _) =
        write(
            &["a", "b", "c", "huge", "d"],
            |_, body| if body.lines().count() > 4 || body.contains("huge") { 413 } else { 200 },
        )
        .await;
    assert_eq!(
        outcome.unwrap().iter().map(|written| *written == Written::Done).collect::<Vec<_>>(),
        [true, true, true, false, true]
    );
}

#[tokio::test]
async fn a_busy_or_failing_server_is_asked_again() {
    let (outcome, requests) = write(&["a"], |earlier, _| [429, 503, 200][earlier.min(2)]).await;
    assert!(outcome.unwrap() == [Written::Done] && requests >= 3);
}

#[tokio::test]
async fn wrong_credentials_are_named_and_not_shown() {
    let error = format!("{:#}", write(&["a"], |earlier, _| if earlier < 2 { 401 } else { 200 }).await.0.unwrap_err());
    assert!(error.contains("check the API key or password") && !error.contains("s3cret"), "{error}");
}

//! S3's event notifications. Only the fields that are needed are read: emulators omit others.

use fonds_common::PackerPosition;
use fonds_common::messaging::wire;
use fonds_model::{Micros, time};
use serde::{Deserialize, Serialize};

/// An S3 object to load, or to go on loading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Object {
    pub bucket: String,
    pub key: String,
    /// When the object was written. The notification has this to the millisecond, but the object only to the second.
    pub time: Option<Micros>,
    /// With `version`, this makes sure that what is read is the content that was notified.
    pub e_tag: Option<String>,
    /// How far earlier invocations have got through the object.
    pub position: PackerPosition,
    pub version: Option<String>,
    /// The object's size, if the notification gives it. It is dropped when the object moves to the queue for files.
    #[serde(skip)]
    pub size: Option<u64>,
}

impl wire::Message for Object {
    type Format1 = Self;
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Notification {
    Events {
        #[serde(rename = "Records")]
        events: Vec<Event>,
    },
    Test {
        #[serde(rename = "Event")]
        _event: TestEvent,
    },
}

#[derive(Deserialize)]
enum TestEvent {
    #[serde(rename = "s3:TestEvent")]
    Test,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    event_name: Option<String>,
    event_time: Option<String>,
    s3: Place,
}

#[derive(Deserialize)]
struct Place {
    bucket: Named,
    object: Written,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    key: String,
    size: Option<u64>,
    e_tag: Option<String>,
    version_id: Option<String>,
}

/// Returns the objects that a notification says were created, or `None` if the body is not an S3 notification.
pub fn created_objects(body: &[u8]) -> Option<Vec<Object>> {
    let Notification::Events { events } = serde_json::from_slice(body).ok()? else { return Some(Vec::new()) };
    let created =
        events.into_iter().filter(|event| event.event_name.as_ref().is_none_or(|name| name.contains("ObjectCreated")));
    let objects = created.map(|event| Object {
        bucket: event.s3.bucket.name,
        key: percent_encoding::percent_decode_str(&event.s3.object.key.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned(),
        time: event.event_time.as_deref().and_then(time::parse),
        e_tag: event.s3.object.e_tag.map(|tag| format!("\"{}\"", tag.trim_matches('"'))),
        // A bucket whose versioning is suspended gives every new object this version.
        version: event.s3.object.version_id.filter(|version| version != "null"),
        size: event.s3.object.size,
        position: PackerPosition::default(),
    });
    Some(objects.filter(|object| !object.key.ends_with('/')).collect())
}

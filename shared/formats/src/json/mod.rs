//! Records written as JSON: Fonds's own, Wellcome's, and MARC.

pub mod document;
pub mod lines;
mod wellcome;
pub mod wrapper;

use fonds_model::limits::ID_BYTES;
use fonds_model::native::Fault;

use crate::input::RecordBuffer;
use crate::{Context, Item, marc};

/// The id in a queue message that holds nothing else, as bare text or a JSON string.
pub fn notified_id(body: &str) -> Option<String> {
    let body = body.trim();
    let id = if body.starts_with('"') {
        serde_json::from_str(body).ok()?
    } else if body.contains(|c: char| c.is_whitespace() || "{}<>\",".contains(c)) || body.starts_with('[') {
        return None;
    } else {
        body.to_owned()
    };
    ((1..=ID_BYTES).contains(&id.len()) && !id.contains(char::is_control)).then_some(id)
}

/// Converts one record's JSON, whether it is MARC, a Wellcome work or a native record.
fn item(line: u64, record: &RecordBuffer, context: Context) -> Item {
    if record.overflowed {
        let too_large = || Item::excerpt(line, Fault::too_large(), &record.bytes);
        return wrapper::refusal_of_start(line, &record.bytes).unwrap_or_else(too_large);
    }
    let Ok(text) = str::from_utf8(&record.bytes) else {
        let fault = Fault::new("not valid UTF-8; save the file as UTF-8, or mend the characters shown as \u{fffd}");
        return Item::Bad { line, fault, text: String::from_utf8_lossy(&record.bytes).into_owned() };
    };
    // Files that were joined end to end have a byte-order mark at each join.
    let text = text.trim_start_matches('\u{feff}');
    let unless_wrapper = |item| match item {
        Item::Record { ref record, .. } if record.head.title.is_none() => {
            wrapper::refusal_despite_id(line, text).unwrap_or(item)
        }
        Item::Record { .. } => item,
        reject => wrapper::refusal(line, text).unwrap_or(reject),
    };
    if let Some(item) = marc::json::item(line, text, context) {
        return unless_wrapper(item);
    }
    match wellcome::convert(text, context.source) {
        Some(Ok(draft)) => draft.item(line, None),
        Some(Err(fault)) => Item::Bad { line, fault, text: text.to_owned() },
        None => unless_wrapper(Item::from_json(line, text, context.source)),
    }
}

//! Converts a MARC record into a native record: its id, status, description and links.

use chrono::NaiveDateTime;
use fonds_model::native::Fault;
use fonds_model::{Status, time};

use super::describe::{content_id, describe};
use super::linking::Names;
use super::suppression::{self, Hides};
use super::{Record, oclc};
use crate::draft::{Draft, tidy};
use crate::rules::{self, Original};
use crate::{Context, Item};

const DEFAULT_SOURCE: &str = "marc";

pub fn item(line: u64, record: &Record, context: Context) -> Item {
    draft(line, record, context).map_or_else(|reject| reject, |draft| draft.item(line, None))
}

/// Returns the record's draft, or its reject.
pub fn draft(line: u64, record: &Record, context: Context) -> Result<Draft, Item> {
    let settings = &context.settings.marc;
    let is_deleted = record.leader(5) == b'd' || record.is_withdrawn;
    if !is_deleted && is_unimarc(record) {
        let cause = "the record is UNIMARC, whose tags mean other things; convert it to MARC 21";
        return Err(record.rejected(line, Fault::new(cause)));
    }
    let is_holdings = b"uvxy".contains(&record.leader(6));
    let configured_id = settings.id.as_ref().filter(|_| !is_holdings);
    let local_id = match configured_id {
        Some(id) => record.fields.iter().flat_map(|field| id.values(field)).next().map(tidy).unwrap_or_default(),
        // Holdings are numbered apart from the records that they belong to.
        None if is_holdings => format!("holdings/{}", tidy(record.control(b"001"))),
        None => tidy(record.control(b"001")),
    };
    let mut draft = context.draft(DEFAULT_SOURCE, &local_id);
    if draft.modified.is_empty() {
        draft.modified = modified(record).unwrap_or_default();
    }
    if b"qwz".contains(&record.leader(6)) {
        let cause = "an authority, classification or community record, which describes no work; leave it out";
        return Err(Item::excerpt(line, Fault::in_field("leader/06", cause), draft.id.as_bytes()));
    }
    describe(&mut draft, record, is_holdings, settings);

    if draft.id.is_empty() && configured_id.is_none() {
        let oclc_number = oclc::for_id(record).map(|number| oclc::key(&number));
        let content = || content_id(record, &draft.title, settings).filter(|_| !is_deleted && !is_holdings);
        draft.id = context.draft(DEFAULT_SOURCE, &oclc_number.or_else(content).unwrap_or_default()).id;
    }
    if is_deleted {
        draft = draft.deleted();
    } else {
        Names::new(record, &draft, context).link(&mut draft, is_holdings);

        match suppression::hides(record, &draft, settings) {
            // A suppressed holding would hide the work that it belongs to.
            Some(Hides::Work) if !is_holdings => draft.status = Status::Suppressed,
            Some(_) => draft = draft.deleted(),
            None => {}
        }
        if draft.status != Status::Deleted {
            rules::add_data(context.settings, &mut draft, Original::Marc(record));
            rules::finish(context.settings, &mut draft, Original::Marc(record));
        }
    }
    if draft.id.is_empty() || draft.id.ends_with("/holdings/") {
        let cause = "the record has no control number; add a 001, or say where it is with `id` under [marc]";
        return Err(draft.rejected(line, Fault::in_field("id", cause)));
    }
    Ok(draft)
}

/// UNIMARC has its title in 200, not 245, and starts its 100 with a date where MARC 21 has a name.
fn is_unimarc(record: &Record) -> bool {
    let has = |tag| record.tagged(tag).next().is_some();
    let is_dated = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count() >= 8;
    let has_dated_100 = record.tagged(b"100").flat_map(|field| field.values(b"a")).any(is_dated);
    [has(b"200"), !has(b"245"), has_dated_100].into_iter().filter(|&sign| sign).count() >= 2
}

fn modified(record: &Record) -> Option<String> {
    let stamp = NaiveDateTime::parse_from_str(record.control(b"005").trim(), "%Y%m%d%H%M%S%.f").ok()?;
    Some(time::format(stamp.and_utc().timestamp_micros()))
}

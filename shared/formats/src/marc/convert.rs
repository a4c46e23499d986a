//! Converts the public fields of a MARC record into a native record.

use chrono::NaiveDateTime;
use fonds_model::native::Fault;
use fonds_model::{Status, time};

use super::linking::Names;
use super::suppression::{self, Hides};
use super::{Field, Record, Settings, oclc};
use crate::draft::{Draft, hashed_id, tidy};
use crate::{Context, Item, links};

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
        let content = || (!is_deleted && !draft.title.is_empty()).then(|| content_id(&draft));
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
            links::apply(&context.settings.links, &mut draft, Some(record));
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

fn content_id(draft: &Draft) -> String {
    let fields = ["title", "contributors", "dates", "edition", "publishers", "extent", "identifiers", "urls"];
    hashed_id(fields.iter().flat_map(|field| draft.values(field)).map(String::as_str))
}

fn modified(record: &Record) -> Option<String> {
    let stamp = NaiveDateTime::parse_from_str(record.control(b"005").trim(), "%Y%m%d%H%M%S%.f").ok()?;
    Some(time::format(stamp.and_utc().timestamp_micros()))
}

fn describe(draft: &mut Draft, record: &Record, is_holdings: bool, settings: &Settings) {
    for field in suppression::unflagged_fields(record, settings) {
        publish(draft, field, is_holdings);
    }
    if is_holdings {
        draft.status = Status::Supplement;
        return;
    }
    draft.kind = kind(record).to_owned();
    let fixed = |range| record.control(b"008").get(range).unwrap_or_default();
    if draft.values("dates").is_empty() && fixed(7..11).bytes().all(|byte| byte.is_ascii_digit()) {
        draft.add("dates", fixed(7..11));
    }
    if fixed(35..38).bytes().all(|byte| byte.is_ascii_lowercase()) {
        draft.add("languages", fixed(35..38));
    }
}

/// Only what is listed here is published: no local (9XX, 59X), acquisition or location field, and no private note.
fn publish(draft: &mut Draft, field: &Field, is_holdings: bool) {
    // An 880 is the field that its $6 names, in another script.
    let linked_tag = field.values(b"6").next().and_then(|link| link.as_bytes().first_chunk());
    let is_alternate = &field.tag == b"880";
    let tag = linked_tag.filter(|_| is_alternate).unwrap_or(&field.tag);
    let is_title = !is_alternate && draft.title.is_empty();
    let add_each = |draft: &mut Draft, key, code: &[u8]| {
        field.values(code).for_each(|value| draft.add(key, without_end_punctuation(tidy(value))))
    };
    let mut heading = |key, codes: &[u8]| draft.add(key, without_end_punctuation(joined(field, codes)));
    match tag {
        b"506" => draft.add("access_restrictions", joined(field, b"3abcdfg")),
        b"540" | b"845" => draft.add("use_restrictions", joined(field, b"3abcdf")),
        b"856" => {
            let key = if field.indicators[1] == b'2' { "related_urls" } else { "urls" };
            field.values(b"u").for_each(|url| draft.add(key, tidy(url)));
        }
        b"866" | b"867" | b"868" => draft.add("holdings", joined(field, b"az")),
        _ if is_holdings => {}
        b"245" if is_title => draft.title = without_end_punctuation(joined(field, b"abfgknps")),
        b"020" | b"022" | b"024" | b"010" | b"086" => add_each(draft, "identifiers", b"a"),
        b"130" | b"240" | b"245" | b"246" => heading("alternative_titles", b"abklmnprs"),
        b"100" | b"110" | b"700" | b"710" | b"720" => heading("contributors", b"abcdq"),
        b"111" | b"711" => heading("contributors", b"acdenq"),
        b"250" => heading("edition", b"ab"),
        b"260" | b"264" => {
            for (key, code) in [("places", b"a"), ("publishers", b"b"), ("dates", b"c")] {
                add_each(draft, key, code);
            }
        }
        b"362" => heading("dates", b"a"),
        b"300" => heading("extent", b"3abcefg"),
        b"440" | b"490" | b"830" => heading("series", b"anpv"),
        b"600" | b"610" | b"611" | b"630" | b"647" | b"648" | b"650" | b"651" => heading("subjects", b"abcdnpqtvxyz"),
        b"653" => add_each(draft, "subjects", b"a"),
        b"655" => heading("genres", b"avxyz"),
        b"773" => heading("part_of", b"astbdg"),
        b"520" => draft.add("description", joined(field, b"ab")),
        b"505" => draft.add("notes", joined(field, b"agrt")),
        b"351" | b"500" | b"501" | b"502" | b"504" | b"508" | b"511" | b"515" | b"518" | b"524" | b"530" | b"545"
        | b"546" | b"550" | b"555" | b"580" => draft.add("notes", joined(field, b"3abcd")),
        _ => {}
    }
}

fn joined(field: &Field, codes: &[u8]) -> String {
    let is_subject = codes.ends_with(b"vxyz");
    let mut text = String::with_capacity(field.values(codes).map(|value| value.len() + 4).sum());
    for (code, value) in field.subfields.iter().filter(|(code, _)| codes.contains(code)) {
        let is_subdivision = is_subject && b"vxyz".contains(code) && !text.is_empty();
        text.extend([if is_subdivision { " -- " } else { " " }, value]);
    }
    tidy(&text)
}

/// Drops the punctuation that introduces the next subfield. A full stop stays after an initial or a short abbreviation.
fn without_end_punctuation(mut text: String) -> String {
    let trimmed = text.trim_end_matches([' ', '/', ':', ';', ',', '=']);
    let unstopped = trimmed.strip_suffix('.').filter(|rest| {
        let letters = rest.chars().rev().take_while(|c| c.is_alphabetic()).count();
        letters > 3 || rest.ends_with(|c: char| c.is_ascii_digit() || ")]".contains(c))
    });
    text.truncate(unstopped.unwrap_or(trimmed).len());
    text
}

fn kind(record: &Record) -> &'static str {
    match (record.leader(6), record.leader(7)) {
        (_, b'c') => "collection",
        (b'a', b's' | b'i') => "serial",
        (b'a', b'a' | b'b') => "article",
        (b'a', _) => "book",
        (b't', _) => "manuscript",
        (b'c' | b'd', _) => "score",
        (b'e' | b'f', _) => "map",
        (b'g', _) => "video",
        (b'i' | b'j', _) => "sound recording",
        (b'k', _) => "image",
        (b'm', _) => "computer file",
        (b'o' | b'p', _) => "mixed materials",
        (b'r', _) => "object",
        _ => "",
    }
}

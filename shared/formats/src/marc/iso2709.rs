//! MARC's binary form. Records are cut at their terminators, since stated lengths are often wrong.

use std::io::BufRead;

use fonds_model::Status;
use fonds_model::native::Fault;

use super::accents::Accents;
use super::encoding::Encoding;
use super::{Field, LEADER, LEADER_BYTES, Record, Tag, convert, marc8};
use crate::input::{Input, RecordBuffer};
use crate::{Context, Emit, Item};

const RECORD_END: u8 = 0x1d;
const FIELD_END: u8 = 0x1e;
const SUBFIELD_MARK: u8 = 0x1f;
const ENTRY_BYTES: usize = 12;

pub fn read(input: Input, context: Context, emit: Emit) -> anyhow::Result<()> {
    let is_mislabelled = is_mislabelled(&input.head);
    let mut input = input.buffered();
    let mut piece = RecordBuffer::default();
    let mut number = 0;
    loop {
        let end = piece.read_until(&mut input, |bytes| memchr::memchr(RECORD_END, bytes))?;
        if piece.overflowed {
            number += 1;
            emit(Item::excerpt(number, Fault::too_large(), &piece.bytes))?;
            piece.clear();
        }
        let mut rest = &piece.bytes[..];
        // Line ends and padding between records are not damage.
        while let Some(start) = rest.iter().position(u8::is_ascii_graphic) {
            let record;
            (record, rest) = first_record(&rest[start..]);
            number += 1;
            emit(item(number, record, is_mislabelled, context))?;
        }
        if end.is_none() {
            return Ok(());
        }
        input.consume(1);
    }
}

/// Whether most of the first records that would be read as MARC-8 have a misplaced accent. Then none is trusted,
/// since some Latin-1 makes sense as MARC-8: `marées` is `marěs`.
fn is_mislabelled(head: &[u8]) -> bool {
    let records = head.split(|&byte| byte == RECORD_END).map(<[u8]>::trim_ascii_start);
    let marc8 = records.filter(|record| Encoding::of(record, None) == Encoding::Marc8);
    marc8.map(|record| if Accents::of(record).any_misplaced() { 1 } else { -1 }).sum::<i32>() > 0
}

/// Splits off the first record. If it has lost its terminator, it ends at the next leader, so the next record is kept.
fn first_record(bytes: &[u8]) -> (&[u8], &[u8]) {
    if bytes.get(..5).and_then(number) == Some(bytes.len() + 1) {
        return (bytes, &[]);
    }
    let is_leader =
        |b: &[u8]| &b[10..12] == b"22" && &b[20..22] == b"45" && b[6].is_ascii_lowercase() && number(&b[..5]).is_some();
    bytes.split_at(bytes.windows(LEADER_BYTES).skip(1).position(is_leader).map_or(bytes.len(), |at| at + 1))
}

fn number(digits: &[u8]) -> Option<usize> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + usize::from(digit - b'0')))
}

fn item(number: u64, bytes: &[u8], is_mislabelled: bool, context: Context) -> Item {
    let Some(raw_fields) = raw_fields(bytes) else {
        let cause = "this MARC record is cut short, or its directory does not match its fields; export it again";
        return Item::excerpt(number, Fault::new(cause), bytes);
    };
    let configured = context.settings.marc.encoding;
    let encoding = Encoding::of(bytes, configured);
    let decode = |text| encoding.decode(text);
    let mut fields = vec![Field::control(LEADER, String::from_utf8_lossy(&bytes[..LEADER_BYTES]))];
    fields.extend(raw_fields.into_iter().map(|(tag, content)| {
        if tag.starts_with(b"00") {
            return Field::control(tag, decode(content));
        }
        let mut parts = content.split(|&byte| byte == SUBFIELD_MARK);
        let indicators = parts.next().and_then(|part| part.first_chunk().copied()).unwrap_or(*b"  ");
        let subfields = parts.filter_map(<[u8]>::split_first).map(|(&code, text)| (code, decode(text))).collect();
        Field { tag, indicators, subfields }
    }));
    let mut draft = match convert::draft(number, &Record::new(fields), context) {
        Ok(draft) => draft,
        Err(reject) => return reject,
    };
    let is_doubtful =
        configured.is_none() && encoding == Encoding::Marc8 && (is_mislabelled || Accents::of(bytes).half_misplaced());
    let may_be_invalid = str::from_utf8(bytes).is_err() || memchr::memchr(marc8::ESCAPE, bytes).is_some();
    let published = if may_be_invalid { draft.json() } else { String::new() };
    let is_invalid = published.contains(char::REPLACEMENT_CHARACTER);
    if !is_invalid && (!is_doubtful || published.is_ascii()) {
        return draft.item(number, None);
    }
    let fault = garbled(encoding, is_invalid);
    if draft.status == Status::Suppressed {
        // Its text is never shown, and rejecting it would leave an earlier version public.
        draft.warnings.push(fault);
        draft.item(number, None)
    } else if is_invalid && !is_doubtful {
        draft.rejected(number, fault)
    } else {
        Item::excerpt(number, fault, format!("{} {}", draft.id, draft.title).as_bytes())
    }
}

fn garbled(encoding: Encoding, is_invalid: bool) -> Fault {
    let advice = "name the file's encoding with `encoding` under [marc], such as \"windows-1252\" or \"marc-8\"";
    Fault::new(if is_invalid {
        format!("not valid {}; {advice}, or mend the characters shown as \u{fffd}", encoding.name())
    } else {
        format!("its leader states MARC-8, but its accents do not look like that; {advice}")
    })
}

fn raw_fields(bytes: &[u8]) -> Option<Vec<(Tag, &[u8])>> {
    let body = bytes.get(LEADER_BYTES..)?;
    let (directory, data) = body.split_at(memchr::memchr(FIELD_END, body)?);
    let (entries, []) = directory.as_chunks::<ENTRY_BYTES>() else { return None };
    let data = &data[1..];
    let tag = |entry: &[u8; ENTRY_BYTES]| [entry[0], entry[1], entry[2]];
    let by_offset = entries.iter().map(|entry| {
        let (length, start) = (number(&entry[3..7])?, number(&entry[7..])?);
        let content = data.get(start..start + length)?.strip_suffix(&[FIELD_END])?;
        let is_one_field = (start == 0 || data[start - 1] == FIELD_END) && memchr::memchr(FIELD_END, content).is_none();
        is_one_field.then_some((tag(entry), content))
    });
    // Fall back on the order of the fields, because offsets overflow past 99,999 bytes and some programs count
    // characters.
    let in_sequence = || {
        let contents: Vec<&[u8]> = data.strip_suffix(&[FIELD_END])?.split(|&byte| byte == FIELD_END).collect();
        (contents.len() == entries.len()).then(|| entries.iter().map(tag).zip(contents).collect())
    };
    let fields: Option<Vec<_>> = by_offset.collect();
    let fits_data =
        |fields: &Vec<(Tag, &[u8])>| fields.iter().map(|(_, field)| field.len() + 1).sum::<usize>() <= data.len();
    fields.filter(fits_data).or_else(in_sequence).filter(|fields| !fields.is_empty())
}

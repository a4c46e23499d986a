//! Damages good files at random. `FONDS_MUTATIONS` sets how many times, for a longer run.

use std::io::Read;

use crate::support::*;

#[rustfmt::skip]
const SPLINTERS: [&[u8]; 28] = [
    b"\"", b"\\", b"\n", b"\r", b",", b"{", b"}", b"[", b"]", b"<", b">", b"</", b"&", b"&#x", b"<![CDATA[", b"<!--", b"<c>",
    b"<record>", b"</record>", b"<record/>", b"\x1d", b"\x1e", b"\x1f", b"\x1b", b"\x1b$1", b"\xff", b"\xef\xbb\xbf", b"99999",
];

fn originals() -> Vec<(&'static str, Vec<u8>)> {
    let marc8: [&[u8]; 7] = [
        b"0011",
        b"008240201s1911",
        b"020  $a0140449132 (v. 1)",
        b"300  $a1,040 p.",
        b"24500$a\xe2e \x1b$1!04\x1b(B &#x41;",
        b"7730 $w(A)1",
        b"77608$iPrint version:$w2",
    ];
    let harvested = [crate::oai::DUBLIN_CORE, "", &example("finding-aid.xml"), &example("marc.xml")]
        .map(|text| oai_record(1, text));
    let work = crate::json::wellcome_work("Visible", "sierra", serde_json::json!({}));
    let texts = [
        (
            "file",
            example("finding-aid.xml").replace("<ead ", "<!DOCTYPE ead [<!ENTITY a 'b'><!ENTITY amp '&a;'>]><ead "),
        ),
        ("file", example("marc.xml")),
        ("file", oai_page(&format!("<ListRecords>{}</ListRecords>", harvested.concat()))),
        ("file", String::from_utf8(fault("marc-in-json-with-id.jsonl")).unwrap()),
        ("file", String::from_utf8(fault("oai-escaped-html.xml")).unwrap()),
        ("file", format!("{{\"n\": 1, \"results\": [{work}, {{\"id\": \"a\"}}], \"next\": []}}")),
        ("file", example("sheet.csv")),
        ("file", example("objects.csv")),
        ("file", "legacyId,parentId,title,eventStartDates\n1,,A,1900-00-00\n1,,B,\n,1,\"C\nD\",\n".to_owned()),
        ("bibs/20240201-093000000.csv", example("dms/library/bibs/20240201-093000000.csv")),
        ("items/LOAD00000001.csv", example("dms/library/items/LOAD00000001.csv")),
        ("file", format!("{work}\n{{\"id\":\"a\"}}\r\n{{\"id\":\"b\"}}\n")),
        ("file", format!("[\n {work},\n {{\n  \"id\": \"a\\\\\"\n }}\n]")),
    ];
    let (marc, sheet) = (iso2709("nam  ", &marc8).repeat(3), example("sheet.csv"));
    let members: [(&str, &[u8]); 3] =
        [("a.mrc", &marc), ("in.zip", &zip(&[("b.csv", sheet.as_bytes())])), ("c.gz", &fault("marcxml.tar.gz"))];
    let archives = [tar(&members), gzip(&tar(&members)), zip(&members)];
    let binary =
        [marc.clone(), gzip(sheet.as_bytes()), utf16(&sheet), fault("marc-latin1.mrc")].into_iter().chain(archives);
    texts.map(|(name, text)| (name, text.into_bytes())).into_iter().chain(binary.map(|bytes| ("file", bytes))).collect()
}

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let start = random.usize(..=bytes.len());
    let end = bytes.len().min(start + random.usize(..40));
    let (replaced, with) = match random.u8(..10) {
        0 => (start..bytes.len(), Vec::new()),
        1 | 2 => (start..end, Vec::new()),
        3 | 4 => (start..end.min(start + 1), vec![random.u8(..)]),
        5 | 6 => (random.usize(..=start)..0, bytes[start..end].to_vec()),
        _ => (start..start, SPLINTERS[random.usize(..SPLINTERS.len())].to_vec()),
    };
    bytes.splice(replaced.start..replaced.end.max(replaced.start), with);
}

/// Gives its bytes a few at a time, as a network does.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1.usize(1..50));
        self.0.read(&mut buffer[..most])
    }
}

/// `read_as` asserts the rest: lines never go back, and every item is one line.
#[test]
fn no_damage_causes_a_panic_or_a_result_that_varies() {
    let count = std::env::var("FONDS_MUTATIONS").map_or(4000, |count| count.parse().unwrap());
    let settings = toml::from_str(&(example("fonds.toml") + "[marc]\nmatch_descriptions = true")).unwrap();
    let originals = originals();
    for (seed, (name, original)) in (0..count).zip(originals.iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = original.clone();
        (0..random.u8(1..6)).for_each(|_| mutate(&mut bytes, &mut random));
        let source = random.bool().then_some("s");
        let outputs = std::panic::catch_unwind(|| {
            [
                read_as(&bytes[..], name, source, &settings),
                read_as(Trickle(&bytes, random.clone()), name, source, &settings),
            ]
        });
        let [whole, trickled] = outputs.unwrap_or_else(|_| panic!("seed {seed}: {}", bytes.escape_ascii()));
        assert_eq!(whole, trickled, "seed {seed}");
    }
}

#[test]
fn a_finding_aid_cut_anywhere_is_never_whole() {
    let whole = example("finding-aid.xml");
    for end in 1..whole.trim_end().len() {
        let output = read(&whole.as_bytes()[..end]);
        assert!(output.whole_sets.is_empty() && output.error.is_some(), "cut at {end}");
    }
}

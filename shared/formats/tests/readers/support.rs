//! Runs `read`, and checks what holds for every format.

use std::collections::HashSet;
use std::io::{Read, Write};

use fonds_formats::{Item, Origin, Settings};
use fonds_model::native;
use serde_json::Value;

#[derive(Debug, Default, PartialEq)]
pub struct Output {
    pub records: Vec<Value>,
    /// Line, cause and text.
    pub rejects: Vec<(u64, String, String)>,
    /// The member of an archive that each reject is in. Its line is then the one in that member.
    pub reject_members: Vec<String>,
    /// The id and cause of each warning on a record that loaded.
    pub warnings: Vec<(String, String)>,
    pub whole_sets: Vec<String>,
    pub error: Option<String>,
}

impl Output {
    pub fn ids(&self) -> Vec<&str> {
        self.records.iter().map(|record| record["id"].as_str().unwrap()).collect()
    }

    pub fn statuses(&self) -> Vec<&str> {
        self.records.iter().map(|record| record["status"].as_str().unwrap_or("visible")).collect()
    }

    pub fn reject_lines(&self) -> Vec<u64> {
        self.rejects.iter().map(|(line, ..)| *line).collect()
    }

    #[track_caller]
    pub fn clean(self) -> Vec<Value> {
        assert_eq!((self.rejects, self.error), (vec![], None));
        self.records
    }

    /// Asserts that its error, or else its first reject, says this.
    #[track_caller]
    pub fn complains(&self, words: &str) {
        let message = self.error.as_ref().or(self.rejects.first().map(|(_, cause, _)| cause));
        assert!(message.is_some_and(|message| message.contains(words)), "{message:?} lacks {words:?}");
    }
}

pub fn read(input: impl AsRef<[u8]>) -> Output {
    configured(input, "")
}

pub fn configured(input: impl AsRef<[u8]>, config: &str) -> Output {
    read_as(input.as_ref(), "file", None, &toml::from_str(config).unwrap())
}

pub fn read_as(input: impl Read, name: &str, source: Option<&str>, settings: &Settings) -> Output {
    let mut output = Output::default();
    let mut last_line = 0;
    let result = fonds_formats::read(input, Origin { name, source }, settings, &mut |item| {
        if let Item::Record { line, .. } | Item::Invalid { line, .. } | Item::Bad { line, .. } = item {
            assert!(line >= last_line, "line {line} came after {last_line}");
            last_line = line;
        }
        if let Item::Invalid { text, .. } | Item::Bad { text, .. } = &item {
            assert!(!text.contains(['\n', '\r']), "{text:?} is not one line");
        }
        match item {
            Item::Record { record, warnings, .. } => {
                output.warnings.extend(warnings.into_iter().map(|fault| (record.id.clone(), fault.cause)));
                assert!(record.id.starts_with(record.head.set.as_deref().unwrap_or_default()));
                output.records.push(serde_json::from_str(&native::write(&record)).unwrap_or_default());
            }
            Item::Invalid { line, fault, text, .. } | Item::Bad { line, fault, text } => {
                output.reject_members.extend(fault.member.as_deref().map(str::to_owned));
                output.rejects.push((fonds_model::line::within(line), fault.cause, text));
            }
            Item::WholeSet(set) => output.whole_sets.push(set),
        }
        Ok(())
    });
    output.error = result.err().map(|error| format!("{error:#}"));
    output
}

/// The ids of each group of records that their links and cites join, in the order of the groups' first records.
pub fn works(records: &[Value]) -> Vec<Vec<&str>> {
    fn names<'a>(record: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
        record[field].as_array().into_iter().flatten()
    }
    let held: HashSet<&Value> =
        records.iter().flat_map(|record| names(record, "links").chain([&record["id"]])).collect();
    let mut groups: Vec<(Vec<usize>, HashSet<&Value>)> = Vec::new();
    for (at, record) in records.iter().enumerate() {
        let own = names(record, "links").chain(names(record, "cites")).chain([&record["id"]]);
        let own: HashSet<&Value> = own.filter(|name| held.contains(name)).collect();
        let (mut members, mut all) = (vec![at], own.clone());
        for (others, theirs) in groups.extract_if(.., |(_, theirs)| !theirs.is_disjoint(&own)) {
            members.extend(others);
            all.extend(theirs);
        }
        members.sort_unstable();
        groups.push((members, all));
    }
    groups.sort_by_key(|(members, _)| members[0]);
    groups.iter().map(|(members, _)| members.iter().map(|&at| records[at]["id"].as_str().unwrap()).collect()).collect()
}

pub fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../examples/formats/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A file that was once read wrongly.
pub fn fault(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/faults/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A tar archive of files, each with its path and content.
pub fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, *content).unwrap();
    }
    builder.into_inner().unwrap()
}

/// A zip archive as macOS and Java write one, with each file's size after its content.
pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new_stream(Vec::new());
    for (path, content) in files {
        writer.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

pub fn utf16(text: &str) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

/// A binary MARC record. Each field is its tag, then its content with `$` for the subfield mark.
pub fn iso2709(leader_5_to_9: &str, fields: &[&[u8]]) -> Vec<u8> {
    let (mut directory, mut data) = (Vec::new(), Vec::new());
    for field in fields {
        let (tag, content) = field.split_at(3);
        directory.extend([tag, format!("{:04}{:05}", content.len() + 1, data.len()).as_bytes()].concat());
        let is_mark = |at: usize| content[at] == b'$' && (at == 0 || content[at - 1] != 0x1b);
        data.extend((0..content.len()).map(|at| if is_mark(at) { 0x1f } else { content[at] }).chain([0x1e]));
    }
    let base = 25 + directory.len();
    let leader = format!("{:05}{leader_5_to_9}22{base:05}   4500", base + data.len() + 1);
    [leader.as_bytes(), &directory, b"\x1e", &data, b"\x1d"].concat()
}

pub fn oai_page(content: &str) -> String {
    format!("<OAI-PMH><responseDate>2024-03-04T05:06:07Z</responseDate><request>x</request>{content}</OAI-PMH>")
}

/// With no metadata, a deletion.
pub fn oai_record(number: u32, metadata: &str) -> String {
    let header = format!("<identifier>oai:example.org:{number}</identifier><datestamp>2024-03-01</datestamp></header>");
    match metadata {
        "" => format!("<record><header status=\"deleted\">{header}</record>"),
        _ => format!("<record><header>{header}<metadata>{metadata}</metadata></record>"),
    }
}

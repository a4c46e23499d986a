use std::io::{Cursor, Write};

use fonds_formats::{Item, Origin, Settings};
use fonds_model::collision::{FirstSight, IdKind};
use fonds_model::line;
use zip::write::SimpleFileOptions;

use crate::support::*;

type Pack = fn(&[(&str, &[u8])]) -> Vec<u8>;

const PACKS: [Pack; 3] = [tar, zip, |files| gzip(&tar(files))];
const A: &[u8] = b"{\"id\":\"a\"}\n";
const B: &[u8] = b"{\"id\":\"b\"}\n";

/// A zip whose files are not compressed, so that a test can find their bytes.
fn stored_zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        writer.start_file(*path, options).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    while let Some(at) = memchr::memmem::find(bytes, old) {
        bytes[at..at + old.len()].copy_from_slice(new);
    }
}

#[test]
fn alma_exports_are_read() {
    let titles: Vec<_> = read(fault("marc.tar.gz")).clean().iter().map(|record| record["title"].clone()).collect();
    assert_eq!(titles, ["One", "Two", "Three"]);
    assert_eq!(read(fault("marcxml.tar.gz")).clean().len(), 1);
}

#[test]
fn members_give_what_they_would_as_files() {
    let (aid, sheet) = (example("finding-aid.xml"), utf16(&example("sheet.csv")));
    let long_name = "folder/".repeat(40) + "b.jsonl.gz";
    let files: [(&str, &[u8]); 5] = [
        ("./z.xml", aid.as_bytes()),
        ("empty", b""),
        (&long_name, &gzip(B)),
        ("s.csv", &sheet),
        ("in.zip", &zip(&[("a", A)])),
    ];
    let expected: Vec<_> = files.iter().flat_map(|(_, content)| read(content).clean()).collect();
    for pack in PACKS {
        let output = read(pack(&files));
        assert_eq!(output.whole_sets, ["ead/ms12"]);
        assert_eq!(output.clean(), expected);
    }
    assert_eq!(read([tar(&[("a", A)]), tar(&[("b", B)])].concat()).ids(), ["a", "b"]);
}

#[test]
fn the_oldest_tar_is_read_and_text_is_not_taken_for_one() {
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_old());
    header.set_size(A.len() as u64);
    builder.append_data(&mut header, "a", A).unwrap();
    assert_eq!(read(builder.into_inner().unwrap()).ids(), ["a"]);
    assert_eq!(read(format!("{:<256}mustard{:>600}\n", "id,title\n1,Hot", "")).ids(), ["1"]);
}

#[test]
fn folders_links_and_hidden_files_are_skipped() {
    for pack in PACKS {
        let hidden: [(&str, &[u8]); 4] = [("d/._a", B), ("__MACOSX/a", B), (".git/b", B), ("d/", b"")];
        assert_eq!(read(pack(&[&hidden[..], &[("d/a", A)]].concat())).clean(), read(A).clean());
        read(pack(&hidden)).complains("holds no files");
    }
    read(zip(&[])).complains("holds no files");

    let mut builder = tar::Builder::new(Vec::new());
    for kind in [tar::EntryType::Symlink, tar::EntryType::Link, tar::EntryType::Directory] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        builder.append_link(&mut header, "link", "a").unwrap();
    }
    read(builder.into_inner().unwrap()).complains("holds no files");
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.add_symlink("link", "a", SimpleFileOptions::default()).unwrap();
    read(writer.finish().unwrap().into_inner()).complains("holds no files");
}

#[test]
fn only_the_members_own_name_chooses_its_mapping() {
    let settings = toml::from_str(&example("fonds.toml")).unwrap();
    let files: [(&str, &[u8]); 3] = [
        ("bibs/LOAD00000001.csv", b"1,Knots,\n"),
        ("readers/LOAD00000001.csv", b"1,Ann,Secret\n"),
        ("bibs/20240201-093000000.csv", b"D,1,,\n"),
    ];
    for pack in PACKS {
        let output = read_as(&pack(&files)[..], "bibs/bibs.zip", None, &settings);
        assert_eq!((output.ids(), output.statuses()), (vec!["library/bibs/1"; 2], vec!["visible", "deleted"]));
        assert_eq!(output.reject_members, ["readers/LOAD00000001.csv"]);
    }
}

#[test]
fn each_member_is_a_file_of_its_own_with_later_lines() {
    let archive =
        tar(&[("LOAD00001.csv", b"id,title\n\n\n1,Tin whistle\n"), ("new.csv", b"id,title\n1,Tin whistle, \n")]);
    let mut seen = Vec::new();
    let origin = Origin { name: "file", source: None };
    fonds_formats::read(&archive[..], origin, &Settings::default(), &mut |item| {
        let Item::Record { line, mut record, member, .. } = item else { panic!("{item:?}") };
        record.version = None;
        record.head.order = Some(line.to_string());
        seen.push((line, record.in_full_load, member.unwrap(), FirstSight::new(&record, 0, line)));
        Ok(())
    })
    .unwrap();
    let [(first, true, _, old), (second, false, name, new)] = &seen[..] else { panic!("{seen:?}") };
    assert_eq!((first < second, line::within(*second), &**name), (true, 2, "new.csv"));
    assert!(!old.collides_with(new, IdKind::Row), "a later table may change a row");
}

#[test]
fn a_reject_names_its_member_and_loses_nothing_else() {
    let aid = example("finding-aid.xml");
    let inner = tar(&[("b.jsonl", &[B, b"{}\n"].concat())]);
    for pack in PACKS {
        let output = read(pack(&[
            ("cut.xml", &aid.as_bytes()[..aid.len() - 20]),
            ("in.tar", &inner),
            ("cut.gz", &gzip(A)[..15]),
            ("guide.pdf", b"%PDF-1.7"),
            ("a.jsonl", A),
        ]));
        assert_eq!((output.ids(), &output.error, output.whole_sets.len()), (vec!["b", "a"], &None, 0));
        assert_eq!(output.reject_members, ["cut.xml", "b.jsonl in in.tar", "cut.gz", "guide.pdf"]);
        assert_eq!(output.reject_lines(), [line::END, 2, line::END, line::END]);
        assert!(output.rejects.iter().all(|(_, _, text)| !text.is_empty()), "none is only a warning");
    }
}

#[test]
fn a_zip_member_with_a_wrong_checksum_gives_no_records() {
    let aid = example("finding-aid.xml") + &" ".repeat(400_000);
    let mut archive = stored_zip(&[("aid.xml", aid.as_bytes()), ("a", A)]);
    replace(&mut archive, b"audience=", b"audiencf=");
    let output = read(archive);
    output.complains("damaged");
    assert_eq!((output.ids(), output.whole_sets.len()), (vec!["a"], 0));
}

#[test]
fn an_archive_cut_anywhere_is_never_a_quiet_success() {
    let files: [(&str, &[u8]); 3] = [("a.csv", b"id,title\n1,Tides\n"), ("in.zip", &zip(&[("b", B)])), ("a", A)];
    // One of the two empty blocks at a tar's end is enough.
    let plain = tar(&files);
    for archive in [&plain[..plain.len() - 512], &gzip(&plain), &zip(&files), &stored_zip(&files)] {
        let whole = read(archive).clean();
        for end in 1..archive.len() {
            let output = read(&archive[..end]);
            assert!(output.error.is_some() || (end < 512 && !output.rejects.is_empty()), "cut at {end}");
            assert!(whole.starts_with(&output.records), "cut at {end}");
        }
    }
}

#[test]
fn an_error_from_the_receiver_stops_the_archive() {
    for pack in PACKS {
        let (archive, mut calls) = (pack(&[("in.zip", &zip(&[("a", A)])), ("b", B)]), 0);
        let origin = Origin { name: "file", source: None };
        let outcome = fonds_formats::read(&archive[..], origin, &Settings::default(), &mut |_| {
            calls += 1;
            anyhow::bail!("stopped")
        });
        assert_eq!((outcome.unwrap_err().to_string().as_str(), calls), ("stopped", 1));
    }
}

#[test]
fn zips_that_cannot_be_read_say_why() {
    for part in ["[Content_Types].xml", "META-INF/manifest.xml"] {
        let output = read(zip(&[("a", A), (part, b"<x/>")]));
        output.complains("save the sheet as CSV");
        assert!(output.records.is_empty());
    }
    let mut repeated = stored_zip(&[("one.jsonl", A), ("two.jsonl", B)]);
    replace(&mut repeated, b"two.jsonl", b"one.jsonl");
    read(repeated).complains("two files with one name");
    // In the directory, a member's flags are at 8 and its method at 10.
    for (offset, value, cause) in [(8, 1, "no password"), (10, 12, "other than Deflate")] {
        let mut archive = stored_zip(&[("a", A), ("b", B)]);
        let at = memchr::memmem::find(&archive, b"PK\x01\x02").unwrap();
        archive[at + offset] = value;
        let output = read(archive);
        output.complains(cause);
        assert_eq!(output.ids(), ["b"]);
    }
}

#[test]
fn nesting_entries_and_names_are_bounded() {
    let nested = |depth| (0..depth).fold(A.to_vec(), |inner, level| PACKS[level % 3](&[("in", &inner)]));
    assert_eq!(read(nested(3)).ids(), ["a"]);
    read(nested(4)).complains("nested over 3 deep");
    read(tar(&[(".hidden", b"")])[..512].repeat(200_001)).complains("200000 files");
    read(tar(&[(&"n".repeat(5 << 20), A)])).complains("too long");
}

#[test]
fn the_members_share_one_limit_on_growth() {
    let blanks = gzip(&[b' '; 4 << 20]);
    let names: Vec<String> = (0..20).map(|number| number.to_string()).collect();
    let files = |content| names.iter().map(|name| (name.as_str(), content)).collect::<Vec<(&str, &[u8])>>();
    for archive in [zip(&files(&blanks)), zip(&[("a", &vec![b' '; 65 << 20])])] {
        assert!(read(archive).error.unwrap().contains("400 times its size"));
    }
    let swelling =
        format!("<!DOCTYPE c [<!ENTITY a '{}'>]><collection>{}</collection>", "x".repeat(900), "&a;".repeat(900));
    assert!(read(&swelling).clean().is_empty());
    read(zip(&files(swelling.as_bytes()))).complains("entities expand");
}

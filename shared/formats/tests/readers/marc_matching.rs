//! Which MARC records the default keys, and the keys from descriptions, join.

use fonds_model::match_keys::describe;
use serde_json::{Value, json};

use crate::support::*;

const DESCRIPTIONS: &str = "marc.match_descriptions = true";
const BOOK: &str = "LDRnam a|008240201s1999|1001 $aOrrel, Tamsin.|24514$aThe tides of Marram Sound :$ba pilot's guide /\
    |260  $aLondon :$bHarbour Press,$c1999.|300  $axii, 212 p. :$bill. ;$c24 cm.";
const ISBN: &str = "020  $a9780306406157";

/// `BOOK`, with each of the fields between bars in place of those that have its tag. A tag alone removes them.
fn record(id: usize, changes: &str) -> Vec<u8> {
    let changes = || changes.split('|').filter(|field| !field.is_empty());
    let kept = BOOK.split('|').filter(|field| !changes().any(|change| change[..3] == field[..3]));
    let id = format!("001r{id}");
    let id = changes().all(|change| !change.starts_with("001")).then_some(id.as_str());
    let fields = id.into_iter().chain(kept).chain(changes()).filter(|field| field.len() > 3);
    let (leader, fields): (Vec<&str>, Vec<&str>) = fields.partition(|field| field.starts_with("LDR"));
    iso2709(&leader[0][3..], &fields.into_iter().map(str::as_bytes).collect::<Vec<_>>())
}

fn records(config: &str, changes: &[&str]) -> Vec<Value> {
    configured(changes.iter().enumerate().flat_map(|(id, each)| record(id, each)).collect::<Vec<_>>(), config).clean()
}

/// Asserts whether each pair merges. Both records of a pair also have the changes in `shared`.
#[track_caller]
fn assert_pairs(config: &str, shared: &str, merge: bool, pairs: &[(&str, &str)]) {
    for (a, b) in pairs {
        let pair = records(config, &[&format!("{shared}|{a}"), &format!("{shared}|{b}")]);
        assert_eq!(works(&pair).len() == 1, merge, "{a} and {b}");
    }
}

fn shared_keys_in_words(config: &str, a: &str, b: &str) -> Vec<String> {
    let pair = records(config, &[a, b]);
    let theirs: Vec<&Value> = ["links", "cites"].iter().filter_map(|list| pair[1][list].as_array()).flatten().collect();
    let shared = pair[0]["links"].as_array().unwrap().iter().filter(|key| theirs.contains(key));
    let mut words: Vec<String> = shared.map(|key| describe(key.as_str().unwrap()).unwrap()).collect();
    words.dedup();
    words
}

#[test]
fn every_form_of_an_oclc_number_is_found() {
    let records = read(fault("marc-oclc-forms.xml")).clean();
    let expected = [&["marc/a", "marc/b", "marc/ocm00420017"][..], &["marc/c", "marc/d"], &["marc/e", "marc/f"]];
    assert_eq!(works(&records), expected);
}

#[test]
fn a_doubtful_oclc_number_needs_a_like_title() {
    for doubtful in ["019  $a55", "035  $a(OCoLC)77$z(OCoLC)ocm00000055", "00155|003OCoLC"] {
        let current = |title| format!("035  $a(OCoLC)55|24500$a{title}");
        assert_pairs("", "", true, &[(doubtful, &current("TIDES OF MARRAM SOUND.")), (doubtful, "019  $a55")]);
        let unlike = [current("Reef guide"), current("The tides of Marram Sound.$nVolume 2")];
        assert_pairs("", "", false, &[(doubtful, &unlike[0]), (doubtful, &unlike[1])]);
    }
    let local = ["00155", "00155|003DLC", "035  $z55", "035  $aon55", "001on55|003OCoLC"];
    assert_pairs("", "", false, &local.map(|local| (local, "035  $a(OCoLC)55")));
}

#[test]
fn the_prefix_on_changes_no_id() {
    let ids = |number| read(iso2709("nam a", &[number, b"24500$aTides"])).ids().concat();
    assert_eq!(ids(b"035  $aon1420017001"), ids(b"035  $aLocal"));
}

#[test]
fn an_isbn_or_lccn_needs_the_short_title_year_and_carrier() {
    assert_pairs("", "", true, &[(ISBN, "020  $a0-306-40615-2 (pbk.) :"), ("010  $a   99012345 ", "010  $a99-12345")]);
    assert_pairs("", "", false, &[("", ""), (ISBN, "020  $z9780306406157"), ("020  $a123", "020  $a123")]);
    for number in [ISBN, "010  $a99012345"] {
        let alike = ["24500$aTides of Marram Sound", "24500$aTides of Marram Sound: a guide / by T.", "300", "008"];
        assert_pairs("", number, true, &alike.map(|change| ("", change)));
        let unlike = [
            "24500$aReef guide",
            "008240201s2004",
            "008240201s1999    enk     o",
            "008240201s1999    enk     b",
            "300  $a1 online resource",
            "338  $bcr",
            "533  $aMicrofilm.",
            "LDRnim a",
        ];
        assert_pairs("", number, false, &unlike.map(|change| ("", change)));
        assert_pairs("", number, false, &[("008|260", "008|260"), ("245", "245")]);
        assert_pairs("marc.default_links = false", number, false, &[("", "")]);
    }
}

#[test]
fn the_volumes_of_a_set_stay_apart() {
    let own_and_set = |own| format!("020  $a{own}|020  $a9780306406157$qset");
    for config in ["", DESCRIPTIONS] {
        let pairs = [
            ("24500$aTides.$nVolume 1", "24500$aTides.$nVolume 2"),
            ("24500$aTides.$nPart A", "24500$aTides.$nPart B"),
            ("24500$aTides.$pThe north", "24500$aTides.$pThe south"),
            ("24500$aTides :$ba history, volume one", "24500$aTides :$ba history, volume two"),
            ("24500$aTides.$nVolume 1", "24500$aTides"),
            ("020  $a0140449132 (v. 1)", "020  $a080442957X$qv. 2"),
            ("490  $aCoasts ;$vv. 1", "490  $aCoasts ;$vv. 2"),
            ("300  $a2 v.", ""),
        ];
        assert_pairs(config, &format!("{ISBN}|010  $a99012345"), false, &pairs);
        let every_isbn = "020  $a0140449132 (v. 1)|020  $a080442957X (v. 2)";
        assert_pairs(config, every_isbn, false, &[("", "")]);
        assert_pairs(config, every_isbn, true, &[("300  $a2 v.", "300  $a2 volumes")]);
        assert_pairs(config, ISBN, true, &[("24500$aTides.$nVol. V", "24500$aTides.$nVolume 5")]);
    }
    let (first, second) = (own_and_set("0140449132"), own_and_set("080442957X"));
    assert_pairs("", "010  $a99012345", false, &[(&first, &second)]);
    assert_pairs("", "", true, &[(&first, "020  $a0140449132")]);
}

#[test]
fn descriptions_match_across_styles_of_cataloguing() {
    let styles = [
        "",
        "24500$aTides of Marram sound; a pilots guide,$cby T. Orrel.",
        "24500$aTides of Märram Sound.",
        "24500$aTides of Marram Sound :$ba pilot's giude",
        "100",
        "260|264 1$a[London] :$bPrinted for the Harb. Co.,$c[1999]",
        "260  $aLondon :$b[s.n.],$c1999.",
        "008|260  $aLeeds :$bHarbour,$cc1999.",
        "300  $a4 p. l., [3]-212 pages, 12 leaves of plates",
        "300  $axii p., 1 l.,$b212 p.",
        "250  $aFirst edition.",
        "490  $aCoasts ;$vno. 4",
    ];
    assert_pairs(DESCRIPTIONS, "", true, &styles.map(|style| ("", style)));
    let pairs = [
        ("250  $a2nd ed.", "250  $aSecond edition, revised"),
        ("250  $aNew ed.", ""),
        ("100|7001 $aOrrel, T.,$eeditor.|24500$aTide tables", "24500$aTide tables"),
        ("300  $ap. 32-70", "300  $a32-70 p."),
        ("300  $a1,040 p.", "300  $a1040 pages"),
        ("300  $a3 v. in 1", "300  $a3 volumes"),
        ("300  $av. <1-2>", "300  $a3 volumes"),
        ("24500$aCyclopædia of ships & boats", "24500$aCyclopaedia of ships and boats"),
        ("100|24500$a潮汐表の歴史", "100|24500$a潮汐表の歴史."),
    ];
    assert_pairs(DESCRIPTIONS, "", true, &pairs);
}

#[test]
fn other_editions_and_other_books_stay_apart() {
    let others = [
        "008240201s2000",
        "250  $a2nd ed.",
        "250  $aTeacher's ed.",
        "260  $aLondon :$bQuay Press,$c1999.",
        "300  $axii, 214 p.",
        "300  $a1 online resource (xii, 212 pages)",
        "24500$aReefs of Marram Sound :$ba pilot's guide",
        "LDRncm a",
    ];
    assert_pairs(DESCRIPTIONS, "", false, &others.map(|other| ("", other)));
    let pairs = [
        ("24500$aTide tables", "24500$aTide tables|1001 $aMarlowe, Inés."),
        ("24500$aTides of Marram Sound :$b1997", "24500$aTides of Marram Sound :$b1998"),
        ("490  $aReport ;$v12A", "490  $aReport ;$v12B"),
        ("086  $aC 13.44:2", "086  $aC 13.44:3"),
        ("300  $a2 v.", "300  $a3 v."),
    ];
    assert_pairs(DESCRIPTIONS, "", false, &pairs);
}

#[test]
fn the_start_of_a_title_is_not_enough_for_books_that_come_in_runs() {
    let (north, south) = ("24500$aTides of Marram :$bthe north shore", "24500$aTides of Marram :$bthe south shore");
    for run in ["100", "300  $a32 p.", "008240201s1999    dcu          f", "LDRncm a"] {
        assert_pairs(DESCRIPTIONS, run, false, &[(north, south)]);
        assert_pairs(DESCRIPTIONS, run, true, &[(north, north)]);
    }
    assert_pairs(DESCRIPTIONS, "", false, &[(&format!("{north}|{ISBN}"), &format!("{south}|020  $a0140449132"))]);
}

#[test]
fn scores_match_only_in_one_version() {
    let score = "LDRncm a|24510$aSonata for violin and piano|300  $a1 score (64 p.)";
    assert_pairs(DESCRIPTIONS, score, true, &[("", "")]);
    let pairs = [
        ("", "1001 $aMarlowe, Inés."),
        ("24010$aSonatas,$nno. 1", "24010$aSonatas,$nno. 2"),
        ("250  $aHigh voice", "250  $aLow voice"),
        ("02822$aH. 101", "02822$aH. 102"),
    ];
    assert_pairs(DESCRIPTIONS, score, false, &pairs);
}

#[test]
fn a_thin_description_gives_no_key() {
    for thin in [
        "008|260  $aLondon :$bHarbour Press,$c[19--]",
        "260  $a[S.l. :$bs.n.],$c1999.",
        "260|264 1$a[Place of publication not identified] :$b[publisher not identified],$c1999.",
        "300",
        "300  $ap. cm.",
        "300  $a1 online resource",
        "300  $a3 microfiches",
        "245",
        "100|24500$aAnnual report 1998",
        "100|1102 $aMarram Harbour Trust.|24500$aProceedings",
        "LDRnas a",
        "LDRnaa a",
        "LDRntm a",
        "LDRnpc a",
        "LDRnjm a",
    ] {
        let record = &records(DESCRIPTIONS, &[thin])[0];
        assert!(record["links"].is_null() && record["cites"].is_null(), "{thin}");
    }
}

#[test]
fn the_keys_say_what_matched() {
    assert_eq!(shared_keys_in_words("", ISBN, ISBN), ["same ISBN 9780306406157, short title, year and carrier"]);
    assert_eq!(shared_keys_in_words("", "035  $a(OCoLC)55", "035  $aocm55"), ["same OCLC number 55"]);
    assert_eq!(shared_keys_in_words(DESCRIPTIONS, "", "100"), ["same title, year, publisher and 212 pages"]);
}

/// Keys are stored, so a record that is loaded after a change to them would not match one that was loaded before.
#[test]
fn the_keys_of_a_record_do_not_change() {
    let keys = [
        "match:isbn:9780306406157:dfc91fd51a8d2a3b",
        "match:isbn:9780306406157:91cdf582b8d8bd01",
        "match:title:publisher:212p:132563ff79e90b60",
    ];
    assert_eq!(records(DESCRIPTIONS, &[ISBN])[0]["links"], json!(keys));
}

#[test]
fn a_record_with_very_many_or_very_long_numbers_still_loads() {
    let numbers: String = (1..12_000).map(|number| format!("<subfield code='a'>{number}</subfield>")).collect();
    let long = format!("<subfield code='a'>{}</subfield>", "9".repeat(3000));
    let fields = format!("<datafield tag='019'>{long}{numbers}</datafield><datafield tag='245'>{long}</datafield>");
    let record = &read(format!("<record><controlfield tag='001'>1</controlfield>{fields}</record>")).clean()[0];
    assert!(record["links"].as_array().unwrap().iter().all(|key| key.as_str().unwrap().len() < 64));
}

#[test]
fn volumes_and_editions_that_share_a_number_stay_apart() {
    let pairs = [
        ("24500$aPhysics :$bmechanics|300  $a300 p.", "24500$aPhysics :$boptics|300  $a512 p."),
        ("24500$aRome :$bvolume XIII", "24500$aRome :$bvolume XIV"),
        ("24500$aGreece /$cby T. Vol. 1", "24500$aGreece /$cby T. Vol. 2"),
        ("24500$aPapers,$f1900-1910", "24500$aPapers,$f1911-1920"),
        ("300  $av. 1 (300 p.)", "300  $av. 2 (412 p.)"),
        ("250  $a2nd ed.", "250  $a3rd ed."),
        ("250  $aStudent ed.", "250  $aTeacher's ed."),
    ];
    assert_pairs("", ISBN, false, &pairs);
    let (former, current) = ("019  $a55", "035  $a(OCoLC)55");
    assert_pairs("", "", false, &[(former, &format!("{current}|LDRngm a"))]);
    assert_pairs("", "24500$aAnnual report", false, &[(former, &format!("{current}|008240201s1891"))]);
}

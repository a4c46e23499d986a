//! The user's link rules, and what they may not do to finding aids.

use serde_json::{Value, json};

use crate::support::*;

const AIDS: &str = "[[links]]\nfield = '856$u'\npattern = 'aids/(.+)'\nprefix = 'ead/'\n";
const MS1: &[u8] = b"85642$uhttps://example.org/aids/ms1";
const MS2: &[u8] = b"85642$3See also$uhttps://example.org/aids/ms2";
const HOST: &[u8] = b"7730 $tHospital records$gNo. 4$w9";

fn collection(fields: &[&[u8]], config: &str) -> Output {
    configured(iso2709("npc a", &[&[&b"0011"[..]], fields].concat()), config)
}

#[test]
fn a_record_that_names_two_finding_aids_links_to_neither_and_is_reported() {
    let config = String::from_utf8(fault("two-aids-one-record.toml")).unwrap();
    let settings = fonds_formats::Config::parse(&config).unwrap().readers;
    let files = ["1", "2", "3"].map(|name| fault(&format!("two-aids-one-record/{name}.xml")));
    let output = read_as(&files.concat()[..], "file", None, &settings);
    let [(id, cause)] = &output.warnings[..] else { panic!("{:?}", output.warnings) };
    assert!(id == "marc/7" && cause.contains("(ead/ms1, ead/ms2)") && cause.contains("`unless`"), "{cause}");
    let records = output.clean();
    assert_eq!((records.len(), works(&records).len()), (5, 5));
}

#[test]
fn finding_aids_are_counted_across_rules_and_once_each() {
    let twice = collection(&[MS1, b"85642$uhttp://example.org/aids/ms1"], AIDS);
    assert_eq!((&twice.records[0]["links"], twice.warnings.len()), (&json!(["ead/ms1"]), 0));

    let second_rule = |prefix| format!("{AIDS}[[links]]\nfield = '099$a'\nprefix = '{prefix}'\ninto = 'cites'");
    let rivals = collection(&[b"035  $a(OCoLC)5", b"099  $ams2", MS1], &second_rule("ead/"));
    assert_eq!((&rivals.records[0]["links"], &rivals.records[0]["cites"]), (&json!(["oclc:5"]), &Value::Null));
    let apart = &collection(&[b"099  $ams2", MS1], &second_rule("museum/")).records[0];
    assert_eq!((&apart["links"], &apart["cites"]), (&json!(["ead/ms1"]), &json!(["museum/ms2"])));

    let rows = configured("id,urls\na,https://x.org/aids/ms1|https://x.org/aids/ms2\n", &AIDS.replace("856$u", "urls"));
    assert_eq!((&rows.records[0]["links"], rows.warnings.len()), (&Value::Null, 1));
}

#[test]
fn ids_in_another_source_are_finding_aids_unless_the_rule_says_otherwise() {
    for (prefix, setting, links) in [
        ("archive/", "", 0),
        ("archive/", "finding_aid = false", 2),
        ("marc/", "", 2),
        ("marc/", "finding_aid = true", 0),
        ("ref:", "", 2),
        ("doi:10.1/", "", 2),
        ("ref:", "finding_aid = true", 0),
    ] {
        let output = collection(&[MS1, MS2], &(AIDS.replace("ead/", prefix) + setting));
        assert_eq!(output.records[0]["links"].as_array().map_or(0, Vec::len), links, "{prefix} {setting}");
        assert_eq!(output.warnings.is_empty(), links == 2);
    }
}

#[test]
fn a_suppressed_record_keeps_its_links_to_several_finding_aids() {
    let config = format!("{AIDS}[[marc.suppress]]\nfield = '099$a'\nmatches = 'closed'");
    assert_eq!(collection(&[b"099  $aclosed", MS1, MS2], &config).records[0]["links"], json!(["ead/ms1", "ead/ms2"]));
}

#[test]
fn unless_leaves_out_a_record_or_one_of_its_fields() {
    let config = format!("{AIDS}unless = {{ field = '773$*', matches = '.' }}");
    let part = collection(&[HOST, MS1], &config);
    assert_eq!((&part.records[0]["links"], &part.records[0]["parent"]), (&Value::Null, &json!("marc/9")));
    assert!(part.warnings.is_empty());
    assert_eq!(collection(&[b"7730 $tHospital records", MS1], &config).records[0]["links"], Value::Null);
    assert_eq!(collection(&[MS1], &config).records[0]["links"], json!(["ead/ms1"]));

    let config = format!("{AIDS}unless = {{ field = '856$3', matches = 'See also' }}");
    assert_eq!(collection(&[MS1, MS2], &config).records[0]["links"], json!(["ead/ms1"]));
}

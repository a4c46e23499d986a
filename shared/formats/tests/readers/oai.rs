use serde_json::json;

use crate::support::*;

pub const DUBLIN_CORE: &str = "<o:dc><dc:title>Tides</dc:title><dc:identifier>file:///a</dc:identifier>\
    <dc:description>Submitted by A (a@example.org)</dc:description></o:dc>";

fn list(records: &[String]) -> Output {
    read(oai_page(&format!("<ListRecords>{}</ListRecords>", records.concat())))
}

#[test]
fn the_header_names_and_dates_each_record() {
    let output = list(&[oai_record(1, DUBLIN_CORE), oai_record(2, "<mods/>"), oai_record(3, "")]);
    let modified = "2024-03-01T00:00:00Z";
    let expected = [
        json!({"id": "oai/oai:example.org:1", "source": "oai", "modified": modified, "title": "Tides"}),
        json!({"id": "oai/oai:example.org:3", "source": "oai", "modified": modified, "status": "deleted"}),
    ];
    assert_eq!(output.records, expected);
    output.complains("not MARCXML, EAD or oai_dc");
    assert!(output.whole_sets.is_empty());
}

#[test]
fn a_deleted_finding_aid_takes_its_components() {
    let loaded = list(&[oai_record(1, "<ead><archdesc><dsc><c id='a'/></dsc></archdesc></ead>")]);
    assert_eq!(loaded.ids(), ["oai/oai:example.org:1", "oai/oai:example.org:1/a"]);
    assert_eq!(loaded.whole_sets, ["oai/oai:example.org:1"]);
    assert_eq!(list(&[oai_record(1, "")]).whole_sets, loaded.whole_sets);
}

#[test]
fn a_harvested_part_finds_its_host_by_control_number() {
    let host = "<record><controlfield tag='001'>b1</controlfield></record>";
    let part = "<record><datafield tag='773'><subfield code='w'>b1</subfield></datafield></record>";
    let records = list(&[oai_record(1, host), oai_record(2, part)]).clean();
    assert_eq!(records[1]["parent"], "oai/oai:example.org/b1");
    assert_eq!(records[0]["links"][0], records[1]["parent"]);
}

#[test]
fn an_error_response_is_refused_unless_it_means_no_records() {
    assert!(read(oai_page("<error code='noRecordsMatch'/>")).clean().is_empty());
    read(oai_page("<error code='badVerb'>No.</error>")).complains("badVerb");
}

fn dublin_core(element: &str, text: &str) -> serde_json::Value {
    list(&[oai_record(1, &format!("<dc><{element}>{text}</{element}></dc>"))]).clean().remove(0)
}

#[test]
fn a_deposit_log_is_left_out() {
    assert_eq!(read(fault("oai-deposit-log.xml")).clean()[0]["data"], json!({"description": "A survey."}));
    for entry in [
        "Item reinstated by An Admin (adm@example.org) on 2020-02-02T10:00:00Z\nItem was in collections:",
        "Item was made non-discoverable by An Admin (adm@example.org) on 2020-02-02",
        "Rejected by A Reviewer, reason: copied on 2020-01-02",
        "Bitstreams deleted on 2020-02-02T10:00:00Z: draft.pdf",
        "No. of bitstreams: 1\ndraft.pdf: 10 bytes",
        "Step:\u{a0}reviewstep - action:reviewaction",
    ] {
        assert!(dublin_core("description", entry)["data"].is_null(), "{entry}");
    }
    for text in ["Rejected by the Salon in 1863.", "Surveyed on 2020-01-02.", "Ask the author (a@example.org)."] {
        assert_eq!(dublin_core("description", text)["data"]["description"], text);
    }
}

#[test]
fn folio_flags_its_dublin_core_among_the_rights() {
    assert_eq!(dublin_core("rights", "discovery suppressed")["status"], "deleted");
    let shown = dublin_core("rights", "discovery not suppressed");
    assert!(shown["status"].is_null() && shown["data"].is_null());
}

#[test]
fn escaped_html_becomes_plain_text() {
    let record = read(fault("oai-escaped-html.xml")).clean().remove(0);
    assert_eq!(record["title"], "Silt & sand in the Orre");
    assert_eq!(record["data"]["description"], "Café owners were asked. Depth < 2 m.");
    let title = |text: &str| dublin_core("title", &format!("<![CDATA[{text}]]>"))["title"].clone();
    for (html, text) in [
        ("<P class=a>H<sub>2</sub>O&nbsp;&#8212;</P><p><a href='x>y'>here</a></p>", "H2O — here"),
        ("<style>p {}</style>Tides<!-- staff only --><jats:p>&lt;b&gt;</jats:p>", "Tides <b>"),
    ] {
        assert_eq!(title(html), text);
    }
    for text in ["a<b and c>d", "Reports <1990-1995>", "Ann <a@example.org>", "R&D; ?a=1&copy=2", "The <ead> tag"] {
        assert_eq!(title(text), text);
    }
    assert!(dublin_core("description", "&lt;p&gt;Submitted by A&lt;/p&gt;")["data"].is_null());
}

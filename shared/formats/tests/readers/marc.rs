use fonds_formats::Settings;
use serde_json::{Value, json};

use crate::support::*;

fn book(fields: &[&[u8]]) -> Value {
    read(iso2709("nam a", &[&[&b"001b1"[..]], fields].concat())).clean().remove(0)
}

#[test]
fn the_three_encodings_agree_and_hold_nothing_private() {
    // Keys are stored, so this one must never change.
    let titled_number = "match:oclc:101:23883777162b1cd7";
    let expected = json!({
        "id": "marc/b1", "source": "marc", "modified": "2024-02-01T09:30:00Z", "type": "book", "links": ["oclc:101"],
        "cites": [titled_number], "title": "Fog signals : a handbook",
        "data": {"contributors": ["Marlowe, Inés"], "dates": ["1911"], "subjects": ["Lighthouses -- History"],
            "contributor_details": [{"label": "Marlowe, Inés", "roles": ["author"]}], "standard_numbers": ["oclc:101"]},
    });
    assert_eq!(read(example("marc.xml")).clean()[0], expected);
    for (leader, name) in [("nam a", "Ine\u{301}s".as_bytes()), ("nam  ", b"In\xe2es"), ("nam  ", "Inés".as_bytes())] {
        let fields: [&[u8]; 8] = [
            b"001b1 ",
            b"00520240201093000.0",
            b"035  $a(OCoLC)101",
            &[b"1001 $aMarlowe, ", name, b",$eauthor."].concat(),
            b"24510$aFog signals :$ba handbook /",
            b"264 1$c1911.",
            b"650 0$aLighthouses$xHistory.",
            b"85640$ufile:///scans/1$xStaff only",
        ];
        assert_eq!(read(iso2709(leader, &fields)).clean(), std::slice::from_ref(&expected));
    }
}

#[test]
fn marc8_scripts_are_decoded() {
    for (bytes, text) in [
        (&b"\x1b(NmIR\x1b(B \xa1\xe2od\xe2z"[..], "Мир Łódź"),
        (b"\x1b(2ylem\x1bs", "שלום"),
        (b"\x1b$1!04!BX\x1b(B!", "中文!"),
        (b"H\x1bb2\x1bsO &#x263A; \x1b)Q\xc4", "H₂O ☺ ё"),
    ] {
        assert_eq!(read(iso2709("nam  ", &[b"0011", &[b"24500$a", bytes].concat()])).clean()[0]["title"], text);
    }
}

#[test]
fn a_damaged_record_does_not_sink_its_neighbours() {
    let record = |id: &[u8], title: &[u8]| iso2709("nam a", &[&[b"001", id].concat(), &[b"24500$a", title].concat()]);
    let good = record(b"2", b"Two");
    for damaged in [good[..50].to_vec(), record(b"2", b"Tw\xff"), b"junk\x1d".to_vec()] {
        let output = read([record(b"1", b"One"), damaged, record(b"3", b"Three"), b"\r\n".to_vec()].concat());
        assert_eq!((output.ids(), output.reject_lines()), (vec!["marc/1", "marc/3"], vec![2]));
    }
    let miscounted = String::from_utf8(good).unwrap().replace("Two", "Twö");
    assert_eq!(read(miscounted).clean()[0]["title"], "Twö");

    let xml = example("marc.xml");
    for damaged in
        [xml.replacen("</datafield>", "", 1), xml.replacen("</record>", "", 1), xml.replace("a handbook", "a < b")]
    {
        let output = read(damaged);
        assert_eq!((output.ids(), output.reject_lines()), (vec!["marc/b2", "marc/b3"], vec![3]));
    }
}

#[test]
fn only_a_valid_oclc_number_links() {
    for number in ["*", "(OCoLC)*", "(OCoLC)0", "12345", "(DLC)12345"] {
        let record = book(&[b"003OCoLC", b"020  $a9780140449136", format!("035  $a{number}$z(OCoLC)7").as_bytes()]);
        assert!(record["links"].is_null(), "{number}");
    }
}

#[test]
fn a_776_is_cited_only_for_the_same_title_in_print_or_online() {
    for (title, entry, is_cited) in [
        ("Tides", "$iPrint version:$tTides", true),
        ("Tides", "$iOnline version, 1998-2004:$tTides (Washington, D.C.)", true),
        ("Tides", "$tTides (Online)", true),
        ("Tides.$nVolume 2", "$iPrint version:$tTides. Volume 2", true),
        ("Tides.$nVolume 2", "$iPrint version:$tTides", false),
        ("Tides.$nVolume 2", "$iPrint version:$tTides. Volume 1", false),
        ("Tides", "$iCD-ROM version:$tTides", false),
        ("Tides", "$iOnline version (Spanish):$tTides", false),
        ("Tides", "$iOnline version:$tMareas", false),
        ("Tides", "$iContinued online:$tTides", false),
    ] {
        let record = book(&[format!("24500$a{title}").as_bytes(), format!("77608{entry}$w(OCoLC)9").as_bytes()]);
        assert_eq!(record["cites"], if is_cited { json!(["oclc:9"]) } else { Value::Null }, "{title} {entry}");
    }
}

#[test]
fn a_host_is_the_parent_and_its_text_is_kept() {
    let record = book(&[b"7730 $tTide tables$gNo. 4$w(OCoLC)9"]);
    assert_eq!((&record["parent"], &record["data"]["part_of"]), (&json!("oclc:9"), &json!(["Tide tables No. 4"])));
    assert_eq!(book(&[b"003XX", b"7730 $w(YY)5$w(XX)6"])["parent"], "marc/6");

    let part = iso2709("naa a", &[b"0011", b"7730 $tTide tables$gNo. 4$w(OCoLC)9"]);
    let part = &configured(part, "marc.default_parents = false").clean()[0];
    assert!(part["parent"].is_null() && part["order"].is_null());
    assert_eq!(part["data"]["part_of"], json!(["Tide tables No. 4"]));
}

#[test]
fn the_leader_marks_deletions_holdings_and_authorities() {
    let deleted = read(iso2709("dam a", &[b"0011", b"24500$aGone"])).clean();
    assert_eq!(deleted, [json!({"id": "marc/1", "source": "marc", "status": "deleted"})]);
    let holding = &read(iso2709("ny  a", &[b"0011", b"004b1", b"852  $cBay 2", b"866  $av.1-9$xStaff"])).clean()[0];
    assert_eq!((&holding["id"], &holding["links"]), (&json!("marc/holdings/1"), &json!(["marc/b1"])));
    assert_eq!((&holding["status"], &holding["data"]), (&json!("supplement"), &json!({"holdings": ["v.1-9"]})));
    read(iso2709("nz  a", &[b"0011", b"1001 $aName"])).complains("authority");
}

#[test]
fn settings_choose_the_id_and_what_is_suppressed() {
    let record = iso2709("nam a", &[b"035  $a(OCoLC)5", b"942  $n1", b"999  $c77"]);
    assert_eq!(read(&record).ids(), ["marc/oclc:5"]);
    let config = "[marc]\nid = '999$c'\ndefault_links = false\nsuppress = [{ field = '942$n', matches = '1' }]";
    let expected = json!({"id": "marc/77", "source": "marc", "status": "suppressed", "type": "book",
        "data": {"standard_numbers": ["oclc:5"]}});
    assert_eq!(configured(&record, config).clean(), [expected]);
}

#[test]
fn a_link_rule_joins_a_record_to_its_finding_aid() {
    assert_eq!(configured(example("marc.xml"), &example("fonds.toml")).clean()[2]["links"], json!(["ead/ms12"]));
    let config =
        "[[links]]\nfield = 'reference'\nprefix = 'ref:'\ninto = 'cites'\nwhen = { field = 'type', matches = 'coll' }";
    let records = configured(example("finding-aid.xml"), config).clean();
    assert_eq!((&records[0]["cites"], &records[2]["cites"]), (&json!(["ref:MS 12"]), &Value::Null));
}

#[test]
fn mistakes_in_the_settings_are_named() {
    for (config, mistake) in [
        ("[[links]]\nfield = '856'\nprefix = ''", "like 856$u"),
        ("[[links]]\nfield = '856$u'\nprefix = ''\npattern = '('", "unclosed group"),
        ("[csv]\nencoding = 'ansi'", "not a known encoding"),
        ("[[tables]]\nid = '{A'", "names in braces"),
        ("[[tables]]\nid = 'A'\ntitle = { colum = 'B' }", "unknown field `colum`"),
        ("[[tables]]\ntitle = 'B'", "missing field `id`"),
    ] {
        let message = toml::from_str::<Settings>(config).unwrap_err().to_string();
        assert!(message.contains(mistake), "{message}");
    }
}

#[test]
fn folio_and_koha_flags_hide_that_record_alone() {
    let output = read(fault("marc-system-flags.xml"));
    assert_eq!(output.statuses(), ["deleted", "visible", "deleted"]);
    assert_eq!(output.records[0], json!({"id": "marc/in01", "source": "marc", "status": "deleted"}));
    assert!(output.records[1]["data"].is_null(), "the address of a suppressed copy is left out");
    assert_eq!(read(fault("marc-bound-with.xml")).statuses(), ["deleted", "visible", "visible"]);
    assert_eq!(configured(fault("marc-system-flags.xml"), "marc.default_suppress = false").statuses(), ["visible"; 3]);
}

#[test]
fn a_flag_counts_only_in_a_record_of_its_own_system() {
    for (first, second, status) in [
        ("999ff$i1", "999ff$t true ", "deleted"),
        ("999  $t1", "999ff$t0", "visible"),
        ("942  $nYes", "999  $c7$d7", "deleted"),
        ("942  $n0", "999  $c7$d7", "visible"),
        ("942  $n", "999  $c7$d7", "visible"),
        ("942  $n1", "999  $cStacks", "visible"),
        ("942  $n1", "999ff$t0", "visible"),
    ] {
        let output = read(iso2709("nam a", &[b"0011", first.as_bytes(), second.as_bytes()]));
        assert_eq!(output.statuses(), [status], "{first} {second}");
    }
    assert_eq!(book(&[b"85640$uhttp://example.org/$t1"])["data"]["urls"], json!(["http://example.org/"]));
}

#[test]
fn a_suppress_rule_hides_the_work_or_the_record_alone() {
    let status = |value: &str, hides: &str| {
        let config = format!("marc.suppress = [{{ field = '998$e', matches = '^1$'{hides} }}]");
        configured(iso2709("nam a", &[b"0011", format!("998  $e{value}").as_bytes()]), &config).statuses().concat()
    };
    assert_eq!([status("1", ""), status("1", ", hides = 'work'")], ["suppressed"; 2]);
    assert_eq!([status("1", ", hides = 'record'"), status("10", ", hides = 'record'")], ["deleted", "visible"]);
    let misspelt = "marc.suppress = [{ field = '998$e', matches = '1', hide = 'record' }]";
    assert!(toml::from_str::<Settings>(misspelt).unwrap_err().to_string().contains("unknown field `hide`"));
}

#[test]
fn unimarc_is_refused_in_every_form() {
    for file in [
        fault("unimarc.mrc"),
        iso2709("nam  ", &[b"2001 $aPhares", b"830  $aSTAFFONLY"]),
        iso2709("nam  ", &[b"0011", b"100  $a20200101d2019    k  y0frey50      ba", b"830  $aSTAFFONLY"]),
        b"<record><datafield tag='200'><subfield code='a'>Phares</subfield></datafield></record>".into(),
        br#"{"fields": [{"001": "1"}, {"200": {"subfields": [{"a": "Phares"}]}}]}"#.into(),
    ] {
        let output = read(file);
        output.complains("UNIMARC");
        let text = &output.rejects[0].2;
        assert!(output.records.is_empty() && !text.is_empty() && !text.contains("STAFFONLY"));
    }
    assert_eq!(book(&[b"200  $aLocal", b"24500$aTides"])["title"], "Tides");
}

fn marc_in_json() -> Value {
    serde_json::from_slice(&fault("marc-in-json-with-id.jsonl")).unwrap()
}

#[test]
fn marc_in_json_is_read_as_marc() {
    let record = marc_in_json();
    let expected = json!({"id": "marc/j2", "source": "marc", "title": "Kelp farming", "type": "book"});
    for file in [
        record.to_string(),
        format!("{record:#}"),
        json!([record]).to_string(),
        json!({"sourceRecords": [{"recordId": "u1", "parsedRecord": {"content": record}}], "totalRecords": 1})
            .to_string(),
        record.to_string().replace("00000nam", " 00000nam"),
        json!({"id": "u1", "parsedRecord": {"content": record}, "deleted": false}).to_string(),
        json!({"id": "u1", "parsedRecord": {"content": record.to_string()}}).to_string(),
    ] {
        assert_eq!(read(&file).clean(), std::slice::from_ref(&expected), "{file}");
    }
    assert_eq!(read(fault("marc-in-json.jsonl")).clean()[0]["title"], "Kelp farming");
    let superseded = read(json!({"parsedRecord": {"content": record}, "state": "OLD"}).to_string());
    superseded.complains("OLD");
    assert!(superseded.records.is_empty());
    for hidden in [
        json!({"parsedRecord": {"content": record}, "additionalInfo": {"suppressDiscovery": true}}),
        json!({"parsedRecord": {"content": record}, "deleted": true}),
        json!({"fields": record["fields"], "status": "Suppressed"}),
        json!({"fields": [{"001": "1"}, {"999": {"ind1": "f", "ind2": "f", "subfields": [{"t": 1}]}}]}),
    ] {
        assert_eq!(read(hidden.to_string()).statuses(), ["deleted"], "{hidden}");
    }
}

#[test]
fn marc_in_any_other_json_is_not_taken_for_a_native_record() {
    let leader = &marc_in_json()["leader"];
    for other in [
        json!({"id": "a", "marc": marc_in_json()}),
        json!({"id": "a", "data": marc_in_json()}),
        json!({"id": "a", "records": [marc_in_json()]}),
        json!({"id": "a", "marc": marc_in_json().to_string()}),
        json!({"leader": "dam a2200000 a 4500", "fields": marc_in_json()["fields"]}),
        json!({"id": "a", "rawRecord": {"content": "STAFFONLY"}}),
        json!({"id": "a", "leader": leader, "fields": [["541", "0", " ", [["a", "STAFFONLY"]]]]}),
        json!({"id": "a", "leader": leader, "fields": [{"001": "a"}, {"999": {"subfields": {"t": "1"}}}]}),
        json!({"id": "a", "datafield": [{"tag": "541", "subfield": [{"code": "a", "data": "STAFFONLY"}]}]}),
        json!({"id": "a", "varFields": [{"marcTag": "541", "subfields": [{"tag": "a", "content": "STAFFONLY"}]}]}),
    ] {
        let output = read(other.to_string());
        output.complains("MARC");
        assert!(output.records.is_empty() && !output.rejects[0].2.starts_with('{'), "{other}");
    }
    let huge = read(marc_in_json().to_string().replacen('{', "{\"n\":1e999,", 1));
    assert!(!json!(huge.records).to_string().contains("STAFFONLY"));
    let native = json!({"id": "a", "leader": "Inés Marlowe", "fields": [{"name": "Optics", "subfields": ["Lenses"]}]});
    assert_eq!(read(native.to_string()).clean()[0]["data"]["leader"], "Inés Marlowe");
    assert_eq!(read(json!({"id": "a", "data": {"marc": marc_in_json()}}).to_string()).ids(), ["a"]);
}

#[test]
fn a_file_of_deletions_with_no_subfields_is_still_marc() {
    assert_eq!(read(iso2709("dam a", &[b"0017"])).statuses(), ["deleted"]);
}

use fonds_formats::Settings;
use fonds_model::limits::RECORD_BYTES;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_way_of_saving_gives_the_same_records() {
    let plain = "id,title,parent,Subjects\n1,\"Café, north\",,Ships|Piers\n2,Quay,1,\n";
    let data = json!({"subjects": ["Ships", "Piers"]});
    let expected =
        [json!({"id": "1", "title": "Café, north", "data": data}), json!({"id": "2", "title": "Quay", "parent": "1"})];
    for saved in [
        plain.into(),
        "\u{feff}sep=;\r\n ID ;Title;PARENT;subjects;\r\n1;Café, north;;Ships|Piers;\r\n;;;;\r\n2;Quay;1.0;".into(),
        utf16("Harbour list\n\nid\ttitle\tparent\tsubjects\n1\tCafé, north\t\tShips|Piers\n2\tQuay\t1\t\n"),
        plain.replace("2,Quay", "id,title,parent,Subjects\n2,Quay").into_bytes(),
    ] {
        assert_eq!(read(saved).clean(), expected);
    }
    let ansi: Vec<u8> = plain.chars().map(|c| c as u8).collect();
    read(&ansi).complains("windows-1252");
    assert_eq!(configured(&ansi, "csv.encoding = 'windows-1252'").clean(), expected);
}

#[test]
fn a_source_keeps_local_ids_apart() {
    let sheet = "id,parent,links,source\n2,1,3|oclc:4|other/5,\n7,6,,own\n";
    let expected = [
        json!({"id": "s/2", "source": "s", "parent": "s/1", "links": ["s/3", "oclc:4", "other/5"]}),
        json!({"id": "7", "source": "own", "parent": "6"}),
    ];
    assert_eq!(read_as(sheet.as_bytes(), "file", Some("s"), &Settings::default()).clean(), expected);
}

#[test]
fn an_unknown_column_is_reported_and_not_published() {
    let sheet = "id,Shelf,Colour,data.size,data\n1,B14,red,large,\"{\"\"n\"\": 1}\"\n";
    let output = read(sheet);
    output.complains("\"Shelf\", \"Colour\"");
    assert_eq!((&output.records[0]["data"], output.rejects[0].2.as_str()), (&json!({"size": "large", "n": 1}), ""));
    let records = configured(sheet, "[csv]\npublish = ['colour']\nignore = ['shelf']").clean();
    assert_eq!(records[0]["data"], json!({"size": "large", "n": 1, "colour": "red"}));
}

#[test]
fn a_bad_row_is_rejected_alone() {
    for (row, cause) in [
        ("2,A, B,visible,x", "5 cells for 3 columns"),
        (",A,", "missing"),
        ("9.78014E+12,A,", "rounded"),
        ("Total,,", "totals"),
        ("Exported today", "one cell"),
        ("2,A,hidden", "not one of"),
        (&format!("2,{},", "x".repeat(RECORD_BYTES)), "over 4 MiB"),
    ] {
        let output = read(format!("id,title,status\n1,\"Two\nlines\",\n\n{row}\n3,C,\n"));
        output.complains(cause);
        assert_eq!((output.ids(), output.reject_lines()), (vec!["1", "3"], vec![5]));
    }
    read("id,title\n1,\"Open\n2,B\n3,\"C\"\n").complains("not closed");
    read("id,title,Title\n1,A,B\n").complains("two columns");
    read("key,name\n1,A\n").complains("no column is named `id`");
}

#[test]
fn the_row_in_which_a_file_is_cut_is_rejected() {
    for (file, cause) in [
        (fault("cut-in-quote.csv"), "not closed before the file ends"),
        (b"id,title\n1,A\n2,\"Two\nli".into(), "not closed before the file ends"),
        (b"id,title\n1,A\n2,\"A \"\"B\"\"\n".into(), "not closed before the file ends"),
        (b"id,title\n1,A\n\"".into(), "not closed before the file ends"),
        (b"id,title,status\n1,A,\n2,Closed fi".into(), "before this row's last cell"),
    ] {
        let output = read(file);
        output.complains(cause);
        assert_eq!((output.ids(), output.reject_lines()), (vec!["1"], vec![3]));
        assert!(!output.rejects[0].2.is_empty(), "it is no mere warning");
    }
    assert!(read("id,\"title\n1,A\n").rejects.iter().any(|(_, cause, _)| cause.contains("not closed")));
    for whole in
        ["id,title\n1,A\n2,5\" disk", "id,title\n1,A\n2,\"B\"", "id,title,type\n1,A\n2,B", "id,title,type\n1,A,\n2,B\r"]
    {
        assert_eq!(read(whole).clean().len(), 2, "{whole}");
    }
}

#[test]
fn a_mapping_publishes_only_what_it_names() {
    let (sheet, config) = (example("objects.csv"), example("fonds.toml"));
    let records = configured(&sheet, &config).clean();
    let expected = json!({
        "id": "museum/1950.1", "source": "museum", "title": "Fresnel lens", "type": "object",
        "data": {"contributors": ["Marlowe & Co."], "subjects": ["optics", "glass"]},
    });
    assert_eq!((&records[0], &records[1]["status"]), (&expected, &json!("suppressed")));
    let unlisted = configured(sheet.replace(",N,", ",Maybe,"), &config);
    assert_eq!(read(&unlisted.rejects[0].2).clean()[0]["status"], "suppressed");
    configured(sheet.replace("Public", "Shown"), &config).complains("lacks: Public");
}

#[test]
fn atom_needs_no_mapping() {
    let sheet = "legacyId,parentId,title,eventActors,archivistNote,digitalObjectPath,publicationStatus,culture\n\
        5,,Papers,A|NULL,Staff,/srv/a.tif,Published,en\n5,,Papiers,,,,,fr\n6,5,Diary,,,,Draft,en\n";
    let data = json!({"contributors": ["A"], "alternative_titles": ["Papiers"]});
    let expected = [
        json!({"id": "atom/5", "source": "atom", "title": "Papers", "order": "1", "data": data}),
        json!({"id": "atom/6", "source": "atom", "title": "Diary", "order": "3", "parent": "atom/5", "status": "suppressed"}),
    ];
    assert_eq!(read(sheet).clean(), expected);
}

fn dms(name: &str, rows: &str) -> Output {
    read_as(rows.as_bytes(), name, None, &toml::from_str(&example("fonds.toml")).unwrap())
}

fn dms_example(name: &str) -> Vec<Value> {
    dms(name, &example(&format!("dms/library/{name}"))).clean()
}

#[test]
fn a_change_outranks_its_load_and_earlier_changes() {
    let (load, changes) = (dms_example("bibs/LOAD00000001.csv"), dms_example("bibs/20240201-093000000.csv"));
    let later = dms("bibs/2024/02/01/20240201-093000001.csv.gz", "I,2,Knots,\n").clean();
    assert_eq!(load[1], json!({"id": "library/bibs/2", "source": "library", "title": "Knots", "version": 0}));
    assert_eq!((&changes[1]["id"], &changes[1]["status"]), (&load[1]["id"], &json!("deleted")));
    assert!([&load[1], &changes[1], &later[0]].map(|record| record["version"].as_i64()).is_sorted_by(|a, b| a < b));
}

#[test]
fn dms_headers_operations_and_timestamps_change_nothing() {
    let plain = dms("bibs/LOAD0000000A.csv", "I,Knots,\n").clean();
    assert_eq!(plain[0]["id"], "library/bibs/I");
    for rows in [
        "ID,TITLE,ISBN\nI,Knots,\n",
        "I,I,Knots,\n",
        "I,2024-02-01 09:30:00.000000,I,Knots,\n",
        "Op,ID,TITLE,ISBN\nI,I,Knots,",
    ] {
        assert_eq!(dms("bibs/LOAD0000000A.csv", rows).clean(), plain, "{rows}");
    }
    assert_eq!(dms("bibs/20240201-093000000.csv", "ID,TITLE,ISBN,Op\n1,,,D,\n").clean()[0]["status"], "deleted");
    dms("bibs/20240201-093000000.csv", "X,1,A,\n").complains("not I, U or D");
    dms("bibs/20240201-093000000.csv", "U,1,A\n").complains("2 cells for 3 columns");
    assert!(dms("readers/LOAD00000001.csv", "1,Ann,Secret\n").error.is_some(), "an unmapped table is not read");
}

#[test]
fn a_segment_is_part_of_a_full_load() {
    assert_eq!(dms("bibs/SEGMENT12_LOAD0000000A.csv", "1,Knots,\n"), dms("bibs/LOAD00000001.csv", "1,Knots,\n"));
}

#[test]
fn changes_need_no_operation() {
    let expected = dms("bibs/20240201-093000000.csv", "I,1,Knots,\n").clean();
    for rows in ["1,Knots,\n", "2024-02-01 09:30:00.000000,1,Knots,\n", "ID,TITLE,ISBN\n1,Knots,\n"] {
        assert_eq!(dms("bibs/20240201-093000000.csv", rows).clean(), expected, "{rows}");
    }
}

#[test]
fn a_child_table_gives_supplements() {
    let expected = json!({
        "id": "library/items/1", "source": "library", "version": 0, "status": "supplement",
        "links": ["library/bibs/1"], "data": {"holdings": ["Reading room copy"]},
    });
    assert_eq!(dms_example("items/LOAD00000001.csv"), [expected]);
}

fn with_status(name: &str, rows: &str, status: &str) -> Output {
    let config = format!("[[tables]]\ntable = 't'\ncolumns = ['ID', 'PUBLIC']\nid = 'ID'\nstatus = {status}");
    read_as(rows.as_bytes(), name, None, &toml::from_str(&config).unwrap())
}

const YES_OR_NO: &str = "{ column = 'PUBLIC', values = { Y = 'visible', N = 'suppressed' } }";

#[test]
fn an_empty_status_is_suppressed_and_reported_once() {
    for (name, rows) in [
        ("t/20240201-093000000.csv", "U,1,Y\nU,2,NULL\nI,3,\n"),
        ("t/LOAD00000001.csv", "1,Y\n2,NULL\n3,\n"),
        ("t.csv", "ID,PUBLIC\n1,Y\n2, \n3\n"),
    ] {
        let output = with_status(name, rows, YES_OR_NO);
        assert_eq!(output.statuses(), ["visible", "suppressed", "suppressed"], "{name}");
        output.complains("\"\" = \"visible\"");
        assert!(matches!(&output.rejects[..], [(_, _, text)] if text.is_empty()), "one warning, and no reject");
    }
    assert_eq!(with_status("t.csv", "ID,PUBLIC\n1,\n", "'PUBLIC'").statuses(), ["suppressed"]);
    let item = with_status("t.csv", "ID,PUBLIC\n1,\n", &format!("{YES_OR_NO}\nsupplement_of.column = 'ID'"));
    assert_eq!(item.statuses(), ["deleted"]);
    assert_eq!(with_status("t/20240201-093000000.csv", "D,1,NULL\n", YES_OR_NO).clean()[0]["status"], "deleted");
}

#[test]
fn a_mapping_may_say_that_an_empty_status_is_public() {
    for (cell, status) in [
        ("NULL", "{ column = 'PUBLIC', values = { '' = 'visible', N = 'suppressed' } }"),
        ("NULL", "['PUBLIC', { text = 'visible' }]"),
        ("Y", "{ column = 'PUBLIC', values = { Y = '', N = 'suppressed' } }"),
    ] {
        let records = with_status("t/20240201-093000000.csv", &format!("U,1,{cell}\n"), status).clean();
        assert!(records[0]["status"].is_null(), "{status}");
    }
}

#[test]
fn an_empty_status_from_dms_or_atom_is_suppressed_without_a_mapping() {
    let changes = read("Op,id,status\nU,1,NULL\nD,2,NULL\nU,3,visible\n");
    assert_eq!(changes.statuses(), ["suppressed", "deleted", "visible"]);
    changes.complains("[[tables]]");
    let atom = read("legacyId,parentId,title,publicationStatus\n1,,A,\n2,,B,NULL\n3,,C,Published\n");
    assert_eq!(atom.statuses(), ["suppressed", "suppressed", "visible"]);
    atom.complains("Published");
    assert_eq!(read("legacyId,parentId,title\n1,,A\n").statuses(), ["visible"]);
    assert_eq!(read("id,title,status\n1,A,\n").statuses(), ["visible"]);
}

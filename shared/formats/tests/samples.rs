//! Other institutions' real files, from the folder that `FONDS_SAMPLES` names.
//! The counts are from Python's csv, json and minidom, and from pymarc.

#[allow(dead_code)]
#[path = "readers/support.rs"]
mod support;

use std::collections::HashSet;

use serde_json::Value;

const MAPPINGS: &str = r#"
[[tables]]
id = "irn"
title = "TitMainTitle"
data.subjects = { column = "CatSubject_tab", split = "\n" }

[[tables]]
id = "EMPLOYEE_ID"
title = "{FIRST_NAME} {LAST_NAME}"
parent = "MANAGER_ID"
"#;

const GPO: [&str; 3] = [
    "marc/usgpo/LegalPub-Coll_Online_Resources_20231226.mrc",
    "marc/usgpo/LegalPub-Coll_Tangible_Resources_20231226.mrc",
    "marc/usgpo/nbs_monograph_utf8.mrc",
];

fn sample(name: &str) -> Vec<Value> {
    configured_sample(name, MAPPINGS)
}

fn configured_sample(name: &str, config: &str) -> Vec<Value> {
    let folder = std::env::var("FONDS_SAMPLES").expect("FONDS_SAMPLES must name the folder of samples");
    let file = std::fs::File::open(format!("{folder}/{name}")).unwrap();
    support::read_as(file, name, None, &toml::from_str(config).unwrap()).clean()
}

#[test]
#[ignore = "needs FONDS_SAMPLES"]
fn every_sample_gives_its_count_of_records_and_of_ids() {
    for (name, records, ids) in [
        ("csv/atom/example_information_objects_isad.csv", 2, 2),
        ("csv/atom/import_order.csv", 34, 34),
        ("csv/cmoa-teenie-harris/ecatalog.csv", 400, 400),
        ("dms/20190118-184518184.csv", 17, 17),
        ("dms/LOAD00000001.csv", 1900, 1900),
        ("ead/arclight/alphaomegaalpha.xml", 39, 39),
        ("ead/ead-test-col/nypl.org_nygbferris.xml", 90, 90),
        ("ead/ead-test-col/scrc.syr.edu_aaagr.xml", 80, 80),
        ("ead/library-of-congress/eadafc.af001001.2.xml", 26, 26),
        ("ead/library-of-congress/eadgmd.gm007001.2.xml", 265, 265),
        ("ead/library-of-congress/eadgmd.gm007001.4.xml", 265, 265),
        ("ead/library-of-congress/eadmss.ms009030.2.xml", 4999, 4999),
        ("ead/library-of-congress/eadmus.mu012012.2.xml", 4133, 4133),
        ("ead/saa-ead3-samples/C1571.EAD3.xml", 13, 13),
        ("ead/saa-ead3-samples/CLRC-2155.xml", 7, 7),
        ("ead/saa-ead3-samples/EAD3test-xsd.xml", 24, 24),
        ("ead/saa-ead3-samples/mc00313.xml", 1515, 1515),
        ("ead/saa-ead3-samples/mss060.xml", 1, 1),
        ("marc/princeton/99126768656906421.xml", 1, 1),
        ("marc/princeton/constituents.xml", 2, 2),
        ("marc/princeton/incremental_11_records.xml", 11, 11),
        ("marc/pymarc/marc8.dat", 1, 1),
        ("marc/traject/hebrew880s.marc", 1, 1),
        ("marc/traject/one-marc8.mrc", 1, 1),
        ("marc/usgpo/LegalPub-Coll_Online_Resources_20231226.mrc", 84, 84),
        ("marc/usgpo/LegalPub-Coll_Tangible_Resources_20231226.mrc", 56, 56),
        ("marc/usgpo/LegalPub-Coll_Tangible_Resources_20231226.xml", 56, 56),
        ("marc/usgpo/nbs_monograph_marc8.mrc", 183, 183),
        ("marc/usgpo/nbs_monograph_utf8.mrc", 183, 183),
        ("oai-pmh/mit/list-records-include-deleted-0.xml", 1, 1),
        ("oai-pmh/pyoai/00002.xml", 81, 81),
        ("oai-pmh/traject/sample-oai-pmh.xml", 10, 10),
        ("records.jsonl", 17039, 17039),
        ("wellcome/api/works_snapshot_example.json", 4, 3),
        ("wellcome/internal/c4zj63fx-merged.json", 1, 1),
        ("wellcome/internal/sample.jsonl", 6, 6),
        ("wellcome/internal/single_merged.json", 1, 1),
    ] {
        let read = sample(name);
        let distinct: HashSet<_> = read.iter().map(|record| &record["id"]).collect();
        assert_eq!((read.len(), distinct.len()), (records, ids), "{name}");
    }
}

#[test]
#[ignore = "needs FONDS_SAMPLES"]
fn the_gpo_encodings_agree() {
    assert_eq!(sample(GPO[1]), sample(&GPO[1].replace(".mrc", ".xml")));
    assert_eq!(sample(GPO[2]), sample(&GPO[2].replace("utf8", "marc8")));
}

/// No record's other form is in these files, so any merge would be false.
#[test]
#[ignore = "needs FONDS_SAMPLES"]
fn no_gpo_records_merge() {
    for config in ["", "marc.match_descriptions = true"] {
        let records: Vec<Value> = GPO.into_iter().flat_map(|name| configured_sample(name, config)).collect();
        assert_eq!(support::works(&records).len(), 323, "{config}");
        let cites: Vec<&Value> = records.iter().filter_map(|record| record["cites"].as_array()).flatten().collect();
        assert!(cites.iter().filter(|name| name.as_str().unwrap().starts_with("oclc:")).count() > 200);
        // Several titles of the Code of Federal Regulations name this one CD-ROM.
        assert!(cites.iter().all(|name| *name != "oclc:33097541"));
    }
}

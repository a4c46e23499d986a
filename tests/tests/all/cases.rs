//! The worked examples and the real sample, through the command.

use std::io::Read;

use fonds_tests::model::{Model, Rules};
use serde_json::Value;

use crate::support::*;

fn cases() -> Vec<(String, Vec<Value>)> {
    let paths = files(&in_repository("tests/cases")).into_iter().filter(|path| path.extension().unwrap() == "jsonl");
    let cases: Vec<_> =
        paths.map(|path| (path.display().to_string(), json_lines(&std::fs::read_to_string(&path).unwrap()))).collect();
    assert!(cases.len() >= 26);
    cases
}

fn configured(fonds: Fonds) -> Fonds {
    fonds.exits(0, &["load", "--config", in_repository("tests/cases/fonds.toml").to_str().unwrap()], "");
    fonds
}

fn rules() -> Rules {
    Rules { precedence: vec!["archive".into(), "library".into()], ..Rules::default() }
}

fn every_step_passes(new: fn() -> Fonds) {
    for (name, steps) in cases() {
        let fonds = configured(new());
        for (number, step) in steps.iter().enumerate() {
            fonds.load(step["load"].as_array().unwrap());
            assert_eq!(fonds.export(), by_id(step["documents"].as_array().unwrap().clone()), "{name}, step {number}");
        }
    }
}

#[test]
fn every_step_passes_embedded() {
    every_step_passes(Fonds::new);
}

#[test]
#[ignore = "needs OpenSearch"]
fn every_step_passes_on_opensearch() {
    every_step_passes(Fonds::on_opensearch);
}

#[test]
fn the_model_agrees_with_the_cases() {
    // That one is about reading untidy JSON, which the model does not do.
    for (name, steps) in cases().into_iter().filter(|(name, _)| !name.contains("blanks-and-unknown-keys")) {
        let mut events = Vec::new();
        for (step, time) in steps.iter().zip(1..) {
            events.extend(arriving(time, step["load"].as_array().unwrap().clone()));
            assert_eq!(
                Model::of(&events, &rules()).documents(),
                by_id(step["documents"].as_array().unwrap().clone()),
                "{name}"
            );
        }
    }
}

fn sample() -> (Vec<Value>, Documents) {
    let folder = required("FONDS_SAMPLES");
    let mut expected = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(format!("{folder}/records.expected.jsonl.gz")).unwrap())
        .read_to_string(&mut expected)
        .unwrap();
    (json_lines(&std::fs::read_to_string(format!("{folder}/records.jsonl")).unwrap()), by_id(json_lines(&expected)))
}

fn sample_gives_its_documents(new: fn() -> Fonds) {
    let (mut records, expected) = sample();
    let fonds = configured(new());
    assert_eq!(fonds.load(&records)["documents_written"], expected.len());
    assert!(fonds.export() == expected);

    fastrand::Rng::with_seed(1).shuffle(&mut records);
    let fonds = configured(new());
    for records in records.chunks(records.len().div_ceil(20)) {
        fonds.load(records);
    }
    assert!(fonds.export() == expected);
}

#[test]
#[ignore = "needs FONDS_SAMPLES"]
fn samples_give_their_documents_embedded_and_in_the_model() {
    sample_gives_its_documents(Fonds::new);
    let (records, expected) = sample();
    assert!(Model::of(&arriving(1, records), &rules()).documents() == expected);
}

#[test]
#[ignore = "needs FONDS_SAMPLES and OpenSearch"]
fn samples_give_their_documents_on_opensearch() {
    sample_gives_its_documents(Fonds::on_opensearch);
}

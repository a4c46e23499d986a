//! `fonds harvest`, against a repository on a loopback port.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Query, RawQuery};
use serde_json::{Value, json};

use crate::support::*;

const PAGE: usize = 12;
const DUBLIN_CORE: &str = "<dc><title>Title</title></dc>";

/// It reports no deletions, and its datestamps never change.
#[derive(Default)]
struct Contents {
    /// Each record's sets, as letters, and its metadata.
    records: BTreeMap<u32, (&'static str, &'static str)>,
    deleted_record: &'static str,
    /// Sent in place of the answer to a verb, on its first or a later page.
    fault: Option<(&'static str, bool, String)>,
    verbs: Vec<String>,
}

impl Contents {
    fn answer(&mut self, query: &HashMap<String, String>) -> String {
        let verb = query["verb"].as_str();
        self.verbs.push(verb.to_owned());
        let token = query.get("resumptionToken").and_then(|token| token.split_once('-'));
        let (set, start) = token.unwrap_or((query.get("set").map_or("", String::as_str), "0"));
        let start: usize = start.parse().unwrap();
        if let Some((_, _, answer)) = self.fault.as_ref().filter(|fault| (fault.0, fault.1) == (verb, start > 0)) {
            return answer.clone();
        }
        if verb == "Identify" {
            return format!("<Identify><deletedRecord>{}</deletedRecord></Identify>", self.deleted_record);
        }
        let item = |(number, (sets, metadata)): (&u32, &(&str, &str))| {
            let identifier = format!("oai:x:{number}");
            let header =
                format!("<header><identifier>{identifier}</identifier><datestamp>2020-01-01</datestamp></header>");
            let is_wanted = sets.contains(set) && query.get("identifier").is_none_or(|wanted| *wanted == identifier);
            (is_wanted && !query.contains_key("from")).then(|| match verb {
                "ListIdentifiers" => header,
                _ => format!("<record>{header}<metadata>{metadata}</metadata></record>"),
            })
        };
        let items: Vec<String> = self.records.iter().filter_map(item).skip(start).collect();
        let token = format!("<resumptionToken>{set}-{}</resumptionToken>", start + PAGE);
        match items.len() {
            0 => "<error code='noRecordsMatch'/>".to_owned(),
            1..=PAGE => format!("<{verb}>{}</{verb}>", items.concat()),
            _ => format!("<{verb}>{}{token}</{verb}>", items[..PAGE].concat()),
        }
    }
}

struct Repository {
    url: String,
    contents: Arc<Mutex<Contents>>,
    fonds: Fonds,
}

impl Repository {
    /// With 20 records in the set `a`, and an empty catalogue.
    fn new() -> Self {
        let records = (0..20).map(|number| (number, ("a", DUBLIN_CORE))).collect();
        let contents = Arc::new(Mutex::new(Contents { records, deleted_record: "no", ..Contents::default() }));
        let served = contents.clone();
        let answer = move |Query(query): Query<HashMap<String, String>>| async move {
            let body = served.lock().unwrap().answer(&query);
            format!("<OAI-PMH><responseDate>2020-01-05T00:00:00Z</responseDate>{body}</OAI-PMH>")
        };
        Self { url: serve(axum::Router::new().fallback(answer)), contents, fonds: Fonds::new() }
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    fn put(&self, number: u32, sets: &'static str, metadata: &'static str) {
        self.contents().records.insert(number, (sets, metadata));
    }

    fn remove(&self, number: u32) {
        self.contents().records.remove(&number);
    }

    /// Returns the summary and standard error.
    #[track_caller]
    fn harvest(&self, status: i32, options: &[&str]) -> (Value, String) {
        let arguments = [&["harvest", &self.url, "--json", "--prefix", "p", "--source", "s"], options].concat();
        let (out, error) = self.fonds.exits(status, &arguments, "");
        (json_lines(&out).remove(0), error)
    }

    /// The ends of the ids that are not visible.
    fn hidden(&self) -> Vec<String> {
        let hidden = self.fonds.export().into_iter().filter(|(_, document)| document["status"] != "visible");
        hidden.map(|(id, _)| id.replace("s/oai:x:", "")).collect()
    }

    fn forget(&self, folder: &str) {
        std::fs::remove_dir_all(self.fonds.data().join(folder)).unwrap();
    }
}

#[test]
fn a_failed_harvest_resumes_and_the_next_takes_only_changes() {
    let broken = Arc::new(AtomicBool::new(true));
    let is_broken = broken.clone();
    let record = |id: &str| {
        format!(
            "<record><header><identifier>{id}</identifier><datestamp>2020-01-01</datestamp></header><metadata><dc><title>Title</title></dc></metadata></record>"
        )
    };
    let answer = move |RawQuery(query): RawQuery| async move {
        let query = query.unwrap_or_default();
        let body = match () {
            () if query.contains("Identify") => "<Identify><granularity>YYYY-MM-DD</granularity></Identify>".to_owned(),
            () if query.contains("resumptionToken") && is_broken.load(Relaxed) => "<error code=\"badArgument\">not now</error>".to_owned(),
            () if query.contains("resumptionToken") => format!("<ListRecords>{}</ListRecords>", record("b")),
            () if query.contains("from=") => "<ListRecords><record><header status=\"deleted\"><identifier>a</identifier><datestamp>2020-02-02</datestamp></header></record></ListRecords>".to_owned(),
            () => format!("<ListRecords>{}<resumptionToken>2</resumptionToken></ListRecords>", record("a")),
        };
        format!("<OAI-PMH><responseDate>2020-01-05T00:00:00Z</responseDate>{body}</OAI-PMH>")
    };
    let (fonds, url) = (Fonds::new(), serve(axum::Router::new().fallback(answer)));
    let harvest = ["harvest", &url, "--prefix", "oai_dc", "--source", "s"];
    fonds.exits(1, &harvest, "");
    assert_eq!(fonds.found(&["title"]), ["s/a"]);
    broken.store(false, Relaxed);
    assert_eq!([fonds.json(&harvest)["read"].clone(), fonds.json(&harvest)["read"].clone()], [1, 1]);
    assert_eq!(fonds.found(&["title"]), ["s/b"]);
}

#[test]
fn a_record_that_goes_unreported_is_deleted_until_it_comes_back() {
    let repository = Repository::new();
    repository.fonds.load(&[json!({"id": "s/own", "source": "s"}), json!({"id": "s/oai:y:1", "source": "s"})]);
    repository.harvest(0, &[]);
    repository.remove(3);
    for removed in [1, 0] {
        assert_eq!(repository.harvest(0, &[]).0["removed"], removed);
        assert_eq!(repository.hidden(), ["3"]);
    }
    repository.put(3, "a", DUBLIN_CORE);
    for read in [1, 0] {
        assert_eq!(repository.harvest(0, &[]).0["read"], read);
        assert!(repository.hidden().is_empty());
    }
}

#[test]
fn a_finding_aid_goes_and_comes_back_with_its_components() {
    const AID: &str = "<ead><archdesc><dsc><c id='a'><c id='b'/></c></dsc></archdesc></ead>";
    let repository = Repository::new();
    repository.put(1, "a", AID);
    repository.harvest(0, &[]);
    repository.remove(1);
    assert!(repository.harvest(1, &[]).1.contains("3 of the 22 records of s would go"));
    assert_eq!(repository.harvest(0, &["--force"]).0["removed"], 3);
    assert_eq!(repository.hidden(), ["1", "1/a", "1/b"]);

    repository.put(1, "a", AID);
    repository.contents().fault = Some(("GetRecord", false, "<error code='badArgument'/>".to_owned()));
    repository.harvest(1, &[]);
    repository.contents().fault = None;
    repository.harvest(0, &[]);
    assert!(repository.hidden().is_empty());
}

#[test]
fn components_that_outlived_their_finding_aid_are_deleted() {
    let repository = Repository::new();
    repository.put(1, "a", "<ead><archdesc><dsc><c id='a'/></dsc></archdesc></ead>");
    repository.harvest(0, &[]);
    repository.remove(1);
    repository.fonds.load(&[json!({"id": "s/oai:x:1", "source": "s", "status": "deleted", "modified": "2020-01-01"})]);
    repository.harvest(0, &[]);
    assert_eq!(repository.fonds.export()["s/oai:x:1/a"]["status"], "deleted");
}

#[test]
fn a_record_stays_while_any_harvested_set_has_it() {
    // Without its notes, the folder is as the first release left it.
    for (forgotten, a, b) in [
        (None, &["--set", "a"][..], &["--set", "b"][..]),
        (Some("harvests"), &["--set", "a"], &["--set", "b"]),
        (Some("harvested"), &["--set", "a"], &["--set", "b"]),
        (Some("harvested"), &["--set", "a", "--checkpoint", "a.json"], &["--set", "b", "--checkpoint", "b.json"]),
    ] {
        let repository = Repository::new();
        repository.put(1, "ab", DUBLIN_CORE);
        repository.put(30, "b", DUBLIN_CORE);
        repository.harvest(0, a);
        repository.harvest(0, b);
        repository.fonds.text(&["harvest", &repository.url, "--prefix", "p", "--source", "other", "--set", "c"]);
        forgotten.into_iter().for_each(|folder| repository.forget(folder));
        repository.put(1, "b", DUBLIN_CORE);
        repository.put(2, "c", DUBLIN_CORE);
        repository.harvest(0, a);
        assert_eq!(repository.hidden(), ["2"], "{forgotten:?} {a:?}");
        repository.remove(1);
        repository.put(2, "b", DUBLIN_CORE);
        repository.harvest(0, b);
        assert_eq!(repository.hidden(), ["1"], "{forgotten:?} {a:?}");
    }
}

#[test]
fn nothing_is_deleted_after_a_reject_or_past_a_tenth_unless_forced() {
    let repository = Repository::new();
    repository.put(30, "a", "<mods/>");
    repository.harvest(3, &[]);
    repository.remove(0);
    repository.forget("harvests");
    assert!(repository.harvest(1, &[]).1.contains("nothing was deleted: a rejected record"));
    repository.contents().records.clear();
    assert!(repository.harvest(1, &[]).1.contains("over a tenth"));
    assert!(repository.hidden().is_empty());
    assert_eq!(repository.harvest(0, &["--force"]).0["removed"], 20);
    assert_eq!(repository.hidden().len(), 20);
}

#[test]
fn nothing_is_deleted_on_a_partial_listing_even_if_forced() {
    let repository = Repository::new();
    repository.harvest(0, &[]);
    for answer in [
        "<error code='badResumptionToken'/>",
        "<error code='noRecordsMatch'/>",
        "<ListIdentifiers><resumptionToken completeListSize='20'/></ListIdentifiers>",
    ] {
        repository.contents().fault = Some(("ListIdentifiers", true, answer.to_owned()));
        assert!(repository.harvest(1, &["--force"]).1.contains("nothing was deleted"), "{answer}");
    }
    assert!(repository.hidden().is_empty());
}

#[test]
fn a_repository_that_keeps_its_deletions_is_listed_only_after_a_full_harvest() {
    let repository = Repository::new();
    repository.contents().deleted_record = "persistent";
    let is_listed = || {
        repository.contents().verbs.clear();
        repository.harvest(0, &[]);
        repository.contents().verbs.iter().any(|verb| verb == "ListIdentifiers")
    };
    assert_eq!([is_listed(), is_listed()], [true, false]);
    // Once it has lost a record in silence, its promise no longer counts.
    repository.remove(3);
    repository.forget("harvests");
    assert_eq!([is_listed(), is_listed(), is_listed()], [true; 3]);
    assert_eq!(repository.hidden(), ["3"]);
}

#[test]
fn a_record_that_its_own_flag_hides_is_not_fetched_again() {
    let repository = Repository::new();
    repository.put(
        1,
        "a",
        "<record><datafield tag='999' ind1='f' ind2='f'><subfield code='t'>1</subfield></datafield></record>",
    );
    repository.harvest(0, &[]);
    assert_eq!(repository.harvest(0, &[]).0["read"], 0);
    assert_eq!(repository.hidden(), ["1"]);
}

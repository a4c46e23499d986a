//! Tests the OAI-PMH client against a scripted repository on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fonds_common::RetryPolicy;
use fonds_formats::{Item, Origin, Settings};

use super::{Client, Harvester, RETRIES};

const DUBLIN_CORE: &str = "<o:dc><dc:title>Tides</dc:title></o:dc>";
const FIRST: &str = "verb=ListRecords&metadataPrefix=oai_dc";
const SECOND: &str = "verb=ListRecords&resumptionToken=a%26b";
/// A scripted answer that sends nothing until the client gives up.
const SILENCE: &str = "";

/// A repository that expects these queries in this order, and gives these answers.
fn serve(script: Vec<(&'static str, String)>) -> (String, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/oai", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        for (query, answer) in script {
            let (mut stream, _) = listener.accept().unwrap();
            let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
            assert_eq!(lines.next().unwrap(), format!("GET /oai?{query} HTTP/1.1"));
            lines.find(|line| line.is_empty() && answer != SILENCE);
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    (url, server)
}

fn http(status_and_headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status_and_headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn answer(content: &str) -> String {
    let head = "<responseDate>2024-03-04T05:06:07Z</responseDate><request>x</request>";
    http("200 OK", &format!("<OAI-PMH>{head}{content}</OAI-PMH>"))
}

/// An OAI-PMH record element. With no metadata, it is a deletion.
fn oai_record(number: u32, metadata: &str) -> String {
    let header = format!("<identifier>oai:example.org:{number}</identifier><datestamp>2024-03-01</datestamp></header>");
    match metadata {
        "" => format!("<record><header status=\"deleted\">{header}</record>"),
        _ => format!("<record><header>{header}<metadata>{metadata}</metadata></record>"),
    }
}

fn page(number: u32, token: &str) -> String {
    answer(&format!(
        "<ListRecords>{}<resumptionToken>{token}</resumptionToken></ListRecords>",
        oai_record(number, DUBLIN_CORE)
    ))
}

async fn open(url: &str, prefix: Option<&str>, folder: &Path) -> anyhow::Result<Harvester> {
    let policy = RetryPolicy { attempts: 4, first_wait: Duration::ZERO, ..RETRIES };
    let client = Client::new(url, policy, Duration::from_secs(2))?;
    Harvester::new(client, prefix, None, &folder.join("new/checkpoint.json")).await
}

/// The last part of each id that a run takes, and the error that ends it.
async fn harvest(url: &str, folder: &Path) -> (String, String) {
    let mut numbers = String::new();
    let run = async {
        let mut harvester = open(url, Some("oai_dc"), folder).await?;
        while let Some(page) = harvester.next_page().await? {
            let origin = Origin { name: "page", source: None };
            fonds_formats::read(&page.bytes[..], origin, &Settings::default(), &mut |item| {
                if let Item::Record { record, .. } = item {
                    numbers.extend(record.id.rsplit(':').next());
                }
                Ok(())
            })?;
            harvester.confirm(page)?;
        }
        anyhow::Ok(())
    };
    let error = run.await.err().map(|error| format!("{error:#}")).unwrap_or_default();
    (numbers, error)
}

/// Runs one harvest for each expectation, with one checkpoint.
async fn check(script: Vec<(&'static str, String)>, runs: &[(&str, &str)]) {
    let (url, server) = serve(script);
    let folder = tempfile::tempdir().unwrap();
    for (numbers, cause) in runs {
        let (taken, error) = harvest(&url, folder.path()).await;
        assert!(taken == *numbers && error.contains(cause) && error.is_empty() == cause.is_empty(), "{taken} {error}");
    }
    server.join().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_harvest_resumes_and_the_next_takes_only_changes() {
    let identify = |granularity| {
        ("verb=Identify", answer(&format!("<Identify><granularity>{granularity}</granularity></Identify>")))
    };
    let mut script = vec![(FIRST, page(1, "a&amp;b"))];
    script.extend(vec![(SECOND, http("500 Oops", "")); 4]);
    script.extend([
        // The next harvest starts from the first page's time, not the last's.
        (SECOND, page(2, "").replace("2024-03-04", "2024-03-09")),
        identify("YYYY-MM-DDThh:mm:ssZ"),
        (
            "verb=ListRecords&metadataPrefix=oai_dc&from=2024-03-04T05%3A06%3A07Z",
            answer(&format!("<ListRecords>{}</ListRecords>", oai_record(3, ""))).replace("2024-03-04", "2024-03-10"),
        ),
        identify("YYYY-MM-DD"),
        ("verb=ListRecords&metadataPrefix=oai_dc&from=2024-03-10", answer("<error code='noRecordsMatch'/>")),
    ]);
    check(script, &[("1", "failed 4 times"), ("2", ""), ("3", ""), ("", "")]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expired_token_starts_the_list_again() {
    let expired = answer("<error code='badResumptionToken'/>");
    let script =
        vec![(FIRST, page(1, "a&amp;b")), (SECOND, expired), (FIRST, page(1, "a&amp;b")), (SECOND, page(2, ""))];
    check(script, &[("112", "")]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn passing_trouble_is_waited_out() {
    let started = Instant::now();
    let cut = page(1, "").replace("</OAI-PMH>", "");
    let busy = http("503 Busy\r\nRetry-After: 1", "");
    check(vec![(FIRST, busy), (FIRST, SILENCE.into()), (FIRST, cut), (FIRST, page(1, ""))], &[("1", "")]).await;
    assert!(started.elapsed() >= Duration::from_secs(3), "one second's wait and two of silence");
}

#[tokio::test(flavor = "multi_thread")]
async fn lasting_trouble_is_named() {
    check(
        vec![(FIRST, http("429 Busy\r\nRetry-After: Fri, 01 Jan 2100 00:00:00 GMT", ""))],
        &[("", "asks for a wait")],
    )
    .await;
    check(vec![(FIRST, http("200 OK", "<html></html>"))], &[("", "not OAI-PMH")]).await;
    check(vec![(FIRST, http("404 Not Found", "gone"))], &[("", "404")]).await;
    check(vec![(FIRST, answer("<error code='cannotDisseminateFormat'/>"))], &[("", "cannotDisseminateFormat")]).await;
    check(vec![(FIRST, page(1, "a&amp;b")), (SECOND, page(1, "a&amp;b"))], &[("1", "same page twice")]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_richest_format_is_chosen_and_only_a_confirmed_page_counts() {
    let formats = ["oai_dc", "MARC21"]
        .map(|prefix| format!("<metadataFormat><metadataPrefix>{prefix}</metadataPrefix></metadataFormat>"));
    let list = ("verb=ListRecords&metadataPrefix=MARC21", page(1, "t"));
    let formats = (
        "verb=ListMetadataFormats",
        answer(&format!("<ListMetadataFormats>{}</ListMetadataFormats>", formats.concat())),
    );
    let (url, server) = serve(vec![formats, list.clone(), list]);
    let folder = tempfile::tempdir().unwrap();
    let mut harvester = open(&format!("{url}?verb=Identify"), None, folder.path()).await.unwrap();
    harvester.next_page().await.unwrap();
    let again = harvester.next_page().await.unwrap().unwrap();
    harvester.confirm(again).unwrap();
    server.join().unwrap();
    assert_eq!(open(&url, None, folder.path()).await.unwrap().selection().prefix, "MARC21");
    assert!(harvest(&url, folder.path()).await.1.contains("another address, format or set"));
}

const LIST: &str = "verb=ListIdentifiers&metadataPrefix=oai_dc";
const MORE: &str = "verb=ListIdentifiers&resumptionToken=t";

fn identifiers(identifier: &str, end: &str) -> String {
    answer(&format!("<ListIdentifiers><header><identifier>{identifier}</identifier></header>{end}</ListIdentifiers>"))
}

/// How many identifiers a listing has, and its doubt or else its error.
async fn listed(script: Vec<(&'static str, String)>) -> (usize, String) {
    let (url, server) = serve(script);
    let folder = tempfile::tempdir().unwrap();
    let harvester = open(&url, Some("oai_dc"), folder.path()).await.unwrap();
    let listing = harvester.list(harvester.selection()).await;
    server.join().unwrap();
    listing
        .map_or_else(|error| (0, error.to_string()), |listing| (listing.live.len(), listing.doubt.unwrap_or_default()))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_listing_that_may_be_partial_says_so() {
    let first = || (LIST, identifiers("a", "<resumptionToken>t</resumptionToken>"));
    let sized =
        |size| (LIST, identifiers("a", &format!("<resumptionToken completeListSize='{size}'>t</resumptionToken>")));
    let error = |code| answer(&format!("<error code='{code}'/>"));
    for (script, count, trouble) in [
        (vec![(LIST, error("noRecordsMatch"))], 0, ""),
        (vec![first(), (MORE, error("badResumptionToken")), first(), (MORE, identifiers("b", ""))], 2, ""),
        (vec![sized(1), (MORE, error("noRecordsMatch"))], 1, ""),
        (vec![first(), (MORE, error("noRecordsMatch"))], 1, "breaks off"),
        (vec![sized(3), (MORE, identifiers("b", ""))], 2, "2 of the 3"),
        (vec![first(), (MORE, identifiers("", ""))], 1, "no identifier"),
        (vec![(LIST, identifiers("a", "</header>"))], 1, "mend the tags"),
        (vec![(LIST, answer("<Identify/>"))], 0, "no list"),
        (vec![(LIST, error("badVerb"))], 0, "refused ListIdentifiers"),
        (vec![first(), (MORE, first().1)], 0, "same page"),
    ] {
        let (listed, said) = listed(script).await;
        assert!(listed == count && said.contains(trouble) && said.is_empty() == trouble.is_empty(), "{listed} {said}");
    }
}

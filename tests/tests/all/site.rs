//! `fonds serve`, over HTTP. `tests/browser` walks it in a browser.

use std::io::{BufRead, BufReader};
use std::process::Child;

use fonds_tests::http::{Reply, send};
use reqwest::Client;
use serde_json::{Value, json};

use crate::support::{Fonds, lines_of};

struct Site {
    server: Child,
    url: String,
    client: Client,
}

impl Site {
    fn of(fonds: &Fonds) -> Self {
        let (mut server, mut line) = (fonds.start(&["serve", "--json", "--listen", "127.0.0.1:0"]), String::new());
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().to_owned();
        Self { server, url, client: fonds_tests::http::client() }
    }

    fn get(&self, address: &str) -> Reply {
        send(self.client.get(format!("{}{}", self.url, &address[1..]))).unwrap()
    }

    #[track_caller]
    fn page(&self, address: &str) -> String {
        let response = self.get(address);
        assert_eq!(response.status, 200, "{address}");
        response.text
    }

    /// Every page that could be about these ids, whatever its status.
    fn everything(&self, ids: &[&str]) -> String {
        let about = ["/work?id=", "/merging?id=", "/trail?id=", "/?q=", "/?within="];
        let about = ids.iter().flat_map(|id| about.map(|start| format!("{start}{id}")));
        let pages =
            about.chain(["/", "/problems", "/status"].map(String::from)).map(|address| (self.get(&address), address));
        pages.inspect(|(page, address)| assert!(page.status != 500, "{address}")).map(|(page, _)| page.text).collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn searches_and_shows_works(fonds: Fonds) {
    let fonds = fonds.with_example();
    let site = Site::of(&fonds);
    assert!(site.page("/?q=lenses").contains("3 works"));
    assert!(site.page("/?q=lenses&source=archive").contains("2 works"));
    assert!(site.page("/?q=lenses&source=archive&type=item").contains("1 work<"));
    assert!(site.page("/?q=lenses&within=arc/MQ/1").contains("1 work<"));

    let merged = site.get("/work?id=lib/1001");
    let location = merged.headers["location"].to_str().unwrap();
    assert_eq!((merged.status.as_u16(), location), (307, "/work?id=arc/MQ/2/1&from=lib/1001"));
    assert!(site.page(location).contains("<code>lib/1001</code>, is merged into this one."));
    assert!(!site.page("/work?id=arc/MQ/2/1&from=lib/0999").contains("you asked for"));
    let why = site.page("/merging?id=arc/MQ/2/1");
    assert!(why.contains("scan/77 links to shelf:MS 88") && why.contains("Where each field came from"));
    assert_eq!(
        ["lib/0999", "arc/MQ/3/1", "nothing"].map(|id| site.get(&format!("/work?id={id}")).status),
        [410, 404, 404]
    );

    fonds.load(&[json!({"id": "later", "source": "museum", "title": "Spare lenses", "parent": "gone"})]);
    assert!(site.page("/?q=lenses").contains("Spare <mark>lenses</mark>"));
    assert!(site.page("/problems").contains("its parent gone is not in the catalogue"));
    assert!(site.page("/status").contains("/status?source=museum"));
    assert!(site.page("/trail?id=later").contains("Indexed"));
}

#[test]
fn it_searches_shows_works_and_sees_later_loads() {
    searches_and_shows_works(Fonds::new());
}

#[test]
#[ignore = "needs OpenSearch"]
fn it_does_so_on_opensearch_too() {
    searches_and_shows_works(Fonds::on_opensearch());
}

#[test]
fn it_only_reads_and_answers_only_to_loopback_names() {
    let fonds = Fonds::new().with_example();
    let site = Site::of(&fonds);
    assert_eq!(send(site.client.post(&site.url)).unwrap().status, 405);
    for (host, status) in
        [("localhost:80", 200), ("[::1]:80", 200), ("example.org", 403), ("localhost.example.org", 403)]
    {
        let response = send(site.client.get(&site.url).header("host", host)).unwrap();
        assert_eq!(response.status, status, "{host}");
        assert!(response.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    }
}

#[test]
fn no_page_shows_what_is_not_public() {
    let fonds = Fonds::new();
    let secret = |id: &str, more: Value| {
        let mut record =
            json!({"id": id, "title": format!("secret {id}"), "type": "secret", "data": {"secret": "secret"}});
        record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        record
    };
    let records = [
        secret("hidden", json!({"status": "suppressed", "path": "secret/1", "links": ["isbn:secret", "secret-id"]})),
        secret("beneath", json!({"path": "secret/1/1"})),
        secret("twin", json!({"links": ["hidden"]})),
        secret("gone", json!({"status": "deleted"})),
        secret("scan", json!({"status": "supplement", "links": ["secret-absent"]})),
        secret("bad", json!({"version": "secret"})),
        secret("first", json!({"status": "suppressed", "path": "same"})),
        json!({"id": "open", "title": "Open", "path": "same", "links": ["withdrawn"]}),
        json!({"id": "withdrawn", "title": "Soon regretted"}),
    ];
    fonds.exits(3, &["load", "-"], &lines_of(&records));
    let ids: Vec<&str> = records.iter().map(|record| record["id"].as_str().unwrap()).collect();
    let site = Site::of(&fonds);
    assert!(site.page("/problems").contains("Soon regretted"));
    assert!(fonds.text(&["check"]).contains("secret"));

    fonds.text(&["block", "--record", "withdrawn", "--reason", "secret"]);
    fonds.text(&["block", "open", "withdrawn", "--reason", "secret"]);
    let shown = site.everything(&ids);
    for content in ["secret", "Soon regretted", "first has the path"] {
        assert!(!shown.contains(content), "{content}");
    }
    assert!(shown.contains("Shared path") && shown.contains("The trail of hidden"));
}

#[test]
fn catalogue_text_stays_text() {
    let fonds = Fonds::new();
    let markup = "\"'><b>&";
    let record = |id: &str| {
        let data =
            json!({markup: [markup, {"role": [markup, 1.5]}, "javascript:void(0)", "https://example.org/a?b=\"c\""]});
        json!({
            "id": id, "title": format!("{markup}{id}!"), "type": markup, "source": markup,
            "links": [markup], "parent": "<b>", "data": data,
        })
    };
    fonds.load(&[record("../<b>?&#"), record("other")]);
    let site = Site::of(&fonds);
    let shown = site.everything(&["../%3Cb%3E%3F%26%23", "other", "%3Cb%3E"]);
    assert!(shown.contains("&lt;b&gt;&amp;") && !shown.contains("<b>"));
    assert!(shown.contains("<dd>role: &quot;'&gt;&lt;b&gt;&amp;, 1.5</dd>"));
    assert!(shown.contains(r#"href="/work?id=../%3Cb%3E%3F%26%23""#));
    assert!(shown.contains(r#"href="https://example.org/a?b=&quot;c&quot;""#) && !shown.contains("href=\"javascript"));
}

#[test]
fn pages_stay_small_among_thousands_of_siblings_or_members() {
    let fonds = Fonds::new();
    let child = |number| json!({"id": format!("c{number}"), "title": format!("Child {number}."), "parent": "p"});
    let member = |number| json!({"id": format!("m{number}"), "links": ["shared"]});
    let records = (1..=4000).map(child).chain((0..100).map(member)).chain([json!({"id": "p"})]);
    fonds.load(&records.collect::<Vec<_>>());
    let site = Site::of(&fonds);
    let middle = site.page("/work?id=c2000");
    assert!(middle.contains("1,994 earlier") && middle.contains("1,995 later") && middle.contains("page=41#contents"));
    let listed = site.page("/work?id=p&page=41");
    assert!(listed.contains("Child 2006.") && !listed.contains("Child 2000."));
    assert!(middle.len() < 10_000 && listed.len() < 15_000);
    assert!(site.page("/work?id=p&page=9999").contains("Child 4000."));
    assert!(site.page("/merging?id=m0").contains("23 of the 100 records are drawn"));
}

#[test]
fn an_old_address_leads_to_its_successor_while_that_is_public() {
    let fonds = Fonds::new();
    fonds.load(&[json!({"id": "new", "title": "Tides"}), json!({"id": "old", "links": ["new"]})]);
    fonds.load(&[json!({"id": "old", "status": "deleted"})]);
    assert!(fonds.text(&["show", "old"]).starts_with("old was deleted, and is replaced by new.\nTides"));
    let site = Site::of(&fonds);
    let moved = site.get("/work?id=old");
    assert_eq!(moved.status, 307);
    assert!(
        site.page(moved.headers["location"].to_str().unwrap()).contains("was deleted, and is replaced by this one.")
    );

    fonds.text(&["block", "new"]);
    assert_eq!(
        (site.get("/work?id=old").status.as_u16(), &fonds.json(&["show", "old"])["status"]),
        (410, &json!("deleted"))
    );
}

#[test]
fn a_search_survives_odd_addresses_and_keeps_itself_when_narrowed() {
    let fonds = Fonds::new();
    let sheet = |number: u32| {
        json!({"id": format!("s{number}"), "title": "Chart", "type": "map", "parent": "atlas",
            "data": {"containers": [format!("box {number}")], "notes": "Shows <b>reefs</b>"}})
    };
    fonds.load(&Vec::from_iter(
        (1..=25).map(sheet).chain([json!({"id": "atlas", "title": "Atlas", "data": {"notes": "Bound."}})]),
    ));
    fonds.load(&[json!({"id": "ward", "source": "hospital", "status": "suppressed"})]);
    let site = Site::of(&fonds);
    let found = site.page("/?q=reef&page=abc&utm_source=mail");
    assert!(
        found.contains("showing 1 to 20") && found.contains("box 10") && found.contains("&lt;b&gt;<mark>reefs</mark>")
    );
    assert!(found.contains("class=\"tag\" href=\"/?q=reef&amp;type=map\"") && !site.page("/").contains("hospital"));
    assert_eq!(site.get("/?q=reef&page=7").headers["location"], "/?q=reef&page=2");
    for (address, cause) in [
        ("/?from=soon", "is not a year"),
        ("/?sort=size", "-date"),
        ("/?cursor=x", "first page"),
        ("/?from=2&to=1", "backwards"),
    ] {
        let reply = site.get(address);
        assert!(reply.status == 400 && reply.text.contains(cause), "{address}");
    }
    let atlas = site.page("/work?id=atlas&page=abc");
    assert!(atlas.find("Search within").unwrap() < atlas.find("Bound.").unwrap());
}

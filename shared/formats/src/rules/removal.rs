//! Takes keys and links out of a draft, with all that would repeat them.

use fonds_model::Set;
use fonds_model::json;
use fonds_model::values::{key, texts_of};

use crate::draft::{Datum, Draft};

/// The keys whose addresses may lead to the thing itself.
const LINK_KEYS: [&str; 3] = ["urls", "related_urls", "thumbnail_urls"];
const WITHHELD: &str = "[link withheld]";

/// Turns the texts and lists of text that a table gave as JSON into those that rules can read.
pub fn open_json(draft: &mut Draft) {
    for datum in draft.data.values_mut() {
        let Datum::Json(json) = datum else { continue };
        let list = || serde_json::from_str(json.get()).map(Datum::List);
        if let Ok(opened) = serde_json::from_str(json.get()).map(Datum::Text).or_else(|_| list()) {
            *datum = opened;
        }
    }
}

/// Removes a key, the key that says more about its values, and the links that were in its text.
pub fn remove(draft: &mut Draft, key: &str) {
    for key in [key].into_iter().chain(key::companion(key)) {
        draft.data.remove(key);
    }
    let linked = Set::from_iter(draft.links_in_text.iter().filter(|(of, _)| of == key).map(|(_, url)| url.as_str()));
    if linked.is_empty() {
        return;
    }
    let describes_one = |object: &str| {
        json::object(object).is_ok_and(|link| texts_of(&link, "url").iter().any(|url| linked.contains(&**url)))
    };
    draft.data.retain(|key, datum| match datum {
        Datum::List(urls) if LINK_KEYS.contains(&key.as_str()) => {
            urls.retain(|url| !linked.contains(url.as_str()));
            !urls.is_empty()
        }
        Datum::Objects(details) => {
            details.retain(|object| !describes_one(object));
            !details.is_empty()
        }
        _ => true,
    });
}

/// Removes the links, and every address in the text, since a note often spells its link out.
pub fn withhold_links(draft: &mut Draft) {
    let urls = LINK_KEYS.into_iter().flat_map(|key| draft.values(key));
    let hosts = Set::from_iter(urls.filter_map(|url| Some(host(url.split_once("://")?.1))));
    LINK_KEYS.into_iter().for_each(|key| remove(draft, key));
    // An address inside an object cannot be cut out, so the whole key goes.
    let has_address =
        |json: &str| json.replace("\\/", "/").split(['"', ' ']).any(|word| address_start(word, &hosts).is_some());
    draft.data.retain(|key, datum| {
        key == "finding_aid_urls" || !matches!(datum, Datum::Json(json) if has_address(json.get()))
    });
    let others = draft.data.iter_mut().filter(|(key, _)| *key != "finding_aid_urls");
    for text in others.flat_map(|(_, datum)| datum.texts_mut()).chain([&mut draft.title]) {
        *text = text.split_inclusive(char::is_whitespace).map(|word| without_address(word, &hosts)).collect();
    }
}

/// The host of an address that has no scheme.
fn host(address: &str) -> String {
    address.split(['/', '?']).next().unwrap_or_default().to_lowercase().trim_start_matches("www.").to_owned()
}

/// Where an address starts in a word. One with no scheme is known by its `www.`, or by the host of a withheld link.
fn address_start(word: &str, hosts: &Set<String>) -> Option<usize> {
    if let Some((scheme, _)) = word.split_once("://") {
        return Some(scheme.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    }
    let start = word.find(char::is_alphanumeric)?;
    let address = &word[start..];
    (address.to_lowercase().starts_with("www.") || (address.contains(['/', '?']) && hosts.contains(&host(address))))
        .then_some(start)
}

fn without_address(word: &str, hosts: &Set<String>) -> String {
    let Some(start) = address_start(word, hosts) else { return word.to_owned() };
    let end = word.trim_end_matches(|c: char| c.is_whitespace() || ".,;)]>".contains(c)).len();
    [&word[..start], WITHHELD, &word[end..]].concat()
}

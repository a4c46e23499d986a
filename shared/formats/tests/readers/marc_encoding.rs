use fonds_formats::Settings;
use serde_json::Value;

use crate::support::*;

fn titled(title: &[u8]) -> Vec<u8> {
    iso2709("nam  ", &[b"0011", &[b"24500$a", title].concat()])
}

fn titles(output: Output) -> Vec<Value> {
    output.clean().iter().map(|record| record["title"].clone()).collect()
}

#[test]
fn the_setting_stands_in_for_the_leader() {
    let latin = configured(fault("marc-latin1.mrc"), "marc.encoding = 'latin1'");
    assert_eq!(titles(latin), ["Café des marées", "Häfen und Brücken", "Canción del año"]);
    assert_eq!(titles(configured(fault("marc8-called-utf8.mrc"), "marc.encoding = 'MARC-8'")), ["Café des marées"]);
    let mixed = [titled(b"\xcc\xe8\xf0"), titled("Мир".as_bytes())].concat();
    assert_eq!(titles(configured(mixed, "marc.encoding = 'windows-1251'")), ["Мир", "Мир"]);
    configured(fault("marc-latin1.mrc"), "marc.encoding = 'utf-8'").complains("not valid UTF-8");
    for label in ["ansi", "utf-16"] {
        let mistake = toml::from_str::<Settings>(&format!("marc.encoding = '{label}'")).unwrap_err();
        assert!(mistake.to_string().contains("not a known encoding"));
    }
}

#[test]
fn without_the_setting_nothing_garbled_loads() {
    // Alone, the last title would pass for MARC-8.
    let latin = [fault("marc-latin1.mrc"), titled(b"No\xebl"), titled(b"\xcc\xe8\xf0"), titled(b"Les mar\xe9es")];
    for (file, count) in [(latin.concat(), 6), (fault("marc8-called-utf8.mrc"), 1)] {
        let output = read([file, titled(b"Plain")].concat());
        assert_eq!((output.records.len(), output.rejects.len()), (1, count));
        assert!(output.rejects.iter().all(|(_, cause, _)| cause.contains("`encoding` under [marc]")));
    }
}

#[test]
fn an_odd_record_among_marc8_is_rejected_alone_unless_the_setting_vouches_for_it() {
    let file = [titled(b"Caf\xe2e"), titled(b"Canci\xf3n"), titled(b"Ros\xebi\xeca \xe5\xf4r \xf6k\xf6h Vi\xe3\xf2et")]
        .concat();
    let output = read(&file);
    assert_eq!((output.records.len(), output.reject_lines()), (2, vec![2]));
    assert_eq!(configured(&file, "marc.encoding = 'marc-8'").clean().len(), 3);
}

#[test]
fn a_cataloguers_slip_among_sound_accents_loads() {
    let file = [titled(b"Caf\xe2e"), titled(b"Kit\xe5ab al-T\xe5ari\xe5sh")].concat();
    assert_eq!(read(file).clean().len(), 2);
}

#[test]
fn a_wrong_encoding_never_stops_a_takedown() {
    let file = ["dam  ", "nam  "].map(|leader| iso2709(leader, &[b"0011", b"24500$aBr\xfccken", b"590  $aClosed"]));
    let output = configured(file.concat(), "marc.suppress = [{ field = '590$a', matches = 'Closed' }]");
    assert_eq!((output.statuses(), output.warnings.len()), (vec!["deleted", "suppressed"], 1));
}

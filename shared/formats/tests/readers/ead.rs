use fonds_model::limits::RECORD_BYTES;
use serde_json::json;

use crate::support::*;

fn aid(content: &str) -> String {
    format!("<ead><eadheader><eadid>x</eadid></eadheader><archdesc>{content}</archdesc></ead>")
}

fn component(did: &str) -> String {
    format!("<c><did>{did}</did></c>")
}

#[test]
fn the_example_gives_its_components_and_nothing_private() {
    let output = read(example("finding-aid.xml"));
    let local = ["", "/letters", "/MS 12/1/1", "/d952fe2974f8f755", "/medical", "/bills"];
    assert_eq!(output.ids(), local.map(|id| format!("ead/ms12{id}")), "ids are public, so even the hash is fixed");
    assert_eq!(output.whole_sets, ["ead/ms12"]);
    let records = output.clean();
    assert_eq!(records[0]["data"]["description"], "Letters & drawings about lenses and fog signals.");
    let undated = json!({
        "id": "ead/ms12/d952fe2974f8f755", "source": "ead", "title": "1904", "type": "file", "order": "2",
        "parent": "ead/ms12/letters", "data": {"dates": ["1904"], "access_restrictions": ["Closed until 2040."]},
    });
    assert_eq!(records[3], undated);
    assert!(records[4..].iter().all(|record| record["status"] == "suppressed"));
    assert!(!json!(records).to_string().contains("Strongroom"));
}

#[test]
fn encodings_prefixes_and_wrappers_change_nothing() {
    let plain = example("finding-aid.xml");
    let latin = plain.replace("UTF-8", "ISO-8859-1");
    let body = plain.split_once("?>").unwrap().1;
    let summary = "<mdWrap MDTYPE='MARC'><record><controlfield tag='001'>1</controlfield></record></mdWrap>";
    for saved in [
        latin.chars().map(|c| c as u8).collect(),
        format!("\u{feff}{latin}").into_bytes(),
        utf16(&plain.replace("UTF-8", "UTF-16")),
        body.replace('<', "<e:").replace("<e:/", "</e:").into_bytes(),
        format!("<mets>{summary}<xmlData>{body}</xmlData></mets>").into_bytes(),
        format!("<!DOCTYPE ead SYSTEM 'ead.dtd' [<!ENTITY n 'In&eacute;s'>]>{}", body.replace("Inés", "&n;"))
            .into_bytes(),
    ] {
        assert_eq!(read(saved), read(&plain));
    }
}

#[test]
fn inserting_a_component_changes_no_other_id() {
    let twin = |folder| component(&format!("<unittitle>Letters</unittitle><container>{folder}</container>"));
    let numbered = |title| component(&format!("<unitid>1</unitid><unittitle>{title}</unittitle>"));
    let before = read(aid(&[twin(1), twin(3), twin(3), numbered("A"), numbered("B")].concat()));
    let after =
        read(aid(&[numbered("New"), twin(1), twin(2), twin(3), twin(3), numbered("A"), numbered("B")].concat()));
    let kept = [0, 2, 4, 5, 6, 7].map(|position| after.ids()[position]);
    assert_eq!(before.ids(), kept);
    assert_eq!(after.ids().into_iter().collect::<std::collections::HashSet<_>>().len(), 8);
}

#[test]
fn a_restriction_after_the_components_is_inherited() {
    let records = read(aid("<dsc><c/></dsc><accessrestrict><p>Closed.</p></accessrestrict>")).clean();
    assert_eq!(records[1]["data"]["access_restrictions"], json!(["Closed."]));
}

#[test]
fn atom_drafts_and_internal_lists_are_suppressed() {
    let draft = "<dsc><c><odd type='publicationStatus'><p>Draft</p></odd><c/></c><c/></dsc>";
    let records = read(aid(&format!("{draft}<dsc audience='Internal'><c/></dsc>"))).clean();
    let suppressed: Vec<bool> = records.iter().map(|record| record["status"] == "suppressed").collect();
    assert_eq!(suppressed, [false, true, true, false, true]);
}

#[test]
fn ead3_dates_and_an_empty_id_are_read() {
    let dates = "<unitdatestructured><daterange><fromdate>1901</fromdate><todate standarddate='1909'/></daterange></unitdatestructured>";
    let text = format!(
        "<ead><control><recordid/></control><archdesc><did><unitid>MS 1</unitid>{dates}</did></archdesc></ead>"
    );
    let record = &read(text).clean()[0];
    assert_eq!((&record["id"], &record["title"]), (&json!("ead/MS 1"), &json!("1901-1909")));
}

#[test]
fn a_damaged_finding_aid_gives_no_records_and_no_whole_set() {
    let whole = example("finding-aid.xml");
    for (damaged, cause) in [
        (whole[..whole.len() - 40].into(), "line"),
        (whole.replacen("</c02>", "", 1).into_bytes(), "</c01> comes where <c02> is open"),
        (whole.chars().map(|c| c as u8).collect(), "line 8: not valid UTF-8"),
        (aid("<c audience=internal/>").into_bytes(), "attributes"),
        (aid(&"<c>".repeat(300)).into_bytes(), "nested over 256"),
        (format!("<!DOCTYPE ead [<!ENTITY s SYSTEM 's.xml'>]>{}", aid("<dsc>&s;</dsc>")).into_bytes(), "not fetched"),
        (aid(&format!("<odd>{}</odd>", "x".repeat(RECORD_BYTES + 1))).into_bytes(), "over 4 MiB"),
        (aid(&format!("<!--{}", "x".repeat(2 * RECORD_BYTES))).into_bytes(), "over 4 MiB"),
    ] {
        let output = read(damaged);
        output.complains(cause);
        assert!(output.records.is_empty() && output.whole_sets.is_empty());
    }
}

#[test]
fn entities_are_not_fetched() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "secret").unwrap();
    let doctype = format!("<!DOCTYPE ead [<!ENTITY f SYSTEM '{}'>]>", file.path().display());
    assert_eq!(read(doctype + &aid("<did><unittitle>&f;</unittitle></did>")).clean()[0]["title"], "&f;");
}

#[test]
fn entities_that_swell_a_file_are_refused() {
    let declaring = |bytes, content: &str, times| {
        format!("<!DOCTYPE ead [<!ENTITY e '{}'>]>{}", "x".repeat(bytes), aid(&content.repeat(times)))
    };
    let nested: String = (1..40).map(|n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10))).collect();
    for file in [
        declaring(60_000, "<c><odd>&e;</odd></c>", 10_000).into_bytes(),
        declaring(60_000, "<c label='&e;'/>", 10_000).into_bytes(),
        declaring(60_000, "&e;", 10_000).into_bytes(),
        gzip(declaring(1000, "<c><odd>&e;</odd></c>", 10_000).as_bytes()),
        format!("<!DOCTYPE ead [<!ENTITY e0 'ha'>{nested}]>{}", aid("<odd>&e39;</odd>")).into_bytes(),
    ] {
        let output = read(file);
        output.complains("entities");
        assert!(output.error.is_some() && output.records.is_empty());
    }
    assert_eq!(read(declaring(1000, "<c><odd>&e;</odd></c>", 2000)).clean().len(), 2001);
}

#[test]
fn internal_parts_are_not_published() {
    let output = read(fault("ead-internal-parts.xml"));
    let suppressed = output.ids().into_iter().zip(output.statuses()).filter(|(_, status)| *status == "suppressed");
    assert_eq!(suppressed.map(|(id, _)| id).collect::<Vec<_>>(), ["ead/int/d", "ead/int/d1", "ead/int/f"]);
    assert_eq!(output.records[6]["data"], json!({"dates": ["1900-"]}));
    assert!(!json!(output.records[..7]).to_string().contains("STAFFONLY"));

    let list = "<dsc audience='internal'><accessrestrict><p>STAFFONLY</p></accessrestrict></dsc>";
    assert!(read(aid(list)).clean()[0]["data"].is_null());
}

#[test]
fn a_component_is_suppressed_wherever_its_mark_stands() {
    for component in [
        "<c><c/><did audience='internal'/></c>",
        "<c><did><unittitle audience='internal'>A</unittitle><unitid audience='internal'>1</unitid></did><c/></c>",
        "<c><c/><odd type='publicationStatus'><p>Draft</p></odd></c>",
        "<c><odd type='publicationStatus' audience='internal'><p>Draft</p></odd><c/></c>",
        "<c audience='external' x:audience='internal'><c/></c>",
    ] {
        let output = read(aid(&format!("{component}<c/>")));
        assert_eq!(output.statuses(), ["visible", "suppressed", "suppressed", "visible"], "{component}");
    }
}

#[test]
fn other_xml_is_refused_by_name() {
    read("<mods><titleInfo/></mods>").complains("<mods>");
}

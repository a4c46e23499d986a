//! Tests of how ids are carried between editions.

use super::*;

/// Reads an edition from lines of `id|title|dates|containers|key`, indented by a blank for each level.
fn edition(lines: &str) -> Vec<Component> {
    let mut components = vec![Component { description: Description::new(Some("Clinic"), ""), ..Component::default() }];
    let mut ancestors = vec![COLLECTION];
    for line in lines.split(';') {
        ancestors.truncate(line.len() - line.trim_start().len() + 1);
        let fields: Vec<&str> = line.trim_start().split('|').chain(["", "", ""]).collect();
        let data = serde_json::json!({"dates": fields[2], "containers": fields[3]}).to_string();
        let (description, parent) = (Description::new(Some(fields[1]), &data), *ancestors.last().unwrap());
        ancestors.push(components.len());
        components.push(Component {
            id: fields[0].to_owned(),
            exporter_key: fields[4].parse().ok(),
            parent,
            description,
            is_dropped: false,
        });
    }
    components
}

fn stored(old: &[Component], blocked: &[&str]) -> StoredIds {
    StoredIds {
        known: old.iter().map(|of| of.id.clone()).collect(),
        blocked: blocked.iter().map(|&id| id.into()).collect(),
    }
}

/// The new edition's ids, with `?` for one that was made up and `!` after one that is to be blocked.
fn ids(old: &str, new: &str, blocked: &[&str]) -> String {
    let (old, new) = (edition(old), edition(new));
    let carried = carry_ids(&old, &new, true, &stored(&old, blocked));
    let shown = |at: usize| {
        let id = &carried.components[at].id;
        format!(
            "{}{}",
            if id.len() == 16 { "?" } else { id },
            if carried.suspects.contains_key(&at) { "!" } else { "" }
        )
    };
    (1..new.len()).map(shown).collect::<Vec<_>>().join(" ")
}

#[test]
fn edits_keep_ids() {
    let old = "a|Case files; b|Register|1950|1; c|Corespondence|1951|2;d|Accounts; e|Ledger|1960|3";
    for (new, expected) in [
        ("v|Patients; w|Register|1950|1; x|Corespondence|1951|2;y|Accounts; z|Ledger|1960|3", "a b c d e"),
        ("v|Case files; w|Correspondence|1951|1; x|Register|1950|2;y|Accounts; z|Ledger|1960|3", "a c b d e"),
        ("v|Case files; w|Register|1950|1;y|Accounts; z|Ledger|1960|3; x|Corespondence|1951|2", "a b d e c"),
        ("v|Case files; u|Men;  w|Register|1950|1;  x|Corespondence|1951|2;y|Accounts", "a u b c d"),
        ("v|Case files; w|Admissions|1950|1; x|Corespondence|1951|2", "a b c"),
    ] {
        assert_eq!(ids(old, new, &[]), expected, "{new}");
    }
}

#[test]
fn no_sign_is_trusted_alone() {
    let old = "1|Agendas;2|Register;3|Reports";
    assert_eq!(ids(old, "1|Agendas;9|Photographs;3|Reports", &[]), "1 9 3");
    assert_eq!(ids(old, "1|Plans;2|Agendas;3|Register;4|Reports", &[]), "? 1 2 3");
    assert_eq!(ids(old, "1|Agendas;2|Admissions;3|Reports", &[]), "1 2 3");
}

#[test]
fn like_siblings_follow_their_neighbours_when_folders_are_renumbered() {
    let old = "a|Agendas||1;b|Letters||2;c|Letters||3;d|Reports||4";
    assert_eq!(ids(old, "v|Accounts||1;w|Agendas||2;x|Letters||3;y|Letters||4;z|Reports||5", &[]), "v a b c d");
}

#[test]
fn an_exporters_key_decides_unless_the_descriptions_show_that_keys_have_moved() {
    assert_eq!(ids("a|Agendas|||1;b|Register|||2", "x|Register|||1;y|Plans|||3;z|Agendas|||2", &["a"]), "a y! b!");
    assert_eq!(ids("a|Agendas|||1;b|Register|||2", "y|Plans|||3;x|Minutes|||1", &["a"]), "y a");
    let old = "a|Agendas|||1;b|Register|||2;c|Reports|||3;d|Plans|||4";
    assert_eq!(ids(old, "v|Letters|||1;w|Agendas|||2;x|Register|||3;y|Reports|||4;z|Plans|||5", &[]), "v a b c d");
}

#[test]
fn a_rare_detail_is_followed_into_another_part_of_the_description() {
    let old = "a|Radio show|May 4, 1986|1;b|Radio show|May 11, 1986|2;c|089.0143 untitled|1990";
    assert_eq!(ids(old, "x|Letters|1990|Tape 089.0143;y|11 May 1986|1986;z|May 4, 1986|1986", &[]), "c b a");
}

#[test]
fn what_could_be_a_blocked_component_is_blocked() {
    let old = "a|Agendas;b|Register;c|Reports; d|Letters; e|Letters";
    for (new, blocked, expected) in [
        ("a|Agendas;x|Admissions;c|Reports; d|Letters; e|Letters", "b", "a x! c d e"),
        ("a|Agendas;c|Reports; d|Letters; e|Letters; x|Admissions", "b", "a c d e x!"),
        ("a|Agendas;b|Plans;x|Admissions;c|Reports; d|Letters; e|Letters", "b", "a b x! c d e"),
        ("a|Agendas;b|Register;x|Plans;c|Reports; d|Letters; e|Letters", "b", "a b x c d e"),
        ("a|Agendas;c|Reports; d|Letters; e|Letters", "b", "a c d e"),
        ("a|Agendas;b|Register;c|Reports A-M; d|Letters;x|Reports N-Z; e|Letters;y|Plans", "c", "a b c d x! e y"),
        ("a|Agendas;b|Register;y|Plans;c|Reports; d|Letters; e|Letters; f|Letters", "d", "a b y c d e! f!"),
    ] {
        assert_eq!(ids(old, new, &[blocked]), expected, "{new}");
    }
}

#[test]
fn a_copy_of_a_blocked_component_is_blocked_and_so_is_what_follows_an_empty_edition() {
    assert_eq!(ids("a|Register|1950", "a|Register|1950;x|Copies; y|Register|1950", &["a"]), "a x y!");
    let first = edition("a|Agendas;b|Register");
    let emptied = carry_ids(&first, &first[..1], true, &stored(&first, &["b"])).components;
    let back = carry_ids(&emptied, &edition("a|Agendas;x|Admissions"), true, &stored(&first, &["b"]));
    assert_eq!(Vec::from_iter(back.suspects.into_keys()), [2]);
}

#[test]
fn a_component_that_comes_back_has_its_old_id() {
    let first = edition("a|Agendas;b|Register|1950");
    let second = carry_ids(&first, &edition("a|Agendas"), true, &stored(&first, &[])).components;
    assert!(second[2].is_dropped);
    let retitled = carry_ids(&second, &edition("a|Agendas;c|Plans;b|Admissions"), true, &stored(&second, &["b"]));
    assert_eq!(Vec::from_iter(retitled.suspects.into_keys()), [3]);
    let third =
        carry_ids(&second, &edition("b|Plans;c|Agendas;d|Register|1950"), true, &stored(&second, &[])).components;
    assert_eq!([third[1].id.len(), third.len()], [16, 4]);
    assert_eq!([&third[2].id, &third[3].id], ["a", "b"]);
}

#[test]
fn ids_stay_distinct_and_an_edition_sent_again_keeps_them() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut random_edition = || {
            let mut depth = 0;
            let lines = (0..random.usize(1..30)).map(|id| {
                let indent = " ".repeat(std::mem::replace(&mut depth, 0));
                depth = random.usize(..=indent.len() + 1);
                let title = ["Letters", "Letters sent", "Plans", "Minutes"][random.usize(..4)];
                format!("{indent}{id}|{title}|{}|{}", random.u8(..2), random.u8(..3))
            });
            edition(&lines.collect::<Vec<_>>().join(";"))
        };
        let (first, second) = (random_edition(), random_edition());
        let carried = carry_ids(&first, &second, true, &stored(&first, &[])).components;
        assert_eq!(Set::from_iter(carried.iter().map(|of| &of.id)).len(), carried.len(), "seed {seed}");
        let again = carry_ids(&carried, &second, true, &stored(&carried, &["1"]));
        assert!(again.components == carried && again.suspects.is_empty(), "seed {seed}");
    }
}

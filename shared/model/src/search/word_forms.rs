//! The other English forms of a word, which a search also looks for.

use frostem::{Algorithm, Stemmer};

const ENDINGS: [&str; 9] = ["", "s", "e", "es", "ed", "ing", "ings", "y", "ies"];
/// Endings of singulars and plurals that have different stems.
const IRREGULAR: [[&str; 2]; 8] = [
    ["man", "men"],
    ["man", "mens"],
    ["child", "children"],
    ["lf", "lves"],
    ["af", "aves"],
    ["ife", "ives"],
    ["us", "uses"],
    ["o", "oes"],
];

/// The plurals, singulars and participles of a folded word, without the word itself. Some may not be real words.
pub fn other_forms(word: &str) -> Vec<String> {
    if word.len() < 3 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return Vec::new();
    }
    let stemmer = Stemmer::new(Algorithm::English);
    let stem = stemmer.stem(word);
    let bases = ENDINGS.iter().filter_map(|ending| word.strip_suffix(ending)).filter(|base| base.len() > 1);
    let mut forms: Vec<String> = bases.flat_map(|base| ENDINGS.map(|ending| format!("{base}{ending}"))).collect();
    forms.retain(|form| form.len() > 2 && stemmer.stem(form) == stem);
    // The stemmer keeps some plurals apart from their singulars, such as "arias".
    forms.push(
        word.strip_suffix('s')
            .filter(|base| base.len() > 2 && !base.ends_with('s'))
            .map_or(format!("{word}s"), str::to_owned),
    );
    for [a, b] in IRREGULAR {
        forms.extend(
            [(a, b), (b, a)].into_iter().filter_map(|(from, to)| Some(format!("{}{to}", word.strip_suffix(from)?))),
        );
    }
    forms.retain(|form| form != word);
    forms.sort_unstable();
    forms.dedup();
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_are_found_in_both_directions() {
        for [a, b] in [
            ["lighthouse", "lighthouses"],
            ["diary", "diaries"],
            ["church", "churches"],
            ["woman", "women"],
            ["farm", "farming"],
            ["hero", "heroes"],
        ] {
            assert!(other_forms(a).contains(&b.to_owned()) && other_forms(b).contains(&a.to_owned()), "{a} {b}");
        }
        assert!(!other_forms("car").contains(&"care".to_owned()) && other_forms("1920").is_empty());
    }
}

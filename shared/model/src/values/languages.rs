//! One English name for each language, from its codes or from words.

use std::sync::LazyLock;

use foldhash::HashMap;
use isolang::Language;

use super::headings::heading;
use super::key::LANGUAGE_CODES;
use super::texts::{distinct, texts_of};
use crate::json::Object;

/// The most words in a name that is looked for in a sentence, or kept although the table lacks it.
const NAME_WORDS: usize = 3;
/// Withdrawn codes that MARC records still have, and names that catalogues use and the table does not.
const ALIASES: [(&str, Language); 11] = [
    ("scc", Language::Srp),
    ("scr", Language::Hrv),
    ("mol", Language::Ron),
    ("greek", Language::Ell),
    ("castilian", Language::Spa),
    ("flemish", Language::Nld),
    ("farsi", Language::Fas),
    ("punjabi", Language::Pan),
    ("pashto", Language::Pus),
    ("slovene", Language::Slv),
    ("valencian", Language::Cat),
];

/// Languages by their names in lower case, both English and their own.
static BY_NAME: LazyLock<HashMap<String, Language>> = LazyLock::new(|| {
    let (major, minor): (Vec<_>, Vec<_>) = isolang::languages().partition(is_major);
    let english = |language: &Language| (language.to_name().to_lowercase(), *language);
    let own = major.iter().filter_map(|language| Some((language.to_autonym()?.to_lowercase(), *language)));
    let aliases = ALIASES.map(|(name, language)| (name.to_owned(), language));
    // Of two languages with one name, the later here wins.
    minor.iter().map(english).chain(own).chain(major.iter().map(english)).chain(aliases).collect()
});

/// The names of a work's distinct languages.
pub fn languages(data: &Object) -> Vec<String> {
    let codes = texts_of(data, LANGUAGE_CODES);
    let mut names = Vec::new();
    for text in texts_of(data, "languages") {
        // Beside codes, words that the table lacks are only another name for one of them.
        names.extend(if codes.is_empty() { language(&text) } else { names_of(recognised(&text)) });
    }
    names.extend(codes.iter().flat_map(|code| language(code)));
    distinct(names)
}

/// The names of the languages in one value: a code, a name, a list of those, or a sentence. A short value that the
/// table lacks is its own name.
pub fn language(text: &str) -> Vec<String> {
    let found = recognised(text);
    if !found.is_empty() {
        return distinct(names_of(found));
    }
    let name = heading(text);
    let is_name = name.contains(char::is_alphabetic)
        && name.split(' ').count() <= NAME_WORDS
        && !["n/a", "none", "other", "unknown"].iter().any(|word| name.eq_ignore_ascii_case(word));
    Vec::from_iter(is_name.then_some(name))
}

fn names_of(languages: Vec<Language>) -> Vec<String> {
    let name = |language| match language {
        Language::Und | Language::Zxx | Language::Mis => None,
        Language::Ell => Some("Greek"),
        language => Some(language.to_name()),
    };
    languages.into_iter().filter_map(name).map(str::to_owned).collect()
}

fn recognised(text: &str) -> Vec<Language> {
    if let Some(language) = whole(text) {
        return vec![language];
    }
    let items = text.split([',', ';', '/', '|', '&']).flat_map(|item| item.split(" and "));
    let listed: Option<Vec<_>> = items.filter(|item| !item.trim().is_empty()).map(whole).collect();
    listed.or_else(|| run_of_codes(text)).unwrap_or_else(|| in_sentence(text))
}

/// The language that all of the text names, as `fre`, `fr-CA`, `French.` or `French, Old (842-ca. 1400)` does.
fn whole(text: &str) -> Option<Language> {
    let text = text.trim().trim_end_matches([' ', '.']);
    let text = text.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')).map_or(text, |(name, _)| name.trim_end());
    let lower = text.to_lowercase();
    let code = || {
        let code = lower.split(['-', '_']).next().filter(|_| !lower.contains(' '))?;
        Language::from_639_1(code).or_else(|| Language::from_639_2b(code)).or_else(|| Language::from_639_3(code))
    };
    let name = || {
        let inverted = || lower.split_once(", ").and_then(|(noun, kind)| BY_NAME.get(&format!("{kind} {noun}")));
        BY_NAME.get(&lower).or_else(inverted).copied()
    };
    // "Ga" is a name, and "ga" is the code of Irish.
    if text == lower && text.len() <= 3 {
        code().or_else(name)
    } else {
        name().filter(is_major).or_else(|| code().filter(is_major)).or_else(name).or_else(code)
    }
}

/// Codes with blanks between them or, as in older MARC records, with nothing.
fn run_of_codes(text: &str) -> Option<Vec<Language>> {
    let codes = text.split_whitespace().flat_map(|run| run.as_bytes().chunks(3));
    codes.map(|code| Language::from_639_2b(str::from_utf8(code).ok()?)).collect()
}

/// The major languages that a sentence names with a capital. Many of the others are spelt like common words.
fn in_sentence(text: &str) -> Vec<Language> {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let (mut found, mut rest) = (Vec::new(), &words[..]);
    while let Some(first) = rest.first() {
        let named = |length: usize| {
            let language = *BY_NAME.get(&rest.get(..length)?.join(" ").to_lowercase())?;
            (is_major(&language) || length > 1).then_some((length, language))
        };
        let longest = first.starts_with(char::is_uppercase).then(|| (1..=NAME_WORDS).rev().find_map(named)).flatten();
        rest = &rest[longest.map_or(1, |(length, _)| length)..];
        let is_other_thing =
            rest.first().is_some_and(|next| ["script", "alphabet", "America", "American"].contains(next));
        found.extend(longest.filter(|_| !is_other_thing).map(|(_, language)| language));
    }
    found
}

/// Whether a language is among the few hundred of ISO 639-2, which libraries use.
fn is_major(language: &Language) -> bool {
    language.to_639_2b().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_and_words_give_one_name() {
        for (text, names) in [
            ("eng", &["English"][..]),
            ("ENG", &["English"]),
            ("English.", &["English"]),
            ("english", &["English"]),
            ("en_US", &["English"]),
            ("fre", &["French"]),
            ("fra", &["French"]),
            ("Français", &["French"]),
            ("ger", &["German"]),
            ("scr", &["Croatian"]),
            ("gre", &["Greek"]),
            ("Greek, Modern (1453-)", &["Greek"]),
            ("English, Old (ca. 450-1100)", &["Old English"]),
            ("Spanish; Castilian", &["Spanish"]),
            ("Ga", &["Ga"]),
            ("ga", &["Irish"]),
            ("engfre", &["English", "French"]),
            ("en, de", &["English", "German"]),
            ("Even the notes are in Middle English and Welsh, in Latin script.", &["Middle English", "Welsh"]),
            ("Marram cant.", &["Marram cant"]),
            ("The language of these is not known.", &[]),
            ("und", &[]),
            ("zxx", &[]),
            ("|||", &[]),
        ] {
            assert_eq!(language(text), names, "{text}");
        }
    }

    #[test]
    fn a_code_stands_for_the_word_beside_it() {
        let data = crate::json::object(r#"{"languages":["Inglés","eng"],"language_codes":["eng","wel"]}"#).unwrap();
        assert_eq!(languages(&data), ["English", "Welsh"]);
    }
}

//! Finds the parts of a text that people also type with other breaks between words.

use std::ops::Range;

const PARTING_SIGNS: [char; 4] = ['\'', '’', '+', '#'];

/// Each such part with its other spelling: "dell arte" for "dell'arte", "US" for "U.S", "and" for "&" and "C" for "C++".
/// `words` are the places of the text's words.
pub fn respellings(text: &str, words: &[Range<usize>]) -> Vec<(Range<usize>, String)> {
    let is_initial = |word: &Range<usize>| word.len() == 1 && text.as_bytes()[word.start].is_ascii_alphabetic();
    let is_abbreviation = |before: &Range<usize>, after: &Range<usize>| match &text[before.end..after.start] {
        "." => is_initial(before) && is_initial(after),
        // "T. S. Eliot" has one run of initials, and "U.S. G.P.O." has two.
        ". " if is_initial(before) && is_initial(after) && !text[..before.start].ends_with('.') => text[after.end..]
            .strip_prefix('.')
            .map_or(after.end == text.len(), |rest| !rest.starts_with(char::is_alphabetic)),
        // Hebrew puts this mark before an abbreviation's last letter.
        "\"" => text[after.clone()].starts_with(|c| ('א'..='ת').contains(&c)),
        _ => false,
    };
    let (mut found, mut end) = (Vec::new(), 0);
    for run in words.chunk_by(is_abbreviation) {
        let range = run[0].start..run[run.len() - 1].end;
        if let Some(at) = text[end..range.start].bytes().position(|byte| byte == b'&') {
            found.push((end + at..end + at + 1, " and ".to_owned()));
        }
        end = range.end;
        let word = text[range.clone()].trim_end_matches(['\'', '’']);
        if run.len() > 1 {
            found.push((range, run.iter().map(|part| &text[part.clone()]).collect()));
        } else if word.contains(PARTING_SIGNS) {
            found.push((range, word.replace(PARTING_SIGNS, " ")));
        }
    }
    found
}

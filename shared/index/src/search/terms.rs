//! Reads what a person has typed: words, phrases in quotation marks, and the fields that narrow them.

use fonds_model::search::words::{folded, segments};
use fonds_model::search::{TextField, other_forms};

const QUOTES: [char; 4] = ['"', '“', '”', '„'];
const PREFIXES: [(&str, TextField); 3] =
    [("title:", TextField::TitleWords), ("author:", TextField::AuthorWords), ("subject:", TextField::SubjectWords)];

/// One word, or a run of words that must stand together.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub words: Vec<String>,
    /// The other forms that will do in place of a single word that is not in quotation marks.
    pub forms: Vec<String>,
    pub field: Option<TextField>,
}

/// Splits typed text at blanks and quotation marks, and gives the terms of each piece with the piece itself.
pub fn pieces(typed: &str) -> Vec<(&str, Vec<Term>)> {
    let (mut pieces, mut rest) = (Vec::new(), typed.trim_start());
    while !rest.is_empty() {
        let is_at_start = |(prefix, _): &&(&str, TextField)| {
            rest.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        };
        let prefixed =
            PREFIXES.iter().find(is_at_start).map(|&(prefix, field)| (field, rest[prefix.len()..].trim_start()));
        let (field, text) =
            prefixed.filter(|(_, text)| !text.is_empty()).map_or((None, rest), |(field, text)| (Some(field), text));
        // A quotation mark that is never closed is only punctuation.
        let quoted = text.strip_prefix(QUOTES).and_then(|inside| inside.split_once(QUOTES));
        let (piece, after) = quoted.unwrap_or_else(|| text.split_once(char::is_whitespace).unwrap_or((text, "")));
        pieces.push((piece, terms(piece, quoted.is_some(), field)));
        rest = after.trim_start();
    }
    pieces
}

fn terms(piece: &str, is_quoted: bool, field: Option<TextField>) -> Vec<Term> {
    let (mut terms, mut run_end): (Vec<Term>, _) = (Vec::new(), None);
    for segment in segments(piece) {
        let word = folded(&piece[segment.range.clone()]);
        let goes_on = is_quoted || (segment.is_unspaced && run_end == Some(segment.range.start));
        run_end = segment.is_unspaced.then_some(segment.range.end);
        match terms.last_mut() {
            _ if word.is_empty() => {}
            Some(term) if goes_on => term.words.push(word),
            _ => terms.push(Term {
                forms: if is_quoted { Vec::new() } else { other_forms(&word) },
                words: vec![word],
                field,
            }),
        }
    }
    terms
}

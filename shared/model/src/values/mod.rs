//! The normal forms of the values in a work's `data`, by which it is searched and faceted.
//!
//! They are functions of `data` alone, so native records get them as every reader's records do.

mod containers;
mod date_text;
mod headings;
mod identifiers;
pub mod key;
mod languages;
mod links;
mod texts;
mod years;

pub use containers::containers;
pub use date_text::{OPEN_END, years_in};
pub use headings::{contributors, genres, heading, roles, subjects};
pub use identifiers::{Identifier, IdentifierKind, identifiers};
pub use key::MACHINE_KEYS;
pub use languages::{language, languages};
pub use links::{Link, LinkRole, is_online, is_web_address, links};
pub use texts::{texts, texts_of};
pub use years::{span, year_range, years, years_in_title};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_gives_an_ordered_range_and_a_stable_heading() {
        let pieces = "1|9|19|1920|0|s|th| |-|–|—|/|.|,|[|(|)|?|u|é|İ|中|A|Co|bc|ad|century|late|i.e.|eng|_";
        let (pieces, mut random) = (Vec::from_iter(pieces.split('|')), fastrand::Rng::with_seed(1));
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(years_in(&text).is_none_or(|(first, last)| first <= last), "{text}");
            assert_eq!(heading(&heading(&text)), heading(&text), "{text}");
            assert!(language(&text).iter().all(|name| !name.is_empty()), "{text}");
        }
    }
}

//! The range of years that a work covers.

use super::date_text::years_in;
use super::key::YEAR_RANGES;
use super::texts::texts_of;
use crate::json::Object;

/// A work's first and last year: from its machine-readable ranges or, if it has none, from the text of its dates.
pub fn years(data: &Object) -> Option<(i32, i32)> {
    let ranges = texts_of(data, YEAR_RANGES);
    span(ranges.iter().filter_map(|range| parse_range(range)))
        .or_else(|| span(texts_of(data, "dates").iter().filter_map(|date| years_in(date))))
}

/// The years that end a component's title, as in "Lectures, 1948-1950, undated (2 folders)".
pub fn years_in_title(title: &str) -> Option<(i32, i32)> {
    let title = title.rsplit_once(" (").filter(|(_, note)| years_in(note).is_none()).map_or(title, |(title, _)| title);
    let mut parts = Vec::from_iter(title.split(',').map(str::trim));
    // The first part names the thing, as in "Room 2001", unless it starts with the date.
    parts.drain(..usize::from(!title.starts_with(|c: char| c.is_ascii_digit())));
    parts.pop_if(|part| ["undated", "n.d.", "n.d"].iter().any(|none| part.eq_ignore_ascii_case(none)));
    let date = |part: &str| years_in(part).filter(|(first, _)| *first >= 1000 && part.split(' ').count() <= 4);
    span(parts.into_iter().rev().map_while(date))
}

/// The least range that holds all of these.
pub fn span(ranges: impl IntoIterator<Item = (i32, i32)>) -> Option<(i32, i32)> {
    ranges.into_iter().reduce(|all, range| (all.0.min(range.0), all.1.max(range.1)))
}

/// Writes a range as `year_ranges` holds it.
pub fn year_range((first, last): (i32, i32)) -> String {
    if first == last { first.to_string() } else { format!("{first}/{last}") }
}

fn parse_range(text: &str) -> Option<(i32, i32)> {
    let (first, last) = text.split_once('/').unwrap_or((text, text));
    let (first, last): (i32, i32) = (first.parse().ok()?, last.parse().ok()?);
    Some((first.min(last), first.max(last)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_title_gives_only_the_years_at_its_end() {
        for (title, expected) in [
            ("Lectures, 1948-1950, 1961, undated (2 folders)", Some((1948, 1961))),
            ("1948 Jan.-Mar.", Some((1948, 1948))),
            ("Letter, May 3, 1901", Some((1901, 1901))),
            ("Room 2001", None),
            ("Orrel, Una, 1820-1890, portraits", None),
            ("Case, 850", None),
        ] {
            assert_eq!(super::years_in_title(title), expected, "{title}");
        }
    }

    #[test]
    fn ranges_outrank_text_and_a_merged_work_spans_its_members() {
        for (data, expected) in [
            (r#"{"dates":["1378"],"year_ranges":["1999","-30/14"]}"#, Some((-30, 1999))),
            (r#"{"dates":[1905,{"label":"1920s"},"undated"]}"#, Some((1905, 1929))),
            (r#"{"dates":"undated","year_ranges":["soon"]}"#, None),
        ] {
            assert_eq!(super::years(&crate::json::object(data).unwrap()), expected, "{data}");
        }
    }
}

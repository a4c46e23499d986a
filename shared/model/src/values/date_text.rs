//! Finds the years in a date that was written for people.

use std::ops::RangeInclusive;

/// The last year of a range that has not ended, as MARC writes it.
pub const OPEN_END: i32 = 9999;
/// Other numbers of four digits are counts, or years of another calendar.
const LIKELY_YEARS: RangeInclusive<i32> = 1000..=2100;
/// A year in brackets that is this far from the one before it converts that one from another calendar.
const CALENDAR_GAP: i32 = 500;
const DASHES: [char; 5] = ['-', '‐', '–', '—', '−'];
const ORDINALS: [&str; 12] = [
    "tenth",
    "eleventh",
    "twelfth",
    "thirteenth",
    "fourteenth",
    "fifteenth",
    "sixteenth",
    "seventeenth",
    "eighteenth",
    "nineteenth",
    "twentieth",
    "twenty-first",
];

/// The first and last year that a date names, such as "1920s", "c1983" or "19th century". Years BC are negative.
pub fn years_in(text: &str) -> Option<(i32, i32)> {
    let mut text = text.trim().replace('\u{a0}', " ");
    text.make_ascii_lowercase();
    let date = Date::new(&text);
    let mut ranges: Vec<(i32, i32)> = date.spelt_centuries().collect();
    let mut at = 0;
    while let Some(offset) = text.as_bytes()[at..].iter().position(u8::is_ascii_digit) {
        let start = at + offset;
        at = start + leading_digits(&text[start..]).len();
        let Some(range) = date.number(start, at) else { continue };
        let before = &text[..start];
        let converts = |last: &mut (i32, i32)| before.ends_with('[') && (range.0 - last.0).abs() > CALENDAR_GAP;
        ranges.pop_if(|last| before.trim_end().ends_with("i.e.") || converts(last));
        ranges.push(range);
    }
    super::span(ranges)
}

/// A date's text in lower case, and where it has the words that change the meaning of the numbers before them.
struct Date<'a> {
    text: &'a str,
    century_at: Option<usize>,
    bc_at: Option<usize>,
    names_era: bool,
}

impl<'a> Date<'a> {
    fn new(text: &'a str) -> Self {
        let last = |words: &[&str]| words.iter().filter_map(|word| last_word(text, word)).max();
        let bc_at = last(&["bc", "bce", "b.c"]);
        Self {
            text,
            century_at: last(&["century", "centuries", "cent"]).or_else(|| text.rfind("th c.")),
            bc_at,
            names_era: bc_at.is_some() || last(&["ad", "a.d", "ce", "c.e"]).is_some(),
        }
    }

    fn spelt_centuries(&self) -> impl Iterator<Item = (i32, i32)> {
        let before_century = &self.text[..self.century_at.unwrap_or(0)];
        let century = move |(word, number)| Some(self.century(number, last_word(before_century, word)?));
        ORDINALS.into_iter().zip(10..).filter_map(century)
    }

    fn century(&self, number: i32, at: usize) -> (i32, i32) {
        let first = if self.bc_at > Some(at) { -number * 100 } else { (number - 1) * 100 };
        part_of(first, 100, &self.text[..at])
    }

    /// The years that the digits from `start` to `end` stand for, if any.
    fn number(&self, start: usize, end: usize) -> Option<(i32, i32)> {
        let (before, after) = (&self.text[..start], &self.text[end..]);
        let (number, digits): (i32, _) = (self.text[start..end].parse().ok()?, end - start);
        if ["no", "nos", "vol", "v", "box", "p", "pp"].contains(&word_before(before)) && !before.ends_with(" p") {
            return None;
        }
        if ["st", "nd", "rd", "th"].iter().any(|suffix| after.starts_with(suffix)) {
            return (self.century_at >= Some(end) && (1..=21).contains(&number)).then(|| self.century(number, start));
        }
        let unknown_digits = after.bytes().take_while(|byte| b"-ux?_".contains(byte)).count();
        let is_masked = digits + unknown_digits >= 4
            && !after[unknown_digits..].starts_with(char::is_alphanumeric)
            && !before.ends_with(['-', '/']);
        match digits {
            1..=5 if self.bc_at >= Some(end) => Some((-number, -number)),
            2 | 3 if is_masked => {
                let length = if digits == 2 { 100 } else { 10 };
                LIKELY_YEARS.contains(&(number * length)).then(|| (number * length, (number + 1) * length - 1))
            }
            1 | 2 if self.names_era && !self.text[end..].starts_with(',') && is_beside_era(before, after) => {
                Some((number, number))
            }
            3 if self.names_era || digits == self.text.len() => Some((number, number)),
            4 if LIKELY_YEARS.contains(&number) => Some(from_year(number, before, after)),
            // ISO 8601 pads an early year.
            4 if (1..1000).contains(&number) && before.is_empty() => Some((number, number)),
            8 if LIKELY_YEARS.contains(&(number / 10_000)) && number / 100 % 100 <= 12 && number % 100 <= 31 => {
                Some((number / 10_000, number / 10_000))
            }
            _ => None,
        }
    }
}

/// The range that starts at a year of four digits: the year, its decade, or a range whose end is short or open.
fn from_year(year: i32, before: &str, after: &str) -> (i32, i32) {
    let plural = after.trim_start_matches(['\'', '’']).strip_prefix('s');
    if year % 10 == 0 && plural.is_some_and(|rest| !rest.starts_with(char::is_alphabetic)) {
        // "1800s" is a century, but "1900s" and "2000s" are mostly decades.
        let (first, last) = part_of(year, if year % 100 == 0 && year < 1900 { 100 } else { 10 }, before);
        let short_end = plural.and_then(|rest| rest.strip_prefix(DASHES)).and_then(|rest| completed(year, rest));
        return (first, short_end.map_or(last, |end| end.max(last)));
    }
    let after = after.trim_start_matches([' ', ')', ']', '?']);
    let rest = after.trim_start_matches(DASHES);
    let ending = rest.trim_matches([' ', '.', ')', ']', '>']);
    if (rest.len() < after.len() && ending.is_empty())
        || ["present", "ongoing", "current", "date"].contains(&ending.trim_start_matches("to "))
    {
        return (year, OPEN_END);
    }
    let short_end = if rest.len() < after.len() { Some(rest) } else { after.strip_prefix('/') };
    (year, short_end.and_then(|rest| completed(year, rest)).unwrap_or(year))
}

/// The year that ends a range such as "1924-25". A month, as in "1901-09", and a day, as in "1901-15 May", are not one.
fn completed(year: i32, rest: &str) -> Option<i32> {
    let digits = leading_digits(rest);
    let (number, after): (i32, _) = (digits.parse().ok()?, &rest[digits.len()..]);
    let goes_on =
        after.starts_with(['-', '/']) || after.trim_start_matches([' ', '.']).starts_with(char::is_alphanumeric);
    let last = match digits.len() {
        1 if !goes_on => year / 10 * 10 + number,
        2 if number > 31 || after == "s" || (number > 12 && !goes_on) => year / 100 * 100 + number,
        _ => return None,
    };
    (last > year).then_some(if number % 10 == 0 && after.starts_with('s') { last + 9 } else { last })
}

/// A decade or century, or the part of it that the word before it names.
fn part_of(first: i32, length: i32, before: &str) -> (i32, i32) {
    let (from, to) = match word_before(before) {
        "early" => (0, 4),
        "mid" => (3, 8),
        "late" => (5, 10),
        _ => (0, 10),
    };
    (first + from * length / 10, first + to * length / 10 - 1)
}

fn is_beside_era(before: &str, after: &str) -> bool {
    let after = after.trim_start();
    ["ad", "d"].contains(&word_before(before)) || ["ad", "a.d", "ce", "c.e"].iter().any(|era| after.starts_with(era))
}

fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}

fn word_before(text: &str) -> &str {
    let text = text.trim_end_matches([' ', '.', '-']);
    &text[text.trim_end_matches(char::is_alphabetic).len()..]
}

/// Where the text last has this as a whole word.
fn last_word(text: &str, word: &str) -> Option<usize> {
    let is_whole = |&at: &usize| {
        !text[..at].ends_with(char::is_alphabetic) && !text[at + word.len()..].starts_with(char::is_alphabetic)
    };
    let starts = memchr::memrchr_iter(word.as_bytes()[0], text.as_bytes());
    starts.filter(|&at| text[at..].starts_with(word)).find(is_whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_give_their_years() {
        for (text, first, last) in [
            ("1920s", 1920, 1929),
            ("late\u{a0}1970's", 1975, 1979),
            ("1800s", 1800, 1899),
            ("1950s-60s", 1950, 1969),
            ("1920s–30s", 1920, 1939),
            ("1950s-1960s", 1950, 1969),
            ("c1983", 1983, 1983),
            ("©1983, p1984", 1983, 1984),
            ("ca. 1900", 1900, 1900),
            ("1924-2015 (bulk 1956-2010)", 1924, 2015),
            ("19th century", 1800, 1899),
            ("18th-19th centuries", 1700, 1899),
            ("Late nineteenth century", 1850, 1899),
            ("5th century B.C.", -500, -401),
            ("300-200 BCE", -300, -200),
            ("30 BC - AD 14", -30, 14),
            ("[192-?]", 1920, 1929),
            ("19uu", 1900, 1999),
            ("1924–25", 1924, 1925),
            ("1901-09", 1901, 1901),
            ("1901-09-30T10:00:00Z", 1901, 1901),
            ("3 May 1901-15 June 1901", 1901, 1901),
            ("May 1st, 1944", 1944, 1944),
            ("19440501", 1944, 1944),
            ("1905 [i.e. 1950]", 1950, 1950),
            ("1378 [1999]", 1999, 1999),
            ("5759 [1998 or 1999]", 1998, 1999),
            ("Vol. 12, no. 1024 (Jan. 1950)-", 1950, OPEN_END),
            ("2013 to present", 2013, OPEN_END),
            ("1979, undated", 1979, 1979),
            ("850", 850, 850),
        ] {
            assert_eq!(years_in(text), Some((first, last)), "{text}");
        }
    }

    #[test]
    fn other_text_gives_none() {
        for text in ["undated", "n.d.", "", "July 15", "5/12/44", "0000", "9999", "99999999999999", "2nd ed.", "é–"]
        {
            assert_eq!(years_in(text), None, "{text}");
        }
    }
}

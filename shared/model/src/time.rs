//! Reads and writes times, which are held as microseconds since 1970, UTC.

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat};

/// A time in microseconds since 1970 (UTC), or a length of time in microseconds.
pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;
pub const DAY: Micros = 86_400 * SECOND;

/// Reads RFC 3339 and its unambiguous relatives. A time with no zone is UTC.
pub fn parse(text: &str) -> Option<Micros> {
    const ZONED: [&str; 2] = ["%Y-%m-%d %H:%M:%S%.f %#z", "%Y-%m-%d %H:%M %#z"];
    const ZONELESS: [&str; 2] = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"];
    const DATES: [&str; 5] = ["%Y-%m-%d", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"];

    let text = text.trim();
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(time.timestamp_micros());
    }
    // `format` gives a year before 0 or after 9999 a sign.
    if text.starts_with(['+', '-']) {
        return text.parse::<DateTime<chrono::Utc>>().ok().map(|time| time.timestamp_micros());
    }
    // Without a four-digit year, 01-02-03 could be any of three dates.
    text.split(|c: char| !c.is_ascii_digit()).find(|run| run.len() == 4)?;
    let spaced = text.replace('/', "-").replacen('T', " ", usize::from(text.contains(':')));
    let zoned = |format| DateTime::parse_from_str(&spaced, format).ok().map(|t| t.naive_utc());
    let zoneless = |format| NaiveDateTime::parse_from_str(&spaced, format).ok();
    let date = |format| NaiveDate::parse_from_str(&spaced, format).ok()?.and_hms_opt(0, 0, 0);
    let time = (ZONED.into_iter().find_map(zoned))
        .or_else(|| ZONELESS.into_iter().find_map(zoneless))
        .or_else(|| DATES.into_iter().find_map(date))?;
    Some(time.and_utc().timestamp_micros())
}

/// Writes a time as RFC 3339, in UTC.
pub fn format(time: Micros) -> String {
    DateTime::from_timestamp_micros(time).unwrap_or_default().to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unambiguous_spellings_agree() {
        for text in [
            "2024-02-01",
            "2024/02/01",
            "1 February 2024",
            "01-Feb-2024",
            "Feb 1, 2024",
            "2024-02-01 00:00",
            "2024-02-01T00:00:00",
            "2024-02-01T01:00:00+0100",
        ] {
            assert_eq!(parse(text).map(format).as_deref(), Some("2024-02-01T00:00:00Z"), "{text}");
        }
    }

    #[test]
    fn the_first_and_last_times_read_back() {
        for text in ["9999-12-31T23:59:59-05:00", "0000-01-01T00:00:00+05:00", "2016-12-31T23:59:60Z"] {
            let time = parse(text).unwrap();
            assert_eq!(parse(&format(time)), Some(time), "{text}");
        }
    }

    #[test]
    fn ambiguous_spellings_are_refused() {
        for text in ["01/02/2024", "01-02-03", "1.2.2024", "45323", "soon"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}

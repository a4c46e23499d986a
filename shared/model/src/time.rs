//! Reads and writes times, which are held as microseconds since 1970, UTC.

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat};

/// A time in microseconds since 1970 (UTC), or a length of time in microseconds.
pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;
pub const DAY: Micros = 86_400 * SECOND;

/// Reads RFC 3339 and its unambiguous relatives. A time with no zone is UTC.
pub fn parse(text: &str) -> Option<Micros> {
    read(text).ok()
}

/// Like `parse`, but says why a text is refused.
pub fn read(text: &str) -> Result<Micros, String> {
    const ADVICE: &str = "write it like 2024-02-01T09:30:00Z";
    let readings = match with_year_first(text.trim()) {
        Some(texts) => texts.map(|text| one_reading(&text)),
        None => [one_reading(text), None],
    };
    match readings {
        [Some(first), Some(second)] if first != second => {
            Err(format!("{text:?} could be {:.10} or {:.10}; {ADVICE}", format(first), format(second)))
        }
        [first, second] => first.or(second).ok_or_else(|| format!("{text:?} is not a date or time; {ADVICE}")),
    }
}

/// Rewrites a text that starts like 15/02/2024, once as if its day came first and once as if its month did.
fn with_year_first(text: &str) -> Option<[String; 2]> {
    let mut parts = text.splitn(3, ['/', '.', '-']);
    let (first, second, rest) = (parts.next()?, parts.next()?, parts.next()?);
    let (year, time) = rest.split_at_checked(4)?;
    let is_number = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    (first.len() <= 2 && second.len() <= 2 && [first, second, year].iter().all(is_number))
        .then(|| [(second, first), (first, second)].map(|(month, day)| format!("{year}-{month:0>2}-{day:0>2}{time}")))
}

/// Reads a time that starts with its year, or names its month.
fn one_reading(text: &str) -> Option<Micros> {
    const ZONED: [&str; 2] = ["%Y-%m-%d %H:%M:%S%.f %#z", "%Y-%m-%d %H:%M %#z"];
    const ZONELESS: [&str; 4] = ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p"];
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
    fn a_date_with_its_year_last_is_read_if_it_can_mean_only_one_day() {
        for (text, time) in [
            ("15/02/2024", "2024-02-15T00:00:00Z"),
            ("2/15/2024 9:30 PM", "2024-02-15T21:30:00Z"),
            ("15.2.2024 09:30:00", "2024-02-15T09:30:00Z"),
            ("02-02-2024", "2024-02-02T00:00:00Z"),
        ] {
            assert_eq!(read(text).map(format).as_deref(), Ok(time));
        }
        assert!(read("01/02/2024").unwrap_err().contains("could be 2024-02-01 or 2024-01-02"));
        for text in ["30/02/2024", "15/02/24", "15/02/20245"] {
            assert!(read(text).unwrap_err().contains("is not a date"), "{text}");
        }
    }

    #[test]
    fn ambiguous_spellings_are_refused() {
        for text in ["01/02/2024", "01-02-03", "1.2.2024", "45323", "soon"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}

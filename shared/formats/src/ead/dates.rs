//! A unit's dates, as text and as years.

use fonds_model::values::{OPEN_END, span};

use super::text::{hashed_line, is_internal};
use super::unit::Description;
use crate::draft::tidy;
use crate::xml::Element;

/// Adds a `unitdate`, `datesingle` or `daterange` under this key.
pub fn add(description: &mut Description, key: &str, element: &Element) {
    let (text, years) = match element.name.as_str() {
        "unitdate" => (text_or_attribute(element, "normal"), years(element.attribute("normal"))),
        "daterange" => {
            let ends = ["fromdate", "todate"].map(|end| element.child(end).filter(|end| !is_internal(end)));
            let [from, to] = ends.map(|end| end.map(|end| text_or_attribute(end, "standarddate")).unwrap_or_default());
            let years = ends.map(|end| end.and_then(standard_years));
            // An end that is only text must not be lost from the range.
            description.has_text_dates |=
                years[0].is_none() && !from.is_empty() || years[1].is_none() && !to.is_empty();
            (if from == to { from } else { format!("{from}-{to}") }, span(years.into_iter().flatten()))
        }
        _ => (text_or_attribute(element, "standarddate"), standard_years(element)),
    };
    description.has_text_dates |= years.is_none();
    description.years = span(description.years.into_iter().chain(years));
    description.add(key, text);
}

fn text_or_attribute(element: &Element, name: &str) -> String {
    Some(hashed_line(element)).filter(|text| !text.is_empty()).unwrap_or_else(|| tidy(element.attribute(name)))
}

fn standard_years(element: &Element) -> Option<(i32, i32)> {
    span(["standarddate", "notbefore", "notafter"].into_iter().filter_map(|name| years(element.attribute(name))))
}

/// The years of an ISO 8601 date or range. Exporters write year 0 for "unknown", and some join years with a hyphen.
fn years(normal: &str) -> Option<(i32, i32)> {
    let of_date = |date: &str| {
        let (sign, date) = date.strip_prefix('-').map_or((1, date), |date| (-1, date));
        let years = date.split('-').map(str::trim).filter_map(|part| part.get(..4)?.parse::<i32>().ok());
        // After a time, four digits are the offset of its zone.
        let years = years.enumerate().filter(|&(at, year)| year > 0 && (at == 0 || !date.contains('T')));
        span(years.map(|(_, year)| (sign * year, sign * year)))
    };
    span(normal.split('/').map(str::trim).filter_map(of_date)).filter(|&(first, _)| first != OPEN_END)
}

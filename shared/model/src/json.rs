//! JSON handled as text, so that no number is ever rounded.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Why JSON text could not be read or put in canonical form.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("it is nested more than {} levels deep", crate::limits::JSON_DEPTH)]
    TooDeep,
    #[error("{0}")]
    Syntax(#[from] serde_json::Error),
}

/// A string that is copied only if it has escapes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl std::borrow::Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// A JSON object with its keys sorted and its values left as unparsed text.
pub type Object<'a> = BTreeMap<Text<'a>, &'a RawValue>;

/// Splits a JSON object into its keys and their unparsed values.
pub fn object(json: &str) -> serde_json::Result<Object<'_>> {
    serde_json::from_str(json)
}

/// Splits a JSON list into its unparsed items.
pub fn list(json: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::from_str(json)
}

/// Whether a value is null or the empty string, both of which count as absent.
pub fn is_absent(value: &RawValue) -> bool {
    matches!(value.get(), "null" | "\"\"")
}

/// Appends text as a JSON string, with its quotes and escapes.
pub fn push_string(out: &mut String, text: &str) {
    if text.bytes().fold(false, |found, b| found | (b < b' ') | (b == b'"') | (b == b'\\')) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Writes values in one spelling: no blanks, keys sorted, the fewest escapes.
#[derive(Clone, Copy)]
pub enum Canonical {
    /// For storing: each number keeps the spelling that it came in.
    NumbersAsWritten,
    /// For comparing: 1, 1.0 and 10e-1 come out alike.
    NumbersByValue,
}

impl Canonical {
    /// Appends a JSON value in canonical form. `depth` is how many objects and lists already enclose it.
    pub fn push(self, out: &mut String, json: &str, depth: usize) -> Result<(), JsonError> {
        match json.bytes().next().unwrap_or_default() {
            b'{' | b'[' if depth >= crate::limits::JSON_DEPTH => return Err(JsonError::TooDeep),
            b'{' => self.push_object(out, &object(json)?, depth)?,
            b'[' if is_compact_list_of_text(json) => out.push_str(json),
            b'[' => {
                out.push('[');
                for (index, item) in list(json)?.into_iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    self.push(out, item.get(), depth + 1)?;
                }
                out.push(']');
            }
            b'"' if json.contains('\\') => push_string(out, &serde_json::from_str::<String>(json)?),
            b'-' | b'0'..=b'9' if matches!(self, Self::NumbersByValue) => out.push_str(&number_by_value(json)),
            _ => out.push_str(json),
        }
        Ok(())
    }

    pub fn push_object(self, out: &mut String, object: &Object, depth: usize) -> Result<(), JsonError> {
        out.push('{');
        for (index, (key, value)) in object.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            push_string(out, &key.0);
            out.push(':');
            self.push(out, value.get(), depth + 1)?;
        }
        out.push('}');
        Ok(())
    }
}

/// Whether valid JSON is a list of strings with no blank between them and no escape, as most lists are.
fn is_compact_list_of_text(json: &str) -> bool {
    let mut marks = memchr::memchr2_iter(b'"', b'\\', json.as_bytes());
    let mut next = 1;
    while let (Some(open), Some(close)) = (marks.next(), marks.next()) {
        if open != next || json.as_bytes()[close] != b'"' {
            return false;
        }
        next = close + 2;
    }
    next == json.len()
}

/// Returns text that is the same for equal JSON values, however they are spelled.
pub fn comparable(json: &str) -> Result<String, JsonError> {
    let mut out = String::with_capacity(json.len());
    Canonical::NumbersByValue.push(&mut out, json.trim(), 0)?;
    Ok(out)
}

fn number_by_value(number: &str) -> String {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else { return number.to_owned() };
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let significant = digits.trim_end_matches('0');
    let exponent = i64::from(exponent) + whole.len() as i64 - significant.len() as i64;
    match significant.trim_start_matches('0') {
        "" => "0".to_owned(),
        significant => format!("{sign}{significant}e{exponent}"),
    }
}

/// Returns the searchable text of compact JSON: every string and number but no key, each followed by a blank.
pub fn words(json: &str) -> serde_json::Result<String> {
    let (bytes, mut out) = (json.as_bytes(), String::with_capacity(json.len()));
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => {
                while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
                    at += offset + 1;
                    if bytes[at - 1] == b'"' {
                        if bytes.get(at) != Some(&b':') {
                            out.extend([&json[start + 1..at - 1], " "]);
                        }
                        break;
                    }
                    at += 1;
                }
            }
            b'-' | b'0'..=b'9' => {
                at += bytes[at..].iter().take_while(|b| !matches!(b, b',' | b']' | b'}')).count();
                out.extend([&json[start..at], " "]);
            }
            _ => {}
        }
    }
    if out.contains('\\') { serde_json::from_str(&format!("\"{out}\"")) } else { Ok(out) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_compare_equal() {
        let same = |a, b| comparable(a).unwrap() == comparable(b).unwrap();
        assert!(same(r#"{"b": [1.0, -0], "a": "\u00e9"}"#, r#"{"a":"é","b":[10e-1,0]}"#));
        assert!(same("1200", "1.2E+3"));
        assert!(!same("12345678901234567890123", "12345678901234567890124"));
        assert!(!same("1", "true"));
        for untidy in [r#"[ "a","b"]"#, r#"["a", "b"]"#, r#"["a" ,"b"]"#, r#"["a","b" ]"#, r#"["a","\u0062"]"#] {
            assert!(same(untidy, r#"["a","b"]"#), "{untidy}");
        }
        assert!(same(r#"["a",1.0]"#, r#"["a",1]"#) && same(r#"[{"b":"","a":""}]"#, r#"[{"a":"","b":""}]"#));
        assert!(!same("1", "\"1\""));
    }

    #[test]
    fn words_leave_out_keys() {
        let out = words(r#"{"a":["x\"y\\",{"b":-1.5}],"c":true,"d":"é"}"#).unwrap();
        assert_eq!(out, r#"x"y\ -1.5 é "#);
    }
}

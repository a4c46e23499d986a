//! Expands XML entity references. Nothing is ever fetched, so a reference that cannot be resolved stays as written.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use fonds_model::limits::RECORD_BYTES;
use quick_xml::escape::resolve_html5_entity;
use regex::Regex;

use crate::budget::Budget;

const NAME_BYTES: usize = 64;
/// What a file's own entities may add to it, as a multiple of its size.
const EXPANSION_RATIO: u64 = 100;
const RATIO_APPLIES_FROM: u64 = 1 << 20;

/// The entities that a file declares, with limits on how much they may expand it.
pub struct Entities<'a> {
    declared: HashMap<String, String>,
    budget: &'a Budget,
}

impl<'input> Entities<'input> {
    pub fn new(budget: &'input Budget) -> Self {
        Self { declared: HashMap::new(), budget }
    }

    /// Reads the entities in a DOCTYPE. Each value is expanded once, using only earlier ones, so none can recurse.
    pub fn declare(&mut self, doctype: &str, line: u64) -> Result<()> {
        static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            let declaration = r#"(?s)<!--.*?-->|<!ENTITY\s+([^\s%]+)\s+(?:"([^"]*)"|'([^']*)')"#;
            [declaration, "<[^>]*>", r"<c\d*[\s>]|audience\s*="].map(|pattern| Regex::new(pattern).expect("valid"))
        });
        let [declaration, tag, structure] = &*PATTERNS;
        self.declared.clear();
        let mut total = 0;
        for found in declaration.captures_iter(doctype) {
            let (Some(name), Some(value)) = (found.get(1), found.get(2).or(found.get(3))) else { continue };
            // Tags in a value are dropped, so skip an entity where that would lose a component or publish an internal
            // note.
            if structure.is_match(value.as_str()) {
                continue;
            }
            let value = self.expand(&tag.replace_all(value.as_str(), " "), line)?.into_owned();
            total += value.len();
            ensure_fits(total, line)?;
            self.declared.entry(name.as_str().to_owned()).or_insert(value);
        }
        Ok(())
    }

    pub fn expand<'a>(&mut self, text: &'a str, line: u64) -> Result<Cow<'a, str>> {
        let Some((start, rest)) = text.split_once('&') else { return Ok(text.into()) };
        let mut out = start.to_owned();
        for part in rest.split('&') {
            match reference(part) {
                Some((name, rest)) if let Some(value) = self.declared.get(name) => {
                    let Budget { entity_bytes, file_bytes, .. } = self.budget;
                    entity_bytes.update(|added| added + value.len() as u64);
                    ensure!(
                        entity_bytes.get() <= RATIO_APPLIES_FROM.max(file_bytes.get() * EXPANSION_RATIO),
                        "line {line}: entities expand the file to more than {EXPANSION_RATIO} times its size; {ADVICE}"
                    );
                    ensure_fits(out.len() + value.len(), line)?;
                    out.extend([value, rest]);
                }
                Some((name, rest)) if let Some(value) = predefined(name) => out.extend([&value, rest]),
                _ => out.extend(["&", part]),
            }
        }
        Ok(out.into())
    }
}

const ADVICE: &str = "if it really is a catalogue, write their text out in full";

/// Bounds what is held at once: a DOCTYPE's values together, or one run of text.
fn ensure_fits(bytes: usize, line: u64) -> Result<()> {
    ensure!(bytes <= RECORD_BYTES, "line {line}: entities expand to over {} MiB here; {ADVICE}", RECORD_BYTES >> 20);
    Ok(())
}

fn predefined(name: &str) -> Option<Cow<'static, str>> {
    let Some(number) = name.strip_prefix('#') else {
        // DTDs that are not fetched define the ISO names, which HTML has too.
        return resolve_html5_entity(name).map(Cow::Borrowed);
    };
    let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
    Some(char::from_u32(u32::from_str_radix(digits, radix).ok()?)?.to_string().into())
}

/// The name in what follows an ampersand, and the text after it.
fn reference(text: &str) -> Option<(&str, &str)> {
    let end = text.bytes().take(NAME_BYTES).position(|byte| byte == b';')?;
    Some((&text[..end], &text[end + 1..]))
}

//! Merges the `data` of a work's members.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::config::{FieldRule, MergeConfig};
use crate::json::{self, JsonError, Text};

/// The merged value of one key of `data`, and the members that it came from.
pub struct Field<'a> {
    /// The positions, in rank order, of the members that contributed to the value.
    pub givers: Vec<usize>,
    first: &'a str,
    appended: Vec<&'a str>,
    seen: Option<HashSet<String>>,
}

impl<'a> Field<'a> {
    fn append(&mut self, giver: usize, value: &'a str) -> Result<(), JsonError> {
        let items = |value: &'a str| -> Result<Vec<&'a str>, JsonError> {
            Ok(if value.starts_with('[') {
                json::list(value)?.into_iter().map(|item| item.get()).collect()
            } else {
                vec![value]
            })
        };
        let seen = match &mut self.seen {
            Some(seen) => seen,
            unread => unread.insert(items(self.first)?.into_iter().map(json::comparable).collect::<Result<_, _>>()?),
        };
        let before = self.appended.len();
        for item in items(value)? {
            if seen.insert(json::comparable(item)?) {
                self.appended.push(item);
            }
        }
        if self.appended.len() > before {
            self.givers.push(giver);
        }
        Ok(())
    }
}

/// Merges `data` key by key. `members` holds each member's canonical `data`, in rank order.
pub fn fields<'a>(members: &[&'a str], config: &MergeConfig) -> Result<BTreeMap<Text<'a>, Field<'a>>, JsonError> {
    let mut fields: BTreeMap<Text, Field> = BTreeMap::new();
    for (position, data) in members.iter().enumerate().filter(|(_, data)| !data.is_empty()) {
        for (key, value) in json::object(data)? {
            match (fields.get_mut(&key), config.merge.get(&*key.0)) {
                (None, Some(FieldRule::Target)) if position > 0 => {}
                (None, _) => {
                    fields.insert(
                        key,
                        Field { givers: vec![position], first: value.get(), appended: Vec::new(), seen: None },
                    );
                }
                (Some(field), None) if field.first.starts_with('[') && field.first != value.get() => {
                    field.append(position, value.get())?
                }
                (Some(_), _) => {}
            }
        }
    }
    Ok(fields)
}

/// Returns the work's merged `data` as a JSON object, or an empty string if it has none.
pub fn data(members: &[&str], config: &MergeConfig) -> Result<String, JsonError> {
    let mut out = String::with_capacity(members.iter().map(|data| data.len()).sum());
    for (key, field) in fields(members, config)? {
        out.push(if out.is_empty() { '{' } else { ',' });
        json::push_string(&mut out, &key.0);
        out.extend([":", field.first]);
        if !field.appended.is_empty() {
            out.pop();
            out.extend([if field.first == "[]" { "" } else { "," }, &field.appended.join(","), "]"]);
        }
    }
    if !out.is_empty() {
        out.push('}');
    }
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_gain_what_they_lack() {
        let members = [r#"{"a":[1,1],"b":"x","e":[]}"#, "", r#"{"a":[1.0,2,2],"b":["y"],"c":3,"e":4}"#, r#"{"a":"z"}"#];
        assert_eq!(data(&members, &MergeConfig::default()).unwrap(), r#"{"a":[1,1,2,"z"],"b":"x","c":3,"e":[4]}"#);

        let merge = [
            ("a".to_owned(), FieldRule::First),
            ("c".to_owned(), FieldRule::Target),
            ("e".to_owned(), FieldRule::Target),
        ]
        .into();
        assert_eq!(
            data(&members, &MergeConfig { merge, ..Default::default() }).unwrap(),
            r#"{"a":[1,1],"b":"x","e":[]}"#
        );
    }
}

//! MARC's XML form.

use super::{Field, LEADER, Record, convert};
use crate::xml::{Element, Parser};
use crate::{Context, Item};

pub fn is_field(element: &Element) -> bool {
    matches!(element.name.as_str(), "leader" | "controlfield" | "datafield")
}

/// Reads the rest of the `record` element that starts on `line`.
pub fn read(parser: &mut Parser, line: u64, context: Context) -> anyhow::Result<Item> {
    let element = parser.content(Element::default())?;
    let record = Record::new(element.elements().filter_map(field).collect());
    Ok(match parser.take_damage() {
        // Misplaced tags may have moved a staff note into a public field, so the reject shows only the id.
        Some(fault) => record.rejected(line, fault),
        None => convert::item(line, &record, context),
    })
}

fn field(element: &Element) -> Option<Field<'_>> {
    if element.name == "leader" {
        // A leader may start with five blanks in place of its length, so it is trimmed only if it is indented.
        let text = element.raw_text();
        return Some(Field::control(LEADER, if text.contains('\n') { text.trim().to_owned().into() } else { text }));
    }
    let tag = element.attribute("tag").as_bytes().try_into().ok()?;
    if element.name == "controlfield" {
        return Some(Field::control(tag, element.raw_text()));
    }
    let byte = |element: &Element, name| element.attribute(name).bytes().next().unwrap_or(b' ');
    let subfields = element.elements().map(|subfield| (byte(subfield, "code"), subfield.raw_text())).collect();
    Some(Field { tag, indicators: [byte(element, "ind1"), byte(element, "ind2")], subfields })
}

//! Carries a box forward, in a finding aid that names each box only at its first folder.

use super::unit::Unit;

/// The box that is in force at some point of a finding aid.
#[derive(Default)]
pub struct CurrentBox {
    container: Option<String>,
    /// Whether the box was named with a folder. Then a unit with no folder of its own is not in it.
    has_folders: bool,
}

impl CurrentBox {
    /// Moves on to the next unit. Returns the box that it is in, if it does not name one.
    pub fn advance(&mut self, unit: &Unit) -> Option<&str> {
        let has_kind = |kind| unit.values("containers").any(|container| number(container, kind).is_some());
        let is_in_a_box =
            |container: &str| ["box", "folder", "reel"].iter().any(|kind| number(container, kind).is_some());
        let named = last_box(unit);
        // After any of these, the box of what follows is not known, or must not be told.
        let is_break = unit.depth == 0
            || unit.description.has_hidden_container
            || !unit.values("containers").all(is_in_a_box)
            || (named.is_some() && unit.is_internal)
            || (named.is_none() && unit.depth == 1 && unit.has_components);
        if is_break {
            self.container = None;
        } else if let Some(named) = named {
            *self = Self { container: box_at_end(named, unit.has_components), has_folders: has_kind("folder") };
        } else if !unit.has_components
            && !unit.description.is_cross_reference
            && (!self.has_folders || has_kind("folder"))
        {
            return self.container.as_deref();
        }
        None
    }
}

/// Counts the signs that a finding aid names each box only once.
#[derive(Default)]
pub struct Survey {
    current: CurrentBox,
    /// The box that was last named by a unit with no components.
    last_named: String,
    /// The units that name a box, and how many of those go back to a box that is not new.
    named: u64,
    not_new: u64,
    /// The units with no components that would be given a box, and those that would be left with no container.
    carried: u64,
    unplaced: u64,
    has_exporter_keys: bool,
}

impl Survey {
    pub fn note(&mut self, unit: &Unit) {
        if unit.is_in_overview || unit.depth == 0 {
            return;
        }
        self.has_exporter_keys |= !unit.exporter_key.is_empty();
        let is_carried = self.current.advance(unit).is_some();
        self.carried += u64::from(is_carried);
        self.unplaced += u64::from(!is_carried && !unit.has_components && unit.values("containers").next().is_none());
        let Some(named) = last_box(unit) else { return };
        self.named += 1;
        if !unit.has_components {
            let count = |container| number(container, "box")?.parse::<u32>().ok();
            let goes_back = count(named).zip(count(&self.last_named)).is_some_and(|(own, last)| own < last);
            self.not_new += u64::from(goes_back || named == self.last_named);
            named.clone_into(&mut self.last_named);
        }
    }

    /// Whether boxes are to be carried forward. A database such as ArchivesSpace gives every folder its own box, so in
    /// its exports a unit with none has none.
    pub fn boxes_are_named_once(&self) -> bool {
        let has_enough = self.named >= 2 || (self.carried >= 3 && self.unplaced == 0);
        has_enough && !self.has_exporter_keys && self.not_new * 5 <= self.named && self.carried * 2 >= self.named
    }
}

fn last_box(unit: &Unit) -> Option<&str> {
    unit.values("containers").filter(|container| number(container, "box").is_some()).last()
}

/// What follows the kind in a container such as `Box 12`, if it is of this kind.
fn number<'a>(container: &'a str, kind: &str) -> Option<&'a str> {
    container.split_once(' ').filter(|(own, _)| own.eq_ignore_ascii_case(kind)).map(|(_, number)| number)
}

/// The box in force after a unit names this one, or a range. A series' range does not say where its first folder is.
fn box_at_end(container: &str, has_components: bool) -> Option<String> {
    let (kind, numbers) = container.split_once(' ')?;
    let Some((first, last)) = numbers.rsplit_once(['-', '–', ',']) else { return Some(container.to_owned()) };
    let [first, last] = [first, last].map(|number| number.trim().parse::<u32>().ok());
    (!has_components && first? < last?).then(|| format!("{kind} {}", last.unwrap_or_default()))
}

//! Weighs the signs that a component of one edition is a component of another.

/// Titles that are at least this alike may be one title, edited.
pub(super) const ALIKE: f32 = 0.5;
/// A pair with less than this score is never made.
pub(super) const LEAST_SCORE: i32 = 35;
/// A pair with this score is made before titles that are merely alike are looked for.
pub(super) const HIGH_SCORE: i32 = 70;

/// How one part of two descriptions compares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Agreement {
    Same,
    Different,
    /// One of them lacks the part, or it cannot be trusted.
    Unknown,
}

impl Agreement {
    pub fn of(old: u64, new: u64) -> Self {
        match (old, new) {
            (0, _) | (_, 0) => Self::Unknown,
            _ if old == new => Self::Same,
            _ => Self::Different,
        }
    }

    fn points(self, if_same: i32, if_different: i32) -> i32 {
        match self {
            Self::Same => if_same,
            Self::Different => if_different,
            Self::Unknown => 0,
        }
    }
}

/// What is known of an old and a new component, given the pairs made so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Evidence {
    pub title: Agreement,
    /// How alike the titles are, from 0 to 1.
    pub likeness: f32,
    /// How many details they share that no other component has, and how many that few have.
    pub unique_details: i32,
    pub rare_details: i32,
    pub dates: Agreement,
    pub share_a_year: bool,
    pub containers: Agreement,
    pub reference: Agreement,
    pub rest: Agreement,
    /// They have the same id, which their exporter chose and has not moved to other components.
    pub has_same_id: bool,
    /// Their parents are a pair.
    pub has_same_parent: bool,
    /// On how many of their two sides their siblings are a pair, or both have none.
    pub same_neighbours: i32,
    /// Their previous siblings are a pair. When two components are made into one, it is usually the first that is kept.
    pub has_same_previous: bool,

    /// The share of their children that are pairs, from 0 to 1.
    pub same_children: f32,
    /// The old one was left out of an earlier edition.
    pub was_dropped: bool,
}

impl Evidence {
    /// The higher the score, the sooner the pair is made. A neighbour counts for more than a container, because
    /// folders are renumbered when one is put between them.
    pub fn score(&self) -> i32 {
        let is_same_folder = [self.dates, self.containers] == [Agreement::Same; 2] && self.same_neighbours > 0;
        let if_edited = if self.likeness >= ALIKE { (self.likeness * 60.0) as i32 - 25 } else { -30 };
        self.title.points(40, if_edited)
            + 45 * self.unique_details
            + 25 * self.rare_details
            + self.dates.points(20, if self.share_a_year { 5 } else { -10 })
            + self.containers.points(20, -5)
            + self.reference.points(50, -10)
            + self.rest.points(15, 0)
            + 30 * i32::from(self.has_same_id)
            + 15 * i32::from(self.has_same_parent)
            + 20 * self.same_neighbours
            + 10 * i32::from(self.has_same_previous)
            + 50 * i32::from(is_same_folder)
            + (70.0 * self.same_children) as i32
            - 15 * i32::from(self.was_dropped)
    }

    /// How many parts of the two descriptions agree. Their children count as one part.
    pub fn shared_parts(&self) -> usize {
        let parts = [self.dates, self.containers, self.reference, self.rest];
        parts.into_iter().filter(|&part| part == Agreement::Same).count()
            + usize::from(self.title == Agreement::Same || self.likeness >= ALIKE)
            + usize::from(self.same_children >= 0.5)
    }

    /// Whether they may be paired. No sign is trusted alone, and their place counts as one sign.
    pub fn is_enough(&self) -> bool {
        let other_signs = [
            self.unique_details + self.rare_details > 0,
            self.unique_details > 0,
            self.has_same_id,
            self.has_same_parent || self.same_neighbours > 0,
        ];
        let signs = self.shared_parts() + other_signs.into_iter().filter(|&sign| sign).count();
        signs >= 2 && self.score() >= LEAST_SCORE
    }

    /// Whether they share anything that is unlikely to be chance.
    pub fn is_suggestive(&self) -> bool {
        self.likeness >= ALIKE
            || self.has_same_id
            || self.same_children > 0.0
            || self.unique_details + self.rare_details > 0
            || [self.reference, self.rest].contains(&Agreement::Same)
            || [self.dates, self.containers] == [Agreement::Same; 2]
    }

    /// Whether they agree so well that a block on the old one need cover no component that is unlike it.
    pub fn is_convincing(&self) -> bool {
        let has_kept_its_place = self.has_same_parent && self.same_neighbours == 2;
        match self.title {
            Agreement::Same => self.has_same_parent || self.has_same_id || self.shared_parts() >= 2,
            _ if self.likeness >= ALIKE => has_kept_its_place || self.has_same_id || self.shared_parts() >= 2,
            _ => self.same_children >= 0.5 || (self.reference == Agreement::Same && has_kept_its_place),
        }
    }
}

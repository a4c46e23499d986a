//! The links and the parent that a MARC record has by default. A false merge is worse than a missed one.

use std::collections::HashSet;
use std::sync::LazyLock;

use fonds_model::keys;
use regex::Regex;

use super::{Field, Record, matching, oclc};
use crate::draft::{Draft, qualified, tidy};
use crate::{Context, oai};

/// Turns the control numbers in a record into names.
pub struct Names<'a> {
    record: &'a Record<'a>,
    /// What qualifies the control numbers of the record's own system.
    scope: String,
    context: Context<'a>,
}

impl<'a> Names<'a> {
    pub fn new(record: &'a Record, draft: &Draft, context: Context<'a>) -> Self {
        let scope = match (context.source, context.header) {
            (None, Some(header)) => qualified(&draft.source, oai::repository(&header.identifier)),
            _ => draft.source.clone(),
        };
        Self { record, scope, context }
    }

    pub fn link(&self, draft: &mut Draft, is_holdings: bool) {
        if is_holdings {
            draft.links.extend(self.local(self.record.control(b"004")));
            return;
        }
        // A harvested record has its header's id, but its parts know it by its 001.
        if self.context.header.is_some() {
            draft.links.extend(self.local(self.record.control(b"001")).filter(|name| *name != draft.id));
        }
        let settings = &self.context.settings.marc;
        if settings.default_links {
            draft.links.extend(oclc::current(self.record).map(|number| oclc::key(&number)));
            let forms = self.record.tagged(b"776").filter(|field| is_print_or_online(field));
            let forms = forms.filter(|field| has_same_title(self.record, field));
            draft.cites.extend(forms.flat_map(|field| self.of(field)));
        }
        matching::add_keys(self.record, settings, draft);
        if settings.default_parents
            && let Some((parent, host)) =
                self.record.tagged(b"773").find_map(|host| Some((self.of(host).next()?, host)))
        {
            (draft.parent, draft.parent_is_host) = (parent, true);
            draft.order = host.values(b"q").chain(host.values(b"g")).next().map(tidy).unwrap_or_default();
        }
    }

    /// The names in a linking field's $w, the most reliable first.
    fn of(&self, field: &'a Field) -> impl Iterator<Item = String> {
        let numbers = || field.values(b"w").map(str::trim);
        let own = numbers().filter_map(|number| match number.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
            Some(("OCoLC" | "DLC", _)) => None,
            Some((agency, number)) => self.local(number).filter(|_| agency == self.record.control(b"003").trim()),
            None => self.local(number).filter(|_| oclc::labelled(number).is_none()),
        });
        let lccn =
            |number: &str| Some(keys::normalise(&format!("lccn:{}", number.strip_prefix("(DLC)")?)).ok()?.into());
        own.chain(numbers().filter_map(oclc::labelled).map(|number| oclc::key(&number)))
            .chain(numbers().filter_map(lccn))
    }

    fn local(&self, number: &str) -> Option<String> {
        number.contains(char::is_alphanumeric).then(|| qualified(&self.scope, &tidy(number)))
    }
}

/// Whether a 776 names the print or online form of the same work. "Print version:" does; "Online version (Spanish):",
/// "Continued online:" and "CD-ROM version:" do not.
fn is_print_or_online(field: &Field) -> bool {
    static RELATION: LazyLock<Regex> = LazyLock::new(|| {
        let lead = "(?:(?:also )?(?:issued|available|published)(?: also)? (?:as|in) )?";
        let form = "(?:print(?:ed)?|paper|online|electronic|e-?book|internet)";
        let noun = r"(?: serial)?(?: (?:version|edition|ed\.|format|form|resource|\(manifestation\)))?";
        Regex::new(&format!(r"^{lead}{form}{noun}[^a-z:]*(?::|$)")).expect("the pattern is valid")
    });
    match field.values(b"i").next() {
        Some(relation) => RELATION.is_match(&tidy(relation).to_lowercase()),
        // Older records qualify the title instead.
        None => field.values(b"cst").map(str::to_lowercase).any(|title| {
            ["(online)", ": online)", "(print)", ": print)"].iter().any(|qualifier| title.contains(qualifier))
        }),
    }
}

/// Whether a 776 cites this record's own title. This excludes a translation labelled as another form, since most words
/// of its title differ. It also excludes a whole set cited by one volume, since the set's title lacks the volume's
/// number and name.
fn has_same_title(record: &Record, field: &Field) -> bool {
    let words = |title: &str| -> Vec<String> {
        let unqualified = tidy(title.split(" (").next().unwrap_or_default()).to_lowercase();
        unqualified.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
    };
    let own = |tags: &[&[u8; 3]], codes| -> HashSet<String> {
        tags.iter().flat_map(|tag| record.tagged(tag)).flat_map(|title| title.values(codes)).flat_map(words).collect()
    };
    let (title, part) = (own(&[b"222", b"245", b"247"], &b"abnp"[..]), own(&[b"245"], &b"np"[..]));
    let cited: HashSet<String> = field.values(b"t").flat_map(words).collect();
    let is_mostly_in = |few: &HashSet<String>, all| few.is_empty() || few.intersection(all).count() * 2 > few.len();
    cited.is_empty() || (is_mostly_in(&cited, &title) && is_mostly_in(&part, &cited))
}

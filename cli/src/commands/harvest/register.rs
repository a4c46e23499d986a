//! Where a harvest keeps its files, and which other harvests feed the same source.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fonds_common::files::{read_if_there, write_atomically};
use fonds_formats::oai_response::repository;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Harvest;
use crate::harvester::{Listing, Selection};

/// What is remembered of a harvest even when its checkpoint is deleted.
#[derive(Default, Serialize, Deserialize)]
pub struct Note {
    #[serde(flatten)]
    pub selection: Selection,
    source: String,
    /// The prefixes of the identifiers that the harvest has listed, each of which names a repository.
    repositories: BTreeSet<String>,
    /// The last comparison with the listing finished, and the listing had a deletion for every record that had gone.
    pub is_complete: bool,
    /// The identifiers that have come back and may not be wholly loaded yet.
    pub returning: BTreeSet<String>,
}

impl Note {
    /// Remembers the repository prefixes of a listing's identifiers.
    pub fn learn_repositories(&mut self, listing: &Listing) {
        let identifiers = listing.live.keys().chain(&listing.deleted);
        let repositories: BTreeSet<&str> = identifiers.map(|identifier| repository(identifier)).collect();
        self.repositories.extend(repositories.into_iter().map(str::to_owned));
    }

    /// Whether an identifier has a prefix that this harvest has listed. Before any listing, any `oai:` one has.
    pub fn lists_the_like_of(&self, identifier: &str) -> bool {
        if self.repositories.is_empty() {
            return identifier.starts_with("oai:");
        }
        self.repositories.contains(repository(identifier))
    }

    /// Whether this harvest might list an identifier. One that has listed nothing yet might list any.
    pub fn may_hold(&self, identifier: &str) -> bool {
        self.repositories.is_empty() || self.lists_the_like_of(identifier)
    }
}

/// Finds a harvest's checkpoint and note in the data folder. Their names depend on the state's id too, so that a new
/// catalogue does not resume from another's checkpoint.
pub struct Register<'a> {
    pub data: &'a Path,
    /// The id of the catalogue's state.
    pub state: &'a str,
    pub options: &'a Harvest,
}

impl Register<'_> {
    pub fn checkpoint(&self) -> PathBuf {
        let Harvest { url, prefix, set, checkpoint, .. } = self.options;
        checkpoint.clone().unwrap_or_else(|| self.default_checkpoint(url, prefix.as_deref(), set.as_deref()))
    }

    fn checkpoints(&self) -> PathBuf {
        self.data.join("harvests")
    }

    fn default_checkpoint(&self, url: &str, prefix: Option<&str>, set: Option<&str>) -> PathBuf {
        self.checkpoints().join(file_name(&format!("{} {:?}", self.state, (url, &self.options.source, prefix, set))))
    }

    fn notes(&self) -> PathBuf {
        self.data.join("harvested").join(self.state)
    }

    fn note_path(&self, Selection { url, prefix, set }: &Selection) -> PathBuf {
        self.notes().join(file_name(&serde_json::json!([self.options.source(), url, prefix, set]).to_string()))
    }

    /// The stored note of this harvest, or a new one.
    pub fn note(&self, selection: &Selection) -> Result<Note> {
        Ok(read_note(&self.note_path(selection))?.unwrap_or_else(|| self.new_note(selection.clone())))
    }

    fn new_note(&self, selection: Selection) -> Note {
        Note { selection, source: self.options.source().to_owned(), ..Note::default() }
    }

    pub fn store(&self, note: &Note) -> Result<()> {
        fs::create_dir_all(self.notes()).with_context(|| format!("cannot make {}", self.notes().display()))?;
        write_atomically(&self.note_path(&note.selection), &serde_json::to_string_pretty(note)?)
    }

    /// The other harvests into this source, each with the file that tells of it.
    pub fn others(&self, own: &Selection) -> Result<Vec<(PathBuf, Note)>> {
        let mut notes = Vec::new();
        for path in json_files(&self.notes())? {
            notes.extend(read_note(&path)?.map(|note| (path, note)));
        }
        // A harvest that has not run since notes were first kept has only its checkpoint, which names no source.
        let named = self.options.checkpoint.as_deref().map(std::path::absolute).transpose()?;
        let beside_named = named.as_deref().and_then(Path::parent).map(json_files).transpose()?.unwrap_or_default();
        for path in json_files(&self.checkpoints())?.iter().chain(&beside_named) {
            let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            let Ok(selection) = serde_json::from_reader::<_, Selection>(BufReader::new(file)) else { continue };
            let is_noted = notes.iter().any(|(_, note)| note.selection == selection);
            let is_alike = beside_named.contains(path) && selection.url == own.url && !is_noted;
            if (is_alike || self.is_named_for_this_source(path, &selection)) && !self.note_path(&selection).exists() {
                notes.push((path.clone(), self.new_note(selection)));
            }
        }
        notes.retain(|(_, note)| note.source == self.options.source() && note.selection != *own);
        Ok(notes)
    }

    fn is_named_for_this_source(&self, checkpoint: &Path, Selection { url, prefix, set }: &Selection) -> bool {
        let names =
            |url| [None, Some(prefix.as_str())].map(|prefix| self.default_checkpoint(url, prefix, set.as_deref()));
        [url.as_str(), &self.options.url].into_iter().flat_map(names).any(|name| name == checkpoint)
    }
}

fn file_name(key: &str) -> String {
    format!("{:016x}.json", xxh3_64(key.as_bytes()))
}

fn read_note(path: &Path) -> Result<Option<Note>> {
    let note = read_if_there(path)?.map(|text| serde_json::from_str(&text)).transpose();
    note.with_context(|| format!("cannot read {}; delete it, and harvest again", path.display()))
}

fn json_files(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.with_context(|| format!("cannot list {}", folder.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    Ok(paths)
}

//! `fonds diff`: compares two indices or exports, field by field.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use fonds_catalogue::words::counted;
use fonds_index::Index;
use fonds_model::json::{self, Text};
use futures::TryStreamExt;
use serde::Serialize;

use super::{Common, input};
use crate::local::{Access, Location, remote_index};
use crate::say;
use crate::terminal::{print_json, progress};

/// Each side is split by id into this many temporary files, and one pair of them is in memory at a time.
const PARTITIONS: usize = 64;
const EXAMPLES: usize = 3;
const DEEPEST: usize = 4;

/// The arguments of `fonds diff`.
#[derive(clap::Args)]
pub struct Diff {
    /// An index URL (of any system), a data folder, or a file from `fonds export`
    a: String,
    b: String,
    /// A field to leave out, with all beneath it, such as relations or data.notes
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    ignore: Vec<String>,
}

#[derive(Default, Serialize)]
struct Tally<T> {
    count: u64,
    examples: Vec<T>,
}

impl<T> Tally<T> {
    fn add(&mut self, example: impl FnOnce() -> T) {
        self.count += 1;
        self.examples.extend((self.examples.len() < EXAMPLES).then(example));
    }
}

#[derive(Default, Serialize)]
struct Example {
    id: String,
    a: Option<String>,
    b: Option<String>,
}

#[derive(Default, Serialize)]
struct Differences {
    same: u64,
    different: u64,
    only_in_a: Tally<String>,
    only_in_b: Tally<String>,
    fields: BTreeMap<String, Tally<Example>>,
}

/// Reads one side's documents into `PARTITIONS` temporary files, by the hash of their ids.
async fn partition(side: &str) -> Result<Vec<File>> {
    let mut piles: Vec<BufWriter<File>> =
        (0..PARTITIONS).map(|_| tempfile::tempfile().map(BufWriter::new)).collect::<Result<_, _>>()?;
    let (bar, mut count) = (progress("Reading", None), 0);
    let mut add = |id: &str, document: &str| {
        count += 1;
        if count % 1000 == 0 {
            bar.set_message(counted(count, "document"));
        }
        let pile = xxhash_rust::xxh3::xxh3_64(id.as_bytes()) as usize % PARTITIONS;
        writeln!(piles[pile], "{}\t{document}", serde_json::Value::from(id))
    };
    let index: Option<Arc<dyn Index>> = match Path::new(side) {
        _ if side.contains("://") => Some(remote_index(side)?.0),
        folder if folder.is_dir() => Some(Location::at(folder).open(Access::Read).await?.index),
        _ => None,
    };
    if let Some(index) = index {
        let mut pages = index.scan(None);
        while let Some(page) = pages.try_next().await? {
            page.iter().try_for_each(|hit| add(&hit.id, &hit.json))?;
        }
    } else {
        for (number, line) in (1..).zip(input::lines(Path::new(side))?) {
            let line = line.with_context(|| format!("cannot read {side}"))?;
            if !line.trim().is_empty() {
                let id = fonds_model::native::id_of(&line);
                add(
                    &id.with_context(|| format!("{side}, line {number}: not a JSON document with an id"))?,
                    line.trim(),
                )?;
            }
        }
    }
    let rewound = |pile: BufWriter<File>| {
        let mut file = pile.into_inner()?;
        file.rewind()?;
        Ok(file)
    };
    piles.into_iter().map(rewound).collect()
}

fn documents(pile: File) -> Result<BTreeMap<String, String>> {
    let split = |line: String| {
        let (id, document) = line.split_once('\t').context("a temporary file is damaged")?;
        Ok((serde_json::from_str(id)?, document.to_owned()))
    };
    BufReader::new(pile).lines().map(|line| split(line?)).collect()
}

impl Diff {
    /// Adds the fields beneath `path` in which two values differ. Lists are compared whole.
    fn compare(&self, id: &str, path: &str, depth: usize, sides: [Option<&str>; 2], found: &mut Differences) -> bool {
        if sides[0] == sides[1] || self.ignore.iter().any(|ignored| ignored == path) {
            return false;
        }
        if depth < DEEPEST
            && let [Ok(a), Ok(b)] = sides.map(|side| json::object(side.unwrap_or("{}")))
            && a.len() + b.len() > 0
        {
            let differing = a.keys().chain(b.keys()).collect::<BTreeSet<&Text>>().into_iter().filter(|key| {
                let path = if depth == 0 { key.0.to_string() } else { format!("{path}.{}", key.0) };
                self.compare(id, &path, depth + 1, [&a, &b].map(|side| side.get(*key).map(|value| value.get())), found)
            });
            return differing.count() > 0;
        }
        let [a, b] = sides.map(|side| side.map(|value| json::comparable(value).unwrap_or_else(|_| value.to_owned())));
        if a != b {
            let [a, b] = sides.map(|side| side.map(|value| value.chars().take(200).collect()));
            found.fields.entry(path.to_owned()).or_default().add(|| Example { id: id.to_owned(), a, b });
        }
        a != b
    }

    pub async fn run(self, common: &Common) -> Result<()> {
        let mut found = Differences::default();
        for (a, b) in partition(&self.a).await?.into_iter().zip(partition(&self.b).await?) {
            let mut b = documents(b)?;
            for (id, document) in documents(a)? {
                match b.remove(&id) {
                    None => found.only_in_a.add(|| id),
                    Some(other) if self.compare(&id, "", 0, [Some(&document), Some(&other)], &mut found) => {
                        found.different += 1
                    }
                    Some(_) => found.same += 1,
                }
            }
            b.into_keys().for_each(|id| found.only_in_b.add(|| id));
        }
        if common.json {
            return print_json(&found);
        }
        say!("{} the same, {} different.", counted(found.same, "document"), found.different);
        for (side, only) in
            [("A", &found.only_in_a), ("B", &found.only_in_b)].into_iter().filter(|(_, only)| only.count > 0)
        {
            say!("Only in {side}: {}, such as {}", only.count, only.examples.join(", "));
        }
        for (field, tally) in &found.fields {
            say!("{field} differs in {}", counted(tally.count, "document"));
            for Example { id, a, b } in &tally.examples {
                say!("  {id}");
                say!("    A: {}", a.as_deref().unwrap_or("(absent)"));
                say!("    B: {}", b.as_deref().unwrap_or("(absent)"));
            }
        }
        Ok(())
    }
}

//! Makes catalogues of any size, the same for the same arguments.

mod marc;

use std::io::Write;

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// 36% visible, 20% redirected, 44% deleted; 8.4% in archives; random ids; 1 KB a live record; shuffled
    Wellcome,
    /// Finding aids of 5,000 components, about a dozen levels deep, by `parent`, children first
    Deep,
    /// Binary MARC: books with duplicates, online twins, articles and holdings; shuffled
    Marc,
    /// All records share one key
    JunkKey,
    /// Each record is the parent of the one before
    Chain,
    /// One parent of all the rest
    Wide,
}

pub struct Generator {
    records: u64,
    /// One record in this many is altered, and every version is raised.
    altered: Option<u64>,
    words: Vec<String>,
}

/// Eight characters that look random and differ for each number.
fn id(number: u64) -> String {
    const MASK: u64 = (1 << 40) - 1;
    let mixed = [0x9e_3779_b97f_u64, 0xbf_5847_6d1d].iter().fold(number, |x, odd| {
        let x = x.wrapping_mul(*odd) & MASK;
        x ^ (x >> 19)
    });
    (0..8).map(|place| char::from(b"abcdefghjkmnpqrstuvwxyz023456789"[(mixed >> (5 * place)) as usize & 31])).collect()
}

/// Paths for archives whose sizes average about 43, a few of them thousands wide.
fn archive_paths(count: usize) -> Vec<String> {
    let (mut rng, mut paths) = (Rng::with_seed(1), Vec::with_capacity(count));
    while paths.len() < count {
        let (root, size) = (paths.len(), ((4.0 / rng.f64().powf(1.15)) as usize).min(7000));
        let width = [2, 8, 40, 4000][rng.usize(..4)];
        let mut child_counts = vec![0];
        paths.push(format!("A{root}"));
        for made in 1..size {
            let parent = rng.usize(..made.div_ceil(width));
            child_counts[parent] += 1;
            paths.push(format!("{}/{}", paths[root + parent], child_counts[parent]));
            child_counts.push(0);
        }
    }
    paths.truncate(count);
    paths
}

impl Generator {
    pub fn new(records: u64, altered: Option<u64>) -> Self {
        let mut rng = Rng::with_seed(0);
        let syllable = |rng: &mut Rng| {
            [rng.choice(b"bcdfghlmnprstvw"), rng.choice(b"aeiou")].map(|letter| char::from(*letter.unwrap()))
        };
        let words = (0..60_000_u32)
            .map(|rank| (0..2 + (rank + 1).ilog10() / 2).flat_map(|_| syllable(&mut rng)).collect())
            .collect();
        Self { records, altered, words }
    }

    /// Words whose frequencies follow Zipf's law.
    pub fn text(&self, rng: &mut Rng, count: std::ops::Range<usize>) -> String {
        let words = (0..rng.usize(count)).map(|_| &*self.words[(self.words.len() as f64).powf(rng.f64()) as usize - 1]);
        words.collect::<Vec<_>>().join(" ")
    }

    fn live(&self, number: u64, id: String, source: &str, description: std::ops::Range<usize>) -> Value {
        let rng = &mut Rng::with_seed(number);
        let mut record = json!({
            "id": id, "version": 1, "source": source, "title": self.text(rng, 3..14), "type": rng.choice(["book", "file", "item", "image"]),
            "data": {"description": self.text(rng, description), "dates": format!("{}", rng.u32(1500..2020)), "subjects": (0..rng.usize(1..5)).map(|_| self.text(rng, 1..4)).collect::<Vec<_>>()},
        });
        if self.altered.is_some_and(|every| rng.u64(..every) == 0) {
            *if rng.bool() { &mut record["title"] } else { &mut record["data"]["dates"] } = "altered".into();
        }
        record
    }

    fn wellcome(&self, number: u64, paths: &[String]) -> Value {
        let (visible, redirected) = (self.records * 36 / 100, self.records * 20 / 100);
        if number >= visible + redirected {
            return json!({"id": id(number), "version": 1, "source": "library", "status": "deleted"});
        }
        // Each redirected record picks a visible one: by its id, by a key that they share, or as its scan.
        let rng = &mut Rng::with_seed(!number);
        let key = |work: u64| format!("oclc:{}", work + 1);
        let (source, link) = match (number.checked_sub(visible), rng.u64(..visible.max(1))) {
            (None, _) if (number as usize) < paths.len() => ("archive", None),
            (None, _) => ("library", number.is_multiple_of(3).then(|| key(number))),
            (Some(_), work) if work.is_multiple_of(3) && work as usize >= paths.len() => ("online", Some(key(work))),
            (Some(_), work) => (if rng.bool() { "images" } else { "scans" }, Some(id(work))),
        };
        let mut record = self.live(number, id(number), source, 50..110);
        record["data"]["contributors"] =
            (0..2).map(|_| json!({"label": self.text(rng, 2..4), "role": "author"})).collect();
        record["data"]["items"] =
            json!([{"shelfmark": format!("{}/{}", id(rng.u64(..)), rng.u16(..)), "access": "open"}]);
        record["data"]["extent"] = format!("{} pages; {} cm", rng.u16(..900), rng.u8(10..40)).into();
        for (field, value) in [
            ("links", link.map(|link| json!([link]))),
            ("path", paths.get(number as usize).map(|path| json!(path))),
            ("status", (source == "scans").then(|| json!("supplement"))),
        ] {
            if let Some(value) = value {
                record[field] = value;
            }
        }
        record
    }

    fn deep(&self, number: u64) -> Value {
        let (aid, component) = (number / 5000, number % 5000);
        let name = |component: u64| format!("ead/aid{aid}/c{}", &id(component)[..if component == 0 { 1 } else { 8 }]);
        let mut record = self.live(number, name(component), "archive", 5..40);
        if component > 0 {
            record["parent"] = name(Rng::with_seed(!number).u64(component / 3..=component / 2)).into();
            record["order"] = component.into();
        }
        record
    }

    pub fn write(&self, shape: Shape, out: impl Write) -> Result<()> {
        let mut order: Vec<u64> = (0..self.records).rev().collect();
        let mut paths = Vec::new();
        if matches!(shape, Shape::Wellcome | Shape::Marc) {
            Rng::with_seed(2).shuffle(&mut order);
            paths = archive_paths((self.records * 271_791 / 3_240_000) as usize);
        }
        let mut out = std::io::BufWriter::with_capacity(1 << 16, out);
        for number in order {
            let plain = |field: &str, value: Value| json!({"id": id(number), "title": self.text(&mut Rng::with_seed(number), 1..4), field: value});
            let mut record = match shape {
                Shape::Wellcome => self.wellcome(number, &paths),
                Shape::Deep => self.deep(number),
                Shape::Marc => {
                    out.write_all(&self.marc(number))?;
                    continue;
                }
                Shape::JunkKey => plain("links", json!(["junk:1"])),
                Shape::Chain => plain("parent", id(number.saturating_sub(1)).into()),
                Shape::Wide => plain("parent", id(0).into()),
            };
            if self.altered.is_some() {
                record["version"] = 2.into();
            }
            serde_json::to_writer(&mut out, &record)?;
            out.write_all(b"\n")?;
        }
        Ok(out.flush()?)
    }
}

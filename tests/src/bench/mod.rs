//! The benchmarks. Each figure stands beside the one that it is compared with, from the same run,
//! and every load's documents are checked against the model.

mod command;
mod floor;
mod search;
mod stack;
mod takedown;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::generator::{Generator, Shape};
use crate::model::{Change, Event, Model, Rules, Sent};
use command::{Fonds, Measured};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Group {
    Embedded,
    Opensearch,
    /// Only a load into the embedded index, and searches of it
    Search,
    /// The functions, with S3's latencies injected
    Stack,
    /// A block and a deletion during a full load, with the same latencies
    Takedown,
    /// With `embedded`
    Scaling,
    /// With `embedded`
    Commands,
    /// A junk key, a long chain and a wide parent, at fixed sizes
    Awkward,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 324_000)]
    records: u64,
    #[arg(long, value_enum, value_delimiter = ',', default_value = "wellcome,deep,marc")]
    shapes: Vec<Shape>,
    #[arg(
        long,
        value_enum,
        value_delimiter = ',',
        default_value = "stack,takedown,embedded,opensearch,scaling,commands,awkward"
    )]
    groups: Vec<Group>,
    /// Each function's timeout in seconds; a short one makes them hand work on
    #[arg(long, default_value_t = 900)]
    timeout: u64,
}

struct Bench {
    scratch: PathBuf,
    records: u64,
    rules: Rules,
}

fn row(what: &str, figure: String, beside: String) {
    println!("| {what} | {figure} | {beside} |");
}

fn ratio(what: &str, run: &Measured, other: &str, seconds: f64) {
    row(
        what,
        format!("{:.1} s, {} MB", run.seconds, run.peak_megabytes),
        format!("{:.2} x {other}, {seconds:.1} s", run.seconds / seconds),
    );
}

/// A generated catalogue.
struct Input {
    file: PathBuf,
    /// Its records as JSON Lines: the same file, unless that is MARC.
    native: PathBuf,
}

impl Input {
    fn lines(&self) -> Result<std::io::Lines<BufReader<File>>> {
        Ok(BufReader::new(File::open(&self.native)?).lines())
    }

    fn events(&self) -> Result<Vec<Event>> {
        let event = |(line, text): (u64, std::io::Result<String>)| {
            Ok(((0, line), Change::Record(serde_json::from_str(&text?)?)))
        };
        (1..).zip(self.lines()?).map(event).collect()
    }

    /// A record that has a parent, with a new title.
    fn edit(&self) -> Result<Sent> {
        for line in self.lines()? {
            let record: Sent = serde_json::from_str(&line?)?;
            if record.parent.is_some() || record.path.as_ref().is_some_and(|path| path.contains('/')) {
                return Ok(Sent { title: Some("edited".to_owned()), version: Some(9), ..record });
            }
        }
        bail!("no record has a parent")
    }
}

fn server() -> Result<String> {
    std::env::var("FONDS_TEST_OPENSEARCH_URL").context("FONDS_TEST_OPENSEARCH_URL is not set; run `make bench`")
}

impl Bench {
    fn generate(&self, name: &str, shape: Shape, records: u64, altered: Option<u64>) -> Result<Input> {
        let file = self.scratch.join(name).with_extension(if shape == Shape::Marc { "mrc" } else { "jsonl" });
        Generator::new(records, altered).write(shape, File::create(&file)?)?;
        let native = file.with_extension("jsonl");
        if native != file {
            self.fonds("none", None)?.convert(&file, &native)?;
        }
        Ok(Input { file, native })
    }

    fn fonds(&self, name: &str, index: Option<String>) -> Result<Fonds> {
        let config = self.scratch.join("fonds.toml");
        std::fs::write(&config, self.rules.toml())?;
        Fonds::new(self.scratch.join(name), config, index)
    }

    /// A load, checked against the model of its records.
    fn load(&self, fonds: &Fonds, input: &Input) -> Result<Measured> {
        let run = fonds.run(&["load", &input.file.to_string_lossy()])?;
        Model::of(&input.events()?, &self.rules).check(fonds.export()?)?;
        Ok(run)
    }

    /// A full load, a rebuild and a re-sent catalogue, each beside its yardstick.
    fn loads(&self, name: &str, fonds: &Fonds, input: &Input, altered: &Input) -> Result<Measured> {
        let load = self.load(fonds, input)?;
        let floor = floor::measure(fonds, &self.scratch)?;
        ratio(&format!("full load, {name}"), &load, "the floor", floor);
        let written = load.output["documents_written"].as_f64().context("no count")?;
        row("documents written", format!("{written}"), format!("{:.3} a record", written / self.records as f64));
        search::measure(name, fonds)?;
        ratio(&format!("reindex, {name}"), &fonds.run(&["reindex"])?, "the floor", floor);
        fonds.run(&["reindex", "--finish"])?;
        let again = self.load(fonds, altered)?;
        ratio(
            &format!("sent again with 1% changed ({} written), {name}", again.output["documents_written"]),
            &again,
            "the full load",
            load.seconds,
        );
        Ok(load)
    }

    fn load_afresh(&self, shape: Shape, records: u64) -> Result<Measured> {
        let fonds = self.fonds("afresh", None)?;
        let run = self.load(&fonds, &self.generate("afresh", shape, records, None)?)?;
        std::fs::remove_dir_all(fonds.data)?;
        Ok(run)
    }

    /// A load beside one of a tenth of its size.
    fn scaling(&self, name: &str, load: &Measured, shape: Shape, records: u64) -> Result<()> {
        ratio(name, load, "a tenth of them", self.load_afresh(shape, records / 10)?.seconds);
        Ok(())
    }

    fn commands(&self, fonds: &Fonds, input: &Input) -> Result<()> {
        let record = input.edit()?;
        let [edit, backup] =
            ["edit.jsonl", "backup.jsonl"].map(|name| self.scratch.join(name).to_string_lossy().into_owned());
        std::fs::write(&edit, serde_json::to_vec(&record)?)?;
        let (id, data) = (record.id.as_str(), fonds.data.to_string_lossy());
        let commands: [&[&str]; 15] = [
            &["load", &edit],
            &["load", "--dry-run", &edit],
            &["search", "edited"],
            &["show", id],
            &["tree", id],
            &["explain", id],
            &["block", id],
            &["unblock", id],
            &["status"],
            &["check"],
            &["export"],
            &["verify"],
            &["backup", &backup],
            &["diff", &data, &data],
            &["tidy"],
        ];
        for command in commands {
            let run = fonds.run(command)?;
            let name = if command.contains(&"--dry-run") { "load --dry-run" } else { command[0] };
            row(&format!("`fonds {name}`"), format!("{:.2} s, {} MB", run.seconds, run.peak_megabytes), String::new());
        }
        let run = self.fonds("restored", None)?.run(&["restore", &backup])?;
        row("`fonds restore`", format!("{:.2} s, {} MB", run.seconds, run.peak_megabytes), String::new());
        Ok(())
    }
}

impl Options {
    pub fn run(self) -> Result<()> {
        const HEADER: &str = "| what | measured | beside |\n| --- | --- | --- |";
        let rules = Rules { precedence: vec!["archive".to_owned(), "library".to_owned()], ..Rules::default() };
        let bench_in = |scratch: &tempfile::TempDir| Bench {
            scratch: scratch.path().to_owned(),
            records: self.records,
            rules: rules.clone(),
        };
        if self.wants(Group::Awkward) {
            println!("\nAwkward shapes\n\n{HEADER}");
            for (shape, records) in [(Shape::JunkKey, 100_000), (Shape::Chain, 100_000), (Shape::Wide, 200_000)] {
                let scratch = tempfile::tempdir()?;
                let bench = bench_in(&scratch);
                bench.scaling(
                    &format!("{shape:?}, {records} records"),
                    &bench.load_afresh(shape, records)?,
                    shape,
                    records,
                )?;
            }
        }
        for &shape in self.shapes.iter().filter(|_| self.groups != [Group::Awkward]) {
            println!("\n{shape:?}, {} records\n\n{HEADER}", self.records);
            self.run_on(&bench_in(&tempfile::tempdir()?), shape)?;
        }
        Ok(())
    }

    fn wants(&self, group: Group) -> bool {
        self.groups.contains(&group)
    }

    fn run_on(&self, bench: &Bench, shape: Shape) -> Result<()> {
        let input = bench.generate("catalogue", shape, self.records, None)?;
        // Before any model, which would count in its memory.
        if self.wants(Group::Stack) {
            let index = stack::measure(bench, &input, std::time::Duration::from_secs(self.timeout))?;
            let mut sent = input.events()?;
            sent.push(((1, 0), Change::Record(input.edit()?.into())));
            Model::of(&sent, &bench.rules).check(bench.fonds("none", Some(index.clone()))?.export()?)?;
            floor::delete(&index)?;
        }
        if self.wants(Group::Takedown) {
            floor::delete(&takedown::measure(bench, &input)?)?;
        }
        if self.wants(Group::Search) {
            let fonds = bench.fonds("searched", None)?;
            let load = fonds.run(&["load", &input.file.to_string_lossy()])?;
            row("full load, embedded", format!("{:.1} s, {} MB", load.seconds, load.peak_megabytes), String::new());
            search::measure("embedded", &fonds)?;
        }
        if !self.wants(Group::Embedded) && !self.wants(Group::Opensearch) {
            return Ok(());
        }
        let altered = bench.generate("altered", shape, self.records, Some(100))?;
        if self.wants(Group::Embedded) {
            let fonds = bench.fonds("embedded", None)?;
            let load = bench.loads("embedded", &fonds, &input, &altered)?;
            if self.wants(Group::Scaling) {
                bench.scaling("all the records, embedded", &load, shape, self.records)?;
            }
            if self.wants(Group::Commands) {
                bench.commands(&fonds, &input)?;
            }
            std::fs::remove_dir_all(fonds.data)?;
        }
        if self.wants(Group::Opensearch) {
            let (warming, index) = (format!("{}/warming", server()?), format!("{}/works", server()?));
            let small = bench.generate("warming", shape, 150_000, None)?;
            bench.fonds("warming", Some(warming.clone()))?.run(&["load", &small.file.to_string_lossy()])?;
            floor::delete(&warming)?;
            bench.loads("OpenSearch", &bench.fonds("opensearch", Some(index.clone()))?, &input, &altered)?;
            floor::delete(&index)?;
        }
        Ok(())
    }
}

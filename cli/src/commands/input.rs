//! Finds and reads the files that a command is given.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fonds_catalogue::words::counted;
use fonds_formats::{Lines, Origin, lines_of};
use fonds_intake::{InputFile, Intake, Reading, Settled};
use fonds_model::Micros;
use indicatif::ProgressBar;

use crate::terminal::progress;

const STANDARD_INPUT: &str = "-";

/// The arguments that name input files, shared by `fonds load`, `convert` and `verify`.
#[derive(Clone, clap::Args)]
pub struct Files {
    /// Files, archives or folders, gzipped or not; - is standard input
    #[arg(value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// Names the source, and keeps its local ids apart from another's
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub source: Option<String>,
}

/// The files, or responses in memory, that one command reads, with the progress bar for reading them.
pub struct Inputs {
    pub paths: Vec<PathBuf>,
    /// The bytes of inputs that are in memory, whose `paths` are only their names.
    contents: Vec<Vec<u8>>,
    source: Option<String>,
    pub bar: ProgressBar,
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "standard input".to_owned() } else { path.display().to_string() }
}

impl Files {
    /// Lists folders in name order, leaving out hidden files and the data folder. Fails before
    /// anything is loaded if a file is not there.
    pub fn find(&self, data_folder: &Path) -> Result<Inputs> {
        ensure!(!self.paths.is_empty() || !std::io::stdin().is_terminal(), "name a file or folder, or pipe records in");
        let data_folder = data_folder.canonicalize().ok();
        let (mut paths, mut bytes) = (Vec::new(), Some(0));
        let standard_input = [PathBuf::from(STANDARD_INPUT)];
        for path in if self.paths.is_empty() { &standard_input[..] } else { &self.paths } {
            if *path == standard_input[0] {
                paths.push(path.clone());
                bytes = None;
                continue;
            }
            let wanted = |entry: &walkdir::DirEntry| {
                let is_data = entry.file_type().is_dir()
                    && data_folder.is_some()
                    && entry.path().canonicalize().ok() == data_folder;
                entry.depth() == 0 || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_data)
            };
            let before = paths.len();
            for entry in
                walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted)
            {
                let entry = entry.map_err(|error| {
                    let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                    anyhow::anyhow!("cannot read {}: {cause}", error.path().unwrap_or(path).display())
                })?;
                if !entry.file_type().is_dir() {
                    bytes = bytes
                        .zip(entry.metadata().ok().filter(|file| file.is_file()))
                        .map(|(bytes, file)| bytes + file.len());
                    paths.push(entry.into_path());
                }
            }
            ensure!(paths.len() > before, "there are no files in {}", path.display());
        }
        Ok(Inputs { paths, contents: Vec::new(), source: self.source.clone(), bar: progress("Reading", bytes) })
    }
}

impl Inputs {
    /// Makes inputs that are already in memory, each from a name and its bytes.
    #[cfg(feature = "remote")]
    pub fn in_memory(inputs: Vec<(String, Vec<u8>)>, source: Option<String>) -> Self {
        let (paths, contents) = inputs.into_iter().map(|(name, bytes)| (PathBuf::from(name), bytes)).unzip();
        Self { paths, contents, source, bar: progress("Reading", None) }
    }

    /// Names the inputs for `fonds status`: "a.xml and 2 more files".
    pub fn description(&self) -> String {
        let first = self.paths.first().map(|path| name_of(path)).unwrap_or_default();
        match self.paths.len() {
            0 | 1 => first,
            count => format!("{first} and {}", counted(count as u64 - 1, "more file")),
        }
    }

    /// Reads every file, passing each item to `take` with `time` as its arrival. It blocks, and stops early only at an
    /// error from `take`.
    pub fn read(
        &self,
        settings: &fonds_formats::Settings,
        time: Micros,
        mut take: impl FnMut(&Arc<InputFile>, Reading) -> Result<()>,
    ) -> Result<()> {
        for (path, number) in self.paths.iter().zip(0..) {
            let file = Arc::new(InputFile { name: name_of(path), number, time });
            let mut stopped = None;
            let input: Result<Box<dyn Read + Send + '_>> = match self.contents.get(number as usize) {
                Some(bytes) => Ok(Box::new(&bytes[..])),
                None => open(path),
            };
            let outcome = input.and_then(|input| {
                let origin = Origin { name: &file.name, source: self.source.as_deref() };
                fonds_formats::read(self.bar.wrap_read(input), origin, settings, &mut |item| {
                    take(&file, Reading::Item(item)).map_err(|error| {
                        stopped = Some(error);
                        anyhow::anyhow!("stopped")
                    })
                })
            });
            stopped.map_or_else(|| take(&file, Reading::End(outcome.err())), Err)?;
        }
        self.bar.finish_and_clear();
        Ok(())
    }

    /// Like `read`, but passes each item on once `intake` has settled its id.
    pub fn read_through(
        &self,
        intake: &mut Intake,
        settings: &fonds_formats::Settings,
        time: Micros,
        mut take: impl FnMut(Settled) -> Result<()>,
    ) -> Result<()> {
        let mut drain = |intake: &mut Intake| {
            while let Some(settled) = wait(intake.next())? {
                take(settled)?;
            }
            Ok(())
        };
        self.read(settings, time, |file, reading| if intake.push(file, reading)? { drain(intake) } else { Ok(()) })?;
        drain(intake)
    }
}

pub fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    if path == Path::new(STANDARD_INPUT) {
        return Ok(Box::new(std::io::stdin()));
    }
    Ok(Box::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// The lines of one of Fonds's own outputs, gzipped or not.
pub fn lines(path: &Path) -> Result<Lines> {
    lines_of(open(path)?).with_context(|| format!("cannot read {}", path.display()))
}

/// Waits for a future from inside blocking code.
pub fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}

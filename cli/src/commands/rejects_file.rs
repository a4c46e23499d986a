//! Names what was rejected, and writes it to a file that can be mended and loaded again.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fonds_catalogue::words::counted;
use fonds_common::rejects::Reject;
use indicatif::ProgressBar;

use crate::local::Location;
use crate::terminal::remark;

const MOST_SHOWN: u64 = 20;

/// Counts a command's rejects and warnings and prints the first of them. It writes the rejected lines to a file, and
/// all the causes to a log beside it.
pub struct RejectsFile {
    /// Where the rejected lines go. With `None`, every reject is printed and nothing is written.
    path: Option<PathBuf>,
    lines: Option<File>,
    causes: Option<File>,
    bar: ProgressBar,
    /// The file holds CSV rows under their header, not JSON Lines.
    has_header: bool,
    pub rejected: u64,
    pub warnings: u64,
}

/// Where rejects go unless the user names a file.
pub fn default_path(location: &Location, name: &str) -> PathBuf {
    let folder =
        if location.stack.is_some() { Path::new("fonds-rejects").to_owned() } else { location.data.join("rejects") };
    folder.join(name)
}

/// Fails if the file for rejects is one of the inputs.
pub fn refuse_to_overwrite(rejects: &Path, inputs: &[PathBuf]) -> Result<()> {
    let rejects_path = rejects.canonicalize().ok();
    let is_input = rejects_path.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == rejects_path);
    ensure!(!is_input, "{} is being read, so rejects cannot go there; name another file", rejects.display());
    Ok(())
}

fn append(file: &mut Option<File>, path: &Path, line: &str) -> Result<()> {
    let write = || {
        let file = match file {
            Some(file) => file,
            none => {
                path.parent().map(std::fs::create_dir_all).transpose()?;
                none.insert(File::create(path)?)
            }
        };
        file.write_all(format!("{line}\n").as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

impl RejectsFile {
    pub fn new(path: Option<PathBuf>, bar: ProgressBar) -> Self {
        Self { path, lines: None, causes: None, bar, has_header: false, rejected: 0, warnings: 0 }
    }

    fn causes_path(path: &Path) -> PathBuf {
        path.with_added_extension("log")
    }

    /// Starts the file with a CSV header, unless it already has one.
    pub fn write_header(&mut self, header: &str) -> Result<()> {
        if std::mem::replace(&mut self.has_header, true) { Ok(()) } else { self.write(header) }
    }

    fn write(&mut self, line: &str) -> Result<()> {
        self.path.as_ref().map_or(Ok(()), |path| append(&mut self.lines, path, line))
    }

    pub fn add(&mut self, reject: &Reject) -> Result<()> {
        let count = if reject.warning { &mut self.warnings } else { &mut self.rejected };
        *count += 1;
        let mut description = reject.to_string();
        // A table's row would mean nothing among JSON Lines, away from its header, so it is quoted and not written.
        let is_excerpt = reject.excerpt;
        if is_excerpt {
            description += &format!(". Mend it in that file, and load the file again: {:.200}", reject.text);
        }
        if *count <= MOST_SHOWN || self.path.is_none() {
            self.bar.suspend(|| remark(&description));
        }
        if let Some(path) = &self.path {
            append(&mut self.causes, &Self::causes_path(path), &crate::terminal::plain(&description))?;
        }
        if reject.text.is_empty() || is_excerpt { Ok(()) } else { self.write(&reject.text) }
    }

    /// The file of rejected lines, if there were any.
    pub fn written(&self) -> Option<&Path> {
        self.lines.as_ref().and(self.path.as_deref())
    }

    /// Tells the user where the rejects and their causes were written, and what to do next.
    pub fn conclude(&self) {
        if let Some(path) = self.path.as_ref().filter(|_| self.rejected.max(self.warnings) > MOST_SHOWN) {
            let (rejected, warnings) = (counted(self.rejected, "reject"), counted(self.warnings, "warning"));
            remark(&format!("All {rejected} and {warnings} are named in {}.", Self::causes_path(path).display()));
        }
        if let Some(path) = self.written() {
            let next = if self.has_header { "import that file" } else { "load that file, without --replace" };
            remark(&format!("What was rejected is in {}. Mend it there, then {next}.", path.display()));
        }
    }
}

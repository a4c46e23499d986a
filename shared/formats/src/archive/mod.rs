//! Tar and zip archives. Each file in one, a member, goes to a reader as a stream, and none is written to disk by name.

mod allowance;
pub mod tar;
pub mod zip;

use std::io::Read;

/// Receives a member's path, and its content or the reason why that cannot be had. An error stops the archive.
pub type Visit<'a> = &'a mut dyn FnMut(&str, anyhow::Result<&mut dyn Read>) -> anyhow::Result<()>;

const NO_FILES: &str = "the archive holds no files, or only hidden ones; export it again";

/// Whether a path is a folder, is hidden, or is among the attributes that macOS adds to an archive.
fn is_skipped(path: &str) -> bool {
    let is_hidden = |name: &str| name == "__MACOSX" || (name.starts_with('.') && !matches!(name, "." | ".."));
    path.ends_with(['/', '\\']) || path.split(['/', '\\']).any(is_hidden)
}

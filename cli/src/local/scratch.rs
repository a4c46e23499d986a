//! Makes and removes temporary folders. They hold copies of records, so they must not outlive an interrupted command.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

const PREFIX: &str = "fonds-scratch-";
/// The exit status of a command that Ctrl-C has stopped.
const INTERRUPTED: i32 = 130;

/// A folder that is deleted when this is dropped, or when the command is asked to stop.
pub struct Scratch {
    folder: tempfile::TempDir,
    /// Tells a later command that the folder is in use.
    _lock: File,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        remove_abandoned();
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir().context("cannot make a temporary folder")?;
        let (lock, path) = (File::open(folder.path())?, folder.path().to_owned());
        lock.lock()?;
        tokio::spawn(async move {
            if is_stopped().await {
                // Renamed first, so that the stages, which are still running, can add nothing to it.
                let doomed = path.with_added_extension("old");
                let _ = fs::rename(&path, &doomed).and_then(|()| fs::remove_dir_all(&doomed));
                let _ = fs::remove_dir_all(&path);
                std::process::exit(INTERRUPTED);
            }
        });
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Waits for Ctrl-C, or for the system's request to stop.
async fn is_stopped() -> bool {
    #[cfg(unix)]
    if let Ok(mut request) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { pressed = tokio::signal::ctrl_c() => pressed.is_ok(), _ = request.recv() => true };
    }
    tokio::signal::ctrl_c().await.is_ok()
}

/// Deletes the folders of commands that were killed. Those of other users cannot be opened, and are left.
pub fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

//! Runs the `fonds` command, and measures it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub struct Fonds {
    program: PathBuf,
    pub data: PathBuf,
    config: PathBuf,
    pub index: Option<String>,
}

pub struct Measured {
    pub seconds: f64,
    pub peak_megabytes: u64,
    /// The last line that it printed.
    pub output: serde_json::Value,
}

/// The most memory that a process has held. Linux only.
pub fn peak_megabytes(process: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(
        status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?
            .trim_end_matches("kB")
            .trim()
            .parse::<u64>()
            .ok()?
            >> 10,
    )
}

impl Fonds {
    pub fn new(data: PathBuf, config: PathBuf, index: Option<String>) -> Result<Self> {
        Ok(Self { program: std::env::current_exe()?.with_file_name("fonds"), data, config, index })
    }

    fn start(&self, arguments: &[&str]) -> Result<std::process::Child> {
        let mut command = Command::new(&self.program);
        command.arg("--json").arg("--data").arg(&self.data).arg("--config").arg(&self.config);
        command.args(self.index.iter().flat_map(|index| ["--index", index])).args(arguments);
        command
            .env_remove("FONDS_STACK")
            .env_remove("FONDS_INDEX")
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run fonds")
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Measured> {
        let (started, mut child) = (Instant::now(), self.start(arguments)?);
        let lines = BufReader::new(child.stdout.take().context("no output")?).lines();
        let last_line = std::thread::spawn(move || lines.map_while(Result::ok).last());
        let mut peak = 0;
        let status = loop {
            peak = peak_megabytes(&child.id().to_string()).unwrap_or(peak);
            if let Some(status) = child.try_wait()? {
                break status;
            }
            std::thread::sleep(Duration::from_millis(2));
        };
        let seconds = started.elapsed().as_secs_f64();
        ensure!(status.success(), "fonds {arguments:?} ended with {status}");
        let output = last_line.join().ok().flatten().map(|line| serde_json::from_str(&line)).transpose()?;
        Ok(Measured { seconds, peak_megabytes: peak, output: output.unwrap_or_default() })
    }

    pub fn convert(&self, file: &Path, native: &Path) -> Result<()> {
        let mut child = self.start(&["convert", &file.to_string_lossy()])?;
        std::io::copy(&mut child.stdout.take().context("no output")?, &mut std::fs::File::create(native)?)?;
        ensure!(child.wait()?.success(), "fonds convert failed");
        Ok(())
    }

    /// A failure shows as too few documents.
    pub fn export(&self) -> Result<impl Iterator<Item = String>> {
        let mut child = self.start(&["export"])?;
        let lines =
            BufReader::with_capacity(1 << 16, child.stdout.take().context("no output")?).lines().map_while(Result::ok);
        Ok(lines.chain(std::iter::from_fn(move || child.wait().ok().and(None))))
    }
}

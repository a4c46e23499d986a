//! `fonds export`: prints every document in the index, one a line.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use futures::TryStreamExt;

use super::Common;
use crate::local::Access;
use crate::terminal::progress;

pub async fn run(common: &Common) -> Result<()> {
    let catalogue = common.open(Access::Read).await?;
    let bar = if std::io::stdout().is_terminal() {
        indicatif::ProgressBar::hidden()
    } else {
        progress("Exporting", Some(catalogue.index.count(None).await?))
    };
    let mut out = std::io::BufWriter::with_capacity(1 << 16, std::io::stdout());
    let mut pages = catalogue.index.scan(None);
    while let Some(page) = pages.try_next().await? {
        bar.inc(page.len() as u64);
        page.iter().try_for_each(|hit| writeln!(out, "{}", hit.json))?;
    }
    Ok(out.flush()?)
}

//! Prints what a command has written to the index, or what a dry run would have.

use anyhow::Result;
use fonds_catalogue::dry_run::DryRunChanges;
use fonds_catalogue::words::counted;

use crate::say;

const MOST_SHOWN: usize = 50;

/// Prints the effects of a dry run if there are any, and otherwise how many documents were written.
pub fn print_changes(documents_written: u64, dry_run: Option<&DryRunChanges>) -> Result<()> {
    let Some(effects) = dry_run else {
        say!("{}", wrote(documents_written));
        return Ok(());
    };
    let merged: Vec<String> =
        effects.merged.iter().take(MOST_SHOWN).map(|(id, target)| format!("{id} into {target}")).collect();
    let sections = [
        ("Would be merged", effects.merged.len(), &merged),
        ("Would be deleted", effects.deleted.len(), &effects.deleted),
        ("Would become public", effects.newly_public.len(), &effects.newly_public),
        ("Would be suppressed", effects.suppressed.len(), &effects.suppressed),
    ];
    for (heading, count, lines) in sections.into_iter().filter(|(_, count, _)| *count > 0) {
        say!("{heading}: {count}");
        for line in lines.iter().take(MOST_SHOWN) {
            say!("  {line}");
        }
        if count > MOST_SHOWN {
            say!("  and {} more; --json lists all", count - MOST_SHOWN);
        }
    }
    say!("{} would change. This was a dry run, so nothing has.", counted(effects.documents_changed, "document"));
    Ok(())
}

/// The sentence that ends a command that wrote: "Wrote 3 documents to the index."
pub fn wrote(documents: u64) -> String {
    format!("Wrote {} to the index.", counted(documents, "document"))
}

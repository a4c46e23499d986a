//! Writes to the terminal: safe text, JSON, remarks and progress bars.

use std::time::Duration;

use fonds_catalogue::Meter;
use indicatif::{ProgressBar, ProgressStyle};

/// Prints a line, failing rather than panicking on a closed pipe.
#[macro_export]
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), "{}", $crate::terminal::plain(&format!($($argument)*)))?
    }};
}

/// Replaces control and text-direction characters, so that catalogue text cannot steer the terminal.
pub fn plain(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let stand_in = |c: char| if c.is_whitespace() { ' ' } else { '\u{fffd}' };
    text.chars().map(|c| if steers(c) { stand_in(c) } else { c }).collect()
}

/// Prints a remark on standard error.
pub fn remark(text: &str) {
    eprintln!("{}", plain(text));
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print_json_text(&serde_json::to_string(value)?)
}

pub fn print_json_text(json: &str) -> anyhow::Result<()> {
    use std::io::Write;
    Ok(writeln!(std::io::stdout(), "{json}")?)
}

/// Names a work in one line: "Letters (series) [a1]".
pub fn label(id: &str, title: Option<&str>, kind: Option<&str>) -> String {
    let kind = kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
    format!("{}{kind} [{id}]", title.unwrap_or("Untitled"))
}

/// Makes a progress bar, which is shown only on a terminal and cleared when dropped. Without a total it is a spinner.
pub fn progress(what: &'static str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{prefix} {wide_bar} {percent}% {msg}"),
        None => (ProgressBar::new_spinner(), "{spinner} {prefix} {msg}"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template).expect("the template is valid")).with_prefix(what);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar.with_finish(indicatif::ProgressFinish::AndClear)
}

/// Prints a warning from an operation.
pub fn warn(warning: &str) {
    remark(&format!("warning: {warning}"));
}

/// Shows how far a long step of an operation has got.
pub fn meter(what: &'static str, total: Option<u64>) -> Meter {
    let bar = progress(what, total);
    Box::new(move |done| {
        if total.is_some() { bar.set_position(done) } else { bar.set_message(indicatif::HumanCount(done).to_string()) }
    })
}

//! Text for people.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Prints a line, failing rather than panicking on a closed pipe.
#[macro_export]
macro_rules! say {
    ($($argument:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), "{}", $crate::terminal::plain(&format!($($argument)*)))?
    }};
}

/// Catalogue text must not steer the terminal.
pub fn plain(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| {
            if !steers(c) {
                c
            } else if c.is_whitespace() {
                ' '
            } else {
                '\u{fffd}'
            }
        })
        .collect()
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

/// "1 record", "3,584 records".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// A name as the last argument of a command that someone may paste into a shell.
pub fn as_argument(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "/:._-@+,".contains(c));
    let quoted = if is_plain { name.to_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) };
    if name.starts_with('-') { format!("-- {quoted}") } else { quoted }
}

/// "Letters (series) [a1]".
pub fn label(id: &str, title: Option<&str>, kind: Option<&str>) -> String {
    let kind = kind.map(|kind| format!(" ({kind})")).unwrap_or_default();
    format!("{}{kind} [{id}]", title.unwrap_or("Untitled"))
}

/// Shown only on a terminal, and cleared when dropped. Without a total it is a spinner.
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

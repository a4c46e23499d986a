//! Writes counts and names for the sentences that results and errors hold.

use thousands::Separable;

/// Writes a count with its noun: "1 record", "3,584 records".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", count.separate_with_commas(), if count == 1 { "" } else { "s" })
}

/// Quotes a name to be the last argument of a command that someone may paste into a shell.
pub fn as_argument(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "/:._-@+,".contains(c));
    let quoted = if is_plain { name.to_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) };
    if name.starts_with('-') { format!("-- {quoted}") } else { quoted }
}

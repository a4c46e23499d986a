//! The names of loads, which say when a load began and whether it is a restore or a replay.

use crate::time::{self, Micros};

/// Ends the name of a load that restores a backup. Its records keep the stamps that they had before.
pub const RESTORE: &str = "-restore";

/// Ends the name of a load that replays the journal. Its records keep their stamps too.
pub const REPLAY: &str = "-replay";

/// Ends the name of a load that replays another catalogue's journal. It ends with `REPLAY`, so it counts as a replay.
pub const REPLAY_OF_ANOTHER: &str = "-from-replay";

/// Whether a load is a restore or a replay. What hides one of its records may come anywhere later in the load, so
/// nothing that the load changes is public until it has finished.
pub fn is_restore(load: &str) -> bool {
    load.ends_with(RESTORE) || load.ends_with(REPLAY)
}

/// Names a new load. The name starts with the time that the load began, so the journal lists loads in order.
pub fn load_id(began: Micros, unique: u64) -> String {
    let digits: String = time::format(began).chars().filter(char::is_ascii_digit).take(14).collect();
    format!("{}-{}-{:012x}", &digits[..8], &digits[8..], unique >> 16)
}

/// Whether a load began in or before the second of this time.
pub fn began_by(load: &str, time: Micros) -> bool {
    load <= load_id(time, u64::MAX).as_str()
}

//! The catalogue's state. SlateDB is used only in `block_cache`, `database`, `rows` and `upkeep`.

mod batch;
mod block_cache;
mod checksums;
mod database;
mod lists;
mod model;
mod rows;
mod table;
mod upkeep;

pub use batch::Batch;
pub use database::{Snapshot, Snapshots, State, Writer};
pub use lists::{List, Lists, adjacent};
pub use model::*;
pub use rows::{GET_COST, Rows, Scan};
pub use table::{Row, Size, Table, key_of};
pub use upkeep::Depth;

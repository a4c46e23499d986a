//! The catalogue's state. SlateDB is used only in `block_cache`, `database`, `rows`, `steady_clock` and `upkeep`.

mod batch;
mod block_cache;
mod checksums;
mod database;
mod entry;
mod format_1;
mod hierarchy;
pub mod labels;
mod lists;
mod model;
mod rows;
mod steady_clock;
mod table;
mod timeline;
mod upkeep;

pub use batch::Batch;
pub use database::{Snapshot, Snapshots, State, Writer};
pub use entry::*;
pub use format_1::block_without_a_place;
pub use hierarchy::*;
pub use lists::{List, Lists, adjacent};
pub use model::*;
pub use rows::{GET_COST, Rows, Scan};
pub use table::{Row, Size, Table, key_of};
pub use timeline::Timeline;
pub use upkeep::Depth;

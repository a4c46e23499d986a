//! The catalogue's state: every record and what the matcher has worked out from them, kept in SlateDB.
//!
//! The matcher changes it through a [`Writer`], with cached [`Table`]s and [`EdgeLists`]. Everything else reads a
//! [`Snapshot`] through the typed methods of [`Rows`], or builds documents from one with a [`DocumentBuilder`].
//!
//! The functions that call SlateDB return boxed futures. An `async fn` is compiled again in each crate that awaits it,
//! and SlateDB's are large.

mod batch;
mod block_cache;
mod cache_policy;
mod checksums;
mod counts;
mod database;
mod documents;
mod edges;
pub mod labels;
mod lists;
mod load;
mod meta;
mod reads;
mod rows;
mod schema;
mod steady_clock;
mod table;
mod upkeep;

pub use batch::Batch;
pub use counts::StatusCounts;
pub use database::{Snapshot, Snapshots, State, Writer};
pub use documents::DocumentBuilder;
pub use edges::{Child, EdgeListId};
pub use lists::{EdgeList, EdgeLists, adjacent};
pub use load::{Load, Outcomes};
pub use meta::{Meta, OutboxEntry, Size, Sweep, SweepTask};
pub use reads::{BodyScan, RowScan};
pub use rows::{GET_COST, Rows};
pub use schema::Row;
pub use table::Table;
pub use upkeep::CompactionDepth;

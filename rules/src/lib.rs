//! What Fonds computes, as plain functions with no I/O.

pub mod config;
pub mod document;
pub mod json;
pub mod keys;
pub mod limits;
pub mod merge;
pub mod native;
pub mod order;
pub mod record;
pub mod stamp;
pub mod time;

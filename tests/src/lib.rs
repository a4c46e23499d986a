//! What the tests and the benchmarks are made of.

pub mod bench;
pub mod generator;
pub mod history;
pub mod http;
pub mod intercept;
pub mod memory_index;
pub mod model;
pub mod simulation;

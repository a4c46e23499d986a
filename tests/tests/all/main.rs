//! One binary for all these tests, since each binary costs a link.
//! Those marked `ignore` need servers or samples: `make test-servers` runs them.

mod adapter;
mod cases;
mod clocks;
mod collisions;
mod command;
mod commits;
mod conformance;
mod crashes;
mod editions;
mod erasure;
mod finding;
mod harvest;
mod layout;
mod limits;
mod operations;
mod parting;
mod properties;
mod recovery;
mod reindex;
mod remote_index;
mod resilience;
mod search;
mod simulation;
mod site;
mod state;
mod stored;
mod support;
mod takedowns;
mod trails;
mod unfinished;
mod writes;

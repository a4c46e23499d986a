//! Each reader, through `read`, on files of our own writing.

mod ead;
mod json;
mod link_rules;
mod marc;
mod marc_matching;
mod mutation;
mod oai;
mod support;
mod tables;

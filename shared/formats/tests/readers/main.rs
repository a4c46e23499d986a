//! Each reader, through `read`, on files of our own writing.

mod archives;
mod data_rules;
mod ead;
mod ead_values;
mod json;
mod link_rules;
mod marc;
mod marc_encoding;
mod marc_matching;
mod marc_values;
mod mutation;
mod oai;
mod support;
mod tables;

//! Each reader, through `read`, on files of our own writing.

mod ead;
mod json;
mod marc;
mod mutation;
mod oai;
mod support;
mod tables;

//! A streaming XML parser and a small element tree. They know nothing of any catalogue format.

mod element;
mod entities;
mod parser;

pub use element::{Element, Node};
pub use parser::{Parser, Token};

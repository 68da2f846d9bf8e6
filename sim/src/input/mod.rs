//! Reading YAML and JSON files so that every value remembers where it was written.

mod deserialize;
mod node;
mod parse;

pub(crate) use node::{Node, Value};
pub(crate) use parse::{Reader, files_under};

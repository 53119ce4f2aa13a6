//! The schema tree of a contract, and its renderings: JSON Schema in each dialect, and the prompt.

mod constraint;
mod cursor;
mod dialect;
mod error;
pub(crate) mod import;
mod node;
mod prompt;
mod prune;
mod quotes;
mod render;

pub(crate) use cursor::{SchemaCursor, ValueSpan};
pub(crate) use dialect::StrictToolCounts;
pub use dialect::{Dialect, DialectSchema, MovedRule, UnknownDialect};
pub use error::ContractError;
pub use node::SchemaNode;
pub(crate) use node::{ContextHasher, Property, RESULT_KEY, SchemaDocument, SchemaKind, Tool, wrap_in_result_key};
pub(crate) use prompt::{render_node_outline, render_outline};
pub(crate) use prune::{UNSATISFIABLE, prune_unsatisfiable};
pub use quotes::Quote;
pub(crate) use quotes::find_quotes;
pub(crate) use render::{render, render_with_counts, render_without_annotations};
#[cfg(feature = "testing")]
pub(crate) use {constraint::Constraint, node::RuleLayer};

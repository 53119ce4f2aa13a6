//! Interprets a `Plan`: decodes and validates a value in one pass, apart from subschemas that apply to the same value.

mod array;
mod conjunction;
mod external;
mod node;
mod object;
mod pass;
mod scalar;
mod union;

#[cfg(feature = "runtime-schema")]
pub(crate) use node::decode_into;
pub(crate) use node::{decode_by_node, decode_by_plan};

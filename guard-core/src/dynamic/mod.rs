//! Decodes by a schema that is known only at run time: a JSON Schema given as text, or that of a serde type.
//!
//! `compiler` turns the schema into a `Plan`, and `decode` interprets it in one pass, with the reader, the rules and
//! the repairs of derived types.

mod adapted;
mod compiler;
mod decode;
#[cfg(feature = "runtime-schema")]
mod delegation;
mod deserializer;
mod foreign;
mod from_serde;
#[cfg(feature = "runtime-schema")]
mod grounding;
mod linker;
mod name_table;
mod part;
mod patterns;
mod plan;
#[cfg(feature = "runtime-schema")]
mod runtime_schema;
mod serde_schema;
#[cfg(feature = "runtime-schema")]
mod tools;
mod tree;

pub use adapted::{Adapted, EncodeFallback, SerdeAdapter, SerializeProbe, serialize_with};
#[cfg(feature = "runtime-schema")]
pub(crate) use decode::decode_into;
pub use foreign::Foreign;
pub use from_serde::FromSerde;
pub(crate) use part::{ListPart, Part};
#[cfg(feature = "runtime-schema")]
pub(crate) use plan::Plan;
#[cfg(feature = "cli")]
pub(crate) use runtime_schema::MAX_SCHEMA_BYTES;
#[cfg(feature = "runtime-schema")]
pub(crate) use runtime_schema::RuntimeSchema;
#[cfg(feature = "runtime-schema")]
pub(crate) use tools::decode_tool_call;
#[cfg(feature = "runtime-schema")]
pub(crate) use tree::JsonTree;
#[cfg(all(feature = "runtime-schema", feature = "batch"))]
pub(crate) use tree::OrderedJson;

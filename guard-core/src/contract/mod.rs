//! Typed contracts, with their streams, tools, patches and serde bridge.

#[cfg(feature = "batch")]
mod any_value;
#[cfg(feature = "bm25")]
mod bm25_index;
#[cfg(feature = "batch")]
mod erased;
mod example_turns;
mod examples;
mod location;
mod parsing;
mod patch;
mod prompt;
mod roots;
#[cfg(feature = "runtime-schema")]
mod runtime;
mod stream;
mod tool_names;
mod tools;
mod transcode;
mod typed;
mod upgrade;
mod via_serde;

#[cfg(feature = "batch")]
pub use erased::{AnyContract, ContextFromJson};
pub use examples::{Example, ExampleError, Examples, Retriever};
pub(crate) use patch::Patch;
pub use prompt::Prompt;
pub use stream::{ReplyStream, StreamEvent, StreamProgress};
pub(crate) use tool_names::map_tool_names;
#[cfg(feature = "http")]
pub(crate) use tool_names::sanitize_tool_name;
pub use tools::ToolDefinition;
pub use typed::{Accepted, Contract, LlmOutput};
pub use upgrade::upgrade;
pub use via_serde::ViaSerde;

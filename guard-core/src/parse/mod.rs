//! Parses a reply: finish reason, envelope, extraction from prose, and decoding.

mod context;
mod disclaimer;
mod envelope;
mod extraction;
mod finish;
mod pipeline;
mod prose;
mod schema_cache;
mod settings;

pub(crate) use context::ParseContext;
pub(crate) use envelope::Envelope;
pub use finish::Finish;
pub(crate) use prose::{MAX_TAG_BYTES, Tag};
pub use schema_cache::Fingerprint;
pub(crate) use schema_cache::SchemaCache;
#[cfg(any(feature = "batch", feature = "runtime-schema"))]
pub(crate) use settings::DynamicRoot;
pub(crate) use settings::Settings;

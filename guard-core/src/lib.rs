//! Parses and validates language model replies. One derive generates the JSON Schema, the prompt, strict
//! validation, business checks and concise feedback; [`Guard`] calls the model and retries invalid replies.
//!
//! ```
//! use llm_output::{Call, Guard, LlmOutput};
//!
//! #[derive(LlmOutput)]
//! struct Rating {
//!     /// Customer satisfaction.
//!     #[llm(range(min = 1, max = 5))]
//!     stars: u8,
//! }
//!
//! let rejection = Rating::parse(r#"{"stars": 9}"#).err().unwrap();
//! assert!(rejection.feedback().to_string().contains("stars: expected 1 to 5, got 9"));
//!
//! let mut model = |call: &Call| if call.attempt == 1 { r#"{"stars": 9}"# } else { r#"{"stars": 5}"# };
//! let rating = Guard::new().ask(&Rating::contract(), "Wonderful!").run(&mut model).into_result().unwrap();
//! assert_eq!(rating.stars, 5);
//! ```
//!
//! Start at [`trait@LlmOutput`] and [`Contract`]. [`derive@LlmOutput`] has the attribute reference, and the
//! repository's `docs` directory has the manual.
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "batch")]
pub mod batch;
#[cfg(feature = "cli")]
pub mod cli;
#[expect(missing_docs, reason = "public only for derived code")]
mod codec;
mod contract;
mod diagnostics;
mod dynamic;
mod impls;
mod json;
mod model;
mod parse;
#[cfg(feature = "http")]
pub mod providers;
#[cfg(feature = "amqp")]
pub mod queue;
mod retry;
#[expect(missing_docs, reason = "public only for derived code")]
mod rules;
mod schema;
mod stream;
#[cfg(feature = "testing")]
pub mod testing;
mod workflow;

pub use codec::kind::{Needs, Ready, Supplied};
pub use contract::{
    Accepted, Contract, Example, ExampleError, Examples, LlmOutput, Prompt, ReplyStream, Retriever, StreamEvent,
    StreamProgress, ToolDefinition, ViaSerde,
};
pub use diagnostics::{
    Category, Code, Description, Fault, Feedback, IntoFaults, Issue, Path, Phrase, Rejection, Repair, RepairRule,
    Repairs, Segment, Wording,
};
pub use dynamic::FromSerde;
#[cfg(feature = "rust_decimal")]
pub use impls::DecimalString;
pub use impls::Maybe;
pub use json::Limits;
// The tests package runs the examples in `attributes.md`.
#[cfg_attr(not(doctest), doc = include_str!("../attributes.md"))]
pub use llm_output_derive::LlmOutput;
pub use model::{
    AsyncModel, Attachment, AttachmentError, BoxedModel, Call, CallSchema, Chain, ErrorKind, IntoReply, Message, Model,
    ModelError, ModelInfo, Prices, ProviderTurn, Reply, Request, Role, Sink, TokenLogprob, ToolCall, ToolResult, Usage,
};
#[cfg(feature = "recording")]
pub use model::{RecordingModel, ReplayModel};
pub use parse::{Fingerprint, Finish};
pub use retry::{
    Ask, AskEvent, Attempt, Audit, AuditEntry, BlockingEvents, Breaker, Clock, Confidence, ConfidenceSource, Decision,
    Events, Failure, Fallback, FallbackSource, FieldConfidence, Guard, HandOff, Outcome, Reason, Session, Stats, Step,
    Verdict,
};
pub use schema::{ContractError, Dialect, DialectSchema, MovedRule, Quote, UnknownDialect};
pub use stream::{Event, HasPartial, ListItem, Partial};
pub use workflow::{
    ApprovalRequest, PausedLoop, ToolInvocation, ToolLoop, ToolOutcome, ToolRecord, ToolSession, ToolStatus, ToolStep,
    Tools,
};

/// Support items for derived code. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use std::option::Option::{self, None, Some};
    pub use std::primitive::{bool, f64, i128, str, u64, u128};

    pub use serde;

    pub use crate::codec::*;
    pub use crate::contract::upgrade;
    pub use crate::dynamic::{Adapted, EncodeFallback, Foreign, SerdeAdapter, SerializeProbe, serialize_with};
    pub use crate::rules::*;
    pub use crate::schema::SchemaNode;
    pub use crate::stream::{PartialReader, format_partial_field};
}

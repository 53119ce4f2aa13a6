//! The interface to a model: requests, calls, replies and errors.

mod attachment;
mod boxed;
mod call;
mod chain;
mod client;
mod error;
mod finish_reasons;
mod info;
mod logprobs;
mod prompt_size;
#[cfg(feature = "recording")]
mod recording;
mod request;
mod timeout;
mod tool_call;
mod tool_json;
mod usage;

#[cfg(feature = "http")]
pub(crate) use attachment::AttachmentKind;
#[cfg(feature = "batch")]
pub(crate) use attachment::is_http_url;
pub use attachment::{Attachment, AttachmentError};
pub use boxed::BoxedModel;
#[cfg(any(feature = "http", feature = "testing"))]
pub(crate) use boxed::implement_pointer_model;
pub use call::{Call, CallSchema, IntoReply, Reply};
pub use chain::Chain;
pub(crate) use client::DiscardSink;
pub use client::{AsyncModel, Model, Sink};
pub use error::{ErrorKind, ModelError};
pub use info::ModelInfo;
pub use logprobs::TokenLogprob;
pub(crate) use prompt_size::TokenBounds;
#[cfg(feature = "http")]
pub(crate) use prompt_size::make_truncation_probe;
#[cfg(feature = "recording")]
pub use recording::{RecordingModel, ReplayModel};
pub use request::{Message, Request, Role};
pub(crate) use timeout::{call_with_timeout, run_with_timeout};
pub use tool_call::{ProviderTurn, ToolCall, ToolResult};
#[cfg(feature = "http")]
pub(crate) use tool_json::ToolDeclaration;
pub(crate) use usage::is_default;
pub use usage::{Prices, Usage};

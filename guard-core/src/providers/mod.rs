//! HTTP clients for OpenAI and compatible servers, Anthropic, Gemini and Ollama.
//!
//! ```no_run
//! use llm_output::providers::HttpModel;
//!
//! // Reads OPENAI_API_KEY and OPENAI_BASE_URL.
//! let model = HttpModel::from_env("openai/gpt-5-mini")?;
//! # Ok::<(), llm_output::providers::SetupError>(())
//! ```

mod adaptation;
mod adapter;
mod anthropic;
mod chat;
mod credentials;
mod encoding;
mod errors;
mod exchange;
mod extra_body;
mod gemini;
mod http_model;
mod ollama;
mod options;
mod presets;
mod response;
mod responses;
mod token_limit;
mod tool_turns;
mod transport;

pub use http_model::{HttpModel, SetupError};
pub use options::{OutputMode, ReasoningEffort};
/// The version of `reqwest` that [`HttpModel::client`] takes.
pub use reqwest;

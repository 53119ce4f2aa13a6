//! The commands `schema`, `prompt`, `check`, `ask`, `batch`, `report`, `export` and `completions` for your own
//! contracts and for schema files, and with the `amqp` feature `submit`, `worker` and `collect`.
//!
//! ```no_run
//! use llm_output::LlmOutput;
//! use llm_output::cli::Cli;
//!
//! #[derive(LlmOutput)]
//! struct Ticket {
//!     subject: String,
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     Cli::new("tickets").contract("ticket", Ticket::contract()).run()
//! }
//! ```

mod app;
mod arguments;
mod batches;
mod calibrate;
mod console;
mod events;
mod examples;
mod files;
mod models;
#[cfg(feature = "amqp")]
mod queues;
mod single;
mod snippets;
mod values;

pub use app::Cli;

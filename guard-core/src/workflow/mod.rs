//! The tool loop: validates each call of a model, runs it, and returns its result, until the model answers.
//!
//! `session` is the state machine and performs no I/O. It wraps the retry loop's `Session`, which makes the model calls.

mod catalog;
mod driver;
mod invocation;
mod output;
mod paused;
#[cfg(feature = "runtime-schema")]
mod runtime_tools;
mod session;
mod tools;
mod turn;

pub use driver::ToolLoop;
pub use invocation::{ToolInvocation, ToolRecord, ToolStatus};
pub use paused::{ApprovalRequest, PausedLoop};
pub use session::{ToolOutcome, ToolSession, ToolStep};
pub use tools::Tools;

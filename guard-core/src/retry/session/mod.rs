//! The retry state machine. It makes every decision, but never sleeps or calls the model.

mod call;
mod checks;
mod confidence;
mod decision;
mod escalation;
mod finalize;
mod start;
mod state;
mod tool_turns;
mod transition;

#[cfg(feature = "batch")]
pub(crate) use confidence::CONFIDENCE_ERROR_PATH;
pub(super) use start::SessionParams;
pub(crate) use state::ToolSource;
pub use state::{Session, Step};

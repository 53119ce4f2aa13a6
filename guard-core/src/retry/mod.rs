//! The retry loop: call the model, parse the reply, then accept, retry, fall back or stop.
//!
//! ```text
//!            ┌──────────────── retry, if budget remains and the call differs or the error is transient
//!            ▼                                    │
//! Session::step ──▶ Step::Call ──▶ Session::receive ──▶ Step::Check ──▶ Session::checked
//!            │                                    │                           │
//!            └──▶ Step::Done ◀── fallback ◀── stop ┴──────────── accept ◀─────┘
//! ```
//!
//! `session` is the state machine and performs no I/O. `driver` runs it, blocking or async.

mod ask;
mod audit;
mod breaker;
mod clock;
mod confidence;
mod config;
mod driver;
mod events;
mod fallback;
mod last_good;
mod outcome;
#[cfg(feature = "batch")]
mod probe;
mod session;
mod state;
mod telemetry;

pub use ask::Ask;
pub use audit::{Attempt, Audit, AuditEntry, Decision, Reason};
pub use breaker::Breaker;
pub use clock::Clock;
pub use confidence::{Confidence, ConfidenceSource, FieldConfidence};
pub use config::Guard;
pub use events::{AskEvent, BlockingEvents, Events};
pub use fallback::{Fallback, HandOff};
pub use outcome::{Failure, FallbackSource, Outcome, Verdict};
#[cfg(feature = "batch")]
pub(crate) use session::CONFIDENCE_ERROR_PATH;
pub(crate) use session::ToolSource;
pub use session::{Session, Step};
pub(crate) use state::RetryState;
pub use telemetry::Stats;

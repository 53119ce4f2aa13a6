//! Issues, repair records and their paths, and the wording of feedback.

mod category;
mod collector;
mod description;
mod error_debug;
mod fault;
mod feedback;
mod issue;
mod path;
pub(crate) mod quoting;
mod redaction;
mod rejection;
mod repair;
mod wording;

pub use category::{Category, Code};
pub(crate) use collector::{Checkpoint, DiagnosticCollector, Findings, Label};
pub use description::Description;
pub(crate) use error_debug::implement_error_debug;
pub use fault::{Fault, IntoFaults};
pub use feedback::Feedback;
pub use issue::Issue;
pub use path::{Path, Segment};
pub(crate) use redaction::Redaction;
pub use rejection::Rejection;
pub(crate) use repair::{Change, RepairSet};
pub use repair::{Repair, RepairRule, Repairs};
pub use wording::{Phrase, Wording};

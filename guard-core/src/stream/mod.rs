//! Reads a reply as it arrives: finds each completed value, validates it, and records the events.
//!
//! Events are provisional. The verdict on a reply always comes from `parse`, on its whole text.

mod boundary;
mod event;
mod event_log;
mod frame;
mod item;
mod partial;
mod partial_builder;
mod preamble;
mod scanner;

pub(crate) use boundary::Trigger;
pub use event::Event;
pub(crate) use event::Update;
pub(crate) use event_log::EventLog;
pub use item::ListItem;
pub use partial::{HasPartial, Partial, PartialReader, format_partial_field};
pub(crate) use scanner::Scanner;

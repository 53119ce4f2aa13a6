//! What the fuzz targets share. See `docs/development.md` for the commands.

#[path = "../../tests/it/support/events.rs"]
pub mod events;
pub mod invariants;
#[path = "../../tests/it/support/json.rs"]
pub mod json;
pub mod server;
pub mod types;

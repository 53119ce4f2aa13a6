//! Generates the impls. For hygiene, every path is absolute and every local name starts with `__`.

mod adapters;
mod body;
mod common;
mod enums;
mod expand;
mod partial;
mod rules;
mod structs;

pub use expand::{expand, expand_fallback};

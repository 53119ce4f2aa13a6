//! The rules of `#[llm(..)]` as data. The decoder and the schema both read these values, so they cannot diverge.

// Predicates. Derived code refers to each module by its attribute name.
pub mod format;
pub mod multiple_of;
pub mod non_blank;
pub mod pattern;

mod fact;
mod length;
mod literal;
mod number;
mod predicate;
mod quotation;
mod range;
mod rule_set;

pub(crate) use fact::{Bounds, FactCache, InputText, quote_input_in_schema};
pub use fact::{Fact, quote_input};
pub(crate) use format::Format;
pub(crate) use length::{Unit, describe_length};
pub use literal::Literal;
pub use number::Num;
pub(crate) use predicate::{Keyword, Predicate};
pub(crate) use quotation::is_unspaced_script;
pub use range::Bound;
pub(crate) use range::describe_range;
pub use rule_set::Rules;
pub(crate) use rule_set::ViolationCallback;

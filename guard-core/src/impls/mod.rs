//! The codec implementations for standard and third-party types.

#[cfg(feature = "chrono")]
mod chrono04;
#[cfg(any(feature = "chrono", feature = "jiff", feature = "time"))]
mod civil;
mod duration;
#[cfg(feature = "jiff")]
mod jiff1;
mod literal;
mod map;
mod map_entries;
mod maybe;
mod net;
mod number;
mod path;
#[cfg(feature = "rust_decimal")]
mod rust_decimal1;
mod sequence;
mod string;
#[cfg(feature = "time")]
mod time03;
mod tuple;
#[cfg(feature = "url")]
mod url2;
#[cfg(feature = "uuid")]
mod uuid1;
mod value;
mod wrapper;

pub(crate) use literal::decode_quoted_boolean;
pub use maybe::Maybe;
pub(crate) use number::{decode_quoted_number, is_underflow, may_be_rounded_integer};
#[cfg(feature = "rust_decimal")]
pub use rust_decimal1::DecimalString;
pub(crate) use string::read_string_slow;
pub(crate) use value::parse_exact_number;

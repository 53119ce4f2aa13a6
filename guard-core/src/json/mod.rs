//! The JSON writer, and the reader for strict, lenient and streamed replies. Repairs run only on code paths
//! that well-formed JSON never reaches.
//!
//! The first syntax error halts the reader and moves it to the end of the text, which terminates
//! every calling loop.

mod containers;
mod escapes;
mod limits;
mod number;
mod reader;
mod simd;
mod string;
mod string_buffer;
mod token;
mod trivia;
mod writer;

pub(crate) use containers::ContainerState;
pub use limits::Limits;
pub(crate) use number::{may_have_thousands_separator, normalize_number, parse_exact_decimal, parse_exact_integer};
pub(crate) use reader::{Halt, Reader};
pub(crate) use string::{EncodedName, find_special_byte};
pub(crate) use token::Token;
pub(crate) use writer::{JsonObject, format_array, format_member, push_string};

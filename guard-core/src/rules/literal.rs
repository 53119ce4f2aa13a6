//! Literal arguments of the `enum` and `repair` attributes.

use super::number::Num;
use crate::diagnostics::quoting::quote;

/// A string or number literal in an attribute.
#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Text(&'static str),
    Number(Num),
}

impl Literal {
    pub(crate) fn to_json(self) -> String {
        match self {
            Self::Text(text) => quote(text),
            Self::Number(number) => number.to_string(),
        }
    }
}

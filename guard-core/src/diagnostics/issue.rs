//! A single validation error or warning.

use std::fmt;
use std::ops::Range;

use super::category::Code;
use super::description::Description;
use super::path::Path;
use super::wording::{Phrase, Wording};

/// A validation error or warning in a reply.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Issue {
    /// JSON path of the invalid value in serialized names, such as `items[0].title`.
    pub path: Path,
    /// The kind of issue.
    pub code: Code,
    /// The expected value, or the message of a business check.
    pub expected: Description,
    /// The actual value, truncated. Only its JSON type if it may be sensitive.
    pub actual: Description,
    /// Byte range of the invalid text in the reply. Empty for a value constructed in code.
    pub span: Range<usize>,
}

impl Issue {
    pub(crate) fn new(code: Code, span: Range<usize>, expected: impl Into<Description>) -> Self {
        Self { path: Path::default(), code, expected: expected.into(), actual: Description::default(), span }
    }

    /// Renders the error message, without the path.
    pub fn message(&self, wording: &Wording) -> String {
        let mut out = String::new();
        self.write_message(&mut out, wording, &mut String::new());
        out
    }

    pub(crate) fn write_message(&self, out: &mut String, wording: &Wording, scratch: &mut String) {
        let phrase = match self.code {
            Code::Missing => Phrase::Missing,
            Code::UnknownField | Code::DuplicateKey | Code::Check | Code::Stop | Code::CheckError => Phrase::Verbatim,
            _ if self.actual.is_empty() => Phrase::Expected,
            _ => Phrase::Mismatch,
        };
        scratch.clear();
        self.expected.write(scratch, wording);
        let expected_end = scratch.len();
        self.actual.write(scratch, wording);
        wording.write(out, phrase, &scratch[..expected_end], &scratch[expected_end..]);
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.message(&Wording::english()))
    }
}

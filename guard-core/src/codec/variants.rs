//! The variants of an enum, as constants that the derive writes.

use super::keys::Object;
use crate::diagnostics::{Description, Phrase};
use crate::json::EncodedName;

#[derive(Debug)]
pub struct VariantMetadata {
    pub(crate) name: &'static str,
    /// The quoted name.
    pub(crate) spelling: EncodedName,
    pub(crate) aliases: &'static [&'static str],
    /// What the author lets the model write instead.
    pub(crate) repairs: &'static [&'static str],
    pub(crate) doc: &'static str,
    pub(crate) is_unit: bool,
}

impl VariantMetadata {
    pub const fn new(
        name: &'static str,
        spelling: &'static str,
        aliases: &'static [&'static str],
        repairs: &'static [&'static str],
        doc: &'static str,
        is_unit: bool,
    ) -> Self {
        Self { name, spelling: EncodedName::new(spelling), aliases, repairs, doc, is_unit }
    }

    pub fn expected(words: &[Self]) -> Description {
        Description::one_of(words.iter().map(|word| word.spelling.text))
    }
}

#[derive(Clone, Copy)]
pub enum Tagging {
    External,
    /// With the tag as the one field.
    Internal(&'static Object),
    /// With the tag as the one field of the first, and the content of the second.
    Adjacent(&'static Object, &'static Object),
    Untagged,
}

impl Tagging {
    pub fn expected(self, words: &[VariantMetadata]) -> Description {
        match self {
            Self::External => expected_external(words),
            Self::Internal(_) | Self::Adjacent(..) => Phrase::Object.into(),
            Self::Untagged => Phrase::Acceptable.into(),
        }
    }
}

pub(crate) fn expected_external(words: &[VariantMetadata]) -> Description {
    Description::one_of(words.iter().map(|word| {
        if word.is_unit { word.spelling.text.to_owned() } else { format!("{{{}: …}}", word.spelling.text) }
    }))
}

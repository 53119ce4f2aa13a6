//! Localizable descriptions of expected and actual values.

use std::borrow::Cow;
use std::fmt;

use smallvec::SmallVec;

use super::quoting::{escape_controls, quote_excerpt, truncate_chars};
use super::wording::{Phrase, Wording};

/// A list of allowed values is truncated after this many bytes.
const MAX_LIST_BYTES: usize = 400;
const NEAREST_VALUE_COUNT: usize = 5;

type Text = Cow<'static, str>;

/// A language-independent description of an expected or actual value. Displays in English.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Description(SmallVec<[(Phrase, Text, Text); 1]>);

impl Description {
    /// Whether the description is empty, as is the actual value of a missing field.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Renders the description with `wording`.
    pub fn render(&self, wording: &Wording) -> String {
        let mut out = String::new();
        self.write(&mut out, wording);
        out
    }

    pub(crate) fn write(&self, out: &mut String, wording: &Wording) {
        for (index, (phrase, first, second)) in self.0.iter().enumerate() {
            if index > 0 && *phrase != Phrase::Alternative && self.0[index - 1].0 != Phrase::Alternative {
                out.push_str(wording.template(Phrase::Separator));
            }
            wording.write(out, *phrase, first, second);
        }
    }

    pub(crate) fn with_argument(phrase: Phrase, argument: impl Into<Text>) -> Self {
        Self::with_arguments(phrase, argument, "")
    }

    pub(crate) fn with_arguments(phrase: Phrase, first: impl Into<Text>, second: impl Into<Text>) -> Self {
        Self(SmallVec::from_buf([(phrase, first.into(), second.into())]))
    }

    pub(crate) fn verbatim(text: impl Into<Text>) -> Self {
        Self::with_argument(Phrase::Verbatim, text)
    }

    /// Describes a string from the reply by a quoted excerpt.
    pub(crate) fn from_excerpt(text: &str) -> Self {
        Self::verbatim(quote_excerpt(text))
    }

    /// Truncates and escapes a message from user code, which may contain reply text.
    pub(crate) fn from_message(text: &str) -> Self {
        Self::verbatim(escape_controls(&truncate_chars(text, 300)).into_owned())
    }

    /// Joins JSON-encoded `values` with `|`, truncating a long list to fit in feedback.
    pub(crate) fn one_of<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> Self {
        let mut text = String::with_capacity(64);
        for value in values {
            if !text.is_empty() {
                text.push('|');
            }
            if text.len() > MAX_LIST_BYTES {
                text.push('…');
                break;
            }
            text.push_str(&escape_controls(value.as_ref()));
        }
        Self::verbatim(text)
    }

    /// Like `one_of`, but names only the values nearest to `actual` if the list would be truncated.
    pub(crate) fn nearest_of(values: &[impl AsRef<str>], actual: &str) -> Self {
        if values.len() <= NEAREST_VALUE_COUNT
            || values.iter().map(|value| value.as_ref().len() + 1).sum::<usize>() <= MAX_LIST_BYTES
        {
            return Self::one_of(values);
        }
        let normalize = |text: &str| -> Vec<char> {
            text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(64).collect()
        };
        let actual = normalize(actual);
        let get_distance = |value: &str| {
            let value = normalize(value);
            // A value that contains the other, such as a full name for a part of it, is nearer than its length suggests.
            let (shorter, longer) = if value.len() < actual.len() { (&value, &actual) } else { (&actual, &value) };
            let is_part = shorter.len() > 1 && longer.windows(shorter.len()).any(|window| window == *shorter);
            let distance = strsim::generic_levenshtein(&value, &actual);
            (if is_part { distance.min(1) } else { distance }, distance)
        };
        let mut nearest: Vec<&str> = values.iter().map(AsRef::as_ref).collect();
        nearest.sort_by_cached_key(|value| get_distance(value));
        let names = Self::one_of(&nearest[..NEAREST_VALUE_COUNT]).to_string();
        Self::with_arguments(Phrase::Nearest, values.len().to_string(), names)
    }

    pub(crate) fn or_null(self, is_nullable: bool) -> Self {
        if is_nullable { self.and(Phrase::OrNull) } else { self }
    }

    /// Joins unrendered `alternatives`, removing duplicates.
    pub(crate) fn any_of(alternatives: &[Self]) -> Self {
        let is_first = |(index, alternative): &(usize, &Self)| !alternatives[..*index].contains(alternative);
        let distinct = alternatives.iter().enumerate().filter(is_first).map(|(_, alternative)| alternative.clone());
        distinct.reduce(|joined, next| joined.and(Phrase::Alternative).and(next)).unwrap_or_default()
    }

    pub(crate) fn and(mut self, other: impl Into<Self>) -> Self {
        let other = other.into();
        if self.is_empty() {
            return other;
        }
        self.0.extend(other.0);
        self
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self.0.first(), Some((Phrase::Verbatim, text, _)) if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
    }

    /// Reduces the description of a value to its JSON type.
    pub(crate) fn to_redacted(&self) -> Self {
        match self.0.first() {
            _ if self.is_number() => Phrase::Number.into(),
            Some((Phrase::Verbatim, text, _)) if text.starts_with('"') => Phrase::String.into(),
            Some((phrase, text, _)) if text.is_empty() => (*phrase).into(),
            _ => Self::default(),
        }
    }
}

impl From<Phrase> for Description {
    fn from(phrase: Phrase) -> Self {
        Self::with_argument(phrase, "")
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Wording::english()))
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}

impl serde::Serialize for Description {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_empty() { serializer.serialize_none() } else { serializer.collect_str(self) }
    }
}

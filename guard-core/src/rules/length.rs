//! `length`: the character count of a string, or the item count of a collection.

use crate::diagnostics::{Description, Phrase};

/// The unit of a length.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Chars,
    Items,
}

pub(crate) fn describe_length(min: usize, max: usize, unit: Unit) -> Description {
    let [exactly, at_least, at_most] = match unit {
        Unit::Chars => [Phrase::Chars, Phrase::MinChars, Phrase::MaxChars],
        Unit::Items => [Phrase::Items, Phrase::MinItems, Phrase::MaxItems],
    };
    match (min, max) {
        (0, usize::MAX) => Description::default(),
        _ if min == max => Description::with_argument(exactly, min.to_string()),
        (0, _) => Description::with_argument(at_most, max.to_string()),
        (_, usize::MAX) => Description::with_argument(at_least, min.to_string()),
        _ => Description::with_argument(exactly, format!("{min}-{max}")),
    }
}

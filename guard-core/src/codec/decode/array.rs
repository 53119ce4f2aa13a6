//! Decodes fixed-length arrays, and validates the item count of any collection.

use super::decoder::{Decode, Decoder};
use super::hooks::decode_value;
use crate::diagnostics::{Code, Description, Issue, Phrase};
use crate::json::ContainerState;
use crate::rules::{Rules, Unit, describe_length};

/// Reads an array that has a fixed number of elements.
pub struct Elements {
    container: ContainerState,
    start: usize,
    item_count: usize,
    is_finished: bool,
}

impl Elements {
    #[inline]
    pub fn open(decoder: &mut Decoder<'_>) -> Self {
        Self {
            start: decoder.reader.pos,
            container: decoder.reader.open_container(),
            item_count: 0,
            is_finished: false,
        }
    }

    #[inline]
    fn advance(&mut self, decoder: &mut Decoder<'_>) -> bool {
        self.is_finished = self.is_finished || !decoder.reader.next_item(&mut self.container);
        self.item_count += usize::from(!self.is_finished);
        !self.is_finished
    }

    #[inline]
    pub fn read<T: Decode>(&mut self, decoder: &mut Decoder<'_>, rules: &Rules) -> Option<T> {
        if !self.advance(decoder) {
            return None;
        }
        let first_entry = decoder.reader.diagnostics.entry_count();
        let value = decode_value(decoder, rules);
        decoder.reader.diagnostics.label_item_from(first_entry, self.item_count - 1);
        value
    }

    /// Consumes the remaining elements, and returns whether the total was `length`.
    #[inline]
    pub fn close(mut self, decoder: &mut Decoder<'_>, length: usize) -> bool {
        while self.advance(decoder) {
            decoder.reader.skip_redacted();
        }
        decoder.value_start = self.start;
        (self.item_count == length
            || validate_item_count(
                decoder,
                self.item_count,
                &Rules::NONE.with_min_length(length).with_max_length(length),
            ))
            && !decoder.reader.is_halted()
    }

    pub fn describe_expected(length: usize) -> Description {
        Description::from(Phrase::Array).and(describe_length(length, length, Unit::Items))
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn validate_item_count(decoder: &mut Decoder<'_>, item_count: usize, rules: &Rules) -> bool {
    rules.min_length <= item_count && item_count <= rules.max_length || report_item_count(decoder, item_count, rules)
}

#[cold]
fn report_item_count(decoder: &mut Decoder<'_>, item_count: usize, rules: &Rules) -> bool {
    // A truncated list that already exceeds `max_length` cannot become valid with more input.
    if decoder.reader.is_halted() && item_count > rules.max_length {
        let (span, expected) =
            (decoder.span_from(decoder.value_start), describe_length(rules.min_length, rules.max_length, Unit::Items));
        decoder.reader.record_issue_if_truncated(|| Issue::new(Code::Length, span, expected));
    }
    decoder.validate(|validator| validator.validate_count(item_count, rules))
}

//! The `Decode` trait, and the state of one pass over a reply.

use std::any::Any;
use std::ops::Range;

use super::shared_object::SharedObject;
use super::variant_cache::VariantCache;
use crate::codec::keys::Keys;
use crate::codec::validate::{Validate, ValidationState, Validator};
use crate::diagnostics::{Code, Description, Label, Phrase, RepairRule, RepairSet};
use crate::json::{Halt, Limits, Reader, Token};
use crate::rules::Rules;

/// Decodes the payload of the variant at an index. For a unit variant it consumes nothing.
pub type Payload<T> = fn(&mut Decoder<'_>, usize, Option<&mut SharedObject>) -> Option<T>;

/// A type that can be decoded from JSON. A method that returns `None` has reported the issues.
pub trait Decode: Validate + Sized + 'static {
    const NULLABLE: bool = false;
    const KEYS: Keys = Keys::NOT_AN_OBJECT;
    /// The payload decoder of an enum whose tag may share an object with other types.
    const PAYLOAD: Payload<Self> = |_, _, _| None;

    /// Consumes one value of any JSON type, and validates it against `rules` and the rules of the type.
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self>;

    /// Consumes an object that may also contain the members of other types.
    fn decode_members(decoder: &mut Decoder<'_>, _shared: Option<&mut SharedObject>) -> Option<Self> {
        Self::decode(decoder, &Rules::NONE)
    }

    /// A fast path for map keys that need no decoding.
    #[inline]
    fn from_key(_key: &str) -> Option<Self> {
        None
    }

    /// Returns a number that orders map keys as `Ord` does, except that different keys may have the same number.
    #[inline]
    fn get_sort_prefix(&self) -> u128 {
        0
    }

    /// Returns the value for a missing field, if the type is optional.
    #[inline]
    fn from_missing_field() -> Option<Self> {
        None
    }

    /// Describes the expected value, for feedback on a missing value or a type mismatch.
    fn describe_expected(rules: &Rules) -> Description;
}

/// Type-erased output slot for [`Decode::decode`], so that cold paths are compiled once.
pub trait DecodeTarget: Any {
    fn decode(&mut self, decoder: &mut Decoder<'_>, rules: &Rules) -> bool;
    fn get_value(&self) -> Option<&dyn Validate>;
    fn describe_expected(&self, rules: &Rules) -> Description;
    fn accepts_null(&self) -> bool;
    /// Returns a function that creates an empty slot of the same type.
    fn get_constructor(&self) -> fn() -> Box<dyn DecodeTarget>;
}

impl<T: Decode> DecodeTarget for Option<T> {
    fn decode(&mut self, decoder: &mut Decoder<'_>, rules: &Rules) -> bool {
        *self = T::decode(decoder, rules);
        self.is_some()
    }

    fn get_value(&self) -> Option<&dyn Validate> {
        self.as_ref().map(|value| value as _)
    }

    fn describe_expected(&self, rules: &Rules) -> Description {
        T::describe_expected(rules)
    }

    fn accepts_null(&self) -> bool {
        T::NULLABLE
    }

    fn get_constructor(&self) -> fn() -> Box<dyn DecodeTarget> {
        || Box::new(None::<T>)
    }
}

/// The state of one pass over a reply.
pub struct Decoder<'a> {
    pub(crate) reader: Reader<'a>,
    pub(crate) validation: ValidationState<'a>,
    /// The dialect represents an omitted field as null.
    pub(crate) is_null_missing: bool,
    /// The text was rebuilt from numbers that had been converted to `f64`.
    pub(crate) has_rounded_numbers: bool,
    /// The name of the called tool. If set, the text contains only the arguments.
    pub(crate) tool_name: Option<&'a str>,
    /// The offset of the value that is being validated.
    pub(crate) value_start: usize,
    /// The offset of the last value of the wrong JSON type.
    pub(crate) type_mismatch_offset: usize,
    /// The bytes that plans have read more than once.
    pub(crate) repeated_bytes: usize,
    pub(super) variant_cache: Option<Box<VariantCache>>,
}

/// The result of [`Decoder::decode_speculatively`].
pub(crate) struct SpeculativeResult<R> {
    pub result: R,
    pub issue_count: usize,
    /// The pass skipped a diagnostic or a check, so it must be repeated before its value is used.
    pub has_suppressed_diagnostics: bool,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub(crate) fn new(reader: Reader<'a>, validation: ValidationState<'a>) -> Self {
        Self {
            reader,
            validation,
            is_null_missing: false,
            has_rounded_numbers: false,
            tool_name: None,
            value_start: 0,
            type_mismatch_offset: usize::MAX,
            repeated_bytes: 0,
            variant_cache: None,
        }
    }

    /// Creates a strict-mode decoder for program-supplied `text`.
    pub(crate) fn strict(text: &'a str, context: Option<&'a dyn Any>) -> Self {
        Self::new(
            Reader::new(text, 0, Limits::DEFAULT, RepairSet::STRICT),
            ValidationState::with_optional_context(context),
        )
    }

    /// Skips to the next value and returns its offset.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn seek_value(&mut self) -> usize {
        self.reader.peek();
        self.reader.pos
    }

    /// Skips to the next value and returns its offset, with a fast path if `is_expected` accepts the current byte.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn seek_value_if(&mut self, is_expected: impl FnOnce(u8) -> bool) -> usize {
        if is_expected(self.reader.byte_at(self.reader.pos)) { self.reader.pos } else { self.seek_value() }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn position(&self) -> usize {
        self.reader.pos
    }

    /// Returns the byte range from `start` to the current position.
    #[inline]
    pub fn span_from(&self, start: usize) -> Range<usize> {
        start..self.reader.pos.max(start)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_at_object(&mut self) -> bool {
        self.reader.byte_at(self.reader.pos) == b'{' || self.peek_token() == Token::Object
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_at_array(&mut self) -> bool {
        self.reader.byte_at(self.reader.pos) == b'[' || self.peek_token() == Token::Array
    }

    #[inline(never)]
    fn peek_token(&mut self) -> Token {
        self.reader.peek_token()
    }

    /// Runs `validate` on the value at `span`, and halts the reader if that reaches a limit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn validate_span<R>(&mut self, span: Range<usize>, validate: impl FnOnce(&mut Validator<'_, 'a>) -> R) -> R {
        let (is_halted, Reader { diagnostics, limits, .. }) = (self.reader.is_halted(), &mut self.reader);
        let mut validator = Validator { diagnostics, state: &mut self.validation, limits, span, is_halted };
        let result = validate(&mut validator);
        if validator.is_halted && !is_halted {
            self.reader.stop(Halt::Limit);
        }
        result
    }

    /// Runs `validate` on the value from `value_start` to the current position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn validate<R>(&mut self, validate: impl FnOnce(&mut Validator<'_, 'a>) -> R) -> R {
        self.validate_span(self.span_from(self.value_start), validate)
    }

    /// Reports an issue in the bytes from `start` to the current position.
    #[cold]
    pub(crate) fn report_issue(
        &mut self,
        code: Code,
        start: usize,
        expected: impl Into<Description>,
        actual: Description,
    ) {
        self.validate_span(self.span_from(start), |validator| validator.report_issue(code, expected, actual));
    }

    /// Runs `decode`, and redacts its diagnostics if `is_sensitive`.
    #[inline]
    pub fn with_redaction<R>(&mut self, is_sensitive: bool, decode: impl FnOnce(&mut Self) -> R) -> R {
        let was_sensitive = self.reader.diagnostics.is_sensitive;
        self.reader.diagnostics.is_sensitive |= is_sensitive;
        self.reader.diagnostics.has_sensitive_value |= is_sensitive;
        let result = decode(self);
        self.reader.diagnostics.is_sensitive = was_sensitive;
        result
    }

    /// Runs `decode`, and prefixes the paths of its diagnostics with the field `name`.
    pub(crate) fn with_field(&mut self, name: &'static str, decode: impl FnOnce(&mut Self)) {
        let first_entry = self.reader.diagnostics.entry_count();
        decode(self);
        self.reader.diagnostics.label_entries_from(first_entry, || Label::Field(name));
    }

    /// Runs `decode` with diagnostics suppressed, and restores the issue count.
    pub(crate) fn decode_speculatively<R>(&mut self, decode: impl FnOnce(&mut Self) -> R) -> SpeculativeResult<R> {
        let diagnostics = &mut self.reader.diagnostics;
        let checkpoint = diagnostics.checkpoint();
        let was_suppressed = std::mem::replace(&mut diagnostics.is_suppressed, true);
        let had_suppressed = std::mem::take(&mut diagnostics.has_suppressed_diagnostics);
        let result = decode(self);
        let diagnostics = &mut self.reader.diagnostics;
        diagnostics.is_suppressed = was_suppressed;
        let has_suppressed_diagnostics = std::mem::replace(&mut diagnostics.has_suppressed_diagnostics, had_suppressed);
        let attempt = SpeculativeResult {
            result,
            issue_count: diagnostics.issue_count - checkpoint.issue_count,
            has_suppressed_diagnostics,
        };
        if self.reader.halt.is_none() {
            self.reader.diagnostics.roll_back(checkpoint);
        }
        attempt
    }

    /// Adds to the memory estimate, and halts at its limit.
    #[inline]
    pub(crate) fn count_allocation(&mut self, byte_count: usize) {
        self.validate(|validator| validator.count_allocation(byte_count));
    }

    /// Runs `decode` on `text`, a single value that replaces the bytes from `start` to the current position.
    pub(crate) fn decode_replacement(
        &mut self,
        text: &str,
        start: usize,
        allowed: RepairSet,
        decode: &mut dyn FnMut(&mut Decoder<'_>) -> bool,
    ) -> bool {
        let Self { is_null_missing, has_rounded_numbers, .. } = *self;
        let (depth, tool_name) = (self.reader.depth, self.tool_name.take());
        self.validate_span(self.span_from(start), |validator| {
            let padded_text = pad_text(text);
            let mut inner = Decoder {
                is_null_missing,
                has_rounded_numbers,
                tool_name,
                ..Decoder::new_nested(validator, &padded_text, allowed)
            };
            inner.reader.depth = depth;
            let is_valid = decode(&mut inner);
            inner.merge_into(validator) && is_valid
        })
    }

    /// Creates a decoder for `text` that continues the pass of `outer`. Finish with [`merge_into`](Self::merge_into).
    pub(super) fn new_nested<'o: 'a>(outer: &Validator<'_, 'o>, text: &'a str, allowed: RepairSet) -> Self {
        let mut reader = Reader::new(text, 0, *outer.limits, allowed.without(RepairRule::LastBrace));
        reader.diagnostics = outer.diagnostics.new_nested();
        let mut validation = outer.state.fork();
        validation.skips_checks |= outer.was_checked();
        Self::new(reader, validation)
    }

    /// Merges the diagnostics into `outer`, at its span. Returns whether the text was exactly one value.
    pub(super) fn merge_into(self, outer: &mut Validator<'_, '_>) -> bool {
        let Self { mut reader, validation, .. } = self;
        reader.peek();
        if !reader.rest().is_empty() {
            reader.fail_unexpected(Phrase::OnlyJson);
        }
        outer.state.has_skipped_check |= validation.has_skipped_check;
        outer.state.allocated_bytes = validation.allocated_bytes;
        let is_halted = reader.is_halted();
        if reader.diagnostics.is_suppressed && is_halted {
            reader.diagnostics.clear_entries();
        }
        outer.diagnostics.merge_nested(reader.diagnostics, reader.text, &outer.span);
        outer.diagnostics.reached_issue_limit |=
            outer.diagnostics.issue_count > outer.limits.issues && !outer.diagnostics.is_suppressed;
        outer.is_halted |= outer.diagnostics.reached_issue_limit;
        !is_halted
    }
}

/// Appends a space, since a number at the end of the text is treated as truncated inside a container.
pub(super) fn pad_text(text: &str) -> String {
    format!("{text} ")
}

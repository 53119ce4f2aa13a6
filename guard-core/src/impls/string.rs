//! Codec implementations for strings and types parsed from strings.

use std::borrow::Cow;

use crate::codec::kind::{Ready, Text};
use crate::codec::{
    Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, Validator, find_normalized_match,
    recover_type_mismatch,
};
use crate::diagnostics::{Change, Code, Description, Issue, Phrase, RepairRule, quoting};
use crate::json::{Halt, Token};
use crate::rules::{Rules, Unit, describe_length};
use crate::schema::{SchemaKind, SchemaNode};

/// Decodes a string that satisfies `rules`. Unlike `String`, `Box<str>` is returned in registers.
#[cfg_attr(not(debug_assertions), inline(always))]
fn decode_boxed_str(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Box<str>> {
    let start = decoder.reader.pos;
    let Some(text) = decoder.reader.parse_plain_string() else { return decode_boxed_str_slow(decoder, rules) };
    let (min, max) = rules.fast_path().bytes;
    if min <= text.len() && text.len() <= max {
        Some(text.into())
    } else {
        validate_and_box(decoder, text, start, rules)
    }
}

#[inline(never)]
fn decode_boxed_str_slow(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Box<str>> {
    let (failed_offset, start) = (decoder.reader.pos, decoder.seek_value());
    let plain_text = if start == failed_offset { None } else { decoder.reader.parse_plain_string() };
    finish_string(decoder, start, plain_text, rules, |_, text| Some(text.into()))
}

#[inline(never)]
fn validate_and_box<'a>(decoder: &mut Decoder<'a>, text: &'a str, start: usize, rules: &Rules) -> Option<Box<str>> {
    decoder.value_start = start;
    validate_decoded_string(decoder, Cow::Borrowed(text), rules).map(Box::from)
}

/// Decodes a string that satisfies `rules` and converts it to `T` with `build`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn decode_string<'a, T: Describe>(
    decoder: &mut Decoder<'a>,
    rules: &Rules,
    build: impl FnOnce(&mut Decoder<'a>, Cow<'a, str>) -> Option<T>,
) -> Option<T> {
    let (start, plain_text) = (decoder.seek_value(), decoder.reader.parse_plain_string());
    finish_string(decoder, start, plain_text, rules, build)
}

/// Continues `decode_string` after the fast path has read `plain_text` at `start`, or has failed.
#[cfg_attr(not(debug_assertions), inline(always))]
fn finish_string<'a, T: Describe>(
    decoder: &mut Decoder<'a>,
    start: usize,
    plain_text: Option<&'a str>,
    rules: &Rules,
    build: impl FnOnce(&mut Decoder<'a>, Cow<'a, str>) -> Option<T>,
) -> Option<T> {
    let text = match plain_text {
        Some(text) => Cow::Borrowed(text),
        None => match read_string_slow(decoder, rules) {
            Ok(text) => text?,
            Err(TypeMismatch) => return recover_type_mismatch(decoder, rules, Token::String),
        },
    };
    decoder.value_start = start;
    let (min, max) = rules.fast_path().bytes;
    let text =
        if min <= text.len() && text.len() <= max { text } else { validate_decoded_string(decoder, text, rules)? };
    build(decoder, text)
}

#[inline]
pub(crate) fn read_string_slow<'a>(
    decoder: &mut Decoder<'a>,
    rules: &Rules,
) -> Result<Option<Cow<'a, str>>, TypeMismatch> {
    let start = decoder.reader.pos;
    match decoder.reader.peek_token() {
        Token::String => {
            let text = decoder.reader.parse_escaped_string();
            if decoder.reader.halt == Some(Halt::Truncated) {
                report_length_overflow(decoder, start, rules);
            }
            Ok(text)
        }
        Token::BareWord if !rules.values.is_empty() => {
            let word = decoder.reader.parse_bare_word();
            decoder.reader.record_repair(RepairRule::BareWord, start, Change::Quoted);
            Ok(word.map(Cow::Borrowed))
        }
        Token::Number if decoder.reader.allows(RepairRule::IntegerAsString) => {
            let number = decoder.reader.look_ahead(|reader| reader.parse_number());
            let Some(Cow::Borrowed(digits)) = number.filter(|number| !number.contains(['.', 'e', 'E'])) else {
                return Err(TypeMismatch);
            };
            decoder.reader.pos += digits.len();
            decoder.reader.record_repair(RepairRule::IntegerAsString, start, Change::Quoted);
            Ok(Some(Cow::Borrowed(digits)))
        }
        _ => Err(TypeMismatch),
    }
}

/// Reports a truncated string that already exceeds `max_length`, since no continuation can be valid.
#[cold]
fn report_length_overflow(decoder: &mut Decoder<'_>, start: usize, rules: &Rules) {
    let partial_text = decoder.reader.text_since(start);
    // An escape is at most six characters, and half of a surrogate pair decodes to none.
    let min_char_count = partial_text
        .chars()
        .count()
        .saturating_sub(1 + 6 * memchr::memchr_iter(b'\\', partial_text.as_bytes()).count());
    if min_char_count > rules.max_length {
        let expected = describe_length(rules.min_length, rules.max_length, Unit::Chars);
        decoder
            .reader
            .record_issue_if_truncated(|| Issue::new(Code::Length, start..start + partial_text.len(), expected));
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn validate_decoded_string<'a>(
    decoder: &mut Decoder<'a>,
    mut text: Cow<'a, str>,
    rules: &Rules,
) -> Option<Cow<'a, str>> {
    if !rules.values.is_empty()
        && decoder.reader.allows(RepairRule::EnumSpelling)
        && !rules.allowed_strings().any(|value| value == text)
        && let Some(value) = find_normalized_match(&text, rules.allowed_strings().map(|value| (value, value)))
    {
        decoder.reader.record_repair(
            RepairRule::EnumSpelling,
            decoder.value_start,
            Change::explicit(quoting::quote(&text), quoting::quote(value)),
        );
        text = Cow::Borrowed(value);
    }
    decoder.validate(|validator| validator.validate_text(&text, rules)).then_some(text)
}

/// The next token cannot be decoded as a string.
pub(crate) struct TypeMismatch;

pub(super) fn describe_expected_string(rules: &Rules) -> Description {
    if !rules.values.is_empty() {
        return rules.describe_values();
    }
    let format = rules.predicates.iter().find(|predicate| predicate.get_code() == Code::Format);
    Description::from(Phrase::String).and(format.map(|format| format.describe()).unwrap_or_default())
}

macro_rules! impl_strings {
    ($($ty:ty),*) => {$(
        impl Encode for $ty {
            #[inline]
            fn encode(&self, encoder: &mut Encoder) {
                encoder.write_string(self);
            }
        }

        impl Validate for $ty {
            #[inline]
            fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
                validator.validate_text(self, rules)
            }
        }

        impl Decode for $ty {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
                decode_boxed_str(decoder, rules).map(|text| text.into_string().into())
            }

            #[inline]
            fn from_key(key: &str) -> Option<Self> {
                Some(key.to_owned().into())
            }

            #[inline]
            fn get_sort_prefix(&self) -> u128 {
                let (mut prefix, length) = ([0; 16], self.len().min(16));
                prefix[..length].copy_from_slice(&self.as_bytes()[..length]);
                u128::from_be_bytes(prefix)
            }

            fn describe_expected(rules: &Rules) -> Description {
                describe_expected_string(rules)
            }
        }

        impl Describe for $ty {
            type Kind = Text;
            type Context = Ready;

            fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
                SchemaKind::String.into()
            }
        }
    )*};
}

impl_strings!(String, Box<str>, std::sync::Arc<str>, std::rc::Rc<str>, Cow<'static, str>);

/// Implements the codec traits for a type serialized as a string that satisfies `$rules`.
macro_rules! parsed_string {
    ($ty:ty, $rules:expr, $parse:expr, $format:expr) => {
        const _: () = {
            use $crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, Validator, kind};
            use $crate::diagnostics::{Code, Description, Phrase};
            use $crate::impls::string;
            use $crate::rules::Rules;
            use $crate::schema::{SchemaKind, SchemaNode};

            static RULES: Rules = $rules;

            impl Encode for $ty {
                fn encode(&self, encoder: &mut Encoder) {
                    let format: fn(&Self) -> String = $format;
                    let (text, mut is_valid) = (format(self), true);
                    // The Rust type can represent values outside the format, such as the year 10000.
                    RULES.find_text_violations(&text, || false, &mut |_, _, _| is_valid = false);
                    encoder.needs_round_trip_check |= !is_valid;
                    encoder.write_string(&text);
                }
            }

            impl Validate for $ty {
                fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
                    let format: fn(&Self) -> String = $format;
                    validator.validate_text(&format(self), &RULES)
                }
            }

            impl Decode for $ty {
                fn decode(decoder: &mut Decoder<'_>, _: &Rules) -> Option<Self> {
                    string::decode_string(decoder, &RULES, |decoder, text| {
                        let parse: fn(&str) -> Option<Self> = $parse;
                        parse(&text).or_else(|| {
                            decoder.report_issue(
                                Code::Format,
                                decoder.value_start,
                                Self::describe_expected(&RULES).and(Phrase::Acceptable),
                                Description::from_excerpt(&text),
                            );
                            None
                        })
                    })
                }

                fn describe_expected(_: &Rules) -> Description {
                    string::describe_expected_string(&RULES)
                }
            }

            impl Describe for $ty {
                type Kind = kind::FormattedText;
                type Context = kind::Ready;

                fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
                    SchemaNode::from(SchemaKind::String).with_rules(RULES)
                }
            }
        };
    };
}
pub(super) use parsed_string;

parsed_string!(
    char,
    Rules::NONE.with_min_length(1).with_max_length(1),
    |text| text.chars().next(),
    ToString::to_string
);

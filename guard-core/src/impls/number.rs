//! Codec implementations for integers and floats.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::codec::kind::{IntegerType, Number, NumberBounds, Ready};
use crate::codec::{
    Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, Validator, decode_newtype, describe_number,
    recover_type_mismatch,
};
use crate::diagnostics::{Change, Code, Description, Phrase, RepairRule};
use crate::json::{Token, may_have_thousands_separator, normalize_number, parse_exact_decimal, parse_exact_integer};
use crate::rules::{Bound, Num, Rules, describe_range};
use crate::schema::{SchemaKind, SchemaNode};

/// Consumes a number in any accepted notation and passes its JSON text to `build`.
#[inline(never)]
pub(super) fn decode_number<T: Describe>(
    decoder: &mut Decoder<'_>,
    rules: &Rules,
    build: impl FnOnce(&mut Decoder<'_>, &str) -> Option<T>,
) -> Option<T> {
    let (token, start) = (decoder.reader.peek_token(), decoder.reader.pos);
    let text = match token {
        Token::Number => decoder.reader.parse_number()?,
        _ => match decode_quoted_number(decoder) {
            Some(text) => text,
            None => return recover_type_mismatch(decoder, rules, Token::Number),
        },
    };
    decoder.value_start = start;
    build(decoder, &text)
}

pub(crate) fn decode_quoted_number<'a>(decoder: &mut Decoder<'a>) -> Option<Cow<'a, str>> {
    decode_quoted(decoder, RepairRule::QuotedNumber, parse_quoted_number)
}

/// Consumes the next string if `rule` is allowed and `unquote` can parse its content.
pub(super) fn decode_quoted<'a>(
    decoder: &mut Decoder<'a>,
    rule: RepairRule,
    unquote: fn(&str, bool) -> Option<Cow<'_, str>>,
) -> Option<Cow<'a, str>> {
    if !decoder.reader.allows(rule) || decoder.reader.peek_token() != Token::String {
        return None;
    }
    let (start, allows_normalization) = (decoder.reader.pos, decoder.reader.allows(RepairRule::NumberSpelling));
    let checkpoint = decoder.reader.diagnostics.checkpoint();
    let text = match decoder.reader.parse_string()? {
        Cow::Borrowed(text) => unquote(text, allows_normalization),
        Cow::Owned(text) => unquote(&text, allows_normalization).map(|text| Cow::Owned(text.into_owned())),
    };
    if text.is_some() {
        decoder.reader.record_repair(rule, start, Change::Unquoted);
    } else {
        decoder.reader.diagnostics.roll_back(checkpoint);
        decoder.reader.rewind(start);
    }
    text
}

/// Whether `text` was formatted from an `f64` so large that its units digit may have been rounded.
pub(crate) fn may_be_rounded_integer(decoder: &Decoder<'_>, text: &str) -> bool {
    decoder.has_rounded_numbers && text.contains(['.', 'e']) && text.parse().is_ok_and(|value: f64| value.abs() >= 1e15)
}

/// Reports a number that `T` cannot represent.
#[cold]
fn report_out_of_range<T: NumberBounds>(decoder: &mut Decoder<'_>, text: &str, rules: &Rules) -> Option<T> {
    let is_fraction = parse_exact_decimal(text).map_or(text.contains('.'), |(_, _, exponent)| exponent < 0);
    let (code, expected) = match T::INTEGER && (is_fraction || may_be_rounded_integer(decoder, text)) {
        true => (Code::Type, describe_expected_number::<T>(rules)),
        false if !T::INTEGER && text.parse().is_ok_and(|value: f64| value.abs() < 1.0) => {
            (Code::Range, Phrase::NoUnderflow.into())
        }
        false if !rules.values.is_empty() => (Code::Enum, rules.describe_values()),
        false => (Code::Range, describe_bounds::<T>(rules, f64::INFINITY)),
    };
    decoder.report_issue(code, decoder.value_start, expected, describe_number(text));
    None
}

fn parse_quoted_number(text: &str, allows_normalization: bool) -> Option<Cow<'_, str>> {
    normalize_number(text, allows_normalization).filter(|number| !may_have_thousands_separator(number))
}

/// Describes the bounds of `rules`, intersected with the limits of `T` whose magnitude is below `max_magnitude`.
fn describe_bounds<T: NumberBounds>(rules: &Rules, max_magnitude: f64) -> Description {
    let to_type_bound = |limit: Num| (limit.as_f64().abs() < max_magnitude).then_some(Bound::closed(limit));
    describe_range(
        Bound::select_stricter(to_type_bound(T::MIN_VALUE), rules.lower, Ordering::Greater),
        Bound::select_stricter(to_type_bound(T::MAX_VALUE), rules.upper, Ordering::Less),
    )
}

pub(super) fn describe_expected_number<T: NumberBounds>(rules: &Rules) -> Description {
    if !rules.values.is_empty() {
        return rules.describe_values();
    }
    Description::from(if T::INTEGER { Phrase::Integer } else { Phrase::Number }).and(describe_bounds::<T>(rules, 0.0))
}

pub(super) fn make_number_schema<T: NumberBounds>() -> SchemaNode {
    let limits = (T::MAX_VALUE.as_f64() < f64::MAX).then_some((T::MIN_VALUE, T::MAX_VALUE));
    SchemaKind::Number { integer: T::INTEGER, limits }.into()
}

macro_rules! impl_number {
    ($ty:ty { $(#[$decode_attribute:meta])? fn decode $decode_parameters:tt -> Option<Self> $decode:block
              $(keys: { $($key_method:tt)* })?
              $(#[$encode_attribute:meta])? fn encode $encode_parameters:tt $encode:block
              $($validate:tt)* }) => {
        impl Encode for $ty {
            $(#[$encode_attribute])? fn encode $encode_parameters $encode
        }

        impl Validate for $ty {
            $($validate)*
        }

        impl Decode for $ty {
            $(#[$decode_attribute])? fn decode $decode_parameters -> Option<Self> $decode

            $($($key_method)*)?

            fn describe_expected(rules: &Rules) -> Description {
                describe_expected_number::<Self>(rules)
            }
        }

        impl Describe for $ty {
            type Kind = Number<Self>;
            type Context = Ready;

            fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
                make_number_schema::<Self>()
            }
        }
    };
}

macro_rules! impl_integers {
    ($widen:ident as $wide:ty: $($ty:ty),*) => {$(
        impl IntegerType for $ty {}

        impl NumberBounds for $ty {
            const INTEGER: bool = true;
            const MIN_VALUE: Num = Num::$widen(<$ty>::MIN as $wide);
            const MAX_VALUE: Num = Num::$widen(<$ty>::MAX as $wide);
        }

        impl_number!($ty {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
                let start = decoder.reader.pos;
                if let Some(wide) = decoder.reader.parse_plain_integer() {
                    let (min, max) = rules.fast_path().integers;
                    if (min <= wide && wide <= max || rules.is_enum_integer(wide))
                        && let Ok(value) = Self::try_from(wide)
                    {
                        return Some(value);
                    }
                    decoder.reader.pos = start;
                }
                decode_number(decoder, rules, |decoder, text| {
                    let value = parse_exact_integer(text).and_then(|(is_negative, magnitude)| match is_negative {
                        true => Self::try_from(0i128.checked_sub_unsigned(magnitude)?).ok(),
                        false => Self::try_from(magnitude).ok(),
                    });
                    let value = value.filter(|_| !may_be_rounded_integer(decoder, text));
                    value
                        .or_else(|| report_out_of_range(decoder, text, rules))
                        .filter(|value| decoder.validate(|validator| value.validate_rules(validator, rules)))
                })
            }

            keys: {
                #[inline]
                fn from_key(key: &str) -> Option<Self> {
                    key.parse().ok().filter(|number: &Self| itoa::Buffer::new().format(*number) == key)
                }

                #[inline]
                fn get_sort_prefix(&self) -> u128 {
                    (*self as u128).wrapping_sub(Self::MIN as u128)
                }
            }

            #[inline]
            fn encode(&self, encoder: &mut Encoder) {
                encoder.write_number(itoa::Buffer::new().format(*self));
            }

            #[inline]
            fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
                let (min, max) = rules.fast_path().integers;
                // The fast-path bounds saturate at the limits of `i128`, so values near them take the slow path.
                i128::try_from(*self).is_ok_and(|wide| min <= wide && wide <= max && wide.unsigned_abs() < 1 << 126)
                    || validator.validate_number(Num::$widen(*self as $wide), rules)
            }
        });
    )*};
}

impl_integers!(signed as i128: i8, i16, i32, i64, i128, isize);
impl_integers!(unsigned as u128: u8, u16, u32, u64, u128, usize);

macro_rules! impl_non_zero {
    ($($ty:ty),*) => {$(
        const _: () = {
            type NonZero = std::num::NonZero<$ty>;
            const POSITIVE: Rules = Rules::NONE.with_lower(Some(Bound::closed(Num::unsigned(1))));

            impl IntegerType for NonZero {}

            impl NumberBounds for NonZero {
                const INTEGER: bool = true;
                const MIN_VALUE: Num = Num::unsigned(1);
                const MAX_VALUE: Num = <$ty as NumberBounds>::MAX_VALUE;
            }

            impl_number!(NonZero {
                fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
                    Self::new(decode_newtype(decoder, &POSITIVE, rules)?)
                }

                fn encode(&self, encoder: &mut Encoder) {
                    self.get().encode(encoder);
                }

                fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
                    self.get().validate_rules(validator, rules)
                }
            });
        };
    )*};
}

impl_non_zero!(u8, u16, u32, u64, usize);

impl NumberBounds for f64 {
    const INTEGER: bool = false;
    const MIN_VALUE: Num = Num::Float(Self::MIN);
    const MAX_VALUE: Num = Num::Float(Self::MAX);
}

impl NumberBounds for f32 {
    const INTEGER: bool = false;
    const MIN_VALUE: Num = Num::Float(-3.4028235e38);
    const MAX_VALUE: Num = Num::Float(3.4028235e38);
}

/// Whether the non-zero number `text` was rounded to a `value` of zero.
pub(crate) fn is_underflow(text: &str, value: f64) -> bool {
    value == 0.0 && parse_exact_decimal(text).is_none_or(|(_, digits, _)| digits != 0)
}

fn write_float(encoder: &mut Encoder, text: &str, is_finite: bool) {
    encoder.needs_round_trip_check |= !is_finite;
    let text = if encoder.is_canonical { text.strip_suffix(".0").unwrap_or(text) } else { text };
    encoder.write_number(if encoder.is_canonical && text == "-0" { "0" } else { text });
}

impl_number!(f64 {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        let start = decoder.reader.pos;
        if let Some(value) = decoder.reader.parse_plain_float() {
            let (min, max) = rules.fast_path().floats;
            if min <= value && value <= max {
                return Some(value);
            }
            decoder.reader.pos = start;
        }
        decode_number(decoder, rules, |decoder, text| {
            let value = text.parse().ok().filter(|value: &Self| value.is_finite() && !is_underflow(text, *value));
            value
                .or_else(|| report_out_of_range(decoder, text, rules))
                .filter(|value| decoder.validate(|validator| value.validate_rules(validator, rules)))
        })
    }

    #[inline]
    fn encode(&self, encoder: &mut Encoder) {
        write_float(encoder, zmij::Buffer::new().format(*self), self.is_finite());
    }

    #[inline]
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        let (min, max) = rules.fast_path().floats;
        min <= *self && *self <= max || validator.validate_number(Num::Float(*self), rules)
    }
});

/// Whether `value` and both adjacent `f32` values are in bounds, so that rounding cannot affect the result.
#[cfg_attr(not(debug_assertions), inline(always))]
fn is_strictly_in_bounds(value: f32, rules: &Rules) -> bool {
    let (min, max) = rules.fast_path().floats;
    min <= f64::from(value.next_down()) && f64::from(value.next_up()) <= max
}

impl_number!(f32 {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        let start = decoder.reader.pos;
        if let Some(value) = decoder
            .reader
            .parse_plain_float()
            .filter(|wide| *wide == 0.0 || *wide as Self != 0.0)
            .map(|wide| wide as Self)
            && is_strictly_in_bounds(value, rules)
        {
            return Some(value);
        }
        decoder.reader.pos = start;
        decode_number(decoder, rules, |decoder, text| {
            let is_representable =
                |wide: &f64| wide.abs() <= Self::MAX_VALUE.as_f64() && !is_underflow(text, f64::from(*wide as Self));
            let Some(wide) = text.parse().ok().filter(is_representable) else {
                return report_out_of_range(decoder, text, rules);
            };
            // The number must be valid both before and after rounding to `f32`.
            Some(wide as Self).filter(|value| {
                decoder.validate(|validator| {
                    wide.validate_rules(validator, rules) && value.validate_rules(validator, rules)
                })
            })
        })
    }

    #[inline]
    fn encode(&self, encoder: &mut Encoder) {
        write_float(encoder, zmij::Buffer::new().format(*self), self.is_finite());
    }

    /// Validates the shortest decimal representation, so that `0.1f32` satisfies `max = 0.1`.
    #[inline]
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        is_strictly_in_bounds(*self, rules)
            || zmij::Buffer::new().format(*self).parse().unwrap_or(f64::NAN).validate_rules(validator, rules)
    }
});

//! Codec implementations for `rust_decimal::Decimal`.

use rust_decimal::Decimal;

use super::number::{decode_number, describe_expected_number, make_number_schema, may_be_rounded_integer};
use crate::codec::kind::{FormattedNumber, Number, NumberBounds, Ready};
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, Validator, describe_number};
use crate::diagnostics::{Change, Code, Description, Phrase, RepairRule};
use crate::json::{Token, parse_exact_decimal};
use crate::rules::pattern::Pattern;
use crate::rules::{Num, Predicate, Rules};
use crate::schema::{SchemaKind, SchemaNode};

/// The number of significant digits that a round trip through `f64` preserves.
const FLOAT_DIGITS: u32 = 15;

impl NumberBounds for Decimal {
    const INTEGER: bool = false;
    const MIN_VALUE: Num = Num::signed(1 - (1 << 96));
    const MAX_VALUE: Num = Num::signed((1 << 96) - 1);
}

/// Parses the JSON number `text`, preserving its scale. Returns `None` if it would be rounded.
fn parse_decimal(text: &str) -> Option<Decimal> {
    let (is_negative, digits, exponent) = parse_exact_decimal(text)?;
    if let Ok(decimal) = Decimal::from_str_exact(text) {
        return Some(decimal);
    }
    let mantissa = digits.checked_mul(10u128.checked_pow(u32::try_from(exponent.max(0)).ok()?)?)?;
    let magnitude =
        Decimal::try_from_i128_with_scale(mantissa.try_into().ok()?, u32::try_from(-exponent.min(0)).ok()?).ok()?;
    Some(if is_negative { -magnitude } else { magnitude })
}

/// Converts and validates the number `text`, which starts at `decoder.value_start`.
fn build_decimal(decoder: &mut Decoder<'_>, text: &str, may_be_rounded: bool, rules: &Rules) -> Option<Decimal> {
    let Some(value) = parse_decimal(text).filter(|_| !may_be_rounded) else {
        let expected = Description::with_argument(Phrase::Digits, if may_be_rounded { "15" } else { "28" });
        decoder.report_issue(Code::Range, decoder.value_start, expected, describe_number(text));
        return None;
    };
    decoder.validate(|validator| value.validate_rules(validator, rules)).then_some(value)
}

impl Encode for Decimal {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.write_number(&if encoder.is_canonical { self.normalize() } else { *self }.to_string());
    }
}

impl Validate for Decimal {
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        let text = self.to_string();
        let compare = |other: Num| {
            parse_decimal(&other.to_string())
                .map_or_else(|| Num::Float(text.parse().unwrap_or(0.0)).compare(other), |other| self.cmp(&other))
        };
        validator.report_violations(
            || describe_number(&text),
            |report| rules.find_number_violations(&text, &compare, report),
        )
    }
}

impl Decode for Decimal {
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        decode_number(decoder, rules, |decoder, text| {
            let is_long_fraction = |(_, digits, exponent)| exponent < 0 && digits >= 10u128.pow(FLOAT_DIGITS);
            let may_be_rounded = may_be_rounded_integer(decoder, text)
                || decoder.has_rounded_numbers && parse_exact_decimal(text).is_some_and(is_long_fraction);
            build_decimal(decoder, text, may_be_rounded, rules)
        })
    }

    fn describe_expected(rules: &Rules) -> Description {
        describe_expected_number::<Self>(rules)
    }
}

impl Describe for Decimal {
    type Kind = Number<Self>;
    type Context = Ready;

    fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
        make_number_schema::<Self>()
    }
}

/// A `Decimal` whose JSON form is a string, as in `"12.50"`, which is what serde writes by default. It takes the
/// rules of a number. Use it as a field's type, or as its `#[llm(wire = DecimalString)]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DecimalString(pub Decimal);

static DECIMAL_PATTERN: Pattern = Pattern::with_layout(r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$", "decimal");
static DECIMAL_RULES: Rules = Rules::NONE.with_predicates(&[&DECIMAL_PATTERN]);

impl Encode for DecimalString {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.write_string(&if encoder.is_canonical { self.0.normalize() } else { self.0 }.to_string());
    }
}

impl Validate for DecimalString {
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        self.0.validate_rules(validator, rules)
    }
}

impl Decode for DecimalString {
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        let (token, start) = (decoder.reader.peek_token(), decoder.reader.pos);
        if token == Token::Number && decoder.reader.allows(RepairRule::IntegerAsString) {
            let value = Decimal::decode(decoder, rules);
            decoder.reader.record_repair(RepairRule::IntegerAsString, start, Change::Quoted);
            return value.map(Self);
        }
        let text = String::decode(decoder, &DECIMAL_RULES)?;
        decoder.value_start = start;
        build_decimal(decoder, &text, false, rules).map(Self)
    }

    fn describe_expected(_: &Rules) -> Description {
        Description::from(Phrase::String).and(DECIMAL_PATTERN.describe())
    }
}

impl Describe for DecimalString {
    type Kind = FormattedNumber<Decimal>;
    type Context = Ready;

    fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
        SchemaNode::from(SchemaKind::String).with_rules(DECIMAL_RULES)
    }
}

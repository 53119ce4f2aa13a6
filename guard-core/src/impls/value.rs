//! Codec implementations for `serde_json::Value`.

use serde_json::{Map, Number, Value};

use super::number::{decode_number, may_be_rounded_integer};
use crate::codec::kind::{Other, Ready};
use crate::codec::{
    Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, describe_number, report_type_mismatch,
};
use crate::diagnostics::{Code, Description, Phrase};
use crate::json::{Token, parse_exact_decimal, parse_exact_integer};
use crate::rules::Rules;
use crate::schema::SchemaNode;

/// Returns the `Number` that serializes to exactly the value of `text`, if one exists.
pub(crate) fn parse_exact_number(text: &str) -> Option<Number> {
    let parse_integer = || {
        let (is_negative, magnitude) = parse_exact_integer(text)?;
        Number::from_i128(i128::try_from(magnitude).ok()? * if is_negative { -1 } else { 1 })
    };
    if text != "-0" && !text.contains(['.', 'e', 'E']) {
        return parse_integer();
    }
    let float = text.parse().ok().filter(|float: &f64| float.is_finite())?;
    let is_exact = parse_exact_decimal(zmij::Buffer::new().format(float)) == parse_exact_decimal(text);
    if is_exact { Number::from_f64(float) } else { parse_integer() }
}

impl Encode for Value {
    fn encode(&self, encoder: &mut Encoder) {
        match self {
            Self::Null => ().encode(encoder),
            Self::Bool(value) => value.encode(encoder),
            Self::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
                Some(float) => float.encode(encoder),
                None => encoder.write_number(&number.to_string()),
            },
            Self::String(text) => text.encode(encoder),
            Self::Array(items) => items.encode(encoder),
            Self::Object(members) => members.encode(encoder),
        }
    }
}

impl Validate for Value {
    fn is_nullable(&self) -> bool {
        Self::NULLABLE
    }
}

impl Decode for Value {
    const NULLABLE: bool = true;

    fn decode(decoder: &mut Decoder<'_>, _: &Rules) -> Option<Self> {
        let rules = &Rules::NONE;
        match decoder.reader.peek_token() {
            Token::Object => Map::decode(decoder, rules).map(Self::Object),
            Token::Array => Vec::decode(decoder, rules).map(Self::Array),
            Token::String => String::decode(decoder, rules).map(Self::String),
            Token::Boolean(_) => bool::decode(decoder, rules).map(Self::Bool),
            Token::Null => <()>::decode(decoder, rules).map(|()| Self::Null),
            Token::Number => decode_number(decoder, rules, |decoder, text| {
                let number = parse_exact_number(text).filter(|_| !may_be_rounded_integer(decoder, text));
                if number.is_none() {
                    decoder.report_issue(Code::Range, decoder.value_start, Phrase::ExactNumber, describe_number(text));
                }
                number.map(Self::Number)
            }),
            Token::BareWord | Token::Invalid => {
                report_type_mismatch(decoder, &|| Self::describe_expected(rules));
                None
            }
        }
    }

    fn describe_expected(_: &Rules) -> Description {
        Phrase::Json.into()
    }
}

impl Describe for Value {
    type Kind = Other;
    type Context = Ready;

    fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
        SchemaNode::default()
    }
}

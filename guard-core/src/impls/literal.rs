//! Codec implementations for `bool` and `()`.

use super::number::decode_quoted;
use crate::codec::kind::{Boolean, Other, Ready};
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, recover_type_mismatch};
use crate::diagnostics::{Description, Phrase, RepairRule};
use crate::json::Token;
use crate::rules::Rules;
use crate::schema::{SchemaKind, SchemaNode};

pub(crate) fn decode_quoted_boolean(decoder: &mut Decoder<'_>) -> Option<bool> {
    let unquoted = decode_quoted(decoder, RepairRule::QuotedBoolean, |text, _| {
        ["true", "false"].iter().any(|literal| text.eq_ignore_ascii_case(literal)).then_some(text.into())
    });
    unquoted.map(|text| text.eq_ignore_ascii_case("true"))
}

impl Encode for bool {
    #[inline]
    fn encode(&self, encoder: &mut Encoder) {
        encoder.write_raw(if *self { "true" } else { "false" });
    }
}

impl Validate for bool {}

impl Decode for bool {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        #[cold]
        fn decode_slow(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<bool> {
            if let Token::Boolean(value) = decoder.reader.peek_token() {
                decoder.reader.skip_literal();
                return Some(value);
            }
            decode_quoted_boolean(decoder).or_else(|| recover_type_mismatch(decoder, rules, Token::Boolean(true)))
        }
        match decoder.reader.peek() {
            b't' if decoder.reader.eat_literal(b"true") => Some(true),
            b'f' if decoder.reader.eat_literal(b"false") => Some(false),
            _ => decode_slow(decoder, rules),
        }
    }

    fn describe_expected(_: &Rules) -> Description {
        Phrase::Boolean.into()
    }
}

impl Describe for bool {
    type Kind = Boolean;
    type Context = Ready;

    fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
        SchemaKind::Boolean.into()
    }
}

impl Encode for () {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.write_raw("null");
    }
}

impl Validate for () {
    fn is_nullable(&self) -> bool {
        Self::NULLABLE
    }
}

impl Decode for () {
    const NULLABLE: bool = true;

    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        if decoder.reader.peek_token() != Token::Null {
            return recover_type_mismatch(decoder, rules, Token::Null);
        }
        decoder.reader.skip_literal();
        Some(())
    }

    fn describe_expected(_: &Rules) -> Description {
        Phrase::Null.into()
    }
}

impl Describe for () {
    type Kind = Other;
    type Context = Ready;

    fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
        SchemaKind::Null.into()
    }
}

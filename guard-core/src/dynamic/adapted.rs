//! `#[llm(wire = W)]`: a field that is decoded as `W`, and converted by serde code.

use std::marker::PhantomData;

use serde::{Deserializer, Serialize};

use super::decode::decode_by_plan;
use super::plan::{Plan, Rounding};
use super::tree::OrderedJson;
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, Validator};
use crate::diagnostics::{Code, Description};
use crate::rules::Rules;
use crate::schema::SchemaNode;

/// The serde functions of one field. The derive implements it.
pub trait SerdeAdapter: 'static {
    /// The field's type.
    type Value;

    /// Calls the field's `deserialize_with` function, or its type's `Deserialize`.
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Value, D::Error>;

    /// Returns the JSON of `value`, or `None` if serialization fails.
    fn serialize(value: &Self::Value) -> Option<String>;
}

/// Runs a `serialize_with` function.
pub fn serialize_with(
    serialize: impl FnOnce(&mut serde_json::Serializer<Vec<u8>>) -> serde_json::Result<()>,
) -> Option<String> {
    let mut serializer = serde_json::Serializer::new(Vec::new());
    serialize(&mut serializer).ok()?;
    String::from_utf8(serializer.into_inner()).ok()
}

/// Selects `Serialize` by autoref if the field's type has it, and otherwise `Encode`.
pub struct SerializeProbe<'a, T>(pub &'a T);

impl<T: Serialize> SerializeProbe<'_, T> {
    /// Serializes the value with serde.
    pub fn serialize_value(&self) -> Option<String> {
        serde_json::to_string(self.0).ok()
    }
}

/// The fallback of [`SerializeProbe`].
pub trait EncodeFallback {
    /// Serializes the value with `Encode`.
    fn serialize_value(&self) -> Option<String>;
}

impl<T: Encode> EncodeFallback for SerializeProbe<'_, T> {
    fn serialize_value(&self) -> Option<String> {
        Some(Encoder::encode_json(self.0))
    }
}

/// A value as its wire type or, if its serialized form is not a `W`, as that JSON text.
pub struct WireValue<W>(Result<W, String>);

impl<W: Encode> Encode for WireValue<W> {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.require_round_trip_check();
        match &self.0 {
            Ok(wire) => wire.encode(encoder),
            Err(json) => encoder.write_raw(json),
        }
    }
}

impl<W: Decode> Validate for WireValue<W> {
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        self.0.iter().all(|wire| wire.validate_rules(validator, rules))
    }

    fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
        self.0.iter().all(|wire| wire.validate_contents(validator))
    }

    fn is_nullable(&self) -> bool {
        W::NULLABLE
    }
}

/// The value of a field, with the wire value that its rules apply to.
pub struct Adapted<W, A: SerdeAdapter>(pub A::Value, WireValue<W>, PhantomData<A>);

impl<W: Decode, A: SerdeAdapter> Adapted<W, A> {
    /// Wraps a default value.
    pub fn wrap(value: A::Value) -> Self {
        let wire = Self::serialize_borrowed(&value);
        Self(value, wire, PhantomData)
    }

    /// Converts a borrowed field to its wire value.
    pub fn serialize_borrowed(value: &A::Value) -> WireValue<W> {
        let json = A::serialize(value).unwrap_or_else(|| "null".into());
        let mut decoder = Decoder::strict(&json, None);
        decoder.validation.skips_checks = true;
        WireValue(W::decode(&mut decoder, &Rules::NONE).ok_or(json))
    }

    fn convert(wire: W) -> serde_json::Result<Self> {
        let json = Encoder::encode_all_fields(&wire);
        // serde_json lends a string to the function, but may misround a float.
        let tree = (!json.starts_with('"'))
            .then(|| decode_by_plan::<OrderedJson>(&mut Decoder::strict(&json, None), &Plan::new_any(Rounding::Never)));
        let value = match tree.flatten() {
            Some(tree) => A::deserialize(tree)?,
            None => A::deserialize(&mut serde_json::Deserializer::from_str(&json))?,
        };
        Ok(Self(value, WireValue(Ok(wire)), PhantomData))
    }
}

impl<W: Decode, A: SerdeAdapter> Encode for Adapted<W, A> {
    fn encode(&self, encoder: &mut Encoder) {
        self.1.encode(encoder);
    }
}

impl<W: Decode, A: SerdeAdapter> Validate for Adapted<W, A> {
    fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
        self.1.validate_rules(validator, rules)
    }

    fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
        self.1.validate_contents(validator)
    }

    fn is_nullable(&self) -> bool {
        W::NULLABLE
    }
}

impl<W: Decode, A: SerdeAdapter> Decode for Adapted<W, A> {
    const NULLABLE: bool = W::NULLABLE;

    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        let start = decoder.seek_value();
        let result = Self::convert(W::decode(decoder, rules)?);
        let report = |error: serde_json::Error| {
            // The position refers to the re-encoded value, not to the reply.
            let (message, position) =
                (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
            let expected = Description::from_message(message.trim_end_matches(&position));
            decoder.report_issue(Code::Conversion, start, expected, Description::default());
        };
        result.map_err(report).ok()
    }

    fn from_missing_field() -> Option<Self> {
        Self::convert(W::from_missing_field()?).ok()
    }

    fn describe_expected(rules: &Rules) -> Description {
        W::describe_expected(rules)
    }
}

impl<W: Describe, A: SerdeAdapter> Describe for Adapted<W, A> {
    type Kind = W::Kind;
    type Context = W::Context;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        W::describe_schema(describer)
    }
}

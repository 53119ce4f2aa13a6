//! `#[llm(foreign)]`: a type that is known only through its serde and schemars impls.

use std::borrow::Borrow;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::serde_schema::{SerdeSchema, deserialize};
use crate::codec::kind::{Other, Ready};
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, Validator, validate_converted};
use crate::diagnostics::Description;
use crate::rules::Rules;
use crate::schema::SchemaNode;
use crate::schema::import::Flavor;

/// Adapts the serde and schemars impls of `T` to the codec traits.
pub struct Foreign<T>(pub T);

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Foreign<T> {
    /// Wraps a default value.
    pub fn wrap(value: T) -> Self {
        Self(value)
    }

    /// Serializes a borrowed field. The result encodes and validates like `Foreign<T>`.
    pub fn serialize_borrowed(value: &impl Borrow<T>) -> Serialized<T> {
        Serialized(serde_json::to_string(value.borrow()).unwrap_or_else(|_| "null".into()), std::marker::PhantomData)
    }
}

/// The JSON text of a `T`.
pub struct Serialized<T>(String, std::marker::PhantomData<T>);

/// Unlike serde_json's parser, this rounds every float correctly.
fn parse_json(text: &str) -> Value {
    Value::decode(&mut Decoder::strict(text, None), &Rules::NONE).unwrap_or_default()
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Encode for Serialized<T> {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.require_round_trip_check();
        if encoder.preserves_foreign_key_order {
            encoder.write_raw(&self.0)
        } else {
            parse_json(&self.0).encode(encoder)
        }
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Validate for Serialized<T> {
    fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
        validate_converted(validator, self)
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Decode for Serialized<T> {
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        Foreign::<T>::decode(decoder, rules).map(|value| Foreign::serialize_borrowed(&value.0))
    }

    fn describe_expected(rules: &Rules) -> Description {
        Foreign::<T>::describe_expected(rules)
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Describe for Serialized<T> {
    type Kind = Other;
    type Context = Ready;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        Foreign::<T>::describe_schema(describer)
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Encode for Foreign<T> {
    fn encode(&self, encoder: &mut Encoder) {
        Self::serialize_borrowed(&self.0).encode(encoder);
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Validate for Foreign<T> {
    fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
        Self::serialize_borrowed(&self.0).validate_contents(validator)
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Decode for Foreign<T> {
    fn decode(decoder: &mut Decoder<'_>, _: &Rules) -> Option<Self> {
        let start = decoder.seek_value();
        let json = SerdeSchema::of::<T>().decode_json(decoder)?;
        deserialize(decoder, json, start).map(Self)
    }

    fn from_missing_field() -> Option<Self> {
        SerdeSchema::of::<T>().is_nullable.then(|| T::deserialize(Value::Null).ok().map(Self)).flatten()
    }

    fn describe_expected(_: &Rules) -> Description {
        SerdeSchema::of::<T>().describe_expected()
    }
}

impl<T: Serialize + DeserializeOwned + JsonSchema + 'static> Describe for Foreign<T> {
    type Kind = Other;
    type Context = Ready;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        SerdeSchema::of::<T>().describe(describer, Flavor::Foreign)
    }
}

//! `FromSerde`: a contract for an existing serde type.

use std::fmt;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::serde_schema::{SerdeSchema, deserialize};
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, kind};
use crate::diagnostics::Description;
use crate::rules::Rules;
use crate::schema::SchemaNode;
use crate::schema::import::Flavor;

/// A value of an existing `Deserialize + JsonSchema` type. `FromSerde::<T>::contract()` is the contract of `T`.
///
/// A reply is validated against the schema of `T` with unknown fields refused, and then deserialized. The value keeps
/// its JSON, so `T` needs no `Serialize`. `Debug` does not print it.
///
/// ```
/// use llm_output::{FromSerde, LlmOutput};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Rating {
///     #[schemars(range(min = 1, max = 5))]
///     stars: u8,
/// }
///
/// let contract = FromSerde::<Rating>::contract();
/// let rating: Rating = contract.parse(r#"{"stars": 4}"#).unwrap().value.into_inner();
/// assert_eq!(contract.parse(r#"{"stars": 9}"#).unwrap_err().issues()[0].path, "stars");
/// ```
#[derive(Clone)]
pub struct FromSerde<T> {
    value: T,
    json: super::tree::OrderedJson,
}

impl<T> FromSerde<T> {
    /// Returns the deserialized value.
    pub fn into_inner(self) -> T {
        self.value
    }
}

impl<T> Deref for FromSerde<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> fmt::Debug for FromSerde<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FromSerde").finish_non_exhaustive()
    }
}

impl<T> Encode for FromSerde<T> {
    fn encode(&self, encoder: &mut Encoder) {
        self.json.encode(encoder);
    }
}

/// A value exists only after validation, and is immutable.
impl<T> Validate for FromSerde<T> {}

impl<T: DeserializeOwned + JsonSchema + 'static> Decode for FromSerde<T> {
    fn decode(decoder: &mut Decoder<'_>, _: &Rules) -> Option<Self> {
        let start = decoder.seek_value();
        let json = SerdeSchema::of::<T>().decode_json(decoder)?;
        Some(Self { value: deserialize(decoder, json.clone(), start)?, json })
    }

    fn describe_expected(_: &Rules) -> Description {
        SerdeSchema::of::<T>().describe_expected()
    }
}

impl<T: DeserializeOwned + JsonSchema + 'static> Describe for FromSerde<T> {
    type Kind = kind::Other;
    type Context = kind::Ready;

    fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
        SerdeSchema::of::<T>().describe(describer, Flavor::Serde)
    }
}

//! The serde and schemars adapter for a contract type.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;

use super::transcode::read_json_text;
use super::typed::{Contract, LlmOutput};
use crate::codec::kind::Supplied;
use crate::parse::{Finish, ParseContext};

/// Adapts a contract type to the serde and schemars traits, for frameworks and clients that require them.
///
/// Deserializing applies every rule and check strictly, and the error is the feedback for the model.
/// `Debug` does not print the value.
#[derive(Clone, PartialEq, Eq)]
pub struct ViaSerde<T>(pub T);

impl<T> Deref for ViaSerde<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> fmt::Debug for ViaSerde<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViaSerde").finish_non_exhaustive()
    }
}

impl<'de, T: LlmOutput<Context: Supplied>> Deserialize<'de> for ViaSerde<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = read_json_text(deserializer)?;
        let (contract, has_rounded_numbers) = (T::contract(), matches!(json, Cow::Owned(_)));
        let parse_context =
            ParseContext { has_rounded_numbers, issues_only: true, ..ParseContext::new(&contract.settings, &json) };
        Contract::<T>::parse_accepted(parse_context, &Finish::Unknown)
            .map(|accepted| Self(accepted.value))
            .map_err(|rejection| de::Error::custom(rejection.feedback()))
    }
}

impl<T: LlmOutput> Serialize for ViaSerde<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = self.0.to_json().map_err(ser::Error::custom)?;
        Value::parse(&json).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<T: LlmOutput> JsonSchema for ViaSerde<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::NAME.into()
    }

    fn schema_id() -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        // Moves the definitions to the generator's `definitions_path`, with a name prefix unique to this type.
        let prefix = format!("{}_", &T::fingerprint().to_string()[..8]);
        let definitions_path = generator.settings().definitions_path.trim_matches(['#', '/']).to_owned();
        let text =
            T::schema_text().replace(r##""$ref":"#/$defs/"##, &format!(r##""$ref":"#/{definitions_path}/{prefix}"##));
        let mut schema: Schema = serde_json::from_str(&text).unwrap_or_else(|_| T::output_schema());
        schema.remove("$schema");
        if let Some(Value::Object(definitions)) = schema.remove("$defs") {
            generator
                .definitions_mut()
                .extend(definitions.into_iter().map(|(name, definition)| (format!("{prefix}{name}"), definition)));
        }
        schema
    }
}

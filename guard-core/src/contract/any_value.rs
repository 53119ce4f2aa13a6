//! The value of a type-erased contract.

use std::any::Any;

use super::typed::{Contract, LlmOutput};
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, kind};
use crate::diagnostics::{Description, Phrase, Rejection};
use crate::dynamic::Part;
use crate::parse::{DynamicRoot, SchemaCache};
use crate::rules::Rules;
use crate::schema::SchemaNode;

/// Dyn-compatible form of [`LlmOutput`].
trait DynOutput: Encode + Send {
    fn serialize(&self) -> Result<String, Rejection>;
}

impl<T: LlmOutput + Send> DynOutput for T {
    fn serialize(&self) -> Result<String, Rejection> {
        self.to_json()
    }
}

#[cfg(feature = "runtime-schema")]
impl DynOutput for crate::dynamic::OrderedJson {
    fn serialize(&self) -> Result<String, Rejection> {
        Ok(Encoder::encode_json(self))
    }
}

/// A value of any contract. Its schema and its decoder are those of an [`ErasedRoot`].
pub(crate) struct AnyValue(Box<dyn DynOutput>);

impl AnyValue {
    pub(super) fn new(value: impl LlmOutput + Send) -> Self {
        Self(Box::new(value))
    }

    #[cfg(feature = "runtime-schema")]
    pub(super) fn from_json(json: crate::dynamic::OrderedJson) -> Self {
        Self(Box::new(json))
    }
}

impl Encode for AnyValue {
    fn encode(&self, encoder: &mut Encoder) {
        self.0.encode(encoder);
    }
}

impl Validate for AnyValue {}

impl Decode for AnyValue {
    fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
        serde_json::Value::decode(decoder, rules).map(Self::new)
    }

    fn describe_expected(_: &Rules) -> Description {
        Phrase::Json.into()
    }
}

impl Describe for AnyValue {
    type Kind = kind::Other;
    type Context = kind::Ready;

    fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
        SchemaNode::default()
    }
}

impl LlmOutput for AnyValue {
    const NAME: &'static str = "Value";

    fn to_json(&self) -> Result<String, Rejection> {
        self.0.serialize()
    }
}

/// Decodes the root of a typed contract to an [`AnyValue`].
pub(super) struct ErasedRoot<T>(pub Contract<'static, T>);

impl<T: LlmOutput + Send> DynamicRoot for ErasedRoot<T> {
    fn get_schema_cache(&self) -> &SchemaCache {
        self.0.settings.get_schema_cache()
    }

    fn get_root_part(&self) -> Part {
        self.0.settings.get_root_part::<T>()
    }

    fn decode(&self, decoder: &mut Decoder<'_>, slot: &mut dyn Any) -> bool {
        if let Some(root) = &self.0.settings.dynamic_root {
            return root.decode(decoder, slot);
        }
        slot.downcast_mut::<Option<AnyValue>>().is_some_and(|slot| {
            *slot = self.0.settings.decode_root::<T>(decoder).map(AnyValue::new);
            slot.is_some()
        })
    }
}

//! The parse settings of a contract, independent of its type.

use std::any::Any;
use std::sync::Arc;

use super::schema_cache::SchemaCache;
use crate::codec::{ContractView, Decode, DecodeTarget, Decoder, Describe};
use crate::diagnostics::{Redaction, RepairSet, Wording};
use crate::dynamic::Part;
use crate::json::Limits;
use crate::rules::{InputText, Rules};
use crate::schema::Dialect;

/// A root that the contract's value type does not determine.
pub(crate) trait DynamicRoot: Send + Sync {
    fn get_schema_cache(&self) -> &SchemaCache;

    fn get_root_part(&self) -> Part;

    /// Decodes the root value into `slot`, which is an `Option` of the contract's value type.
    fn decode(&self, decoder: &mut Decoder<'_>, slot: &mut dyn Any) -> bool;
}

#[derive(Clone)]
pub(crate) struct Settings<'c> {
    pub allowed: RepairSet,
    /// The rules passed to `deny`, which neither lenient mode nor a dialect re-enables.
    pub denied: RepairSet,
    pub limits: Limits,
    pub wording: Wording,
    pub dialect: Dialect,
    pub context: Option<&'c (dyn Any + Send + Sync)>,
    /// The text that `quoted_from = input` refers to.
    pub input: Option<Arc<InputText>>,
    pub get_type_schema: fn() -> &'static SchemaCache,
    pub get_type_redaction: fn() -> &'static Redaction,
    /// Replaces the schema and the decoder of the value type.
    pub dynamic_root: Option<Arc<dyn DynamicRoot>>,
}

impl Settings<'_> {
    pub fn with_context<'n>(self, context: Option<&'n (dyn Any + Send + Sync)>) -> Settings<'n> {
        let Self {
            allowed,
            denied,
            limits,
            wording,
            dialect,
            input,
            get_type_schema,
            get_type_redaction,
            dynamic_root,
            ..
        } = self;
        Settings {
            allowed,
            denied,
            limits,
            wording,
            dialect,
            context,
            input,
            get_type_schema,
            get_type_redaction,
            dynamic_root,
        }
    }

    /// Returns the value that facts and checks read.
    #[inline]
    pub fn get_fact_context(&self) -> Option<&dyn Any> {
        self.context.map(|context| context as &dyn Any)
    }

    /// Returns the schema without request facts.
    pub fn get_schema_cache(&self) -> &SchemaCache {
        self.dynamic_root.as_ref().map_or_else(|| (self.get_type_schema)(), |root| root.get_schema_cache())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn decode_root<T: Decode>(&self, decoder: &mut Decoder<'_>) -> Option<T> {
        let Some(root) = &self.dynamic_root else { return T::decode(decoder, &Rules::NONE) };
        let mut slot = None;
        root.decode(decoder, &mut slot);
        slot
    }

    pub fn get_root_part<T: Describe>(&self) -> Part {
        self.dynamic_root.as_ref().map_or_else(Part::from_type::<T>, |root| root.get_root_part())
    }

    /// Type-erased form of `decode_root`.
    pub fn decode_root_into(&self, decoder: &mut Decoder<'_>, target: &mut dyn DecodeTarget) -> bool {
        match &self.dynamic_root {
            Some(root) => root.decode(decoder, target),
            None => target.decode(decoder, &Rules::NONE),
        }
    }
}

impl ContractView for Settings<'_> {
    fn get_input(&self) -> Option<&InputText> {
        self.input.as_deref()
    }

    fn encodes_absent_as_null(&self) -> bool {
        self.dialect.encodes_absent_as_null()
    }

    fn get_redaction(&self) -> &Redaction {
        self.dynamic_root
            .as_ref()
            .map_or_else(|| (self.get_type_redaction)(), |root| &root.get_schema_cache().redaction)
    }
}

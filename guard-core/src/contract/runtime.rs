//! Contracts from a JSON Schema that is known only at run time.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use super::typed::Contract;
use crate::codec::Decoder;
use crate::dynamic::{JsonTree, Part, Plan, RuntimeSchema, decode_into, decode_tool_call};
use crate::parse::{DynamicRoot, Fingerprint, SchemaCache};
use crate::schema::{ContractError, SchemaNode, Tool};

impl Contract<'static, Value> {
    /// Creates a contract from the text of a JSON Schema in draft 2020-12 (the default), 7 or 4.
    ///
    /// ```
    /// use llm_output::Contract;
    ///
    /// let contract = Contract::from_schema(
    ///     r#"{"type": "object", "properties": {"stars": {"type": "integer", "maximum": 5}}, "required": ["stars"]}"#,
    /// )?;
    /// assert_eq!(contract.parse(r#"{"stars": 4}"#).unwrap().value["stars"], 4);
    /// assert_eq!(contract.parse(r#"{"stars": 9}"#).unwrap_err().issues()[0].path, "stars");
    /// # Ok::<(), llm_output::ContractError>(())
    /// ```
    ///
    /// # Errors
    /// The schema is invalid, exceeds a limit, refers to a remote document, or has a keyword that its draft would
    /// ignore. The error's `path` is a JSON pointer into the schema, such as `#/properties/stars/type`.
    pub fn from_schema(text: impl AsRef<str>) -> Result<Self, ContractError> {
        Ok(Self::from_runtime_schema(RuntimeSchema::parse(text.as_ref())?))
    }

    /// Creates the contract of one tool, whose arguments are the value.
    pub(crate) fn from_tool_schema(name: String, description: String, text: &str) -> Result<Self, ContractError> {
        let mut schema = RuntimeSchema::parse(text)?;
        let document = &mut schema.document;
        if !document.root_is_object() {
            return Err(ContractError::new("#", "the schema of a tool's arguments must have the type `object`"));
        }
        let arguments = SchemaNode { tools: Vec::new(), ..document.resolve(&document.root).clone() };
        document.root.tools = vec![Tool { name: name.into(), doc: description.into(), arguments }];
        Ok(Self::from_runtime_schema(schema))
    }

    fn from_runtime_schema(schema: RuntimeSchema) -> Self {
        let RuntimeSchema { plan, document, draft, text, canonical_text } = schema;
        let schema_cache = SchemaCache::from_source(document, draft, text, Fingerprint::of(canonical_text));
        let mut contract = Self::new();
        contract.settings.dynamic_root = Some(Arc::new(RuntimeRoot { plan: Arc::new(plan), schema_cache }));
        contract
    }
}

struct RuntimeRoot {
    plan: Arc<Plan>,
    schema_cache: SchemaCache,
}

impl RuntimeRoot {
    fn decode_tree<T: JsonTree>(&self, decoder: &mut Decoder<'_>, slot: &mut Option<T>) -> bool {
        let Some(name) = decoder.tool_name.take() else { return decode_into(decoder, &self.plan, slot) };
        *slot = decode_tool_call(decoder, &self.plan, &self.schema_cache.document, name);
        slot.is_some()
    }
}

impl DynamicRoot for RuntimeRoot {
    fn get_schema_cache(&self) -> &SchemaCache {
        &self.schema_cache
    }

    fn get_root_part(&self) -> Part {
        Part::from_plan(&self.plan)
    }

    fn decode(&self, decoder: &mut Decoder<'_>, slot: &mut dyn Any) -> bool {
        // Batches and the command line write the keys in the order of the reply.
        #[cfg(feature = "batch")]
        if let Some(slot) = slot.downcast_mut::<Option<super::any_value::AnyValue>>() {
            let mut json = None;
            self.decode_tree(decoder, &mut json);
            *slot = json.map(super::any_value::AnyValue::from_json);
            return slot.is_some();
        }
        slot.downcast_mut::<Option<Value>>().is_some_and(|slot| self.decode_tree(decoder, slot))
    }
}

//! Decodes a type through its schemars and serde impls.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::compiler::Compiler;
use super::decode::decode_by_plan;
use super::plan::Plan;
use super::tree::OrderedJson;
use crate::codec::{Decoder, Describer, get_or_init_for_type};
use crate::diagnostics::{Code, Description, Phrase};
use crate::schema::import::{Draft, Flavor, Importer, SourceSchema};
use crate::schema::{ContractError, SchemaNode};

pub(super) struct SerdeSchema {
    root: Value,
    plan: Result<Plan, ContractError>,
    /// Whether the schema lists null as an alternative, as that of an `Option` does.
    pub is_nullable: bool,
}

impl SerdeSchema {
    pub fn of<T: JsonSchema + 'static>() -> &'static Self {
        get_or_init_for_type::<T, _>(|| {
            Self::new(schemars::SchemaGenerator::default().into_root_schema_for::<T>().to_value())
        })
    }

    fn new(root: Value) -> Self {
        let plan = SourceSchema::new(&root, Draft::V2020).and_then(|source| {
            // schemars emits the other delegated keywords only for what `Deserialize` enforces itself.
            let mut delegate = |schema: &Value, keywords: Vec<&'static str>| match keywords
                .iter()
                .find(|keyword| keyword.starts_with("pattern"))
            {
                Some(keyword) => Err(source
                    .make_error(&schema[keyword], "the pattern is invalid, or needs look-around or back-references")),
                None => Ok(None),
            };
            Compiler::new(&source, true, &mut delegate).compile()
        });
        let is_nullable = SourceSchema::new(&root, Draft::V2020)
            .is_ok_and(|source| Importer::import(&source, Flavor::Foreign, &mut Vec::new()).nullable);
        Self { root, plan, is_nullable }
    }

    pub fn describe(&self, describer: &mut Describer<'_>, flavor: Flavor) -> SchemaNode {
        if let Err(error) = &self.plan {
            describer.report_definition_error(format!("the type's schema is not supported: {error}"));
        }
        let Ok(source) = SourceSchema::new(&self.root, Draft::V2020) else { return SchemaNode::default() };
        describer.add_definitions(source.is_recursive, |definitions| Importer::import(&source, flavor, definitions))
    }

    pub fn describe_expected(&self) -> Description {
        self.plan.as_ref().map_or(Phrase::Json.into(), Plan::describe_root)
    }

    /// Decodes a value that satisfies the schema.
    pub fn decode_json(&self, decoder: &mut Decoder<'_>) -> Option<OrderedJson> {
        let start = decoder.seek_value();
        let report = |error: &ContractError| {
            decoder.reader.skip_redacted();
            decoder.report_issue(
                Code::Stop,
                start,
                Description::from_message(&error.to_string()),
                Description::default(),
            );
        };
        let plan = self.plan.as_ref().map_err(report).ok()?;
        decode_by_plan(decoder, plan)
    }
}

/// Deserializes `json`, which was read from `start`, or reports the error.
pub(super) fn deserialize<T: DeserializeOwned>(
    decoder: &mut Decoder<'_>,
    json: OrderedJson,
    start: usize,
) -> Option<T> {
    let report = |error: serde_json::Error| {
        decoder.report_issue(
            Code::Conversion,
            start,
            Description::from_message(&error.to_string()),
            Description::default(),
        );
    };
    T::deserialize(json).map_err(report).ok()
}

//! A tool declaration in the request format of each provider.

use crate::contract::ToolDefinition;
use crate::json::JsonObject;
use crate::schema::Dialect;

/// One entry of a request's tool list.
pub(crate) struct ToolDeclaration<'a> {
    pub name: &'a str,
    pub description: Option<&'a str>,
    /// The JSON Schema of the arguments.
    pub schema: &'a str,
    /// The `strict` flag, or `None` to omit it.
    pub is_strict: Option<bool>,
}

impl ToolDeclaration<'_> {
    /// Formats the entry for Anthropic or Gemini if `dialect` is theirs, and otherwise for OpenAI.
    pub fn to_json(&self, dialect: Dialect) -> String {
        let mut function = JsonObject::default();
        function.insert_string("name", self.name);
        if let Some(description) = self.description {
            function.insert_string("description", description);
        }
        let schema_key = match dialect {
            Dialect::Anthropic => "input_schema",
            Dialect::Gemini => "parametersJsonSchema",
            _ => "parameters",
        };
        function.insert_json(schema_key, self.schema);
        if let Some(is_strict) = self.is_strict {
            function.insert_json("strict", is_strict);
        }
        if matches!(dialect, Dialect::Anthropic | Dialect::Gemini) {
            return function.finish();
        }
        JsonObject::default().insert_string("type", "function").insert_json("function", function.finish()).finish()
    }
}

impl ToolDefinition {
    /// Serializes the entry for the request's tool list in the format of the contract's dialect: Anthropic's, Gemini's
    /// function declaration, or otherwise OpenAI's. Returns text, which preserves field order.
    pub fn to_json(&self) -> String {
        self.to_declaration().to_json(self.dialect)
    }

    pub(crate) fn to_declaration(&self) -> ToolDeclaration<'_> {
        let is_strict = self.is_strict.then_some(true);
        ToolDeclaration {
            name: &self.name,
            description: Some(&self.description),
            schema: &self.parameters.text,
            is_strict,
        }
    }
}

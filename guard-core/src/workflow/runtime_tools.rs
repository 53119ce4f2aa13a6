//! Tools whose schemas are known only at run time, such as those of an MCP server.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::tools::Tools;
use crate::contract::Contract;
use crate::diagnostics::quoting::quote;
use crate::schema::ContractError;

#[derive(Deserialize)]
struct ToolList<'a> {
    #[serde(borrow)]
    tools: Vec<Declaration<'a>>,
}

#[derive(Deserialize)]
struct Declaration<'a> {
    name: Option<String>,
    description: Option<String>,
    #[serde(
        borrow,
        rename = "inputSchema",
        alias = "input_schema",
        alias = "parameters",
        alias = "parametersJsonSchema"
    )]
    schema: Option<&'a RawValue>,
    /// OpenAI's Chat Completions API nests the declaration.
    function: Option<Box<Self>>,
}

impl Tools<'static, Value> {
    /// Reads tool declarations from JSON: the result of MCP's `tools/list`, or a list in a provider's request format.
    /// Each has a `name`, a `description`, and a JSON Schema as `inputSchema`, `input_schema` or `parameters`.
    ///
    /// # Errors
    /// The list is malformed or empty, a name is missing or repeated, or [`Contract::from_schema`] refuses a schema.
    pub fn from_json(text: impl AsRef<str>) -> Result<Self, ContractError> {
        let text = text.as_ref().trim_start_matches('\u{feff}').trim_start();
        let declarations = match text.starts_with('{') {
            true => serde_json::from_str(text).map(|list: ToolList<'_>| list.tools),
            false => serde_json::from_str(text),
        };
        let declarations =
            declarations.map_err(|error| ContractError::new("tools", format!("not a list of tools: {error}")))?;
        let (mut contracts, mut names) = (Vec::new(), HashSet::new());
        for (index, mut declaration) in declarations.into_iter().enumerate() {
            let Declaration { name, description, schema, .. } =
                declaration.function.take().map_or(declaration, |inner| *inner);
            let make_error = |reason: String| ContractError::new(format!("tools[{index}]"), reason);
            let name =
                name.filter(|name| !name.is_empty()).ok_or_else(|| make_error("the tool has no `name`".into()))?;
            if !names.insert(name.clone()) {
                return Err(make_error(format!("an earlier tool has the name {}", quote(&name))));
            }
            // The default schema is closed, so that a misspelt `inputSchema` cannot leave the arguments unchecked.
            let schema =
                schema.map_or(r#"{"type": "object", "properties": {}, "additionalProperties": false}"#, RawValue::get);
            let contract = Contract::from_tool_schema(name, description.unwrap_or_default(), schema);
            contracts.push(contract.map_err(|error| make_error(error.to_string()))?);
        }
        if contracts.is_empty() {
            return Err(ContractError::new("tools", "the list has no tool"));
        }
        Ok(Self::from_contracts(contracts))
    }
}

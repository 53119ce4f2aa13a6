//! An enum as a set of tools: each variant is a tool, and its data are the arguments.

use std::borrow::Cow;

use super::tool_names::{is_name_char, map_tool_names};
use super::typed::{Accepted, Contract, LlmOutput};
use crate::codec::kind::Supplied;
use crate::diagnostics::{Code, Issue, Phrase, Rejection};
use crate::parse::{Finish, ParseContext};
use crate::schema::{ContractError, Dialect, DialectSchema, SchemaKind, StrictToolCounts, Tool, render_with_counts};

/// The definition of one tool in a provider request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// The variant's serialized name, with `_` for each character that providers refuse.
    pub name: Cow<'static, str>,
    /// The variant's doc comment.
    pub description: Cow<'static, str>,
    /// The schema of the arguments.
    pub parameters: DialectSchema,
    pub(crate) dialect: Dialect,
    /// Whether the provider is asked to enforce the schema.
    pub(crate) is_strict: bool,
}

impl<T: LlmOutput, S> Contract<'_, T, S> {
    /// Returns a tool for each variant of the enum, in the contract's [`dialect`](Self::dialect). Omits a variant whose
    /// arguments cannot satisfy the request's facts.
    ///
    /// # Errors
    /// Fails if the type is not a tagged enum, or if providers would reject a variant's arguments.
    pub fn tools(&self) -> Result<Vec<ToolDefinition>, ContractError> {
        let (names, mut strict_counts) = (self.list_tool_names(), StrictToolCounts::default());
        let build_definition = |tool: &Tool| {
            let definition = self.build_tool_definition(tool, self.settings.dialect, &mut strict_counts)?;
            let name = names.iter().find(|(declared, _)| *declared == tool.name).map(|(_, name)| name.clone().into());
            Ok(ToolDefinition { name: name.unwrap_or(definition.name), ..definition })
        };
        self.get_offered_tools()?.iter().map(build_definition).collect()
    }

    /// Returns the declared name of each tool, and its name in a request. Neither depends on the request's facts.
    fn list_tool_names(&self) -> Vec<(&str, String)> {
        let tools = self.settings.get_schema_cache().document.get_tools();
        let declared_names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
        declared_names.iter().copied().zip(map_tool_names(&declared_names)).collect()
    }

    pub(crate) fn get_offered_tools(&self) -> Result<&[Tool], ContractError> {
        let document = &self.get_schema_cache().document;
        let make_type_error = || ContractError::new("$", "tools require a tagged enum as the contract type");
        Some(document.get_tools())
            .filter(|tools| !tools.is_empty())
            .ok_or_else(|| document.definition_errors.first().cloned().unwrap_or_else(make_type_error))
    }

    pub(crate) fn check_argument_names(&self, tool: &Tool, dialect: Dialect) -> Result<(), ContractError> {
        let is_refused_key =
            |key: &str| !(1..=64).contains(&key.len()) || !key.chars().all(|c| is_name_char(c) || c == '.');
        if let (Dialect::Anthropic, SchemaKind::Object { properties, .. }) =
            (dialect, &self.get_schema_cache().document.resolve(&tool.arguments).kind)
            && let Some(property) = properties.iter().find(|property| is_refused_key(&property.name))
        {
            let reason = "Anthropic needs an argument name of 1 to 64 ASCII letters, digits, `_`, `.` and `-`";
            return Err(ContractError::new(format!("{}.{}", tool.name, property.name), reason));
        }
        Ok(())
    }

    /// Returns the definition of `tool` under its declared name. `strict_counts` are those of the request so far.
    pub(crate) fn build_tool_definition(
        &self,
        tool: &Tool,
        dialect: Dialect,
        strict_counts: &mut StrictToolCounts,
    ) -> Result<ToolDefinition, ContractError> {
        let mut arguments = self.get_schema_cache().document.with_root(tool.arguments.clone());
        arguments.name = tool.name.clone();
        if !arguments.root_is_object() {
            return Err(ContractError::new(&tool.name, "a tool's arguments must be named fields"));
        }
        self.check_argument_names(tool, dialect)?;
        let description = if tool.doc.is_empty() { std::mem::take(&mut arguments.root.doc) } else { tool.doc.clone() };
        let prefix_error_path =
            |error: ContractError| ContractError::new(format!("{}.{}", tool.name, error.path), error.reason);
        let (parameters, counts) =
            render_with_counts(&arguments, dialect, &self.settings.wording, false).map_err(prefix_error_path)?;
        let is_strict = dialect == Dialect::OpenAi || dialect == Dialect::Anthropic && strict_counts.try_add(counts);
        Ok(ToolDefinition { name: tool.name.clone(), description, parameters, dialect, is_strict })
    }
}

impl<T: LlmOutput, S: Supplied> Contract<'_, T, S> {
    /// Parses a tool call from the tool's `name` and the JSON text of its `arguments`.
    ///
    /// # Errors
    /// Returns a [`Rejection`] for an unknown `name`, or with every issue of `arguments`.
    pub fn parse_tool_call(&self, name: &str, arguments: &str) -> Result<Accepted<T>, Rejection> {
        let tools = self.settings.get_schema_cache().document.get_tools();
        if tools.is_empty() {
            return Err(Rejection::from_issues(
                vec![Issue::new(Code::Type, 0..0, Phrase::Json)],
                self.settings.wording.clone(),
            ));
        }
        let names = if tools.iter().any(|tool| tool.name == name) { Vec::new() } else { self.list_tool_names() };
        let name = names.iter().find(|(_, mapped)| mapped == name).map_or(name, |(declared, _)| declared);
        // Some providers send an empty string for a tool without arguments.
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let make_parse_context =
            |arguments| ParseContext { tool_name: Some(name), ..ParseContext::new(&self.settings, arguments) };
        Self::parse_accepted(make_parse_context(arguments), &Finish::Unknown).map_err(|rejection| {
            // Malformed arguments must not hide an unknown name.
            let parse_context = ParseContext { skip_checks: true, ..make_parse_context("{}") };
            let is_name_issue = |issue: &Issue| issue.code == Code::Enum && issue.span.is_empty();
            let name_rejection = Self::parse_accepted(parse_context, &Finish::Unknown).err();
            name_rejection.filter(|rejection| rejection.issues().iter().any(is_name_issue)).unwrap_or(rejection)
        })
    }
}

//! Enforces the keywords that a plan does not, with the `jsonschema` crate. It has no network or file access.

use std::collections::HashSet;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{PatternCache, PatternOptions, Registry, ValidationError};
use serde_json::Value;

use super::patterns::LARGE_PATTERN_BYTES;
use super::plan::{ExternalIssue, ExternalValidator};
use crate::diagnostics::quoting::{escape_controls, truncate_chars};
use crate::diagnostics::{Code, Description, Phrase};
use crate::json::format_member;
use crate::schema::ContractError;
use crate::schema::import::{Draft, SourceSchema, find_pointer, get_address};

const DOCUMENT_URI: &str = "json-schema:///contract";
const MAX_BACKTRACK_COUNT: usize = 100_000;
/// The limit on the subschemas that all delegated keywords reach, each counted once for every keyword.
const MAX_DELEGATED_COUNT: usize = 100_000;

pub(super) fn convert_draft(draft: Draft) -> jsonschema::Draft {
    [jsonschema::Draft::Draft4, jsonschema::Draft::Draft7, jsonschema::Draft::Draft202012][draft as usize]
}

/// Builds the validators of one document.
pub(super) struct Delegator<'s, 'a> {
    source: &'s SourceSchema<'a>,
    /// Built on first use, with a copy of the document for the validators.
    registry: Option<(Registry<'a>, Arc<Value>)>,
    pattern_cache: PatternCache,
    delegated_count: usize,
}

impl<'s, 'a> Delegator<'s, 'a> {
    pub fn new(source: &'s SourceSchema<'a>) -> Self {
        Self { source, registry: None, pattern_cache: PatternCache::new(), delegated_count: 0 }
    }

    fn find_reachable(&self, mut stack: Vec<&'a Value>) -> Vec<&'a Value> {
        let (mut reachable, mut addresses) = (Vec::new(), HashSet::new());
        while let Some(schema) = stack.pop() {
            if addresses.insert(get_address(schema)) {
                stack.extend(self.source.get_children(schema, |_| true));
                reachable.push(schema);
            }
        }
        reachable
    }

    /// Builds the validator for `keywords` of `schema`, or for all its keywords if the list is empty.
    pub fn build(
        &mut self,
        schema: &'a Value,
        mut keywords: Vec<&'static str>,
    ) -> Result<Option<Box<dyn ExternalValidator>>, ContractError> {
        let (source, is_whole) = (self.source, keywords.is_empty());
        let options =
            jsonschema::options().offline().with_draft(convert_draft(source.draft)).should_validate_formats(true);
        // A format that the draft does not define is an annotation.
        let is_known_format =
            options.is_known_format(convert_draft(source.draft), schema["format"].as_str().unwrap_or_default());
        keywords.retain(|keyword| *keyword != "format" || is_known_format);
        if keywords.is_empty() && !is_whole {
            return Ok(None);
        }
        let is_delegated = |keyword: &str| keywords.contains(&keyword) || keyword == "if";
        let delegated = if is_whole { vec![schema] } else { source.get_children(schema, is_delegated) };
        if let Some(child) = self.find_reachable(delegated).into_iter().find_map(|child| child.get("x-llm")) {
            let keyword = keywords.first().unwrap_or(&"$dynamicRef");
            return Err(source.make_error(child, &format!("`x-llm` is not supported together with `{keyword}`")));
        }
        self.delegated_count += self.find_reachable(vec![schema]).len() + source.subschemas.len() / 64;
        if self.delegated_count > MAX_DELEGATED_COUNT {
            let reason =
                format!("keywords such as `not` and `if` apply to more than {MAX_DELEGATED_COUNT} subschemas in total");
            return Err(source.make_error(schema, &reason));
        }
        let make_error = |error: &dyn std::fmt::Display| {
            let target = keywords.first().and_then(|keyword| schema.get(keyword)).unwrap_or(schema);
            source.make_error(target, &format!("invalid schema: {error}"))
        };
        let (registry, document) = match &mut self.registry {
            Some(registry) => registry,
            empty => {
                let registry = Registry::new().draft(convert_draft(source.draft)).add(DOCUMENT_URI, source.root);
                let registry = registry.and_then(|builder| builder.prepare()).map_err(|error| make_error(&error))?;
                empty.insert((registry, Arc::new(source.root.clone())))
            }
        };
        let patterns =
            PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACK_COUNT).size_limit(LARGE_PATTERN_BYTES);
        let options = options
            .with_registry(registry)
            .with_pattern_options(patterns)
            .with_pattern_cache(self.pattern_cache.clone());
        let validator = options.build_at(DOCUMENT_URI, &find_pointer(source.root, schema).unwrap_or_default());
        let validator = validator.map_err(|error| make_error(&error))?;
        Ok(Some(Box::new(KeywordValidator { validator, keywords, document: document.clone() })))
    }
}

/// Validates a value against a whole subschema, and keeps the errors of the delegated keywords.
struct KeywordValidator {
    validator: jsonschema::Validator,
    /// Empty if all keywords are delegated.
    keywords: Vec<&'static str>,
    document: Arc<Value>,
}

impl ExternalValidator for KeywordValidator {
    fn find_issues(&self, value: &Value, is_otherwise_valid: bool) -> Vec<ExternalIssue> {
        if is_otherwise_valid && self.validator.is_valid(value) {
            return Vec::new();
        }
        let is_delegated = |error: &ValidationError<'_>| {
            let keyword = error.evaluation_path().as_str().split('/').nth(1).unwrap_or_default();
            // A member that is invalid also counts as unevaluated.
            (self.keywords.is_empty() || self.keywords.contains(&keyword) || matches!(keyword, "if" | "contains"))
                && (is_otherwise_valid || !keyword.starts_with("unevaluated"))
        };
        self.validator.iter_errors(value).filter(is_delegated).flat_map(|error| self.convert_error(&error)).collect()
    }
}

impl KeywordValidator {
    fn convert_error(&self, error: &ValidationError<'_>) -> Vec<ExternalIssue> {
        let segments = error.instance_path().as_str().split('/').skip(1);
        let path: Vec<String> = segments.map(|segment| segment.replace("~1", "/").replace("~0", "~")).collect();
        let make_member_issue = |key: &str, code, phrase: Phrase| ExternalIssue {
            path: [&path[..], &[key.to_owned()]].concat(),
            code,
            expected: phrase.into(),
        };
        let sanitize = |text: &str| escape_controls(&truncate_chars(text, 300)).into_owned();
        let describe_keyword = || {
            let keyword = error.kind().keyword();
            let json = self
                .document
                .pointer(error.schema_path().as_str())
                .filter(|_| error.schema_path().as_str().ends_with(keyword));
            Description::with_argument(
                Phrase::Keyword,
                sanitize(&json.map_or(keyword.to_owned(), |json| format_member(keyword, json))),
            )
        };
        let (code, expected) = match error.kind() {
            Kind::Required { property } => {
                return vec![make_member_issue(
                    property.as_str().unwrap_or_default(),
                    Code::Missing,
                    Phrase::Acceptable,
                )];
            }
            Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
                return unexpected
                    .iter()
                    .map(|key| make_member_issue(key, Code::UnknownField, Phrase::UnknownField))
                    .collect();
            }
            Kind::Pattern { pattern } => {
                (Code::Pattern, Description::with_argument(Phrase::Pattern, sanitize(pattern)))
            }
            Kind::Format { format } => (Code::Format, Description::with_argument(Phrase::Format, sanitize(format))),
            Kind::FalseSchema => (Code::Keyword, Phrase::NoValue.into()),
            Kind::Type { .. } => (Code::Type, describe_keyword()),
            Kind::Enum { .. } | Kind::Constant { .. } => (Code::Enum, describe_keyword()),
            Kind::Minimum { .. }
            | Kind::Maximum { .. }
            | Kind::ExclusiveMinimum { .. }
            | Kind::ExclusiveMaximum { .. } => (Code::Range, describe_keyword()),
            _ => (Code::Keyword, describe_keyword()),
        };
        vec![ExternalIssue { path, code, expected }]
    }
}

//! Reads and checks a JSON Schema that is given as text, and compiles it.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::compiler::Compiler;
use super::decode::decode_by_plan;
use super::delegation::{Delegator, convert_draft};
use super::grounding::expand_object_rules;
use super::plan::{Plan, Rounding};
use super::tools::find_tools;
use super::tree::{JsonTree, OrderedJson};
use crate::codec::{Decoder, Encoder};
use crate::diagnostics::Phrase;
use crate::json::Limits;
use crate::schema::import::{Draft, Flavor, Importer, SourceSchema, get_address, get_subschemas, make_schema_error};
use crate::schema::{ContractError, SchemaDocument};

pub(crate) const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_SCHEMA_DEPTH: usize = 64;
const DEFAULT_NAME: &str = "Answer";

pub(crate) struct RuntimeSchema {
    pub plan: Plan,
    pub document: SchemaDocument,
    pub draft: Draft,
    /// The minified source, with `$schema`.
    pub text: String,
    /// The canonical JSON of the source without annotations, for the fingerprint.
    pub canonical_text: String,
}

impl RuntimeSchema {
    pub fn parse(text: &str) -> Result<Self, ContractError> {
        let mut ordered = parse_json(text.trim_start_matches('\u{feff}'))?;
        let mut root = ordered.to_value().into_owned();
        if text.contains("quoted_from") {
            expand_object_rules(&mut root);
        }
        let draft = match root.get("$schema") {
            None => Draft::V2020,
            Some(uri) => uri.as_str().and_then(Draft::from_uri).ok_or_else(|| {
                make_schema_error(&root, uri, &format!("unsupported meta-schema {uri}; use draft 2020-12, 7 or 4"))
            })?,
        };
        check_wrapper(&root)?;
        validate_against_meta_schema(&root, &root, draft)?;
        let mut source = SourceSchema::new(&root, draft)?;
        collect_key_orders(&root, &ordered, &mut source.key_orders);
        check_subschemas(&source)?;
        let mut delegator = Delegator::new(&source);
        let mut delegate = |schema, keywords| delegator.build(schema, keywords);
        let mut compiler = Compiler::new(&source, false, &mut delegate);
        // The size limits also apply to the patterns under delegated keywords.
        for schema in source.subschemas.iter().filter(|schema| !draft.is_bare_reference(schema)) {
            let keys =
                schema["patternProperties"].as_object().into_iter().flatten().map(|(key, child)| (&**key, child));
            for (pattern, target) in keys.chain(schema["pattern"].as_str().map(|pattern| (pattern, &schema["pattern"])))
            {
                compiler.patterns.compile(pattern).map_err(|reason| source.make_error(target, &reason))?;
            }
        }
        let has_rule = |rule: &str| {
            source.subschemas.iter().any(|schema| schema["x-llm"].get(rule).is_some_and(|value| *value != false))
        };
        let name = root["title"].as_str().filter(|title| !title.trim().is_empty()).unwrap_or(DEFAULT_NAME);
        let (plan, mut definitions) = (compiler.compile()?, Vec::new());
        let node = Importer::import(&source, Flavor::Standard, &mut definitions);
        let mut document = SchemaDocument {
            definitions,
            is_recursive: source.is_recursive,
            sensitive: has_rule("sensitive"),
            needs_input: has_rule("quoted_from"),
            ..SchemaDocument::new(name.chars().filter(|c| !c.is_control()).take(64).collect::<String>().into(), node)
        };
        document.root.tools = find_tools(&document);
        if let OrderedJson::Object(members) = &mut ordered
            && root.get("$schema").is_none()
        {
            members.insert(0, ("$schema".into(), OrderedJson::Scalar(draft.get_uri().into())));
        }
        let schema_addresses = source.subschemas.iter().map(|schema| get_address(schema)).collect();
        let canonical_text =
            draft.to_string() + &Encoder::encode_canonical(&remove_annotations(&root, &schema_addresses));
        Ok(Self { plan, document, draft, text: Encoder::encode_json(&ordered), canonical_text })
    }
}

/// Refuses a tool definition or an API description, which as a schema would accept every value.
fn check_wrapper(root: &Value) -> Result<(), ContractError> {
    const WRAPPER_KEYS: [&str; 8] = [
        "inputSchema",
        "input_schema",
        "parameters",
        "parametersJsonSchema",
        "schema",
        "json_schema",
        "function",
        "components",
    ];
    let has_constraint =
        ["properties", "items", "$ref", "allOf", "anyOf", "oneOf"].iter().any(|keyword| root.get(keyword).is_some());
    match WRAPPER_KEYS.iter().find(|key| root[**key].is_object() && !has_constraint) {
        Some(key) => Err(make_schema_error(
            root,
            &root[*key],
            &format!("`{key}` is not a keyword, so nothing in it would be enforced; pass the schema that it contains"),
        )),
        None => Ok(()),
    }
}

fn parse_json(text: &str) -> Result<OrderedJson, ContractError> {
    if text.len() > MAX_SCHEMA_BYTES {
        return Err(ContractError::new("#", format!("the schema exceeds the limit of {MAX_SCHEMA_BYTES} bytes")));
    }
    let plan = Plan::new_any(Rounding::Always);
    let mut decoder = Decoder::strict(text, None);
    decoder.reader.limits = Limits::DEFAULT.max_depth(MAX_SCHEMA_DEPTH);
    let json = decode_by_plan(&mut decoder, &plan);
    if decoder.reader.peek() != 0 || !decoder.reader.rest().is_empty() {
        decoder.reader.fail_unexpected(Phrase::OnlyJson);
    }
    match (decoder.reader.diagnostics.finish(text, false).issues.first(), json) {
        (None, Some(json)) => Ok(json),
        (issue, _) => {
            let line_number = 1 + text[..issue.map_or(0, |issue| issue.span.start)].matches('\n').count();
            let message = issue.map(ToString::to_string).unwrap_or_default();
            Err(ContractError::new("#", format!("the schema is not valid JSON at line {line_number}: {message}")))
        }
    }
}

fn validate_against_meta_schema(root: &Value, schema: &Value, draft: Draft) -> Result<(), ContractError> {
    let result = match convert_draft(draft) {
        jsonschema::Draft::Draft4 => jsonschema::draft4::meta::validate(schema),
        jsonschema::Draft::Draft7 => jsonschema::draft7::meta::validate(schema),
        _ => jsonschema::draft202012::meta::validate(schema),
    };
    result.map_err(|error| {
        let target = schema.pointer(error.instance_path().as_str()).unwrap_or(schema);
        make_schema_error(root, target, &format!("invalid schema for {draft}: {error}"))
    })
}

/// Rejects what the meta-schema accepts but validation would ignore.
fn check_subschemas(source: &SourceSchema<'_>) -> Result<(), ContractError> {
    let mut validated = HashSet::new();
    mark_subschemas(source.root, source.draft, &mut validated);
    for &schema in &source.subschemas {
        // A reference may lead to a location that the meta-schema does not describe.
        if !validated.contains(&get_address(schema)) {
            validate_against_meta_schema(source.root, schema, source.draft)?;
            mark_subschemas(schema, source.draft, &mut validated);
        }
        for (name, value) in schema.as_object().into_iter().flatten() {
            let result = match name.as_str() {
                "x-llm" if source.draft.is_bare_reference(schema) => {
                    Err(format!("{} ignores `x-llm` beside `$ref`; wrap the reference in `allOf`", source.draft))
                }
                "x-llm" => check_extension(schema, value),
                "$schema"
                    if (schema.get("$id").or(schema.get("id")).is_some())
                        && value.as_str().and_then(Draft::from_uri) != Some(source.draft) =>
                {
                    Err(format!("an embedded schema must also use {}", source.draft))
                }
                _ if source.draft.is_bare_reference(schema) => Ok(()),
                _ => source.draft.check_keyword(name),
            };
            result.map_err(|reason| source.make_error(value, &reason))?;
        }
    }
    Ok(())
}

/// Adds the addresses of the subschemas that the meta-schema of `draft` validates together with `schema`.
fn mark_subschemas(schema: &Value, draft: Draft, addresses: &mut HashSet<usize>) {
    addresses.insert(get_address(schema));
    for (_, child) in
        get_subschemas(schema).into_iter().filter(|(keyword, _)| *keyword != "$defs" || draft == Draft::V2020)
    {
        mark_subschemas(child, draft, addresses);
    }
}

fn check_extension(schema: &Value, extension: &Value) -> Result<(), String> {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let has_type = |names: &[&str]| types.iter().any(|name| name.as_str().is_none_or(|name| names.contains(&name)));
    for (rule, value) in extension.as_object().ok_or("`x-llm` must be an object")? {
        match rule.as_str() {
            "sensitive" | "non_blank" if !value.is_boolean() => return Err(format!("`{rule}` must be true or false")),
            "non_blank" if !has_type(&["string"]) => return Err("`non_blank` applies only to strings".into()),
            "quoted_from" if value != "input" => return Err("`quoted_from` must be \"input\"".into()),
            "quoted_from" if !has_type(&["string", "number", "integer"]) => {
                return Err("`quoted_from` applies only to strings, numbers and objects with `properties`; for a list, put it in `items`".into());
            }
            "sensitive" | "non_blank" | "quoted_from" => {}
            _ => return Err(format!("unknown rule `{rule}`; expected `non_blank`, `sensitive` or `quoted_from`")),
        }
    }
    Ok(())
}

fn collect_key_orders(value: &Value, ordered: &OrderedJson, key_orders: &mut HashMap<usize, Vec<String>>) {
    match ordered {
        OrderedJson::Object(members) => {
            key_orders.insert(get_address(value), members.iter().map(|(key, _)| key.clone()).collect());
            members.iter().for_each(|(key, member)| collect_key_orders(&value[key], member, key_orders));
        }
        OrderedJson::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| collect_key_orders(&value[index], item, key_orders));
        }
        OrderedJson::Scalar(_) => {}
    }
}

/// Copies `value`, without the descriptive keywords of the subschemas at `schema_addresses`.
fn remove_annotations(value: &Value, schema_addresses: &HashSet<usize>) -> Value {
    const ANNOTATIONS: &[&str] = &["title", "description", "examples", "default", "$comment", "$schema"];
    match value {
        Value::Array(items) => items.iter().map(|item| remove_annotations(item, schema_addresses)).collect(),
        Value::Object(members) => {
            let is_schema = schema_addresses.contains(&get_address(value));
            let members = members.iter().filter(|(key, _)| !(is_schema && ANNOTATIONS.contains(&key.as_str())));
            members.map(|(key, member)| (key.clone(), remove_annotations(member, schema_addresses))).collect()
        }
        _ => value.clone(),
    }
}

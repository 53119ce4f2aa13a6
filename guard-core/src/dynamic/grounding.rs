//! Expands `"quoted_from": "input"` on an object to its free-text properties.

use serde_json::{Value, json};

/// References are followed to this depth.
const MAX_REFERENCE_DEPTH: usize = 4;

/// Whether `schema` is a string, perhaps nullable, that has no list of values and no format.
fn is_free_text(schema: &Value, root: &Value, depth: usize) -> bool {
    let is_text_part = |part: &Value| depth < MAX_REFERENCE_DEPTH && is_free_text(part, root, depth + 1);
    let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    let has_other_rule = ["enum", "const", "format"].iter().any(|keyword| schema.get(keyword).is_some());
    let is_string = match (&schema["type"], schema["anyOf"].as_array()) {
        (Value::Array(names), _) => {
            names.contains(&json!("string")) && names.iter().all(|name| name == "string" || name == "null")
        }
        (Value::Null, Some(variants)) => {
            variants.len() == 2
                && variants.iter().any(is_text_part)
                && variants.iter().any(|variant| variant["type"] == "null")
        }
        (name, _) => name == "string" || target.is_some_and(is_text_part),
    };
    is_string && !has_other_rule
}

/// Adds the rule to `schema` if it is free text, or to its items if they are.
fn add_rule(schema: &mut Value, root: &Value, may_be_list: bool) {
    if is_free_text(schema, root, 0) {
        // Drafts 7 and 4 ignore the siblings of a reference.
        if let Some(reference) = schema.as_object_mut().and_then(|members| members.remove("$ref")) {
            schema["allOf"] =
                schema["allOf"].as_array().into_iter().flatten().cloned().chain([json!({"$ref": reference})]).collect();
        }
        if schema["x-llm"].is_null() || schema["x-llm"].is_object() && schema["x-llm"].get("quoted_from").is_none() {
            schema["x-llm"]["quoted_from"] = "input".into();
        }
    } else if may_be_list {
        schema.get_mut("items").into_iter().for_each(|items| add_rule(items, root, false));
        let variants = schema.get_mut("anyOf").and_then(Value::as_array_mut).into_iter().flatten();
        variants.filter_map(|variant| variant.get_mut("items")).for_each(|items| add_rule(items, root, false));
    }
}

fn expand_in(value: &mut Value, root: &Value) {
    if value["properties"].is_object() && value["x-llm"]["quoted_from"] == "input" {
        value["x-llm"].as_object_mut().map(|rules| rules.remove("quoted_from"));
        let properties = value["properties"].as_object_mut().into_iter().flatten();
        properties.for_each(|(_, property)| add_rule(property, root, true));
    }
    match value {
        Value::Object(members) => members.values_mut().for_each(|member| expand_in(member, root)),
        Value::Array(items) => items.iter_mut().for_each(|item| expand_in(item, root)),
        _ => {}
    }
}

pub(super) fn expand_object_rules(root: &mut Value) {
    expand_in(root, &root.clone());
}

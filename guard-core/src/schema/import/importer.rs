//! Converts a JSON Schema to the tree from which the prompt and the provider dialects are rendered.
//!
//! The tree guides the model, and may differ from the source: for example, an object with declared properties is
//! shown as closed. Replies are validated against the source itself.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::constraints::{import_bounds, import_format, import_integer_limits, import_length, import_multiple_of};
use super::intersection::{estimate_size, intersect};
use super::references::get_address;
use super::source::SourceSchema;
use crate::diagnostics::Phrase;
use crate::diagnostics::quoting::truncate_chars;
use crate::json::format_member;
use crate::rules::non_blank::NonBlank;
use crate::rules::pattern::Pattern;
use crate::rules::{Predicate, Rules};
use crate::schema::node::{Property, RuleLayer, SchemaKind, SchemaNode};

/// The keywords that the tree has no structure for, and shows as JSON.
const OTHER_KEYWORDS: &[&str] = &[
    "not",
    "if",
    "then",
    "else",
    "contains",
    "minContains",
    "maxContains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
];
/// The approximate number of bytes that inlined and merged subschemas may add.
const COPY_BUDGET: usize = 256 << 10;
/// A shared subschema up to this size is repeated instead of named.
const MAX_REPEATED_BYTES: usize = 256;
/// A reference deeper than this is named instead of inlined, which bounds the recursion.
const MAX_INLINE_DEPTH: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flavor {
    /// A schema given as text.
    Standard,
    /// The schemars output of a type: objects are closed, and numbers have the range of their Rust type.
    Serde,
    /// Like `Serde`, with recursive and flattened types shown as any value. Stored fingerprints hash this form.
    Foreign,
}

pub(crate) struct Importer<'s, 'a> {
    source: &'s SourceSchema<'a>,
    flavor: Flavor,
    definitions: &'s mut Vec<(String, SchemaNode)>,
    /// Indexes into `definitions`, by the address of the subschema.
    definition_indexes: HashMap<usize, usize>,
    definition_names: HashSet<String>,
    pending_definitions: Vec<(usize, &'a Value)>,
    /// The addresses of the subschemas that are being imported.
    stack: Vec<usize>,
    budget: usize,
}

/// Returns the values that both `enum` and `const` allow, if `schema` has either.
pub(crate) fn get_allowed_values(schema: &Value) -> Option<Vec<&Value>> {
    let is_equal = |a: &Value, b: &Value| a == b || (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64();
    match (schema["enum"].as_array(), schema.get("const")) {
        (Some(values), constant) => {
            Some(values.iter().filter(|value| constant.is_none_or(|constant| is_equal(value, constant))).collect())
        }
        (None, constant) => constant.map(|constant| vec![constant]),
    }
}

impl<'s, 'a> Importer<'s, 'a> {
    /// Returns the root node, and appends the named subschemas to `definitions`.
    pub fn import(
        source: &'s SourceSchema<'a>,
        flavor: Flavor,
        definitions: &'s mut Vec<(String, SchemaNode)>,
    ) -> SchemaNode {
        let mut importer = Self {
            source,
            flavor,
            definition_names: definitions.iter().map(|(name, _)| name.clone()).collect(),
            definitions,
            definition_indexes: HashMap::new(),
            pending_definitions: Vec::new(),
            stack: Vec::new(),
            budget: COPY_BUDGET,
        };
        let root = match flavor != Flavor::Foreign && source.is_shared(source.root) {
            true => importer.define(source.root, source.root["title"].as_str().unwrap_or("Root")),
            false => importer.import_node(source.root, false),
        };
        while let Some((index, schema)) = importer.pending_definitions.pop() {
            importer.definitions[index].1 = importer.import_node(schema, true);
        }
        root
    }

    /// Returns a reference to the definition of `schema`, which is imported later.
    fn define(&mut self, schema: &'a Value, name: &str) -> SchemaNode {
        let index = *self.definition_indexes.entry(get_address(schema)).or_insert_with(|| {
            let mut name: String = name.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
            if name.is_empty() || !self.definition_names.insert(name.clone()) {
                name = format!("{name}_{}", self.definitions.len());
            }
            self.pending_definitions.push((self.definitions.len(), schema));
            self.definitions.push((name, SchemaNode::default()));
            self.definitions.len() - 1
        });
        SchemaKind::Ref(index).into()
    }

    /// Imports the target of a `$ref`. `needs_structure` requests an inline copy, to merge it with another node.
    fn import_reference(&mut self, schema: &'a Value, needs_structure: bool) -> Option<SchemaNode> {
        let target = self.source.get_target(schema)?;
        let is_cycle = self.stack.contains(&get_address(target));
        if self.flavor == Flavor::Foreign {
            let is_opaque = is_cycle || schema["$ref"].as_str()?.contains('%');
            return Some(if is_opaque { SchemaNode::default() } else { self.import_node(target, false) });
        }
        let is_shared = self.source.is_shared(target);
        let is_small =
            || self.source.get_children(target, |_| true).is_empty() && target.to_string().len() <= MAX_REPEATED_BYTES;
        let is_defined = self.definition_indexes.contains_key(&get_address(target));
        let should_inline = !is_shared || self.budget > 0 && (needs_structure || !is_defined && is_small());
        if is_cycle || !should_inline || self.stack.len() >= MAX_INLINE_DEPTH {
            return Some(self.define(target, schema["$ref"].as_str()?.rsplit('/').next()?));
        }
        let node = self.import_node(target, needs_structure);
        self.budget = self.budget.saturating_sub(if is_shared { estimate_size(&node) } else { 0 });
        Some(node)
    }

    fn import_child(&mut self, schema: &'a Value) -> SchemaNode {
        self.import_node(schema, false)
    }

    fn import_node(&mut self, schema: &'a Value, needs_structure: bool) -> SchemaNode {
        self.stack.push(get_address(schema));
        let is_bare_reference = self.source.draft.is_bare_reference(schema);
        let mut node = match self.flavor {
            Flavor::Foreign => self.import_foreign(schema),
            _ if is_bare_reference => self.import_reference(schema, needs_structure).unwrap_or_default(),
            _ => self.import_parts(schema, needs_structure),
        };
        self.stack.pop();
        // The title of a constant is the meaning of a code.
        let title = schema.get("const").filter(|_| self.flavor == Flavor::Standard).and(schema["title"].as_str());
        if let Some(doc) = schema["description"].as_str().or(title.filter(|_| schema.get("default").is_none())) {
            node.doc = doc.to_owned().into();
        }
        if let Some(values) = get_allowed_values(schema).filter(|_| !is_bare_reference) {
            node.nullable &= self.flavor == Flavor::Foreign || values.contains(&&Value::Null);
            node.restrict_values(values.into_iter().map(Value::to_string).collect());
        }
        node
    }

    /// Intersects the keywords of `schema` itself with those of `$ref`, `allOf`, `anyOf` and `oneOf`.
    fn import_parts(&mut self, schema: &'a Value, needs_structure: bool) -> SchemaNode {
        let get_list = |keyword: &str| schema[keyword].as_array().map(Vec::as_slice).unwrap_or_default();
        let mut own = self.import_types(schema);
        let part_count = get_list("allOf").len()
            + ["$ref", "anyOf", "oneOf"].iter().filter(|keyword| schema.get(keyword).is_some()).count()
            + usize::from(!matches!(own.kind, SchemaKind::Any));
        let needs_structure = needs_structure || part_count > 1;
        let mut parts = Vec::from_iter(self.import_reference(schema, needs_structure));
        parts.extend(get_list("allOf").iter().map(|part| self.import_node(part, needs_structure)));
        for keyword in ["anyOf", "oneOf"].into_iter().filter(|keyword| !get_list(keyword).is_empty()) {
            let variants = get_list(keyword).iter().filter(|variant| **variant != false);
            parts.push(merge_enums(make_union(
                variants.map(|variant| self.import_node(variant, needs_structure)).collect(),
            )));
        }
        for keyword in OTHER_KEYWORDS.iter().filter(|keyword| schema.get(keyword).is_some()) {
            own.other_keywords.push(truncate_chars(&format_member(keyword, &schema[keyword]), 400).into_owned());
        }
        own.remarks.extend(schema["x-llm"].get("quoted_from").map(|_| Phrase::Quoted));
        // An inferred type must not exclude the null that another part allows.
        own.nullable |= schema.get("type").is_none() && parts.iter().any(|part| part.nullable);
        let mut node = parts.into_iter().fold(own, |node, part| intersect(node, part, &mut self.budget));
        node.examples.extend(get_list("examples").iter().take(3).map(Value::to_string));
        node
    }

    fn import_foreign(&mut self, schema: &'a Value) -> SchemaNode {
        let variants = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
        let is_flattened = schema.get("properties").is_some() && (variants.is_some() || schema.get("$ref").is_some());
        let mut node = match variants {
            _ if is_flattened => SchemaNode::default(),
            _ if schema.get("$ref").is_some() => self.import_reference(schema, false).unwrap_or_default(),
            Some(variants) => make_union(variants.iter().map(|variant| self.import_child(variant)).collect()),
            None => make_union(
                get_type_names(schema).into_iter().map(|name| self.import_kind(name, schema).into()).collect(),
            ),
        };
        let mut layer = import_layer(schema, "");
        layer.owned_predicates.retain(|predicate| predicate.find_definition_error().is_none());
        node.layers.push(layer);
        node
    }

    fn import_types(&mut self, schema: &'a Value) -> SchemaNode {
        let lists_null = || get_allowed_values(schema).is_some_and(|values| values.contains(&&Value::Null));
        let names = match (schema.get("type"), infer_type_name(schema)) {
            (Some(_), _) => get_type_names(schema),
            (None, name) if !name.is_empty() && lists_null() => vec![name, "null"],
            (None, name) => vec![name],
        };
        let import_type = |name| {
            let (layer, kind) = (import_layer(schema, name), self.import_kind(name, schema));
            let layers = Vec::from_iter((!matches!(kind, SchemaKind::Any | SchemaKind::Tuple(_))).then_some(layer));
            SchemaNode { layers, ..kind.into() }
        };
        make_union(names.into_iter().map(import_type).collect())
    }

    fn import_kind(&mut self, type_name: &str, schema: &'a Value) -> SchemaKind {
        match type_name {
            "null" => SchemaKind::Null,
            "boolean" => SchemaKind::Boolean,
            "string" => SchemaKind::String,
            "number" => SchemaKind::Number { integer: false, limits: None },
            "integer" => {
                let limits = (self.flavor != Flavor::Standard).then(|| import_integer_limits(schema));
                SchemaKind::Number { integer: true, limits }
            }
            "array" => match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
                Some(items) => SchemaKind::Tuple(items.iter().map(|item| self.import_child(item)).collect()),
                None => SchemaKind::List(Box::new(self.import_child(&schema["items"]))),
            },
            "object" => self.import_object(schema),
            _ => SchemaKind::Any,
        }
    }

    fn import_object(&mut self, schema: &'a Value) -> SchemaKind {
        let is_foreign = self.flavor == Flavor::Foreign;
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let undeclared = required.clone().filter(|name| !is_foreign && schema["properties"].get(name).is_none());
        let required_names: HashSet<&str> = required.collect();
        let mut properties = Vec::new();
        for (name, property) in
            self.source.get_properties(schema).into_iter().chain(undeclared.map(|name| (name, &Value::Null)))
        {
            if is_foreign || *property != false {
                let default = property.get("default").filter(|_| !is_foreign).map(Value::to_string);
                // The tag of a pydantic union has a default, but no variant can be selected without it.
                let is_tag = self.flavor == Flavor::Standard
                    && default.is_some()
                    && get_allowed_values(property).is_some_and(|values| values.len() == 1);
                let (schema, required) = (self.import_child(property), is_tag || required_names.contains(name));
                properties.push(Property { required, default, ..Property::required(name.to_owned(), schema) });
            }
        }
        let mut key = SchemaNode::from(SchemaKind::String);
        let value = match (schema["patternProperties"].as_object(), schema.get("additionalProperties")) {
            (Some(_), _) if is_foreign => Some(SchemaNode::default()),
            (Some(patterns), additional) if !patterns.is_empty() => {
                let additional = additional.filter(|additional| additional.is_object());
                if additional.is_none() {
                    let source = patterns.keys().map(String::as_str).collect::<Vec<_>>().join("|");
                    key.layers.push(RuleLayer {
                        rules: Rules::NONE,
                        owned_predicates: vec![Arc::new(Pattern::from_string(source))],
                    });
                }
                Some(make_union(patterns.values().chain(additional).map(|value| self.import_child(value)).collect()))
            }
            (_, Some(Value::Bool(false))) => None,
            (_, additional) => Some(self.import_child(additional.unwrap_or(&Value::Null))).filter(|value| {
                properties.is_empty() || is_foreign && additional.is_some() || !matches!(value.kind, SchemaKind::Any)
            }),
        };
        if let Some(names) = schema.get("propertyNames").filter(|_| !is_foreign && value.is_some()) {
            let names = self.import_node(names, true);
            key = intersect(key, names, &mut self.budget);
        }
        SchemaKind::Object { properties, additional_properties: value.map(|value| Box::new((key, value))) }
    }
}

fn get_type_names(schema: &Value) -> Vec<&str> {
    let names = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    names.iter().map(|name| name.as_str().unwrap_or_default()).collect()
}

/// Returns the type that the keywords of a schema without `type` imply, or an empty string.
fn infer_type_name(schema: &Value) -> &'static str {
    const TYPE_KEYWORDS: [(&str, &[&str]); 4] = [
        ("object", &["properties", "required", "additionalProperties", "patternProperties", "propertyNames"]),
        ("array", &["items", "prefixItems", "minItems", "maxItems", "uniqueItems"]),
        ("string", &["pattern", "minLength", "maxLength"]),
        ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
    ];
    let has_keyword = |(_, keywords): &(&str, &[&str])| keywords.iter().any(|keyword| schema.get(keyword).is_some());
    let values = get_allowed_values(schema)
        .map(|values| values.into_iter().filter(|value| !value.is_null()).collect::<Vec<_>>());
    match values {
        Some(values) if values.iter().all(|value| value.is_string()) => "string",
        Some(values) if values.iter().all(|value| value.is_number()) => "number",
        Some(values) if values.iter().all(|value| value.is_boolean()) => "boolean",
        _ if schema["x-llm"]["non_blank"] == true || import_format(schema).is_some() => "string",
        _ => TYPE_KEYWORDS.into_iter().find(has_keyword).map_or("", |(name, _)| name),
    }
}

/// Imports the rules of `schema` for the type `type_name`, or for all types if it is empty.
fn import_layer(schema: &Value, type_name: &str) -> RuleLayer {
    let has_type = |names: &[&str]| type_name.is_empty() || names.contains(&type_name);
    let mut layer = RuleLayer::from(Rules::NONE);
    for (name, suffix) in [("object", "Properties"), ("array", "Items"), ("string", "Length")] {
        let length = import_length(schema, suffix);
        if has_type(&[name]) && (length.min_length > 0 || length.max_length < usize::MAX || length.unique) {
            let is_tuple = schema.get("prefixItems").is_some();
            layer.rules = if is_tuple { Rules::NONE.with_unique(length.unique) } else { length };
        }
    }
    if has_type(&["number", "integer"]) {
        let bounds = import_bounds(schema);
        layer.rules = layer.rules.with_lower(bounds.lower).with_upper(bounds.upper);
        layer.owned_predicates.extend(import_multiple_of(schema).map(|rule| Arc::new(rule) as Arc<dyn Predicate>));
    }
    if has_type(&["string"]) {
        let predicates: [Option<Arc<dyn Predicate>>; 3] = [
            schema["pattern"].as_str().map(|source| Arc::new(Pattern::from_string(source.to_owned())) as _),
            import_format(schema).map(|format| Arc::new(format) as _),
            (schema["x-llm"]["non_blank"] == true).then(|| Arc::new(NonBlank) as _),
        ];
        layer.owned_predicates.extend(predicates.into_iter().flatten());
    }
    layer
}

fn make_union(variants: Vec<SchemaNode>) -> SchemaNode {
    let (nulls, mut variants): (Vec<_>, Vec<_>) =
        variants.into_iter().partition(|variant| matches!(variant.kind, SchemaKind::Null));
    let mut node = match variants.len() {
        0 => SchemaKind::Null.into(),
        1 => variants.remove(0),
        _ => SchemaKind::Union { variants, may_overlap: true, exactly_one: false }.into(),
    };
    node.nullable |= !nulls.is_empty();
    node
}

/// Converts a union of string constants to one enum, with the description of each.
fn merge_enums(mut node: SchemaNode) -> SchemaNode {
    let SchemaKind::Union { variants, .. } = &node.kind else { return node };
    let get_values = |variant: &SchemaNode| {
        let values =
            variant.values.clone().filter(|_| matches!(variant.kind, SchemaKind::String) && !variant.nullable)?;
        Some(match &values[..] {
            [(json, doc)] if doc.is_empty() => vec![(json.clone(), variant.doc.clone())],
            _ => values,
        })
    };
    if let Some(values) = variants.iter().map(get_values).collect::<Option<Vec<_>>>() {
        (node.kind, node.values) = (SchemaKind::String, Some(values.concat()));
    }
    node
}

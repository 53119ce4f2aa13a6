//! Renders a schema tree as JSON Schema.

use std::collections::HashSet;

use super::constraint::Constraint;
use super::dialect::{
    ANTHROPIC_MAX_OPTIONALS, ANTHROPIC_MAX_UNIONS, Dialect, DialectSchema, MovedRule, OPENAI_LARGE_ENUM_LIMIT,
    OPENAI_MAX_CHARS, OPENAI_MAX_DEPTH, OPENAI_MAX_ENUM_VALUES, OPENAI_MAX_PROPERTIES, StrictToolCounts,
};
use super::error::ContractError;
use super::node::{Property, SchemaDocument, SchemaKind, SchemaNode};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Description, Path, Phrase, Segment, Wording};
use crate::json::{JsonObject, format_array, format_member};
use crate::rules::{Keyword, Num};

/// `omits_long_lists` leaves out each long list of allowed values, for a schema that is sent with the prompt.
pub(crate) fn render(
    document: &SchemaDocument,
    dialect: Dialect,
    wording: &Wording,
    omits_long_lists: bool,
) -> Result<DialectSchema, ContractError> {
    render_with_counts(document, dialect, wording, omits_long_lists).map(|(schema, _)| schema)
}

pub(crate) fn render_with_counts(
    document: &SchemaDocument,
    dialect: Dialect,
    wording: &Wording,
    omits_long_lists: bool,
) -> Result<(DialectSchema, StrictToolCounts), ContractError> {
    let make_renderer = || Renderer { omits_long_lists, ..Renderer::new(document, dialect, Some(wording)) };
    let mut renderer = make_renderer();
    let mut text = renderer.render_document();
    if dialect == Dialect::Anthropic && renderer.counts.unions > ANTHROPIC_MAX_UNIONS {
        renderer = Renderer { moves_optionals_last: true, ..make_renderer() };
        text = renderer.render_document();
    }
    let counts = StrictToolCounts { tools: 1, optionals: renderer.counts.optionals, unions: renderer.counts.unions };
    renderer.error.map_or(Ok((DialectSchema { text, moved: renderer.moved }, counts)), Err)
}

/// Renders the draft 2020-12 schema without title, descriptions and examples: only keywords that affect validation.
pub(crate) fn render_without_annotations(document: &SchemaDocument) -> String {
    Renderer::new(document, Dialect::Draft2020_12, None).render_document()
}

struct Renderer<'a> {
    document: &'a SchemaDocument,
    dialect: Dialect,
    wording: Option<&'a Wording>,
    moved: Vec<MovedRule>,
    error: Option<ContractError>,
    /// Indices of the referenced definitions, in order of first use.
    used_definitions: Vec<usize>,
    counts: Counts,
    /// Orders optional properties last, which reduces the number of nullable fields.
    moves_optionals_last: bool,
    omits_long_lists: bool,
}

/// Running totals of the quantities that providers limit.
#[derive(Default)]
struct Counts {
    properties: usize,
    values: usize,
    chars: usize,
    optionals: usize,
    unions: usize,
}

#[derive(Clone, Default)]
struct SchemaLocation {
    path: Path,
    depth: usize,
    /// Whether the location is inside a recursive type and is reached through required fields only.
    is_always_reached: bool,
}

impl SchemaLocation {
    fn child(&self, segment: Segment) -> Self {
        Self { path: self.path.join(segment), depth: self.depth + 1, ..*self }
    }
}

impl<'a> Renderer<'a> {
    fn new(document: &'a SchemaDocument, dialect: Dialect, wording: Option<&'a Wording>) -> Self {
        Self {
            document,
            dialect,
            wording,
            moved: Vec::new(),
            error: None,
            used_definitions: Vec::new(),
            counts: Counts::default(),
            moves_optionals_last: false,
            omits_long_lists: false,
        }
    }

    fn definitions_key(&self) -> &'static str {
        if self.dialect == Dialect::Draft07 { "definitions" } else { "$defs" }
    }

    fn render_document(&mut self) -> String {
        let document = self.document;
        let mut out = JsonObject::default();
        if self.dialect.is_standard() && self.wording.is_some() {
            let is_draft_07 = self.dialect == Dialect::Draft07;
            out.insert_string(
                "$schema",
                if is_draft_07 {
                    "http://json-schema.org/draft-07/schema#"
                } else {
                    "https://json-schema.org/draft/2020-12/schema"
                },
            );
            out.insert_string("title", &document.name);
        }
        let location = SchemaLocation {
            is_always_reached: matches!(document.root.kind, SchemaKind::Ref(_)),
            ..SchemaLocation::default()
        };
        out.append(&self.render_node(document.resolve(&document.root), document.root.nullable, &location));
        let mut definitions = JsonObject::default();
        let mut rendered_count = 0;
        while let Some(&index) = self.used_definitions.get(rendered_count) {
            let (name, node) = &document.definitions[index];
            let location = SchemaLocation {
                path: Path::default().join(Segment::Field(name.clone().into())),
                depth: 0,
                is_always_reached: true,
            };
            definitions.insert_json(name, self.render_node(node, node.nullable, &location).finish());
            rendered_count += 1;
        }
        if !definitions.is_empty() {
            out.insert_json(self.definitions_key(), definitions.finish());
        }
        out.finish()
    }

    fn report_unsupported(&mut self, dialects: &[Dialect], location: &SchemaLocation, feature: &str) {
        if dialects.contains(&self.dialect) && self.error.is_none() {
            self.error = Some(ContractError::new(
                location.path.pattern(),
                format!("the {} dialect does not support {feature}", self.dialect),
            ));
        }
    }

    fn render_child(&mut self, node: &SchemaNode, location: &SchemaLocation) -> String {
        self.render_node(node, node.nullable, location).finish()
    }

    fn render_node(&mut self, node: &SchemaNode, nullable: bool, location: &SchemaLocation) -> JsonObject {
        // Gemini's `enum` takes only strings and numbers, so null is an alternative.
        if self.dialect == Dialect::Gemini && nullable && node.values.is_some() {
            let mut out = JsonObject::default();
            let alternatives = [self.render_node(node, false, location).finish(), r#"{"type":"null"}"#.into()];
            out.insert_json("anyOf", format_array(alternatives));
            return out;
        }
        let mut out = JsonObject::default();
        let mut moved_rules = Vec::new();
        if nullable || matches!(node.kind, SchemaKind::Union { .. }) {
            self.counts.unions += 1;
            if self.counts.unions > ANTHROPIC_MAX_UNIONS {
                self.report_unsupported(
                    &[Dialect::Anthropic],
                    location,
                    "more than 16 fields that are nullable or have alternatives",
                );
            }
        }
        self.render_kind(node, nullable, location, &mut out, &mut moved_rules);
        self.render_allowed_values(node, nullable, &mut out, &mut moved_rules);
        let kind = &self.document.resolve(node).kind;
        let (mut all_of, mut keywords) = (Vec::new(), HashSet::new());
        for constraint in node.constraints(kind, self.dialect.is_standard()) {
            let (supported_part, is_fully_supported) = self.dialect.get_supported_part(constraint, kind);
            let previous_length = all_of.len();
            for (keyword, json) in supported_part
                .map(|supported_part| constraint_to_keywords(supported_part, kind, self.wording.is_none()))
                .unwrap_or_default()
            {
                if keywords.insert(keyword.clone()) {
                    out.insert_json(&keyword, json);
                } else {
                    all_of.push(format_member(&keyword, json));
                }
            }
            if !is_fully_supported || all_of.len() > previous_length && !self.dialect.is_standard() {
                moved_rules.push(constraint.describe());
            }
        }
        if !all_of.is_empty() && self.dialect.is_standard() {
            out.insert_json("allOf", format_array(all_of));
        }
        if let Some(wording) = self.wording {
            self.annotate(node, &moved_rules, location, wording, &mut out);
        }
        out
    }

    fn annotate(
        &mut self,
        node: &SchemaNode,
        moved: &[Description],
        location: &SchemaLocation,
        wording: &Wording,
        out: &mut JsonObject,
    ) {
        let mut annotations: Vec<String> = moved.iter().map(|rule| rule.render(wording)).collect();
        self.moved
            .extend(annotations.iter().map(|rule| MovedRule { path: location.path.pattern(), rule: rule.clone() }));
        annotations.extend(node.remarks.iter().map(|remark| wording.render(*remark, "", "")));
        let mut lines = vec![node.doc.to_string(), annotations.join(wording.template(Phrase::Separator))];
        let values = node.values.iter().filter(|_| !(self.omits_long_lists && node.has_long_value_list()));
        lines.extend(values.flatten().filter(|(_, doc)| !doc.is_empty()).map(|(json, doc)| format!("{json}: {doc}")));
        lines.retain(|line| !line.is_empty());
        if !lines.is_empty() {
            out.insert_string("description", &lines.join("\n"));
        }
        if !node.examples.is_empty() && self.dialect.is_standard() {
            out.insert_json("examples", format_array(node.examples.iter().cloned()));
        }
    }

    fn render_kind(
        &mut self,
        node: &SchemaNode,
        nullable: bool,
        location: &SchemaLocation,
        out: &mut JsonObject,
        moved_rules: &mut Vec<Description>,
    ) {
        const STRICT_DIALECTS: &[Dialect] = &[Dialect::OpenAi, Dialect::Anthropic];
        // Anthropic returns HTTP 400 for `enum` combined with an array-valued `type`.
        let is_scalar = matches!(node.kind, SchemaKind::Boolean | SchemaKind::String | SchemaKind::Number { .. });
        let omits_type = self.dialect == Dialect::Anthropic
            && nullable
            && is_scalar
            && node.values.is_some()
            && !(self.omits_long_lists && node.has_long_value_list());
        let mut insert_type = |name: &str| {
            if !omits_type {
                out.insert_json("type", if nullable { format!(r#"["{name}","null"]"#) } else { quote(name) });
            }
        };
        let null_schema = nullable.then(|| r#"{"type":"null"}"#.to_owned());
        if location.depth >= OPENAI_MAX_DEPTH && matches!(node.kind, SchemaKind::Object { .. } | SchemaKind::List(_)) {
            self.report_unsupported(&[Dialect::OpenAi], location, "more than 10 levels of nesting");
        }
        match &node.kind {
            SchemaKind::Any => {
                self.report_unsupported(STRICT_DIALECTS, location, "a value of any type");
                // The types are explicit because a grammar-based server interprets the empty schema as an object.
                if !self.dialect.is_standard() {
                    out.insert_json("type", r#"["object","array","string","number","boolean","null"]"#);
                }
            }
            SchemaKind::Null => _ = out.insert_string("type", "null"),
            SchemaKind::Boolean => insert_type("boolean"),
            SchemaKind::String => insert_type("string"),
            SchemaKind::Number { integer, .. } => insert_type(if *integer { "integer" } else { "number" }),
            SchemaKind::List(item) => {
                insert_type("array");
                out.insert_json("items", self.render_child(item, &location.child(Segment::Index(0))));
            }
            SchemaKind::Tuple(items) => {
                insert_type("array");
                self.report_unsupported(STRICT_DIALECTS, location, "a tuple; use a struct");
                let schemas: Vec<_> = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| self.render_child(item, &location.child(Segment::Index(index))))
                    .collect();
                out.insert_json(
                    if matches!(self.dialect, Dialect::Draft07 | Dialect::Local) { "items" } else { "prefixItems" },
                    format_array(schemas),
                );
                out.insert_json("minItems", items.len());
                out.insert_json("maxItems", items.len());
            }
            SchemaKind::Object { properties, additional_properties } => {
                insert_type("object");
                self.render_properties(properties, location, out);
                let Some((key, value)) = additional_properties.as_deref() else {
                    out.insert_json("additionalProperties", false);
                    return;
                };
                self.report_unsupported(STRICT_DIALECTS, location, "a map; use a list of key and value pairs");
                out.insert_json("additionalProperties", self.render_child(value, &location.child(Segment::Hidden)));
                self.render_map_keys(key, properties, location, out, moved_rules);
            }
            SchemaKind::Union { variants, may_overlap, exactly_one } => {
                let uses_one_of = *exactly_one && self.dialect.is_standard();
                if *may_overlap && *exactly_one && !uses_one_of {
                    moved_rules.push(Phrase::OneVariant.into());
                }
                let mut schemas: Vec<_> = variants.iter().map(|variant| self.render_child(variant, location)).collect();
                if uses_one_of && nullable {
                    schemas = vec![format_member("oneOf", format_array(schemas))];
                }
                out.insert_json(
                    if uses_one_of && !nullable { "oneOf" } else { "anyOf" },
                    format_array(schemas.into_iter().chain(null_schema)),
                );
            }
            SchemaKind::Ref(index) => {
                if self.document.is_recursive {
                    self.report_unsupported(&[Dialect::Anthropic], location, "a recursive type");
                }
                if self.document.is_recursive && location.is_always_reached {
                    self.report_unsupported(
                        &[Dialect::Gemini],
                        location,
                        "recursion through a required field; make it an Option or give it a default",
                    );
                }
                if !self.used_definitions.contains(index) {
                    self.used_definitions.push(*index);
                }
                let target = quote(&format!("#/{}/{}", self.definitions_key(), self.document.definitions[*index].0));
                let has_siblings = !node.doc.is_empty()
                    || !node.layers.is_empty()
                    || !node.remarks.is_empty()
                    || node.values.is_some();
                if nullable || has_siblings && self.dialect != Dialect::Draft2020_12 {
                    out.insert_json(
                        "anyOf",
                        format_array([format_member("$ref", target)].into_iter().chain(null_schema)),
                    );
                } else {
                    out.insert_json("$ref", target);
                }
            }
        }
    }

    /// Returns the properties in output order, and the index of the first that is optional for Anthropic. Claude may
    /// skip an optional property that precedes a required one, so only a suffix is optional.
    fn order_properties<'p>(&mut self, properties: &'p [Property]) -> (Vec<&'p Property>, usize) {
        let mut ordered: Vec<_> = properties.iter().collect();
        if self.moves_optionals_last {
            ordered.sort_by_key(|property| !property.required);
        }
        let suffix_length = ordered.iter().rev().take_while(|property| !property.required).count();
        let optional_count = suffix_length.min(ANTHROPIC_MAX_OPTIONALS - self.counts.optionals);
        self.counts.optionals += optional_count;
        (ordered, properties.len() - optional_count)
    }

    fn render_properties(&mut self, properties: &[Property], location: &SchemaLocation, out: &mut JsonObject) {
        let (mut schemas, mut required) = (JsonObject::default(), Vec::new());
        let (ordered, first_optional_index) = self.order_properties(properties);
        for (index, property) in ordered.into_iter().enumerate() {
            let mut location = location.child(Segment::Field(property.name.clone()));
            location.is_always_reached &= property.required;
            self.counts.properties += 1;
            self.counts.chars += property.name.chars().count();
            if self.counts.properties > OPENAI_MAX_PROPERTIES || self.counts.chars > OPENAI_MAX_CHARS {
                self.report_unsupported(
                    &[Dialect::OpenAi],
                    &location,
                    "more than 5,000 fields, or 120,000 characters of names and values",
                );
            }
            // Anthropic limits optional and nullable fields separately, so no field is made both.
            let (is_required, nullable) = match self.dialect {
                _ if property.required => (true, property.schema.nullable),
                Dialect::Anthropic if index >= first_optional_index => {
                    (false, property.schema.nullable && property.default.as_ref().is_some_and(|json| json != "null"))
                }
                dialect if dialect.encodes_absent_as_null() => (true, true),
                _ => (false, property.schema.nullable),
            };
            let mut schema = self.render_node(&property.schema, nullable, &location);
            if let Some(default) =
                property.default.as_ref().filter(|_| self.dialect.is_standard() && self.wording.is_some())
            {
                schema.insert_json("default", default);
            }
            schemas.insert_json(&property.name, schema.finish());
            required.extend(is_required.then(|| quote(&property.name)));
        }
        if !properties.is_empty() || self.dialect.needs_object_root() {
            out.insert_json("properties", schemas.finish());
        }
        if !required.is_empty() || self.dialect == Dialect::OpenAi {
            out.insert_json("required", format_array(required));
        }
    }

    fn render_map_keys(
        &mut self,
        key: &SchemaNode,
        sibling_properties: &[Property],
        location: &SchemaLocation,
        out: &mut JsonObject,
        moved_rules: &mut Vec<Description>,
    ) {
        let schema = match key.kind {
            SchemaKind::Number { limits: Some((min, _)), .. } => {
                format!(r#"{{"pattern":"^(0|{}[1-9][0-9]*)$"}}"#, if min.as_f64() < 0.0 { "-?" } else { "" })
            }
            _ if key.values.is_none() && key.constraints(&key.kind, false).is_empty() => return,
            _ if !self.dialect.is_standard() => String::new(),
            _ => self.render_child(key, location),
        };
        if let Some(wording) = self.wording.filter(|_| !self.dialect.is_standard()) {
            moved_rules.push(Description::with_argument(
                Phrase::Keys,
                super::prompt::render_node_outline(self.document, key, wording),
            ));
        } else if sibling_properties.is_empty() {
            out.insert_json("propertyNames", schema);
        } else {
            let names = format_array(sibling_properties.iter().map(|property| quote(&property.name)));
            out.insert_json(
                "propertyNames",
                format_member("anyOf", format_array([schema, format_member("enum", names)])),
            );
        }
    }

    fn render_allowed_values(
        &mut self,
        node: &SchemaNode,
        nullable: bool,
        out: &mut JsonObject,
        moved_rules: &mut Vec<Description>,
    ) {
        let Some(values) = &node.values else { return };
        if self.omits_long_lists && node.has_long_value_list() {
            return moved_rules.push(Description::with_argument(Phrase::Listed, values.len().to_string()));
        }
        let mut values: Vec<String> = values.iter().map(|(json, _)| json.clone()).collect();
        if self.dialect == Dialect::Gemini && values.len() > 1 && node.nullable {
            values.retain(|json| json != "null");
        }
        if nullable && !values.iter().any(|json| json == "null") {
            values.push("null".into());
        }
        let char_count: usize = values.iter().map(|json| json.chars().count()).sum();
        let exceeds_limits = self.counts.values + values.len() > OPENAI_MAX_ENUM_VALUES
            || self.counts.chars + char_count > OPENAI_MAX_CHARS
            || values.len() > OPENAI_LARGE_ENUM_LIMIT.0 && char_count > OPENAI_LARGE_ENUM_LIMIT.1;
        let has_container = values.iter().any(|json| json.starts_with(['{', '[']));
        let has_literal = values.iter().any(|json| ["null", "true", "false"].contains(&json.as_str()));
        if self.dialect == Dialect::OpenAi && exceeds_limits
            || self.dialect == Dialect::Gemini && has_literal
            || has_container && !self.dialect.is_standard()
        {
            return moved_rules.push(Description::verbatim(values.join("|")));
        }
        self.counts.values += values.len();
        self.counts.chars += char_count;
        match &values[..] {
            [value] if self.dialect.is_standard() => out.insert_json("const", value),
            _ => out.insert_json("enum", format_array(values)),
        };
    }
}

fn constraint_to_keywords(
    constraint: Constraint<'_>,
    kind: &SchemaKind,
    is_fingerprint: bool,
) -> Vec<(String, String)> {
    let format_number = |number: Num| if is_fingerprint { number.to_binary() } else { number }.to_string();
    let single_keyword = |keyword: &str, json: String| vec![(keyword.to_owned(), json)];
    match constraint {
        Constraint::Range(lower, upper) => {
            [(lower, "minimum", "exclusiveMinimum"), (upper, "maximum", "exclusiveMaximum")]
                .into_iter()
                .filter_map(|(bound, inclusive_keyword, exclusive_keyword)| {
                    bound.map(|bound| {
                        (
                            if bound.exclusive { exclusive_keyword } else { inclusive_keyword }.to_owned(),
                            format_number(bound.value),
                        )
                    })
                })
                .collect()
        }
        Constraint::Length(min, max, _) => {
            let suffix = match kind {
                SchemaKind::String => "Length",
                SchemaKind::Object { .. } => "Properties",
                _ => "Items",
            };
            let limits = [("min", min, 0), ("max", max, usize::MAX)]
                .into_iter()
                .filter(|(_, limit, unbounded)| limit != unbounded);
            limits.map(|(prefix, limit, _)| (format!("{prefix}{suffix}"), limit.to_string())).collect()
        }
        Constraint::Predicate(predicate) => {
            let Keyword { name, json, fingerprint_json, .. } = predicate.to_keyword();
            single_keyword(name, fingerprint_json.filter(|_| is_fingerprint).unwrap_or(json))
        }
        Constraint::Other(_) => Vec::new(),
        Constraint::Unique => single_keyword("uniqueItems", "true".into()),
    }
}

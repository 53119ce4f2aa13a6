//! Compiles a JSON Schema to a `Plan`.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::linker::link;
use super::patterns::PatternSet;
use super::plan::{
    ANY, AllowedValues, ExternalValidator, Keywords, NEVER, Node, NodeId, Plan, PropertyPlan, Rounding, TypeSet, Union,
};
use crate::rules::non_blank::NonBlank;
use crate::rules::{Bound, Predicate, Rules, quote_input_in_schema};
use crate::schema::ContractError;
use crate::schema::import::{
    Draft, SourceSchema, get_address, get_allowed_values, import_bounds, import_format, import_integer_limits,
    import_length, import_multiple_of,
};

/// The keywords that `Keywords` enforces, apart from `type`, `enum` and `const`.
const CONSTRAINT_KEYWORDS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength \
    pattern format x-llm items prefixItems minItems maxItems uniqueItems properties required patternProperties \
    additionalProperties propertyNames minProperties maxProperties";
/// The keywords that a plan never enforces.
const DELEGATED_KEYWORDS: &str = "not then else contains minContains maxContains dependencies dependentRequired \
    dependentSchemas unevaluatedItems unevaluatedProperties";

/// Builds the validator for some keywords of a subschema. `None` means that they need none.
pub(super) type Delegate<'d, 'a> =
    &'d mut dyn FnMut(&'a Value, Vec<&'static str>) -> Result<Option<Box<dyn ExternalValidator>>, ContractError>;

pub(super) struct Compiler<'s, 'a> {
    source: &'s SourceSchema<'a>,
    /// The schema is that of a serde type: objects are closed, and numbers have the range of their Rust type.
    is_serde: bool,
    delegate: Delegate<'s, 'a>,
    pub patterns: PatternSet<'a>,
    /// The addresses of the optional properties that have `x-llm`.
    optional_properties: std::collections::HashSet<usize>,
    nodes: Vec<Node>,
    /// By subschema address, and whether its objects are closed implicitly.
    node_ids: HashMap<(usize, bool), NodeId>,
    /// The nodes that have an ID but no content yet. A queue, since references form chains of any length.
    pending: Vec<(NodeId, &'a Value, bool)>,
}

impl<'s, 'a> Compiler<'s, 'a> {
    pub fn new(source: &'s SourceSchema<'a>, is_serde: bool, delegate: Delegate<'s, 'a>) -> Self {
        let rounding = if is_serde { Rounding::Never } else { Rounding::Fractions };
        let nodes =
            [TypeSet::ALL, TypeSet::EMPTY].map(|types| Node::Keywords(Box::new(Keywords::new(types, rounding))));
        let (patterns, node_ids, pending) = Default::default();
        let find_optional = |schema: &&'a Value| {
            let required = schema["required"].as_array();
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.filter(move |(name, property)| {
                property.get("x-llm").is_some() && required.is_none_or(|names| names.iter().all(|other| other != *name))
            })
        };
        let optional_properties =
            source.subschemas.iter().flat_map(find_optional).map(|(_, property)| get_address(property)).collect();
        Self { source, is_serde, delegate, optional_properties, patterns, nodes: nodes.into(), node_ids, pending }
    }

    pub fn compile(mut self) -> Result<Plan, ContractError> {
        // The target of `$dynamicRef` depends on the evaluation path, so only the whole schema can be delegated.
        if self.source.subschemas.iter().any(|schema| schema.get("$dynamicRef").is_some()) {
            let node = self.add_delegation(Node::All(vec![ANY]), self.source.root, Vec::new())?;
            let root = self.push_node(node);
            return Ok(link(self.nodes, root));
        }
        let root = self.get_child_id(self.source.root);
        while let Some((id, schema, is_closed)) = self.pending.pop() {
            self.nodes[id] = self.compile_node(schema, is_closed)?;
        }
        Ok(link(self.nodes, root))
    }

    fn push_node(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn get_child_id(&mut self, schema: &'a Value) -> NodeId {
        self.get_node_id(schema, self.is_serde)
    }

    fn get_node_id(&mut self, schema: &'a Value, is_closed: bool) -> NodeId {
        let Some(members) = schema.as_object() else { return if *schema == false { NEVER } else { ANY } };
        let is_annotation = |name: &String| matches!(&**name, "description" | "title" | "default");
        let is_alias = self.source.draft.is_bare_reference(schema)
            || members.keys().all(|name| name == "$ref" || is_annotation(name));
        if is_alias && let Some(target) = self.source.get_target(schema) {
            return self.get_node_id(target, is_closed);
        }
        *self.node_ids.entry((get_address(schema), is_closed)).or_insert_with(|| {
            self.pending.push((self.nodes.len(), schema, is_closed));
            self.nodes.push(Node::All(Vec::new()));
            self.nodes.len() - 1
        })
    }

    fn compile_node(&mut self, schema: &'a Value, is_closed: bool) -> Result<Node, ContractError> {
        let target = self.source.get_target(schema);
        // A reference without a target is to a meta-schema.
        let mut delegated = Vec::from_iter((target.is_none() && schema["$ref"].is_string()).then_some("$ref"));
        if self.source.draft.is_bare_reference(schema) {
            return self.add_delegation(Node::All(vec![ANY]), schema, delegated);
        }
        delegated.extend(DELEGATED_KEYWORDS.split(' ').filter(|keyword| schema.get(keyword).is_some()));
        let conjuncts: Vec<_> = target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()).collect();
        let unions: Vec<_> =
            ["anyOf", "oneOf"].into_iter().filter_map(|keyword| Some((keyword, schema[keyword].as_array()?))).collect();
        // A part can reject unknown keys only if no other part declares any.
        let is_part_closed = is_closed && conjuncts.len() + unions.len() == 1 && schema.get("properties").is_none();
        let keywords = self.compile_keywords(schema, is_closed && !is_part_closed, &mut delegated)?;
        let mut node = Node::Keywords(Box::new(keywords));
        if !conjuncts.is_empty() || !unions.is_empty() {
            let mut parts = vec![self.push_node(node)];
            parts.extend(conjuncts.into_iter().map(|part| self.get_node_id(part, is_part_closed)));
            for (keyword, variants) in unions {
                let union = self.compile_union(variants, keyword == "oneOf", is_part_closed);
                parts.push(self.push_node(union));
            }
            node = Node::All(parts);
        }
        if !delegated.is_empty() {
            node = self.add_delegation(node, schema, delegated)?;
        }
        let mut hooks = Rules::NONE.with_sensitive(schema["x-llm"]["sensitive"] == true);
        if schema["x-llm"].get("quoted_from").is_some() {
            let is_null_type = |schema: &Value| {
                schema["type"] == "null"
                    || schema["type"].as_array().is_some_and(|names| names.contains(&"null".into()))
            };
            let is_nullable = is_null_type(schema)
                || schema["anyOf"].as_array().is_some_and(|variants| variants.iter().any(is_null_type));
            hooks = hooks.with_facts(match (self.optional_properties.contains(&get_address(schema)), is_nullable) {
                (_, true) => &[quote_input_in_schema::<false, true>],
                (true, false) => &[quote_input_in_schema::<true, false>],
                (false, false) => &[quote_input_in_schema::<false, false>],
            });
        }
        Ok(if hooks.fast_path().has_hooks { Node::Hooks(self.push_node(node), Box::new(hooks)) } else { node })
    }

    fn add_delegation(
        &mut self,
        node: Node,
        schema: &'a Value,
        keywords: Vec<&'static str>,
    ) -> Result<Node, ContractError> {
        Ok(match (self.delegate)(schema, keywords)? {
            Some(validator) => Node::Delegated(self.push_node(node), validator),
            None => node,
        })
    }

    fn compile_union(&mut self, variants: &'a [Value], is_exclusive: bool, is_closed: bool) -> Node {
        let get_strings = |variant: &'a Value| {
            let is_known = |(name, value): (&String, &Value)| {
                matches!(&**name, "const" | "enum" | "title" | "description") || name == "type" && value == "string"
            };
            let is_plain = variant.as_object()?.iter().all(is_known);
            get_allowed_values(variant).filter(|values| is_plain && values.iter().all(|value| value.is_string()))
        };
        // A union of distinct string constants is an enum.
        if let Some(values) = variants.iter().map(get_strings).collect::<Option<Vec<_>>>().map(|lists| lists.concat())
            && values.iter().map(|value| value.as_str()).collect::<HashSet<_>>().len() == values.len()
        {
            let values = Some(AllowedValues::new(&values));
            return Node::Keywords(Box::new(Keywords { values, ..Keywords::new(TypeSet::STRING, Rounding::Never) }));
        }
        let shared_properties = self.compile_shared_properties(variants);
        let variants = variants.iter().map(|variant| self.get_node_id(variant, is_closed)).collect();
        let (candidates, non_null_variant, discriminator) = Default::default();
        Node::Union(Box::new(Union {
            variants,
            is_exclusive,
            candidates,
            non_null_variant,
            discriminator,
            shared_properties,
        }))
    }

    fn compile_shared_properties(&mut self, variants: &'a [Value]) -> NodeId {
        let [first, others @ ..] = variants else { return ANY };
        let mut keywords = Keywords::new(TypeSet::ALL, Rounding::Always);
        let required: Vec<_> = variants.iter().map(get_required_names).collect();
        for (name, child) in self.source.get_properties(first) {
            if !others.is_empty() && others.iter().all(|other| other["properties"].get(name) == Some(child)) {
                let (node, is_required) = (self.get_child_id(child), required.iter().all(|names| names.contains(name)));
                keywords.object.properties.push(PropertyPlan { name: name.into(), node, is_required });
            }
        }
        keywords.object.index_properties();
        if keywords.object.properties.is_empty() { ANY } else { self.push_node(Node::Keywords(Box::new(keywords))) }
    }

    fn compile_keywords(
        &mut self,
        schema: &'a Value,
        is_closed: bool,
        delegated: &mut Vec<&'static str>,
    ) -> Result<Keywords, ContractError> {
        let declared = &schema["type"];
        let is_declared = |name: &str| {
            declared == name || declared.as_array().is_some_and(|names| names.iter().any(|other| other == name))
        };
        let types = TypeSet::NAMED.into_iter().filter(|(_, name, _)| declared.is_null() || is_declared(name));
        let rounding = match schema["format"].as_str() {
            Some("float") if self.is_serde => Rounding::ToSingle,
            Some("double") if self.is_serde => Rounding::Always,
            _ if self.is_serde => Rounding::Never,
            _ if is_declared("number") => Rounding::Always,
            _ => Rounding::Fractions,
        };
        let mut keywords = Keywords::new(types.fold(TypeSet::EMPTY, |types, (set, ..)| types.union(set)), rounding);
        keywords.accepts_zero_fraction = self.source.draft != Draft::V4;
        keywords.has_constraints = CONSTRAINT_KEYWORDS.split(' ').any(|keyword| schema.get(keyword).is_some());
        if let Some(values) = get_allowed_values(schema) {
            let value_types =
                values.iter().fold(TypeSet::EMPTY, |types, value| types.union(TypeSet::from_value(value)));
            (keywords.types, keywords.values) =
                (keywords.types.intersection(value_types), Some(AllowedValues::new(&values)));
        }
        let mut bounds = import_bounds(schema);
        if self.is_serde && is_declared("integer") {
            let (min, max) = import_integer_limits(schema);
            bounds = bounds
                .with_lower(Bound::select_stricter(bounds.lower, Some(Bound::closed(min)), Ordering::Greater))
                .with_upper(Bound::select_stricter(bounds.upper, Some(Bound::closed(max)), Ordering::Less));
        }
        keywords.scalar_rules = import_length(schema, "Length").with_lower(bounds.lower).with_upper(bounds.upper);
        keywords.predicates = self.compile_predicates(schema, delegated)?;
        keywords.advisory_format = import_format(schema).filter(|format| !self.source.draft.has_format(*format));
        let (prefix_items, items) = match schema["items"].as_array() {
            Some(prefix_items) => (Some(prefix_items), &schema["additionalItems"]),
            None => (schema["prefixItems"].as_array(), &schema["items"]),
        };
        keywords.array.prefix_items = prefix_items.into_iter().flatten().map(|item| self.get_child_id(item)).collect();
        (keywords.array.items, keywords.array.rules) = (self.get_child_id(items), import_length(schema, "Items"));
        if keywords.array.items == NEVER {
            let max_length = keywords.array.rules.max_length.min(keywords.array.prefix_items.len());
            (keywords.array.items, keywords.array.rules) = (ANY, keywords.array.rules.with_max_length(max_length));
        }
        self.compile_object(schema, is_closed, &mut keywords, delegated).map(|()| keywords)
    }

    fn compile_predicates(
        &mut self,
        schema: &'a Value,
        delegated: &mut Vec<&'static str>,
    ) -> Result<Vec<Arc<dyn Predicate>>, ContractError> {
        let mut predicates: Vec<Arc<dyn Predicate>> = Vec::new();
        predicates.extend(import_multiple_of(schema).map(|rule| Arc::new(rule) as _));
        predicates.extend((schema["x-llm"]["non_blank"] == true).then(|| Arc::new(NonBlank) as _));
        if let Some(pattern) = schema["pattern"].as_str() {
            match self
                .patterns
                .compile(pattern)
                .map_err(|reason| self.source.make_error(&schema["pattern"], &reason))?
            {
                Some(pattern) => predicates.push(pattern),
                None => delegated.push("pattern"),
            }
        }
        match import_format(schema) {
            Some(format) => predicates.extend(self.source.draft.has_format(format).then(|| Arc::new(format) as _)),
            None => delegated.extend(schema.get("format").map(|_| "format")),
        }
        Ok(predicates)
    }

    fn compile_object(
        &mut self,
        schema: &'a Value,
        is_closed: bool,
        keywords: &mut Keywords,
        delegated: &mut Vec<&'static str>,
    ) -> Result<(), ContractError> {
        let object = &mut keywords.object;
        (object.names, object.rules) =
            (self.get_child_id(&schema["propertyNames"]), import_length(schema, "Properties"));
        object.additional = self.get_child_id(&schema["additionalProperties"]);
        for (pattern, child) in schema["patternProperties"].as_object().into_iter().flatten() {
            let Some(pattern) =
                self.patterns.compile(pattern).map_err(|reason| self.source.make_error(child, &reason))?
            else {
                delegated.extend(["patternProperties", "additionalProperties"]);
                (object.patterns, object.additional) = (Vec::new(), ANY);
                break;
            };
            object.patterns.push((pattern, self.get_child_id(child)));
        }
        let required = get_required_names(schema);
        let mut undeclared: Vec<_> = required.iter().map(|name| (*name, object.additional)).collect();
        let mut all_names = BTreeSet::new();
        if is_closed && self.collect_property_names(schema, &mut all_names) && !all_names.is_empty() {
            undeclared = all_names.union(&required).map(|name| (*name, ANY)).collect();
            (object.additional, keywords.has_constraints) = (NEVER, true);
        }
        undeclared.retain(|(name, _)| schema["properties"].get(name).is_none());
        let declared = self.source.get_properties(schema).into_iter();
        let declared: Vec<_> = declared.map(|(name, child)| (name, Some(self.get_child_id(child)), ANY)).collect();
        for (name, own, fallback) in
            declared.into_iter().chain(undeclared.into_iter().map(|(name, id)| (name, None, id)))
        {
            let matching = object.patterns.iter().filter(|(pattern, _)| pattern.accepts_text(name));
            let parts: Vec<NodeId> = own.into_iter().chain(matching.map(|(_, id)| *id)).collect();
            let node = match parts[..] {
                [] => fallback,
                [id] => id,
                _ => self.push_node(Node::All(parts)),
            };
            object.properties.push(PropertyPlan { name: name.into(), node, is_required: required.contains(name) });
        }
        object.index_properties();
        Ok(())
    }

    /// Collects the property names of `schema` and its parts. Returns false if any of them is a map.
    fn collect_property_names(&self, schema: &'a Value, names: &mut BTreeSet<&'a str>) -> bool {
        names.extend(
            schema["properties"].as_object().into_iter().flat_map(|members| members.keys().map(String::as_str)),
        );
        let is_open = |keyword: &str| schema.get(keyword).is_some_and(|value| *value != false);
        let parts = self.source.get_children(schema, |keyword| matches!(keyword, "$ref" | "allOf" | "anyOf" | "oneOf"));
        !["additionalProperties", "patternProperties", "unevaluatedProperties"].into_iter().any(is_open)
            && parts.into_iter().all(|part| self.collect_property_names(part, names))
    }
}

fn get_required_names(schema: &Value) -> BTreeSet<&str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

//! The schema tree: nodes, properties, tools and the document that holds them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::error::ContractError;
use crate::diagnostics::{Path, Phrase, Segment};
use crate::json::format_member;
use crate::rules::{Num, Predicate, Rules};

/// The key that wraps a non-object root for providers that require an object.
pub(crate) const RESULT_KEY: &str = "result";

pub(crate) fn wrap_in_result_key(json: &str) -> String {
    format_member(RESULT_KEY, json)
}

/// The JSON representation of a type, with its validation rules.
#[derive(Clone, Debug, Default)]
pub struct SchemaNode {
    pub(crate) kind: SchemaKind,
    pub(crate) nullable: bool,
    pub(crate) doc: Cow<'static, str>,
    /// One layer for each level of the type that has rules, innermost first.
    pub(crate) layers: Vec<RuleLayer>,
    /// The allowed values, if restricted, as pairs of JSON text and doc comment.
    pub(crate) values: Option<Vec<(String, Cow<'static, str>)>>,
    /// Constraints that have no JSON Schema keyword.
    pub(crate) remarks: Vec<Phrase>,
    /// Keywords of an imported schema that the tree has no structure for, each as a JSON object.
    pub(crate) other_keywords: Vec<String>,
    pub(crate) examples: Vec<String>,
    /// The variants of an enum, as tools.
    pub(crate) tools: Vec<Tool>,
}

#[derive(Clone, Debug)]
pub(crate) struct RuleLayer {
    pub rules: Rules,
    /// The predicates that were built at run time.
    pub owned_predicates: Vec<Arc<dyn Predicate>>,
}

impl From<Rules> for RuleLayer {
    fn from(rules: Rules) -> Self {
        Self { rules, owned_predicates: Vec::new() }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) enum SchemaKind {
    #[default]
    Any,
    Null,
    Boolean,
    String,
    /// `limits` holds the minimum and maximum of the Rust type.
    Number {
        integer: bool,
        limits: Option<(Num, Num)>,
    },
    List(Box<SchemaNode>),
    Tuple(Vec<SchemaNode>),
    /// `additional_properties` holds the key and value schemas of a map.
    Object {
        properties: Vec<Property>,
        additional_properties: Option<Box<(SchemaNode, SchemaNode)>>,
    },
    Union {
        variants: Vec<SchemaNode>,
        may_overlap: bool,
        exactly_one: bool,
    },
    /// A recursive or shared type, by its index in [`SchemaDocument::definitions`].
    Ref(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Property {
    pub name: Cow<'static, str>,
    pub aliases: &'static [&'static str],
    pub schema: SchemaNode,
    pub required: bool,
    pub default: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub name: Cow<'static, str>,
    pub doc: Cow<'static, str>,
    pub arguments: SchemaNode,
}

/// Returns `None` if the context has no `Hash` implementation.
pub type ContextHasher = fn(&dyn std::any::Any) -> Option<u128>;

/// The complete schema of one contract.
#[derive(Clone, Debug)]
pub(crate) struct SchemaDocument {
    pub name: Cow<'static, str>,
    pub root: SchemaNode,
    pub definitions: Vec<(String, SchemaNode)>,
    /// Whether a definition refers to itself. Otherwise the definitions are only shared.
    pub is_recursive: bool,
    pub sensitive: bool,
    /// Whether a value has `quoted_from = input`.
    pub needs_input: bool,
    pub definition_errors: Vec<ContractError>,
    /// Paths of the fields that are required only because their default violates the rules.
    #[cfg_attr(not(feature = "testing"), expect(dead_code, reason = "read by the testing helpers"))]
    pub invalid_defaults: Vec<String>,
    pub context_hasher: Option<ContextHasher>,
}

impl Property {
    pub fn required(name: impl Into<Cow<'static, str>>, schema: SchemaNode) -> Self {
        Self { name: name.into(), aliases: &[], schema, required: true, default: None }
    }
}

impl From<SchemaKind> for SchemaNode {
    fn from(kind: SchemaKind) -> Self {
        Self { kind, ..Self::default() }
    }
}

impl SchemaNode {
    pub(crate) fn object(properties: Vec<Property>) -> Self {
        SchemaKind::Object { properties, additional_properties: None }.into()
    }

    pub(crate) fn tagged_union(variants: Vec<Self>) -> Self {
        match <[Self; 1]>::try_from(variants) {
            Ok([variant]) => variant,
            Err(variants) => SchemaKind::Union { variants, may_overlap: false, exactly_one: true }.into(),
        }
    }

    pub(crate) fn with_rules(mut self, rules: Rules) -> Self {
        self.layers.push(rules.into());
        self
    }

    pub(crate) fn override_doc(&mut self, doc: &'static str) {
        if !doc.is_empty() {
            self.doc = doc.into();
        }
    }

    /// Intersects the allowed values with `allowed`.
    pub(crate) fn restrict_values(&mut self, allowed: Vec<String>) {
        let mut seen = HashSet::new();
        let current_values: Option<HashMap<_, _>> = self.values.take().map(HashMap::from_iter);
        let with_doc = |json: String| match &current_values {
            Some(current_values) => current_values.get(&json).cloned().map(|doc| (json, doc)),
            None => Some((json, Cow::default())),
        };
        self.values = Some(allowed.into_iter().filter(|json| seen.insert(json.clone())).filter_map(with_doc).collect());
    }

    /// Whether `values` is set and contains no value of the node's own type.
    pub(crate) fn has_no_allowed_value(&self) -> bool {
        let has_only_null = self.values.as_ref().is_some_and(|values| values.iter().all(|(json, _)| json == "null"));
        has_only_null && (self.nullable || !matches!(self.kind, SchemaKind::Any | SchemaKind::Null))
    }

    /// Whether the allowed values take so many tokens that they must be sent only once.
    pub(crate) fn has_long_value_list(&self) -> bool {
        const MIN_BYTES: usize = 2000;
        self.values.iter().flatten().map(|(json, _)| json.len() + 1).sum::<usize>() >= MIN_BYTES
    }

    /// Merges the properties of two object schemas, distributing over union variants.
    pub(crate) fn merge(mut self, other: &Self) -> Self {
        match (&mut self.kind, &other.kind) {
            (SchemaKind::Union { variants, .. }, _) => {
                *variants = std::mem::take(variants).into_iter().map(|variant| variant.merge(other)).collect();
            }
            (_, SchemaKind::Union { variants, .. }) => {
                let merge_variant = |variant: &Self| Self { doc: variant.doc.clone(), ..self.clone().merge(variant) };
                return Self::tagged_union(variants.iter().map(merge_variant).collect());
            }
            (
                SchemaKind::Object { properties, additional_properties },
                SchemaKind::Object { properties: other_properties, additional_properties: other_additional },
            ) => {
                properties.extend(other_properties.iter().cloned());
                *additional_properties = additional_properties.take().or_else(|| other_additional.clone());
            }
            _ => {}
        }
        self
    }
}

impl SchemaDocument {
    #[cfg(feature = "runtime-schema")]
    pub fn new(name: Cow<'static, str>, root: SchemaNode) -> Self {
        let (definitions, definition_errors, invalid_defaults) = Default::default();
        Self {
            name,
            root,
            definitions,
            is_recursive: false,
            sensitive: false,
            needs_input: false,
            definition_errors,
            invalid_defaults,
            context_hasher: None,
        }
    }

    pub fn get_tools(&self) -> &[Tool] {
        if self.root.tools.is_empty() { &self.resolve(&self.root).tools } else { &self.root.tools }
    }

    pub fn resolve<'a>(&'a self, node: &'a SchemaNode) -> &'a SchemaNode {
        if let SchemaKind::Ref(index) = node.kind { &self.definitions[index].1 } else { node }
    }

    pub fn root_is_object(&self) -> bool {
        matches!(self.resolve(&self.root).kind, SchemaKind::Object { .. }) && !self.root.nullable
    }

    pub fn root_is_container(&self) -> bool {
        let is_container = |node: &SchemaNode| {
            matches!(self.resolve(node).kind, SchemaKind::Object { .. } | SchemaKind::List(_) | SchemaKind::Tuple(_))
        };
        match &self.resolve(&self.root).kind {
            SchemaKind::Union { variants, .. } => variants.iter().all(is_container),
            _ => is_container(&self.root),
        }
    }

    /// Returns the possible schemas of the value at `path`. A path through an enum can have several.
    pub fn find_nodes_at(&self, path: &Path) -> Vec<&SchemaNode> {
        path.segments().into_iter().fold(vec![&self.root], |nodes, segment| {
            let mut children = Vec::new();
            nodes.into_iter().for_each(|node| self.collect_children(node, segment, &mut children));
            children
        })
    }

    fn collect_children<'a>(&'a self, node: &'a SchemaNode, segment: &Segment, children: &mut Vec<&'a SchemaNode>) {
        match (&self.resolve(node).kind, segment) {
            (SchemaKind::Union { variants, .. }, _) => {
                variants.iter().for_each(|variant| self.collect_children(variant, segment, children))
            }
            (SchemaKind::List(item), Segment::Index(_)) => children.push(item),
            (SchemaKind::Tuple(items), Segment::Index(index)) => children.extend(items.get(*index)),
            (SchemaKind::Object { properties, .. }, Segment::Field(name)) => {
                children
                    .extend(properties.iter().find(|property| property.name == *name).map(|property| &property.schema));
            }
            (SchemaKind::Object { additional_properties: Some(entry), .. }, Segment::Key(_)) => children.push(&entry.1),
            _ => {}
        }
    }

    /// Collects every field name and every string of an `enum(..)` rule.
    pub fn collect_names(&self) -> HashSet<Cow<'static, str>> {
        let mut stack: Vec<&SchemaNode> = self.definitions.iter().map(|(_, node)| node).chain([&self.root]).collect();
        let mut names = HashSet::new();
        while let Some(node) = stack.pop() {
            names.extend(node.layers.iter().flat_map(|layer| layer.rules.allowed_strings()).map(Cow::Borrowed));
            match &node.kind {
                SchemaKind::List(item) => stack.push(item),
                SchemaKind::Tuple(nodes) | SchemaKind::Union { variants: nodes, .. } => stack.extend(nodes),
                SchemaKind::Object { properties, additional_properties } => {
                    names.extend(properties.iter().map(|property| property.name.clone()));
                    stack.extend(
                        properties
                            .iter()
                            .map(|property| &property.schema)
                            .chain(additional_properties.iter().map(|entry| &entry.1)),
                    );
                }
                _ => {}
            }
        }
        names
    }

    pub fn with_root(&self, root: SchemaNode) -> Self {
        Self { root, ..self.clone() }
    }

    /// Returns a copy whose root is wrapped in an object under [`RESULT_KEY`].
    pub fn to_wrapped(&self) -> Self {
        let mut inner = self.root.clone();
        let examples = std::mem::take(&mut inner.examples).iter().map(|json| wrap_in_result_key(json)).collect();
        self.with_root(SchemaNode { examples, ..SchemaNode::object(vec![Property::required(RESULT_KEY, inner)]) })
    }
}

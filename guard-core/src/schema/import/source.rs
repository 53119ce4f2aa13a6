//! A JSON Schema document with its references resolved.

use std::collections::HashMap;

use serde_json::Value;

use super::draft::{Draft, get_subschemas};
use super::references::{Resolver, get_address, make_schema_error};
use crate::schema::error::ContractError;

/// The keywords whose subschemas apply to the same value as their parent.
const IN_PLACE_KEYWORDS: &[&str] =
    &["$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependencies", "dependentSchemas"];
/// Limits on the subschemas that apply to one value: their nesting depth, and their number with `$ref` expanded.
const MAX_IN_PLACE_DEPTH: usize = 32;
const MAX_IN_PLACE_COUNT: usize = 10_000;

pub(crate) struct SourceSchema<'a> {
    pub root: &'a Value,
    pub draft: Draft,
    /// The subschemas that are reachable from the root, which is the first.
    pub subschemas: Vec<&'a Value>,
    pub is_recursive: bool,
    /// The keys of each object in source order, by address. Empty if the source was not text.
    pub key_orders: HashMap<usize, Vec<String>>,
    /// Indexes into `subschemas`, by address.
    indexes: HashMap<usize, usize>,
    /// For each subschema, the keyword and index of each one that it applies.
    edges: Vec<Vec<(&'a str, usize)>>,
    /// For each subschema, the number of edges to it.
    use_counts: Vec<usize>,
}

impl<'a> SourceSchema<'a> {
    pub fn new(root: &'a Value, draft: Draft) -> Result<Self, ContractError> {
        let mut resolver = Resolver::new(root, draft);
        let (mut subschemas, mut indexes) = (vec![root], HashMap::from([(get_address(root), 0)]));
        let (mut edges, mut use_counts) = (Vec::new(), vec![1]);
        while let Some(&schema) = subschemas.get(edges.len()) {
            let mut children = if draft.is_bare_reference(schema) { Vec::new() } else { get_subschemas(schema) };
            children.retain(|(keyword, _)| !matches!(*keyword, "definitions" | "$defs"));
            for keyword in ["$ref", "$dynamicRef"].into_iter().filter(|keyword| schema[keyword].is_string()) {
                children.extend(resolver.resolve(schema, &schema[keyword])?.map(|target| (keyword, target)));
            }
            let add_edge = |(keyword, child): (&'a str, &'a Value)| {
                let index = *indexes.entry(get_address(child)).or_insert_with(|| {
                    subschemas.push(child);
                    use_counts.push(0);
                    subschemas.len() - 1
                });
                use_counts[index] += 1;
                (keyword, index)
            };
            edges.push(children.into_iter().map(add_edge).collect());
        }
        let mut source = Self {
            root,
            draft,
            subschemas,
            is_recursive: false,
            key_orders: HashMap::new(),
            indexes,
            edges,
            use_counts,
        };
        source.is_recursive = source.sort_topologically(|_| true).len() < source.subschemas.len();
        source.check_in_place_limits().map(|()| source)
    }

    pub fn make_error(&self, target: &Value, reason: &str) -> ContractError {
        make_schema_error(self.root, target, reason)
    }

    /// Returns the subschemas that `schema` applies through the keywords that `is_selected` accepts.
    pub fn get_children(&self, schema: &Value, is_selected: impl Fn(&str) -> bool) -> Vec<&'a Value> {
        let edges = self.indexes.get(&get_address(schema)).into_iter().flat_map(|index| &self.edges[*index]);
        edges.filter(|(keyword, _)| is_selected(keyword)).map(|(_, index)| self.subschemas[*index]).collect()
    }

    /// Returns the target of the `$ref` of `schema`.
    pub fn get_target(&self, schema: &Value) -> Option<&'a Value> {
        self.get_children(schema, |keyword| keyword == "$ref").pop()
    }

    /// Whether `schema` applies at more than one location.
    pub(super) fn is_shared(&self, schema: &Value) -> bool {
        self.indexes.get(&get_address(schema)).is_some_and(|index| self.use_counts[*index] > 1)
    }

    /// Returns the `properties` of `schema` in source order or, if that is unknown, in the order of `required`.
    pub fn get_properties(&self, schema: &'a Value) -> Vec<(&'a str, &'a Value)> {
        let Some(properties) = schema["properties"].as_object() else { return Vec::new() };
        let names: Vec<&str> = match self.key_orders.get(&get_address(&schema["properties"])) {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect(),
        };
        let ranks: HashMap<&str, usize> = names.into_iter().zip(0..).collect();
        let mut properties: Vec<_> = properties.iter().map(|(name, property)| (name.as_str(), property)).collect();
        properties.sort_by_key(|(name, _)| ranks.get(name).copied().unwrap_or(usize::MAX));
        properties
    }

    /// Orders the subschemas so that each follows its children. Omits those from which a cycle is reachable.
    fn sort_topologically(&self, is_selected: impl Fn(&str) -> bool) -> Vec<usize> {
        let (mut parents, mut child_counts) = (vec![Vec::new(); self.edges.len()], vec![0; self.edges.len()]);
        for (parent, edges) in self.edges.iter().enumerate() {
            for (_, child) in edges.iter().filter(|(keyword, _)| is_selected(keyword)) {
                parents[*child].push(parent);
                child_counts[parent] += 1;
            }
        }
        let (mut order, mut position): (Vec<_>, _) =
            ((0..parents.len()).filter(|index| child_counts[*index] == 0).collect(), 0);
        while let Some(&child) = order.get(position) {
            for &parent in &parents[child] {
                child_counts[parent] -= 1;
                order.extend((child_counts[parent] == 0).then_some(parent));
            }
            position += 1;
        }
        order
    }

    fn check_in_place_limits(&self) -> Result<(), ContractError> {
        let is_in_place = |keyword: &str| IN_PLACE_KEYWORDS.contains(&keyword);
        let mut sizes = vec![None; self.edges.len()];
        for index in self.sort_topologically(is_in_place) {
            let children = self.edges[index].iter().filter(|(keyword, _)| is_in_place(keyword));
            let (depth, count) = (children.filter_map(|(_, child)| sizes[*child])).fold(
                (1, 1),
                |(depth, count), (child_depth, child_count): (usize, usize)| {
                    (depth.max(child_depth + 1), count + child_count)
                },
            );
            if depth > MAX_IN_PLACE_DEPTH || count > MAX_IN_PLACE_COUNT {
                let reason = format!(
                    "the subschemas that apply to one value exceed the limit of {MAX_IN_PLACE_DEPTH} levels or \
                     {MAX_IN_PLACE_COUNT} subschemas"
                );
                return Err(self.make_error(self.subschemas[index], &reason));
            }
            sizes[index] = Some((depth, count));
        }
        match sizes.iter().rposition(Option::is_none) {
            Some(index) => Err(self.make_error(self.subschemas[index], "`$ref` forms a cycle that consumes no input")),
            None => Ok(()),
        }
    }
}

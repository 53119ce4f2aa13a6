//! Completes a plan once all its nodes exist: computes their JSON types, and finds how to select union variants.

use super::name_table::NameTable;
use super::plan::{Discriminator, Keywords, NEVER, Node, NodeId, Plan, TypeSet};
use crate::diagnostics::quoting::quote;

/// Only this many properties of a variant are tried as the tag, which keeps linking linear.
const MAX_TAG_CANDIDATE_COUNT: usize = 4;

pub(super) fn link(nodes: Vec<Node>, root: NodeId) -> Plan {
    let mut cache = vec![None; nodes.len()];
    let node_types = (0..nodes.len()).map(|id| compute_types(&nodes, id, &mut cache)).collect();
    let mut plan = Plan { nodes, node_types, root };
    for id in 0..plan.nodes.len() {
        match &plan.nodes[id] {
            Node::All(parts) => plan.nodes[id] = Node::All(remove_implied_part(&plan, parts)),
            Node::Union(union) => {
                let select = |types: TypeSet| -> Vec<NodeId> {
                    union
                        .variants
                        .iter()
                        .copied()
                        .filter(|variant| plan.node_types[*variant].intersects(types))
                        .collect()
                };
                let mut candidates = std::array::from_fn(|bit| select(TypeSet(1 << bit)));
                candidates[TypeSet::NUMBER.0.trailing_zeros() as usize] = select(TypeSet::NUMBER);
                let (objects, non_null) = (select(TypeSet::OBJECT), select(TypeSet(!TypeSet::NULL.0)));
                let is_tagged_enum = union.is_exclusive && non_null.len() > 1;
                let discriminator = (objects.len() > 1 || is_tagged_enum).then(|| find_tag(&plan, &objects)).flatten();
                let discriminator = discriminator.or_else(|| is_tagged_enum.then(|| find_keys(&plan, &objects))?);
                if let Node::Union(union) = &mut plan.nodes[id] {
                    (union.candidates, union.discriminator) = (candidates, discriminator);
                    union.non_null_variant = non_null.first().copied().filter(|_| non_null.len() == 1);
                }
            }
            _ => {}
        }
    }
    plan
}

fn compute_types(nodes: &[Node], id: NodeId, cache: &mut [Option<TypeSet>]) -> TypeSet {
    if let Some(types) = cache[id] {
        return types;
    }
    let mut compute = |id: &NodeId| compute_types(nodes, *id, cache);
    let types = match &nodes[id] {
        Node::Keywords(keywords) => keywords.types,
        Node::All(parts) => parts.iter().map(compute).fold(TypeSet::ALL, TypeSet::intersection),
        Node::Union(union) => union.variants.iter().map(compute).fold(TypeSet::EMPTY, TypeSet::union),
        Node::Hooks(inner, _) | Node::Delegated(inner, _) => compute(inner),
    };
    *cache[id].insert(types)
}

/// Removes the first part if it only states a type that the other parts enforce, which saves a pass over the value.
fn remove_implied_part(plan: &Plan, parts: &[NodeId]) -> Vec<NodeId> {
    let other_types = parts.iter().skip(1).map(|part| plan.node_types[*part]).reduce(TypeSet::intersection);
    let is_implied = parts.first().is_some_and(|first| match (&plan.nodes[*first], other_types) {
        (Node::Keywords(keywords), Some(types)) => {
            !keywords.has_constraints && keywords.values.is_none() && keywords.types.contains(types)
        }
        _ => false,
    });
    parts[usize::from(is_implied)..].to_vec()
}

/// Returns the keyword sets that every value of a node satisfies.
fn get_conjuncts(plan: &Plan, id: NodeId) -> Vec<&Keywords> {
    match &plan.nodes[id] {
        Node::Keywords(keywords) => vec![keywords],
        Node::All(parts) => parts.iter().flat_map(|part| get_conjuncts(plan, *part)).collect(),
        Node::Hooks(inner, _) | Node::Delegated(inner, _) => get_conjuncts(plan, *inner),
        Node::Union(_) => Vec::new(),
    }
}

/// Returns the strings that a node accepts, if it accepts nothing else.
fn get_strings(plan: &Plan, id: NodeId) -> Option<&NameTable> {
    let values = get_conjuncts(plan, id).into_iter().find_map(|keywords| keywords.values.as_ref())?;
    values.others.is_empty().then_some(&values.strings)
}

/// Finds a required property whose allowed strings differ between all `variants`.
fn find_tag(plan: &Plan, variants: &[NodeId]) -> Option<Discriminator> {
    let get_tag_values = |variant: NodeId, tag: &str| {
        get_conjuncts(plan, variant).into_iter().find_map(|Keywords { object, .. }| {
            let property = &object.properties[object.indexes.find(tag)?];
            get_strings(plan, property.node).filter(|_| property.is_required)
        })
    };
    let first = *variants.first()?;
    let properties = get_conjuncts(plan, first).into_iter().flat_map(|keywords| &keywords.object.properties);
    let tags = properties.filter(|property| property.is_required && get_strings(plan, property.node).is_some());
    tags.take(MAX_TAG_CANDIDATE_COUNT).find_map(|tag| {
        let mut names = Vec::new();
        for &variant in variants {
            names.extend(get_tag_values(variant, &tag.name)?.iter().map(|(name, _)| (name, variant)));
        }
        make_discriminator(Some(tag.name.clone()), names)
    })
}

/// Finds the keys of `variants` if each is a closed object with one required property.
fn find_keys(plan: &Plan, variants: &[NodeId]) -> Option<Discriminator> {
    let get_key = |variant: &NodeId| {
        get_conjuncts(plan, *variant).into_iter().find_map(|Keywords { object, .. }| match &object.properties[..] {
            [property] if property.is_required && object.additional == NEVER && object.patterns.is_empty() => {
                Some((&*property.name, *variant))
            }
            _ => None,
        })
    };
    make_discriminator(None, variants.iter().map(get_key).collect::<Option<_>>()?)
}

fn make_discriminator(tag: Option<Box<str>>, names: Vec<(&str, NodeId)>) -> Option<Discriminator> {
    let (json, variants) = (names.iter().map(|(name, _)| quote(name)).collect::<Vec<_>>(), NameTable::new(names));
    (!json.is_empty() && !variants.has_duplicates).then_some(Discriminator { tag, variants, json })
}

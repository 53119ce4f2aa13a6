//! Merges schema nodes that apply to the same value.

use std::collections::HashMap;

use crate::schema::node::{SchemaKind, SchemaNode};

/// Estimates the rendered size of `node` in bytes.
pub(super) fn estimate_size(node: &SchemaNode) -> usize {
    let texts = node.values.iter().flatten().map(|(json, doc)| json.len() + doc.len());
    let other_texts = node.examples.iter().chain(&node.other_keywords).map(String::len);
    let child_size = match &node.kind {
        SchemaKind::List(item) => estimate_size(item),
        SchemaKind::Tuple(nodes) | SchemaKind::Union { variants: nodes, .. } => nodes.iter().map(estimate_size).sum(),
        SchemaKind::Object { properties, additional_properties } => {
            let entries = additional_properties.iter().map(|entry| estimate_size(&entry.0) + estimate_size(&entry.1));
            let properties = properties.iter().map(|property| {
                property.name.len() + property.default.as_ref().map_or(0, String::len) + estimate_size(&property.schema)
            });
            properties.chain(entries).sum()
        }
        _ => 0,
    };
    32 * (1 + node.layers.len()) + node.doc.len() + texts.chain(other_texts).sum::<usize>() + child_size
}

/// Approximates the values that both nodes accept. Copies for union variants are charged to `budget`; if it is
/// exhausted or the kinds differ, the structure of `first` is kept.
pub(super) fn intersect(mut first: SchemaNode, mut second: SchemaNode, budget: &mut usize) -> SchemaNode {
    let accepts_null = |node: &SchemaNode| node.nullable || matches!(node.kind, SchemaKind::Any | SchemaKind::Null);
    let nullable = accepts_null(&first) && accepts_null(&second) && (first.nullable || second.nullable);
    let doc = std::mem::take(if first.doc.is_empty() { &mut second.doc } else { &mut first.doc });
    if matches!(first.kind, SchemaKind::Any) {
        std::mem::swap(&mut first.kind, &mut second.kind);
    } else if matches!(second.kind, SchemaKind::Union { .. }) && !matches!(first.kind, SchemaKind::Union { .. }) {
        return SchemaNode { nullable, doc, ..distribute(second, &first, true, budget) };
    }
    match (&mut first.kind, &mut second.kind) {
        (_, SchemaKind::Any) => {}
        (SchemaKind::Union { .. }, _) => {
            return SchemaNode { nullable, doc, ..distribute(first, &second, false, budget) };
        }
        (SchemaKind::Number { integer, .. }, SchemaKind::Number { integer: other, .. }) => *integer |= *other,
        (SchemaKind::List(item), SchemaKind::List(other)) => {
            **item = intersect(std::mem::take(item), std::mem::take(other), budget);
        }
        (
            SchemaKind::Object { properties, additional_properties },
            SchemaKind::Object { properties: other_properties, additional_properties: other_additional },
        ) => {
            let indexes: HashMap<_, _> = properties.iter().map(|property| property.name.clone()).zip(0..).collect();
            for other in other_properties.drain(..) {
                match indexes.get(&other.name).map(|index: &usize| &mut properties[*index]) {
                    Some(property) => {
                        property.required |= other.required;
                        property.schema = intersect(std::mem::take(&mut property.schema), other.schema, budget);
                    }
                    None => properties.push(other),
                }
            }
            let is_typed = |entry: &(SchemaNode, SchemaNode)| !matches!(entry.1.kind, SchemaKind::Any);
            let entries = additional_properties.take().into_iter().chain(other_additional.take());
            let entry = entries.max_by_key(|entry| is_typed(entry));
            *additional_properties = entry.filter(|entry| is_typed(entry) || properties.is_empty());
        }
        _ => {}
    }
    if first.values.is_none() {
        first.values = second.values;
    } else if let Some(values) = second.values {
        first.restrict_values(values.into_iter().map(|(json, _)| json).collect());
    }
    first.layers.extend(second.layers);
    first.remarks.extend(second.remarks);
    first.other_keywords.extend(second.other_keywords);
    SchemaNode { nullable, doc, ..first }
}

/// Intersects each variant of `union` with `other`, whose properties come first if `is_other_first`.
fn distribute(mut union: SchemaNode, other: &SchemaNode, is_other_first: bool, budget: &mut usize) -> SchemaNode {
    let SchemaKind::Union { variants, .. } = &mut union.kind else { return union };
    let Some(remaining) = budget.checked_sub(estimate_size(other).saturating_mul(variants.len())) else {
        return if is_other_first { other.clone() } else { union };
    };
    *budget = remaining;
    for variant in variants {
        let (own, copy) = (std::mem::take(variant), SchemaNode { doc: "".into(), ..other.clone() });
        *variant = if is_other_first { intersect(copy, own, budget) } else { intersect(own, copy, budget) };
    }
    union
}

//! A value of a derived type or of a plan, as a stream scanner descends into it.

use std::borrow::Cow;
use std::sync::Arc;

use super::decode::decode_by_node;
use super::plan::{Keywords, NEVER, Node, NodeId, Plan, TypeSet};
use super::tree::OrderedJson;
use crate::codec::{Decoder, Describe, Encode, Layout, PartCodec, find_normalized_match};
use crate::diagnostics::{RepairRule, RepairSet};
use crate::rules::Rules;

#[derive(Clone)]
pub(crate) enum Part {
    Typed(PartCodec, &'static Rules),
    Planned(Arc<Plan>, NodeId),
}

pub(crate) struct ListPart {
    pub item: Part,
    pub max_length: usize,
    pub is_unique: bool,
}

/// Returns the layout inside any newtypes, with the rules of its items. A sensitive value is opaque, and so is a list
/// whose items have rules at two levels.
fn resolve_layout(get_layout: fn() -> Layout, rules: &'static Rules) -> (Layout, &'static Rules) {
    let has_list_rules = |rules: &Rules| rules.each.is_some() || rules.unique || rules.max_length != usize::MAX;
    match get_layout() {
        _ if rules.sensitive => (Layout::Opaque, rules),
        Layout::Newtype(get_inner, inner_rules) if !has_list_rules(rules) => resolve_layout(get_inner, inner_rules),
        Layout::Newtype(get_inner, inner_rules) if !has_list_rules(inner_rules) && !inner_rules.sensitive => {
            resolve_layout(get_inner, rules)
        }
        Layout::Newtype(..) => (Layout::Opaque, rules),
        layout => (layout, rules),
    }
}

/// Returns the keywords that every non-null value of the node satisfies, if one subschema has them all.
fn resolve_keywords(plan: &Plan, mut id: NodeId) -> Option<&Keywords> {
    for _ in 0..plan.nodes.len() {
        id = match &plan.nodes[id] {
            Node::Keywords(keywords) => return Some(&**keywords).filter(|keywords| keywords.values.is_none()),
            Node::Hooks(inner, rules) if !rules.sensitive => *inner,
            Node::Delegated(inner, _) => *inner,
            Node::Union(union) => union.non_null_variant?,
            _ => return None,
        };
    }
    None
}

fn find_field(layout: Layout, key: &str, allowed: RepairSet) -> Option<(Cow<'static, str>, Part)> {
    let Layout::Object(object, get_codec) = layout else { return None };
    let mut flattened = (object.fields.len()..).map_while(get_codec).peekable();
    let names =
        || object.fields.iter().enumerate().flat_map(|(index, field)| field.names().map(move |name| (name, index)));
    let find_alias = || names().find(|(name, _)| *name == key && allowed.contains(RepairRule::Alias));
    let repairs_keys = allowed.contains(RepairRule::KeySpelling) && !object.warn_unknown && flattened.peek().is_none();
    let index = (object.find_field_index(key).or_else(|| Some(find_alias()?.1)))
        .or_else(|| repairs_keys.then(|| find_normalized_match(key, names()))?);
    let Some(index) = index else {
        let allowed = allowed.without(RepairRule::KeySpelling);
        return flattened.find_map(|codec| find_field(resolve_layout(codec.get_layout, &Rules::NONE).0, key, allowed));
    };
    let field = &object.fields[index];
    Some((field.name.into(), Part::Typed(get_codec(index)?, field.rules)))
}

impl Part {
    pub fn from_type<T: Describe>() -> Self {
        Self::Typed(T::get_part_codec(), &Rules::NONE)
    }

    #[cfg(feature = "runtime-schema")]
    pub fn from_plan(plan: &Arc<Plan>) -> Self {
        Self::Planned(plan.clone(), plan.root)
    }

    /// Consumes one value, and passes it to `on_valid` if it is valid.
    #[inline]
    pub fn decode(&self, decoder: &mut Decoder<'_>, on_valid: &mut dyn FnMut(&dyn Encode)) {
        match self {
            Self::Typed(codec, rules) => (codec.decode)(decoder, rules, on_valid),
            Self::Planned(plan, id) => {
                let mut value = None::<OrderedJson>;
                decode_by_node(decoder, plan, *id, &mut value);
                value.inspect(|value| on_valid(value));
            }
        }
    }

    pub fn to_list(&self) -> Option<ListPart> {
        match self {
            Self::Typed(codec, rules) => {
                let (Layout::List { item, is_set, max_length }, rules) = resolve_layout(codec.get_layout, rules) else {
                    return None;
                };
                let item = Self::Typed(item, rules.item_rules());
                Some(ListPart { item, max_length: max_length.min(rules.max_length), is_unique: is_set || rules.unique })
            }
            Self::Planned(plan, id) => {
                let array = &resolve_keywords(plan, *id).filter(|found| found.types.contains(TypeSet::ARRAY))?.array;
                let item = array.prefix_items.is_empty().then(|| Self::Planned(plan.clone(), array.items))?;
                Some(ListPart { item, max_length: array.rules.max_length, is_unique: array.rules.unique })
            }
        }
    }

    pub fn is_object(&self) -> bool {
        match self {
            Self::Typed(codec, rules) => matches!(resolve_layout(codec.get_layout, rules).0, Layout::Object(..)),
            Self::Planned(plan, id) => resolve_keywords(plan, *id).is_some_and(|keywords| {
                keywords.types.contains(TypeSet::OBJECT) && !keywords.object.properties.is_empty()
            }),
        }
    }

    /// Returns the declared name and the part of the member `key`.
    pub fn find_member(&self, key: &str, allowed: RepairSet) -> Option<(Cow<'static, str>, Self)> {
        match self {
            Self::Typed(codec, rules) => find_field(resolve_layout(codec.get_layout, rules).0, key, allowed),
            Self::Planned(plan, id) => {
                let object = &resolve_keywords(plan, *id)?.object;
                let repairs_keys = allowed.contains(RepairRule::KeySpelling)
                    && object.additional == NEVER
                    && object.patterns.is_empty();
                let find_normalized = || repairs_keys.then(|| find_normalized_match(key, object.indexes.iter()))?;
                let property = &object.properties[object.indexes.find(key).or_else(find_normalized)?];
                Some((property.name.to_string().into(), Self::Planned(plan.clone(), property.node)))
            }
        }
    }
}

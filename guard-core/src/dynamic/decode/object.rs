//! Decodes an object by a plan.

use std::borrow::Cow;
use std::collections::HashSet;

use smallvec::SmallVec;

use super::conjunction::decode_all;
use super::pass::{Need, Pass, fill_slot, seek_member};
use super::scalar::decode_child;
use crate::codec::{
    Decoder, Encoder, find_normalized_match, is_misspelling, report_duplicate_key, validate_item_count,
};
use crate::diagnostics::{Change, Code, Description, Label, Phrase, RepairRule, RepairSet, quoting};
use crate::dynamic::plan::{ANY, NEVER, NodeId, ObjectPlan, TypeSet};
use crate::dynamic::tree::JsonTree;
use crate::json::Token;
use crate::rules::Predicate;

/// The keys of one object that have been read.
struct SeenKeys<'a> {
    /// A bit for each declared property: the first 64, and the others.
    first_bits: u64,
    other_bits: Vec<u64>,
    /// The first undeclared keys, which are compared directly, and the others.
    first_keys: SmallVec<[Cow<'a, str>; 8]>,
    other_keys: Option<HashSet<Cow<'a, str>>>,
}

impl<'a> SeenKeys<'a> {
    fn contains(&self, index: usize) -> bool {
        let bits = if index < 64 { self.first_bits } else { self.other_bits.get(index / 64).copied().unwrap_or(0) };
        bits & 1 << (index % 64) != 0
    }

    /// Returns whether the property at `index` is new.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn insert_declared(&mut self, index: usize) -> bool {
        let bits = if index < 64 {
            &mut self.first_bits
        } else {
            self.other_bits.resize(self.other_bits.len().max(index / 64 + 1), 0);
            &mut self.other_bits[index / 64]
        };
        let mask = 1 << (index % 64);
        std::mem::replace(bits, *bits | mask) & mask == 0
    }

    /// Returns whether `key` is new.
    fn insert_undeclared(&mut self, key: Cow<'a, str>) -> bool {
        if self.first_keys.contains(&key) {
            return false;
        }
        if self.first_keys.len() == self.first_keys.inline_size() {
            return self.other_keys.get_or_insert_default().insert(key);
        }
        self.first_keys.push(key);
        true
    }
}

#[inline(never)]
pub(super) fn decode_object<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    object: &ObjectPlan,
    need: Need,
    slot: &mut T,
) -> bool {
    let start = decoder.reader.pos;
    let mut container = decoder.reader.open_container();
    let mut seen = SeenKeys { first_bits: 0, other_bits: Vec::new(), first_keys: SmallVec::new(), other_keys: None };
    let (mut members, mut member_count, mut required_count, mut is_valid) = (Vec::new(), 0, 0, true);
    while decoder.reader.next_member(&mut container) {
        let (member_start, first_entry) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
        let Some(key) = decoder.reader.parse_key() else { break };
        let mut index = object.indexes.find(&key);
        if index.is_none() && decoder.reader.allows(RepairRule::KeySpelling) {
            index = repair_key(pass, decoder, object, &key, start, member_start);
        }
        let property = index.map(|index| &object.properties[index]);
        let name = property.map_or(&*key, |property| &property.name);
        if object.names != ANY {
            is_valid &= validate_name(pass, decoder, object.names, name, member_start);
        }
        let is_new = match index {
            Some(index) => seen.insert_declared(index),
            None => seen.insert_undeclared(key.clone()),
        };
        if decoder.is_null_missing
            && is_new
            && property.is_some_and(|property| !property.is_required && skip_null(pass, decoder, property.node))
        {
            continue;
        }
        member_count += usize::from(is_new);
        required_count += usize::from(is_new && property.is_some_and(|property| property.is_required));
        let (is_stored, mut unstored) = (is_new && need.should_build(decoder), T::default());
        let value = if is_stored { add_member(&mut members, name) } else { &mut unstored };
        let result = match property {
            Some(property) => (property.node != NEVER).then(|| decode_child(pass, decoder, property.node, need, value)),
            None => decode_undeclared(pass, decoder, object, name, need, value),
        };
        is_valid &= result.unwrap_or_else(|| report_unknown_key(decoder, member_start));
        if !is_new {
            is_valid &=
                report_duplicate(pass, decoder, &members, name, Some(unstored).filter(|_| is_valid), member_start);
        }
        if decoder.reader.diagnostics.entry_count() > first_entry {
            label_member(decoder, object, name, property.is_some(), result.is_none(), first_entry);
        }
    }
    let is_complete =
        || !object.properties.is_empty() && (0..object.properties.len()).all(|index| seen.contains(index));
    if container.is_unterminated && !is_complete() {
        decoder.reader.fail_truncated();
    }
    if required_count < object.required_count {
        report_missing_properties(pass, decoder, object, &seen, start);
        is_valid = false;
    }
    decoder.value_start = start;
    // A shorter reply cannot reach the memory limit. The first B-tree node has a capacity of 11 entries.
    if decoder.reader.text.len() > 1 << 20 && member_count > 0 {
        decoder.count_allocation(size_of::<(String, T)>() * member_count.max(11));
    }
    validate_item_count(decoder, member_count, &object.rules)
        && is_valid
        && !decoder.reader.is_halted()
        && fill_slot(slot, T::from_members(members))
}

/// Returns the slot for the value of a new member.
#[cfg_attr(not(debug_assertions), inline(always))]
fn add_member<'m, T: Default>(members: &'m mut Vec<(String, T)>, key: &str) -> &'m mut T {
    if members.capacity() == 0 {
        *members = Vec::with_capacity(16);
    }
    let index = members.len();
    members.push((Box::<str>::from(key).into(), T::default()));
    &mut members[index].1
}

#[inline(never)]
fn validate_name<T: Default>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    name: &str,
    member_start: usize,
) -> bool {
    pass.decode_replacement(decoder, &quoting::quote(name), member_start, RepairSet::STRICT, id).is_some()
}

/// Decodes the value of an undeclared key. Returns `None` if the object does not allow the key.
#[inline(never)]
fn decode_undeclared<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    object: &ObjectPlan,
    name: &str,
    need: Need,
    slot: &mut T,
) -> Option<bool> {
    let mut matching = object.patterns.iter().filter(|(pattern, _)| pattern.accepts_text(name)).map(|(_, id)| *id);
    match (matching.next().unwrap_or(object.additional), matching.next()) {
        (NEVER, _) => None,
        (id, None) => Some(decode_child(pass, decoder, id, need, slot)),
        (first, Some(second)) => {
            let parts: Vec<_> = [first, second].into_iter().chain(matching).collect();
            Some(decode_all(pass, decoder, &parts, need).is_some_and(|value| fill_slot(slot, value)))
        }
    }
}

/// Returns whether the duplicate member was repaired.
#[cold]
fn report_duplicate<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    members: &[(String, T)],
    name: &str,
    value: Option<T>,
    member_start: usize,
) -> bool {
    let first = members.iter().find(|(key, _)| key == name).map(|(_, first)| Encoder::encode_canonical(first));
    pass.charge_repeated_bytes(decoder, members.len() + first.as_ref().map_or(0, String::len));
    report_duplicate_key(
        decoder,
        member_start,
        value.is_some_and(|value| Some(Encoder::encode_canonical(&value)) == first),
    )
}

#[cold]
fn label_member(
    decoder: &mut Decoder<'_>,
    object: &ObjectPlan,
    name: &str,
    is_declared: bool,
    is_unknown: bool,
    first_entry: usize,
) {
    let label = match (is_declared, is_unknown) {
        (true, _) => Label::OwnedField(name.into()),
        (_, false) => Label::key(name),
        _ => Label::undeclared_key(
            name,
            decoder.validation.is_sensitive() && object.indexes.iter().any(|(other, _)| is_misspelling(name, other)),
        ),
    };
    decoder.reader.diagnostics.label_entries_from(first_entry, || label);
}

/// Consumes a null that the dialect writes for an absent property, unless the node accepts null.
fn skip_null<T: Default>(pass: &mut Pass<'_, T>, decoder: &mut Decoder<'_>, id: NodeId) -> bool {
    let is_absent = decoder.reader.peek_token() == Token::Null
        && decoder.reader.peek_word() == "null"
        && !pass.plan.node_types[id].contains(TypeSet::NULL);
    if is_absent {
        decoder.reader.skip_literal();
        pass.coercion_count += 1;
    }
    is_absent
}

/// Returns the index of the property that the undeclared `key` misspells. In an open object, `key` may be valid as
/// it is, so it is repaired only to a required property that is absent.
#[cold]
fn repair_key<T: Default>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    object: &ObjectPlan,
    key: &str,
    object_start: usize,
    member_start: usize,
) -> Option<usize> {
    let index = find_normalized_match(key, object.indexes.iter())?;
    let property = &object.properties[index];
    let is_unknown =
        object.additional == NEVER && !object.patterns.iter().any(|(pattern, _)| pattern.accepts_text(key));
    if !is_unknown {
        let (is_present, end) = decoder.reader.look_ahead(|reader| {
            (reader.pos, reader.depth) = (object_start, reader.depth - 1);
            (!property.is_required || seek_member(reader, &property.name), reader.pos)
        });
        pass.charge_repeated_bytes(decoder, end - object_start);
        if is_present {
            return None;
        }
    }
    pass.coercion_count += 1;
    let change = Change::explicit(quoting::quote(key), quoting::quote(&property.name));
    decoder.reader.record_repair(RepairRule::KeySpelling, member_start, change);
    Some(index)
}

#[cold]
pub(super) fn report_unknown_key(decoder: &mut Decoder<'_>, member_start: usize) -> bool {
    decoder.reader.skip_redacted();
    decoder.report_issue(Code::UnknownField, member_start, Phrase::UnknownField, Description::default());
    false
}

#[cold]
fn report_missing_properties<T: Default>(
    pass: &Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    object: &ObjectPlan,
    seen: &SeenKeys<'_>,
    start: usize,
) {
    for (index, property) in object.properties.iter().enumerate() {
        if property.is_required && !seen.contains(index) {
            let diagnostics = &decoder.reader.diagnostics;
            let is_recorded = !diagnostics.is_suppressed && !decoder.reader.is_halted();
            let expected =
                if is_recorded { pass.plan.describe_expected(property.node) } else { Description::default() };
            let first_entry = diagnostics.entry_count();
            decoder.report_issue(Code::Missing, start, expected, Description::default());
            decoder.reader.diagnostics.label_entries_from(first_entry, || Label::OwnedField(property.name.clone()));
        }
    }
}

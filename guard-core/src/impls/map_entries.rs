//! Decodes the entries of any map.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::codec::{
    Decode, Decoder, Describe, SharedObject, decode_value, report_duplicate_key, skip_owned_member, validate_item_count,
};
use crate::diagnostics::{Label, RepairRule, RepairSet, quoting};
use crate::rules::Rules;

/// The entries after this many are collected first, so that the map can be sized or built at once.
const MAX_DIRECT_ENTRY_COUNT: usize = 16;

/// Common interface of `BTreeMap`, `HashMap`, `IndexMap` and `serde_json::Map`.
pub(super) trait MapStorage<K, V>: Default {
    /// If `key` is a duplicate, keeps its first value and returns `Err` with whether `value` equals it.
    fn insert_entry(&mut self, key: K, value: V) -> Result<(), bool>;
    /// Either moves all `entries` into the map, or leaves them and reserves their capacity.
    fn insert_in_bulk(&mut self, entries: &mut Vec<PendingEntry<K, V>>);
    fn entry_count(&self) -> usize;
}

/// A key, its value and their span.
pub(super) type PendingEntry<K, V> = (K, V, Range<usize>);

#[inline]
pub(super) fn decode_entries<K: Describe, V: Describe, M: MapStorage<K, V>>(
    decoder: &mut Decoder<'_>,
    rules: &Rules,
    shared: Option<&mut SharedObject>,
) -> Option<M> {
    let (start, item_rules) = (decoder.reader.pos, rules.item_rules());
    let mut container = decoder.reader.open_container();
    let (mut map, mut pending_entries, mut failure_count) = (M::default(), Vec::new(), 0);
    while decoder.reader.next_member(&mut container) {
        let (key_start, first_diagnostic) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
        let Some(name) = decoder.reader.parse_key() else { break };
        if let Some(is_valid) =
            shared.as_deref().and_then(|shared| skip_owned_member(shared, decoder, &name, key_start))
        {
            failure_count += usize::from(!is_valid);
        } else if let (Some(key), Some(value)) = (decode_map_key::<K>(decoder, &name, key_start), {
            decoder.reader.eat_space();
            decode_value::<V>(decoder, item_rules)
        }) {
            // The first B-tree node has a capacity of 11 entries.
            decoder.count_allocation(size_of::<(K, V)>() * if map.entry_count() == 0 { 11 } else { 1 });
            if map.entry_count() == MAX_DIRECT_ENTRY_COUNT {
                pending_entries.push((key, value, decoder.span_from(key_start)));
            } else if let Err(is_equal) = map.insert_entry(key, value) {
                failure_count += usize::from(!report_duplicate_key(decoder, key_start, is_equal));
            }
        } else {
            // A truncated entry may still be an equal duplicate once complete.
            failure_count +=
                usize::from(!decoder.reader.is_halted() || !decoder.reader.allows(RepairRule::EqualDuplicate));
        }
        decoder.reader.diagnostics.label_entries_from(first_diagnostic, || Label::key(&name));
    }
    if !pending_entries.is_empty() {
        map.insert_in_bulk(&mut pending_entries);
        for (key, value, span) in pending_entries {
            if let Err(is_equal) = map.insert_entry(key, value) {
                failure_count += usize::from(!report_earlier_duplicate(decoder, span, is_equal));
            }
        }
    }
    // An unterminated map may be missing any number of entries.
    if container.is_unterminated {
        decoder.reader.fail_truncated();
    }
    decoder.value_start = start;
    (validate_item_count(decoder, map.entry_count() + failure_count, rules)
        && failure_count == 0
        && !decoder.reader.is_halted())
    .then_some(map)
}

#[inline]
fn decode_map_key<K: Describe>(decoder: &mut Decoder<'_>, name: &str, key_start: usize) -> Option<K> {
    K::from_key(name).or_else(|| {
        // Only canonical integers are accepted, so that distinct keys cannot collide.
        let is_plain_integer = name.parse::<i128>().is_ok_and(|number| number.to_string() == name);
        let allowed_repairs = if decoder.reader.allows(RepairRule::EnumSpelling) {
            RepairSet::STRICT.with(RepairRule::EnumSpelling)
        } else {
            RepairSet::STRICT
        };
        let mut key = None;
        let mut decode_key = |decoder: &mut Decoder<'_>| {
            key = K::decode(decoder, &Rules::NONE);
            key.is_some()
        };
        if !(is_plain_integer
            && decoder
                .decode_speculatively(|decoder| {
                    decoder.decode_replacement(name, key_start, RepairSet::STRICT, &mut decode_key)
                })
                .result)
        {
            decoder.decode_replacement(&quoting::quote(name), key_start, allowed_repairs, &mut decode_key);
        }
        key
    })
}

/// Reports the member at `span`, which the reader has passed. Returns whether it is repaired.
#[cold]
fn report_earlier_duplicate(decoder: &mut Decoder<'_>, span: Range<usize>, is_equal: bool) -> bool {
    if decoder.reader.diagnostics.reached_issue_limit {
        return false;
    }
    let (pos, halt) = (std::mem::replace(&mut decoder.reader.pos, span.start), decoder.reader.halt.take());
    let name = decoder.reader.suppress_diagnostics(|reader| reader.parse_key()).unwrap_or_default();
    let first_diagnostic = decoder.reader.diagnostics.entry_count();
    decoder.reader.pos = span.end;
    let is_repaired = report_duplicate_key(decoder, span.start, is_equal);
    decoder.reader.diagnostics.label_entries_from(first_diagnostic, || Label::key(&name));
    decoder.reader.rewind(pos);
    decoder.reader.halt = decoder.reader.halt.or(halt);
    is_repaired
}

/// Rebuilds `map` with `entries` in key order, unless they are few or there is a duplicate key.
pub(super) fn insert_sorted<K: Decode + Ord, V>(map: &mut BTreeMap<K, V>, entries: &mut Vec<PendingEntry<K, V>>) {
    if entries.len() < 2 * MAX_DIRECT_ENTRY_COUNT {
        return;
    }
    let keys: Vec<&K> = map.keys().chain(entries.iter().map(|(key, ..)| key)).collect();
    let mut order: Vec<_> = keys.iter().map(|key| key.get_sort_prefix()).zip(0..).collect();
    if sort_distinct(&mut order, &|left, right| keys[left].cmp(keys[right])) {
        let pending = entries.drain(..).map(|(key, value, _)| (key, value));
        let mut slots: Vec<_> = std::mem::take(map).into_iter().chain(pending).map(Some).collect();
        *map = order.into_iter().filter_map(|(_, index)| slots[index].take()).collect();
    }
}

/// Sorts pairs of a prefix and an index, with `compare` on the indices of equal prefixes. Returns whether all differ.
fn sort_distinct(order: &mut [(u128, usize)], compare: &dyn Fn(usize, usize) -> Ordering) -> bool {
    order.sort_unstable_by_key(|(prefix, _)| *prefix);
    order.chunk_by_mut(|left, right| left.0 == right.0).filter(|run| run.len() > 1).all(|run| {
        run.sort_unstable_by(|left, right| compare(left.1, right.1));
        run.is_sorted_by(|left, right| compare(left.1, right.1).is_lt())
    })
}

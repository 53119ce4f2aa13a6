//! Decodes an array by a plan.

use std::collections::HashSet;

use super::pass::{Need, Pass, fill_slot};
use super::scalar::decode_child;
use crate::codec::{Decoder, Encoder, validate_item_count};
use crate::diagnostics::{Code, Description, Label, Phrase};
use crate::dynamic::plan::ArrayPlan;
use crate::dynamic::tree::JsonTree;

/// The strings among this many items are compared directly, which is faster than hashing them.
const DIRECT_COMPARISON_COUNT: usize = 16;

#[inline(never)]
pub(super) fn decode_array<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    array: &ArrayPlan,
    need: Need,
    slot: &mut T,
) -> bool {
    let (start, need) = (decoder.reader.pos, if array.rules.unique { Need::Always } else { need });
    let mut container = decoder.reader.open_container();
    let (mut items, mut hashed_items) = (Vec::new(), None);
    let (mut item_count, mut is_valid) = (0, true);
    while decoder.reader.next_item(&mut container) {
        let (item_start, first_entry) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
        let (id, should_build, mut unused) = (
            array.prefix_items.get(item_count).copied().unwrap_or(array.items),
            need.should_build(decoder),
            T::default(),
        );
        // `with_capacity` is faster than growing an empty `Vec`.
        if should_build && items.capacity() == 0 {
            items = Vec::with_capacity(4);
        }
        items.resize_with(items.len() + usize::from(should_build), T::default);
        let item = items.last_mut().filter(|_| should_build).unwrap_or(&mut unused);
        if !decode_child(pass, decoder, id, need, item) {
            is_valid = false;
            items.pop();
        } else if array.rules.unique && is_last_duplicate(&items, &mut hashed_items) {
            decoder.report_issue(Code::Unique, item_start, Phrase::Unique, Description::default());
            is_valid = false;
        }
        decoder.reader.diagnostics.label_entries_from(first_entry, || Label::Index(item_count));
        item_count += 1;
    }
    decoder.value_start = start;
    validate_item_count(decoder, item_count, &array.rules)
        && is_valid
        && !decoder.reader.is_halted()
        && fill_slot(slot, T::from_items(items))
}

fn is_last_duplicate<T: JsonTree>(items: &[T], hashed_items: &mut Option<HashSet<String>>) -> bool {
    let Some((item, earlier_items)) = items.split_last() else { return false };
    let text = item.as_text();
    text.is_some() && earlier_items.iter().take(DIRECT_COMPARISON_COUNT).any(|other| other.as_text() == text)
        || (text.is_none() || earlier_items.len() >= DIRECT_COMPARISON_COUNT)
            && !hashed_items.get_or_insert_default().insert(Encoder::encode_canonical(item))
}

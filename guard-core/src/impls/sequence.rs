//! Codec implementations for lists, sets and arrays.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};

use crate::codec::kind::List;
use crate::codec::{
    Decode, Decoder, Describe, Describer, Elements, Encode, Encoder, Layout, Validate, Validator, decode_value,
    recover_expected_array, validate_item_count,
};
use crate::diagnostics::{Code, Description, Phrase};
use crate::rules::Rules;
use crate::schema::{SchemaKind, SchemaNode};

const UNIQUE: Rules = Rules::NONE.with_unique(true);

/// Consumes an array and passes each valid item to `insert`, which returns `false` to reject a duplicate.
#[cfg_attr(not(debug_assertions), inline(always))]
fn decode_items<T: Describe>(decoder: &mut Decoder<'_>, rules: &Rules, mut insert: impl FnMut(T) -> bool) -> bool {
    let (start, item_rules) = (decoder.reader.pos, rules.item_rules());
    let mut container = decoder.reader.open_container();
    let (mut item_count, mut is_valid) = (0, true);
    let mut seen_items = rules.unique.then(HashSet::new);
    while decoder.reader.next_item(&mut container) {
        let (item_start, first_diagnostic) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
        let is_new = match &mut seen_items {
            None => decode_value::<T>(decoder, item_rules).map(&mut insert),
            Some(seen_items) => decode_unique_item(decoder, item_rules, seen_items, &mut insert),
        };
        if is_new != Some(true) {
            is_valid = false;
            if is_new.is_some() {
                decoder.report_issue(Code::Unique, item_start, Phrase::Unique, Description::default());
            }
        }
        // Items of up to 32 bytes use at most 16 times their text length. A list's initial capacity is 4.
        if size_of::<T>() > 32 {
            decoder.count_allocation(size_of::<T>() * if item_count == 0 && size_of::<T>() <= 1024 { 4 } else { 1 });
        }
        decoder.reader.diagnostics.label_item_from(first_diagnostic, item_count);
        item_count += 1;
    }
    decoder.value_start = start;
    validate_item_count(decoder, item_count, rules) && is_valid && !decoder.reader.is_halted()
}

#[inline(never)]
fn decode_unique_item<T: Describe>(
    decoder: &mut Decoder<'_>,
    rules: &Rules,
    seen_items: &mut HashSet<String>,
    insert: &mut impl FnMut(T) -> bool,
) -> Option<bool> {
    decode_value(decoder, rules).map(|item| seen_items.insert(Encoder::encode_canonical(&item)) && insert(item))
}

macro_rules! impl_sequence {
    ([$($generics:tt)*] $ty:ty, is_ordered: $is_ordered:expr, type_rules: $type_rules:expr,
     decode: |$decoder:ident, $rules:ident| $decode:expr) => {
        impl<$($generics)*> Encode for $ty {
            fn encode(&self, encoder: &mut Encoder) {
                encoder.open('[');
                if $is_ordered {
                    self.iter().for_each(|item| encoder.write_item(item, &Rules::NONE));
                } else {
                    encoder.write_sorted(self.iter(), |encoder, item| encoder.write_item(item, &Rules::NONE));
                }
                encoder.close(']');
            }
        }

        impl<$($generics)*> Validate for $ty {
            fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
                validator.validate_items(&mut self.iter().map(|item| item as &dyn Validate), rules)
            }

            fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
                self.iter().enumerate().fold(true, |is_valid, (index, item)| {
                    validator.with_index(index, |validator| validator.validate_value(item, &Rules::NONE)) & is_valid
                })
            }
        }

        impl<$($generics)*> Decode for $ty {
            #[inline]
            fn decode($decoder: &mut Decoder<'_>, $rules: &Rules) -> Option<Self> {
                if $decoder.is_at_array() { $decode } else { recover_expected_array($decoder, $rules) }
            }

            fn describe_expected(_: &Rules) -> Description {
                Phrase::Array.into()
            }
        }

        impl<$($generics)*> Describe for $ty {
            type Kind = List<T>;
            const HAS_TEXT_ITEMS: bool = <T::Kind as crate::codec::kind::Kind>::IS_TEXT;
            type Context = T::Context;

            fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
                let item_schema = describer.describe_items(T::describe_schema);
                SchemaNode::from(SchemaKind::List(Box::new(item_schema))).with_rules($type_rules)
            }

            fn get_layout() -> Layout {
                Layout::List { item: T::get_part_codec(), is_set: $type_rules.unique, max_length: $type_rules.max_length }
            }
        }
    };
}

impl_sequence!(
    [T: Describe] Vec<T>, is_ordered: true, type_rules: Rules::NONE,
    decode: |decoder, rules| {
        let mut list = Vec::new();
        let insert = |item| {
            // `with_capacity` is faster than growing an empty `Vec`.
            if list.capacity() == 0 {
                list = Vec::with_capacity(if size_of::<T>() <= 1024 { 4 } else { 1 });
            }
            list.push(item);
            true
        };
        decode_items(decoder, rules, insert).then_some(list)
    }
);
impl_sequence!(
    [T: Describe] VecDeque<T>, is_ordered: true, type_rules: Rules::NONE,
    decode: |decoder, rules| Vec::decode(decoder, rules).map(Self::from)
);
impl_sequence!(
    [T: Describe] Box<[T]>, is_ordered: true, type_rules: Rules::NONE,
    decode: |decoder, rules| Vec::decode(decoder, rules).map(Self::from)
);
impl_sequence!(
    [T: Describe + Ord] BTreeSet<T>, is_ordered: true, type_rules: UNIQUE,
    decode: |decoder, rules| {
        let mut set = Self::new();
        decode_items(decoder, rules, |item| set.insert(item)).then_some(set)
    }
);
impl_sequence!(
    [T: Describe + Eq + Hash, S: BuildHasher + Default + 'static]
    HashSet<T, S>, is_ordered: false, type_rules: UNIQUE,
    decode: |decoder, rules| {
        let mut set = Self::default();
        decode_items(decoder, rules, |item| set.insert(item)).then_some(set)
    }
);
impl_sequence!(
    [T: Describe, const N: usize] [T; N], is_ordered: true,
    type_rules: Rules::NONE.with_min_length(N).with_max_length(N),
    decode: |decoder, rules| {
        let mut elements = Elements::open(decoder);
        let items: [Option<T>; N] = std::array::from_fn(|_| elements.read(decoder, rules.item_rules()));
        if !elements.close(decoder, N) || items.iter().any(Option::is_none) {
            return None;
        }
        let array = items.map(|item| item.expect("all items were checked to be `Some`"));
        decoder.validate(|validator| array.validate_rules(validator, &rules.with_each(&None))).then_some(array)
    }
);
#[cfg(feature = "indexmap")]
impl_sequence!(
    [T: Describe + Eq + Hash, S: BuildHasher + Default + 'static]
    indexmap::IndexSet<T, S>, is_ordered: true, type_rules: UNIQUE,
    decode: |decoder, rules| {
        let mut set = Self::default();
        decode_items(decoder, rules, |item| set.insert(item)).then_some(set)
    }
);

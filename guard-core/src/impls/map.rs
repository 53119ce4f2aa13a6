//! Codec implementations for maps.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use serde_json::Value;

use super::map_entries::{MapStorage, PendingEntry, decode_entries, insert_sorted};
use crate::codec::kind::{ContextRequirement, Map, MapKeyKind};
use crate::codec::{
    Decode, Decoder, Describe, Describer, Encode, Encoder, Keys, SharedObject, Validate, Validator, is_json_equal,
    recover_expected_object,
};
use crate::diagnostics::{Description, Label, Phrase};
use crate::rules::Rules;
use crate::schema::{SchemaKind, SchemaNode};

fn validate_entries<'v, K: Encode + 'v, V: 'v>(
    validator: &mut Validator<'_, '_>,
    entries: impl Iterator<Item = (&'v K, &'v V)>,
    mut validate: impl FnMut(&mut Validator<'_, '_>, &K, &V) -> bool,
) -> bool {
    entries.fold(true, |is_valid, (key, value)| {
        let make_label = || {
            let json = Encoder::encode_json(key);
            Label::key(&serde_json::from_str(&json).unwrap_or(json))
        };
        is_valid & validator.with_label(make_label, |validator| validate(validator, key, value))
    })
}

fn write_entry<K: Describe, V: Describe>(encoder: &mut Encoder, (key, value): (&K, &V)) {
    let start = encoder.output.len();
    key.encode(encoder);
    if !encoder.output.ends_with('"') {
        encoder.output.insert(start, '"');
        encoder.output.push('"');
    }
    encoder.output.push(':');
    encoder.write_item(value, &Rules::NONE);
}

macro_rules! impl_map {
    ([$($generics:tt)*] $ty:ty, $K:ty => $V:ty, is_ordered: $is_ordered:expr,
     entry: $($entry:ident)::+, insert_in_bulk: $insert_in_bulk:expr) => {
        impl<$($generics)*> MapStorage<$K, $V> for $ty {
            #[inline]
            fn insert_entry(&mut self, key: $K, value: $V) -> Result<(), bool> {
                match self.entry(key) {
                    $($entry)::+::Vacant(entry) => _ = entry.insert(value),
                    $($entry)::+::Occupied(entry) => return Err(is_json_equal(entry.get(), &value)),
                }
                Ok(())
            }

            fn insert_in_bulk(&mut self, entries: &mut Vec<PendingEntry<$K, $V>>) {
                let insert_in_bulk: fn(&mut Self, &mut Vec<PendingEntry<$K, $V>>) = $insert_in_bulk;
                insert_in_bulk(self, entries);
            }

            fn entry_count(&self) -> usize {
                self.len()
            }
        }

        impl<$($generics)*> Encode for $ty {
            fn encode(&self, encoder: &mut Encoder) {
                encoder.open('{');
                if $is_ordered && !encoder.is_canonical {
                    self.iter().for_each(|entry| write_entry(encoder, entry));
                } else {
                    encoder.write_sorted(self.iter(), write_entry);
                }
                encoder.close('}');
            }
        }

        impl<$($generics)*> Validate for $ty {
            fn validate_rules(&self, validator: &mut Validator<'_, '_>, rules: &Rules) -> bool {
                validator.validate_count(self.len(), rules)
                    & (rules.each.is_none()
                        || validate_entries(validator, self.iter(), |validator, _, value| {
                            validator.validate_all_rules(value, rules.item_rules())
                        }))
            }

            fn validate_contents(&self, validator: &mut Validator<'_, '_>) -> bool {
                validate_entries(validator, self.iter(), |validator, key, value| {
                    validator.validate_value(key, &Rules::NONE) & validator.validate_value(value, &Rules::NONE)
                })
            }
        }

        impl<$($generics)*> Decode for $ty {
            const KEYS: Keys = Keys::OPEN;

            fn decode(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<Self> {
                if decoder.is_at_object() {
                    decode_entries(decoder, rules, None)
                } else {
                    recover_expected_object(decoder, rules)
                }
            }

            fn decode_members(decoder: &mut Decoder<'_>, shared: Option<&mut SharedObject>) -> Option<Self> {
                decode_entries(decoder, &Rules::NONE, shared)
            }

            fn describe_expected(_: &Rules) -> Description {
                Phrase::Object.into()
            }
        }

        impl<$($generics)*> Describe for $ty {
            type Kind = Map<$V>;
            type Context = <<$V as Describe>::Context as ContextRequirement>::Or<<$K as Describe>::Context>;

            fn describe_schema(describer: &mut Describer<'_>) -> SchemaNode {
                let entry = (describer.describe_items(<$K>::describe_schema), describer.describe_items(<$V>::describe_schema));
                SchemaKind::Object { properties: Vec::new(), additional_properties: Some(Box::new(entry)) }.into()
            }
        }
    };
}

impl_map!(
    [K: Describe<Kind: MapKeyKind> + Ord, V: Describe] BTreeMap<K, V>, K => V, is_ordered: true,
    entry: std::collections::btree_map::Entry, insert_in_bulk: insert_sorted
);
impl_map!(
    [K: Describe<Kind: MapKeyKind> + Eq + Hash, V: Describe, S: BuildHasher + Default + 'static]
    HashMap<K, V, S>, K => V, is_ordered: false,
    entry: std::collections::hash_map::Entry, insert_in_bulk: |map, entries| map.reserve(entries.len())
);
impl_map!(
    [] serde_json::Map<String, Value>, String => Value, is_ordered: false,
    entry: serde_json::map::Entry, insert_in_bulk: |_, _| ()
);
#[cfg(feature = "indexmap")]
impl_map!(
    [K: Describe<Kind: MapKeyKind> + Eq + Hash, V: Describe, S: BuildHasher + Default + 'static]
    indexmap::IndexMap<K, V, S>, K => V, is_ordered: true,
    entry: indexmap::map::Entry, insert_in_bulk: |map, entries| map.reserve(entries.len())
);

//! Decodes an object shared by several types (`flatten` or an internal tag). Each type reads the object in
//! turn and skips the keys of the others. The last type reports the unknown keys.

use super::decoder::{Decode, Decoder};
use super::shared_object::SharedObject;
use super::type_repair::report_duplicate_key;
use super::variant_names::decode_variant_name;
use crate::codec::keys::{Field, matches_normalized};
use crate::diagnostics::RepairRule;

/// Reads the object at `start` again, for a flattened field.
pub fn decode_flattened<T: Decode>(
    shared: &mut SharedObject,
    decoder: &mut Decoder<'_>,
    start: usize,
    is_last: bool,
    is_sensitive: bool,
) -> Option<T> {
    if decoder.reader.is_halted() {
        return None;
    }
    shared.is_last = is_last;
    decoder.reader.pos = start;
    decoder.with_redaction(is_sensitive, |decoder| T::decode_members(decoder, Some(shared)))
}

/// Returns whether the `KeySpelling` repair may map `key` to `name`.
pub(crate) fn can_repair_key(shared: &SharedObject, decoder: &Decoder<'_>, key: &str, name: &str) -> bool {
    decoder.reader.allows(RepairRule::KeySpelling) && !shared.warn_unknown && !shared.keys.has_ambiguous_key(key, name)
}

/// If an earlier type owns `key`, consumes its value and returns whether the member is valid.
pub(crate) fn skip_owned_member(
    shared: &SharedObject,
    decoder: &mut Decoder<'_>,
    key: &str,
    member_start: usize,
) -> Option<bool> {
    let matches_key =
        |name: &str| name == key || matches_normalized(key, name) && can_repair_key(shared, decoder, key, name);
    if let Some(tag) = shared.tags.iter().find(|tag| matches_key(tag.key)) {
        if tag.member.start == member_start {
            decoder.reader.rewind(tag.member.end);
            return Some(true);
        }
        let is_equal = decoder
            .decode_speculatively(|decoder| decode_variant_name(decoder, std::slice::from_ref(tag.variant)))
            .result
            .is_some();
        return Some(report_duplicate_key(decoder, member_start, is_equal));
    }
    shared.earlier_objects.iter().flat_map(|object| object.fields).flat_map(Field::names).any(matches_key).then(|| {
        decoder.reader.skip_redacted();
        true
    })
}

//! Reads the members of an object into the fields of a struct.

use std::mem::ManuallyDrop;
use std::ops::Range;

use super::decoder::{Decode, Decoder};
use super::flatten::{can_repair_key, skip_owned_member};
use super::hooks::decode_value;
use super::missing_field::MissingField;
use super::shared_object::SharedObject;
use super::type_repair::{consume_null, expect_object, report_duplicate_key};
use crate::codec::encode::is_json_equal;
use crate::codec::keys::{Field, Object, find_normalized_match, is_misspelling};
use crate::diagnostics::{Change, Checkpoint, Code, Description, Label, Phrase, RepairRule, quoting};
use crate::json::ContainerState;
use crate::rules::Rules;
use crate::schema::RESULT_KEY;

/// The decoding state of one field. A `take` method consumes every slot. It is not dropped on a panic,
/// because the drop glue would force each value out of registers, which is slower.
pub struct Slot<T>(ManuallyDrop<State<T>>);

enum State<T> {
    Empty,
    /// The value was null, which the dialect uses for an absent field.
    Omitted,
    Failed,
    Full(T),
}

impl<T> Slot<T> {
    pub const EMPTY: Self = Self::new(State::Empty);

    #[cfg_attr(not(debug_assertions), inline(always))]
    const fn new(state: State<T>) -> Self {
        Self(ManuallyDrop::new(state))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_empty(&self) -> bool {
        matches!(*self.0, State::Empty)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn into_state(self) -> State<T> {
        ManuallyDrop::into_inner(self.0)
    }
}

/// Sentinel field index for the end of the object.
pub const END: usize = usize::MAX;

/// A cursor over the members of an object.
pub struct Members<'s> {
    object: &'static Object,
    shared: Option<&'s mut SharedObject>,
    container: ContainerState,
    start: usize,
    /// The byte offset of the current member.
    member_start: usize,
    /// The index of the first diagnostic of the current member, or of the next one once it is labelled.
    first_entry: usize,
    is_valid: bool,
}

impl<'s> Members<'s> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open(decoder: &mut Decoder<'_>, object: &'static Object, mut shared: Option<&'s mut SharedObject>) -> Self {
        if let Some(shared) = &mut shared {
            shared.warn_unknown |= object.warn_unknown;
        }
        Self {
            object,
            shared,
            start: decoder.reader.pos,
            container: decoder.reader.open_container(),
            member_start: 0,
            first_entry: decoder.reader.diagnostics.entry_count(),
            is_valid: true,
        }
    }

    /// Advances to the value of the first member. `key` is the encoded name of field 0, including the colon.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn seek_first_field<const N: usize>(&mut self, decoder: &mut Decoder<'_>, key: &[u8; N]) -> usize {
        if self.consume_key(decoder, b"", key) {
            self.container.mark_started();
            return 0;
        }
        if self.skip_tag(decoder) {
            self.container.mark_started();
            if self.eat_key(decoder, key) {
                return 0;
            }
        }
        self.seek_next_field(decoder)
    }

    /// Fast path: advances to the value of the next member if its key is `key`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_key<const N: usize>(&mut self, decoder: &mut Decoder<'_>, key: &[u8; N]) -> bool {
        self.consume_key(decoder, b",", key)
    }

    /// Fast path: consumes the closing brace if it is next.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_end(&mut self, decoder: &mut Decoder<'_>) -> bool {
        decoder.seek_value_if(|byte| byte != b'\n');
        decoder.reader.eat_closing_brace(&self.container)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn consume_key<const N: usize>(&mut self, decoder: &mut Decoder<'_>, separator: &[u8], key: &[u8; N]) -> bool {
        decoder.reader.eat_key(separator, key).map(|member_start| self.member_start = member_start).is_some()
    }

    /// Consumes the member at the current position if it is a tag, which has been decoded.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn skip_tag(&self, decoder: &mut Decoder<'_>) -> bool {
        let Some(shared) = &self.shared else { return false };
        let tag = shared.tags.iter().find(|tag| tag.member.start == decoder.reader.pos);
        tag.map(|tag| decoder.reader.pos = tag.member.end).is_some()
    }

    /// Advances to the value of the next member that matches a field. Returns the field index, or [`END`].
    #[inline(never)]
    pub fn seek_next_field(&mut self, decoder: &mut Decoder<'_>) -> usize {
        while decoder.reader.next_member(&mut self.container) {
            (self.member_start, self.first_entry) = (decoder.reader.pos, decoder.reader.diagnostics.entry_count());
            if self.skip_tag(decoder) {
                continue;
            }
            if let Some(index) = self.object.eat_field_name(&mut decoder.reader) {
                decoder.reader.eat_space();
                return index;
            }
            if let Some(index) = self.read_irregular_key(decoder) {
                return index;
            }
        }
        END
    }

    /// Consumes a key that is not written as a field's `encoded_name`. Returns the field index, [`END`] after a syntax
    /// error, or `None` after it has consumed the value of an unknown key.
    #[inline(never)]
    fn read_irregular_key(&mut self, decoder: &mut Decoder<'_>) -> Option<usize> {
        let checkpoint = decoder.reader.diagnostics.checkpoint();
        let Some(key) = decoder.reader.parse_key() else { return Some(END) };
        self.object.find_field_index(&key).inspect(|_| decoder.reader.eat_space()).or_else(|| {
            resolve_inexact_key(decoder, self.object, self.shared.as_deref(), &key, self.member_start, checkpoint)
                .map_err(|is_valid| self.is_valid &= is_valid)
                .ok()
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read<T: Decode>(&mut self, decoder: &mut Decoder<'_>, slot: &mut Slot<T>, index: usize, rules: &Rules) {
        if slot.is_empty() {
            *slot = Slot::new(match decode_value(decoder, rules) {
                Some(value) => State::Full(value),
                None => State::Failed,
            });
        } else {
            *slot = read_duplicate(decoder, std::mem::replace(slot, Slot::EMPTY), rules, self.member_start);
        }
        self.finish_member(decoder, index);
    }

    /// Reads a field that has a default. In some dialects, null selects the default.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read_defaulted<T: Decode>(
        &mut self,
        decoder: &mut Decoder<'_>,
        slot: &mut Slot<T>,
        index: usize,
        rules: &Rules,
    ) {
        if decoder.is_null_missing && !T::NULLABLE && slot.is_empty() && consume_null::<T>(decoder, rules) {
            *slot = Slot::new(State::Omitted);
            self.finish_member(decoder, index);
        } else {
            self.read(decoder, slot, index, rules);
        }
    }

    #[inline]
    pub fn read_version(&mut self, decoder: &mut Decoder<'_>, slot: &mut Slot<u64>, version: u64) {
        self.read_with(decoder, slot, 0, |decoder| {
            let (start, checkpoint) = (decoder.seek_value(), decoder.reader.diagnostics.checkpoint());
            let actual = u64::decode(decoder, &Rules::NONE);
            if actual != Some(version) {
                report_version_mismatch(decoder, start, checkpoint, actual, version);
            }
            actual.filter(|actual| *actual == version)
        });
    }

    #[inline]
    pub(crate) fn read_with<T: Decode>(
        &mut self,
        decoder: &mut Decoder<'_>,
        slot: &mut Slot<T>,
        index: usize,
        decode: impl FnOnce(&mut Decoder<'_>) -> Option<T>,
    ) {
        let value = decode(decoder);
        *slot = match std::mem::replace(slot, Slot::EMPTY) {
            first if first.is_empty() => Slot::new(value.map_or(State::Failed, State::Full)),
            first => keep_if_equal(decoder, first, value, self.member_start),
        };
        self.finish_member(decoder, index);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn finish_member(&mut self, decoder: &mut Decoder<'_>, index: usize) {
        if decoder.reader.diagnostics.entry_count() > self.first_entry {
            self.label_diagnostics(decoder, index);
        }
    }

    #[inline(never)]
    fn label_diagnostics(&mut self, decoder: &mut Decoder<'_>, index: usize) {
        decoder.reader.diagnostics.push_field_label(self.first_entry, self.object.fields[index].name);
        self.first_entry = decoder.reader.diagnostics.entry_count();
    }

    /// Returns the byte range of the last member read.
    pub fn span(&self, decoder: &Decoder<'_>) -> Range<usize> {
        decoder.span_from(self.member_start)
    }

    /// Returns the value of the field at `index`. Call it after the end of the object.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take<T: Decode>(&self, decoder: &mut Decoder<'_>, slot: Slot<T>, index: usize, rules: &Rules) -> Option<T> {
        match slot.into_state() {
            State::Full(value) => Some(value),
            State::Failed => None,
            State::Empty | State::Omitted => {
                let is_plain_optional = T::from_missing_field().is_some()
                    && !self.container.is_unterminated
                    && !rules.fast_path().has_hooks;
                if is_plain_optional || self.make_missing_field(index).validate_implicit_fallback::<T>(decoder) {
                    T::from_missing_field()
                } else {
                    None
                }
            }
        }
    }

    #[inline]
    pub fn take_or<T: Decode>(
        &self,
        decoder: &mut Decoder<'_>,
        slot: Slot<T>,
        index: usize,
        default: impl FnOnce() -> T,
    ) -> Option<T> {
        match slot.into_state() {
            State::Full(value) => Some(value),
            State::Failed => None,
            State::Empty | State::Omitted => self.make_missing_field(index).apply_default(decoder, default()),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take_required<T>(
        &self,
        decoder: &mut Decoder<'_>,
        slot: Slot<T>,
        index: usize,
        describe_expected: fn(&Rules) -> Description,
    ) -> Option<T> {
        match slot.into_state() {
            State::Full(value) => return Some(value),
            State::Failed => {}
            State::Empty | State::Omitted => {
                self.make_missing_field(index).validate_fallback(decoder, None, false, false, describe_expected);
            }
        }
        None
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn take_version(&self, decoder: &mut Decoder<'_>, slot: Slot<u64>) -> Option<u64> {
        self.take_required(decoder, slot, 0, Rules::describe_values)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn make_missing_field(&self, index: usize) -> MissingField {
        MissingField {
            field: &self.object.fields[index],
            start: self.start,
            is_unterminated: self.container.is_unterminated,
        }
    }

    /// Finishes the object, and returns whether it was valid apart from its field values.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn close(self, decoder: &Decoder<'_>) -> bool {
        if let Some(shared) = self.shared.filter(|shared| !shared.is_last) {
            shared.earlier_objects.push(self.object);
        }
        self.is_valid && !decoder.reader.is_halted()
    }
}

#[cold]
#[inline(never)]
fn read_duplicate<T: Decode>(decoder: &mut Decoder<'_>, first: Slot<T>, rules: &Rules, member_start: usize) -> Slot<T> {
    let second = decode_value(decoder, rules);
    keep_if_equal(decoder, first, second, member_start)
}

#[cold]
fn keep_if_equal<T: Decode>(
    decoder: &mut Decoder<'_>,
    first: Slot<T>,
    second: Option<T>,
    member_start: usize,
) -> Slot<T> {
    let first = first.into_state();
    let is_equal = matches!((&first, &second), (State::Full(first), Some(second)) if is_json_equal(first, second));
    Slot::new(if report_duplicate_key(decoder, member_start, is_equal) { first } else { State::Failed })
}

/// Resolves a `key` that is not an exact field name to a field index. `member_start` and `checkpoint` precede
/// the key. If no field matches, consumes the value and returns `Err` with whether the object is still valid.
#[cold]
fn resolve_inexact_key(
    decoder: &mut Decoder<'_>,
    object: &Object,
    shared: Option<&SharedObject>,
    key: &str,
    member_start: usize,
    checkpoint: Checkpoint,
) -> Result<usize, bool> {
    let first_entry = checkpoint.entry_count();
    let names =
        || object.fields.iter().enumerate().flat_map(|(index, field)| field.names().map(move |name| (name, index)));
    let alias = names()
        .find(|(name, _)| *name == key && decoder.reader.allows(RepairRule::Alias))
        .map(|(_, index)| (index, RepairRule::Alias));
    // If strict mode tolerates unknown keys, lenient mode must also treat this key as unknown.
    let find_normalized = || {
        let index = (decoder.reader.allows(RepairRule::KeySpelling) && !object.warn_unknown)
            .then(|| find_normalized_match(key, names()))??;
        shared
            .is_none_or(|shared| object.fields[index].names().any(|name| can_repair_key(shared, decoder, key, name)))
            .then_some((index, RepairRule::KeySpelling))
    };
    if let Some((index, rule)) = alias.or_else(find_normalized) {
        decoder.reader.diagnostics.record_repair(rule, member_start..decoder.reader.pos, || {
            Change::explicit(quoting::quote(key), quoting::quote(object.fields[index].name))
        });
        return Ok(index);
    }
    if let Some(shared) = shared {
        decoder.reader.diagnostics.roll_back(checkpoint);
        if !shared.is_last {
            decoder.reader.skip_redacted();
            return Err(true);
        }
        if let Some(is_valid) = skip_owned_member(shared, decoder, key, member_start) {
            decoder.reader.diagnostics.label_entries_from(first_entry, || Label::unknown_key(key));
            return Err(is_valid);
        }
    }
    decoder.reader.skip_redacted();
    let is_warning = object.warn_unknown || shared.is_some_and(|shared| shared.warn_unknown);
    let was_warning = std::mem::replace(&mut decoder.reader.diagnostics.is_warning_mode, is_warning);
    decoder.report_issue(Code::UnknownField, member_start, Phrase::UnknownField, Description::default());
    decoder.reader.diagnostics.is_warning_mode = was_warning;
    let is_misspelled = decoder.validation.is_sensitive() && names().any(|(name, _)| is_misspelling(key, name));
    decoder.reader.diagnostics.label_entries_from(first_entry, || Label::undeclared_key(key, is_misspelled));
    Err(is_warning)
}

/// Consumes `{"result": value}`, the wrapper that a dialect adds to a non-object root.
pub(crate) fn decode_result_member(
    decoder: &mut Decoder<'_>,
    decode: &mut dyn FnMut(&mut Decoder<'_>) -> bool,
) -> bool {
    static OBJECT: Object = Object::new(&[Field::new(RESULT_KEY, "\"result\":", &[], "", &Rules::NONE)], false);
    if expect_object(decoder).is_none() {
        return false;
    }
    let (mut members, mut slot) = (Members::open(decoder, &OBJECT, None), Slot::EMPTY);
    while members.seek_next_field(decoder) != END {
        // The slot stores the offset, so duplicate `result` members never compare equal.
        let offset = decoder.reader.pos;
        members.read_with(decoder, &mut slot, 0, |decoder| decode(decoder).then_some(offset));
    }
    members.take_required(decoder, slot, 0, |_| Phrase::Json.into()).is_some() & members.close(decoder)
}

#[cold]
fn report_version_mismatch(
    decoder: &mut Decoder<'_>,
    start: usize,
    checkpoint: Checkpoint,
    actual: Option<u64>,
    version: u64,
) {
    let expected = Description::verbatim(version.to_string());
    match actual {
        Some(actual) => decoder.report_issue(Code::Version, start, expected, Description::verbatim(actual.to_string())),
        None => decoder.reader.diagnostics.replace_expected(checkpoint, &expected),
    }
}

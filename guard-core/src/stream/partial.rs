//! The part of a value that has arrived, and its typed form.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use super::item::decode_validated;
use crate::codec::{Decode, Describe, Encode, Encoder};
use crate::diagnostics::RepairSet;
use crate::impls::Maybe;
use crate::json::{Limits, Reader};

/// The completed fields and items of a value, as JSON.
#[derive(Clone, Default)]
pub(crate) struct PartialText {
    pub(super) json: String,
    /// The JSON with the fields that serde attributes skip.
    pub(super) full_json: String,
    /// The offsets in `full_json` of the containers that lack a member, in ascending order.
    pub(super) incomplete_offsets: Vec<usize>,
}

/// The fields and items of a `T` that have arrived. Each has passed its rules and checks. `Debug` omits them.
pub struct Partial<T> {
    text: Box<PartialText>,
    marker: PhantomData<fn() -> T>,
}

impl<T> Partial<T> {
    pub(super) fn new(text: Box<PartialText>) -> Self {
        Self { text, marker: PhantomData }
    }

    /// Returns the value as JSON, without the fields that have not arrived.
    pub fn json(&self) -> &str {
        &self.text.json
    }

    /// Returns the typed value. For a struct `T` with `#[llm(partial)]`, that is a `PartialT`.
    pub fn value(&self) -> T::Partial
    where
        T: HasPartial,
    {
        T::read_partial(&PartialReader::new(&self.text, 0))
    }
}

impl<T> Clone for Partial<T> {
    fn clone(&self) -> Self {
        Self::new(self.text.clone())
    }
}

impl<T> fmt::Debug for Partial<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Partial").field("bytes", &self.text.json.len()).finish()
    }
}

/// A type with a form in which any field may be missing. `#[llm(partial)]` implements it for a struct.
#[diagnostic::on_unimplemented(message = "`{Self}` has no partial form", note = "add `#[llm(partial)]` to the struct")]
pub trait HasPartial {
    /// The value while it arrives.
    type Partial;

    #[doc(hidden)]
    fn read_partial(reader: &PartialReader<'_>) -> Self::Partial;
}

/// One container of a partial value.
pub struct PartialReader<'a> {
    text: &'a PartialText,
    start: usize,
    /// The key of each member, and the offset of its value.
    members: Vec<(Cow<'a, str>, usize)>,
}

impl<'a> PartialReader<'a> {
    fn new(text: &'a PartialText, start: usize) -> Self {
        let (mut reader, mut members) =
            (Reader::new(&text.full_json, start, Limits::DEFAULT, RepairSet::STRICT), vec![]);
        if reader.peek() == b'{' {
            let mut container = reader.open_container();
            while reader.next_member(&mut container)
                && let Some(key) = reader.parse_key()
            {
                members.push((key, reader.pos));
                reader.skip_value();
            }
        }
        Self { text, start, members }
    }

    /// Returns the offset and the first byte of the value of the member `name`.
    fn find_member(&self, name: &str) -> Option<(usize, u8)> {
        let (_, offset) = self.members.iter().find(|(key, _)| key == name)?;
        Some((*offset, *self.text.full_json.as_bytes().get(*offset)?))
    }

    /// Returns the member `name`, unless it is an incomplete object.
    pub fn read_complete_member<T: Decode>(&self, name: &str) -> Option<T> {
        let (offset, first_byte) = self.find_member(name)?;
        let is_incomplete = first_byte == b'{' && self.text.incomplete_offsets.binary_search(&offset).is_ok();
        (!is_incomplete).then(|| decode_validated(&self.text.full_json, offset).ok())?
    }

    /// Returns the partial form of the member `name`, unless it is null.
    pub fn read_partial_member<T: HasPartial>(&self, name: &str) -> Option<T::Partial> {
        let (offset, _) = self.find_member(name).filter(|(_, first_byte)| *first_byte != b'n')?;
        Some(T::read_partial(&Self::new(self.text, offset)))
    }

    fn decode_container<T: Decode + Default>(&self) -> T {
        decode_validated(&self.text.full_json, self.start).unwrap_or_default()
    }
}

/// Adds a field to the `Debug` output of a partial struct, as JSON, since its type need not implement `Debug`.
pub fn format_partial_field(output: &mut fmt::DebugStruct<'_, '_>, name: &str, value: &dyn Encode) {
    output.field(name, &format_args!("{}", Encoder::encode_json(value)));
}

impl<T: Describe> HasPartial for Vec<T> {
    type Partial = Self;

    fn read_partial(reader: &PartialReader<'_>) -> Self {
        reader.decode_container()
    }
}

impl HasPartial for serde_json::Value {
    type Partial = Self;

    fn read_partial(reader: &PartialReader<'_>) -> Self {
        reader.decode_container()
    }
}

impl<T: HasPartial> HasPartial for Option<T> {
    type Partial = T::Partial;

    fn read_partial(reader: &PartialReader<'_>) -> T::Partial {
        T::read_partial(reader)
    }
}

impl<T: HasPartial> HasPartial for Box<T> {
    type Partial = Box<T::Partial>;

    fn read_partial(reader: &PartialReader<'_>) -> Self::Partial {
        Box::new(T::read_partial(reader))
    }
}

impl<T: HasPartial> HasPartial for Maybe<T> {
    type Partial = Option<T::Partial>;

    fn read_partial(reader: &PartialReader<'_>) -> Self::Partial {
        reader.read_partial_member::<T>("answer")
    }
}

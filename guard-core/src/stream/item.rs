//! A valid item of a list in a streamed reply.

use std::fmt;

use crate::codec::{Decode, Decoder, Describe, Encode, Encoder};
use crate::diagnostics::{Path, Rejection, Segment, Wording};
use crate::rules::Rules;

/// The JSON of a valid value.
#[derive(Clone)]
pub(super) struct EncodedValue {
    pub json: String,
    /// The JSON with the fields that serde attributes skip, if it differs.
    pub full_json: Option<String>,
}

impl EncodedValue {
    #[inline]
    pub fn new(value: &dyn Encode, capacity: usize) -> Self {
        let mut encoder = Encoder::with_capacity(capacity);
        value.encode(&mut encoder);
        if encoder.output.capacity() > 4 * encoder.output.len() + 32 {
            encoder.output.shrink_to_fit();
        }
        let full_json = encoder.needs_round_trip_check.then(|| Encoder::encode_all_fields(value));
        Self { json: encoder.output, full_json }
    }

    pub fn get_full_json(&self) -> &str {
        self.full_json.as_ref().unwrap_or(&self.json)
    }
}

/// Decodes the value at `start` of `json`, which has passed its checks and facts.
pub(super) fn decode_validated<T: Decode>(json: &str, start: usize) -> Result<T, Rejection> {
    let mut decoder = Decoder::strict(json, None);
    (decoder.reader.pos, decoder.validation.skips_checks) = (start, true);
    T::decode(&mut decoder, &Rules::NONE)
        .ok_or_else(|| Rejection::new(decoder.reader.diagnostics.finish(json, false), Wording::english()))
}

/// An item of a list that has passed its rules and checks. `Debug` shows only its path.
#[derive(Clone)]
pub struct ListItem {
    pub(super) list_path: Path,
    pub(super) index: usize,
    pub(super) value: EncodedValue,
}

impl ListItem {
    /// Returns the item's path, such as `items[3]`.
    pub fn path(&self) -> Path {
        self.list_path.join(Segment::Index(self.index))
    }

    /// Returns the path of the list, such as `items`.
    pub fn list_path(&self) -> &Path {
        &self.list_path
    }

    /// Returns the item's index in the reply's list.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Returns the item as JSON, after any repairs.
    pub fn json(&self) -> &str {
        &self.value.json
    }

    /// Returns the item as a `T`.
    ///
    /// # Errors
    /// The item does not fit `T`.
    pub fn value<T: Describe>(&self) -> Result<T, Rejection> {
        decode_validated(self.value.get_full_json(), 0)
    }
}

impl fmt::Debug for ListItem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ListItem").field("path", &self.path()).finish_non_exhaustive()
    }
}

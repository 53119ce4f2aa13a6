//! The structure of a type, by which a stream decodes its parts one at a time.

use super::decode::{Decode, Decoder, decode_value};
use super::encode::Encode;
use super::keys::Object;
use crate::rules::Rules;

/// Consumes one value, and passes it to the callback if it is valid.
pub type PartDecoder = fn(&mut Decoder<'_>, &Rules, &mut dyn FnMut(&dyn Encode));

/// The type-erased decoder and layout of a field or an item.
#[derive(Clone, Copy)]
pub struct PartCodec {
    pub decode: PartDecoder,
    pub get_layout: fn() -> Layout,
}

impl PartCodec {
    pub(crate) fn new<T: Decode>(get_layout: fn() -> Layout) -> Self {
        let decode: PartDecoder = |decoder, rules, on_valid| {
            if let Some(value) = decode_value::<T>(decoder, rules) {
                on_valid(&value);
            }
        };
        Self { decode, get_layout }
    }
}

pub enum Layout {
    /// The value is decoded only as a whole.
    Opaque,
    List {
        item: PartCodec,
        is_set: bool,
        max_length: usize,
    },
    /// The function returns the codec of each field by its index, and then that of each flattened type. It returns
    /// `None` for a field that is not serialized, and past the end.
    Object(&'static Object, fn(usize) -> Option<PartCodec>),
    /// The inner type's layout, and the rules of the newtype.
    Newtype(fn() -> Layout, &'static Rules),
}

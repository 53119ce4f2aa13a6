//! The state of an object whose members belong to several types.

use std::ops::Range;

use smallvec::SmallVec;

use crate::codec::keys::{Keys, Object};
use crate::codec::variants::VariantMetadata;

/// State shared by the types that decode the same object.
pub struct SharedObject {
    pub(super) keys: &'static Keys,
    /// The fields of the types that have already decoded the object.
    pub(crate) earlier_objects: SmallVec<[&'static Object; 2]>,
    pub(crate) tags: SmallVec<[Tag; 1]>,
    /// The current type is the last to decode the object, so it reports unknown keys.
    pub(crate) is_last: bool,
    pub(crate) warn_unknown: bool,
}

/// A decoded internal tag.
pub(crate) struct Tag {
    pub key: &'static str,
    pub member: Range<usize>,
    pub variant: &'static VariantMetadata,
}

impl SharedObject {
    #[inline]
    pub fn new(keys: &'static Keys) -> Self {
        Self { keys, earlier_objects: SmallVec::new(), tags: SmallVec::new(), is_last: true, warn_unknown: false }
    }

    /// Clears `is_last` because more types follow, and returns its previous value.
    pub fn take_is_last(&mut self) -> bool {
        std::mem::take(&mut self.is_last)
    }
}

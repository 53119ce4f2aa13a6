//! The state of one pass of a plan over a value.

use crate::codec::Decoder;
use crate::diagnostics::{Code, Issue, Phrase, RepairRule, RepairSet};
use crate::dynamic::plan::{NodeId, Plan};
use crate::json::{Halt, Reader};

/// Whether the caller uses the decoded value. If not, a placeholder is returned, which saves allocations.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Never,
    /// Only while the reply has no issue.
    IfValid,
    Always,
}

impl Need {
    #[inline]
    pub fn should_build(self, decoder: &Decoder<'_>) -> bool {
        self == Self::IfValid && decoder.reader.diagnostics.issue_count == 0
            || self == Self::Always
            || decoder.reader.allows(RepairRule::EqualDuplicate)
    }
}

pub(super) struct Pass<'p, T> {
    pub plan: &'p Plan,
    /// The entry point for any node, through which containers and applicators recurse. It writes to a slot that
    /// holds null, because returning a value through each level costs as much as parsing it.
    pub decode_node: fn(&mut Self, &mut Decoder<'_>, NodeId, Need, &mut T) -> bool,
    /// The number of repairs so far that may have changed a value, not only its syntax.
    pub coercion_count: usize,
    /// The number of enclosing nodes that apply other nodes to the same value.
    pub applicator_depth: usize,
    /// The number of bytes that may still be read a second time.
    pub repeat_budget: usize,
}

impl<T: Default> Pass<'_, T> {
    #[inline]
    pub fn decode(&mut self, decoder: &mut Decoder<'_>, id: NodeId, need: Need) -> Option<T> {
        let mut value = T::default();
        (self.decode_node)(self, decoder, id, need, &mut value).then_some(value)
    }

    /// Decodes `text` in place of the bytes from `start` to the current position.
    pub fn decode_replacement(
        &mut self,
        decoder: &mut Decoder<'_>,
        text: &str,
        start: usize,
        allowed: RepairSet,
        id: NodeId,
    ) -> Option<T> {
        let mut value = None;
        let is_valid = decoder.decode_replacement(text, start, allowed, &mut |decoder| {
            value = self.decode(decoder, id, Need::Always);
            value.is_some()
        });
        value.filter(|_| is_valid)
    }

    /// Charges a repeated read of `byte_count` bytes, and halts the reader if the budget is exhausted.
    pub fn charge_repeated_bytes(&mut self, decoder: &mut Decoder<'_>, byte_count: usize) {
        self.repeat_budget = self.repeat_budget.saturating_sub(byte_count);
        if self.repeat_budget == 0 {
            fail_too_complex(decoder);
        }
    }
}

#[cold]
pub(super) fn fail_too_complex(decoder: &mut Decoder<'_>) {
    let position = decoder.reader.pos;
    decoder.reader.fail(Halt::Limit, Issue::new(Code::TooLarge, position..position, Phrase::LessNesting));
}

/// Advances from the start of an object to the value of its member `name`. Returns whether there is one.
pub(super) fn seek_member(reader: &mut Reader<'_>, name: &str) -> bool {
    let mut container = reader.open_container();
    while reader.next_member(&mut container) {
        match reader.parse_key() {
            Some(key) if key == name => return true,
            Some(_) => reader.skip_redacted(),
            None => break,
        }
    }
    false
}

/// Writes `value` to a `slot` that holds null, which needs no drop. Returns true.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn fill_slot<T>(slot: &mut T, value: T) -> bool {
    std::mem::forget(std::mem::replace(slot, value));
    true
}

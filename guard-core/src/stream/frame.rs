//! An open container of a streamed reply.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::diagnostics::Path;
use crate::dynamic::{ListPart, Part};
use crate::json::{ContainerState, Reader};
use crate::schema::RESULT_KEY;

pub(super) struct Frame {
    pub container: ContainerState,
    pub start: usize,
    pub path: Path,
    pub part: Part,
    pub kind: FrameKind,
    /// The number of completed members or items.
    pub child_count: usize,
    /// The names of the members so far, or the canonical JSON of the items of a unique list.
    pub seen_keys: HashSet<Cow<'static, str>>,
}

pub(super) enum FrameKind {
    Object,
    List(ListPart),
    /// The object in which a dialect wraps the root.
    Wrapper,
}

/// The next element at the reader's position, inside a container or at the root.
pub(super) enum Child {
    End,
    Item,
    /// A field with its declared name, or the root.
    Field(Option<Cow<'static, str>>, Part),
    /// A member that is undeclared, repeated or never serialized.
    Skipped,
}

impl Frame {
    /// Advances `reader` and `container`, a copy of the frame's own, to the next child.
    #[inline]
    pub fn seek_child(&self, reader: &mut Reader<'_>, container: &mut ContainerState) -> Child {
        if matches!(self.kind, FrameKind::List(_)) {
            return if reader.next_item(container) { Child::Item } else { Child::End };
        }
        let Some(key) = reader.next_member(container).then(|| reader.parse_key()).flatten() else { return Child::End };
        match self.kind {
            FrameKind::Wrapper if key == RESULT_KEY && self.child_count == 0 => Child::Field(None, self.part.clone()),
            FrameKind::Wrapper => Child::Skipped,
            _ => (self.part.find_member(&key, reader.allowed).filter(|(name, _)| !self.seen_keys.contains(name)))
                .map_or(Child::Skipped, |(name, part)| Child::Field(Some(name), part)),
        }
    }
}

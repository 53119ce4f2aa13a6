//! The events of a streamed reply.

use super::item::ListItem;
use super::partial::{Partial, PartialText};

/// An event of a reply for a `T`, whose result is an `R`. Everything before [`Done`](Self::Done) is provisional.
#[derive(Debug)]
pub enum Event<T, R> {
    /// The value so far. It extends the one before.
    Partial(Partial<T>),
    /// An item of a list has closed, and is valid.
    Item(ListItem),
    /// The events so far are withdrawn.
    Retry,
    /// The last event.
    Done(Box<R>),
}

/// An event other than `Done`, without its types.
pub(crate) enum Update {
    Partial(Box<PartialText>),
    Item(ListItem),
    Retry,
}

impl<T, R> Event<T, R> {
    #[inline]
    pub(crate) fn from_update(update: Update) -> Self {
        match update {
            Update::Partial(text) => Self::Partial(Partial::new(text)),
            Update::Item(item) => Self::Item(item),
            Update::Retry => Self::Retry,
        }
    }
}

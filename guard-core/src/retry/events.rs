//! The events of a request, as a stream, an iterator or a callback.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};

use super::ask::Ask;
use super::outcome::Outcome;
use crate::contract::LlmOutput;
use crate::model::{AsyncModel, Model};
use crate::stream::{Event, Update};

/// An event of a request. `Retry` precedes each further attempt.
pub type AskEvent<T> = Event<T, Outcome<T>>;

/// The events of a request. Dropping it cancels the request.
///
/// It is a `futures_core::Stream` with the feature `futures`, which `http` enables. A `for` loop over it blocks.
#[must_use = "no call is made until the events are read"]
pub struct Events<'a, T> {
    /// `None` once the request has ended.
    request: Option<Pin<Box<dyn Future<Output = Outcome<T>> + Send + 'a>>>,
    updates: Arc<Mutex<VecDeque<Update>>>,
    outcome: Option<Box<Outcome<T>>>,
}

impl<'a, T: LlmOutput> Ask<'a, T> {
    /// Runs the retry loop as its events are read. An [`HttpModel`](crate::providers::HttpModel) streams the reply
    /// unless it was told not to.
    pub fn events(self, model: impl AsyncModel + Send + 'a) -> Events<'a, T>
    where
        T: Send,
    {
        let updates = Arc::<Mutex<VecDeque<Update>>>::default();
        let queue = updates.clone();
        let request = async move {
            let mut on_update = |update| queue.lock().unwrap_or_else(PoisonError::into_inner).push_back(update);
            self.start_with_listener(model.info(), &mut on_update).run_async(&model).await
        };
        Events { request: Some(Box::pin(request)), updates, outcome: None }
    }

    /// Like [`run`](Self::run), but passes each event to `on_event`. The last has the outcome.
    pub fn run_with_events(self, model: &mut (impl Model + ?Sized), mut on_event: impl FnMut(AskEvent<T>) + Send) {
        let outcome =
            self.start_with_listener(model.info(), &mut |update| on_event(Event::from_update(update))).run(model);
        on_event(Event::Done(Box::new(outcome)));
    }
}

impl<T> Events<'_, T> {
    /// Returns the next event, or `None` after `Done`.
    pub async fn next_event(&mut self) -> Option<AskEvent<T>> {
        std::future::poll_fn(|context| self.poll_event(context)).await
    }

    fn pop_event(&mut self) -> Option<AskEvent<T>> {
        let update = self.updates.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
        update.map(Event::from_update).or_else(|| self.outcome.take().map(Event::Done))
    }

    fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Option<AskEvent<T>>> {
        if let Some(event) = self.pop_event() {
            return Poll::Ready(Some(event));
        }
        let Some(request) = &mut self.request else { return Poll::Ready(None) };
        if let Poll::Ready(outcome) = request.as_mut().poll(context) {
            (self.request, self.outcome) = (None, Some(Box::new(outcome)));
        }
        self.pop_event().map_or(Poll::Pending, |event| Poll::Ready(Some(event)))
    }
}

#[cfg(feature = "futures")]
impl<T> futures_core::Stream for Events<'_, T> {
    type Item = AskEvent<T>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<AskEvent<T>>> {
        self.get_mut().poll_event(context)
    }
}

impl<T> fmt::Debug for Events<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}

/// The [`Events`] of a request, each of which blocks the current thread until it arrives.
#[derive(Debug)]
pub struct BlockingEvents<'a, T>(Events<'a, T>);

impl<T> Iterator for BlockingEvents<'_, T> {
    type Item = AskEvent<T>;

    fn next(&mut self) -> Option<AskEvent<T>> {
        self.0.pop_event().or_else(|| pollster::block_on(self.0.next_event()))
    }
}

impl<'a, T> IntoIterator for Events<'a, T> {
    type Item = AskEvent<T>;
    type IntoIter = BlockingEvents<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        BlockingEvents(self)
    }
}

//! The `Model` and `AsyncModel` traits.

use std::ops::ControlFlow;

use super::call::{Call, IntoReply, Reply};
use super::error::ModelError;
use super::info::{ModelInfo, describe_closure, describe_instance};

/// Receives the chunks of a streamed reply.
pub trait Sink: Send {
    /// Appends `chunk`. On `Break`, the model should cancel the request and return the text received so far.
    fn push(&mut self, chunk: &str) -> ControlFlow<()>;
}

/// A sink that discards every chunk.
pub(crate) struct DiscardSink;

impl Sink for DiscardSink {
    fn push(&mut self, _: &str) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// A blocking model. Implemented for any `FnMut(&Call)` that returns an [`IntoReply`].
pub trait Model {
    /// Performs one call. A streaming model passes each chunk to `sink`, and still returns the complete reply.
    ///
    /// # Errors
    /// Returns [`ModelError`] if the call fails or its stream is interrupted.
    fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError>;

    /// Returns the model's name and dialect.
    fn info(&self) -> ModelInfo {
        describe_instance(self)
    }
}

impl<R: IntoReply, F: FnMut(&Call) -> R> Model for F {
    fn call(&mut self, call: &Call, _: &mut dyn Sink) -> Result<Reply, ModelError> {
        self(call).into_reply()
    }

    fn info(&self) -> ModelInfo {
        describe_closure(self, (<Self as Model>::call as *const ()).addr())
    }
}

/// An async model. Implemented for any `Fn(Call)` whose future resolves to an [`IntoReply`].
pub trait AsyncModel: Sync {
    /// Async equivalent of [`Model::call`]. The future is dropped after [`Call::timeout`].
    fn call(&self, call: &Call, sink: &mut dyn Sink) -> impl Future<Output = Result<Reply, ModelError>> + Send;

    /// Returns the model's name and dialect.
    fn info(&self) -> ModelInfo {
        describe_instance(self)
    }
}

impl<Fut: Future<Output: IntoReply> + Send, F: Fn(Call) -> Fut + Sync> AsyncModel for F {
    async fn call(&self, call: &Call, _: &mut dyn Sink) -> Result<Reply, ModelError> {
        self(call.clone()).await.into_reply()
    }

    fn info(&self) -> ModelInfo {
        describe_closure(self, (<Self as AsyncModel>::call as *const ()).addr())
    }
}

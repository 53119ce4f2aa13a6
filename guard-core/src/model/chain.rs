//! A sequence of models, each of which takes over when the one before it fails.

use super::call::{Call, Reply};
use super::client::{AsyncModel, Model, Sink};
use super::error::ModelError;
use super::info::ModelInfo;

/// Models that the retry loop tries in order, under one deadline, token budget and audit record. The next model takes
/// over after an outage or invalid replies, but never after a refusal, or a check that stops or fails.
///
/// ```
/// use llm_output::{Call, Chain, Guard, LlmOutput, ModelError};
/// # #[derive(Debug, LlmOutput)]
/// # struct Rating {
/// #     stars: u8,
/// # }
///
/// let first = |_: &Call| Err::<String, _>(ModelError::from_status(503));
/// let mut chain = Chain::new(first, |_: &Call| r#"{"stars": 5}"#);
/// let outcome = Guard::new().max_attempts(1).ask(&Rating::contract(), "Wonderful!").run(&mut chain);
/// assert_eq!(outcome.audit.attempts[1].model_index, 1);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Chain<A, B> {
    first: A,
    rest: B,
}

impl<A, B> Chain<A, B> {
    /// Creates a chain of two models.
    pub fn new(first: A, second: B) -> Self {
        Self { first, rest: second }
    }

    /// Appends a model.
    pub fn then<C>(self, next: C) -> Chain<Self, C> {
        Chain::new(self, next)
    }
}

/// Returns `call` as the models after `first` receive it, or `None` if it is for `first`.
fn to_later_call(call: &Call, first: &ModelInfo) -> Option<Call> {
    let model_index = call.model_index.checked_sub(first.count_models())?;
    Some(Call { model_index, ..call.clone() })
}

fn join_info(mut first: ModelInfo, rest: ModelInfo) -> ModelInfo {
    first.next_models.extend(rest.into_models());
    first
}

impl<A: Model, B: Model> Model for Chain<A, B> {
    fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        match to_later_call(call, &self.first.info()) {
            Some(call) => self.rest.call(&call, sink),
            None => self.first.call(call, sink),
        }
    }

    fn info(&self) -> ModelInfo {
        join_info(self.first.info(), self.rest.info())
    }
}

impl<A: AsyncModel, B: AsyncModel> AsyncModel for Chain<A, B> {
    async fn call(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        match to_later_call(call, &self.first.info()) {
            Some(call) => self.rest.call(&call, sink).await,
            None => self.first.call(call, sink).await,
        }
    }

    fn info(&self) -> ModelInfo {
        join_info(self.first.info(), self.rest.info())
    }
}

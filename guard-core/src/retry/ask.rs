//! The `Ask` request builder.

use std::borrow::Cow;
use std::fmt;

use super::config::Guard;
use super::driver::{Driver, Listener, ProgressCallback};
use super::fallback::Fallback;
use super::outcome::Outcome;
use super::session::{Session, SessionParams, ToolSource};
use super::state::RetryState;
use crate::codec::kind::Supplied;
use crate::contract::{Contract, LlmOutput, StreamProgress};
use crate::diagnostics::IntoFaults;
use crate::model::{AsyncModel, Model, ModelInfo, Request};
use crate::stream::Update;

/// A request that is ready to run. Created by [`Guard::ask`].
#[must_use = "no call is made until `run` or `run_async` is called"]
pub struct Ask<'a, T> {
    params: SessionParams<'a, T>,
    on_progress: Option<ProgressCallback<'a>>,
    has_partial_events: bool,
}

impl<T> fmt::Debug for Ask<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ask").field("request", &self.params.request).finish_non_exhaustive()
    }
}

impl Guard {
    /// Creates a request for a `T` that satisfies `contract`.
    pub fn ask<'a, T: LlmOutput, S: Supplied>(
        &'a self,
        contract: &Contract<'a, T, S>,
        request: impl Into<Request>,
    ) -> Ask<'a, T> {
        Ask::new(Cow::Borrowed(self), contract.to_ready(), request.into())
    }

    /// Like [`ask`](Self::ask), but owns the guard, so that a handler can return the request's events.
    pub fn into_ask<'a, T: LlmOutput, S: Supplied>(
        self,
        contract: &Contract<'a, T, S>,
        request: impl Into<Request>,
    ) -> Ask<'a, T> {
        Ask::new(Cow::Owned(self), contract.to_ready(), request.into())
    }
}

/// A request suspended between two attempts.
#[cfg(feature = "batch")]
pub(crate) struct Paused {
    pub retry_state: RetryState,
    pub wait: std::time::Duration,
    /// Whether another model of a chain can take over from the current one.
    pub has_next_model: bool,
}

impl<'a, T: LlmOutput> Ask<'a, T> {
    fn new(guard: Cow<'a, Guard>, contract: Contract<'a, T>, request: Request) -> Self {
        let params = SessionParams {
            guard,
            contract,
            request,
            fallback: Fallback::error(),
            checks: Vec::new(),
            tool_source: None,
        };
        Self { params, on_progress: None, has_partial_events: true }
    }

    /// Sets the fallback used if no reply is accepted.
    pub fn fallback(mut self, fallback: Fallback<'a, T>) -> Self {
        self.params.fallback = fallback;
        self
    }

    /// Adds an async check, such as a database lookup. It runs on any value that passed the contract, including
    /// a fallback value. The future cannot borrow the value, so clone the data it needs.
    pub fn check<Fut>(mut self, check: impl Fn(&T) -> Fut + Send + Sync + 'a) -> Self
    where
        Fut: Future<Output: IntoFaults> + Send + 'a,
    {
        self.params.checks.push(Box::new(move |value| {
            let pending = check(value);
            Box::pin(async move { pending.await.into_faults() })
        }));
        self
    }

    /// Adds a synchronous check, which may borrow the value.
    pub fn check_now<R: IntoFaults>(self, check: impl Fn(&T) -> R + Send + Sync + 'a) -> Self {
        self.check(move |value| std::future::ready(check(value).into_faults()))
    }

    /// Calls `callback` for each chunk of a streamed reply.
    pub fn on_progress(mut self, callback: impl FnMut(StreamProgress) + Send + 'a) -> Self {
        self.on_progress = Some(Box::new(callback));
        self
    }

    /// Sets whether [`events`](Self::events) include partial values. On by default.
    pub fn partial_events(self, has_partial_events: bool) -> Self {
        Self { has_partial_events, ..self }
    }

    /// Returns the state machine, for a custom driver. It runs the registered checks in [`Session::checked`].
    /// It receives no stream chunks, so it reports no progress.
    pub fn into_session(self, model: ModelInfo) -> Session<'a, T> {
        Session::new(self.params, model, RetryState::default())
    }

    /// `request_id` and `retry_state` are those of a paused loop, if it is resumed.
    pub(crate) fn start_with_tools(
        mut self,
        model: ModelInfo,
        tool_source: ToolSource<'a>,
        request_id: Option<String>,
        retry_state: RetryState,
    ) -> Session<'a, T> {
        (self.params.tool_source, self.params.request.id) = (Some(tool_source), request_id.or(self.params.request.id));
        Session::new(self.params, model, retry_state)
    }

    fn start(self, model: ModelInfo, retry_state: RetryState) -> Driver<'a, 'a, T> {
        Driver::new(Session::new(self.params, model, retry_state), self.on_progress, None)
    }

    pub(super) fn start_with_listener<'l>(
        self,
        model: ModelInfo,
        on_update: &'l mut (dyn FnMut(Update) + Send),
    ) -> Driver<'a, 'l, T> {
        let listener = Listener { on_update, has_partials: self.has_partial_events };
        Driver::new(Session::new(self.params, model, RetryState::default()), self.on_progress, Some(listener))
    }

    /// Runs the retry loop, blocking the current thread.
    pub fn run(self, model: &mut (impl Model + ?Sized)) -> Outcome<T> {
        self.start(model.info(), RetryState::default()).run(model)
    }

    /// Runs the retry loop on any async runtime. Dropping the future cancels the request.
    pub async fn run_async(self, model: &impl AsyncModel) -> Outcome<T> {
        self.start(model.info(), RetryState::default()).run_async(model).await
    }

    /// Performs at most one call. Returns `Paused` with the retry delay if another attempt is needed.
    #[cfg(feature = "batch")]
    pub(crate) async fn run_one_attempt(
        self,
        model: &impl AsyncModel,
        retry_state: RetryState,
    ) -> Result<Outcome<T>, Paused> {
        let mut driver = self.start(model.info(), retry_state);
        let result = driver.drive(model, true).await;
        result.map_err(|wait| Paused {
            has_next_model: driver.session.has_next_model(),
            retry_state: driver.session.suspend(wait),
            wait,
        })
    }
}

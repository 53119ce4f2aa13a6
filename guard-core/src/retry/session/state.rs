//! The data of a session.

use std::borrow::Cow;
use std::pin::Pin;
use std::time::{Duration, Instant};

use crate::contract::{Accepted, Contract, Example, LlmOutput, Prompt, ReplyStream, ToolDefinition};
use crate::diagnostics::{Category, Fault};
use crate::model::{Call, ModelInfo, Request, TokenBounds, TokenLogprob, ToolCall};
use crate::retry::audit::{Attempt, Audit, Reason};
use crate::retry::confidence::Confidence;
use crate::retry::config::Guard;
use crate::retry::fallback::FallbackStrategy;
use crate::retry::outcome::{FallbackSource, LastErrors, Outcome};
use crate::retry::state::RetryState;
use crate::retry::telemetry::Trace;
use crate::schema::{ContractError, Dialect, SchemaDocument};

pub(in crate::retry) type Check<'a, T> =
    Box<dyn Fn(&T) -> Pin<Box<dyn Future<Output = Vec<Fault>> + Send + 'a>> + Send + Sync + 'a>;

type ToolLister<'a> = Box<dyn Fn(Dialect) -> Result<Vec<ToolDefinition>, ContractError> + Send + Sync + 'a>;

/// The tools of a tool loop.
pub(crate) struct ToolSource<'a> {
    pub list_definitions: ToolLister<'a>,
    /// Whether an argument is `sensitive`.
    pub is_sensitive: bool,
}

/// The next action for the driver of a [`Session`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Step<T> {
    /// Perform this call, and pass its result to [`Session::receive`].
    Call(Call),
    /// Sleep for this duration.
    Wait(Duration),
    /// Run any custom checks on [`Session::candidate`], and pass their faults to [`Session::checked`].
    Check,
    /// The request has ended. The session must not be used again.
    Done(Box<Outcome<T>>),
}

pub(super) enum State<T> {
    Ready,
    Waiting(Duration),
    Calling {
        attempt: Attempt,
        started_at: Instant,
        fingerprint: String,
        prompt_bytes: usize,
        prompt_tokens: TokenBounds,
    },
    /// A reply passed the contract. Its attempt is recorded after the caller's checks complete.
    Passed(Accepted<T>, Attempt, String),
    Stopped(Category, Reason),
    /// A fallback value passed the contract.
    FallingBack(T, FallbackSource, Category, Reason),
    Ended(Box<Outcome<T>>),
    Consumed,
}

/// What the client reported about a reply, apart from its text.
#[derive(Default)]
pub(super) struct ReplyTraits {
    pub has_reasoning: bool,
    pub is_at_token_cap: bool,
    pub logprobs: Vec<TokenLogprob>,
}

/// State machine of one request, for a custom driver. [`Ask::run`](crate::Ask::run) and
/// [`run_async`](crate::Ask::run_async) are the built-in drivers.
///
/// ```
/// use llm_output::{Finish, Guard, LlmOutput, ModelInfo, Reply, Step};
/// # #[derive(Debug, LlmOutput)]
/// # struct Rating {
/// #     #[llm(range(min = 1, max = 5))]
/// #     stars: u8,
/// # }
///
/// let guard = Guard::new();
/// let mut session = guard.ask(&Rating::contract(), "Wonderful!").into_session(ModelInfo::default());
/// let outcome = loop {
///     match session.step() {
///         Step::Call(_) => session.receive(Ok(Reply::new(r#"{"stars": 5}"#, Finish::Stop))),
///         Step::Wait(delay) => std::thread::sleep(delay),
///         Step::Check => session.checked(Vec::new()),
///         Step::Done(outcome) => break outcome,
///         other => panic!("unknown step: {other:?}"), // `Step` is non-exhaustive.
///     }
/// };
/// assert_eq!(outcome.into_result().unwrap().stars, 5);
/// ```
pub struct Session<'a, T> {
    pub(super) guard: Cow<'a, Guard>,
    /// The contract as the caller gave it, and in the dialect of the current model.
    pub(super) base_contract: Contract<'a, T>,
    pub(super) contract: Contract<'a, T>,
    pub(super) request: Request,
    /// The models of a chain, or else the only one.
    pub(super) models: Vec<ModelInfo>,
    pub(super) fallback: FallbackStrategy<'a, T>,
    pub(super) checks: Vec<Check<'a, T>>,
    pub(super) examples: Vec<Example>,
    pub(super) prompt: Prompt,
    pub(super) schema: Option<String>,
    pub(super) tool_source: Option<ToolSource<'a>>,
    /// The offered tools, in the dialect of the current model.
    pub(super) tools: Vec<ToolDefinition>,
    /// Audit record template; `finalize_audit` adds the attempts and the result.
    pub(super) audit: Audit,
    pub(super) retry_state: RetryState,
    pub(super) started_at: Instant,
    pub(super) last_errors: LastErrors,
    pub(super) last_reply_traits: ReplyTraits,
    /// The value of `retry_state.agreement`, unless the session was suspended since its reply.
    pub(super) pending_value: Option<Accepted<T>>,
    pub(super) confidence: Option<Confidence>,
    pub(super) state: State<T>,
    pub(super) trace: Trace,
}

impl<T> std::fmt::Debug for Session<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session")
            .field("request_id", &self.audit.request_id)
            .field("attempts", &self.retry_state.attempts)
            .finish_non_exhaustive()
    }
}

impl<'a, T: LlmOutput> Session<'a, T> {
    /// Returns the value to validate during [`Step::Check`].
    pub fn candidate(&self) -> Option<&T> {
        match &self.state {
            State::Passed(Accepted { value, .. }, ..) | State::FallingBack(value, ..) => Some(value),
            _ => None,
        }
    }

    /// Creates a stream validator for the pending call. `None` for a patch, which is short and has another schema.
    pub(in crate::retry) fn make_reply_stream(&self) -> Option<ReplyStream<'a, T>> {
        self.retry_state.patch.is_none().then(|| self.contract.stream())
    }

    pub(in crate::retry) fn is_measuring_agreement(&self) -> bool {
        self.retry_state.agreement.is_some()
    }

    pub(in crate::retry) fn get_document(&self) -> &SchemaDocument {
        &self.contract.settings.get_schema_cache().document
    }

    /// Ends the session, and returns the state from which another continues after `delay`.
    pub(crate) fn suspend(&mut self, delay: Duration) -> RetryState {
        (self.retry_state.elapsed_ms, self.state) = (to_millis(self.elapsed() + delay), State::Consumed);
        std::mem::take(&mut self.retry_state)
    }

    pub(crate) fn sleep(&self, delay: Duration) -> impl Future<Output = ()> + Send + use<T> {
        let clock = self.guard.clock.clone();
        async move {
            if !delay.is_zero() {
                clock.sleep(delay).await;
            }
        }
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.guard.clock.now().duration_since(self.started_at) + Duration::from_millis(self.retry_state.elapsed_ms)
    }

    pub(crate) fn remaining_time(&self) -> Duration {
        self.guard.deadline.saturating_sub(self.elapsed())
    }
}

pub(super) fn to_millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Returns the size of a turn, from which its tokens are estimated.
pub(super) fn count_turn_bytes(text: &str, tool_calls: &[ToolCall]) -> usize {
    text.len() + tool_calls.iter().map(|call| call.name.len() + call.arguments.len()).sum::<usize>()
}

//! `Guard`: the configuration and shared state of the retry loop.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::audit::Attempt;
use super::breaker::{Breaker, Circuits};
use super::clock::{Clock, SystemClock};
use super::last_good::LastGoodCache;
use super::telemetry::{Counters, Stats};

type AttemptCallback = Arc<dyn Fn(&str, &Attempt) + Send + Sync>;

/// Budgets and shared state of the retry loop. Create one and reuse it for every task and contract: clones
/// share the circuit breakers, the last good cache and the [`stats`](Self::stats).
///
/// ```
/// use llm_output::{Call, Guard, LlmOutput};
/// # #[derive(Debug, LlmOutput)]
/// # struct Rating {
/// #     #[llm(range(min = 1, max = 5))]
/// #     stars: u8,
/// # }
///
/// let guard = Guard::new().max_attempts(2);
/// let mut model = |call: &Call| if call.attempt == 1 { r#"{"stars": 9}"# } else { r#"{"stars": 5}"# };
/// let outcome = guard.ask(&Rating::contract(), "Wonderful!").run(&mut model);
/// assert_eq!(outcome.audit.attempts.len(), 2);
/// assert_eq!(outcome.into_result().unwrap().stars, 5);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Guard {
    pub(super) max_attempts: u32,
    pub(super) call_timeout: Duration,
    pub(super) deadline: Duration,
    pub(super) token_budget: u64,
    pub(super) max_tokens: Option<u32>,
    max_tokens_cap: Option<u32>,
    pub(super) temperature: Option<f64>,
    pub(super) retry_temperature: Option<f64>,
    pub(super) backoff: (Duration, Duration),
    pub(super) max_retry_after: Duration,
    pub(super) breaker: Breaker,
    pub(super) is_paced: bool,
    pub(crate) min_confidence: Option<f64>,
    pub(super) agreement_calls: usize,
    pub(super) detect_forced_values: bool,
    pub(super) resend_reply: bool,
    pub(super) patch_retries: bool,
    pub(super) prompt_beside_schema: bool,
    pub(super) last_good_capacity: usize,
    pub(super) on_failed_attempt: Option<AttemptCallback>,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) shared: Arc<SharedState>,
}

#[derive(Default)]
pub(super) struct SharedState {
    pub circuits: Circuits,
    pub last_good: Mutex<LastGoodCache>,
    pub counters: Counters,
}

impl Default for Guard {
    fn default() -> Self {
        Self {
            max_attempts: 3,
            call_timeout: Duration::from_secs(600),
            deadline: Duration::MAX,
            token_budget: u64::MAX,
            max_tokens: None,
            max_tokens_cap: None,
            temperature: None,
            retry_temperature: None,
            backoff: (Duration::from_millis(500), Duration::from_secs(30)),
            max_retry_after: Duration::from_secs(300),
            breaker: Breaker::default(),
            is_paced: false,
            min_confidence: None,
            agreement_calls: 0,
            detect_forced_values: true,
            resend_reply: false,
            patch_retries: false,
            prompt_beside_schema: true,
            last_good_capacity: 1024,
            on_failed_attempt: None,
            clock: Arc::new(SystemClock),
            shared: Arc::default(),
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $ty:ty => $value:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $name: $ty) -> Self {
            self.$name = $value;
            self
        }
    )*};
}

impl Guard {
    /// Creates a guard with the default budgets.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Sets the maximum number of calls to each model per request, including failed calls: 3 by default, and at least 1.
        max_attempts: u32 => max_attempts.max(1);
        /// Sets the timeout of each call: 600 s by default.
        call_timeout: Duration => call_timeout;
        /// Sets the maximum duration of a request, including retry delays. There is no deadline by default.
        deadline: Duration => deadline;
        /// Sets the total of input and output tokens after which a request makes no further call.
        token_budget: u64 => token_budget;
        /// Sets the token limit of the first call: 4,096 by default, or 25,000 for a reasoning model.
        max_tokens: u32 => Some(max_tokens.max(1));
        /// Sets the maximum token limit, which doubles after each truncated reply: 16,384 by default, or 64,000 for a
        /// reasoning model.
        max_tokens_cap: u32 => Some(max_tokens_cap);
        /// Sets the temperature. None is sent by default, since some models reject any value.
        temperature: f64 => Some(temperature);
        /// Sets the temperature of calls that include feedback.
        retry_temperature: f64 => Some(retry_temperature);
        /// Sets the maximum `Retry-After` delay that is honored: 5 minutes by default.
        max_retry_after: Duration => max_retry_after;
        /// Sets the circuit breaker: by default, 5 consecutive transport failures open it for 30 s.
        breaker: Breaker => breaker;
        /// Accepts only a value whose [`Confidence`](crate::Confidence) is at least this. With 0 it is only measured.
        min_confidence: f64 => Some(if min_confidence.is_nan() { f64::INFINITY } else { min_confidence });
        /// Sets the number of extra, differently framed calls whose agreement is the confidence, if `min_confidence` is
        /// set and the model gives no log probabilities. Default: 0.
        agreement_calls: usize => agreement_calls;
        /// Sets whether to decline a value that a local server's grammar forced on the model. On by default.
        detect_forced_values: bool => detect_forced_values;
        /// Resends the rejected reply with the feedback, unless the contract has sensitive fields. Off by
        /// default: it costs tokens, and small models tend to repeat the rejected reply.
        resend_reply: bool => resend_reply;
        /// Requests only the invalid values when retrying a large reply. Off by default.
        patch_retries: bool => patch_retries;
        /// Sets whether the prompt is sent even if the provider receives the schema. On by default, since some
        /// servers never pass the schema to the model.
        prompt_beside_schema: bool => prompt_beside_schema;
        /// Sets the maximum number of last good values cached, within 16 MiB: 1,024 by default.
        last_good_capacity: usize => last_good_capacity;
        /// Sets a callback that receives the request ID and the record of each failed attempt.
        on_failed_attempt: impl Fn(&str, &Attempt) + Send + Sync + 'static => Some(Arc::new(on_failed_attempt));
        /// Replaces the clock.
        clock: impl Clock + 'static => Arc::new(clock);
    }

    /// Sets the initial and maximum delay after a transport failure: 0.5 s and 30 s by default. The delay
    /// doubles after each failure, and jitter adds up to 100%.
    pub fn backoff(mut self, min_delay: Duration, max_delay: Duration) -> Self {
        self.backoff = (min_delay, max_delay);
        self
    }

    /// For a driver that paces its calls and probes the provider: a 429 then consumes no attempt and adds no backoff,
    /// and the circuit breaker is off.
    #[cfg(feature = "batch")]
    pub(crate) fn assume_paced_driver(mut self) -> Self {
        self.is_paced = true;
        self
    }

    pub(super) fn compute_token_limit(&self, doubling_count: u32, is_reasoning: bool) -> u32 {
        let (default_limit, default_cap) = if is_reasoning { (25_000, 64_000) } else { (4096, 16_384) };
        let cap = self.max_tokens_cap.unwrap_or(default_cap);
        let first_limit = self.max_tokens.unwrap_or(default_limit.min(cap.max(4096)));
        first_limit.saturating_mul(1 << doubling_count.min(31)).min(cap.max(first_limit))
    }

    /// Returns the outcome counts of this guard and its clones.
    pub fn stats(&self) -> Stats {
        self.shared.counters.snapshot()
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("max_attempts", &self.max_attempts)
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn token_limit_doubles_up_to_the_cap() {
        let list_limits =
            |guard: Guard, is_reasoning| [0, 1, 2, 99].map(|count| guard.compute_token_limit(count, is_reasoning));
        assert_eq!(list_limits(Guard::new(), false), [4096, 8192, 16_384, 16_384]);
        assert_eq!(list_limits(Guard::new(), true), [25_000, 50_000, 64_000, 64_000]);
        assert_eq!(list_limits(Guard::new().max_tokens_cap(9000), true), [9000; 4]);
    }
}

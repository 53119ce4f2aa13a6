//! Runs one attempt for a row, and attributes a failure to the row or to the provider.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Either, select};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::config::ExecutorConfig;
use super::error::BatchError;
use super::input::Row;
use super::rate_limiter::{CallIndex, RateLimiter};
use super::record::{Record, Recorder};
use crate::contract::{AnyContract, LlmOutput};
use crate::diagnostics::Category;
use crate::model::{
    AsyncModel, Attachment, BoxedModel, Call, DiscardSink, ErrorKind, ModelError, ModelInfo, Request, call_with_timeout,
};
use crate::parse::Fingerprint;
use crate::retry::{CONFIDENCE_ERROR_PATH, Failure, Guard, Outcome, Reason, RetryState, Verdict};

/// How long the result of a health probe is reused.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// After this many 429s in a row, the cause may be the row. It then backs off alone, and does not slow the others.
const REPEATED_RATE_LIMIT_COUNT: usize = 4;
const MIN_ROW_BACKOFF: Duration = Duration::from_millis(250);

/// After this many consecutive rows whose check failed to run, more calls would be wasted.
const MAX_CHECK_ERROR_COUNT: usize = 10;

/// The state of a row between two attempts.
#[derive(Clone, Default)]
pub(crate) struct RowProgress {
    pub retry_state: RetryState,
    /// Number of times that an outage has delayed the row.
    pub outage_count: u32,
    pub attachments: Vec<Attachment>,
    /// The model of a chain that the row called last.
    pub called_model_index: usize,
}

pub(crate) enum AttemptResult {
    Finished(Record),
    /// Another attempt is due after this delay.
    Retry(Duration),
    /// Like `Retry`, after a 429, which does not count as an attempt.
    RateLimited(Duration),
    /// The provider is unavailable. The failed calls do not count as attempts.
    Outage(ModelError),
    /// `RowExecutor::stop` was called before the call started.
    Cancelled,
}

type ProbeResult = (Instant, Result<(), ModelError>);

/// The state that the rows of one run share.
pub(crate) struct RowExecutor {
    guard: Guard,
    model: Option<BoxedModel>,
    /// The models of a chain. Only the last that can take a row is paced and probed for it.
    models: Vec<ModelInfo>,
    cost: Mutex<f64>,
    check_error_count: AtomicUsize,
    rate_limiter: RateLimiter,
    call_permits: Semaphore,
    /// Has no permits, and is closed to cancel every wait.
    stop_signal: Semaphore,
    /// By model index.
    health_probe: tokio::sync::Mutex<HashMap<usize, ProbeResult>>,
    /// Locked during a control call. Stores the fatal error of an earlier control call.
    control_error: tokio::sync::Mutex<Option<ModelError>>,
    /// By contract fingerprint, the latest call that the provider accepted.
    accepted_calls: Mutex<HashMap<Fingerprint, CallIndex>>,
}

impl RowExecutor {
    pub fn new(config: &ExecutorConfig) -> Result<Self, BatchError> {
        let rate = config.calls_per_second;
        let min_interval = (rate >= 1e-6).then(|| Duration::from_secs_f64(rate.recip()));
        Ok(Self {
            // The health probe replaces the breaker, which a few failing rows could open.
            guard: config.guard.clone().assume_paced_driver(),
            model: config.model.clone(),
            models: config.list_models(),
            cost: Mutex::default(),
            check_error_count: AtomicUsize::new(0),
            rate_limiter: RateLimiter::new(min_interval.ok_or(BatchError::RateLimit(rate))?),
            call_permits: Semaphore::new(config.concurrency.min(Semaphore::MAX_PERMITS)),
            stop_signal: Semaphore::new(0),
            health_probe: tokio::sync::Mutex::default(),
            control_error: tokio::sync::Mutex::default(),
            accepted_calls: Mutex::default(),
        })
    }

    /// Prevents new calls. In-flight calls complete, since they are already billed.
    pub fn stop(&self) {
        self.stop_signal.close();
    }

    /// Returns `None` once `stop` has been called.
    pub async fn run_until_stopped<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        match select(pin!(self.stop_signal.acquire()), pin!(future)).await {
            Either::Left(_) => None,
            Either::Right((output, _)) => Some(output),
        }
    }

    pub fn get_limited_duration(&self) -> Duration {
        self.rate_limiter.get_limited_duration()
    }

    /// Returns the cost of this run's calls, probes included.
    pub fn get_cost(&self) -> f64 {
        *self.cost.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_cost(&self, cost: Option<f64>) {
        *self.cost.lock().unwrap_or_else(PoisonError::into_inner) += cost.unwrap_or_default();
    }

    /// Makes at most one call for `row`, and updates `progress`. The caller waits between attempts.
    pub async fn run_attempt(
        &self,
        contract: &AnyContract,
        recorder: Recorder,
        row: &Row<'_>,
        progress: &mut RowProgress,
    ) -> Result<AttemptResult, BatchError> {
        let model = self.model.as_ref().ok_or(BatchError::NoModel(row.line_number))?;
        // During an outage, only the probe calls the provider.
        if progress.outage_count > 0
            && progress.retry_state.model_index + 1 >= self.models.len()
            && progress.retry_state.iter_model_attempts().all(|attempt| attempt.error.is_none())
            && let Err(error) = self.probe_health(model, self.models.len() - 1, PROBE_INTERVAL).await
            && error.kind() != ErrorKind::RateLimited
        {
            return Self::attribute_to_provider(error, progress);
        }
        AssertUnwindSafe(self.call_model(contract, recorder, row, progress, model))
            .catch_unwind()
            .await
            .unwrap_or_else(|_| Ok(AttemptResult::Finished(recorder.record_panic(row))))
    }

    async fn call_model(
        &self,
        contract: &AnyContract,
        recorder: Recorder,
        row: &Row<'_>,
        progress: &mut RowProgress,
        model: &BoxedModel,
    ) -> Result<AttemptResult, BatchError> {
        let bound = match contract.bind(row.context) {
            Ok(bound) => bound,
            Err(message) => {
                return Ok(AttemptResult::Finished(recorder.record_unprocessed(row, Category::InvalidInput, &message)));
            }
        };
        let acquire = async { (self.call_permits.acquire().await, self.rate_limiter.acquire_slot().await) };
        let Some((_permit, index)) = self.run_until_stopped(acquire).await else { return Ok(AttemptResult::Cancelled) };
        let request =
            Request::with_instructions(contract.instructions.as_deref(), row.input.as_deref().unwrap_or_default())
                .id(&*row.id);
        let request = Request {
            is_labelled: row.gold.is_some(),
            ..progress.attachments.iter().cloned().fold(request, Request::attach)
        };
        let ask = self.guard.ask(&bound.to_contract(), request);
        let outcome = ask.run_one_attempt(model, progress.retry_state.clone()).await;
        let attempts =
            outcome.as_ref().map_or_else(|paused| &paused.retry_state.attempts, |outcome| &outcome.audit.attempts);
        let new_attempts = attempts.get(progress.retry_state.attempts.len()..).unwrap_or_default();
        new_attempts.iter().for_each(|attempt| self.add_cost(attempt.cost));
        let attempt = new_attempts.last();
        progress.called_model_index = attempt.map_or(progress.called_model_index, |attempt| attempt.model_index);
        let is_last_model = outcome.as_ref().err().is_none_or(|paused| {
            !paused.has_next_model && paused.retry_state.model_index == progress.called_model_index
        });
        let last_error = attempt.filter(|_| is_last_model).map(|attempt| attempt.error);
        self.count_check_errors(outcome.as_ref().ok())?;
        if last_error == Some(None) {
            self.rate_limiter.record_reply();
            self.record_accepted_call(contract, index);
        }
        let is_rate_limited = last_error == Some(Some(ErrorKind::RateLimited));
        Ok(match outcome {
            Ok(Outcome { verdict: Verdict::Accepted(accepted), audit, confidence }) => {
                AttemptResult::Finished(match accepted.value.to_json() {
                    Ok(json) => recorder.record_success(row, &json, &accepted.quotes, confidence.as_ref(), &audit),
                    Err(rejection) => recorder.record_rejection(row, &rejection),
                })
            }
            Err(paused) if is_rate_limited => {
                let excess_count =
                    paused.retry_state.count_trailing_rate_limits().checked_sub(REPEATED_RATE_LIMIT_COUNT);
                if excess_count.is_none() || self.rate_limiter.is_limited() {
                    self.rate_limiter.record_rate_limit(index, paused.wait);
                }
                let wait =
                    excess_count.map_or(Duration::ZERO, |count| MIN_ROW_BACKOFF * (1 << count.min(7))).max(paused.wait);
                progress.retry_state = paused.retry_state;
                progress.retry_state.trim_rate_limited_attempts();
                AttemptResult::RateLimited(wait)
            }
            Err(paused) => {
                progress.retry_state = paused.retry_state;
                AttemptResult::Retry(paused.wait)
            }
            Ok(Outcome {
                verdict: Verdict::Fallback { failure, .. } | Verdict::HandedOff(failure) | Verdict::Failed(failure),
                ..
            }) => {
                if let Some(error) = failure.get_contract_error().filter(|error| error.path == CONFIDENCE_ERROR_PATH) {
                    return Err(BatchError::NoConfidence(error.reason.clone()));
                }
                if is_rate_limited {
                    self.rate_limiter.record_rate_limit(index, Duration::ZERO);
                }
                match self.find_provider_error(contract, &failure, model, progress).await {
                    Some(error) => {
                        if failure.model_error().is_some_and(|error| error.kind() == ErrorKind::Unavailable)
                            && error.kind() != ErrorKind::RateLimited
                        {
                            progress.retry_state.attempts.clone_from(&failure.audit().attempts);
                        }
                        return Self::attribute_to_provider(error, progress);
                    }
                    None => AttemptResult::Finished(recorder.record_failure(row, &failure)),
                }
            }
        })
    }

    fn count_check_errors<T>(&self, outcome: Option<&Outcome<T>>) -> Result<(), BatchError> {
        match outcome.map(|outcome| &outcome.verdict) {
            Some(Verdict::Accepted(_)) => self.check_error_count.store(0, Relaxed),
            Some(Verdict::Failed(failure))
                if failure.reason() == Reason::CheckError
                    && self.check_error_count.fetch_add(1, Relaxed) >= MAX_CHECK_ERROR_COUNT =>
            {
                return Err(BatchError::Check(failure.to_string()));
            }
            _ => {}
        }
        Ok(())
    }

    fn record_accepted_call(&self, contract: &AnyContract, index: CallIndex) {
        let mut accepted_calls = self.accepted_calls.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = accepted_calls.entry(contract.base.fingerprint()).or_default();
        *latest = index.max(*latest);
    }

    fn attribute_to_provider(error: ModelError, progress: &mut RowProgress) -> Result<AttemptResult, BatchError> {
        match error.kind() {
            ErrorKind::RateLimited => Ok(AttemptResult::RateLimited(error.retry_after().unwrap_or_default())),
            kind if kind.is_transient() => {
                progress.retry_state.discount_failed_calls();
                progress.outage_count += 1;
                Ok(AttemptResult::Outage(error))
            }
            _ => Err(BatchError::Provider(error)),
        }
    }

    /// Returns the provider error that would affect every row, or `None` if `failure` is specific to this row.
    async fn find_provider_error(
        &self,
        contract: &AnyContract,
        failure: &Failure,
        model: &BoxedModel,
        progress: &RowProgress,
    ) -> Option<ModelError> {
        let error = failure.model_error()?;
        match error.kind() {
            ErrorKind::TooLarge | ErrorKind::PromptTruncated => None,
            ErrorKind::NotRecorded => Some(error.clone()),
            // A row is failed for server errors only the second time, and only if the provider is up.
            ErrorKind::Timeout | ErrorKind::Unavailable if progress.outage_count > 0 => {
                self.probe_health(model, progress.called_model_index, Duration::ZERO).await.err()
            }
            kind if kind.is_transient() => Some(error.clone()),
            _ => self.make_control_call(contract, model, progress.called_model_index, error).await,
        }
    }

    /// Repeats the request with a neutral input, to determine whether the input caused a status such as 400 or
    /// 403. Skips the call if one that started after `row_error` has already been accepted.
    async fn make_control_call(
        &self,
        contract: &AnyContract,
        model: &BoxedModel,
        model_index: usize,
        row_error: &ModelError,
    ) -> Option<ModelError> {
        let first_later_index = self.rate_limiter.get_call_count();
        let mut control_error = self.control_error.lock().await;
        let accepted_index = self
            .accepted_calls
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&contract.base.fingerprint())
            .copied();
        if control_error.is_some() || accepted_index >= Some(first_later_index) {
            return control_error.clone();
        }
        let (index, result) =
            self.send_probe(model, &self.guard.make_control_call(&contract.base, model.info(), model_index)).await;
        let error = result.err().filter(|error| match error.kind() {
            ErrorKind::BadRequest => error.to_string() == row_error.to_string(),
            ErrorKind::Refused => row_error.kind() == ErrorKind::Refused,
            kind => kind != ErrorKind::TooLarge,
        });
        match &error {
            None => self.record_accepted_call(contract, index),
            Some(error) if !error.kind().is_transient() => *control_error = Some(error.clone()),
            Some(_) => {}
        }
        error
    }

    /// Sends a minimal call as a health check. Reuses a cached result newer than `max_age`.
    async fn probe_health(&self, model: &BoxedModel, model_index: usize, max_age: Duration) -> Result<(), ModelError> {
        let mut last_probe = self.health_probe.lock().await;
        if let Some((_, result)) = last_probe.get(&model_index).filter(|(time, _)| time.elapsed() < max_age) {
            return result.clone();
        }
        let result = match self.send_probe(model, &self.guard.make_health_call(model_index)).await.1 {
            // Some models reject the probe's low token limit.
            Err(error) if matches!(error.kind(), ErrorKind::BadRequest | ErrorKind::Refused) => Ok(()),
            result => result,
        };
        last_probe.insert(model_index, (Instant::now(), result.clone()));
        result
    }

    /// Checks the provider's health, with a result cached for `PROBE_INTERVAL`.
    pub async fn check_provider(&self, progress: &RowProgress) -> Result<(), ModelError> {
        let Some(model) = &self.model else { return Ok(()) };
        self.probe_health(model, progress.called_model_index, PROBE_INTERVAL).await
    }

    async fn send_probe(&self, model: &BoxedModel, call: &Call) -> (CallIndex, Result<(), ModelError>) {
        let Some(index) = self.run_until_stopped(self.rate_limiter.acquire_slot()).await else {
            return (0, Err(ModelError::new(ErrorKind::Unavailable, "the run has stopped")));
        };
        let result = AssertUnwindSafe(call_with_timeout(model, call, &mut DiscardSink)).catch_unwind().await;
        let result = match result {
            Ok(Ok(reply)) => {
                let prices = self.models.get(call.model_index).and_then(|model| model.prices);
                self.add_cost(prices.zip(reply.usage).map(|(prices, usage)| prices.compute_cost(usage)));
                Ok(())
            }
            Ok(Err(error)) if error.kind() != ErrorKind::NotRecorded => Err(error),
            // Neither a panic on the probe's input nor its absence from a recording is a provider error.
            _ => Ok(()),
        };
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::RateLimited) {
            self.rate_limiter.record_rate_limit(index, Duration::ZERO);
        }
        (index, result)
    }
}

//! Adaptive rate limiter: enforces the configured rate limit, and estimates the provider's from 429 responses.
//!
//! The provider's limit is reached at each 429, so the time between two of them, divided by the calls
//! admitted in between, estimates the allowed interval. The rate then increases until the next 429.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

/// The interval after a 429 that gives no estimate.
const INITIAL_INTERVAL: Duration = Duration::from_millis(20);
const TIMER_RESOLUTION: Duration = Duration::from_millis(1);
const MAX_DELAY: Duration = Duration::from_secs(15);
/// `Retry-After` is rounded up to whole seconds, so this is subtracted before it applies to other calls.
const RETRY_AFTER_RESOLUTION: Duration = Duration::from_secs(1);
/// A longer `Retry-After` may be due to one row, and delays only that.
const MAX_SHARED_PAUSE: Duration = Duration::from_secs(65);
const HISTORY_LENGTH: usize = 1024;
/// An estimate spans this many admitted calls, if the history has them.
const SAMPLE_CALL_COUNT: u32 = 8;
/// An estimate includes the time lost to 429s. Without this factor, sporadic ones would lower the rate indefinitely.
const ESTIMATE_FACTOR: f64 = 0.96;
/// After this many calls without a 429, the rate has doubled.
const DOUBLING_CALL_COUNT: f64 = 25.0;
/// The delay after a 429 is the larger of these fractions of the interval and of the time blocked so far.
const RETRY_INTERVAL_FRACTION: f64 = 0.15;
const RETRY_BLOCKED_FRACTION: f64 = 0.3;

/// The sequence number of a call, starting at 0.
pub(super) type CallIndex = u64;

pub(super) struct RateLimiter {
    /// The interval of the user's rate limit.
    min_interval: Duration,
    /// FIFO queue of callers; only the first one waits on the timer.
    queue: tokio::sync::Mutex<()>,
    /// Wakes that caller when a 429 changes the delay.
    delay_changed: Notify,
    state: Mutex<RateLimiterState>,
}

#[derive(Default)]
struct RateLimiterState {
    last_start: Option<Instant>,
    /// The time from `last_start` to the next call.
    delay: Duration,
    paused_until: Option<Instant>,
    interval: Duration,
    calls_since_rejection: u32,
    call_count: u64,
    history: VecDeque<CallRecord>,
    /// The first 429 since the last reply.
    limited_since: Option<Instant>,
}

#[derive(Clone, Copy)]
struct CallRecord {
    /// The sum of the delays up to this call. Excludes idle time, which is independent of the limit.
    start: Duration,
    is_rejected: bool,
}

impl RateLimiter {
    pub fn new(min_interval: Duration) -> Self {
        Self { min_interval, queue: tokio::sync::Mutex::new(()), delay_changed: Notify::new(), state: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, RateLimiterState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until a call may start.
    pub async fn acquire_slot(&self) -> CallIndex {
        let _queue_guard = self.queue.lock().await;
        loop {
            let deadline = {
                let (mut state, now) = (self.lock(), Instant::now());
                let next_start = state.last_start.map(|start| start + state.delay.max(self.min_interval));
                match next_start.max(state.paused_until) {
                    Some(deadline) if deadline > now => deadline,
                    // Timer latency must not lower the rate.
                    Some(deadline) if now - deadline <= 2 * TIMER_RESOLUTION => return state.record_start(deadline),
                    _ => return state.record_start(now),
                }
            };
            let _ = tokio::time::timeout_at(deadline, self.delay_changed.notified()).await;
        }
    }

    pub fn record_rate_limit(&self, index: CallIndex, retry_after: Duration) {
        let (mut state, now) = (self.lock(), Instant::now());
        state.limited_since.get_or_insert(now);
        if retry_after <= MAX_SHARED_PAUSE {
            state.paused_until = state.paused_until.max(Some(now + retry_after.saturating_sub(RETRY_AFTER_RESOLUTION)));
        }
        state.record_rejection(index);
        self.delay_changed.notify_one();
    }

    pub fn record_reply(&self) {
        self.lock().limited_since = None;
    }

    /// Whether there has been no reply since the last 429.
    pub fn is_limited(&self) -> bool {
        self.lock().limited_since.is_some()
    }

    /// For how long there have been 429s and no reply.
    pub fn get_limited_duration(&self) -> Duration {
        self.lock().limited_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Returns the number of started calls, which is the index of the next call.
    pub fn get_call_count(&self) -> CallIndex {
        self.lock().call_count
    }
}

impl RateLimiterState {
    fn record_start(&mut self, now: Instant) -> CallIndex {
        let elapsed = self.last_start.replace(now).map(|last_start| now - last_start).unwrap_or_default();
        let previous_start = self.history.back().map(|call| call.start).unwrap_or_default();
        if self.history.len() == HISTORY_LENGTH {
            self.history.pop_front();
        }
        self.history.push_back(CallRecord { start: previous_start + elapsed.min(self.delay), is_rejected: false });
        self.calls_since_rejection = self.calls_since_rejection.saturating_add(1);
        let speedup = 1.0 + (f64::from(self.calls_since_rejection) / DOUBLING_CALL_COUNT).powi(2);
        self.delay = self.interval.div_f64(speedup);
        self.call_count += 1;
        self.call_count - 1
    }

    fn record_rejection(&mut self, index: CallIndex) {
        let Some(position) = self.history.len().checked_sub((self.call_count - index) as usize) else { return };
        self.history[position].is_rejected = true;
        let end = self.history[position].start;
        // A call that has no response yet counts as admitted.
        let earlier_calls = self.history.range(..position).rev();
        let first_blocked = earlier_calls.clone().take_while(|call| call.is_rejected).last();
        let blocked_duration = end - first_blocked.map_or(end, |call| call.start);
        let (mut admitted_count, mut sample_count, mut estimate) = (0, 0, Duration::ZERO);
        for call in earlier_calls {
            if !call.is_rejected {
                admitted_count += 1;
            } else if admitted_count > sample_count && sample_count < SAMPLE_CALL_COUNT {
                (sample_count, estimate) = (admitted_count, (end - call.start) / admitted_count);
            }
        }
        self.interval = match estimate {
            Duration::ZERO => INITIAL_INTERVAL,
            _ => estimate.mul_f64(ESTIMATE_FACTOR).clamp(TIMER_RESOLUTION, 4 * MAX_DELAY),
        };
        let backoff =
            self.interval.mul_f64(RETRY_INTERVAL_FRACTION).max(blocked_duration.mul_f64(RETRY_BLOCKED_FRACTION));
        self.delay = backoff.clamp(self.interval.min(INITIAL_INTERVAL), MAX_DELAY);
        self.calls_since_rejection = 0;
    }
}

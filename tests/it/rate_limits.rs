//! Batches against scripted rate limiters, in tokio's virtual time.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use llm_output::batch::{Batch, BatchError, Report};
use llm_output::{Call, LlmOutput, ModelError};
use llm_output_examples::Weather;
use tokio::time::{Instant, sleep};

use crate::support::process::CliFixture;
use crate::support::script::VALID_REPLY;

#[derive(Clone, Copy, Debug)]
enum Algorithm {
    FixedWindow,
    SlidingWindow,
    TokenBucket,
    /// A token bucket without bursts.
    MinInterval,
}

struct Limiter {
    algorithm: Algorithm,
    limit: usize,
    window: f64,
    admitted_times: VecDeque<f64>,
    /// When the token bucket will be full again.
    refill_time: f64,
    call_count: usize,
}

impl Limiter {
    /// Admits a call at `now`, or returns the seconds until it would.
    fn admit(&mut self, now: f64) -> Result<(), f64> {
        self.call_count += 1;
        let interval = self.window / self.limit as f64;
        let oldest = self.admitted_times.iter().rev().nth(self.limit - 1);
        let allowed_time = match self.algorithm {
            Algorithm::FixedWindow => oldest.map_or(0.0, |time| ((time / self.window).floor() + 1.0) * self.window),
            Algorithm::SlidingWindow => oldest.map_or(0.0, |time| time + self.window),
            Algorithm::TokenBucket => self.refill_time - self.window + interval,
            Algorithm::MinInterval => self.refill_time,
        };
        if now + 1e-9 < allowed_time {
            return Err(allowed_time - now);
        }
        self.admitted_times.push_back(now);
        self.refill_time = self.refill_time.max(now) + interval;
        Ok(())
    }
}

/// Returns the achieved fraction of the allowed rate, and the calls per row.
async fn run_limited_batch(
    limiter: Limiter,
    concurrency: usize,
    sends_retry_after: bool,
    latency: Duration,
) -> (f64, f64) {
    let allowed_rate = limiter.limit as f64 / limiter.window;
    let row_count = if allowed_rate > 5.0 { 400 } else { 100 };
    let (limiter, start, fixture) = (Arc::new(Mutex::new(limiter)), Instant::now(), CliFixture::new());
    let shared_limiter = limiter.clone();
    let model = move |_: Call| {
        let result = shared_limiter.lock().unwrap().admit(start.elapsed().as_secs_f64());
        async move {
            sleep(if result.is_ok() { latency } else { latency / 10 }).await;
            result.map(|()| VALID_REPLY).map_err(|delay_seconds| match ModelError::from_status(429) {
                error if sends_retry_after => error.with_retry_after(Duration::from_secs_f64(delay_seconds.ceil())),
                error => error,
            })
        }
    };
    let batch = Batch::new(Weather::contract()).model(model).concurrency(concurrency);
    batch.run_async(fixture.write_cities(row_count).path("in.jsonl"), fixture.path("out")).await.unwrap();
    assert_eq!(Report::read(fixture.path("out")).unwrap().outcomes.first_pass, row_count as u64);
    let call_count = limiter.lock().unwrap().call_count;
    (row_count as f64 / start.elapsed().as_secs_f64() / allowed_rate, call_count as f64 / row_count as f64)
}

#[tokio::test(start_paused = true)]
async fn batch_reaches_80_percent_of_allowed_rate() {
    use Algorithm::*;
    let mut failures = Vec::new();
    for algorithm in [FixedWindow, SlidingWindow, TokenBucket, MinInterval] {
        for (limit, window) in [(1, 1.0), (5, 1.0), (20, 1.0), (20, 20.0), (30, 60.0)] {
            for (concurrency, sends_retry_after) in [(8, false), (8, true), (64, false), (64, true)] {
                for latency in [Duration::ZERO, Duration::from_millis(200)] {
                    let admitted_times = VecDeque::new();
                    let limiter = Limiter { algorithm, limit, window, admitted_times, refill_time: 0.0, call_count: 0 };
                    let (utilization, calls_per_row) =
                        run_limited_batch(limiter, concurrency, sends_retry_after, latency).await;
                    if utilization < 0.8 || calls_per_row > 2.6 {
                        let case = (algorithm, limit, window, concurrency, sends_retry_after, latency);
                        failures
                            .push(format!("{case:?}: {utilization:.2} of the rate, {calls_per_row:.2} calls per row"));
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[tokio::test(start_paused = true)]
async fn isolates_row_with_persistent_429() {
    let fixture = CliFixture::new();
    let model = |call: Call| async move {
        if call.text().ends_with("c3") { Err(ModelError::from_status(429)) } else { Ok(VALID_REPLY) }
    };
    let batch = Batch::new(Weather::contract()).model(model);
    let summary = batch.run_async(fixture.write_cities(20).path("in.jsonl"), fixture.path("out")).await.unwrap();
    assert_eq!((summary.passed, summary.failed), (19, 1));
}

#[test]
fn rejects_non_positive_rate_limit() {
    let fixture = CliFixture::new();
    for rate in [0.0, -1.0, f64::NAN] {
        let batch = Batch::new(Weather::contract()).model(|_: Call| async { VALID_REPLY }).rate_limit(rate);
        let result = batch.run(fixture.write_cities(1).path("in.jsonl"), fixture.path("out"));
        assert!(matches!(result, Err(BatchError::RateLimit(_))), "{result:?}");
    }
}

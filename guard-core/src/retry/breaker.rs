//! Per-model circuit breakers.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const MAX_CIRCUITS: usize = 1024;

/// Circuit breaker settings, which suspend calls to a failing model.
#[derive(Clone, Copy, Debug)]
pub struct Breaker {
    failure_threshold: u32,
    cooldown: Duration,
}

impl Breaker {
    /// A circuit breaker that never opens.
    pub const OFF: Self = Self::new(u32::MAX, Duration::ZERO);

    /// Opens after `failure_threshold` consecutive transport failures, then admits one trial call per `cooldown`.
    pub const fn new(failure_threshold: u32, cooldown: Duration) -> Self {
        Self { failure_threshold, cooldown }
    }
}

impl Default for Breaker {
    fn default() -> Self {
        Self::new(5, Duration::from_secs(30))
    }
}

/// Maps the circuit key of each failing model to its consecutive failure count and last attempt time.
#[derive(Default)]
pub(super) struct Circuits(Mutex<HashMap<u64, (u32, Instant)>>);

impl Circuits {
    fn lock(&self) -> MutexGuard<'_, HashMap<u64, (u32, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a call may start. Admitting a trial call restarts the cooldown, so a cancelled trial cannot
    /// leave the circuit open permanently.
    pub fn admit(&self, breaker: Breaker, key: u64, now: Instant) -> bool {
        let mut circuits = self.lock();
        let Some((_, last_attempt_at)) =
            circuits.get_mut(&key).filter(|(failure_count, _)| *failure_count >= breaker.failure_threshold)
        else {
            return true;
        };
        let is_cooldown_over = now.duration_since(*last_attempt_at) >= breaker.cooldown;
        if is_cooldown_over {
            *last_attempt_at = now;
        }
        is_cooldown_over
    }

    /// Whether the circuit will still be open after `delay`.
    pub fn is_open_after(&self, breaker: Breaker, key: u64, now: Instant, delay: Duration) -> bool {
        self.lock().get(&key).is_some_and(|(failure_count, last_attempt_at)| {
            *failure_count >= breaker.failure_threshold
                && now.duration_since(*last_attempt_at) + delay < breaker.cooldown
        })
    }

    pub fn record(&self, key: u64, is_failure: bool, now: Instant) {
        let mut circuits = self.lock();
        if is_failure {
            // Short-lived unnamed models never report the success that would remove their entry.
            if circuits.len() >= MAX_CIRCUITS
                && let Some(oldest) =
                    circuits.iter().min_by_key(|(_, (_, last_attempt_at))| *last_attempt_at).map(|(key, _)| *key)
            {
                circuits.remove(&oldest);
            }
            let circuit = circuits.entry(key).or_insert((0, now));
            *circuit = (circuit.0.saturating_add(1), now);
        } else {
            circuits.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_after_consecutive_failures_and_admits_one_trial() {
        let (breaker, circuits, start) =
            (Breaker::new(2, Duration::from_secs(30)), Circuits::default(), Instant::now());
        for is_failure in [true, false, true] {
            circuits.record(1, is_failure, start);
        }
        assert!(circuits.admit(breaker, 1, start));
        circuits.record(1, true, start);
        assert!(!circuits.admit(breaker, 1, start) && circuits.admit(breaker, 2, start));
        let later = start + Duration::from_secs(30);
        assert!(circuits.admit(breaker, 1, later) && !circuits.admit(breaker, 1, later));
    }
}

//! A virtual clock for deterministic tests.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::retry::Clock;

/// A [`Clock`] that advances only through `advance` and `sleep`. Clones share their state.
#[derive(Clone, Debug)]
pub struct VirtualClock(Arc<Mutex<(Instant, Vec<Duration>)>>);

impl VirtualClock {
    /// Creates a clock with no recorded sleeps.
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new((Instant::now(), Vec::new()))))
    }

    /// Advances the clock by `duration`.
    pub fn advance(&self, duration: Duration) {
        self.lock().0 += duration;
    }

    /// The duration of every `sleep` call, in order.
    pub fn sleeps(&self) -> Vec<Duration> {
        self.lock().1.clone()
    }

    fn lock(&self) -> MutexGuard<'_, (Instant, Vec<Duration>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for VirtualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Instant {
        self.lock().0
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        self.advance(duration);
        self.lock().1.push(duration);
        Box::pin(std::future::ready(()))
    }
}

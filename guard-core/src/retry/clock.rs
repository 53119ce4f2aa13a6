//! The `Clock` abstraction.

use std::pin::Pin;
use std::time::{Duration, Instant};

/// Time source of a [`Guard`](crate::Guard), used for backoff, deadlines and the circuit breaker. Replace it to
/// test without sleeping.
pub trait Clock: Send + Sync {
    /// Returns the current time.
    fn now(&self) -> Instant;

    /// Completes after `duration`. Must not require an async runtime if the blocking driver is used.
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>>;
}

pub(super) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(futures_timer::Delay::new(duration))
    }
}

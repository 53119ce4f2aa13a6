//! Fallback strategies for requests with no accepted reply.

use std::fmt;

use super::outcome::Failure;
use crate::model::Request;

/// Strategy applied when the retry loop stops without an accepted reply. The default is an error.
pub struct Fallback<'a, T>(pub(super) FallbackStrategy<'a, T>);

pub(super) enum FallbackStrategy<'a, T> {
    Error,
    Default(T),
    LastGood,
    HandOff(Box<dyn FnOnce(HandOff) + Send + 'a>),
}

/// A failed request that requires manual handling.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HandOff {
    /// The original request.
    pub request: Request,
    /// The failure, including the audit record and the last reply.
    pub failure: Failure,
}

impl<'a, T> Fallback<'a, T> {
    /// Ends the request with [`Verdict::Failed`](crate::Verdict::Failed).
    pub fn error() -> Self {
        Self(FallbackStrategy::Error)
    }

    /// Uses `value`, if it passes this request's rules and checks.
    pub fn default_value(value: T) -> Self {
        Self(FallbackStrategy::Default(value))
    }

    /// Uses the last value that this guard accepted for the same messages, scope, contract and facts, if it
    /// passes this request's checks. Only requests with this fallback are cached.
    ///
    /// A contract with a context requires a [`Request::scope`] or a context type that implements `Hash`.
    /// Otherwise no value is cached.
    pub fn last_good() -> Self {
        Self(FallbackStrategy::LastGood)
    }

    /// Calls `hand_off`, which should enqueue the request for manual handling.
    pub fn hand_off(hand_off: impl FnOnce(HandOff) + Send + 'a) -> Self {
        Self(FallbackStrategy::HandOff(Box::new(hand_off)))
    }
}

impl<T> fmt::Debug for Fallback<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Fallback").finish_non_exhaustive()
    }
}

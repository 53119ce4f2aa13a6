//! The log probabilities of a reply's tokens.

/// One token of a reply.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct TokenLogprob {
    /// The bytes of the token, which may be part of a character.
    pub bytes: Vec<u8>,
    /// Natural logarithm of its probability.
    pub logprob: f64,
    /// The likeliest tokens at this position, with their log probabilities. It may include this one.
    pub alternatives: Vec<(Vec<u8>, f64)>,
}

impl TokenLogprob {
    /// Creates a token with no alternatives.
    pub fn new(bytes: impl Into<Vec<u8>>, logprob: f64) -> Self {
        Self { bytes: bytes.into(), logprob, alternatives: Vec::new() }
    }

    /// Adds an alternative.
    #[must_use]
    pub fn with_alternative(mut self, bytes: impl Into<Vec<u8>>, logprob: f64) -> Self {
        self.alternatives.push((bytes.into(), logprob));
        self
    }
}

impl std::fmt::Debug for TokenLogprob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TokenLogprob").field("logprob", &self.logprob).finish_non_exhaustive()
    }
}

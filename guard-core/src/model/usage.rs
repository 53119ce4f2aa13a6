//! Token counts, and their cost.

use std::ops::Add;

use serde::{Deserialize, Serialize};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Token counts reported by the provider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Number of prompt tokens, including cached tokens.
    pub input_tokens: u64,
    /// Number of reply tokens, including reasoning tokens.
    pub output_tokens: u64,
    /// Number of prompt tokens that were read from the provider's cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_tokens: u64,
    /// Number of prompt tokens that were written to the provider's cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    /// Number of reply tokens that were spent on reasoning.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reasoning_tokens: u64,
}

impl Usage {
    /// Creates a `Usage` from input and output token counts.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Returns the saturating sum of input and output tokens.
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// Returns the number of prompt tokens that were read from the cache or written to it.
    pub(crate) fn count_cache_tokens(self) -> u64 {
        self.cached_tokens.saturating_add(self.cache_write_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
            reasoning_tokens: self.reasoning_tokens.saturating_add(other.reasoning_tokens),
        }
    }
}

/// The prices of a million tokens, in a currency of your choice.
///
/// ```
/// use llm_output::{Prices, Usage};
///
/// let prices = Prices::per_million_tokens(2.0, 8.0).cached_input(0.5);
/// assert_eq!(prices.compute_cost(Usage::new(500_000, 250_000)), 3.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Prices {
    input: f64,
    output: f64,
    cached_input: f64,
    cache_write: f64,
}

impl Prices {
    /// Creates prices in which cached tokens cost as much as other input tokens.
    pub fn per_million_tokens(input: f64, output: f64) -> Self {
        Self { input, output, cached_input: input, cache_write: input }
    }

    /// Sets the price of tokens that are read from the cache.
    pub fn cached_input(self, cached_input: f64) -> Self {
        Self { cached_input, ..self }
    }

    /// Sets the price of tokens that are written to the cache.
    pub fn cache_write(self, cache_write: f64) -> Self {
        Self { cache_write, ..self }
    }

    /// Returns the cost of `usage`.
    pub fn compute_cost(&self, usage: Usage) -> f64 {
        let uncached_tokens = usage.input_tokens.saturating_sub(usage.count_cache_tokens());
        let terms = [
            (uncached_tokens, self.input),
            (usage.cached_tokens, self.cached_input),
            (usage.cache_write_tokens, self.cache_write),
            (usage.output_tokens, self.output),
        ];
        terms.iter().map(|(token_count, price)| *token_count as f64 * price).sum::<f64>() / 1e6
    }

    pub(crate) fn is_valid(&self) -> bool {
        [self.input, self.output, self.cached_input, self.cache_write].iter().all(|price| (0.0..1e100).contains(price))
    }
}

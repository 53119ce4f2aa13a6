//! The settings that `Batch` and `Worker` share.

use crate::model::{AsyncModel, BoxedModel, ModelInfo};
use crate::retry::Guard;

pub(crate) struct ExecutorConfig {
    pub guard: Guard,
    pub model: Option<BoxedModel>,
    pub calls_per_second: f64,
    pub concurrency: usize,
}

impl Default for ExecutorConfig {
    fn default() -> Self {
        Self { guard: Guard::new(), model: None, calls_per_second: f64::INFINITY, concurrency: 8 }
    }
}

impl ExecutorConfig {
    /// Returns each model of the chain.
    pub fn list_models(&self) -> Vec<ModelInfo> {
        self.model.iter().flat_map(|model| model.info().into_models()).collect()
    }
}

/// Defines the public setters of a builder that has a field `config: ExecutorConfig`.
macro_rules! define_config_setters {
    () => {
        /// Sets the model for rows that have an `input` and no `text`.
        pub fn model(mut self, model: impl $crate::model::AsyncModel + Send + 'static) -> Self {
            self.config.model = Some($crate::model::BoxedModel::new(model));
            self
        }

        /// Sets the retry policy and budgets of each row.
        pub fn guard(mut self, guard: $crate::retry::Guard) -> Self {
            self.config.guard = guard;
            self
        }

        /// Sets the maximum number of concurrent rows. Default: 8.
        pub fn concurrency(mut self, row_count: usize) -> Self {
            self.config.concurrency = row_count.max(1);
            self
        }

        /// Limits the calls per second, including retries. [`run`](Self::run) fails unless `calls_per_second` is
        /// above zero. With or without this limit, the rate adapts to the provider's 429 responses.
        pub fn rate_limit(mut self, calls_per_second: f64) -> Self {
            self.config.calls_per_second = calls_per_second;
            self
        }
    };
}
pub(crate) use define_config_setters;

//! Outcome statistics, `tracing` spans and `metrics` counters. All are derived from the audit record, so they
//! contain no inputs, replies or API keys.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::audit::{Attempt, Audit};
use crate::model::{Call, ModelInfo};

/// Counts of completed requests by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Number of requests accepted on the first call.
    pub first_pass: u64,
    /// Number of requests accepted after a retry.
    pub after_retry: u64,
    /// Number of requests with no accepted reply, regardless of the fallback.
    pub fallback: u64,
}

impl Stats {
    /// Returns the number of completed requests.
    pub fn requests(&self) -> u64 {
        self.first_pass + self.after_retry + self.fallback
    }

    /// Returns the fraction of requests accepted on the first call.
    pub fn first_pass_rate(&self) -> f64 {
        self.compute_rate(self.first_pass)
    }

    /// Returns the fraction of requests accepted on any call.
    pub fn after_retry_rate(&self) -> f64 {
        self.compute_rate(self.first_pass + self.after_retry)
    }

    /// Returns the fraction of requests with no accepted reply.
    pub fn fallback_rate(&self) -> f64 {
        self.compute_rate(self.fallback)
    }

    fn compute_rate(&self, count: u64) -> f64 {
        count as f64 / self.requests().max(1) as f64
    }
}

#[derive(Default)]
pub(super) struct Counters([AtomicU64; 3]);

impl Counters {
    pub fn snapshot(&self) -> Stats {
        let [first_pass, after_retry, fallback] = self.0.each_ref().map(|counter| counter.load(Relaxed));
        Stats { first_pass, after_retry, fallback }
    }

    pub fn record_outcome(&self, audit: &Audit) {
        let outcome_index = if audit.category.is_some() { 2 } else { usize::from(audit.has_retries()) };
        self.0[outcome_index].fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        metrics::counter!("llm_output_requests_total", "contract" => audit.contract.clone(), "outcome" => ["first_pass", "after_retry", "fallback"][outcome_index]).increment(1);
    }
}

/// The span of one request, and the child span of its current call.
pub(super) struct Trace {
    #[cfg(feature = "tracing")]
    request: tracing::Span,
    #[cfg(feature = "tracing")]
    call: tracing::Span,
}

#[cfg_attr(not(feature = "tracing"), expect(unused_variables, reason = "only the spans read them"))]
impl Trace {
    pub fn start(request_id: &str, contract: &str) -> Self {
        Self {
            #[cfg(feature = "tracing")]
            request: tracing::info_span!("llm_output.request", request_id, contract, reason = tracing::field::Empty),
            #[cfg(feature = "tracing")]
            call: tracing::Span::none(),
        }
    }

    pub fn start_call(&mut self, model: &ModelInfo, call: &Call) {
        #[cfg(feature = "tracing")]
        {
            // The fields follow OpenTelemetry's conventions for generative AI spans.
            let provider = match model.provider.trim_end_matches("-responses") {
                "gemini" => "gcp.gemini",
                "azure" => "azure.ai.openai",
                "mistral" => "mistral_ai",
                other => other,
            };
            self.call = tracing::info_span!(
                parent: &self.request,
                "chat",
                otel.name = format!("chat {}", model.name).trim_end(),
                otel.kind = "client",
                gen_ai.operation.name = "chat",
                gen_ai.output.type = "json",
                gen_ai.provider.name = provider,
                gen_ai.request.model = model.name,
                gen_ai.request.max_tokens = call.max_tokens,
                gen_ai.response.finish_reasons = tracing::field::Empty,
                gen_ai.response.id = tracing::field::Empty,
                gen_ai.response.model = tracing::field::Empty,
                gen_ai.usage.input_tokens = tracing::field::Empty,
                gen_ai.usage.cache_read.input_tokens = tracing::field::Empty,
                gen_ai.usage.output_tokens = tracing::field::Empty,
                error.type = tracing::field::Empty,
                attempt = call.attempt,
            );
        }
    }

    pub fn record_attempt(&mut self, contract: &str, attempt: &Attempt) {
        #[cfg(feature = "tracing")]
        {
            let span = std::mem::replace(&mut self.call, tracing::Span::none());
            span.record(
                "gen_ai.response.finish_reasons",
                attempt.finish.as_ref().map(|reason| tracing::field::debug([reason])),
            );
            span.record("gen_ai.response.id", attempt.provider_request_id.as_deref());
            span.record("gen_ai.response.model", attempt.served_model.as_deref());
            span.record("gen_ai.usage.cache_read.input_tokens", attempt.usage.cached_tokens);
            span.record("error.type", attempt.error.map(tracing::field::display));
            span.record("gen_ai.usage.input_tokens", attempt.usage.input_tokens);
            span.record("gen_ai.usage.output_tokens", attempt.usage.output_tokens);
            if let Some(category) = attempt.category {
                tracing::warn!(parent: &span, %category, faults = ?attempt.faults, decision = ?attempt.decision, reason = %attempt.reason, "attempt failed");
            }
        }
        #[cfg(feature = "metrics")]
        {
            let result = attempt.category.map_or_else(|| "PASSED".to_owned(), |category| category.to_string());
            metrics::counter!("llm_output_attempts_total", "contract" => contract.to_owned(), "result" => result)
                .increment(1);
            metrics::counter!("llm_output_repairs_total", "contract" => contract.to_owned())
                .increment(attempt.repairs.len() as u64);
            for (direction, tokens) in [("input", attempt.usage.input_tokens), ("output", attempt.usage.output_tokens)]
            {
                metrics::counter!("llm_output_tokens_total", "contract" => contract.to_owned(), "direction" => direction).increment(tokens);
            }
        }
        #[cfg(all(feature = "tracing", not(feature = "metrics")))]
        let _ = contract;
    }

    pub fn record_outcome(&self, audit: &Audit) {
        #[cfg(feature = "tracing")]
        self.request.record("reason", tracing::field::display(audit.reason));
    }
}

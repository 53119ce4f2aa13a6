//! Decides whether to accept, retry or stop after a reply or a failed call.

use std::time::Duration;

use super::state::{Session, State};
use crate::contract::LlmOutput;
use crate::diagnostics::{Category, Code, Rejection};
use crate::model::{ErrorKind, ModelError};
use crate::parse::Finish;
use crate::retry::audit::{Attempt, AuditEntry, Decision, Reason};

/// Whether a truncated `reply` ended before its answer began.
fn is_unfinished_reasoning(reply: &str) -> bool {
    reply.is_empty() || reply.trim_start().starts_with("<think>")
}

impl<T: LlmOutput> Session<'_, T> {
    pub(super) fn validate_reply(&mut self, mut attempt: Attempt, reply: String, finish: &Finish) -> State<T> {
        match self.contract.parse_with(&reply, finish) {
            Ok(accepted) => {
                (attempt.repairs, attempt.warnings) =
                    (AuditEntry::from_repairs(&accepted.repairs), AuditEntry::from_issues(&accepted.warnings));
                State::Passed(accepted, attempt, reply)
            }
            Err(rejection) => {
                attempt.repairs = AuditEntry::from_repairs(rejection.repairs());
                self.handle_rejection(attempt, rejection, reply, finish)
            }
        }
    }

    pub(super) fn handle_model_error(&mut self, mut attempt: Attempt, error: ModelError) -> State<T> {
        let kind = error.kind();
        let is_exempt = kind == ErrorKind::RateLimited && self.is_paced();
        let delay = error.retry_after().unwrap_or_else(|| {
            if is_exempt { Duration::ZERO } else { self.retry_state.compute_backoff(&self.guard, self.is_paced()) }
        });
        // Another model is quicker than a long delay, or than a second timeout.
        let max_delay = if self.has_next_model() {
            self.guard.backoff.1.min(self.guard.max_retry_after)
        } else {
            self.guard.max_retry_after
        };
        let is_too_slow = error.retry_after().is_some_and(|delay| delay > max_delay)
            || kind == ErrorKind::Timeout && self.has_next_model();
        attempt.provider_request_id = attempt.provider_request_id.or_else(|| error.provider_request_id.clone());
        (attempt.category, attempt.error, self.last_errors.error) = (Some(kind.category()), Some(kind), Some(error));
        match kind.category() {
            Category::Refused => self.stop(attempt, Category::Refused, Reason::Refused),
            category if !kind.is_transient() || is_too_slow => self.stop(attempt, category, Reason::ProviderError),
            category => self.retry_or_stop(attempt, category, Reason::Backoff, delay),
        }
    }

    /// Handles an invalid patch. The feedback on the full reply still applies, so the next call includes it.
    pub(super) fn handle_patch_rejection(&mut self, mut attempt: Attempt, rejection: &Rejection) -> State<T> {
        let category = rejection.category();
        attempt.category = Some(category);
        if category == Category::Refused {
            self.stop(attempt, category, Reason::Refused)
        } else {
            self.retry_or_stop(attempt, category, Reason::Feedback, Duration::ZERO)
        }
    }

    pub(super) fn handle_rejection(
        &mut self,
        mut attempt: Attempt,
        rejection: Rejection,
        reply: String,
        finish: &Finish,
    ) -> State<T> {
        let category = rejection.category();
        (attempt.category, attempt.faults) = (Some(category), AuditEntry::from_issues(rejection.issues()));
        let retry_reason = match category {
            Category::Refused => Err((category, Reason::Refused)),
            Category::CheckError => Err((category, Reason::CheckError)),
            _ if rejection.is_final() => Err((category, Reason::CheckStopped)),
            _ if *finish == Finish::Length => self.raise_token_limit(&attempt, &reply),
            _ => self.add_feedback(&attempt, &rejection, &reply),
        };
        (self.last_errors.rejection, self.last_errors.reply) = (Some(rejection), Some(reply));
        match retry_reason {
            Ok(reason) => self.retry_or_stop(attempt, category, reason, Duration::ZERO),
            Err((category, reason)) => self.stop(attempt, category, reason),
        }
    }

    fn raise_token_limit(&mut self, attempt: &Attempt, reply: &str) -> Result<Reason, (Category, Reason)> {
        // Reasoning that fills a default limit gets the limit of a reasoning model at once.
        let limit = self.get_token_limit();
        self.retry_state.is_reasoning |= self.last_reply_traits.has_reasoning || is_unfinished_reasoning(reply);
        self.retry_state.doubling_count += u32::from(self.get_token_limit() <= limit);
        if self.get_token_limit() <= limit || self.last_reply_traits.is_at_token_cap {
            return Err((Category::TruncatedResponse, Reason::TokenCap));
        }
        if self.retry_state.remaining_tokens(&self.guard).saturating_sub(attempt.usage.total())
            <= u64::from(attempt.max_tokens)
        {
            return Err((Category::BudgetExhausted, Reason::TokenBudget));
        }
        // A list or string that already exceeds its length limit would only grow without feedback.
        if let Some(rejection) = self
            .contract
            .find_prefix_issues(reply)
            .filter(|rejection| rejection.issues().iter().any(|issue| issue.code == Code::Length))
        {
            self.retry_state.feedback = Some(rejection.feedback().to_string());
        }
        Ok(Reason::HigherLimit)
    }

    fn add_feedback(
        &mut self,
        attempt: &Attempt,
        rejection: &Rejection,
        reply: &str,
    ) -> Result<Reason, (Category, Reason)> {
        let should_resend = self.guard.resend_reply
            && !self.contract.is_sensitive()
            && !reply.trim().is_empty()
            && rejection.category() != Category::TooLarge;
        (self.retry_state.feedback, self.retry_state.rejected_reply) =
            (Some(rejection.feedback().to_string()), should_resend.then(|| reply.to_owned()));
        let call = self.build_next_call();
        // With sampling, an identical call can return a different reply.
        let is_sampled = call.temperature.is_some_and(|temperature| temperature > 0.0);
        if !is_sampled && Some(self.compute_call_fingerprint(&call)) == self.retry_state.last_call_fingerprint {
            return Err((rejection.category(), Reason::SameFeedback));
        }
        let is_first_patch =
            attempt.patched.is_empty() && self.retry_state.attempts.iter().all(|previous| previous.patched.is_empty());
        // The tokens of a patch do not align with the patched reply.
        let is_measured = self.guard.min_confidence.is_some() || !self.last_reply_traits.logprobs.is_empty();
        self.retry_state.patch = (self.guard.patch_retries && is_first_patch && !is_measured && self.tools.is_empty())
            .then(|| self.contract.plan_patch(reply, rejection))
            .flatten();
        Ok(if self.retry_state.patch.is_some() { Reason::Patch } else { Reason::Feedback })
    }

    fn retry_or_stop(&mut self, attempt: Attempt, category: Category, reason: Reason, delay: Duration) -> State<T> {
        let is_counted = |attempt: &&Attempt| !(self.is_paced() && attempt.is_rate_limited());
        let attempt_count = self.retry_state.iter_model_attempts().chain([&attempt]).filter(is_counted).count();
        let stop_reason = match self.find_stop_reason(delay) {
            _ if attempt_count >= self.guard.max_attempts as usize => Some((category, Reason::AttemptsExhausted)),
            None if self.retry_state.remaining_tokens(&self.guard) <= attempt.usage.total() => {
                Some((Category::BudgetExhausted, Reason::TokenBudget))
            }
            stop_reason => stop_reason,
        };
        if let Some((category, reason)) = stop_reason {
            return self.stop(attempt, category, reason);
        }
        self.record_attempt(attempt, Decision::Retry, reason);
        State::Waiting(if self.get_model().is_replay { Duration::ZERO } else { delay })
    }

    pub(super) fn stop(&mut self, attempt: Attempt, category: Category, reason: Reason) -> State<T> {
        if self.escalate(reason) {
            // The recorded request may have skipped a model whose circuit was open.
            if attempt.error != Some(ErrorKind::NotRecorded) {
                self.record_attempt(attempt, Decision::Escalate, reason);
            }
            return State::Waiting(Duration::ZERO);
        }
        self.record_attempt(attempt, Decision::Stop, reason);
        State::Stopped(category, reason)
    }

    pub(super) fn record_attempt(&mut self, attempt: Attempt, decision: Decision, reason: Reason) {
        let cost = self.models[attempt.model_index].prices.map(|prices| prices.compute_cost(attempt.usage));
        let attempt = Attempt { decision, reason, cost, ..attempt };
        self.trace.record_attempt(self.contract.get_name(), &attempt);
        if let Some(hook) = self.guard.on_failed_attempt.as_ref().filter(|_| attempt.category.is_some()) {
            hook(&self.audit.request_id, &attempt);
        }
        self.retry_state.attempts.push(attempt);
    }
}

//! State carried between attempts, and the call parameters derived from it.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

use super::audit::{Attempt, Reason};
use super::config::Guard;
use crate::contract::Patch;
use crate::model::{Message, Role};

#[derive(Clone, Default)]
pub(crate) struct RetryState {
    pub attempts: Vec<Attempt>,
    pub feedback: Option<String>,
    /// The rejected reply, if it is resent with the feedback.
    pub rejected_reply: Option<String>,
    pub patch: Option<Patch>,
    /// Number of times that the token limit has been doubled.
    pub doubling_count: u32,
    /// Fingerprint of the last non-patch call that returned a reply.
    pub last_call_fingerprint: Option<String>,
    pub elapsed_ms: u64,
    /// Index of the current model of a chain.
    pub model_index: usize,
    /// Whether the current model has reached the token limit while it reasoned.
    pub is_reasoning: bool,
    pub agreement: Option<AgreementState>,
    /// The tool calls and their results so far, which follow the request's messages.
    pub tool_turns: Vec<Message>,
}

/// A valid reply whose agreement calls are in progress.
#[derive(Clone)]
pub(crate) struct AgreementState {
    pub reply: String,
    /// The encoded value of `reply`.
    pub value: String,
    /// The encoded values of the agreement calls so far. `None` stands for an invalid reply.
    pub other_values: Vec<Option<String>>,
}

impl RetryState {
    /// Keeps the attempts that failed with a `ModelError` from counting toward `max_attempts`. Only billed ones remain.
    #[cfg(feature = "batch")]
    pub fn discount_failed_calls(&mut self) {
        self.retain_attempts(|attempt| attempt.error.is_none() || attempt.usage.total() > 0);
        for attempt in self.attempts.iter_mut().filter(|attempt| attempt.error.is_some()) {
            (attempt.decision, attempt.reason) = (super::audit::Decision::Retry, Reason::Outage);
        }
        // If no model has answered, a chain starts again at its first.
        if self.attempts.iter().all(|attempt| attempt.error.is_some()) {
            self.model_index = 0;
        }
    }

    /// Keeps only the latest `MAX_RECORD_COUNT` records of 429 responses, to bound the job size.
    #[cfg(feature = "batch")]
    pub fn trim_rate_limited_attempts(&mut self) {
        const MAX_RECORD_COUNT: usize = 16;
        let oldest_index = self
            .attempts
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, attempt)| attempt.is_rate_limited())
            .nth(MAX_RECORD_COUNT);
        if let Some((index, _)) = oldest_index {
            self.attempts.remove(index);
        }
        self.retain_attempts(|_| true);
    }

    #[cfg(feature = "batch")]
    pub fn count_trailing_rate_limits(&self) -> usize {
        self.iter_model_attempts().take_while(|attempt| attempt.is_rate_limited()).count()
    }

    #[cfg(feature = "batch")]
    fn retain_attempts(&mut self, is_kept: impl Fn(&Attempt) -> bool) {
        self.attempts.retain(is_kept);
        self.attempts.iter_mut().zip(1..).for_each(|(attempt, number)| attempt.number = number);
    }

    pub(super) fn remaining_tokens(&self, guard: &Guard) -> u64 {
        self.attempts
            .iter()
            .fold(guard.token_budget, |remaining, attempt| remaining.saturating_sub(attempt.usage.total()))
    }

    /// Returns the counted attempts of the current model since the last tool calls, latest first.
    pub fn iter_model_attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts
            .iter()
            .rev()
            .filter(|attempt| !matches!(attempt.reason, Reason::Outage | Reason::Agreement))
            .take_while(|attempt| attempt.model_index == self.model_index && attempt.reason != Reason::ToolCalls)
    }

    pub(super) fn compute_backoff(&self, guard: &Guard, exempts_rate_limits: bool) -> Duration {
        let (min_delay, max_delay) = guard.backoff;
        let failures = self.iter_model_attempts().take_while(|attempt| attempt.error.is_some());
        let failure_count = failures.filter(|attempt| !(exempts_rate_limits && attempt.is_rate_limited())).count();
        let delays = ExponentialBuilder::new()
            .with_min_delay(min_delay)
            .with_max_delay(max_delay)
            .with_jitter()
            .without_max_times();
        delays.build().nth(failure_count).unwrap_or(max_delay)
    }

    /// Returns `messages` with `prompt` and the latest feedback added.
    pub(super) fn build_messages(&self, mut messages: Vec<Message>, prompt: Option<&str>) -> Vec<Message> {
        // Feedback goes in a user message, since some models reject a conversation that ends with another role.
        let add_to_last_turn = |messages: &mut Vec<Message>, text: &str| match messages.last_mut() {
            Some(last) if last.role == Role::User => last.content.extend(["\n\n", text]),
            _ => messages.push(Message::user(text)),
        };
        if let Some(patch) = &self.patch {
            add_to_last_turn(&mut messages, &patch.prompt);
            return messages;
        }
        match (prompt, messages.first_mut()) {
            (Some(prompt), Some(first)) if first.role == Role::System => first.content.extend(["\n\n", prompt]),
            (Some(prompt), _) => messages.insert(0, Message::system(prompt)),
            (None, _) => {}
        }
        messages.extend(self.rejected_reply.iter().map(Message::assistant));
        if let Some(feedback) = &self.feedback {
            add_to_last_turn(&mut messages, feedback);
        }
        messages
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn feedback_joins_the_last_user_message() {
        let state = RetryState { feedback: Some("Fix it.".into()), ..RetryState::default() };
        let messages = state.build_messages(vec![Message::user("Oslo?")], Some("Reply in JSON."));
        assert_eq!(
            messages.iter().map(|message| &*message.content).collect::<Vec<_>>(),
            ["Reply in JSON.", "Oslo?\n\nFix it."]
        );
    }
}

//! Advances a session, and processes the result of a call.

use super::state::{ReplyTraits, Session, State, Step, count_turn_bytes, to_millis};
use crate::contract::LlmOutput;
use crate::diagnostics::Rejection;
use crate::model::{ErrorKind, ModelError, Reply, TokenBounds, Usage};
use crate::parse::Finish;

impl<T: LlmOutput> Session<'_, T> {
    /// Advances the session and returns the next action.
    ///
    /// # Panics
    /// Panics if the result of a call has not been passed to [`receive`](Self::receive), or after [`Step::Done`].
    pub fn step(&mut self) -> Step<T> {
        loop {
            self.state = match std::mem::replace(&mut self.state, State::Consumed) {
                State::Ready => match self.begin_call() {
                    Ok(call) => return Step::Call(call),
                    Err((_, reason)) if self.escalate(reason) => State::Ready,
                    Err((category, reason)) => State::Stopped(category, reason),
                },
                State::Waiting(delay) => {
                    self.state = State::Ready;
                    return Step::Wait(delay);
                }
                state @ (State::Passed(..) | State::FallingBack(..)) => {
                    self.state = state;
                    return Step::Check;
                }
                State::Stopped(category, reason) => self.fall_back(category, reason),
                State::Ended(outcome) => return Step::Done(outcome),
                State::Calling { .. } | State::Consumed => {
                    panic!("`Session::step` was called with a pending call or after `Step::Done`")
                }
            };
        }
    }

    /// Processes the result of the pending call.
    pub fn receive(&mut self, result: Result<Reply, ModelError>) {
        self.receive_stream(result, None);
    }

    /// Like `receive`. `aborted` holds the text and rejection of a cancelled stream.
    pub(in crate::retry) fn receive_stream(
        &mut self,
        result: Result<Reply, ModelError>,
        aborted: Option<(String, Rejection)>,
    ) {
        let State::Calling { mut attempt, started_at, fingerprint, prompt_bytes, prompt_tokens } =
            std::mem::replace(&mut self.state, State::Consumed)
        else {
            panic!("`Session::receive` was called without a pending call");
        };
        let now = self.guard.clock.now();
        attempt.elapsed_ms = to_millis(now.duration_since(started_at));
        let (result, abort_reason) = match aborted {
            Some((text, rejection)) => (
                Ok(Reply { text, finish: Finish::Other("aborted".into()), ..result.unwrap_or_default() }),
                Some(rejection),
            ),
            None => (result, None),
        };
        let result = result.and_then(|mut reply| {
            (attempt.served_model, attempt.provider_request_id) =
                (reply.served_model.take(), reply.provider_request_id.take());
            attempt.adaptations = std::mem::take(&mut reply.adaptations);
            self.last_reply_traits = ReplyTraits {
                has_reasoning: reply.shows_reasoning(),
                is_at_token_cap: reply.is_at_token_cap,
                logprobs: std::mem::take(&mut reply.logprobs),
            };
            if matches!(reply.finish, Finish::Length | Finish::Interrupted)
                && self.retry_state.patch.is_none()
                && self.contract.is_complete_before_whitespace(&reply.text)
            {
                reply.finish = Finish::Stop;
            }
            let Some(error) = find_reply_error(&reply, prompt_tokens, abort_reason.is_some()) else { return Ok(reply) };
            (attempt.usage, attempt.finish) = (reply.usage.unwrap_or_default(), Some(reply.finish.to_string()));
            Err(error)
        });
        // With a model to take over, any error that would recur for other requests opens the circuit.
        let is_outage = result.as_ref().is_err_and(|error| match error.kind() {
            ErrorKind::Timeout | ErrorKind::Unavailable => true,
            ErrorKind::RateLimited | ErrorKind::Unauthorized | ErrorKind::QuotaExceeded | ErrorKind::NotFound => {
                self.has_next_model()
            }
            _ => false,
        });
        self.guard.shared.circuits.record(self.get_model().get_circuit_key(), is_outage, now);
        self.state = match result {
            Err(error) => self.handle_model_error(attempt, error),
            Ok(reply) => {
                let (usage, reply_bytes) = (reply.usage, count_turn_bytes(&reply.text, &reply.tool_calls));
                // Estimate 4 bytes per token, so that the budget is enforced even if no usage is reported.
                attempt.usage =
                    usage.unwrap_or(Usage::new(prompt_bytes.div_ceil(4) as u64, reply_bytes.div_ceil(4) as u64));
                (attempt.usage_estimated, attempt.finish, self.last_errors.error) =
                    (usage.is_none(), Some(reply.finish.to_string()), None);
                if self.is_tool_turn(&reply) {
                    self.state = self.record_tool_turn(attempt, reply);
                    return;
                }
                let Reply { text, finish, .. } = reply;
                // A cancelled stream has no final count.
                if abort_reason.is_some() && attempt.usage.output_tokens < text.len() as u64 / 8 {
                    (attempt.usage.output_tokens, attempt.usage_estimated) = (text.len().div_ceil(4) as u64, true);
                }
                match (self.retry_state.agreement.take(), self.retry_state.patch.take()) {
                    (Some(agreement), _) => self.record_agreement_reply(agreement, attempt, &text, &finish),
                    (_, Some(patch)) => match self.contract.apply_patch(&patch, &text, &finish) {
                        Ok(patched_reply) => self.validate_reply(attempt, patched_reply, &Finish::Stop),
                        Err(rejection) => self.handle_patch_rejection(attempt, &rejection),
                    },
                    _ => {
                        self.retry_state.last_call_fingerprint = Some(fingerprint);
                        match abort_reason {
                            Some(rejection) => self.handle_rejection(attempt, rejection, text, &finish),
                            None => self.validate_reply(attempt, text, &finish),
                        }
                    }
                }
            }
        };
    }
}

/// Returns the error that invalidates `reply` regardless of its text, if any.
fn find_reply_error(reply: &Reply, prompt_tokens: TokenBounds, is_aborted: bool) -> Option<ModelError> {
    let usage = reply.usage.unwrap_or_default();
    let reported_tokens = usage.input_tokens;
    if reply.is_prompt_truncated || prompt_tokens.proves_truncation(reported_tokens, usage.count_cache_tokens()) {
        let message = format!(
            "the server truncated the prompt to {reported_tokens} tokens; shorten the input or raise the server's \
             context length (OLLAMA_CONTEXT_LENGTH for Ollama)"
        );
        return Some(ModelError::new(ErrorKind::PromptTruncated, message));
    }
    (matches!(reply.finish, Finish::Interrupted | Finish::Other(_)) && !is_aborted).then(|| {
        let message = format!("the reply ended with the abnormal finish reason `{}`", reply.finish);
        ModelError::new(ErrorKind::Unavailable, message)
    })
}

//! Builds the next call and checks its preconditions.

use std::time::Duration;

use super::state::{Session, State, count_turn_bytes};
use crate::contract::LlmOutput;
use crate::diagnostics::{Category, Phrase};
use crate::json::JsonObject;
use crate::model::{Call, CallSchema, Message, Role, TokenBounds};
use crate::parse::Fingerprint;
use crate::retry::audit::{Attempt, Reason};

impl<T: LlmOutput> Session<'_, T> {
    pub(in crate::retry) fn build_next_call(&self) -> Call {
        let (guard, retry_state) = (&*self.guard, &self.retry_state);
        let tool_instruction = self.contract.settings.wording.template(Phrase::ToolInstruction);
        let tool_prompt = (!self.tools.is_empty()).then(|| format!("{tool_instruction}\n{}", &*self.prompt));
        let prompt = (self.schema.is_none() || guard.prompt_beside_schema)
            .then_some(tool_prompt.as_deref().unwrap_or(&self.prompt));
        let schema = self.schema.as_ref().and_then(|full_schema| {
            retry_state.patch.as_ref().map_or(Some(full_schema), |patch| patch.schema.as_ref())
        });
        let make_schema_name = || {
            self.contract.get_name().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(64).collect()
        };
        let schema_cache = self.contract.get_schema_cache();
        let mut messages =
            retry_state.build_messages(self.build_conversation(), prompt.filter(|_| retry_state.agreement.is_none()));
        self.reframe_messages(&mut messages);
        Call {
            messages,
            needs_logprobs: self.needs_logprobs(),
            max_tokens: self.get_token_limit().min(retry_state.remaining_tokens(guard).try_into().unwrap_or(u32::MAX)),
            temperature: retry_state.feedback.as_ref().and(guard.retry_temperature).or(guard.temperature),
            timeout: guard.call_timeout.min(self.remaining_time()),
            schema: schema.map(|text| CallSchema { name: make_schema_name(), text: text.clone() }),
            // JSON mode would keep a model from calling a tool.
            expects_object: self.tools.is_empty()
                && (retry_state.patch.is_some()
                    || schema_cache.document.root_is_object()
                    || schema_cache.wraps_root(self.contract.settings.dialect)),
            needs_stream: false,
            tools: self.tools.clone(),
            request_id: self.audit.request_id.clone(),
            attempt: retry_state.attempts.len() as u32 + 1,
            is_sensitive: self.contract.is_sensitive()
                || self.tool_source.as_ref().is_some_and(|source| source.is_sensitive),
            model_index: retry_state.model_index,
            omits_prompt: prompt.is_none() && retry_state.patch.is_none(),
        }
    }

    /// Returns the request's messages, with the examples after the system messages, which can then be cached.
    fn build_conversation(&self) -> Vec<Message> {
        let mut messages: Vec<_> = self.request.messages.iter().chain(&self.retry_state.tool_turns).cloned().collect();
        if self.examples.is_empty() || self.retry_state.patch.is_some() {
            return messages;
        }
        let examples = self
            .examples
            .iter()
            .map(|example| (&example.input, self.contract.format_example_answer(&example.gold, self.schema.is_some())));
        let system_count = messages.iter().take_while(|message| message.role == Role::System).count();
        match messages.iter_mut().rfind(|message| message.role == Role::User) {
            // As turns, the examples would show a model that answers without calling a tool.
            Some(message) if !self.tools.is_empty() => {
                let lines = examples.map(|(input, answer)| {
                    JsonObject::default().insert_string("input", input).insert_json("answer", answer).finish()
                });
                let lines = lines.collect::<Vec<_>>().join("\n");
                message.content = self.contract.settings.wording.render(Phrase::ToolExamples, &lines, &message.content);
            }
            _ => {
                let turns = examples.flat_map(|(input, answer)| [Message::user(input), Message::assistant(answer)]);
                messages.splice(system_count..system_count, turns);
            }
        }
        messages
    }

    /// Returns the token limit of the next call, before `token_budget` is applied.
    pub(super) fn get_token_limit(&self) -> u32 {
        self.guard.compute_token_limit(
            self.retry_state.doubling_count,
            self.retry_state.is_reasoning || self.get_model().is_reasoning,
        )
    }

    /// Returns the fingerprint used to detect identical calls. It ignores the budget's reduction of the token limit.
    pub(super) fn compute_call_fingerprint(&self, call: &Call) -> String {
        // Calls are compared only within one turn of a tool loop, where they differ in the rejected reply and the feedback.
        let skipped_count =
            if self.retry_state.tool_turns.is_empty() { 0 } else { call.messages.len().saturating_sub(2) };
        Fingerprint::of(
            serde_json::to_vec(&(&call.messages[skipped_count..], self.get_token_limit(), call.temperature))
                .unwrap_or_default(),
        )
        .to_string()
    }

    /// Returns the reason that no call can start after `delay`, if any.
    pub(super) fn find_stop_reason(&self, delay: Duration) -> Option<(Category, Reason)> {
        if self.remaining_time() <= delay {
            Some((Category::BudgetExhausted, Reason::Deadline))
        } else if self.retry_state.remaining_tokens(&self.guard) == 0 {
            Some((Category::BudgetExhausted, Reason::TokenBudget))
        } else {
            let remains_open = self.guard.shared.circuits.is_open_after(
                self.get_breaker(),
                self.get_model().get_circuit_key(),
                self.guard.clock.now(),
                delay,
            );
            remains_open.then_some((Category::CircuitOpen, Reason::CircuitOpen))
        }
    }

    pub(super) fn begin_call(&mut self) -> Result<Call, (Category, Reason)> {
        // An open circuit that may belong to another model prevents only retries.
        let bypasses_breaker =
            self.retry_state.iter_model_attempts().next().is_none() && self.get_model().has_ambiguous_identity();
        let stop_reason = self
            .find_stop_reason(Duration::ZERO)
            .filter(|(_, reason)| !bypasses_breaker || *reason != Reason::CircuitOpen);
        stop_reason.map_or(Ok(()), Err)?;
        let (call, started_at) = (self.build_next_call(), self.guard.clock.now());
        if !bypasses_breaker
            && !self.guard.shared.circuits.admit(self.get_breaker(), self.get_model().get_circuit_key(), started_at)
        {
            return Err((Category::CircuitOpen, Reason::CircuitOpen));
        }
        let attempt = Attempt::from_call(
            &call,
            self.get_model().label(),
            self.retry_state.patch.as_ref().map(|patch| patch.paths.clone()).unwrap_or_default(),
        );
        let tool_bytes = call.tools.iter().map(|tool| tool.description.len() + tool.parameters.text.len());
        let message_bytes = call.messages.iter().map(|message| count_turn_bytes(&message.content, &message.tool_calls));
        let prompt_bytes = message_bytes.chain(tool_bytes).sum();
        let prompt_tokens = TokenBounds::measure(&call.messages);
        self.trace.start_call(&self.models[self.retry_state.model_index], &call);
        self.state = State::Calling {
            attempt,
            started_at,
            fingerprint: self.compute_call_fingerprint(&call),
            prompt_bytes,
            prompt_tokens,
        };
        Ok(call)
    }
}

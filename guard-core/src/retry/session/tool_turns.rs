//! What a tool loop needs of a session: the turns so far, and a way to continue or stop after tool calls.

use std::collections::HashSet;
use std::time::Duration;

use super::state::{Session, State};
use crate::contract::LlmOutput;
use crate::diagnostics::{Category, Fault, Rejection};
use crate::model::{Message, Reply, Request, ToolCall};
use crate::retry::audit::{Attempt, Decision, Reason};
use crate::schema::{ContractError, Dialect};

impl<T: LlmOutput> Session<'_, T> {
    /// Whether `reply` is a turn of tool calls, and not an answer.
    pub(super) fn is_tool_turn(&self, reply: &Reply) -> bool {
        !self.tools.is_empty()
            && !reply.tool_calls.is_empty()
            && reply.finish.is_normal()
            && self.retry_state.agreement.is_none()
    }

    pub(super) fn record_tool_turn(&mut self, attempt: Attempt, reply: Reply) -> State<T> {
        let (mut tool_calls, mut seen_ids) = (reply.tool_calls, HashSet::new());
        for (index, call) in tool_calls.iter_mut().enumerate() {
            if call.id.is_empty() || !seen_ids.insert(call.id.clone()) {
                call.id = ToolCall::make_id(self.retry_state.tool_turns.len(), index);
            }
        }
        self.record_attempt(attempt, Decision::RunTools, Reason::ToolCalls);
        let state = &mut self.retry_state;
        (state.feedback, state.rejected_reply, state.last_call_fingerprint) = (None, None, None);
        state.tool_turns.push(Message {
            tool_calls,
            provider_turn: reply.provider_turn,
            ..Message::assistant(reply.text)
        });
        self.last_errors = Default::default();
        State::Ready
    }

    /// Returns the calls that need results before the next `step`.
    pub(crate) fn get_pending_tool_calls(&self) -> &[ToolCall] {
        let last_turn = self.retry_state.tool_turns.last().filter(|_| matches!(self.state, State::Ready));
        last_turn.map_or(&[], |turn| &turn.tool_calls)
    }

    pub(crate) fn count_tool_turns(&self) -> usize {
        self.retry_state.tool_turns.iter().filter(|turn| !turn.tool_calls.is_empty()).count()
    }

    pub(crate) fn add_tool_result(&mut self, result: Message) {
        self.retry_state.tool_turns.push(result);
    }

    pub(crate) fn get_request(&self) -> &Request {
        &self.request
    }

    pub(crate) fn get_request_id(&self) -> &str {
        &self.audit.request_id
    }

    pub(crate) fn get_tool_dialect(&self) -> Dialect {
        self.get_model().tool_dialect
    }

    /// Returns the reason that no model call could follow the tool calls, if any.
    pub(crate) fn find_exhausted_budget(&self) -> Option<Reason> {
        let stop_reason = self.find_stop_reason(Duration::ZERO);
        stop_reason.filter(|(category, _)| *category == Category::BudgetExhausted).map(|(_, reason)| reason)
    }

    /// Moves to the next model, or stops, if `unexecuted_turn_count` turns in which no tool ran reach `max_attempts`. Returns
    /// whether they did.
    pub(crate) fn limit_unexecuted_turns(&mut self, unexecuted_turn_count: u32, rejection: Option<Rejection>) -> bool {
        let is_exhausted = unexecuted_turn_count >= self.guard.max_attempts;
        if is_exhausted && !self.escalate(Reason::AttemptsExhausted) {
            let category = rejection.as_ref().map_or(Category::RuleViolation, Rejection::category);
            self.last_errors.rejection = rejection;
            self.stop_tool_loop(category, Reason::AttemptsExhausted);
        }
        is_exhausted
    }

    pub(crate) fn stop_tool_loop(&mut self, category: Category, reason: Reason) {
        self.state = State::Stopped(category, reason);
    }

    /// Stops for a final `rejection` of a tool call, which has `faults` if a check or the tool returned them.
    pub(crate) fn stop_for_rejection(&mut self, rejection: Rejection, faults: &[Fault]) {
        let category = rejection.category();
        self.last_errors.check_error = faults.iter().find_map(Fault::get_source);
        self.last_errors.rejection = Some(rejection);
        self.stop_tool_loop(
            category,
            if category == Category::CheckError { Reason::CheckError } else { Reason::CheckStopped },
        );
    }

    pub(crate) fn stop_for_error(&mut self, error: ContractError) {
        self.last_errors.contract_error = Some(error);
        self.stop_tool_loop(Category::InvalidInput, Reason::InvalidContract);
    }
}

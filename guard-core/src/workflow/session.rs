//! The state machine of a tool loop.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::invocation::{ToolInvocation, ToolRecord, ToolStatus};
use super::paused::{Approval, ApprovalRequest, PausedLoop};
use super::tools::Tools;
use super::turn::TurnCall;
use crate::codec::Encoder;
use crate::contract::LlmOutput;
use crate::diagnostics::{Category, Fault, Phrase, Rejection};
use crate::model::{Call, ModelError, Reply, run_with_timeout};
use crate::retry::{Outcome, Reason, Session, Step};

/// How a run of a tool loop ended.
#[derive(Debug)]
#[must_use]
pub enum ToolOutcome<T> {
    /// The loop has an answer, or has failed.
    Finished {
        /// The answer or the failure, with an audit record of every model call.
        outcome: Box<Outcome<T>>,
        /// One record for each tool call, in order.
        records: Vec<ToolRecord>,
    },
    /// A call needs approval. No call of its turn has run.
    Paused(PausedLoop),
}

/// The next action for the driver of a [`ToolSession`].
#[derive(Debug)]
#[non_exhaustive]
pub enum ToolStep<T, C> {
    /// Perform this call, and pass its result to [`ToolSession::receive`].
    Call(Box<Call>),
    /// Sleep for this duration.
    Wait(Duration),
    /// Call [`ToolSession::run_checks`].
    Check,
    /// Run these tools, in any order, and pass each result to [`ToolSession::complete`].
    Run(Vec<ToolInvocation<C>>),
    /// The run has ended. The session must not be used again.
    Done(ToolOutcome<T>),
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The retry loop has the next step.
    Requesting,
    Validated,
    Permitted,
    Running,
}

/// State machine of a tool loop, for a custom driver. It performs no I/O, apart from the checks that were registered.
pub struct ToolSession<'a, T, C> {
    pub(super) session: Session<'a, T>,
    tools: &'a Tools<'a, C>,
    phase: Phase,
    calls: Vec<TurnCall<'a, C>>,
    pub(super) records: Vec<ToolRecord>,
    pub(super) approvals: Vec<ApprovalRequest>,
    /// The number of consecutive turns in which no tool ran.
    unexecuted_turn_count: u32,
    has_stopped: bool,
}

impl<T, C> fmt::Debug for ToolSession<'_, T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolSession")
            .field("session", &self.session)
            .field("records", &self.records)
            .finish_non_exhaustive()
    }
}

impl<'a, T: LlmOutput, C: LlmOutput> ToolSession<'a, T, C> {
    pub(super) fn new(session: Session<'a, T>, tools: &'a Tools<'a, C>) -> Self {
        let (calls, records, approvals) = Default::default();
        Self {
            session,
            tools,
            phase: Phase::Requesting,
            calls,
            records,
            approvals,
            unexecuted_turn_count: 0,
            has_stopped: false,
        }
    }

    /// Advances the session and returns the next action. A tool that has no result yet counts as timed out.
    ///
    /// # Panics
    /// Panics if the result of a model call has not been passed to [`receive`](Self::receive), or after `Done`.
    pub fn step(&mut self) -> ToolStep<T, C> {
        loop {
            match self.phase {
                Phase::Requesting if self.session.get_pending_tool_calls().is_empty() => return self.step_session(),
                Phase::Requesting => self.validate_calls(),
                Phase::Validated if !self.has_stopped => return ToolStep::Check,
                Phase::Permitted if !self.has_stopped => return self.start_calls(),
                _ => self.finish_turn(),
            }
        }
    }

    fn step_session(&mut self) -> ToolStep<T, C> {
        match self.session.step() {
            Step::Call(call) => ToolStep::Call(Box::new(call)),
            Step::Wait(delay) => ToolStep::Wait(delay),
            Step::Check => ToolStep::Check,
            Step::Done(outcome) => {
                ToolStep::Done(ToolOutcome::Finished { outcome, records: std::mem::take(&mut self.records) })
            }
        }
    }

    /// Processes the result of the pending model call.
    pub fn receive(&mut self, result: Result<Reply, ModelError>) {
        self.session.receive(result);
    }

    fn validate_calls(&mut self) {
        let mut last_run_numbers = HashMap::<String, usize>::new();
        let run_records = self.records.iter().filter(|record| record.status.has_run());
        for (prefix, number) in run_records.filter_map(|record| record.idempotency_key.as_ref()?.split_once('-')) {
            let last_number = last_run_numbers.entry(prefix.to_owned()).or_default();
            *last_number = number.parse().unwrap_or(1).max(*last_number);
        }
        for (index, call) in self.session.get_pending_tool_calls().iter().enumerate() {
            let mut call = TurnCall::new(self.tools, &self.session, call, index);
            call.assign_key(&mut last_run_numbers);
            self.calls.push(call);
        }
        self.phase = Phase::Validated;
        if let Some(rejection) = self.calls.iter().filter_map(|call| call.rejection.clone()).find(Rejection::is_final) {
            self.stop_for_rejection(rejection, &[]);
        } else if self.session.count_tool_turns() > self.tools.max_turns {
            self.stop_for_budget(Some(Reason::TurnLimit));
        } else {
            self.stop_for_budget(self.session.find_exhausted_budget());
        }
    }

    /// Stops the loop if `reason` is set, since no model call could read the results.
    fn stop_for_budget(&mut self, reason: Option<Reason>) {
        if let Some(reason) = reason {
            self.has_stopped = true;
            self.session.stop_tool_loop(Category::BudgetExhausted, reason);
        }
    }

    fn stop_for_rejection(&mut self, rejection: Rejection, faults: &[Fault]) {
        if !std::mem::replace(&mut self.has_stopped, true) {
            self.session.stop_for_rejection(rejection, faults);
        }
    }

    /// Completes [`ToolStep::Check`]: runs the permission checks on the calls of a turn, or the request's checks on the
    /// answer. It blocks while they run.
    pub fn run_checks(&mut self) {
        pollster::block_on(self.run_checks_async());
    }

    /// Async equivalent of [`run_checks`](Self::run_checks).
    pub async fn run_checks_async(&mut self) {
        if self.phase == Phase::Requesting {
            return self.session.checked_async(Vec::new()).await;
        }
        for index in 0..self.calls.len() {
            for check in &self.tools.permission_checks {
                let Some(pending) = self.calls[index].invocation.as_ref().filter(|_| !self.has_stopped).map(check)
                else {
                    break;
                };
                let faults = run_with_timeout(self.tools.timeout.min(self.session.remaining_time()), pending).await;
                self.deny_call(index, &faults.unwrap_or_else(|| vec![Fault::error("the permission check timed out")]));
            }
        }
        if self.phase == Phase::Validated && !self.has_stopped {
            self.phase = Phase::Permitted;
            self.stop_for_budget(self.session.find_exhausted_budget());
        }
    }

    fn deny_call(&mut self, index: usize, faults: &[Fault]) {
        if faults.is_empty() {
            return;
        }
        let rejection = self.calls[index].make_rejection(faults);
        self.calls[index].set_rejection(ToolStatus::Denied, rejection.clone());
        if rejection.is_final() {
            self.stop_for_rejection(rejection, faults);
        }
    }

    /// Applies the decisions on the calls that need approval, and returns a request for each of them.
    fn apply_approvals(&mut self) -> Vec<ApprovalRequest> {
        let mut requests = Vec::new();
        for call in &mut self.calls {
            let Some(invocation) = &call.invocation else { continue };
            let key = &invocation.idempotency_key;
            let request = self.approvals.iter().find(|request| request.idempotency_key == *key);
            let was_declined = |record: &ToolRecord| {
                record.status == ToolStatus::Declined && record.idempotency_key.as_ref() == Some(key)
            };
            let decision = (request.and_then(|request| request.decision.clone()))
                .or_else(|| self.records.iter().any(was_declined).then(|| Approval::Declined(String::new())));
            if request.is_some() || self.tools.approval_conditions.iter().any(|condition| condition(invocation)) {
                let (name, json) = (invocation.name.clone(), Encoder::encode_all_fields(&invocation.value));
                requests.push(ApprovalRequest { name, json, idempotency_key: key.clone(), decision: decision.clone() });
            }
            if let Some(Approval::Declined(reason)) = decision {
                call.set_error_phrase(ToolStatus::Declined, Phrase::DeclinedCall, &reason);
            }
        }
        requests
    }

    fn start_calls(&mut self) -> ToolStep<T, C> {
        let requests = self.apply_approvals();
        if requests.iter().any(|request| request.decision.is_none()) {
            let (request_id, records) = (self.session.get_request_id().to_owned(), std::mem::take(&mut self.records));
            let retry_state = self.session.suspend(Duration::ZERO);
            let paused = PausedLoop::new(request_id, self.session.get_request(), requests, records, retry_state);
            (self.phase, self.calls) = (Phase::Requesting, Vec::new());
            return ToolStep::Done(ToolOutcome::Paused(paused));
        }
        self.phase = Phase::Running;
        let (timeout, mut invocations) = (self.tools.timeout.min(self.session.remaining_time()), Vec::new());
        for call in &mut self.calls {
            if let Some(invocation) = call.invocation.take() {
                call.set_error_phrase(ToolStatus::TimedOut, Phrase::TimedOutCall, "");
                invocations.push(ToolInvocation { timeout, ..invocation });
            }
        }
        if invocations.is_empty() { self.step() } else { ToolStep::Run(invocations) }
    }

    fn find_running_call(&mut self, idempotency_key: &str) -> Option<&mut TurnCall<'a, C>> {
        let is_running = |record: &ToolRecord| {
            record.status == ToolStatus::TimedOut && record.idempotency_key.as_deref() == Some(idempotency_key)
        };
        self.calls.iter_mut().find(|call| is_running(&call.record))
    }

    /// Records the `result` of the running call with `idempotency_key`. The model receives the output as JSON, or the
    /// message of a [`Fault::retry`]. Any other fault ends the loop.
    pub fn complete(&mut self, idempotency_key: &str, result: Result<impl Serialize, Fault>) {
        let Some(call) = self.find_running_call(idempotency_key) else { return };
        match result.and_then(|output| serde_json::to_string(&output).map_err(Fault::error)) {
            Ok(json) => call.set_output(&json),
            Err(fault) => {
                call.set_error(ToolStatus::Failed, fault.get_message());
                let faults = [fault];
                let rejection = call.make_rejection(&faults);
                if rejection.is_final() {
                    self.stop_for_rejection(rejection, &faults);
                }
            }
        }
    }

    /// For a driver that runs one call at a time: returns `invocation` with the time that remains, or records that it is
    /// skipped because the loop has stopped.
    pub fn admit_invocation(&mut self, invocation: ToolInvocation<C>) -> Option<ToolInvocation<C>> {
        self.stop_for_budget(self.session.find_exhausted_budget().filter(|_| !self.has_stopped));
        if self.has_stopped {
            self.find_running_call(&invocation.idempotency_key)?.record.status = ToolStatus::Skipped;
            return None;
        }
        Some(ToolInvocation { timeout: invocation.timeout.min(self.session.remaining_time()), ..invocation })
    }

    /// Gives each duplicate of a call that did not run the status and the message of that call.
    fn copy_refusals_to_duplicates(&mut self) {
        let mut refusals = HashMap::new();
        for call in &mut self.calls {
            let key = call.record.idempotency_key.clone();
            match call.record.status {
                ToolStatus::Duplicate => refusals
                    .get(&key)
                    .cloned()
                    .into_iter()
                    .for_each(|refusal| (call.record.status, call.content) = refusal),
                status if !status.has_run() => _ = refusals.insert(key, (status, call.content.clone())),
                _ => {}
            }
        }
    }

    fn finish_turn(&mut self) {
        self.copy_refusals_to_duplicates();
        let has_run = self.calls.iter().any(|call| call.record.status.has_run());
        let rejection = self.calls.iter().find_map(|call| call.rejection.clone());
        for (record, message) in self.calls.drain(..).map(TurnCall::into_result) {
            self.records.push(record);
            self.session.add_tool_result(message);
        }
        (self.phase, self.approvals) = (Phase::Requesting, Vec::new());
        self.unexecuted_turn_count = if has_run { 0 } else { self.unexecuted_turn_count + 1 };
        if !self.has_stopped && self.session.limit_unexecuted_turns(self.unexecuted_turn_count, rejection) {
            self.unexecuted_turn_count = 0;
        }
    }
}

//! One tool call of a turn, from its validation to its result.

use std::collections::HashMap;

use super::invocation::{ToolInvocation, ToolRecord, ToolStatus};
use super::output::format_result;
use super::tools::Tools;
use crate::codec::{ContractView, Encoder};
use crate::contract::{Contract, LlmOutput};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Fault, Phrase, Rejection};
use crate::model::{Message, ToolCall, ToolResult};
use crate::parse::Fingerprint;
use crate::retry::{AuditEntry, Session};

pub(super) struct TurnCall<'a, C> {
    tools: &'a Tools<'a, C>,
    pub record: ToolRecord,
    /// Set until the call is started or refused.
    pub invocation: Option<ToolInvocation<C>>,
    /// The message for the model, once there is one.
    pub content: Option<String>,
    pub rejection: Option<Rejection>,
    contract: Option<&'a Contract<'a, C>>,
    /// The values to redact from a fault.
    secrets: Vec<String>,
    call_id: String,
    call_name: String,
}

impl<'a, C: LlmOutput> TurnCall<'a, C> {
    /// Validates `call`, which has `index` in its turn. A valid call's key has no repeat number yet.
    pub fn new<T: LlmOutput>(tools: &'a Tools<'a, C>, session: &Session<'_, T>, call: &ToolCall, index: usize) -> Self {
        let (turn, status, entry) =
            (session.count_tool_turns(), ToolStatus::Skipped, tools.catalog.find_entry(&call.name));
        let name = entry.as_ref().ok().map(|entry| entry.declared_name.clone());
        let mut turn_call = Self {
            tools,
            record: ToolRecord { turn, name, idempotency_key: None, status, faults: Vec::new(), repairs: Vec::new() },
            invocation: None,
            content: None,
            rejection: None,
            contract: entry.as_ref().ok().map(|entry| tools.catalog.get_contract(entry)),
            secrets: Vec::new(),
            call_id: call.id.clone(),
            call_name: call.name.clone(),
        };
        if index >= tools.max_calls_per_turn {
            turn_call.set_error_phrase(
                ToolStatus::Skipped,
                Phrase::TooManyCalls,
                &tools.max_calls_per_turn.to_string(),
            );
            return turn_call;
        }
        let (dialect, request) = (session.get_tool_dialect(), session.get_request());
        match entry.and_then(|entry| tools.catalog.parse_arguments(entry, &call.arguments, dialect, request)) {
            Ok(accepted) => {
                let name = turn_call.record.name.clone().unwrap_or_default();
                let identity =
                    [session.get_request_id(), &name, &Encoder::encode_canonical(&accepted.value)].map(quote);
                let idempotency_key = Fingerprint::of(identity.concat()).to_string();
                if turn_call.contract.is_some_and(Contract::is_sensitive) {
                    turn_call.secrets = Encoder::collect_secrets(&accepted.value, true);
                }
                turn_call.record.repairs = AuditEntry::from_repairs(&accepted.repairs);
                turn_call.invocation =
                    Some(ToolInvocation { name, value: accepted.value, idempotency_key, timeout: tools.timeout });
            }
            Err(rejection) => turn_call.set_rejection(ToolStatus::Invalid, rejection),
        }
        turn_call
    }

    /// Completes the key with the number of the run, or refuses a call that must not run again. `last_run_numbers` has
    /// the highest number so far for each incomplete key.
    pub fn assign_key(&mut self, last_run_numbers: &mut HashMap<String, usize>) {
        let Some(invocation) = &mut self.invocation else { return };
        let number = last_run_numbers.entry(invocation.idempotency_key.clone()).or_default();
        let may_run = *number == 0 || self.tools.repeat_conditions.iter().any(|condition| condition(invocation));
        *number = number.saturating_add(usize::from(may_run));
        invocation.idempotency_key += &format!("-{number}");
        self.record.idempotency_key = Some(invocation.idempotency_key.clone());
        if !may_run {
            self.set_error_phrase(ToolStatus::Duplicate, Phrase::DuplicateCall, "");
        }
    }

    pub fn make_rejection(&self, faults: &[Fault]) -> Rejection {
        let redact = |fault: &Fault| match self.contract {
            Some(contract) => fault.clone().redact(&self.secrets, contract.settings.get_redaction()),
            None => fault.clone(),
        };
        let issues = faults.iter().map(|fault| redact(fault).into_issue(0..0)).collect();
        Rejection::from_issues(issues, self.tools.catalog.get_wording())
    }

    pub fn set_rejection(&mut self, status: ToolStatus, rejection: Rejection) {
        self.record.faults = AuditEntry::from_issues(rejection.issues());
        self.set_error(status, &rejection.feedback().to_string());
        self.rejection = Some(rejection);
    }

    pub fn set_error_phrase(&mut self, status: ToolStatus, phrase: Phrase, argument: &str) {
        self.set_error(status, &self.tools.catalog.get_wording().render(phrase, argument, ""));
    }

    pub fn set_error(&mut self, status: ToolStatus, message: &str) {
        (self.record.status, self.invocation) = (status, None);
        self.content = Some(format_result("error", &quote(message), self.tools.max_output_bytes));
    }

    pub fn set_output(&mut self, json: &str) {
        self.record.status = ToolStatus::Succeeded;
        self.content = Some(format_result("output", json, self.tools.max_output_bytes));
    }

    pub fn into_result(self) -> (ToolRecord, Message) {
        let is_error = self.record.status != ToolStatus::Succeeded;
        let result = ToolResult { call_id: self.call_id, name: self.call_name, is_error };
        (self.record, Message::from_tool_result(result, self.content.unwrap_or_default()))
    }
}

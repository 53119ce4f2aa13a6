//! Prepares the contract for each model of a chain, and moves the request from one to the next.

use super::confidence::make_confidence_error;
use super::state::Session;
use crate::contract::{Contract, LlmOutput};
use crate::model::ModelInfo;
use crate::retry::audit::Reason;
use crate::retry::breaker::Breaker;
use crate::retry::state::RetryState;
use crate::schema::{ContractError, Dialect};

impl<'a, T: LlmOutput> Session<'a, T> {
    pub(super) fn get_model(&self) -> &ModelInfo {
        &self.models[self.retry_state.model_index]
    }

    pub(in crate::retry) fn has_next_model(&self) -> bool {
        self.retry_state.model_index + 1 < self.models.len()
    }

    /// Whether the driver paces its calls and probes the provider. It does so only for the last model.
    pub(super) fn is_paced(&self) -> bool {
        self.guard.is_paced && !self.has_next_model()
    }

    pub(super) fn get_breaker(&self) -> Breaker {
        if self.is_paced() || self.get_model().is_replay { Breaker::OFF } else { self.guard.breaker }
    }

    /// Returns the contract in the dialect of `model`, and the schema to send.
    fn prepare_contract(&self, model: &ModelInfo) -> Result<(Contract<'a, T>, Option<String>), ContractError> {
        if let Some(reason) = model.find_attachment_error(&self.request.messages) {
            return Err(ContractError::new("attachments", reason));
        }
        if model.prices.is_some_and(|prices| !prices.is_valid()) {
            return Err(ContractError::new("prices", "each price must be finite and not negative"));
        }
        if self.guard.min_confidence.is_some() && !model.has_logprobs && self.guard.agreement_calls == 0 {
            return Err(make_confidence_error());
        }
        // Not every server can combine a schema for the answer with tools.
        if let Some(source) = &self.tool_source {
            return (source.list_definitions)(model.tool_dialect).map(|_| (self.base_contract.clone(), None));
        }
        // A grammar would force every key on a model that the examples teach to write only those that apply.
        let needs_grammar = model.needs_schema || self.examples.is_empty();
        let Some(dialect) = model.dialect.filter(|dialect| *dialect != Dialect::Local || needs_grammar) else {
            return Ok((self.base_contract.clone(), None));
        };
        let contract = self.base_contract.clone().dialect(dialect);
        match contract.render_dialect_schema(self.guard.prompt_beside_schema) {
            Ok(schema) => Ok((contract, Some(schema.text))),
            Err(error) if model.needs_schema => Err(error),
            Err(_) => Ok((self.base_contract.clone(), None)),
        }
    }

    /// Removes the models at the end of a chain that cannot take the request, so that the last one has no successor.
    pub(super) fn remove_unusable_tail(&mut self) {
        while let [_, .., last] = &self.models[..]
            && self.prepare_contract(last).is_err()
        {
            self.models.pop();
        }
        // A queued job may come from a worker with a longer chain.
        self.retry_state.model_index = self.retry_state.model_index.min(self.models.len() - 1);
    }

    /// Selects the first model from `index` on that can take the request. Otherwise returns the error of the first.
    pub(super) fn select_model(&mut self, index: usize) -> Result<(), ContractError> {
        (self.contract, self.schema) = match self.prepare_contract(&self.models[index]) {
            Ok(prepared) => prepared,
            Err(error) if index + 1 < self.models.len() => return self.select_model(index + 1).map_err(|_| error),
            Err(error) => return Err(error),
        };
        if index != self.retry_state.model_index {
            let RetryState { attempts, elapsed_ms, tool_turns, .. } = std::mem::take(&mut self.retry_state);
            self.retry_state =
                RetryState { attempts, elapsed_ms, tool_turns, model_index: index, ..RetryState::default() };
        }
        self.confidence = None;
        if let Some(source) = &self.tool_source {
            self.tools = (source.list_definitions)(self.get_model().tool_dialect)?;
        }
        self.prompt = self.contract.prompt();
        self.audit.model = self.get_model().label();
        self.audit.prompt_fingerprint = self.contract.get_prompt_fingerprint().to_string();
        self.audit.repair_rules = self.contract.settings.allowed.label();
        Ok(())
    }

    /// Selects the next model, if there is one and it may succeed where this one stopped for `reason`.
    pub(super) fn escalate(&mut self, reason: Reason) -> bool {
        let may_succeed = match reason {
            Reason::AttemptsExhausted
            | Reason::SameFeedback
            | Reason::TokenCap
            | Reason::LowConfidence
            | Reason::ProviderError
            | Reason::CircuitOpen => true,
            // Only the delay before a retry would pass the deadline.
            Reason::Deadline => !self.remaining_time().is_zero(),
            _ => false,
        };
        may_succeed && self.has_next_model() && self.select_model(self.retry_state.model_index + 1).is_ok()
    }
}

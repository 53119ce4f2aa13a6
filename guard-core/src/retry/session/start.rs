//! Creates a session.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};

use super::state::{Check, ReplyTraits, Session, State, ToolSource};
use crate::contract::{Contract, LlmOutput};
use crate::diagnostics::Category;
use crate::model::{ModelInfo, Request};
use crate::retry::audit::{Audit, Reason};
use crate::retry::config::Guard;
use crate::retry::fallback::Fallback;
use crate::retry::outcome::LastErrors;
use crate::retry::state::RetryState;
use crate::retry::telemetry::Trace;

/// What the caller gave a request.
pub(in crate::retry) struct SessionParams<'a, T> {
    pub guard: Cow<'a, Guard>,
    pub contract: Contract<'a, T>,
    pub request: Request,
    pub fallback: Fallback<'a, T>,
    pub checks: Vec<Check<'a, T>>,
    pub tool_source: Option<ToolSource<'a>>,
}

impl<'a, T: LlmOutput> Session<'a, T> {
    pub(in crate::retry) fn new(params: SessionParams<'a, T>, model: ModelInfo, retry_state: RetryState) -> Self {
        let SessionParams { guard, contract, request, fallback, checks, tool_source } = params;
        let contract = contract.with_default_input(|| Some(request.join_input()));
        let pool = contract.example_pool.iter();
        let examples: Vec<_> =
            pool.flat_map(|pool| pool.select_examples(&request.join_input(), request.is_labelled)).cloned().collect();
        let audit = Audit {
            request_id: request.id.clone().unwrap_or_else(|| format!("{:016x}", RandomState::new().hash_one(0))),
            contract: contract.get_name().to_owned(),
            contract_version: contract.get_version(),
            contract_fingerprint: contract.fingerprint().to_string(),
            prompt_fingerprint: contract.get_prompt_fingerprint().to_string(),
            repair_rules: contract.settings.allowed.label(),
            model: model.label(),
            examples: examples.iter().map(|example| example.id.clone()).collect(),
            min_confidence: guard.min_confidence.map(|threshold| threshold.min(f64::MAX)),
            attempts: Vec::new(),
            reason: Reason::Passed,
            category: None,
            fallback: None,
            elapsed_ms: 0,
        };
        let is_expected_version = request.matches_contract(contract.get_version(), contract.fingerprint());
        let definition_error = contract.get_schema_cache().document.definition_errors.first().cloned();
        let mut session = Self {
            started_at: guard.clock.now(),
            guard,
            trace: Trace::start(&audit.request_id, contract.get_name()),
            prompt: contract.prompt(),
            base_contract: contract.clone(),
            contract,
            request,
            models: model.into_models(),
            fallback: fallback.0,
            checks,
            examples,
            schema: None,
            tool_source,
            tools: Vec::new(),
            audit,
            retry_state,
            last_errors: LastErrors::default(),
            last_reply_traits: ReplyTraits::default(),
            pending_value: None,
            confidence: None,
            state: State::Ready,
        };
        session.remove_unusable_tail();
        session.last_errors.contract_error =
            session.select_model(session.retry_state.model_index).err().or(definition_error);
        if !is_expected_version {
            session.state = State::Stopped(Category::VersionMismatch, Reason::VersionMismatch);
        } else if session.last_errors.contract_error.is_some() {
            session.state = State::Stopped(Category::InvalidInput, Reason::InvalidContract);
        }
        session
    }
}

//! Provider health checks, which contain no user input.

use std::time::Duration;

use super::config::Guard;
use crate::contract::{Contract, LlmOutput};
use crate::model::{Call, Message, ModelInfo, Request};

const PROBE_INPUT: &str = "ping";
const PROBE_ID: &str = "probe";

impl Guard {
    /// Builds a minimal call.
    pub(crate) fn make_health_call(&self, model_index: usize) -> Call {
        Call {
            messages: vec![Message::user(PROBE_INPUT)],
            max_tokens: 16,
            temperature: None,
            timeout: self.call_timeout.min(Duration::from_secs(20)),
            schema: None,
            expects_object: false,
            request_id: PROBE_ID.into(),
            attempt: 1,
            is_sensitive: false,
            needs_logprobs: false,
            needs_stream: false,
            tools: Vec::new(),
            model_index,
            omits_prompt: false,
        }
    }

    /// Builds the first call of a request for `contract`, with a neutral input, for the model of a chain at `model_index`.
    pub(crate) fn make_control_call<T: LlmOutput>(
        &self,
        contract: &Contract<'_, T>,
        model: ModelInfo,
        model_index: usize,
    ) -> Call {
        let model = model.into_models().into_iter().nth(model_index).unwrap_or_default();
        Call {
            model_index,
            ..self.ask(contract, Request::new(PROBE_INPUT).id(PROBE_ID)).into_session(model).build_next_call()
        }
    }
}

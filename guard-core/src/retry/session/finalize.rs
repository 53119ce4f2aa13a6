//! Finalizes a request: the fallback, the last good cache and the audit record.

use std::sync::PoisonError;

use super::state::{Session, State, to_millis};
use crate::contract::LlmOutput;
use crate::diagnostics::Category;
use crate::parse::Fingerprint;
use crate::retry::audit::{Audit, Reason};
use crate::retry::fallback::{FallbackStrategy, HandOff};
use crate::retry::outcome::{Failure, FailureDetails, FallbackSource, Outcome, Verdict};

impl<T: LlmOutput> Session<'_, T> {
    /// Returns a hash of the request's identity. `None` if the request has a context that cannot be identified,
    /// since the prompt contains only part of a context.
    fn get_cache_key(&self) -> Option<Fingerprint> {
        let context_hash = match self.contract.settings.context.filter(|_| self.request.scope.is_empty()) {
            Some(context) => Some(self.contract.get_schema_cache().document.context_hasher?(context)?),
            None => None,
        };
        let identity = (
            std::any::type_name::<T>(),
            &self.audit.contract_fingerprint,
            self.base_contract.prompt().to_string(),
            &self.request.scope,
            context_hash,
            &self.request.messages,
        );
        serde_json::to_vec(&identity).ok().map(Fingerprint::of)
    }

    pub(super) fn cache_last_good(&self, value: &T) {
        if matches!(self.fallback, FallbackStrategy::LastGood)
            && let Some(key) = self.get_cache_key()
            && let Ok(json) = value.to_json()
        {
            let mut cache = self.guard.shared.last_good.lock().unwrap_or_else(PoisonError::into_inner);
            cache.insert(key, json, self.guard.last_good_capacity);
        }
    }

    pub(super) fn fall_back(&mut self, category: Category, reason: Reason) -> State<T> {
        let fallback_value = match std::mem::replace(&mut self.fallback, FallbackStrategy::Error) {
            FallbackStrategy::Error => None,
            // A value would hide the error from the caller.
            FallbackStrategy::Default(_) | FallbackStrategy::LastGood if reason == Reason::CheckError => None,
            FallbackStrategy::Default(value) => {
                Some((self.contract.check_rules(&value).ok().map(|()| value), FallbackSource::Default))
            }
            FallbackStrategy::LastGood => {
                let json = self.get_cache_key().and_then(|key| {
                    self.guard.shared.last_good.lock().unwrap_or_else(PoisonError::into_inner).get(key)
                });
                let parse_cached = |json: String| {
                    self.contract.clone().with_default_dialect().parse(&json).ok().map(|accepted| accepted.value)
                };
                json.map(|json| (parse_cached(json), FallbackSource::LastGood))
            }
            FallbackStrategy::HandOff(hand_off) => {
                let request = self.request.clone();
                return self.fail(category, reason, Some("hand_off"), |failure| {
                    hand_off(HandOff { request, failure: failure.clone() });
                    Verdict::HandedOff(failure)
                });
            }
        };
        match fallback_value {
            Some((Some(value), source)) => State::FallingBack(value, source, category, reason),
            Some((None, _)) => self.fail(category, reason, Some("refused"), Verdict::Failed),
            None => self.fail(category, reason, None, Verdict::Failed),
        }
    }

    pub(super) fn fail(
        &mut self,
        category: Category,
        reason: Reason,
        fallback: Option<&str>,
        make_verdict: impl FnOnce(Failure) -> Verdict<T>,
    ) -> State<T> {
        let audit = self.finalize_audit(Some(category), reason, fallback);
        let failure = Failure(Box::new(FailureDetails {
            category,
            audit: audit.clone(),
            last_errors: std::mem::take(&mut self.last_errors),
            has_attachments: self.request.messages.iter().any(|message| !message.attachments.is_empty()),
        }));
        State::Ended(Box::new(Outcome { verdict: make_verdict(failure), audit, confidence: self.confidence.take() }))
    }

    pub(super) fn finalize_audit(
        &mut self,
        category: Option<Category>,
        reason: Reason,
        fallback: Option<&str>,
    ) -> Audit {
        let (attempts, elapsed_ms) = (std::mem::take(&mut self.retry_state.attempts), to_millis(self.elapsed()));
        let audit = Audit {
            attempts,
            reason,
            category,
            fallback: fallback.map(str::to_owned),
            elapsed_ms,
            ..self.audit.clone()
        };
        self.guard.shared.counters.record_outcome(&audit);
        self.trace.record_outcome(&audit);
        audit
    }
}

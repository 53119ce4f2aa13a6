//! The last validation stage: accepts a value that has passed its checks, unless its confidence is too low.

use std::time::Duration;

use super::state::{Session, State};
use crate::codec::Encoder;
use crate::contract::{Accepted, LlmOutput};
use crate::diagnostics::{Category, Code, Description, Issue, Path, Phrase, Rejection};
use crate::model::{Message, Role};
use crate::parse::Finish;
use crate::retry::audit::{Attempt, AuditEntry, Decision, Reason};
use crate::retry::confidence::{Confidence, Measurement, measure_agreement, measure_logprobs};
use crate::retry::outcome::{Outcome, Verdict};
use crate::retry::state::AgreementState;
use crate::schema::{ContractError, Dialect};

pub(crate) const CONFIDENCE_ERROR_PATH: &str = "min_confidence";
const MAX_ISSUE_COUNT: usize = 100;

pub(super) fn make_confidence_error() -> ContractError {
    let reason = "the model gives no log probabilities for this request; measure agreement instead with --agreement-calls (`Guard::agreement_calls`)";
    ContractError::new(CONFIDENCE_ERROR_PATH, reason)
}

fn make_issue(path: Path, expected: Description) -> Issue {
    Issue { path, ..Issue::new(Code::LowConfidence, 0..0, expected) }
}

impl<T: LlmOutput> Session<'_, T> {
    /// Only a local server reports the probabilities from before its grammar's mask.
    fn detects_forced_values(&self) -> bool {
        self.guard.detect_forced_values && self.schema.is_some() && self.contract.settings.dialect == Dialect::Local
    }

    pub(super) fn needs_logprobs(&self) -> bool {
        self.get_model().has_logprobs
            && self.retry_state.agreement.is_none()
            && (self.guard.min_confidence.is_some() || self.detects_forced_values())
    }

    /// Gives each agreement call another framing: the examples in another order, and the prompt after the input.
    pub(super) fn reframe_messages(&self, messages: &mut Vec<Message>) {
        let Some(agreement) = &self.retry_state.agreement else { return };
        let first_index = messages.iter().take_while(|message| message.role == Role::System).count();
        let turn_count = 2 * self.examples.len();
        messages[first_index..][..turn_count]
            .rotate_left((2 * (agreement.other_values.len() + 1)).checked_rem(turn_count).unwrap_or(0));
        let phrases = [Phrase::AgreementReread, Phrase::AgreementEvidence, Phrase::AgreementFields];
        let instruction =
            self.contract.settings.wording.template(phrases[agreement.other_values.len() % phrases.len()]);
        messages.push(Message::user(format!("{instruction}\n{}", &*self.prompt)));
        // Some models refuse two user messages in a row.
        if let [.., previous, last] = &mut messages[..]
            && previous.role == Role::User
        {
            previous.content.extend(["\n\n", &last.content]);
            messages.pop();
        }
    }

    /// Decides on a value that has passed the contract and every check.
    pub(super) fn check_confidence(&mut self, accepted: Accepted<T>, mut attempt: Attempt, reply: String) -> State<T> {
        let tokens = std::mem::take(&mut self.last_reply_traits.logprobs);
        let measurement =
            (!tokens.is_empty()).then(|| measure_logprobs(&self.contract, &reply, &accepted.value, &tokens)).flatten();
        let issues = match measurement {
            Some(Measurement { confidence, forced_paths }) => {
                let issues = self.record_confidence(&mut attempt, confidence);
                match self.detects_forced_values() && !forced_paths.is_empty() {
                    true => forced_paths
                        .iter()
                        .map(|path| make_issue(path.to_redacted(), Phrase::Intended.into()))
                        .collect(),
                    false => issues,
                }
            }
            None if self.guard.min_confidence.is_none() => Vec::new(),
            None if self.guard.agreement_calls > 0 => {
                let value = Encoder::encode_json(&accepted.value);
                (self.retry_state.feedback, self.retry_state.rejected_reply) = (None, None);
                self.pending_value = Some(accepted);
                return self.request_agreement(AgreementState { reply, value, other_values: Vec::new() }, attempt);
            }
            None if tokens.is_empty() && !self.has_next_model() => {
                self.last_errors.contract_error = Some(make_confidence_error());
                let attempt = Attempt { category: Some(Category::InvalidInput), ..attempt };
                return self.stop(attempt, Category::InvalidInput, Reason::InvalidContract);
            }
            None => vec![make_issue(Path::default(), Phrase::Measurable.into())],
        };
        if issues.is_empty() {
            self.accept_value(accepted, attempt)
        } else {
            self.reject_low_confidence(attempt, reply, issues)
        }
    }

    /// The wait lets a batch pace each call.
    fn request_agreement(&mut self, agreement: AgreementState, attempt: Attempt) -> State<T> {
        self.record_attempt(attempt, Decision::Retry, Reason::Agreement);
        self.retry_state.agreement = Some(agreement);
        State::Waiting(Duration::ZERO)
    }

    pub(super) fn record_agreement_reply(
        &mut self,
        mut agreement: AgreementState,
        mut attempt: Attempt,
        reply: &str,
        finish: &Finish,
    ) -> State<T> {
        agreement.other_values.push(self.contract.parse_to_json(reply, finish));
        // The calls that remain count as agreeing, so none is made once the minimum is out of reach.
        let remaining_count = self.guard.agreement_calls.saturating_sub(agreement.other_values.len());
        let confidence = measure_agreement(&self.contract, &agreement.value, &agreement.other_values, remaining_count);
        if remaining_count > 0 && Some(confidence.value) >= self.guard.min_confidence {
            return self.request_agreement(agreement, attempt);
        }
        let issues = self.record_confidence(&mut attempt, confidence);
        if !issues.is_empty() {
            return self.reject_low_confidence(attempt, agreement.reply, issues);
        }
        match self.pending_value.take().map_or_else(|| self.contract.parse_with(&agreement.reply, &Finish::Stop), Ok) {
            Ok(accepted) => self.accept_value(accepted, attempt),
            Err(rejection) => self.handle_rejection(attempt, rejection, agreement.reply, &Finish::Stop),
        }
    }

    /// Returns an issue for each field below the minimum.
    fn record_confidence(&mut self, attempt: &mut Attempt, confidence: Confidence) -> Vec<Issue> {
        let min_confidence = self.guard.min_confidence.unwrap_or(0.0);
        let expected = || Description::with_argument(Phrase::Confident, min_confidence.to_string());
        attempt.confidence = Some(confidence.value);
        let fields = self.confidence.insert(confidence).fields.iter().filter(|field| field.value < min_confidence);
        fields.map(|field| make_issue(field.path.clone(), expected())).collect()
    }

    fn accept_value(&mut self, accepted: Accepted<T>, attempt: Attempt) -> State<T> {
        self.record_attempt(attempt, Decision::Accept, Reason::Passed);
        self.cache_last_good(&accepted.value);
        let audit = self.finalize_audit(None, Reason::Passed, None);
        State::Ended(Box::new(Outcome {
            verdict: Verdict::Accepted(accepted),
            audit,
            confidence: self.confidence.take(),
        }))
    }

    /// Feedback would only make the same model guess again, so the request goes to the next one or stops.
    fn reject_low_confidence(&mut self, mut attempt: Attempt, reply: String, mut issues: Vec<Issue>) -> State<T> {
        issues.truncate(MAX_ISSUE_COUNT);
        (attempt.category, attempt.faults) = (Some(Category::LowConfidence), AuditEntry::from_issues(&issues));
        self.last_errors.rejection = Some(Rejection::from_issues(issues, self.contract.settings.wording.clone()));
        self.last_errors.reply = Some(reply);
        self.stop(attempt, Category::LowConfidence, Reason::LowConfidence)
    }
}

//! Parses a reply by a contract, and validates a value that was built in code.

use std::any::Any;
use std::sync::Arc;

use super::typed::{Accepted, Contract, LlmOutput, Upgrader};
use crate::codec::kind::Supplied;
use crate::codec::{Decoder, Encoder, ValidationState};
use crate::diagnostics::{Code, Fault, Findings, Issue, Phrase, Rejection};
use crate::json::Limits;
use crate::parse::{Finish, ParseContext};
use crate::rules::{InputText, Rules};
use crate::schema::find_quotes;

impl<T: LlmOutput, S> Contract<'_, T, S> {
    /// Builds the rejection for the `faults` that external checks returned for `value`.
    pub(crate) fn make_fault_rejection(&self, faults: Vec<Fault>, value: &T) -> Rejection {
        let (_, diagnostics) = self
            .make_validation_state(None)
            .run(&Limits::DEFAULT, |validator| validator.report_faults(faults, value, false));
        Rejection::new(diagnostics.finish("", self.is_sensitive()), self.settings.wording.clone())
    }

    fn make_validation_state<'a>(&'a self, context: Option<&'a dyn Any>) -> ValidationState<'a> {
        let mut state = ValidationState::with_optional_context(context);
        state.contract = Some(&self.settings);
        state
    }

    /// Decodes `json` that the program supplied, strictly and without spans.
    pub(super) fn decode_trusted(&self, json: &str, context: Option<&dyn Any>) -> Result<T, Rejection> {
        let mut decoder = Decoder::strict(json, context);
        decoder.validation.contract = Some(&self.settings);
        let value = self.settings.decode_root::<T>(&mut decoder);
        if decoder.reader.peek() != 0 {
            decoder.reader.fail_unexpected(Phrase::OnlyJson);
        }
        let mut issues = decoder.reader.diagnostics.finish(json, self.is_sensitive()).issues;
        issues.iter_mut().for_each(|issue| issue.span = 0..0);
        value.filter(|_| issues.is_empty()).ok_or_else(|| Rejection::from_issues(issues, self.settings.wording.clone()))
    }

    pub(super) fn validate_value(&self, value: &T, context: Option<&dyn Any>) -> Result<(), Rejection> {
        if self.settings.dynamic_root.is_some() {
            // Only the root's decoder knows the rules.
            return self.decode_trusted(&Encoder::encode_json(value), context).map(drop);
        }
        let (is_valid, diagnostics) = self
            .make_validation_state(context)
            .run(&self.settings.limits, |validator| validator.validate_value(value, &Rules::NONE));
        if is_valid {
            return Ok(());
        }
        Err(Rejection::new(diagnostics.finish("", self.is_sensitive()), self.settings.wording.clone()))
    }

    pub(super) fn validate_round_trip(&self, value: &T, json: &str) -> Result<(), Rejection> {
        let mut decoder = Decoder::strict(json, None);
        decoder.validation.skips_checks = true;
        if T::decode(&mut decoder, &Rules::NONE)
            .is_some_and(|decoded| Encoder::encode_json(&decoded) == Encoder::encode_json(value))
        {
            return Ok(());
        }
        self.validate_value(value, None)?;
        let mut issues = decoder.reader.diagnostics.finish(json, self.is_sensitive()).issues;
        issues.extend(issues.is_empty().then(|| Issue::new(Code::Conversion, 0..0, Phrase::Acceptable)));
        Err(Rejection::from_issues(issues, self.settings.wording.clone()))
    }

    #[inline]
    pub(super) fn parse_accepted(parse_context: ParseContext<'_>, finish: &Finish) -> Result<Accepted<T>, Rejection> {
        let settings = parse_context.settings;
        parse_context.parse(
            finish,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |value, findings| {
                let (repairs, warnings) =
                    findings.map(|Findings { repairs, warnings, .. }| (repairs, warnings)).unwrap_or_default();
                let find = |input: &Arc<InputText>| {
                    find_quotes(
                        &settings.get_schema_cache().document,
                        &Encoder::encode_json(&value),
                        input,
                        settings.limits,
                    )
                };
                Accepted { quotes: settings.input.as_ref().map(find).unwrap_or_default(), value, repairs, warnings }
            },
        )
    }
}

impl<T: LlmOutput, S: Supplied> Contract<'_, T, S> {
    /// Parses a reply whose finish reason is unknown.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with every issue of `reply`.
    #[inline]
    pub fn parse(&self, reply: &str) -> Result<Accepted<T>, Rejection> {
        self.parse_with(reply, &Finish::Unknown)
    }

    /// Parses a reply that has the finish reason `finish`.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with every issue of `reply`. A truncated or filtered reply is rejected even if it
    /// parses.
    #[inline]
    pub fn parse_with(&self, reply: &str, finish: &Finish) -> Result<Accepted<T>, Rejection> {
        Self::parse_accepted(ParseContext::new(&self.settings, reply), finish)
    }

    #[inline]
    pub(super) fn parse_value(&self, reply: &str) -> Result<T, Rejection> {
        ParseContext { issues_only: true, ..ParseContext::new(&self.settings, reply) }
            .parse(&Finish::Unknown, |value, _| value)
    }

    /// Parses a stored reply, which may be of a version named by `upgrades_from`. The converted value is validated
    /// against the current rules.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with the issues of `reply` under the version that it declares.
    pub fn parse_stored(&self, reply: &str) -> Result<Accepted<T>, Rejection> {
        self.parse_stored_with(reply, &Finish::Unknown, T::parse_and_upgrade)
    }

    pub(super) fn parse_stored_with(
        &self,
        reply: &str,
        finish: &Finish,
        upgrade: Upgrader<T, S>,
    ) -> Result<Accepted<T>, Rejection> {
        self.parse_with(reply, finish).or_else(|rejection| {
            let is_other_version =
                |issue: &Issue| matches!(issue.code, Code::Version | Code::Missing) && issue.path == "version";
            let upgraded = rejection.issues().iter().any(is_other_version).then(|| upgrade(self, reply)).flatten();
            upgraded.unwrap_or(Err(rejection))
        })
    }

    /// Returns the issues in `prefix` that no continuation can resolve, if any.
    pub(crate) fn find_prefix_issues(&self, prefix: &str) -> Option<Rejection> {
        ParseContext::new(&self.settings, prefix).validate_prefix(&mut None::<T>)
    }

    /// Whether `text` is valid, without running any business check.
    pub(super) fn is_valid_without_checks(&self, text: &str) -> bool {
        Self::parse_accepted(
            ParseContext { issues_only: true, skip_checks: true, ..ParseContext::new(&self.settings, text) },
            &Finish::Stop,
        )
        .is_ok()
    }

    /// Validates a `value` constructed in code against the same rules, facts and checks as a reply.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with every issue of the value.
    pub fn check_rules(&self, value: &T) -> Result<(), Rejection> {
        self.validate_value(value, self.settings.get_fact_context())
    }
}

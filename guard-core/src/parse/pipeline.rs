//! Runs the validation stages on a reply, starting with the finish reason. Only the entry point is generic, so the rest
//! is compiled once.

use super::context::{DecodeAttempt, ParseContext};
use super::envelope::Envelope;
use super::extraction::{self, ExtractionResult};
use super::finish::Finish;
use crate::codec::{ContractView, Decode, DecodeTarget};
use crate::diagnostics::{
    Category, Code, Description, DiagnosticCollector, Findings, Issue, Phrase, Rejection, RepairRule, RepairSet,
};
use crate::json::Halt;

impl ParseContext<'_> {
    /// Parses and validates the reply, and passes the value to `accept`, with the findings unless the fast path
    /// applied.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn parse<T: Decode, R>(
        mut self,
        finish: &Finish,
        accept: impl FnOnce(T, Option<Findings>) -> R,
    ) -> Result<R, Rejection> {
        match finish {
            Finish::Stop => self.allowed = self.settings.allowed,
            _ if finish.is_normal() => {}
            _ => return Err(self.reject_unfinished(finish)),
        }
        if self.reply.len() > self.settings.limits.bytes {
            return Err(self.reject_too_large());
        }
        let envelope = Envelope::parse(self.reply).map_err(|issue| self.reject(*issue))?;
        let mut target = None;
        let first_attempt =
            if matches!(self.reply.as_bytes().get(envelope.value_start), Some(b'{' | b'[')) && !self.wraps_root() {
                let mut decoder = self.make_decoder(envelope.value_start);
                match self.settings.decode_root(&mut decoder) {
                    Some(value)
                        if decoder.reader.diagnostics.entry_count() == 0
                            && envelope.is_closed_by(decoder.reader.rest()) =>
                    {
                        return Ok(accept(value, None));
                    }
                    value => target = value.filter(|_| decoder.reader.diagnostics.issue_count == 0),
                }
                Some(Self::finish_decoding(decoder, target.is_some()))
            } else {
                None
            };
        let findings = self.parse_slow_path(envelope, first_attempt, finish, &mut target)?;
        Ok(accept(target.expect("a successful decode stores its value in the target"), Some(findings)))
    }

    #[inline(never)]
    fn parse_slow_path(
        &self,
        envelope: Envelope<'_>,
        first_attempt: Option<DecodeAttempt>,
        finish: &Finish,
        target: &mut dyn DecodeTarget,
    ) -> Result<Findings, Rejection> {
        let extraction = self.extract(envelope, first_attempt, target);
        self.build_parse_result(extraction.attempt).map_err(|mut rejection| {
            if self.allowed.union(RepairSet::LENIENT.without(RepairRule::LastBrace)) != self.allowed {
                self.explain_with_lenient_mode(envelope, finish, &mut rejection, target);
            }
            rejection
        })
    }

    fn extract(
        &self,
        envelope: Envelope<'_>,
        first_attempt: Option<DecodeAttempt>,
        target: &mut dyn DecodeTarget,
    ) -> ExtractionResult {
        match first_attempt {
            None if self.should_search_first(envelope) => extraction::search(self, envelope, None, target),
            first_attempt => self.resolve_first_attempt(
                envelope,
                first_attempt.unwrap_or_else(|| self.decode_at(envelope.value_start, target)),
                target,
            ),
        }
    }

    /// Resolves `first_attempt` to a result, searching the reply if a repair rule allows it.
    fn resolve_first_attempt(
        &self,
        envelope: Envelope<'_>,
        first_attempt: DecodeAttempt,
        target: &mut dyn DecodeTarget,
    ) -> ExtractionResult {
        let rest = self.reply.get(first_attempt.end..).unwrap_or_default();
        let is_final = match first_attempt.halt {
            None => envelope.is_closed_by(rest),
            Some(Halt::Syntax(_)) => false,
            Some(_) => true,
        };
        let to_result = |attempt| ExtractionResult { attempt, has_answer: true };
        if is_final {
            return to_result(if first_attempt.is_valid {
                first_attempt
            } else {
                self.decode_unwrapped(envelope.value_start, target).unwrap_or(first_attempt)
            });
        }
        if self.is_search_allowed() {
            return extraction::search(self, envelope, Some(first_attempt), target);
        }
        let starts_as_json =
            matches!(self.reply.as_bytes().get(envelope.value_start), Some(b'{' | b'[')) || first_attempt.is_valid;
        to_result(match first_attempt.halt {
            Some(_) if starts_as_json => first_attempt,
            None if starts_as_json => {
                let mut first_attempt = DecodeAttempt { is_valid: false, ..first_attempt };
                first_attempt.diagnostics.record_fatal_issue(Issue::new(
                    Code::Wrapper,
                    self.reply.len() - rest.trim_start().len()..self.reply.len(),
                    Phrase::OnlyJson,
                ));
                first_attempt
            }
            _ => DecodeAttempt::from_issue(self.make_no_answer_issue(envelope)),
        })
    }

    /// Records on `rejection` whether lenient mode would accept the reply. Also adds the issues of a value surrounded
    /// by prose, which saves a retry.
    fn explain_with_lenient_mode(
        &self,
        envelope: Envelope<'_>,
        finish: &Finish,
        rejection: &mut Rejection,
        target: &mut dyn DecodeTarget,
    ) {
        let is_repairable = |issue: &Issue| match issue.code {
            Code::Truncated => *finish == Finish::Stop,
            code => matches!(
                code,
                Code::Wrapper
                    | Code::Syntax
                    | Code::Type
                    | Code::Missing
                    | Code::UnknownField
                    | Code::DuplicateKey
                    | Code::Enum
                    | Code::Fact
            ),
        };
        let is_wrapped = rejection.category() == Category::InvalidWrapper;
        if rejection.reached_issue_limit() || !is_wrapped && !rejection.issues().iter().all(is_repairable) {
            return;
        }
        let lenient = if *finish == Finish::Stop {
            RepairSet::LENIENT
        } else {
            RepairSet::LENIENT.without(RepairRule::LastBrace)
        };
        let allowed = self.allowed.union(lenient).difference(self.settings.denied);
        let context = ParseContext { allowed, issues_only: true, earlier_issues: Some(rejection.issues()), ..*self };
        let get_first_line = || self.make_no_answer_issue(envelope).span;
        let lacks_json =
            rejection.issues().iter().any(|issue| issue.code == Code::Syntax && issue.span == get_first_line());
        // A borrowed request context cannot outlive this call.
        if !lacks_json && self.settings.context.is_none() {
            let would_accept = context.defer_parse(target.get_constructor());
            return rejection.set_lenient_hint(would_accept);
        }
        let extraction = context.extract_with_deferred_checks(envelope, target);
        let would_accept = extraction.attempt.is_valid;
        if extraction.has_answer && lacks_json {
            let mut issues = vec![Issue::new(Code::Wrapper, get_first_line(), Phrase::OnlyJson)];
            issues.extend(
                self.build_findings(extraction.attempt.diagnostics)
                    .issues
                    .into_iter()
                    .filter(|issue| issue.code != Code::Wrapper),
            );
            *rejection = Rejection::from_issues(issues, self.settings.wording.clone());
        }
        rejection.set_lenient_hint(move |_| would_accept);
    }

    /// Like `extract`, but runs the business checks only if all other validation passes.
    fn extract_with_deferred_checks(&self, envelope: Envelope<'_>, target: &mut dyn DecodeTarget) -> ExtractionResult {
        let extraction = Self { skip_checks: true, ..*self }.extract(envelope, None, target);
        if extraction.attempt.is_valid && extraction.attempt.has_skipped_check && !self.skip_checks {
            self.extract(envelope, None, target)
        } else {
            extraction
        }
    }

    /// Returns a closure that owns a copy of the reply and returns whether it is valid.
    fn defer_parse(
        &self,
        make_target: fn() -> Box<dyn DecodeTarget>,
    ) -> impl Fn(&[Issue]) -> bool + Send + Sync + use<> {
        let Self { allowed, issues_only, skip_checks, has_rounded_numbers, .. } = *self;
        let (settings, reply, tool_name) =
            (self.settings.clone().with_context(None), self.reply.to_owned(), self.tool_name.map(str::to_owned));
        move |earlier_issues| {
            let context = ParseContext {
                settings: &settings,
                reply: &reply,
                tool_name: tool_name.as_deref(),
                earlier_issues: Some(earlier_issues),
                allowed,
                issues_only,
                skip_checks,
                has_rounded_numbers,
            };
            Envelope::parse(&reply).is_ok_and(|envelope| {
                context.extract_with_deferred_checks(envelope, &mut *make_target()).attempt.is_valid
            })
        }
    }

    /// Treats the reply as a prefix, and returns the issues that no continuation can resolve.
    pub fn validate_prefix(mut self, target: &mut dyn DecodeTarget) -> Option<Rejection> {
        if self.reply.len() > self.settings.limits.bytes {
            return Some(self.reject_too_large());
        }
        // The prefix may still be reasoning, or prose before the answer.
        if self.is_search_allowed() {
            return None;
        }
        (self.issues_only, self.skip_checks) = (true, true);
        let envelope = Envelope::parse(self.reply).ok()?;
        let value_text = &self.reply[envelope.value_start..];
        if !value_text.starts_with(['{', '[']) {
            let may_be_opener = ["<think>", "```", "~~~"].iter().any(|opener| opener.starts_with(value_text));
            let signature = &self.settings.get_schema_cache().signature;
            let is_text = value_text.starts_with(|c: char| c.is_alphabetic() && !matches!(c, 't' | 'f' | 'n'));
            let is_unrecoverable = !may_be_opener
                && is_text
                && (signature.is_object || signature.is_list)
                && !self.allowed.contains(RepairRule::BareWord);
            return is_unrecoverable.then(|| {
                self.reject(Issue::new(Code::Wrapper, envelope.value_start..self.reply.len(), Phrase::OnlyJson))
            });
        }
        let attempt = self.decode_at(envelope.value_start, target);
        // A syntax error near the end may be an incomplete token, such as a fence or an escape sequence.
        if matches!(attempt.halt, Some(Halt::Syntax(offset)) if self.reply.len() - offset < 16)
            || self.allowed.contains(RepairRule::WrapperKey)
        {
            return None;
        }
        let mut issues = self.build_findings(attempt.diagnostics).issues;
        issues.retain(|issue| issue.code != Code::Truncated);
        if attempt.halt.is_none() && !envelope.may_be_closed_by(&self.reply[attempt.end..]) {
            issues.push(Issue::new(Code::Wrapper, attempt.end..self.reply.len(), Phrase::OnlyJson));
        }
        (!issues.is_empty()).then(|| Rejection::from_issues(issues, self.settings.wording.clone()))
    }

    #[inline]
    fn is_search_allowed(&self) -> bool {
        [RepairRule::Prose, RepairRule::Reasoning, RepairRule::RepeatedAnswer]
            .iter()
            .any(|rule| self.allowed.contains(*rule))
    }

    /// Whether to search without a first attempt: the reply starts with prose, and the root is an object or list.
    fn should_search_first(&self, envelope: Envelope<'_>) -> bool {
        let value_text = &self.reply[envelope.value_start..];
        let is_prose = value_text.starts_with(|c: char| matches!(c, '<' | '#' | '/') || c.is_alphabetic())
            && !["null", "None", "true", "false"].iter().any(|literal| value_text.starts_with(literal));
        self.is_search_allowed() && is_prose && {
            let document = &self.settings.get_schema_cache().document;
            self.tool_name.is_some() || document.root_is_container()
        }
    }

    fn build_findings(&self, diagnostics: DiagnosticCollector) -> Findings {
        diagnostics.finish(self.reply, self.settings.get_redaction().is_sensitive)
    }

    fn build_parse_result(&self, attempt: DecodeAttempt) -> Result<Findings, Rejection> {
        let findings = self.build_findings(attempt.diagnostics);
        if attempt.is_valid { Ok(findings) } else { Err(Rejection::new(findings, self.settings.wording.clone())) }
    }

    #[cold]
    fn reject(&self, issue: Issue) -> Rejection {
        Rejection::from_issues(vec![issue], self.settings.wording.clone())
    }

    #[cold]
    fn reject_too_large(&self) -> Rejection {
        let limit = self.settings.limits.bytes;
        self.reject(Issue::new(
            Code::TooLarge,
            self.reply.floor_char_boundary(limit)..self.reply.len(),
            Description::with_argument(Phrase::MaxBytes, limit.to_string()),
        ))
    }

    #[cold]
    fn reject_unfinished(&self, finish: &Finish) -> Rejection {
        let (code, expected) = if *finish != Finish::Refused {
            (Code::Truncated, Phrase::CompleteJson)
        } else {
            (Code::Refused, Phrase::Unfiltered)
        };
        self.reject(Issue::new(code, self.reply.len()..self.reply.len(), expected))
    }
}

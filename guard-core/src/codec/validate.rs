//! Validates a constructed value against rules, request facts and checks.

use std::any::Any;
use std::collections::HashSet;
use std::ops::Range;

use super::encode::{Encode, Encoder};
use crate::diagnostics::{Code, Description, DiagnosticCollector, Fault, Issue, Label, Phrase, Redaction, quoting};
use crate::json::Limits;
use crate::rules::{FactCache, InputText, Num, Rules, Unit, ViolationCallback};

/// A value that can be validated. A method that returns `false` has reported the issues.
pub trait Validate: Encode {
    /// Validates the value against `rules` alone.
    fn validate_rules(&self, _validator: &mut Validator<'_, '_>, _rules: &Rules) -> bool {
        true
    }

    /// Validates the value against the rules and checks of its type and of the types inside it.
    fn validate_contents(&self, _validator: &mut Validator<'_, '_>) -> bool {
        true
    }

    /// Returns whether the value's type accepts null.
    fn is_nullable(&self) -> bool {
        false
    }
}

/// What validation reads from the settings of a contract.
pub(crate) trait ContractView {
    fn get_redaction(&self) -> &Redaction;
    fn get_input(&self) -> Option<&InputText>;
    /// Whether null stands for an absent optional field.
    fn encodes_absent_as_null(&self) -> bool;
}

/// The settings and caches that all validators of one pass share.
pub(crate) struct ValidationState<'a> {
    pub context: Option<&'a dyn Any>,
    /// Skips facts and checks whose context is missing, instead of reporting an issue.
    pub is_context_optional: bool,
    /// `None` for a value that belongs to no contract.
    pub contract: Option<&'a dyn ContractView>,
    pub skips_checks: bool,
    pub has_skipped_check: bool,
    /// The issues of an earlier pass over the reply. Only the checks that they blocked are run.
    pub earlier_issues: Option<&'a [Issue]>,
    /// Estimated heap size of the values decoded so far, excluding strings.
    pub allocated_bytes: usize,
    fact_cache: Option<Box<FactCache<'a>>>,
}

impl<'a> ValidationState<'a> {
    #[inline]
    pub fn new(context: Option<&'a dyn Any>) -> Self {
        Self {
            context,
            is_context_optional: false,
            contract: None,
            skips_checks: false,
            has_skipped_check: false,
            earlier_issues: None,
            allocated_bytes: 0,
            fact_cache: None,
        }
    }

    /// Creates the state for program-supplied text and values, which may have no context.
    pub fn with_optional_context(context: Option<&'a dyn Any>) -> Self {
        Self { is_context_optional: context.is_none(), ..Self::new(context) }
    }

    /// Whether the contract has a sensitive value.
    pub fn is_sensitive(&self) -> bool {
        self.contract.is_some_and(|contract| contract.get_redaction().is_sensitive)
    }

    /// Copies the settings, without the fact cache and the earlier issues.
    pub fn fork(&self) -> Self {
        Self { fact_cache: None, earlier_issues: None, ..*self }
    }

    /// Runs `validate` on a value that is not part of a reply, and returns its result and diagnostics.
    pub fn run<R>(
        mut self,
        limits: &Limits,
        validate: impl FnOnce(&mut Validator<'_, 'a>) -> R,
    ) -> (R, DiagnosticCollector) {
        let mut diagnostics = DiagnosticCollector::default();
        diagnostics.issues_only = true;
        let result = validate(&mut Validator {
            diagnostics: &mut diagnostics,
            state: &mut self,
            limits,
            span: 0..0,
            is_halted: false,
        });
        (result, diagnostics)
    }
}

/// Reports the issues of one value.
pub struct Validator<'v, 'a> {
    pub(crate) diagnostics: &'v mut DiagnosticCollector,
    pub(crate) state: &'v mut ValidationState<'a>,
    pub(crate) limits: &'v Limits,
    /// The byte range of the value in the reply.
    pub(crate) span: Range<usize>,
    /// The pass has stopped, so no further issue is reported.
    pub(crate) is_halted: bool,
}

impl Validator<'_, '_> {
    fn push_issue(&mut self, make_issue: impl FnOnce() -> Issue) {
        if !self.is_halted {
            self.diagnostics.record_issue(self.limits.issues, make_issue);
            self.is_halted = self.diagnostics.reached_issue_limit;
        }
    }

    #[cold]
    pub(crate) fn report_issue(&mut self, code: Code, expected: impl Into<Description>, actual: Description) {
        let span = self.span.clone();
        self.push_issue(|| Issue { actual, ..Issue::new(code, span, expected) });
    }

    /// Reports each violation that `find_violations` passes to its callback. Returns `true` if there is none.
    #[inline]
    pub(crate) fn report_violations(
        &mut self,
        describe_actual: impl Fn() -> Description,
        find_violations: impl FnOnce(ViolationCallback<'_>),
    ) -> bool {
        let mut is_valid = true;
        find_violations(&mut |code, expected, actual| {
            is_valid = false;
            self.report_issue(code, expected, actual.unwrap_or_else(&describe_actual));
        });
        is_valid
    }

    /// Runs `validate`, and redacts its diagnostics if `is_sensitive`.
    #[inline]
    pub fn with_redaction<R>(&mut self, is_sensitive: bool, validate: impl FnOnce(&mut Self) -> R) -> R {
        let was_sensitive = self.diagnostics.is_sensitive;
        self.diagnostics.is_sensitive |= is_sensitive;
        self.diagnostics.has_sensitive_value |= is_sensitive;
        let result = validate(self);
        self.diagnostics.is_sensitive = was_sensitive;
        result
    }

    /// Runs `validate`, and prefixes the paths of its diagnostics with a label.
    #[inline]
    pub(crate) fn with_label(
        &mut self,
        make_label: impl FnOnce() -> Label,
        validate: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let first_entry = self.diagnostics.entry_count();
        let is_valid = validate(self);
        self.diagnostics.label_entries_from(first_entry, make_label);
        is_valid
    }

    #[inline]
    pub fn with_field(&mut self, name: &'static str, validate: impl FnOnce(&mut Self) -> bool) -> bool {
        self.with_label(|| Label::Field(name), validate)
    }

    #[inline]
    pub fn with_index(&mut self, index: usize, validate: impl FnOnce(&mut Self) -> bool) -> bool {
        self.with_label(|| Label::Index(index), validate)
    }

    /// Validates `value` against its type and against `rules`.
    #[inline]
    pub fn validate_value<T: Validate + ?Sized>(&mut self, value: &T, rules: &Rules) -> bool {
        if !rules.fast_path().has_hooks {
            return value.validate_contents(self) & value.validate_rules(self, rules);
        }
        self.with_redaction(rules.sensitive, |validator| value.validate_contents(validator))
            & self.validate_all_rules(value, rules)
    }

    /// Validates `value` against `rules`, including their facts and warnings.
    pub fn validate_all_rules<T: Validate + ?Sized>(&mut self, value: &T, rules: &Rules) -> bool {
        self.with_redaction(rules.sensitive, |validator| {
            value.validate_rules(validator, rules) && validator.validate_facts_and_warnings(value, rules)
        })
    }

    pub(crate) fn validate_facts_and_warnings<T: Validate + ?Sized>(&mut self, value: &T, rules: &Rules) -> bool {
        let is_valid = rules.facts.is_empty()
            || self.validate_facts(
                &Encoder::encode_canonical(value),
                value.is_nullable(),
                rules,
                &|validator, rules| value.validate_rules(validator, rules),
            );
        if let Some(warn_rules) = rules.warn.as_ref().filter(|_| !self.diagnostics.issues_only) {
            let was_warning = std::mem::replace(&mut self.diagnostics.is_warning_mode, true);
            self.validate_all_rules(value, warn_rules);
            self.diagnostics.is_warning_mode = was_warning;
        }
        is_valid
    }

    /// Returns whether a program-supplied value, such as a default, is valid. Reports no issue.
    pub(crate) fn accepts(&mut self, value: &dyn Validate, rules: &Rules) -> bool {
        self.validate_speculatively(|validator| validator.validate_value(value, rules))
    }

    /// Runs `validate` with diagnostics suppressed.
    pub(crate) fn validate_speculatively(&mut self, validate: impl FnOnce(&mut Self) -> bool) -> bool {
        let (checkpoint, had_suppressed) = (self.diagnostics.checkpoint(), self.diagnostics.has_suppressed_diagnostics);
        let was_suppressed = std::mem::replace(&mut self.diagnostics.is_suppressed, true);
        let is_valid = validate(self);
        (self.diagnostics.is_suppressed, self.diagnostics.has_suppressed_diagnostics) =
            (was_suppressed, had_suppressed);
        if !self.is_halted {
            self.diagnostics.roll_back(checkpoint);
        }
        is_valid
    }

    /// Adds `byte_count` to the memory estimate and halts at the limit. A short input can require a large
    /// allocation, such as `{}` for a wide struct.
    #[inline]
    pub(crate) fn count_allocation(&mut self, byte_count: usize) {
        let max_bytes = self.limits.get_max_allocated_bytes();
        self.state.allocated_bytes = self.state.allocated_bytes.saturating_add(byte_count);
        if self.state.allocated_bytes > max_bytes && !std::mem::replace(&mut self.is_halted, true) {
            let expected = Description::with_argument(Phrase::MaxMemory, max_bytes.to_string());
            self.diagnostics.record_fatal_issue(Issue::new(Code::TooLarge, self.span.end..self.span.end, expected));
        }
    }

    #[inline]
    pub(crate) fn validate_text(&mut self, text: &str, rules: &Rules) -> bool {
        let (min_bytes, max_bytes) = rules.fast_path().bytes;
        min_bytes <= text.len() && text.len() <= max_bytes || {
            let (is_sensitive, contract) = (self.diagnostics.is_sensitive, self.state.contract);
            let may_name_nearest =
                || !is_sensitive && !contract.is_some_and(|contract| contract.get_redaction().is_sensitive);
            self.report_violations(
                || Description::from_excerpt(text),
                |report| rules.find_text_violations(text, may_name_nearest, report),
            )
        }
    }

    #[inline(never)]
    pub(crate) fn validate_number(&mut self, value: Num, rules: &Rules) -> bool {
        if !value.as_f64().is_finite() {
            self.report_issue(Code::Range, Phrase::Finite, Description::default());
            return false;
        }
        let text = value.to_string();
        self.report_violations(
            || describe_number(&text),
            |report| rules.find_number_violations(&text, &|other| value.compare(other), report),
        )
    }

    pub(crate) fn validate_count(&mut self, item_count: usize, rules: &Rules) -> bool {
        self.report_violations(Description::default, |report| {
            rules.find_length_violation(item_count, Unit::Items, report)
        })
    }

    pub(crate) fn validate_items(
        &mut self,
        items: &mut dyn ExactSizeIterator<Item = &dyn Validate>,
        rules: &Rules,
    ) -> bool {
        let mut is_valid = self.validate_count(items.len(), rules);
        if rules.each.is_none() && !rules.unique {
            return is_valid;
        }
        let mut seen_items = HashSet::new();
        for (index, item) in items.enumerate() {
            is_valid &= self.with_index(index, |validator| {
                let is_valid = validator.validate_all_rules(item, rules.item_rules());
                let is_duplicate = rules.unique && !seen_items.insert(Encoder::encode_canonical(item));
                if is_duplicate {
                    validator.report_issue(Code::Unique, Phrase::Unique, Description::default());
                }
                is_valid && !is_duplicate
            });
        }
        is_valid
    }

    /// Validates the canonical JSON of a value against the facts of `rules`.
    fn validate_facts(
        &mut self,
        json: &str,
        is_nullable: bool,
        rules: &Rules,
        validate_rules: &dyn Fn(&mut Self, &Rules) -> bool,
    ) -> bool {
        let text: Option<String> = serde_json::from_str(json).ok();
        for source in rules.facts {
            let input = self.state.contract.and_then(ContractView::get_input);
            let Some(fact) = self.state.fact_cache.get_or_insert_default().get_fact(self.state.context, input, *source)
            else {
                let reads_input = source(&InputText::default()).is_some();
                // Examples and defaults are validated before any request has an input.
                if self.state.is_context_optional || reads_input && self.state.contract.is_none() {
                    continue;
                }
                let expected = if reads_input { Phrase::NeedsInput } else { Phrase::NeedsContext };
                self.report_issue(Code::MissingContext, expected, Description::default());
                return false;
            };
            let is_nullable =
                fact.allows_null(is_nullable, self.state.contract.is_some_and(ContractView::encodes_absent_as_null));
            let checkpoint = self.diagnostics.checkpoint();
            if fact.get_bounds().is_some_and(|bounds| !validate_rules(self, &Rules::from_bounds(bounds))) {
                if self.diagnostics.is_sensitive {
                    self.diagnostics.replace_expected(checkpoint, &Phrase::RequestBound.into());
                }
                return false;
            }
            if let Some(code) = fact.find_violation(json, text.as_deref()) {
                let expected = match (fact.get_listed_values(), &text) {
                    (Some(values), Some(text)) if !self.diagnostics.is_sensitive => {
                        self.describe_nearest(values, text).or_null(is_nullable)
                    }
                    _ => fact.describe(is_nullable, self.diagnostics.is_sensitive),
                };
                self.report_issue(code, expected, describe_json(json));
                return false;
            }
        }
        true
    }

    /// Describes the allowed JSON `values`. Of a long list, it names those nearest to `actual`, unless that would
    /// reveal a sensitive value.
    pub(crate) fn describe_nearest(&self, values: &[impl AsRef<str>], actual: &str) -> Description {
        if self.diagnostics.is_suppressed || self.is_halted {
            return Description::default();
        }
        if self.state.is_sensitive() || self.diagnostics.is_sensitive {
            Description::one_of(values)
        } else {
            Description::nearest_of(values, actual)
        }
    }

    /// Describes the values that the facts of `rules` allow, if they enumerate any.
    pub(crate) fn describe_fact_values(&mut self, rules: &Rules, is_nullable: bool) -> Option<Description> {
        let ValidationState { fact_cache, context, .. } = self.state;
        let facts = rules
            .facts
            .iter()
            .filter_map(|source| fact_cache.get_or_insert_default().get_fact(*context, None, *source));
        let (_, fact) = facts.filter_map(|fact| Some((fact.get_value_rank()?, fact))).min_by_key(|(rank, _)| *rank)?;
        Some(fact.describe(is_nullable, self.diagnostics.is_sensitive || rules.sensitive))
    }

    /// Returns whether business checks should run. A speculative pass skips them.
    pub fn should_run_checks(&mut self) -> bool {
        self.diagnostics.has_suppressed_diagnostics |= self.diagnostics.is_suppressed;
        self.state.has_skipped_check |= self.state.skips_checks;
        !self.diagnostics.is_suppressed && !self.state.skips_checks && !self.is_halted && !self.was_checked()
    }

    /// Returns whether an earlier pass has run the checks of this value.
    pub(crate) fn was_checked(&self) -> bool {
        let Range { start, end } = self.span;
        let prevented_check = |issue: &Issue| match issue.code {
            Code::Syntax => end > issue.span.start,
            Code::Truncated => end >= issue.span.start,
            // The issue spans the enclosing object.
            Code::Missing => start <= issue.span.start && issue.span.end <= end,
            _ => start < issue.span.end && issue.span.start < end,
        };
        self.state.earlier_issues.is_some_and(|issues| !issues.iter().any(prevented_check))
    }

    /// Runs a check that may take the context.
    pub fn run_with_context<C: 'static>(&mut self, check: impl FnOnce(&C) -> Vec<Fault>) -> Vec<Fault> {
        match self.state.context.and_then(|context| context.downcast_ref()) {
            Some(context) => check(context),
            None if self.state.is_context_optional => Vec::new(),
            None => vec![Fault::missing_context()],
        }
    }

    /// Reports the `faults` of a check on `value`, with secrets redacted. Returns whether `faults` is empty.
    #[inline]
    pub fn report_faults(&mut self, faults: Vec<Fault>, value: &dyn Encode, is_sensitive: bool) -> bool {
        let is_valid = faults.is_empty();
        if !is_valid {
            self.push_faults(faults, value, is_sensitive);
        }
        is_valid
    }

    #[cold]
    fn push_faults(&mut self, mut faults: Vec<Fault>, value: &dyn Encode, is_sensitive: bool) {
        let default_redaction = Redaction::default();
        let redaction = self.state.contract.map_or(&default_redaction, ContractView::get_redaction);
        let mut secrets = Encoder::collect_secrets(value, is_sensitive || self.diagnostics.is_sensitive);
        if redaction.is_sensitive {
            let scalars = Encoder::collect_secrets(value, true).into_iter();
            secrets.extend(scalars.filter(|scalar| !redaction.declared_names.contains(scalar.as_str())));
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
        // Fatal faults sort first, so that the issue limit cannot drop them.
        faults.sort_by_key(|fault| !fault.is_fatal());
        for fault in faults {
            let span = self.span.clone();
            self.push_issue(|| fault.redact(&secrets, redaction).into_issue(span));
        }
    }
}

pub(crate) fn describe_number(text: &str) -> Description {
    Description::verbatim(quoting::truncate_chars(text, quoting::MAX_EXCERPT_CHARS).into_owned())
}

/// Describes a value of the reply, given as JSON text. The contents of a container are omitted.
pub(crate) fn describe_json(json: &str) -> Description {
    match json.as_bytes().first() {
        Some(b'"') => Description::from_excerpt(&serde_json::from_str::<String>(json).unwrap_or_default()),
        Some(b'{') => Phrase::Object.into(),
        Some(b'[') => Phrase::Array.into(),
        _ => describe_number(json),
    }
}

//! Reader state, error reporting and lookahead.

use std::collections::BTreeMap;
use std::ops::Range;

use super::limits::Limits;
use crate::diagnostics::{Change, Code, Description, DiagnosticCollector, Issue, Phrase, RepairRule, RepairSet};

/// The reason that the reader halted. `Syntax` holds a byte offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    Truncated,
    Syntax(usize),
    Limit,
}

pub(crate) struct Reader<'a> {
    pub text: &'a str,
    pub pos: usize,
    pub depth: u32,
    pub limits: Limits,
    pub allowed: RepairSet,
    pub halt: Option<Halt>,
    pub diagnostics: DiagnosticCollector,
    /// The spans of the skipped comments that contain words.
    pub comments: Vec<Range<usize>>,
    /// The end offset of large containers that were skipped, by start offset, so that none is scanned twice.
    #[expect(clippy::box_collection, reason = "most readers never allocate it, and one pointer is cheap to drop")]
    pub(super) container_ends: Option<Box<BTreeMap<usize, usize>>>,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(text: &'a str, pos: usize, limits: Limits, allowed: RepairSet) -> Self {
        Self {
            text,
            pos,
            depth: 0,
            limits,
            allowed,
            halt: None,
            diagnostics: DiagnosticCollector::default(),
            comments: Vec::new(),
            container_ends: None,
        }
    }

    /// The byte at `pos`, or 0 past the end.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn byte_at(&self, pos: usize) -> u8 {
        self.text.as_bytes().get(pos).copied().unwrap_or(0)
    }

    #[inline]
    pub fn rest(&self) -> &'a str {
        self.text.get(self.pos..).unwrap_or_default()
    }

    pub fn text_since(&self, start: usize) -> &'a str {
        self.text.get(start..self.pos).unwrap_or_default()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is_halted(&self) -> bool {
        self.halt.is_some()
    }

    #[inline]
    pub fn allows(&self, rule: RepairRule) -> bool {
        self.allowed.contains(rule)
    }

    /// Records a repair of the text from `start` to the current position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record_repair(&mut self, rule: RepairRule, start: usize, change: Change) {
        self.diagnostics.record_repair(rule, start..self.pos, || change);
    }

    /// Records an issue that the received prefix of a truncated value is sufficient to prove.
    #[cold]
    pub fn record_issue_if_truncated(&mut self, issue: impl FnOnce() -> Issue) {
        if self.halt == Some(Halt::Truncated) {
            self.diagnostics.record_issue(usize::MAX, issue);
        }
    }

    pub fn stop(&mut self, halt: Halt) {
        self.halt.get_or_insert(halt);
        self.pos = self.text.len();
    }

    #[cold]
    pub fn fail(&mut self, halt: Halt, issue: Issue) {
        if !self.is_halted() {
            self.diagnostics.record_fatal_issue(issue);
        }
        self.stop(halt);
    }

    #[cold]
    pub fn fail_truncated(&mut self) {
        let end = self.text.len();
        self.fail(Halt::Truncated, Issue::new(Code::Truncated, end..end, Phrase::CompleteJson));
    }

    /// Halts with a syntax error at the current character, or as truncated at the end of the text.
    #[cold]
    pub fn fail_unexpected(&mut self, expected: impl Into<Description>) {
        let Some(found) = self.rest().chars().next() else { return self.fail_truncated() };
        self.fail_syntax(self.pos..self.pos + found.len_utf8(), expected.into());
    }

    #[cold]
    pub fn fail_syntax(&mut self, span: Range<usize>, expected: Description) {
        let actual = Description::from_excerpt(self.text.get(span.clone()).unwrap_or_default());
        self.fail(Halt::Syntax(span.start), Issue { actual, ..Issue::new(Code::Syntax, span, expected) });
    }

    /// Runs `parse` without recording diagnostics.
    #[inline]
    pub fn suppress_diagnostics<R>(&mut self, parse: impl FnOnce(&mut Self) -> R) -> R {
        let (is_suppressed, has_suppressed_diagnostics) =
            (std::mem::replace(&mut self.diagnostics.is_suppressed, true), self.diagnostics.has_suppressed_diagnostics);
        let result = parse(self);
        (self.diagnostics.is_suppressed, self.diagnostics.has_suppressed_diagnostics) =
            (is_suppressed, has_suppressed_diagnostics);
        result
    }

    /// Runs `parse` without recording diagnostics, then restores the position unless the reader halted.
    #[inline]
    pub fn look_ahead<R>(&mut self, parse: impl FnOnce(&mut Self) -> R) -> R {
        let (pos, depth) = (self.pos, self.depth);
        let result = self.suppress_diagnostics(parse);
        self.rewind(pos);
        self.depth = depth;
        result
    }

    #[inline]
    pub fn rewind(&mut self, pos: usize) {
        if !self.is_halted() {
            self.pos = pos;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skip_value(text: &str, allowed: RepairSet) -> Reader<'_> {
        let mut reader = Reader::new(text, 0, Limits::DEFAULT, allowed);
        reader.skip_value();
        reader
    }

    #[test]
    fn distinguishes_truncation_from_syntax_errors() {
        assert_eq!(skip_value(r#"{"a": [1, "b"]} tail"#, RepairSet::STRICT).rest(), " tail");
        assert_eq!(skip_value(r#"{"a": [1, "b"#, RepairSet::STRICT).halt, Some(Halt::Truncated));
        assert_eq!(skip_value("[1 ; 2]", RepairSet::STRICT).halt, Some(Halt::Syntax(3)));
    }

    #[test]
    fn halts_at_depth_limit() {
        assert_eq!(skip_value(&"[".repeat(200), RepairSet::STRICT).halt, Some(Halt::Limit));
    }

    #[test]
    fn applies_only_allowed_repairs() {
        assert!(skip_value("[1, 2,]", RepairSet::STRICT).is_halted());
        assert!(!skip_value("[1, 2,]", RepairSet::STRICT.with(RepairRule::TrailingComma)).is_halted());
    }
}

//! Collects issues and repairs during one parse.
//!
//! The parser tracks no current path. When a member adds diagnostics, its container labels that range
//! of entries with one path segment; the paths are built from the labels afterwards.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::category::Code;
use super::description::Description;
use super::issue::Issue;
use super::path::{Path, Segment};
use super::quoting::{MAX_EXCERPT_CHARS, escape_controls, truncate_chars};
use super::repair::{Change, Repair, RepairRule, Repairs};
use super::wording::Phrase;

const MASK: &str = "***";
const MAX_KEY_CHARS: usize = 64;

enum Diagnostic {
    Issue(Box<Issue>),
    Warning(Box<Issue>),
    Repair { rule: RepairRule, is_redacted: bool, span: Range<usize>, change: Change },
}

pub(crate) enum Label {
    Field(&'static str),
    /// A field of a schema that was built at run time.
    OwnedField(Box<str>),
    Index(usize),
    Key(Box<str>),
    Unknown(Box<str>),
    /// An unknown key so similar to a declared name that it needs no redaction.
    Misspelled(Box<str>),
    Hidden,
}

impl Label {
    pub fn key(key: &str) -> Self {
        Self::Key(truncate_chars(key, MAX_KEY_CHARS).into())
    }

    pub fn unknown_key(key: &str) -> Self {
        Self::Unknown(truncate_chars(key, MAX_KEY_CHARS).into())
    }

    pub fn undeclared_key(key: &str, is_misspelling: bool) -> Self {
        if is_misspelling {
            Self::Misspelled(truncate_chars(key, MAX_KEY_CHARS).into())
        } else {
            Self::unknown_key(key)
        }
    }

    fn to_segment(&self, is_sensitive: bool) -> Segment {
        match self {
            Self::Field(name) => Segment::Field((*name).into()),
            Self::OwnedField(name) => Segment::Field(name.to_string().into()),
            Self::Index(index) => Segment::Index(*index),
            Self::Key(key) if !is_sensitive => Segment::Key(key.to_string()),
            Self::Unknown(key) if !is_sensitive => Segment::Undeclared(key.to_string()),
            Self::Misspelled(key) => Segment::Undeclared(key.to_string()),
            Self::Key(_) | Self::Unknown(_) | Self::Hidden => Segment::Hidden,
        }
    }
}

#[derive(Default)]
pub(crate) struct DiagnosticCollector {
    entries: Vec<Diagnostic>,
    labels: Vec<(Range<usize>, Label)>,
    /// Number of issues so far, including suppressed ones.
    pub issue_count: usize,
    warning_count: usize,
    /// Set during a speculative parse, whose diagnostics are not recorded.
    pub is_suppressed: bool,
    /// Set when a diagnostic or check was suppressed, so the parse must be repeated without suppression.
    pub has_suppressed_diagnostics: bool,
    /// Set inside a value that must be redacted.
    pub is_sensitive: bool,
    /// Set once such a value has been read.
    pub has_sensitive_value: bool,
    /// Set while `warn` rules run.
    pub is_warning_mode: bool,
    /// Set when the caller discards repairs and warnings.
    pub issues_only: bool,
    pub reached_issue_limit: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    entry_count: usize,
    label_count: usize,
    pub issue_count: usize,
    warning_count: usize,
}

impl Checkpoint {
    pub fn entry_count(self) -> usize {
        self.entry_count
    }
}

/// The output of a [`DiagnosticCollector`], with paths resolved.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    pub issues: Vec<Issue>,
    pub warnings: Vec<Issue>,
    pub repairs: Repairs,
    pub reached_issue_limit: bool,
}

impl DiagnosticCollector {
    /// The number of recorded entries, used as the start index of a label.
    #[inline(always)]
    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    #[inline(always)]
    pub fn label_entries_from(&mut self, start_index: usize, make_label: impl FnOnce() -> Label) {
        if self.entries.len() > start_index {
            self.push_label(start_index, make_label());
        }
    }

    /// Labels the entries from `start_index` on, if there are any, with the `index` of a list item.
    #[inline(always)]
    pub fn label_item_from(&mut self, start_index: usize, index: usize) {
        #[inline(never)]
        fn push_index(collector: &mut DiagnosticCollector, start_index: usize, index: usize) {
            let range = start_index..collector.entries.len();
            push_in_place(&mut collector.labels, || (range, Label::Index(index)));
        }
        if self.entries.len() > start_index {
            push_index(self, start_index, index);
        }
    }

    /// Labels the entries from `start_index` on with the `name` of a field.
    #[inline]
    pub fn push_field_label(&mut self, start_index: usize, name: &'static str) {
        let range = start_index..self.entries.len();
        push_in_place(&mut self.labels, || (range, Label::Field(name)));
    }

    fn push_label(&mut self, start_index: usize, label: Label) {
        let is_redacted =
            self.is_sensitive && matches!(label, Label::Key(_) | Label::Unknown(_) | Label::Misspelled(_));
        let range = start_index..self.entries.len();
        push_in_place(&mut self.labels, || (range, if is_redacted { Label::Hidden } else { label }));
    }

    #[inline(always)]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            entry_count: self.entries.len(),
            label_count: self.labels.len(),
            issue_count: self.issue_count,
            warning_count: self.warning_count,
        }
    }

    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.entries.truncate(checkpoint.entry_count);
        self.labels.truncate(checkpoint.label_count);
        self.issue_count = checkpoint.issue_count;
        self.warning_count = checkpoint.warning_count;
    }

    /// Records an issue, or a warning while `warn` rules run. Drops it if `limit` of that kind is exceeded.
    pub fn record_issue(&mut self, limit: usize, issue: impl FnOnce() -> Issue) {
        let count = if self.is_warning_mode { &mut self.warning_count } else { &mut self.issue_count };
        *count += 1;
        if self.is_suppressed {
            self.has_suppressed_diagnostics = true;
        } else if *count > limit {
            self.reached_issue_limit |= !self.is_warning_mode;
        } else if !self.is_warning_mode {
            self.push_issue(issue(), Diagnostic::Issue);
        } else if !self.issues_only {
            self.push_issue(issue(), Diagnostic::Warning);
        }
    }

    /// Records an issue that applies to every speculative parse, even while diagnostics are suppressed.
    pub fn record_fatal_issue(&mut self, issue: Issue) {
        self.issue_count += 1;
        self.push_issue(issue, Diagnostic::Issue);
    }

    fn push_issue(&mut self, mut issue: Issue, make_entry: fn(Box<Issue>) -> Diagnostic) {
        if self.is_sensitive {
            redact_issue(&mut issue);
        }
        push_in_place(&mut self.entries, || make_entry(Box::new(issue)));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn record_repair(&mut self, rule: RepairRule, span: Range<usize>, change: impl FnOnce() -> Change) {
        if self.is_suppressed {
            self.has_suppressed_diagnostics = true;
        } else if !self.issues_only {
            let is_redacted = self.is_sensitive;
            push_in_place(&mut self.entries, || Diagnostic::Repair { rule, is_redacted, span, change: change() });
        }
    }

    /// Sets `expected` on the schema issues recorded after `since`, unless an entry belongs to a nested value.
    pub fn replace_expected(&mut self, since: Checkpoint, expected: &Description) {
        if self.labels.len() > since.label_count {
            return;
        }
        for entry in &mut self.entries[since.entry_count..] {
            if let Diagnostic::Issue(issue) = entry
                && issue.code.category() == Code::Type.category()
            {
                issue.expected = expected.clone();
            }
        }
    }

    /// Merges the entries that `inner` recorded for `text`, mapping their spans to `outer_span` in this reply.
    pub fn merge_nested(&mut self, inner: Self, text: &str, outer_span: &Range<usize>) {
        let offset = self.entries.len();
        self.labels
            .extend(inner.labels.into_iter().map(|(range, label)| (range.start + offset..range.end + offset, label)));
        self.entries.extend(inner.entries.into_iter().map(|mut entry| {
            match &mut entry {
                Diagnostic::Issue(issue) | Diagnostic::Warning(issue) => {
                    issue.span = outer_span.clone();
                    // The outer reply is not truncated, so a higher token limit would not help.
                    if issue.code == Code::Truncated {
                        issue.code = Code::Syntax;
                    }
                }
                Diagnostic::Repair { span, change, .. } => {
                    let (before, after) = render_change(change, text.get(span.clone()).unwrap_or_default());
                    *change = Change::explicit(before, after);
                    *span = outer_span.clone();
                }
            }
            entry
        }));
        self.issue_count = inner.issue_count;
        self.warning_count = inner.warning_count;
        self.has_suppressed_diagnostics |= inner.has_suppressed_diagnostics;
        self.has_sensitive_value |= inner.has_sensitive_value;
        self.reached_issue_limit |= inner.reached_issue_limit;
    }

    pub fn clear_entries(&mut self) {
        self.entries.clear();
        self.labels.clear();
        self.has_suppressed_diagnostics = true;
    }

    /// Returns an empty collector with the same counts and flags, for parsing embedded JSON.
    pub fn new_nested(&self) -> Self {
        Self { entries: Vec::new(), labels: Vec::new(), ..*self }
    }

    /// Resolves the path of every entry. `is_sensitive` is whether the contract has any `is_sensitive` field.
    pub fn finish(mut self, reply: &str, is_sensitive: bool) -> Findings {
        let mut findings = Findings { reached_issue_limit: self.reached_issue_limit, ..Findings::default() };
        if self.issue_count + self.warning_count > 0 {
            findings.issues.reserve_exact(self.issue_count.min(self.entries.len()));
            let mut resolver = PathResolver::new(&self.labels, is_sensitive);
            for (index, entry) in self.entries.iter_mut().enumerate().rev() {
                let (list, recorded) = match entry {
                    Diagnostic::Issue(issue) => (&mut findings.issues, issue),
                    Diagnostic::Warning(issue) => (&mut findings.warnings, issue),
                    Diagnostic::Repair { .. } => continue,
                };
                let mut issue =
                    std::mem::replace(&mut **recorded, Issue::new(Code::Empty, 0..0, Description::default()));
                issue.path = resolver.resolve(index).0.append(&issue.path);
                // Sensitive data may be in the wrong field, so only lengths and JSON types are shown.
                if is_sensitive && issue.code != Code::Length {
                    redact_issue(&mut issue);
                }
                list.push(issue);
            }
            findings.issues.reverse();
            findings.warnings.reverse();
        }
        if self.entries.iter().any(|entry| matches!(entry, Diagnostic::Repair { .. })) {
            let reply = reply.to_owned();
            findings.repairs = Repairs::new_lazy(move || self.build_repairs(&reply, is_sensitive));
        }
        findings
    }

    fn build_repairs(&self, reply: &str, is_sensitive: bool) -> Vec<Repair> {
        let issue_indexes: Vec<usize> =
            (0..self.entries.len()).filter(|&index| matches!(self.entries[index], Diagnostic::Issue(_))).collect();
        let (mut repairs, mut resolver) =
            (Vec::with_capacity(self.entries.len()), PathResolver::new(&self.labels, is_sensitive));
        for (index, entry) in self.entries.iter().enumerate().rev() {
            let Diagnostic::Repair { rule, is_redacted, span, change } = entry else { continue };
            let (path, range) = resolver.resolve(index);
            let passed = issue_indexes
                .get(issue_indexes.partition_point(|&index| index < range.start))
                .is_none_or(|&index| index >= range.end);
            let (before, after) = if *is_redacted || is_sensitive && !(passed && rule.records_declared_text()) {
                (MASK.into(), MASK.into())
            } else if matches!(rule, RepairRule::Prose | RepairRule::Reasoning) {
                // The skipped text is arbitrary and may include the value of an unknown field.
                (format!("{} bytes", span.len()), String::new())
            } else {
                render_change(change, reply.get(span.clone()).unwrap_or_default())
            };
            repairs.push(Repair { rule: *rule, path: path.clone(), before, after, passed, span: span.clone() });
        }
        repairs.reverse();
        // An object is scanned once per flattened field, which duplicates its punctuation repairs.
        repairs.sort_by_key(|repair| repair.span.start);
        repairs.dedup_by(|a, b| a.rule == b.rule && a.span == b.span && a.path == b.path);
        repairs
    }
}

/// Builds the paths of entries visited in reverse order. Labels are added innermost first, so in reverse
/// each label precedes those nested in it.
struct PathResolver<'a> {
    labels: &'a [(Range<usize>, Label)],
    stack: SmallVec<[(Path, Range<usize>); 6]>,
    is_sensitive: bool,
}

impl<'a> PathResolver<'a> {
    fn new(labels: &'a [(Range<usize>, Label)], is_sensitive: bool) -> Self {
        Self { labels, stack: smallvec![(Path::default(), 0..usize::MAX)], is_sensitive }
    }

    /// Returns the path of the entry at `index`, and the range of entries under that path.
    fn resolve(&mut self, index: usize) -> &(Path, Range<usize>) {
        while !self.innermost().1.contains(&index) {
            self.stack.pop();
        }
        while let Some(((range, label), remaining)) =
            self.labels.split_last().filter(|((range, _), _)| range.end > index)
        {
            self.labels = remaining;
            if range.contains(&index) {
                self.stack.push((self.innermost().0.join(label.to_segment(self.is_sensitive)), range.clone()));
            }
        }
        self.innermost()
    }

    fn innermost(&self) -> &(Path, Range<usize>) {
        &self.stack[self.stack.len() - 1]
    }
}

/// Makes room before it calls `make_item`, so that the item is not built on the stack and then copied.
#[cfg_attr(not(debug_assertions), inline(always))]
fn push_in_place<T>(list: &mut Vec<T>, make_item: impl FnOnce() -> T) {
    #[cold]
    fn grow_list<T>(list: &mut Vec<T>) {
        list.reserve(16);
    }
    if list.len() == list.capacity() {
        grow_list(list);
    }
    // This lets the compiler remove the check in `push`.
    assert!(list.len() < list.capacity());
    list.push(make_item());
}

fn redact_issue(issue: &mut Issue) {
    issue.actual = if issue.code == Code::Type { issue.actual.to_redacted() } else { Description::default() };
    // The error of a conversion often repeats its input.
    if issue.code == Code::Conversion {
        issue.expected = Phrase::Acceptable.into();
    }
}

fn render_change(change: &Change, original: &str) -> (String, String) {
    let format_excerpt = |text: &str| escape_controls(&truncate_chars(text, MAX_EXCERPT_CHARS * 2)).into_owned();
    let mut inner = original.chars();
    inner.next();
    inner.next_back();
    let after = match change {
        Change::To(text) => format_excerpt(text),
        Change::Quoted => format!("\"{}\"", format_excerpt(original)),
        Change::Requoted => format!("\"{}\"", format_excerpt(inner.as_str())),
        Change::Unquoted => format_excerpt(inner.as_str()),
        Change::Explicit(texts) => return (format_excerpt(&texts.0), format_excerpt(&texts.1)),
    };
    (format_excerpt(original), after)
}

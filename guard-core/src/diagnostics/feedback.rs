//! Size-limited feedback for the model, as text or JSON.

use std::borrow::Cow;
use std::fmt;

use super::category::Code;
use super::issue::Issue;
use super::quoting::{quote, truncate_chars};
use super::wording::{Phrase, Wording};

/// Upper bound on the length of feedback, for any reply.
const MAX_FEEDBACK_CHARS: usize = 1000;
/// Minimum number of similar issues that are merged into one line.
const MIN_GROUP_SIZE: usize = 3;
const MAX_PATH_CHARS: usize = 120;
const MAX_LINE_CHARS: usize = 640;

/// Feedback for the model about a rejected reply. Displays as one line per issue.
#[derive(Clone, Debug)]
pub struct Feedback<'a> {
    pub(super) issues: &'a [Issue],
    pub(super) is_complete: bool,
    pub(super) wording: Wording,
}

impl Feedback<'_> {
    /// Overrides the contract's wording for this feedback.
    #[must_use]
    pub fn wording(mut self, wording: Wording) -> Self {
        self.wording = wording;
        self
    }

    /// Renders the feedback as a JSON array of objects with `path`, `expected` and `actual`.
    pub fn to_json(&self) -> String {
        let mut out = String::from("[");
        for (issue, group_size) in self.group_issues() {
            let path = if group_size > 1 { issue.path.pattern() } else { issue.path.to_string() };
            let actual = issue.actual.render(&self.wording);
            let entry = format!(
                r#"{{"path":{},"expected":{},"actual":{}}}"#,
                quote_truncated(&path, MAX_PATH_CHARS),
                quote_truncated(&issue.expected.render(&self.wording), 600),
                if actual.is_empty() { "null".into() } else { quote_truncated(&actual, 150) },
            );
            if out.chars().count() + entry.chars().count() + 2 >= MAX_FEEDBACK_CHARS {
                break;
            }
            if out.len() > 1 {
                out.push(',');
            }
            out.push_str(&entry);
        }
        out + "]"
    }

    /// Yields the first issue of each group of similar issues, with the group size.
    fn group_issues(&self) -> impl Iterator<Item = (&Issue, usize)> {
        let is_similar =
            |a: &Issue, b: &Issue| a.code == b.code && a.expected == b.expected && a.path.has_same_pattern(&b.path);
        self.issues.iter().enumerate().filter_map(move |(index, issue)| {
            let preceding_count =
                self.issues[..index].iter().filter(|other| is_similar(issue, other)).take(MIN_GROUP_SIZE).count();
            if preceding_count + 1 >= MIN_GROUP_SIZE || issue.code == Code::CheckError {
                return None;
            }
            match preceding_count + 1 + self.issues[index + 1..].iter().filter(|other| is_similar(issue, other)).count()
            {
                group_size if group_size < MIN_GROUP_SIZE => Some((issue, 1)),
                group_size => (preceding_count == 0).then_some((issue, group_size)),
            }
        })
    }

    fn write_line(&self, line: &mut String, scratch: &mut String, issue: &Issue, group_size: usize) {
        if !issue.path.is_root() {
            scratch.clear();
            let _ = issue.path.write(scratch, group_size > 1);
            let path = truncate_chars(scratch, MAX_PATH_CHARS);
            match group_size {
                1 => line.push_str(&path),
                _ => self.wording.write(line, Phrase::Repeated, &path, &group_size.to_string()),
            }
            line.push_str(": ");
        }
        issue.write_message(line, &self.wording, scratch);
    }
}

/// Encodes `text` as a JSON string of at most `max_chars` characters, escapes included.
fn quote_truncated(text: &str, max_chars: usize) -> String {
    let mut prefix_chars = max_chars;
    loop {
        let quoted = quote(&truncate_chars(text, prefix_chars));
        if quoted.chars().count() <= max_chars {
            return quoted;
        }
        prefix_chars = prefix_chars * 3 / 4;
    }
}

impl fmt::Display for Feedback<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let overflow_line = truncate_chars(self.wording.template(Phrase::MoreIssues), 40);
        let mut out = String::with_capacity(256);
        out.push_str(&truncate_chars(self.wording.template(Phrase::FeedbackHeader), 300));
        let mut is_complete = self.is_complete;
        let mut scratch = String::with_capacity(128);
        for (issue, group_size) in self.group_issues() {
            let previous_end = out.len();
            out.push('\n');
            self.write_line(&mut out, &mut scratch, issue, group_size);
            if let Cow::Owned(line) = truncate_chars(&out[previous_end + 1..], MAX_LINE_CHARS) {
                out.replace_range(previous_end + 1.., &line);
            }
            let fits = |measure: fn(&str) -> usize| measure(&out) + measure(&overflow_line) + 2 <= MAX_FEEDBACK_CHARS;
            // The byte length is an upper bound that is cheaper to compute.
            if !fits(str::len) && !fits(|text| text.chars().count()) {
                out.truncate(previous_end);
                is_complete = false;
                break;
            }
        }
        if !is_complete {
            out.push('\n');
            out.push_str(&overflow_line);
        }
        f.write_str(&out)
    }
}

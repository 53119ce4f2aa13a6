//! The text that strict mode allows around the value: a BOM, one `<think>` block and one code fence.

use super::prose::is_reasoning_name;
use crate::diagnostics::{Code, Issue, Phrase};

#[derive(Clone, Copy)]
pub(crate) struct Envelope<'r> {
    /// Byte offset after the BOM and the reasoning block.
    pub body_start: usize,
    /// Byte offset at which the value is expected.
    pub value_start: usize,
    fence: &'r str,
}

#[inline]
fn trim_json_whitespace(text: &str) -> &str {
    text.trim_start_matches([' ', '\n', '\r', '\t'])
}

impl<'r> Envelope<'r> {
    #[inline]
    pub fn parse(reply: &'r str) -> Result<Self, Box<Issue>> {
        match reply.as_bytes().first() {
            Some(b'{' | b'[') => Ok(Self { body_start: 0, value_start: 0, fence: "" }),
            _ => Self::parse_wrapped(reply),
        }
    }

    #[inline(never)]
    fn parse_wrapped(reply: &'r str) -> Result<Self, Box<Issue>> {
        let offset_of = |rest: &str| reply.len() - rest.len();
        let make_truncation_issue =
            || Box::new(Issue::new(Code::Truncated, reply.len()..reply.len(), Phrase::CompleteJson));
        let mut rest = trim_json_whitespace(reply.strip_prefix('\u{feff}').unwrap_or(reply));
        if let Some(reasoning) = rest.strip_prefix("<think>") {
            let end = memchr::memmem::find(reasoning.as_bytes(), b"</think>").ok_or_else(make_truncation_issue)?;
            rest = trim_json_whitespace(&reasoning[end + "</think>".len()..]);
        }
        let (body_start, mut fence) = (offset_of(rest), "");
        if rest.starts_with("```") || rest.starts_with("~~~") {
            let info_string = rest.trim_start_matches(char::from(rest.as_bytes()[0]));
            let remainder =
                info_string.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == ' ' || c == '\r');
            if remainder.is_empty() {
                return Err(make_truncation_issue());
            }
            if remainder.starts_with('\n') && !is_reasoning_name(&info_string[..info_string.len() - remainder.len()]) {
                (fence, rest) = (&rest[..rest.len() - info_string.len()], trim_json_whitespace(remainder));
            }
        }
        if rest.trim_start().is_empty() && !fence.is_empty() {
            return Err(make_truncation_issue());
        }
        if rest.trim_start().strip_prefix(fence).is_some_and(|remainder| remainder.trim_start().is_empty()) {
            return Err(Box::new(Issue::new(Code::Empty, 0..reply.len(), Phrase::Json)));
        }
        Ok(Self { body_start, value_start: offset_of(rest), fence })
    }

    /// Whether `rest`, the text after the value, only closes the envelope.
    #[inline]
    pub fn is_closed_by(&self, rest: &str) -> bool {
        rest.is_empty() && self.fence.is_empty() || self.is_closed_by_text(rest)
    }

    fn is_closed_by_text(&self, rest: &str) -> bool {
        if self.fence.is_empty() {
            return trim_json_whitespace(rest).is_empty();
        }
        let closer = trim_json_whitespace(rest).strip_prefix(self.fence);
        closer.is_some_and(|remainder| trim_json_whitespace(remainder.trim_start_matches(&self.fence[..1])).is_empty())
    }

    /// Whether `rest` is a prefix of some text that [`is_closed_by`](Self::is_closed_by) accepts.
    pub fn may_be_closed_by(&self, rest: &str) -> bool {
        self.is_closed_by(rest) || self.fence.starts_with(trim_json_whitespace(rest))
    }
}

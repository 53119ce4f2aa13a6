//! Finds an accepted value in the text of its reply.

use super::typed::{Contract, LlmOutput};
use crate::codec::Encoder;
use crate::parse::{Envelope, Finish, ParseContext};
use crate::schema::ValueSpan;

/// Prose before the value may have this many brackets.
const MAX_CANDIDATE_COUNT: usize = 16;

impl<T: LlmOutput> Contract<'_, T> {
    /// Returns the encoded value of `reply`, without running any business check.
    pub(crate) fn parse_to_json(&self, reply: &str, finish: &Finish) -> Option<String> {
        let parse_context =
            ParseContext { issues_only: true, skip_checks: true, ..ParseContext::new(&self.settings, reply) };
        parse_context.parse(finish, |value: T, _| Encoder::encode_json(&value)).ok()
    }

    /// Returns the spans of `value`, which was accepted from `reply`.
    pub(crate) fn locate_value(&self, reply: &str, value: &T) -> Option<ValueSpan> {
        let (first_start, json) = (Envelope::parse(reply).ok()?.value_start, Encoder::encode_json(value));
        let bracket_offsets = reply[first_start..].match_indices(['{', '[']).map(|(offset, _)| first_start + offset);
        let starts = [first_start].into_iter().chain(bracket_offsets).take(MAX_CANDIDATE_COUNT);
        let mut spans =
            starts.filter_map(|start| ValueSpan::parse(reply, start, self.settings.limits, self.settings.allowed));
        let mut span =
            spans.find(|span| self.parse_to_json(&reply[span.range.clone()], &Finish::Stop).as_ref() == Some(&json))?;
        let is_wrapped = self.get_schema_cache().wraps_root(self.settings.dialect)
            && span.children.len() == 1
            && span.children[0].key.is_some();
        if is_wrapped { span.children.pop() } else { Some(span) }
    }
}

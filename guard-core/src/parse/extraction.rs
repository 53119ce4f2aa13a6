//! Extracts the single answer from a reply that also contains other text, in one left-to-right pass.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::context::{DecodeAttempt, ParseContext};
use super::disclaimer::{has_disclaimer, introduces_answer};
use super::envelope::Envelope;
use super::prose::{Tag, continues_object, ends_line, is_bracket_notation, is_standalone_after, parse_leading_key};
use super::schema_cache::RootSignature;
use crate::codec::{DecodeTarget, Encoder, matches_normalized};
use crate::diagnostics::{Change, Code, Issue, Phrase, RepairRule};
use crate::json::{Halt, Reader, Token};

pub(super) struct ExtractionResult {
    pub attempt: DecodeAttempt,
    /// Whether the reply contains a candidate answer.
    pub has_answer: bool,
}

/// Searches the reply for the answer. `first_attempt` is the result of decoding at `envelope.value_start`, if any.
pub(super) fn search(
    parse_context: &ParseContext<'_>,
    envelope: Envelope<'_>,
    first_attempt: Option<DecodeAttempt>,
    target: &mut dyn DecodeTarget,
) -> ExtractionResult {
    parse_context.with_root_signature(|signature| {
        let mut search = Search {
            parse_context,
            signature,
            envelope,
            first_attempt,
            target,
            state: ScanState::default(),
            prose_start: envelope.body_start,
            in_non_answer_block: false,
        };
        let fatal_attempt = search.scan().err();
        search.finish(fatal_attempt)
    })
}

struct Search<'s, 'r> {
    parse_context: &'s ParseContext<'r>,
    signature: &'s RootSignature,
    envelope: Envelope<'s>,
    first_attempt: Option<DecodeAttempt>,
    target: &'s mut dyn DecodeTarget,
    state: ScanState,
    /// Byte offset after the last value, tag or reasoning block.
    prose_start: usize,
    /// Whether the scan is inside an example or error block.
    in_non_answer_block: bool,
}

/// The scan state. A closing reasoning tag without an opening tag resets it.
#[derive(Default)]
struct ScanState {
    selected: Option<SelectedCandidate>,
    /// The failure to report, unless the text scanned so far proves to be reasoning.
    pending_rejection: Option<DecodeAttempt>,
    /// Offset of a value that shares no key with the contract. Its issues are reported if no answer is found.
    unrelated_candidate: Option<usize>,
    /// Spans of reasoning blocks and repeated answers. All other text outside the answer is prose.
    skipped: SmallVec<[(RepairRule, Range<usize>); 2]>,
}

struct SelectedCandidate {
    attempt: DecodeAttempt,
    start: usize,
    is_standalone: bool,
    canonical: Option<String>,
}

impl Search<'_, '_> {
    fn scan(&mut self) -> Result<(), DecodeAttempt> {
        let reply = self.parse_context.reply;
        let (mut pos, mut malformed_end, mut open_brace_count) = (self.envelope.body_start, 0, 0usize);
        while let Some(distance) = reply.as_bytes()[pos..]
            .iter()
            .position(|byte| matches!(byte, b'{' | b'[' | b'<' | b'"' | b'}' | b'`' | 0xe2 | 0xef))
        {
            let offset = pos + distance;
            pos = offset + 1;
            if let Some(tag) = Tag::parse_at(reply, offset) {
                pos = self.scan_tag(&tag)?;
            } else if offset < malformed_end {
            } else if reply[offset..].starts_with(['{', '[', '｛', '［']) {
                match self.scan_value(offset)? {
                    Ok(end) => pos = end,
                    // Only tags are recognized in the span that failed to parse, so no text is parsed twice.
                    Err(error_offset) => (malformed_end, open_brace_count) = (error_offset, open_brace_count + 1),
                }
            } else if reply.as_bytes()[offset] == b'}' && open_brace_count > 0 {
                open_brace_count -= 1;
            } else if reply.as_bytes()[offset] == b'"' && self.is_stray_field(offset)
                || reply.as_bytes()[offset] == b'}' && self.closes_trailing_fields(offset)
            {
                self.record_wrapper_issue(offset..offset + 1, Phrase::FieldsInside);
            }
        }
        Ok(())
    }

    fn is_key(&self, key: &str) -> bool {
        self.signature.keys.iter().any(|name| name == key)
            || self.signature.keys.iter().any(|name| matches_normalized(key, name))
    }

    fn is_stray_field(&self, offset: usize) -> bool {
        let reply = self.parse_context.reply;
        let before = reply[self.prose_start.min(offset)..offset].trim_end_matches([' ', '\t']);
        (before.is_empty() || before.ends_with(['\n', ',']))
            && parse_leading_key(&reply[offset..]).is_some_and(|(key, _)| self.is_key(key))
    }

    /// Whether the unmatched `}` at `offset` follows field-like text, and so is the actual end of the object.
    fn closes_trailing_fields(&self, offset: usize) -> bool {
        let window =
            &self.parse_context.reply.as_bytes()[self.prose_start.clamp(offset.saturating_sub(200), offset)..offset];
        self.state.selected.is_some() && window.iter().any(|byte| matches!(byte, b'"' | b':'))
    }

    fn record_wrapper_issue(&mut self, span: Range<usize>, expected: Phrase) {
        self.state
            .pending_rejection
            .get_or_insert_with(|| DecodeAttempt::from_issue(Issue::new(Code::Wrapper, span, expected)));
    }

    /// Returns the offset after `tag`, or after the reasoning block that it opens.
    fn scan_tag(&mut self, tag: &Tag<'_>) -> Result<usize, DecodeAttempt> {
        let reply = self.parse_context.reply;
        self.prose_start = tag.span.end;
        if tag.is_non_answer() {
            self.in_non_answer_block = !tag.is_closing;
        }
        if tag.is_reasoning(reply) {
            let mut start = tag.span.start;
            if tag.is_closing {
                (self.state, start) = (ScanState::default(), self.envelope.body_start);
            } else {
                let make_truncation_failure = || {
                    DecodeAttempt::from_issue(Issue::new(
                        Code::Truncated,
                        reply.len()..reply.len(),
                        Phrase::CompleteJson,
                    ))
                };
                self.prose_start = tag.find_block_end(reply).ok_or_else(make_truncation_failure)?;
            }
            self.state.skipped.push((RepairRule::Reasoning, start..self.prose_start));
        }
        Ok(self.prose_start)
    }

    /// Scans the value at `start`. The inner result is its end offset, or the offset of its syntax error.
    fn scan_value(&mut self, start: usize) -> Result<Result<usize, usize>, DecodeAttempt> {
        let reply = self.parse_context.reply;
        let is_standalone =
            !self.in_non_answer_block && is_standalone_after(&reply[self.prose_start.min(start)..start]);
        let is_first = self.state.selected.is_none() && self.state.pending_rejection.is_none();
        if starts_with_escaped_quote(&reply[start..]) {
            let Some(attempt) = is_first.then(|| self.parse_context.decode_escaped(start, self.target)).flatten()
            else {
                self.record_wrapper_issue(start..start + 1, Phrase::QuotedKey);
                return Ok(Err(start + 1));
            };
            return Ok(Ok(self.select_candidate(attempt, start, is_standalone)));
        }
        let mut reader = self.parse_context.make_reader(start);
        reader.diagnostics.is_suppressed = true;
        // The first key identifies most answers, which then need only the decoding pass.
        let starts_with_key = is_first && reader.look_ahead(|reader| self.starts_with_key(reader));
        let is_candidate = starts_with_key || !reader.is_halted() && self.probe(&mut reader, is_standalone, 0);
        if is_first && is_candidate {
            let attempt = self.decode(start);
            return match attempt.halt {
                Some(Halt::Syntax(offset)) => {
                    self.state.pending_rejection = Some(attempt);
                    Ok(Err(offset))
                }
                Some(_) => Err(attempt),
                None => Ok(Ok(self.select_candidate(attempt, start, is_standalone))),
            };
        }
        match reader.halt {
            Some(Halt::Syntax(offset)) => {
                if self.state.pending_rejection.is_none() && (is_candidate || has_member(&reply[start..offset])) {
                    self.state.pending_rejection = Some(DecodeAttempt::from_reader(reader, false));
                }
                Ok(Err(offset))
            }
            // The reply may be truncated inside the actual answer, or inside a correction.
            Some(_) => Err(DecodeAttempt::from_reader(reader, false)),
            None if is_candidate => {
                self.compare_with_selected(start..reader.pos, is_standalone);
                Ok(Ok(self.advance_past_answer(reader.pos)))
            }
            None => {
                self.state.unrelated_candidate = self.state.unrelated_candidate.or(is_standalone.then_some(start));
                // A later value on the same line is not standalone, except after the `{}` that some servers emit before
                // streamed arguments.
                let is_empty_prefix = is_standalone && &reply[start..reader.pos] == "{}";
                self.prose_start = reply.floor_char_boundary(reader.pos - usize::from(!is_empty_prefix));
                Ok(Ok(reader.pos))
            }
        }
    }

    fn decode(&mut self, start: usize) -> DecodeAttempt {
        let cached_attempt = self.first_attempt.take().filter(|_| start == self.envelope.value_start);
        let attempt = cached_attempt.unwrap_or_else(|| self.parse_context.decode_at(start, self.target));
        if attempt.is_valid || attempt.halt.is_some() {
            attempt
        } else {
            self.parse_context.decode_unwrapped(start, self.target).unwrap_or(attempt)
        }
    }

    fn select_candidate(&mut self, attempt: DecodeAttempt, start: usize, is_standalone: bool) -> usize {
        let end = attempt.end;
        self.state.selected = Some(SelectedCandidate { attempt, start, is_standalone, canonical: None });
        self.advance_past_answer(end)
    }

    fn advance_past_answer(&mut self, end: usize) -> usize {
        if self.state.pending_rejection.is_none()
            && continues_object(&self.parse_context.reply[end..], |key| self.is_key(key))
        {
            self.record_wrapper_issue(end..self.parse_context.reply.len(), Phrase::FieldsInside);
        }
        self.prose_start = end;
        end
    }

    fn compare_with_selected(&mut self, span: Range<usize>, is_standalone: bool) {
        let Some(mut selected) = self.state.selected.take_if(|_| self.state.pending_rejection.is_none()) else {
            return;
        };
        let reply = self.parse_context.reply;
        let is_same = reply[selected.start..selected.attempt.end] == reply[span.clone()]
            || selected.attempt.is_valid && {
                let canonical =
                    selected.canonical.take().or_else(|| self.target.get_value().map(Encoder::encode_canonical));
                selected.canonical = canonical;
                // The checks have passed on the first value, which this one must equal.
                let context = ParseContext { skip_checks: true, ..*self.parse_context };
                (context.decode_at(span.start, self.target).is_valid
                    || context.decode_unwrapped(span.start, self.target).is_some_and(|decoded| decoded.is_valid))
                    && self.target.get_value().map(Encoder::encode_canonical) == selected.canonical
            };
        selected.is_standalone |= is_standalone;
        self.state.selected = Some(selected);
        if is_same {
            self.state.skipped.push((RepairRule::RepeatedAnswer, span))
        } else {
            self.record_wrapper_issue(span, Phrase::OneAnswer)
        }
    }

    fn starts_with_key(&self, reader: &mut Reader<'_>) -> bool {
        reader.peek_token() == Token::Object && {
            let mut container = reader.open_container();
            reader.next_member(&mut container)
                && reader.parse_key().is_some_and(|key| self.signature.keys.iter().any(|name| name == &*key))
        }
    }

    /// Consumes one value, and returns whether it matches the root signature.
    fn probe(&self, reader: &mut Reader<'_>, is_standalone: bool, wrapper_depth: usize) -> bool {
        let mut is_candidate = false;
        match reader.peek_token() {
            Token::Object => {
                let (mut container, mut member_count, mut wraps_answer, mut has_name) =
                    (reader.open_container(), 0, false, false);
                while reader.next_member(&mut container)
                    && let Some(key) = reader.parse_key()
                {
                    member_count += 1;
                    is_candidate |= self.signature.accepts_any_key || self.is_key(&key);
                    has_name |= key == "name";
                    let is_wrapper = || {
                        self.parse_context.is_wrapper_key(&key, self.signature)
                            || self.parse_context.is_arguments_key(&key, self.signature)
                    };
                    if member_count <= 2 && wrapper_depth < 2 && is_wrapper() {
                        wraps_answer |= self.probe(reader, is_standalone, wrapper_depth + 1);
                    } else {
                        reader.skip_value();
                    }
                }
                is_candidate |= wraps_answer && member_count == 1 + usize::from(has_name);
            }
            Token::Array => {
                let (mut container, mut item_count) = (reader.open_container(), 0);
                while reader.next_item(&mut container) {
                    item_count += 1;
                    // `[1]` in a sentence is a citation, and `[see above]` is a remark.
                    let token = reader.peek_token();
                    is_candidate |= self.signature.has_non_object_items
                        && token != Token::BareWord
                        && (is_standalone || token == Token::String || item_count > 1);
                    is_candidate |= self.probe(reader, false, wrapper_depth + 1);
                }
                is_candidate |= self.signature.is_list && is_standalone && item_count == 0;
            }
            _ => reader.skip_value(),
        }
        is_candidate
    }

    fn finish(mut self, fatal_attempt: Option<DecodeAttempt>) -> ExtractionResult {
        let (reply, state) = (self.parse_context.reply, std::mem::take(&mut self.state));
        let to_result = |attempt| ExtractionResult { attempt, has_answer: true };
        if let Some(attempt) = fatal_attempt.or(state.pending_rejection) {
            return to_result(attempt);
        }
        let Some(SelectedCandidate { mut attempt, start, is_standalone, .. }) = state.selected else {
            let has_only_reasoning = state.skipped.last().is_some_and(|(_, span)| reply[span.end..].trim().is_empty());
            let attempt = match state.unrelated_candidate.map(|start| self.parse_context.decode_at(start, self.target))
            {
                Some(unrelated_candidate) if !unrelated_candidate.is_valid => return to_result(unrelated_candidate),
                _ if has_only_reasoning => {
                    DecodeAttempt::from_issue(Issue::new(Code::Empty, 0..reply.len(), Phrase::Json))
                }
                _ => DecodeAttempt::from_issue(self.parse_context.make_no_answer_issue(self.envelope)),
            };
            return ExtractionResult { attempt, has_answer: false };
        };
        let (answer, mut skipped_spans) = (start..attempt.end, state.skipped);
        let mut boundaries: SmallVec<[_; 4]> = skipped_spans
            .iter()
            .map(|(_, span)| span.clone())
            .chain([answer.clone(), reply.len()..reply.len()])
            .collect();
        boundaries.sort_unstable_by_key(|span| span.start);
        let mut gap_start = self.envelope.body_start;
        for boundary in boundaries {
            if reply.get(gap_start..boundary.start).is_some_and(|gap| !gap.trim_start().is_empty()) {
                skipped_spans.push((RepairRule::Prose, gap_start..boundary.start));
            }
            gap_start = boundary.end;
        }
        let denied_span = skipped_spans
            .iter()
            .find(|(rule, _)| !self.parse_context.allowed.contains(*rule))
            .map(|(_, span)| span.clone());
        if let Some(span) =
            denied_span.or((!is_standalone || is_disclaimed(reply, &answer, &skipped_spans)).then_some(answer))
        {
            attempt.is_valid = false;
            attempt.diagnostics.record_fatal_issue(Issue::new(Code::Wrapper, span, Phrase::OnlyJson));
        } else if !attempt.diagnostics.issues_only {
            skipped_spans
                .into_iter()
                .for_each(|(rule, span)| attempt.diagnostics.record_repair(rule, span, || Change::To("")));
        }
        to_result(attempt)
    }
}

/// Whether the prose among `skipped_spans` indicates that the value at `answer` is not the answer.
fn is_disclaimed(reply: &str, answer: &Range<usize>, skipped_spans: &[(RepairRule, Range<usize>)]) -> bool {
    let join_prose = |is_before: bool| {
        let prose = skipped_spans
            .iter()
            .filter(|(rule, span)| *rule == RepairRule::Prose && (span.start < answer.start) == is_before);
        let parts = prose.map(|(_, span)| Cow::Borrowed(&reply[span.clone()]));
        parts.reduce(|joined, part| joined + "\n" + part).unwrap_or_default()
    };
    let (before, after, value) = (join_prose(true), join_prose(false), &reply[answer.clone()]);
    has_disclaimer(&before, &after)
        || is_bracket_notation(value)
            && (value == "[ ]"
                || !ends_line(&reply[answer.end..])
                || !value.contains([',', '，']) && !introduces_answer(&before))
}

/// Whether the first token inside the opening brackets of `text` is an escaped quote.
fn starts_with_escaped_quote(text: &str) -> bool {
    let mut rest = &text.as_bytes()[..text.len().min(64)];
    loop {
        rest = match rest {
            [b'{' | b'[' | b' ' | b'\n' | b'\r' | b'\t', rest @ ..] | [b'\\', b'n', rest @ ..] => rest,
            _ => return rest.starts_with(b"\\\""),
        };
    }
}

/// Whether `malformed_json` contains a key, and so was intended as JSON.
fn has_member(malformed_json: &str) -> bool {
    let content = malformed_json.trim_start_matches(['{', '[', ' ', '\n', '\r']);
    content.starts_with('"') || malformed_json.starts_with('{') && parse_leading_key(content).is_some()
}

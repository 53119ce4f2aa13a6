//! Decodes a value that has delegated keywords, and locates their issues in the reply.

use std::ops::Range;

use serde_json::Value;

use super::pass::{Need, Pass, seek_member};
use crate::codec::{Decoder, Encoder, Validator, describe_json};
use crate::diagnostics::{Code, Description, Label};
use crate::dynamic::plan::{ANY, ExternalIssue, ExternalValidator, NodeId};
use crate::dynamic::tree::JsonTree;
use crate::json::{Reader, Token};

pub(super) fn decode_delegated<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    inner: NodeId,
    validator: &dyn ExternalValidator,
) -> Option<T> {
    let start = decoder.reader.pos;
    let decoded = pass.decode(decoder, inner, Need::Always);
    pass.charge_repeated_bytes(decoder, decoder.reader.pos - start);
    let is_otherwise_valid = decoded.is_some();
    let tree = decoded.or_else(|| {
        // Reads the invalid value as it is, so that the feedback has all issues.
        let is_skipped = decoder.reader.diagnostics.is_suppressed || decoder.type_mismatch_offset == start;
        let end = Some(decoder.reader.pos).filter(|_| !is_skipped)?;
        decoder.reader.rewind(start);
        let tree = decoder.decode_speculatively(|decoder| pass.decode(decoder, ANY, Need::Always)).result;
        decoder.reader.rewind(end);
        tree
    });
    let tree = tree.filter(|_| !decoder.reader.is_halted())?;
    let value = tree.to_value();
    let issues = validator.find_issues(&value, is_otherwise_valid);
    for issue in &issues {
        if decoder.reader.is_halted() {
            break;
        }
        let is_recorded = !decoder.reader.diagnostics.is_suppressed;
        let span = if is_recorded {
            decoder.reader.look_ahead(|reader| find_span(reader, start, &issue.path))
        } else {
            start..start
        };
        decoder.validate_span(span, |validator| report_at(validator, &value, &issue.path, issue));
    }
    drop(value);
    (is_otherwise_valid && issues.is_empty()).then_some(tree)
}

/// Returns the span of the value at `path` under the one at `start`, or of its nearest ancestor in the text.
fn find_span(reader: &mut Reader<'_>, mut start: usize, path: &[String]) -> Range<usize> {
    let depth = reader.depth;
    for segment in path {
        reader.pos = start;
        let is_found = match (reader.peek_token(), segment.parse::<usize>()) {
            (Token::Object, _) => seek_member(reader, segment),
            (Token::Array, Ok(index)) => {
                let mut container = reader.open_container();
                (0..=index).all(|position| {
                    let has_item = reader.next_item(&mut container);
                    if has_item && position < index {
                        reader.skip_redacted();
                    }
                    has_item
                })
            }
            _ => false,
        };
        reader.depth = depth;
        if !is_found {
            break;
        }
        reader.peek();
        start = reader.pos;
    }
    reader.pos = start;
    reader.skip_redacted();
    start..reader.pos
}

/// Reports `issue` under the labels of `path`, which is relative to `value`.
fn report_at(validator: &mut Validator<'_, '_>, value: &Value, path: &[String], issue: &ExternalIssue) -> bool {
    let Some((segment, rest)) = path.split_first() else {
        let has_actual = !matches!(issue.code, Code::Missing | Code::UnknownField);
        let actual = if has_actual { describe_json(&Encoder::encode_json(value)) } else { Description::default() };
        validator.report_issue(issue.code, issue.expected.clone(), actual);
        return false;
    };
    let is_declared =
        validator.state.contract.is_some_and(|contract| contract.get_redaction().declared_names.contains(&**segment));
    let (label, child) = match segment.parse::<usize>() {
        Ok(index) if value.is_array() => (Label::Index(index), &value[index]),
        _ if is_declared => (Label::OwnedField(segment.as_str().into()), &value[segment]),
        _ => (Label::key(segment), &value[segment]),
    };
    validator.with_label(|| label, |validator| report_at(validator, child, rest, issue))
}

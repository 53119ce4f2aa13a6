//! Requests replacements for only the invalid values of a large reply, and splices them in.

use std::collections::BTreeMap;
use std::ops::Range;

use super::typed::{Contract, LlmOutput};
use crate::codec::{Decode, Decoder, Describe, Describer, Encode, Encoder, Validate, kind};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Code, Description, Issue, Phrase, Rejection, RepairRule};
use crate::json::{Reader, Token};
use crate::parse::Finish;
use crate::rules::Rules;
use crate::schema::{Property, SchemaKind, SchemaNode, render, render_node_outline};

const PATCH_KEYS: [&str; 8] = ["fix_1", "fix_2", "fix_3", "fix_4", "fix_5", "fix_6", "fix_7", "fix_8"];
/// Below this size, regenerating the reply costs little more than a patch request.
const MIN_REPLY_BYTES: usize = 1000;
/// Maximum context quoted on each side of an invalid value.
const MAX_SURROUNDING_BYTES: usize = 160;

/// A patch request, with the state needed to apply the model's response.
#[derive(Clone)]
pub(crate) struct Patch {
    pub base: String,
    /// Byte ranges in `base` to replace, sorted and disjoint.
    pub spans: Vec<Range<usize>>,
    pub paths: Vec<String>,
    pub prompt: String,
    pub schema: Option<String>,
}

impl<T: LlmOutput> Contract<'_, T> {
    /// Builds a patch request if `reply` is large and has few issues, each confined to one scalar.
    pub(crate) fn plan_patch(&self, reply: &str, rejection: &Rejection) -> Option<Patch> {
        let has_encoded_json = || rejection.repairs().iter().any(|repair| repair.rule == RepairRule::EncodedJson);
        let is_ineligible = reply.len() < MIN_REPLY_BYTES
            || self.is_sensitive()
            || rejection.reached_issue_limit()
            || has_encoded_json();
        if is_ineligible || !rejection.issues().iter().all(|issue| self.is_patchable(reply, issue)) {
            return None;
        }
        let mut issues_by_offset: BTreeMap<usize, Vec<&Issue>> = BTreeMap::new();
        rejection.issues().iter().for_each(|issue| issues_by_offset.entry(issue.span.start).or_default().push(issue));
        let spans: Vec<_> = issues_by_offset.values().map(|issues| issues[0].span.clone()).collect();
        if spans.len() > PATCH_KEYS.len() || spans.iter().map(Range::len).sum::<usize>() > reply.len() / 4 {
            return None;
        }
        let (schema_cache, wording, dialect) = (self.get_schema_cache(), &self.settings.wording, self.settings.dialect);
        let document =
            if schema_cache.wraps_root(dialect) { &schema_cache.document.to_wrapped() } else { &schema_cache.document };
        let (mut lines, mut properties) = (vec![wording.template(Phrase::PatchHeader).to_owned()], Vec::new());
        for (key, issues) in PATCH_KEYS.into_iter().zip(issues_by_offset.values()) {
            let nodes: Vec<SchemaNode> = document.find_nodes_at(&issues[0].path).into_iter().cloned().collect();
            let node = match &nodes[..] {
                [] => return None,
                [node] => node.clone(),
                _ => SchemaKind::Union { variants: nodes, may_overlap: true, exactly_one: false }.into(),
            };
            properties.push(Property::required(key, node));
            let messages: Vec<_> = issues.iter().map(|issue| issue.message(wording)).collect();
            let location =
                wording.render(Phrase::PatchLocation, &quote(get_surrounding_text(reply, &issues[0].span)), "");
            lines.push(format!("{key}: {}: {}; {location}", issues[0].path, messages.join("; ")));
        }
        let document = document.with_root(SchemaNode::object(properties));
        lines.extend([
            wording.template(Phrase::PatchInstruction).to_owned(),
            render_node_outline(&document, &document.root, wording),
        ]);
        let paths = issues_by_offset.values().map(|issues| issues[0].path.to_redacted().to_string()).collect();
        Some(Patch {
            base: reply.to_owned(),
            spans,
            paths,
            prompt: lines.join("\n"),
            schema: render(&document, dialect, wording, true).ok().map(|schema| schema.text),
        })
    }

    fn is_patchable(&self, reply: &str, issue: &Issue) -> bool {
        let mut reader = Reader::new(
            reply.get(issue.span.clone()).unwrap_or_default(),
            0,
            self.settings.limits,
            self.settings.allowed,
        );
        let is_scalar = !matches!(reader.peek_token(), Token::Object | Token::Array);
        reader.skip_redacted();
        let is_value_issue = matches!(
            issue.code,
            Code::Type
                | Code::Range
                | Code::MultipleOf
                | Code::Length
                | Code::NonBlank
                | Code::Enum
                | Code::Pattern
                | Code::Format
                | Code::Fact
                | Code::NotQuoted
        );
        is_value_issue && is_scalar && !reader.is_halted() && reader.rest().is_empty()
    }

    /// Returns the original reply with the corrections from `patch_reply` applied. The result is not yet validated.
    pub(crate) fn apply_patch(&self, patch: &Patch, patch_reply: &str, finish: &Finish) -> Result<String, Rejection> {
        let values = self
            .for_type::<BTreeMap<String, RawJsonValue>>()
            .with_default_dialect()
            .parse_with(patch_reply, finish)?
            .value;
        let keys = &PATCH_KEYS[..patch.spans.len().min(PATCH_KEYS.len())];
        let make_mismatch_rejection = || {
            Rejection::from_issues(
                vec![Issue::new(Code::Missing, 0..patch_reply.len(), Description::one_of(keys))],
                self.settings.wording.clone(),
            )
        };
        if !values.keys().eq(keys) {
            return Err(make_mismatch_rejection());
        }
        let (mut patched, mut start_offset) = (String::new(), 0);
        for (span, value) in patch.spans.iter().zip(values.values()) {
            patched.extend([patch.base.get(start_offset..span.start).ok_or_else(make_mismatch_rejection)?, &value.0]);
            start_offset = span.end;
        }
        Ok(patched + patch.base.get(start_offset..).ok_or_else(make_mismatch_rejection)?)
    }
}

/// Returns the text at `span` with its enclosing object, up to `MAX_SURROUNDING_BYTES` on each side.
fn get_surrounding_text<'r>(reply: &'r str, span: &Range<usize>) -> &'r str {
    let start_offset = reply.floor_char_boundary(span.start.saturating_sub(MAX_SURROUNDING_BYTES));
    let end_offset = reply.floor_char_boundary(span.end + MAX_SURROUNDING_BYTES);
    let start = reply[start_offset..span.start].rfind('{').map_or(start_offset, |offset| start_offset + offset);
    &reply[start..reply[span.end..end_offset].find('}').map_or(end_offset, |offset| span.end + offset + 1)]
}

/// The text of exactly one JSON value, so splicing it cannot alter the surrounding structure.
struct RawJsonValue(String);

impl Encode for RawJsonValue {
    fn encode(&self, encoder: &mut Encoder) {
        encoder.write_raw(&self.0);
    }
}

impl Validate for RawJsonValue {}

impl Decode for RawJsonValue {
    fn decode(decoder: &mut Decoder<'_>, _: &Rules) -> Option<Self> {
        let start = decoder.seek_value();
        decoder.reader.skip_redacted();
        (!decoder.reader.is_halted()).then(|| Self(decoder.reader.text_since(start).to_owned()))
    }

    fn describe_expected(_: &Rules) -> Description {
        Phrase::Json.into()
    }
}

impl Describe for RawJsonValue {
    type Kind = kind::Other;
    type Context = kind::Ready;

    fn describe_schema(_: &mut Describer<'_>) -> SchemaNode {
        SchemaNode::default()
    }
}

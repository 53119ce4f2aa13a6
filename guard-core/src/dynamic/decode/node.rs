//! Decodes a value by one node of a plan.

use serde_json::Value;

use super::array::decode_array;
use super::conjunction::decode_all;
use super::external::decode_delegated;
use super::object::decode_object;
use super::pass::{Need, Pass, fail_too_complex, fill_slot};
use super::scalar::{build_number, build_string, decode_number, decode_string, validate_other_value};
use super::union::decode_union;
use crate::codec::{Decoder, consume_repaired_null, recover_with, report_type_mismatch};
use crate::diagnostics::{Change, RepairRule, RepairSet};
use crate::dynamic::plan::{Keywords, Node, NodeId, Plan, TypeSet};
use crate::dynamic::tree::JsonTree;
use crate::impls::{decode_quoted_boolean, decode_quoted_number, read_string_slow};
use crate::json::{Limits, Token};

/// Bounds the stack, together with the depth limit of the reader.
const MAX_APPLICATOR_DEPTH: usize = 256;

pub(crate) fn decode_by_plan<T: JsonTree>(decoder: &mut Decoder<'_>, plan: &Plan) -> Option<T> {
    let mut slot = None;
    decode_into(decoder, plan, &mut slot);
    slot
}

/// Like `decode_by_plan`, but writes to `slot`. Returns whether the value is valid.
#[inline]
pub(crate) fn decode_into<T: JsonTree>(decoder: &mut Decoder<'_>, plan: &Plan, slot: &mut Option<T>) -> bool {
    decode_by_node(decoder, plan, plan.root, slot)
}

/// Like `decode_into`, for the node `id`.
#[inline]
pub(crate) fn decode_by_node<T: JsonTree>(
    decoder: &mut Decoder<'_>,
    plan: &Plan,
    id: NodeId,
    slot: &mut Option<T>,
) -> bool {
    let repeat_budget = Limits::get_max_repeated_plan_bytes(decoder.reader.text.len());
    let mut pass = Pass { plan, decode_node, coercion_count: 0, applicator_depth: 0, repeat_budget };
    // After an earlier issue, the caller may still convert the value to find more issues.
    let need = if decoder.reader.diagnostics.issue_count == 0 { Need::IfValid } else { Need::Always };
    let is_valid = decode_node(&mut pass, decoder, id, need, slot.insert(T::default())) && !decoder.reader.is_halted();
    decoder.repeated_bytes = decoder.repeated_bytes.saturating_add(repeat_budget - pass.repeat_budget);
    if !is_valid {
        *slot = None;
    }
    is_valid
}

fn decode_node<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    need: Need,
    slot: &mut T,
) -> bool {
    match (&pass.plan.nodes[id], decoder.reader.peek()) {
        (Node::Keywords(keywords), b'{') if keywords.types.contains(TypeSet::OBJECT) && keywords.values.is_none() => {
            decode_object(pass, decoder, &keywords.object, need, slot)
        }
        (Node::Keywords(keywords), b'[') if keywords.types.contains(TypeSet::ARRAY) && keywords.values.is_none() => {
            decode_array(pass, decoder, &keywords.array, need, slot)
        }
        _ => decode_other(pass, decoder, id, need).is_some_and(|value| fill_slot(slot, value)),
    }
}

#[inline(never)]
fn decode_other<T: JsonTree>(pass: &mut Pass<'_, T>, decoder: &mut Decoder<'_>, id: NodeId, need: Need) -> Option<T> {
    let token = decoder.reader.peek_token();
    let is_misspelled_null = token == Token::Null && decoder.reader.byte_at(decoder.reader.pos) != b'n';
    if (is_misspelled_null || decoder.reader.allows(RepairRule::EmptyAsNone))
        && let Some(result) = decode_repaired_null(pass, decoder, id, token)
    {
        return result;
    }
    let Node::Keywords(keywords) = &pass.plan.nodes[id] else {
        return decode_applicator(pass, decoder, id, token, need);
    };
    if !keywords.types.intersects(TypeSet::from_token(token)) {
        return repair_type(pass, decoder, id, keywords, token);
    }
    let (start, mut value) = (decoder.reader.pos, T::default());
    let is_valid = match token {
        Token::String => return decode_string(pass, decoder, keywords),
        Token::Number => return decode_number(decoder, keywords),
        Token::Object => decode_object(pass, decoder, &keywords.object, Need::Always, &mut value),
        Token::Array => decode_array(pass, decoder, &keywords.array, Need::Always, &mut value),
        _ => {
            decoder.reader.skip_literal();
            fill_slot(
                &mut value,
                T::from_scalar(if let Token::Boolean(value) = token { Value::Bool(value) } else { Value::Null }),
            )
        }
    };
    (is_valid && validate_other_value(decoder, keywords, &value, start)).then_some(value)
}

#[inline(never)]
fn decode_applicator<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    token: Token,
    need: Need,
) -> Option<T> {
    if pass.applicator_depth == MAX_APPLICATOR_DEPTH {
        fail_too_complex(decoder);
    }
    if decoder.reader.is_halted() {
        return None;
    }
    pass.applicator_depth += 1;
    let value = match &pass.plan.nodes[id] {
        Node::All(parts) => decode_all(pass, decoder, parts, need),
        Node::Union(union) => decode_union(pass, decoder, id, union, token, need),
        Node::Delegated(inner, validator) => decode_delegated(pass, decoder, *inner, &**validator),
        Node::Hooks(inner, rules) => decoder.with_redaction(rules.sensitive, |decoder| {
            let start = decoder.reader.pos;
            pass.decode(decoder, *inner, Need::Always).filter(|value| {
                decoder.validate_span(decoder.span_from(start), |validator| {
                    validator.validate_facts_and_warnings(value, rules)
                })
            })
        }),
        Node::Keywords(_) => pass.decode(decoder, id, need),
    };
    pass.applicator_depth -= 1;
    value
}

/// Decodes another spelling of null, or refuses one that is also an allowed string. Returns `None` for other values.
#[cold]
fn decode_repaired_null<T: Default>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    token: Token,
) -> Option<Option<T>> {
    let (plan, start) = (pass.plan, decoder.reader.pos);
    if !plan.node_types[id].contains(TypeSet::NULL) || plan.node_types[id] == TypeSet::ALL {
        return None;
    }
    if consume_repaired_null(decoder, &|| plan.describe_expected(id)) {
        pass.coercion_count += 1;
        return Some(pass.decode_replacement(decoder, "null", start, RepairSet::STRICT, id));
    }
    (token == Token::Null).then(|| {
        report_type_mismatch(decoder, &|| plan.describe_expected(id));
        None
    })
}

/// Repairs or reports the current value, whose JSON type `keywords` does not accept.
#[inline(never)]
fn repair_type<T: JsonTree>(
    pass: &mut Pass<'_, T>,
    decoder: &mut Decoder<'_>,
    id: NodeId,
    keywords: &Keywords,
    token: Token,
) -> Option<T> {
    let (start, types) = (decoder.reader.pos, keywords.types);
    pass.coercion_count += 1;
    if types.intersects(TypeSet::NUMBER)
        && let Some(text) = decode_quoted_number(decoder)
    {
        return build_number(decoder, keywords, &text, start);
    }
    if types.contains(TypeSet::BOOLEAN)
        && let Some(value) = decode_quoted_boolean(decoder)
    {
        return pass.decode_replacement(decoder, &value.to_string(), start, RepairSet::STRICT, id);
    }
    if types.contains(TypeSet::STRING) {
        if token == Token::BareWord && keywords.values.is_some() {
            let word = decoder.reader.parse_bare_word()?;
            decoder.reader.record_repair(RepairRule::BareWord, start, Change::Quoted);
            return build_string(pass, decoder, keywords, word.into(), start);
        }
        if let Ok(text) = read_string_slow(decoder, &keywords.scalar_rules) {
            return build_string(pass, decoder, keywords, text?, start);
        }
    }
    let expected_token = match types {
        _ if types.contains(TypeSet::OBJECT) => Token::Object,
        _ if types.contains(TypeSet::ARRAY) => Token::Array,
        _ => Token::Invalid,
    };
    let mut value = None;
    let mut decode = |decoder: &mut Decoder<'_>| {
        value = pass.decode(decoder, id, Need::Always);
        value.is_some()
    };
    let is_valid = recover_with(decoder, expected_token, &mut decode, &|| keywords.describe_expected());
    value.filter(|_| is_valid)
}

//! Reports JSON type mismatches, or repairs them if the intended value is unambiguous.

use std::cell::RefCell;

use super::custom_repair::decode_with_custom_repairs;
use super::decoder::{Decode, DecodeTarget, Decoder};
use crate::diagnostics::{Change, Code, Description, Issue, Phrase, RepairRule, RepairSet};
use crate::json::{Reader, Token};
use crate::rules::Rules;

/// Repairs or reports the current value, whose JSON type is not that of `T`.
#[cold]
#[inline(never)]
pub(crate) fn recover_type_mismatch<T: Decode>(
    decoder: &mut Decoder<'_>,
    rules: &Rules,
    expected_token: Token,
) -> Option<T> {
    let mut value = None;
    if recover_into(decoder, &mut value, rules, expected_token) { value } else { None }
}

#[cold]
#[inline(never)]
pub fn recover_expected_object<T: Decode>(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<T> {
    recover_type_mismatch(decoder, rules, Token::Object)
}

#[cold]
#[inline(never)]
pub fn recover_expected_array<T: Decode>(decoder: &mut Decoder<'_>, rules: &Rules) -> Option<T> {
    recover_type_mismatch(decoder, rules, Token::Array)
}

fn recover_into(
    decoder: &mut Decoder<'_>,
    target: &mut dyn DecodeTarget,
    rules: &Rules,
    expected_token: Token,
) -> bool {
    let target = RefCell::new(target);
    let mut decode = |decoder: &mut Decoder<'_>| decode_with_custom_repairs(decoder, *target.borrow_mut(), rules);
    recover_with(decoder, expected_token, &mut decode, &|| target.borrow().describe_expected(rules))
}

/// Runs `decode` on the value inside the current string or one-item array if that repair applies, and otherwise
/// reports a type mismatch.
pub(crate) fn recover_with(
    decoder: &mut Decoder<'_>,
    expected_token: Token,
    decode: &mut dyn FnMut(&mut Decoder<'_>) -> bool,
    describe_expected: &dyn Fn() -> Description,
) -> bool {
    let repaired = match (decoder.reader.peek_token(), expected_token) {
        (Token::String, Token::Object | Token::Array) if decoder.reader.allows(RepairRule::EncodedJson) => {
            decode_encoded_json(decoder, decode, expected_token)
        }
        (Token::Array, _) if decoder.reader.allows(RepairRule::SingleItem) => decode_single_item(decoder, decode),
        _ => None,
    };
    repaired.unwrap_or_else(|| {
        report_type_mismatch(decoder, describe_expected);
        false
    })
}

/// Consumes the current value and reports a type mismatch.
#[cold]
pub(crate) fn report_type_mismatch(decoder: &mut Decoder<'_>, expected: &dyn Fn() -> Description) {
    let (token, start) = (decoder.reader.peek_token(), decoder.reader.pos);
    let actual = decoder.reader.skip_and_describe();
    decoder.type_mismatch_offset = start;
    let expected = if decoder.reader.diagnostics.is_suppressed { Description::default() } else { expected() };
    if matches!(token, Token::Object | Token::Array) {
        let span = decoder.span_from(start);
        decoder.reader.record_issue_if_truncated(|| Issue {
            actual: actual.clone(),
            ..Issue::new(Code::Type, span, expected.clone())
        });
    }
    decoder.report_issue(Code::Type, start, expected, actual);
}

/// Reports a type mismatch unless the current value is an object. Attempts no repair, because the body of an
/// enum variant is not a type that could be decoded again.
#[inline]
pub fn expect_object(decoder: &mut Decoder<'_>) -> Option<()> {
    decoder.is_at_object().then_some(()).or_else(|| report_expected_container(decoder, Phrase::Object))
}

pub fn expect_array(decoder: &mut Decoder<'_>) -> Option<()> {
    decoder.is_at_array().then_some(()).or_else(|| report_expected_container(decoder, Phrase::Array))
}

fn report_expected_container(decoder: &mut Decoder<'_>, expected: Phrase) -> Option<()> {
    report_type_mismatch(decoder, &|| expected.into());
    None
}

fn decode_encoded_json(
    decoder: &mut Decoder<'_>,
    decode: &mut dyn FnMut(&mut Decoder<'_>) -> bool,
    expected_token: Token,
) -> Option<bool> {
    let start = decoder.reader.pos;
    let text = decoder.reader.look_ahead(|reader| reader.parse_string())?;
    if !text.trim_start().starts_with(if expected_token == Token::Object { '{' } else { '[' }) {
        return None;
    }
    decoder.reader.skip_redacted();
    decoder.reader.record_repair(
        RepairRule::EncodedJson,
        start,
        Change::explicit("\"…\"", if expected_token == Token::Object { "{…}" } else { "[…]" }),
    );
    Some(decoder.decode_replacement(&text, start, decoder.reader.allowed, decode))
}

/// Runs `decode` on the arguments of a tool call. `EncodedJson` reads them from a string, and null or an empty string as
/// no arguments.
#[cold]
pub(crate) fn decode_arguments(decoder: &mut Decoder<'_>, decode: &mut dyn FnMut(&mut Decoder<'_>) -> bool) -> bool {
    let (token, start) = (decoder.reader.peek_token(), decoder.reader.pos);
    let text = match token {
        _ if !decoder.reader.allows(RepairRule::EncodedJson) => None,
        Token::Null => Some("".into()),
        Token::String => decoder.reader.look_ahead(|reader| reader.parse_string()),
        _ => None,
    };
    let text = match text.as_deref().map(str::trim) {
        Some("" | "null") => "{}",
        Some(text) if text.starts_with('{') => text,
        _ => return decode(decoder),
    };
    decoder.reader.skip_redacted();
    decoder.reader.record_repair(RepairRule::EncodedJson, start, Change::explicit("…", "{…}"));
    decoder.decode_replacement(text, start, decoder.reader.allowed, decode)
}

/// Consumes an object or list in which every quote is escaped, and runs `decode` on its unescaped text.
pub(crate) fn decode_escaped(
    decoder: &mut Decoder<'_>,
    decode: &mut dyn FnMut(&mut Decoder<'_>) -> bool,
) -> Option<bool> {
    let (start, rest) = (decoder.reader.pos, decoder.reader.rest());
    let length = find_escaped_end(rest).filter(|_| decoder.reader.allows(RepairRule::EncodedJson))?;
    let quoted = format!("\"{}\"", &rest[..length]);
    let text = Reader::new(&quoted, 0, decoder.reader.limits, RepairSet::STRICT.with(RepairRule::RawNewline))
        .parse_string()?;
    decoder.reader.pos += length;
    decoder.reader.record_repair(RepairRule::EncodedJson, start, Change::explicit("\\\"", "\""));
    Some(decoder.decode_replacement(&text, start, decoder.reader.allowed, decode))
}

fn decode_single_item(decoder: &mut Decoder<'_>, decode: &mut dyn FnMut(&mut Decoder<'_>) -> bool) -> Option<bool> {
    let start = decoder.reader.pos;
    let is_single = decoder.reader.look_ahead(|reader| {
        let mut container = reader.open_container();
        reader.next_item(&mut container) && !matches!(reader.peek_token(), Token::Array | Token::Null) && {
            reader.skip_redacted();
            !reader.next_item(&mut container)
        }
    });
    if !is_single || decoder.reader.is_halted() {
        return None;
    }
    let mut container = decoder.reader.open_container();
    decoder.reader.next_item(&mut container);
    let is_valid = decode(decoder);
    decoder.reader.next_item(&mut container);
    decoder.reader.record_repair(RepairRule::SingleItem, start, Change::explicit("[…]", "…"));
    Some(is_valid)
}

/// Returns the end offset of the object or array at the start of `text`, ignoring one level of escaping.
fn find_escaped_end(text: &str) -> Option<usize> {
    let (mut bytes, mut depth, mut is_in_string, mut is_escaped) = (text.bytes().enumerate(), 0usize, false, false);
    loop {
        let (index, byte) = match bytes.next()? {
            (_, b'"') => return None,
            (_, b'\\') => bytes.next()?,
            unescaped => unescaped,
        };
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => is_in_string = !is_in_string,
            b'{' | b'[' if !is_in_string => depth += 1,
            b'}' | b']' if !is_in_string && depth == 1 => return Some(index + 1),
            b'}' | b']' if !is_in_string => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
}

/// Records the duplicate member at `member_start` as a repair if `is_equal` and the repair is allowed, and
/// otherwise as an issue. Returns whether it was repaired.
#[cold]
pub(crate) fn report_duplicate_key(decoder: &mut Decoder<'_>, member_start: usize, is_equal: bool) -> bool {
    let is_repaired = is_equal && decoder.reader.allows(RepairRule::EqualDuplicate);
    if is_repaired {
        decoder.reader.record_repair(RepairRule::EqualDuplicate, member_start, Change::explicit("…", ""));
    } else {
        decoder.report_issue(Code::DuplicateKey, member_start, Phrase::DuplicateKey, Description::default());
    }
    is_repaired
}

/// Consumes the current value if it represents `None` and is not a string value that `T` allows.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn consume_null<T: Decode>(decoder: &mut Decoder<'_>, rules: &Rules) -> bool {
    match decoder.reader.peek() {
        b'n' if decoder.reader.eat_literal(b"null") => true,
        b'n' | b'N' => consume_repaired_null(decoder, &|| T::describe_expected(rules)),
        _ => {
            decoder.reader.allows(RepairRule::EmptyAsNone)
                && consume_repaired_null(decoder, &|| T::describe_expected(rules))
        }
    }
}

#[cold]
pub(crate) fn consume_repaired_null(decoder: &mut Decoder<'_>, describe_expected: &dyn Fn() -> Description) -> bool {
    let (start, word) = (decoder.reader.pos, decoder.reader.peek_word());
    let is_allowed_value =
        || describe_expected().to_string().to_lowercase().contains(&format!("\"{}\"", word.to_lowercase()));
    let is_empty_string = ["\"\"", "''", "“”"].iter().any(|empty| decoder.reader.rest().starts_with(empty));
    match decoder.reader.peek_token() {
        Token::Null if word == "null" || !is_allowed_value() => decoder.reader.skip_literal(),
        Token::String if is_empty_string && !decoder.reader.is_at_triple_quote() => {
            decoder.reader.skip_string();
            decoder.reader.record_repair(RepairRule::EmptyAsNone, start, Change::To("null"));
        }
        _ => return false,
    }
    true
}

//! Applies the custom repairs declared with `repair` and `repair_with`.

use super::decoder::{DecodeTarget, Decoder};
use crate::diagnostics::{Change, RepairRule, RepairSet};
use crate::json::Token;
use crate::rules::{Literal, Rules};

/// Decodes a value with custom repairs. A `repair` entry applies whenever its text matches; `repair_with`
/// applies only to an invalid value.
pub(crate) fn decode_with_custom_repairs(
    decoder: &mut Decoder<'_>,
    target: &mut dyn DecodeTarget,
    rules: &Rules,
) -> bool {
    let token = decoder.reader.peek_token();
    let has_repairs = !rules.repairs.is_empty() || rules.repair_with.is_some();
    if !has_repairs
        || decoder.tool_name.is_some()
        || !decoder.reader.allows(RepairRule::Approved)
        || !matches!(token, Token::String | Token::Number | Token::BareWord)
    {
        return target.decode(decoder, rules);
    }
    let start = decoder.reader.pos;
    let input = decoder.reader.suppress_diagnostics(|reader| match token {
        Token::String => reader.parse_string(),
        Token::Number => reader.parse_number(),
        _ => reader.parse_bare_word().map(Into::into),
    });
    let Some(input) = input else { return false };
    let end = decoder.reader.pos;
    let matching_repair = rules.repairs.iter().find(|(from, _)| match from {
        Literal::Text(text) => token != Token::Number && *text == input,
        Literal::Number(number) => token == Token::Number && number.to_string() == input,
    });
    let replacement = matching_repair.map(|(_, to)| (*to).to_owned()).or_else(|| {
        let repair = rules.repair_with?;
        decoder.reader.rewind(start);
        if decoder.decode_speculatively(|decoder| target.decode(decoder, rules)).result { None } else { repair(&input) }
    });
    let Some(replacement) = replacement else {
        decoder.reader.rewind(start);
        return target.decode(decoder, rules);
    };
    decoder.reader.rewind(end);
    let original = decoder.reader.text_since(start);
    decoder
        .reader
        .diagnostics
        .record_repair(RepairRule::Approved, start..end, || Change::explicit(original.to_owned(), &replacement));
    // `repair_with` may return a number as a string of digits.
    let allowed = RepairSet::STRICT.with(RepairRule::QuotedNumber);
    decoder.decode_replacement(&replacement, start, allowed, &mut |decoder| target.decode(decoder, rules))
}

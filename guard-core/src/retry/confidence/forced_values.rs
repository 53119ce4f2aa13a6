//! Detects a value that a grammar forced, from the probabilities that the server reports before its mask.

use std::ops::Range;

use super::alignment::{AlignedToken, AlignedTokens};
use crate::json::Token;
use crate::schema::{SchemaCursor, SchemaKind, ValueSpan};

/// A value was forced if at least this share of the reported probability is on text that the field does not allow.
const MIN_DISALLOWED_SHARE: f64 = 0.5;
/// If the server lists no alternatives, a token below this probability was forced.
const MAX_FORCED_PROBABILITY: f64 = 0.01;
/// Stands for the end of a value or of a word in normalized text.
const BOUNDARY: u8 = 0;

/// Normalizes the start of a value, so that quotes, letter case and word separators do not matter.
fn normalize_prefix(json: &[u8]) -> Vec<u8> {
    let json = json.trim_ascii_start();
    let is_boundary = |byte: &u8| byte.is_ascii_whitespace() || b"\",}]_".contains(byte);
    let bytes = json.strip_prefix(b"\"").unwrap_or(json).iter();
    bytes.map(|byte| if is_boundary(byte) { BOUNDARY } else { byte.to_ascii_lowercase() }).collect()
}

/// The values that a field allows.
#[derive(Default)]
struct AllowedValues {
    /// Each is normalized, and ends in `BOUNDARY`.
    literals: Vec<Vec<u8>>,
    /// The bytes of a number, apart from digits, if any number is allowed.
    number_symbols: Option<&'static [u8]>,
    has_free_text: bool,
}

impl AllowedValues {
    fn new(cursor: &SchemaCursor<'_>) -> Self {
        let (mut allowed, mut literals) = (Self::default(), Vec::new());
        for node in &cursor.nodes {
            match (&node.values, &node.kind) {
                (Some(values), _) => literals.extend(values.iter().map(|(json, _)| json.as_str())),
                (None, SchemaKind::Boolean) => literals.extend(["true", "false"]),
                (None, SchemaKind::Number { integer: true, .. }) => _ = allowed.number_symbols.get_or_insert(b"-"),
                (None, SchemaKind::Number { .. }) => allowed.number_symbols = Some(b"-+.e"),
                (None, SchemaKind::String | SchemaKind::Any) => allowed.has_free_text = true,
                _ => {}
            }
            let allows_null =
                cursor.is_optional || node.nullable || matches!(node.kind, SchemaKind::Any | SchemaKind::Null);
            literals.extend(allows_null.then_some("null"));
        }
        let terminate = |json: &str| format!("{}\"", json.strip_suffix('"').unwrap_or(json));
        allowed.literals = literals.into_iter().map(|json| normalize_prefix(terminate(json).as_bytes())).collect();
        allowed
    }

    /// A constant is right whatever the model preferred.
    fn is_constant(&self) -> bool {
        self.literals.len() < 2 && self.number_symbols.is_none() && !self.has_free_text
    }

    /// Whether an allowed value starts with `json`.
    fn allows_prefix(&self, json: &[u8]) -> bool {
        let prefix = normalize_prefix(json);
        let is_number = |symbols: &[u8]| {
            let mut word = prefix.iter().take_while(|byte| **byte != BOUNDARY);
            prefix.first() != Some(&BOUNDARY) && word.all(|byte| byte.is_ascii_digit() || symbols.contains(byte))
        };
        self.has_free_text && !json.trim_ascii_start().starts_with(b"null")
            || self.number_symbols.is_some_and(is_number)
            || self.literals.iter().any(|literal| literal.starts_with(&prefix) || prefix.starts_with(literal))
            // The server could not decode a part of a character.
            || memchr::memmem::find(json, "\u{fffd}".as_bytes()).is_some()
    }
}

/// `range` is that of `span`, with the whitespace before it and, if it is a number, its terminator.
pub(super) fn is_forced(
    tokens: &AlignedTokens<'_>,
    span: &ValueSpan,
    cursor: &SchemaCursor<'_>,
    mut range: Range<usize>,
) -> bool {
    let allowed = AllowedValues::new(cursor);
    if span.token == Token::Null || allowed.is_constant() {
        return false;
    }
    // A grammar constrains only the start of free text.
    if allowed.has_free_text {
        range.end = span.range.start + 1;
    }
    let content_end = span.range.end - usize::from(span.token == Token::String);
    let is_forced_token = |token: &AlignedToken<'_>| {
        let (offset, probability) = (token.get_offset(), token.reported.logprob.exp());
        let is_disallowed = |bytes: &[u8]| match offset >= range.start {
            true => !allowed.allows_prefix(&[&tokens.text[range.start..offset.min(tokens.text.len())], bytes].concat()),
            // The token starts in the key or the separator, which an alternative for this value must share.
            false => {
                bytes.strip_prefix(&tokens.text[offset..range.start]).is_some_and(|rest| !allowed.allows_prefix(rest))
            }
        };
        let (mut total, mut disallowed) = (0.0, 0.0);
        for (bytes, other_probability) in token.iter_alternatives() {
            total += other_probability;
            disallowed += if is_disallowed(bytes) { other_probability } else { 0.0 };
        }
        match total > 0.0 {
            true => disallowed >= MIN_DISALLOWED_SHARE * (total + probability),
            false => probability < MAX_FORCED_PROBABILITY && offset < content_end && !allowed.has_free_text,
        }
    };
    tokens.iter_overlapping(range.clone()).any(is_forced_token)
}

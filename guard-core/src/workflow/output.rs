//! Formats the result of a tool call for the model, as one JSON object of limited size.

use crate::diagnostics::quoting::{escape_controls, quote};
use crate::json::{JsonObject, format_member};

/// Escapes each bracket of `json` that could start a special token of a chat template, such as `<|im_end|>` or `[INST]`.
/// Such a bracket can only be inside a string.
fn escape_special_tokens(json: &str) -> String {
    let (mut output, mut chars) = (String::with_capacity(json.len()), json.chars().peekable());
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('<', Some(next)) if !next.is_whitespace() && !next.is_ascii_digit() => output.push_str("\\u003c"),
            ('[', Some('A'..='Z' | '/')) => output.push_str("\\u005b"),
            _ => output.push(c),
        }
    }
    output
}

/// Returns `{key: json}`, or a prefix of `json` and its size if that exceeds `max_bytes`.
pub(super) fn format_result(key: &str, json: &str, max_bytes: usize) -> String {
    // A `RawValue` may have line breaks between its tokens, where an escape would be invalid.
    let json = &json.replace(['\n', '\r', '\t'], "");
    let escape = |content: String| escape_special_tokens(&escape_controls(&content));
    let whole = (json.len() < max_bytes).then(|| escape(format_member(key, json)));
    let mut prefix_length = max_bytes;
    let mut content = whole.filter(|content| content.len() <= max_bytes);
    loop {
        if let Some(content) = content {
            return content;
        }
        let mut object = JsonObject::default();
        object.insert_json(&format!("truncated_{key}"), quote(&json[..json.floor_char_boundary(prefix_length)]));
        let truncated = escape(object.insert_json("total_bytes", json.len()).finish());
        content = (truncated.len() <= max_bytes || prefix_length == 0).then_some(truncated);
        prefix_length = prefix_length / 8 * 7;
    }
}

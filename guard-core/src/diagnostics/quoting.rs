//! Escaping and truncation of untrusted text for prompts, logs and terminals.

use std::borrow::Cow;
use std::fmt::Write;

/// Maximum number of characters of a reply value shown in an issue or a repair record.
pub(crate) const MAX_EXCERPT_CHARS: usize = 40;

/// Whether `c` is a control, line separator, bidirectional formatting or invisible character.
pub(crate) fn is_unsafe_to_display(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e0fff}')
}

#[inline]
pub(crate) fn truncate_chars(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.len() <= max_chars { Cow::Borrowed(text) } else { truncate_long_text(text, max_chars) }
}

fn truncate_long_text(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

pub(crate) fn push_escape(out: &mut String, c: char) {
    match c {
        '"' => out.push_str("\\\""),
        '\\' => out.push_str("\\\\"),
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        _ => {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(out, "\\u{unit:04x}");
            }
        }
    }
}

fn push_escaped_text(out: &mut String, text: &str, needs_escape: impl Fn(char) -> bool) {
    if text.bytes().all(|byte| matches!(byte, b' ' | b'!' | b'#'..=b'[' | b']'..=b'~')) {
        return out.push_str(text);
    }
    for c in text.chars() {
        if needs_escape(c) { push_escape(out, c) } else { out.push(c) }
    }
}

/// Appends `text` as a JSON string, also escaping the characters unsafe to display.
pub(crate) fn push_quoted(out: &mut String, text: &str) {
    out.push('"');
    push_escaped_text(out, text, |c| c == '"' || c == '\\' || is_unsafe_to_display(c));
    out.push('"');
}

/// Returns the output of `push_quoted`.
pub(crate) fn quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    push_quoted(&mut out, text);
    out
}

/// Truncates `text` to `MAX_EXCERPT_CHARS` and encodes it as a JSON string.
pub(crate) fn quote_excerpt(text: &str) -> String {
    quote(&truncate_chars(text, MAX_EXCERPT_CHARS))
}

/// Escapes line breaks and other characters unsafe to display. Compact JSON keeps its meaning.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    if text.bytes().fold(true, |is_printable, byte| is_printable & matches!(byte, b' '..=b'~'))
        || !text.contains(is_unsafe_to_display)
    {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 16);
    push_escaped_text(&mut out, text, is_unsafe_to_display);
    Cow::Owned(out)
}

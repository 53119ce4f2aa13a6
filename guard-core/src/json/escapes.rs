//! Reads strings that have escapes or other quotes.

use std::borrow::Cow;

use super::reader::Reader;
use super::simd::{LANES, find_special_lanes};
use super::string::find_special_byte;
use super::string_buffer::{SPARE_BYTES, StringBuffer};
use crate::diagnostics::{Change, Phrase, RepairRule};

const BLOCK_BYTES: usize = 2 * LANES;

impl<'a> Reader<'a> {
    /// Consumes the current `String` token and returns its unescaped content.
    #[inline]
    pub fn parse_string(&mut self) -> Option<Cow<'a, str>> {
        match self.parse_plain_string() {
            Some(content) => Some(Cow::Borrowed(content)),
            None => self.parse_escaped_string(),
        }
    }

    /// Consumes the current `String` token, which `parse_plain_string` has refused.
    #[inline]
    pub fn parse_escaped_string(&mut self) -> Option<Cow<'a, str>> {
        match self.parse_single_quoted_string() {
            Some(content) => Some(Cow::Borrowed(content)),
            None => self.parse_owned_string().map(|content| Cow::Owned(content.into_string())),
        }
    }

    /// Consumes the current `String` token if it is single-quoted and has no escapes.
    #[inline(never)]
    fn parse_single_quoted_string(&mut self) -> Option<&'a str> {
        let start = self.pos;
        if self.byte_at(start) == b'\'' && !self.is_at_triple_quote() {
            let end = find_special_byte(self.text.as_bytes(), start + 1, b'\'');
            if self.byte_at(end) == b'\'' {
                self.pos = end + 1;
                self.record_repair(RepairRule::Quotes, start, Change::Requoted);
                return self.text.get(start + 1..end);
            }
        }
        None
    }

    #[inline(never)]
    fn parse_owned_string(&mut self) -> Option<Box<str>> {
        let start = self.pos;
        if self.rest().starts_with(r#"""""#) && !self.is_at_triple_quote() {
            self.fail_syntax(start..start + 3, Phrase::Escape.into());
            return None;
        }
        let mut buffer = StringBuffer::new();
        self.unescape(&mut buffer).then(|| buffer.as_str().map(Box::from))?
    }

    #[inline]
    pub fn skip_string(&mut self) {
        if self.parse_plain_string().is_none() {
            self.unescape(&mut StringBuffer::new());
        }
    }

    /// Whether a Python triple-quoted string starts at `pos`. In `""", ` the third quote is content or a typo.
    #[inline]
    pub fn is_at_triple_quote(&self) -> bool {
        if self.byte_at(self.pos) != self.byte_at(self.pos + 1) {
            return false;
        }
        let content = self.rest().strip_prefix(r#"""""#).or_else(|| self.rest().strip_prefix("'''"));
        self.allows(RepairRule::Quotes)
            && content.is_some_and(|text| !text.trim_start().starts_with([',', ':', '}', ']']))
    }

    /// Unescapes from `pos` up to `quote`, a control character or an unhandled escape, and returns that offset.
    #[inline(never)]
    fn copy_standard_content(&self, mut pos: usize, quote: u8, out: &mut StringBuffer) -> usize {
        let mut padded_window;
        loop {
            let rest = self.text.as_bytes().get(pos..).unwrap_or_default();
            // The padding counts as control characters, which ends the loop.
            let window = match rest.first_chunk() {
                Some(window) => window,
                None => {
                    padded_window = [0; 2 * BLOCK_BYTES];
                    padded_window[..rest.len()].copy_from_slice(rest);
                    &padded_window
                }
            };
            let (read_count, written_count) = unescape_block(window, quote, out.get_spare_bytes());
            (pos, out.length) = (pos + read_count, out.length + written_count);
            if read_count < BLOCK_BYTES {
                return pos;
            }
        }
    }

    /// Consumes the current string. Only one that is not standard JSON, or has a surrogate pair, is read twice.
    #[inline]
    fn unescape(&mut self, out: &mut StringBuffer) -> bool {
        if self.byte_at(self.pos) == b'"' && self.byte_at(self.pos + 1) != b'"' {
            let end = self.copy_standard_content(self.pos + 1, b'"', out);
            if self.byte_at(end) == b'"' {
                self.pos = end + 1;
                return true;
            }
            out.length = 0;
        }
        self.unescape_with_repairs(out)
    }

    #[inline(never)]
    fn unescape_with_repairs(&mut self, out: &mut StringBuffer) -> bool {
        let (text, start) = (self.text, self.pos);
        let (opener, closer) = match self.rest().chars().next() {
            Some('“') => ('“', '”'),
            Some('‘') => ('‘', '’'),
            other => (other.unwrap_or('"'), other.unwrap_or('"')),
        };
        let quote_count = if self.is_at_triple_quote() { 3 } else { 1 };
        self.pos += opener.len_utf8() * quote_count;
        let mut repairs = [
            (RepairRule::Quotes, opener != '"' || quote_count > 1),
            (RepairRule::RawNewline, false),
            (RepairRule::NeedlessEscape, false),
        ];
        loop {
            self.pos = match u8::try_from(closer) {
                Ok(quote) => self.copy_standard_content(self.pos, quote, out),
                // A second opening quote or an ASCII quote may be the intended end of the string.
                Err(_) => {
                    let end = self
                        .rest()
                        .find(|c| c < ' ' || [opener, closer, '\\', '"'].contains(&c))
                        .map_or(text.len(), |offset| self.pos + offset);
                    out.push_str(&text[self.pos..end]);
                    end
                }
            };
            match self.byte_at(self.pos) {
                b'\\' => {
                    let Some(c) = self.parse_escape(start, &mut repairs[2].1) else { return false };
                    out.push_char(c);
                }
                byte @ (b'\n' | b'\r' | b'\t') if self.allows(RepairRule::RawNewline) => {
                    repairs[1].1 = true;
                    out.push_char(char::from(byte));
                    self.pos += 1;
                }
                _ if self.rest().chars().take(quote_count).filter(|c| *c == closer).count() == quote_count => break,
                _ if self.rest().starts_with(closer) => {
                    out.push_char(closer);
                    self.pos += 1;
                }
                _ => {
                    self.fail_unexpected(Phrase::Escape);
                    return false;
                }
            }
        }
        self.pos += closer.len_utf8() * quote_count;
        for (rule, _) in repairs.into_iter().filter(|(_, is_applied)| *is_applied) {
            let original = self.text_since(start);
            self.diagnostics.record_repair(rule, start..self.pos, || describe_string_repair(rule, original));
        }
        true
    }

    /// Consumes the current escape sequence of the string that opens at `start`.
    #[inline(never)]
    fn parse_escape(&mut self, start: usize, has_redundant_escape: &mut bool) -> Option<char> {
        let bytes = self.rest().as_bytes();
        let short_escape = decode_short_escape(bytes).map(|byte| (char::from(byte), 2));
        if let Some((c, width)) = short_escape.or(decode_unicode_escape(bytes).map(|c| (c, 6))) {
            self.pos += width;
            return Some(c);
        }
        let (offset, rest) = (self.pos, self.rest().as_bytes());
        match (rest, self.parse_hex_at(offset + 2), self.parse_hex_at(offset + 8)) {
            ([_, b'u', _, _, _, _, b'\\', b'u', ..], Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000)) => {
                self.pos += 12;
                return char::from_u32(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
            }
            ([_, code @ (b'\'' | b'_'), ..], ..) if self.allows(RepairRule::NeedlessEscape) => {
                // After a drive letter, the backslash of `C:\_old` is more likely part of a path.
                let is_in_path = *code == b'_' && !*has_redundant_escape && self.text[start..=offset].contains(":\\");
                if !is_in_path {
                    *has_redundant_escape = true;
                    self.pos += 2;
                    return Some(char::from(*code));
                }
            }
            _ => {}
        }
        let escape_length = if matches!(self.parse_hex_at(offset + 2), Some(0xd800..0xdc00)) { 12 } else { 6 };
        let is_escape_prefix = |(index, byte): (usize, &u8)| match index % 6 {
            0 => *byte == b'\\',
            1 => *byte == b'u',
            _ => byte.is_ascii_hexdigit(),
        };
        if rest.len() < escape_length && rest.iter().enumerate().all(is_escape_prefix) {
            self.fail_truncated();
        } else {
            let excerpt_chars = if rest.get(1) == Some(&b'u') { 6 } else { 2 };
            let width: usize = self.rest().chars().take(excerpt_chars).map(char::len_utf8).sum();
            self.fail_syntax(offset..offset + width, Phrase::Escape.into());
        }
        None
    }

    fn parse_hex_at(&self, pos: usize) -> Option<u32> {
        parse_hex(*self.text.as_bytes().get(pos..)?.first_chunk()?)
    }
}

/// Unescapes the first block of `window`, and an escape that crosses its end. Returns the counts of bytes read and
/// written. It reads less than a block only if it meets `quote`, a control character or an unhandled escape.
#[cfg_attr(not(debug_assertions), inline(always))]
fn unescape_block(window: &[u8; 2 * BLOCK_BYTES], quote: u8, out: &mut [u8; SPARE_BYTES]) -> (usize, usize) {
    let append_lanes = |lanes: u32, chunk| lanes << LANES | find_special_lanes(chunk, quote);
    let lanes = window[..BLOCK_BYTES].as_chunks().0.iter().rfold(0, append_lanes);
    let (mut read_count, mut written_count) = (0, 0);
    while read_count < BLOCK_BYTES {
        // A copy of fixed size is faster than one of the literal text alone. `%` only removes bounds checks.
        out[written_count % BLOCK_BYTES..][..BLOCK_BYTES].copy_from_slice(&window[read_count..][..BLOCK_BYTES]);
        let remaining_lanes = lanes >> read_count;
        if remaining_lanes == 0 {
            return (BLOCK_BYTES, written_count + BLOCK_BYTES - read_count);
        }
        let literal_length = remaining_lanes.trailing_zeros() as usize;
        (read_count, written_count) = ((read_count + literal_length) % BLOCK_BYTES, written_count + literal_length);
        if let Some(byte) = decode_short_escape(&window[read_count..]) {
            out[written_count % BLOCK_BYTES] = byte;
            (read_count, written_count) = (read_count + 2, written_count + 1);
            continue;
        }
        let escape_offset = read_count;
        while read_count < BLOCK_BYTES
            && let Some(c) = decode_unicode_escape(&window[read_count..])
        {
            written_count += c.encode_utf8(&mut out[written_count % BLOCK_BYTES..]).len();
            read_count += 6;
        }
        if read_count == escape_offset {
            break;
        }
    }
    (read_count, written_count)
}

/// Decodes a leading two-byte escape.
#[cfg_attr(not(debug_assertions), inline(always))]
fn decode_short_escape(bytes: &[u8]) -> Option<u8> {
    static SIMPLE_ESCAPES: [u8; 256] = {
        let mut table = [0; 256];
        let (codes, decoded) = (b"\"\\/bfnrt", b"\"\\/\x08\x0c\n\r\t");
        let mut offset = 0;
        while offset < codes.len() {
            table[codes[offset] as usize] = decoded[offset];
            offset += 1;
        }
        table
    };
    let &[b'\\', code, ..] = bytes else { return None };
    Some(SIMPLE_ESCAPES[usize::from(code)]).filter(|decoded| *decoded != 0)
}

/// Decodes a leading `\uXXXX`, unless it is a surrogate.
#[cfg_attr(not(debug_assertions), inline(always))]
fn decode_unicode_escape(bytes: &[u8]) -> Option<char> {
    let &[b'\\', b'u', a, b, c, d, ..] = bytes else { return None };
    char::from_u32(parse_hex([a, b, c, d])?)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn parse_hex([a, b, c, d]: [u8; 4]) -> Option<u32> {
    static DIGIT_VALUES: [i8; 256] = {
        let mut table = [-1; 256];
        let mut byte = 0;
        while byte < 128 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                table[byte] = value as i8;
            }
            byte += 1;
        }
        table
    };
    let value = |digit: u8| i32::from(DIGIT_VALUES[usize::from(digit)]);
    // An invalid digit maps to -1, which makes the result negative.
    u32::try_from(value(a) << 12 | value(b) << 8 | value(c) << 4 | value(d)).ok()
}

fn describe_string_repair(rule: RepairRule, original: &str) -> Change {
    if rule != RepairRule::NeedlessEscape {
        if let Some(content) =
            [r#"""""#, "'''"].iter().find_map(|quotes| original.strip_prefix(quotes)?.strip_suffix(quotes))
        {
            return Change::explicit(original.to_owned(), format!("\"{content}\""));
        }
        return Change::Requoted;
    }
    Change::explicit(original.to_owned(), original.replace("\\'", "'").replace("\\_", "_"))
}

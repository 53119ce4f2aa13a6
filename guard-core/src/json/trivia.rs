//! Skips whitespace and comments between tokens.

use super::reader::{Halt, Reader};
use super::simd::{LANES, find_equal_lanes};
use crate::diagnostics::{Change, Code, Issue, Phrase, RepairRule};

/// Bytes that cannot start a comment or ASCII or Unicode whitespace.
static IS_TOKEN_START: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b'!';
    while byte < 0x80 {
        table[byte as usize] = byte != b'/' && byte != b'#';
        byte += 1;
    }
    table
};

impl Reader<'_> {
    /// Advances to the next token and returns its first byte, or 0 at the end of the text.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn peek(&mut self) -> u8 {
        let byte = self.byte_at(self.pos);
        if IS_TOKEN_START[usize::from(byte)] {
            return byte;
        }
        let next = self.byte_at(self.pos + 1);
        if byte == b' ' && IS_TOKEN_START[usize::from(next)] {
            self.pos += 1;
            return next;
        }
        self.peek_slow()
    }

    #[inline(never)]
    fn peek_slow(&mut self) -> u8 {
        loop {
            let byte = self.byte_at(self.pos);
            match byte {
                b' ' | b'\n' | b'\r' | b'\t' => self.pos += 1 + self.count_spaces_at(self.pos + 1),
                b'/' | b'#' | 0x80.. if self.skip_trivia() => {}
                _ => return byte,
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn count_spaces_at(&self, pos: usize) -> usize {
        let Some(chunk) = self.text.as_bytes().get(pos..).and_then(<[u8]>::first_chunk) else { return 0 };
        find_equal_lanes(chunk, &[b' '; LANES]).trailing_ones() as usize
    }

    #[cold]
    fn skip_trivia(&mut self) -> bool {
        let (start, rest) = (self.pos, self.rest());
        let space_length = rest.len() - rest.trim_start_matches(is_unicode_space).len();
        if space_length > 0 && self.allows(RepairRule::OddSpace) {
            self.pos += space_length;
            self.record_repair(RepairRule::OddSpace, start, Change::To(" "));
            return true;
        }
        // `7//10` and `12#3` may be one value.
        let joins_digits = |marker_length: usize| {
            start > 0
                && self.byte_at(start - 1).is_ascii_digit()
                && !self.byte_at(start + marker_length).is_ascii_whitespace()
        };
        let line_length = |body: &str| body.find(['\n', '\r']).unwrap_or(body.len());
        // In `"the "#1" city"`, the inner quotes are unescaped and `#` is string content.
        let is_in_string = || {
            let (before, quote_count) = (&self.text[..start], rest[..line_length(rest)].matches('"').count());
            before.ends_with(['"', '\'']) && rest[..line_length(rest)].contains(['"', '\''])
                || before.ends_with("\" ") && quote_count % 2 == 1
        };
        let (marker_length, length) = match rest.as_bytes() {
            _ if !self.allows(RepairRule::Comment) => return false,
            [b'/', b'/', ..] if !joins_digits(2) && !is_in_string() => (2, Some(line_length(rest))),
            [b'#', ..] if !joins_digits(1) && !is_in_string() => (1, Some(line_length(rest))),
            [b'/', b'*', ..] => (2, rest[2..].find("*/").map(|end| end + 4)),
            [b'/'] => (1, None),
            // The whole line was scanned, so the search for a JSON candidate must resume after it.
            [b'/', b'/', ..] | [b'#', ..] => {
                self.fail(
                    Halt::Syntax(start + line_length(rest)),
                    Issue::new(Code::Syntax, start..start + 1, Phrase::Escape),
                );
                return true;
            }
            _ => return false,
        };
        match length {
            None => self.fail_truncated(),
            Some(length) if is_omission_comment(&rest[marker_length..length], &rest[length..]) => {
                self.fail(
                    Halt::Syntax(start + length),
                    Issue::new(Code::Syntax, start..start + length, Phrase::EveryItem),
                );
            }
            Some(length)
                if !rest.starts_with("/*")
                    && may_be_unquoted_item(&self.text[..start], &rest[..length], &rest[length..]) =>
            {
                self.fail(Halt::Syntax(start + length), Issue::new(Code::Syntax, start..start + length, Phrase::Json));
            }
            Some(length) => {
                self.pos += length;
                // Some values are parsed more than once.
                if rest[..length].contains(char::is_alphabetic)
                    && self.comments.last().is_none_or(|last| last.start < start)
                {
                    self.comments.push(start..self.pos);
                }
                self.record_repair(RepairRule::Comment, start, Change::To(""));
            }
        }
        true
    }
}

fn is_unicode_space(c: char) -> bool {
    !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}'))
}

fn is_omission_comment(comment: &str, after: &str) -> bool {
    let comment = comment.trim_end_matches("*/").trim();
    ["...", "…"].iter().any(|ellipsis| {
        comment.starts_with(ellipsis) || comment.ends_with(ellipsis) && after.trim_start().starts_with(']')
    })
}

/// Whether a line comment may be an unquoted value, such as `#rust` or `//cdn.example.com/a`.
fn may_be_unquoted_item(before: &str, comment: &str, after: &str) -> bool {
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default().trim();
    let text = comment.trim_start_matches(['#', '/']);
    let is_attached = text.starts_with(|c: char| !c.is_whitespace());
    let follows_member = line.rsplit(['[', '{']).next().is_some_and(|tail| tail.contains(':')) && !line.ends_with(':');
    if follows_member {
        return false;
    }
    if comment.starts_with('/') {
        return is_attached
            && text.trim_end().trim_end_matches('.').contains(['.', '/'])
            && !text.trim_end().contains(' ');
    }
    let is_list_item = !text.contains(':') && (text.trim_end().ends_with([',', '，']) || text.contains(", #"));
    // The line is the whole list, or the first of several such lines.
    let fills_list = line.is_empty() && before.trim_end().ends_with('[') && after.trim_start().starts_with([']', '#']);
    let is_last_item = line.is_empty() && !text.trim().contains(' ') && after.trim_start().starts_with(']');
    is_attached || is_list_item || fills_list || is_last_item
}

//! Parses the structure of objects and arrays: brackets, commas, keys and colons.

use std::borrow::Cow;

use super::reader::{Halt, Reader};
use super::token::Token;
use crate::diagnostics::{Change, Code, Description, Issue, Phrase, RepairRule};

/// Parser state of an open object or array.
#[derive(Clone)]
pub(crate) struct ContainerState {
    is_first: bool,
    has_doubled_braces: bool,
    /// `Some` for a Python tuple, holding whether a comma has been consumed.
    tuple_has_comma: Option<bool>,
    /// The text ended before the final `}`. The caller determines whether any field is missing.
    pub is_unterminated: bool,
}

impl ContainerState {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn mark_started(&mut self) {
        self.is_first = false;
    }
}

/// Keeps the compiler from replacing a predictable branch by arithmetic, for which the next read would have to wait.
#[cold]
#[inline]
fn keep_branch() {}

impl<'a> Reader<'a> {
    /// Consumes `separator`, typical whitespace, `key` and its colon if they are next, and returns the key's offset.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_key<const N: usize>(&mut self, separator: &[u8], key: &[u8; N]) -> Option<usize> {
        let rest = self.text.as_bytes().get(self.pos..).filter(|rest| rest.len() > separator.len() + N + 1)?;
        let (rest, key_offset) = (rest.strip_prefix(separator)?, self.pos + separator.len());
        let (rest, key_offset) = match rest {
            [b' ', rest @ ..] => (&rest[..=N], key_offset + 1),
            [b'\n', rest @ ..] => {
                let space_count = self.count_spaces_at(key_offset + 1);
                (rest.get(space_count..=space_count + N)?, key_offset + 1 + space_count)
            }
            _ => (&rest[..=N], key_offset),
        };
        if rest.first_chunk() != Some(key) {
            return None;
        }
        self.pos = key_offset + N;
        self.advance_if(rest[N] == b' ');
        Some(key_offset)
    }

    /// Consumes the space that may follow a colon.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_space(&mut self) {
        self.advance_if(self.byte_at(self.pos) == b' ');
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn advance_if(&mut self, condition: bool) {
        if condition { self.pos += 1 } else { keep_branch() }
    }

    /// Consumes the object's closing brace if it is at the current position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_closing_brace(&mut self, container: &ContainerState) -> bool {
        let found = self.byte_at(self.pos) == b'}' && !container.has_doubled_braces;
        if found {
            self.pos += 1;
            self.depth -= 1;
        }
        found
    }

    /// Consumes the opening bracket of the current `Object` or `Array` token.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn open_container(&mut self) -> ContainerState {
        self.depth += 1;
        // `[` and `{` differ in this one bit.
        let is_tuple = if self.byte_at(self.pos) | 0x20 == b'{' && self.depth <= self.limits.depth {
            self.pos += 1;
            false
        } else {
            self.open_container_slow()
        };
        ContainerState {
            is_first: true,
            has_doubled_braces: false,
            tuple_has_comma: is_tuple.then_some(false),
            is_unterminated: false,
        }
    }

    /// Returns whether the bracket opens a tuple.
    #[cold]
    fn open_container_slow(&mut self) -> bool {
        let start = self.pos;
        if self.depth > self.limits.depth {
            self.fail_depth_limit();
        } else if !self.eat(b'{') && !self.eat(b'[') && self.eat(b'(') {
            self.record_repair(RepairRule::PythonLiteral, start, Change::To("["));
            return true;
        }
        false
    }

    #[cold]
    pub fn fail_depth_limit(&mut self) {
        let expected = Description::with_argument(Phrase::MaxDepth, self.limits.depth.to_string());
        self.fail(Halt::Limit, Issue::new(Code::TooLarge, self.pos..self.pos, expected));
    }

    /// Advances to the next key, or past the end of the object. Returns whether there is a key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn next_member(&mut self, container: &mut ContainerState) -> bool {
        if let Some([b',', b' ', b'"' | b'\'' | b'a'..=b'z']) =
            self.text.as_bytes().get(self.pos..).and_then(<[u8]>::first_chunk)
            && !container.is_first
        {
            self.pos += 2;
            return true;
        }
        let byte = self.peek();
        if container.is_first {
            if byte == b'"' || byte == b'\'' || byte.is_ascii_alphabetic() {
                container.is_first = false;
                return true;
            }
        } else if byte == b',' {
            self.pos += 1;
            let comma_offset = self.pos - 1;
            return !matches!(self.peek(), b'}' | 0 | 0x80..)
                || self.continue_after_comma(container, comma_offset, b'}');
        }
        !self.eat_closing_brace(container) && self.next_member_slow(container)
    }

    #[cold]
    fn next_member_slow(&mut self, container: &mut ContainerState) -> bool {
        let start = self.pos;
        if self.close_container(container, b'}') {
            return false;
        }
        if container.is_first {
            if self.byte_at(start) == b'{' && !container.has_doubled_braces && self.allows(RepairRule::DoubledBraces) {
                container.has_doubled_braces = true;
                self.pos += 1;
                self.record_repair(RepairRule::DoubledBraces, start, Change::To(""));
                return self.next_member(container);
            }
            container.is_first = false;
            return !self.is_halted();
        }
        if self.eat(b',') {
            self.peek();
            return self.continue_after_comma(container, start, b'}');
        }
        let is_at_end = self.rest().is_empty()
            || self.rest().strip_prefix("```").is_some_and(|after| after.trim_start().is_empty());
        if is_at_end
            && self.depth == 1
            && !container.has_doubled_braces
            && !self.is_halted()
            && self.allows(RepairRule::LastBrace)
        {
            container.is_unterminated = true;
            self.depth -= 1;
            self.record_repair(RepairRule::LastBrace, start, Change::To("}"));
            return false;
        }
        // Without a separator, an apparent closing quote may be an unescaped quote inside the string.
        let is_separated =
            self.text[..start].ends_with(|c: char| !c.is_alphanumeric() && !matches!(c, '"' | '\'' | '”' | '’' | '＂'));
        let is_at_key = self.peek_token() == Token::String || !self.peek_word().is_empty();
        if is_separated && is_at_key && self.allows(RepairRule::MissingComma) {
            self.record_repair(RepairRule::MissingComma, start, Change::To(","));
            return true;
        }
        self.fail_unexpected(Description::with_arguments(Phrase::Either, "\",\"", "\"}\""));
        false
    }

    /// Advances to the next item, or past the end of the array. Returns whether there is an item.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn next_item(&mut self, container: &mut ContainerState) -> bool {
        if container.tuple_has_comma.is_some() {
            return self.next_tuple_item(container);
        }
        if let Some([b',', b' ', b'{' | b'"' | b'-' | b'0'..=b'9']) =
            self.text.as_bytes().get(self.pos..).and_then(<[u8]>::first_chunk)
            && !container.is_first
        {
            self.pos += 2;
            return true;
        }
        let byte = self.peek();
        if byte == b']' {
            self.pos += 1;
            self.depth -= 1;
            return false;
        }
        if container.is_first {
            if matches!(byte, 1..0x80) {
                container.is_first = false;
                return true;
            }
        } else if byte == b',' {
            self.pos += 1;
            let comma_offset = self.pos - 1;
            return !matches!(self.peek(), b']' | 0 | 0x80..)
                || self.continue_after_comma(container, comma_offset, b']');
        }
        self.next_item_slow(container)
    }

    #[cold]
    fn next_tuple_item(&mut self, container: &mut ContainerState) -> bool {
        let is_first = std::mem::take(&mut container.is_first);
        self.peek();
        let is_after_comma = !is_first && self.eat(b',');
        if is_after_comma {
            container.tuple_has_comma = Some(true);
            self.peek();
        }
        // Without a comma, `("a")` is a string in parentheses.
        if (is_first || container.tuple_has_comma == Some(true)) && self.close_container(container, b')') {
            return false;
        }
        if !is_first && !is_after_comma {
            self.fail_unexpected(Description::verbatim("\",\""));
        }
        self.has_more_text()
    }

    #[cold]
    fn next_item_slow(&mut self, container: &mut ContainerState) -> bool {
        let start = self.pos;
        if self.close_container(container, b']') {
            return false;
        }
        if std::mem::take(&mut container.is_first) {
            return self.has_more_text();
        }
        if self.eat(b',') {
            self.peek();
            return self.continue_after_comma(container, start, b']');
        }
        self.fail_unexpected(Description::with_arguments(Phrase::Either, "\",\"", "\"]\""));
        false
    }

    #[cold]
    fn continue_after_comma(&mut self, container: &ContainerState, comma_offset: usize, closer: u8) -> bool {
        if self.allows(RepairRule::TrailingComma) && self.close_container(container, closer) {
            let width = if self.byte_at(comma_offset) == b',' { 1 } else { '，'.len_utf8() };
            self.diagnostics
                .record_repair(RepairRule::TrailingComma, comma_offset..comma_offset + width, || Change::To(""));
            return false;
        }
        self.has_more_text()
    }

    /// Halts as truncated at the end of the text, where either a closing bracket or an item could follow.
    fn has_more_text(&mut self) -> bool {
        if self.rest().is_empty() {
            self.fail_truncated();
        }
        !self.is_halted()
    }

    #[inline]
    fn close_container(&mut self, container: &ContainerState, closer: u8) -> bool {
        if !self.eat(closer) {
            return false;
        }
        self.depth -= 1;
        if container.has_doubled_braces {
            self.peek();
            if !self.eat(closer) {
                self.fail_unexpected(Description::verbatim("\"}\""));
            }
        }
        true
    }

    /// Consumes the punctuation mark `ascii`, or its full-width form.
    #[inline]
    fn eat(&mut self, ascii: u8) -> bool {
        match self.byte_at(self.pos) {
            byte if byte == ascii => {
                self.pos += 1;
                true
            }
            0xef => self.eat_full_width(ascii),
            _ => false,
        }
    }

    #[cold]
    fn eat_full_width(&mut self, ascii: u8) -> bool {
        const PUNCTUATION: [(&str, &str); 6] =
            [("，", ","), ("：", ":"), ("｛", "{"), ("｝", "}"), ("［", "["), ("］", "]")];
        let start = self.pos;
        let pair = PUNCTUATION
            .iter()
            .find(|(full_width, half_width)| half_width.as_bytes() == [ascii] && self.rest().starts_with(full_width));
        let Some((full_width, half_width)) = pair.filter(|_| self.allows(RepairRule::FullWidth)) else { return false };
        self.pos += full_width.len();
        self.record_repair(RepairRule::FullWidth, start, Change::To(half_width));
        true
    }

    /// Consumes a key and its colon.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn parse_key(&mut self) -> Option<Cow<'a, str>> {
        let key = match self.parse_plain_string() {
            Some(key) => Cow::Borrowed(key),
            None => self.parse_key_slow()?,
        };
        self.expect_colon().then_some(key)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn expect_colon(&mut self) -> bool {
        self.peek();
        self.eat(b':') || {
            self.fail_unexpected(Description::verbatim("\":\""));
            false
        }
    }

    fn parse_key_slow(&mut self) -> Option<Cow<'a, str>> {
        let (start, word) = (self.pos, self.peek_word());
        if !word.is_empty() && self.allows(RepairRule::BareKey) {
            self.pos += word.len();
            self.record_repair(RepairRule::BareKey, start, Change::Quoted);
            return Some(Cow::Borrowed(word));
        }
        if self.peek_token() == Token::String {
            return self.parse_string();
        }
        self.fail_unexpected(Phrase::QuotedKey);
        None
    }
}

//! Token classification, literals, bare words and value skipping.

use super::reader::Reader;
use crate::diagnostics::{Change, Description, Phrase, RepairRule, quoting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token {
    Object,
    Array,
    String,
    Number,
    Boolean(bool),
    Null,
    /// An unquoted word, valid only as an enum value.
    BareWord,
    Invalid,
}

impl<'a> Reader<'a> {
    /// Advances to the next value and returns its token type without consuming it.
    #[inline]
    pub fn peek_token(&mut self) -> Token {
        match self.peek() {
            b'"' => Token::String,
            b'\'' if self.allows(RepairRule::Quotes) => Token::String,
            b'{' => Token::Object,
            b'[' => Token::Array,
            b'-' | b'0'..=b'9' => Token::Number,
            b't' if self.is_at_literal(b"true") => Token::Boolean(true),
            b'f' if self.is_at_literal(b"false") => Token::Boolean(false),
            _ => self.peek_token_slow(),
        }
    }

    fn peek_token_slow(&self) -> Token {
        let allows_python = self.allows(RepairRule::PythonLiteral);
        match self.peek_word() {
            "true" => Token::Boolean(true),
            "false" => Token::Boolean(false),
            "null" => Token::Null,
            "True" | "TRUE" if allows_python => Token::Boolean(true),
            "False" | "FALSE" if allows_python => Token::Boolean(false),
            "None" | "Null" | "NULL" if allows_python => Token::Null,
            "" => match self.rest().chars().next() {
                Some('“' | '‘' | '＂') if self.allows(RepairRule::Quotes) => Token::String,
                Some('(') if allows_python => Token::Array,
                Some('｛') if self.allows(RepairRule::FullWidth) => Token::Object,
                Some('［') if self.allows(RepairRule::FullWidth) => Token::Array,
                Some('.') if self.allows(RepairRule::NumberSpelling) && !self.rest().starts_with("..") => Token::Number,
                _ => Token::Invalid,
            },
            _ if self.allows(RepairRule::BareWord) => Token::BareWord,
            _ => Token::Invalid,
        }
    }

    /// Returns the run of letters, digits, `_`, `$` and non-leading `-` at the current position.
    #[inline]
    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        let ascii_length = rest.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() | (byte == b'_')).count();
        match self.byte_at(self.pos + ascii_length) {
            b'-' if ascii_length == 0 => "",
            b'-' | b'$' | 0x80.. => {
                &rest
                    [..rest.find(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | '$')).unwrap_or(rest.len())]
            }
            _ => &rest[..ascii_length],
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_at_literal<const N: usize>(&self, literal: &[u8; N]) -> bool {
        self.text.as_bytes().get(self.pos..).and_then(<[u8]>::first_chunk) == Some(literal)
            && matches!(self.byte_at(self.pos + N), b',' | b'}' | b']' | b' ' | b'\n')
    }

    /// Consumes `literal` if it is at the current position and followed by a delimiter.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_literal<const N: usize>(&mut self, literal: &[u8; N]) -> bool {
        let found = self.is_at_literal(literal);
        if found {
            self.pos += N;
        }
        found
    }

    /// Consumes the current `Boolean` or `Null` token.
    pub fn skip_literal(&mut self) {
        if self.eat_literal(b"true") || self.eat_literal(b"false") {
            return;
        }
        let (start, word) = (self.pos, self.peek_word());
        self.pos += word.len();
        match word {
            "True" | "TRUE" => self.record_repair(RepairRule::PythonLiteral, start, Change::To("true")),
            "False" | "FALSE" => self.record_repair(RepairRule::PythonLiteral, start, Change::To("false")),
            "None" | "Null" | "NULL" => self.record_repair(RepairRule::PythonLiteral, start, Change::To("null")),
            _ => {}
        }
    }

    /// Consumes the current bare word. Inside a container, a word that ends the text counts as truncated.
    pub fn parse_bare_word(&mut self) -> Option<&'a str> {
        let word = self.peek_word();
        self.pos += word.len();
        if self.pos == self.text.len() && self.depth > 0 {
            self.fail_truncated();
            return None;
        }
        Some(word)
    }

    /// Consumes one value, checking only its syntax.
    pub fn skip_value(&mut self) {
        self.skip_indexed();
    }

    /// Skips one value, and returns how many of its bytes lie in containers of `container_ends`.
    fn skip_indexed(&mut self) -> usize {
        match self.peek_token() {
            Token::String => self.skip_string(),
            Token::Number => _ = self.parse_plain_integer().is_some() || self.parse_number().is_some(),
            Token::Boolean(_) | Token::Null => self.skip_literal(),
            Token::BareWord => drop(self.parse_bare_word()),
            token @ (Token::Array | Token::Object) => return self.skip_container(token),
            Token::Invalid => self.fail_expected_value(),
        }
        0
    }

    fn skip_container(&mut self, token: Token) -> usize {
        /// A container is indexed if that saves scanning this many bytes, which bounds the index's size.
        const MIN_SAVED_BYTES: usize = 128;
        let start = self.pos;
        if let Some(&end) =
            self.container_ends.as_ref().filter(|_| self.diagnostics.is_suppressed).and_then(|ends| ends.get(&start))
        {
            self.pos = end;
            return end - start;
        }
        let (mut container, mut indexed_bytes) = (self.open_container(), 0);
        while match token {
            Token::Array => self.next_item(&mut container),
            _ => self.next_member(&mut container) && self.parse_key().is_some(),
        } {
            indexed_bytes += self.skip_indexed();
        }
        if self.is_halted() || !self.diagnostics.is_suppressed || self.pos - start - indexed_bytes < MIN_SAVED_BYTES {
            return indexed_bytes;
        }
        self.container_ends.get_or_insert_default().insert(start, self.pos);
        self.pos - start
    }

    /// Skips one value, suppressing its diagnostics and redacting any syntax error in it.
    pub fn skip_redacted(&mut self) {
        let was_sensitive = std::mem::replace(&mut self.diagnostics.is_sensitive, true);
        self.suppress_diagnostics(Self::skip_value);
        self.diagnostics.is_sensitive = was_sensitive;
    }

    #[cold]
    fn fail_expected_value(&mut self) {
        let rest = self.rest();
        if ["true", "false", "null"].iter().any(|literal| literal.starts_with(rest)) {
            self.fail_truncated();
        } else if rest.starts_with("...") || rest.starts_with('…') {
            self.fail_unexpected(Phrase::EveryItem);
        } else {
            self.fail_unexpected(Phrase::Json);
        }
    }

    /// Skips one value and describes it for an issue. The contents of a container are omitted.
    pub fn skip_and_describe(&mut self) -> Description {
        let (token, start) = (self.peek_token(), self.pos);
        if self.diagnostics.is_suppressed {
            self.skip_value();
            return Description::default();
        }
        if token == Token::String {
            return self.parse_string().map(|text| Description::from_excerpt(&text)).unwrap_or_default();
        }
        self.skip_redacted();
        match token {
            Token::Object => Phrase::Object.into(),
            Token::Array => Phrase::Array.into(),
            Token::BareWord => Phrase::BareWord.into(),
            Token::Null => Phrase::Null.into(),
            _ => Description::verbatim(
                quoting::truncate_chars(self.text_since(start), quoting::MAX_EXCERPT_CHARS).into_owned(),
            ),
        }
    }
}

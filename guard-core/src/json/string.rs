//! Scans strings that have no escapes, and matches names.

use super::reader::Reader;
use super::simd::{LANES, find_equal_lanes, find_special_lanes};

/// A JSON-encoded key or enum value, with a zero-padded prefix for SIMD comparison.
#[derive(Debug)]
pub(crate) struct EncodedName {
    pub text: &'static str,
    prefix: [u8; LANES],
    /// Bit mask of the lanes of `prefix` past the end of `text`.
    padding_mask: u32,
}

impl EncodedName {
    pub const fn new(text: &'static str) -> Self {
        let mut prefix = [0; LANES];
        let mut length = 0;
        while length < LANES && length < text.len() {
            prefix[length] = text.as_bytes()[length];
            length += 1;
        }
        Self { text, prefix, padding_mask: u32::MAX << length }
    }
}

/// Returns the offset of the first `quote`, backslash or control character from `pos`, or `bytes.len()`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn find_special_byte(bytes: &[u8], mut pos: usize, quote: u8) -> usize {
    while let Some(chunk) = bytes.get(pos..).and_then(<[u8]>::first_chunk) {
        let lanes = find_special_lanes(chunk, quote);
        if lanes != 0 {
            return pos + lanes.trailing_zeros() as usize;
        }
        pos += LANES;
    }
    find_special_byte_near_end(bytes, pos, quote)
}

#[inline(never)]
fn find_special_byte_near_end(bytes: &[u8], mut pos: usize, quote: u8) -> usize {
    // The last block overlaps the one before, unless the whole text is shorter than a block.
    if let Some(last) = bytes.last_chunk().filter(|_| pos < bytes.len()) {
        let lanes = find_special_lanes(last, quote) >> (pos + LANES - bytes.len());
        return if lanes == 0 { bytes.len() } else { pos + lanes.trailing_zeros() as usize };
    }
    while bytes.get(pos).is_some_and(|&byte| byte != quote && byte != b'\\' && byte >= 0x20) {
        pos += 1;
    }
    pos
}

/// Whether `text` starts with `name`, given that their first `LANES` bytes are equal.
#[cfg_attr(not(debug_assertions), inline(always))]
fn starts_with_suffix(text: &[u8], name: &[u8]) -> bool {
    text.get(..name.len()).is_some_and(|text| {
        if name.len() <= 2 * LANES { text.last_chunk::<LANES>() == name.last_chunk() } else { text == name }
    })
}

impl<'a> Reader<'a> {
    /// Consumes `name` if the text at the current position matches it exactly.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_name(&mut self, name: &EncodedName) -> bool {
        let rest = self.text.as_bytes().get(self.pos..).unwrap_or_default();
        let found = match rest.first_chunk() {
            Some(chunk) => {
                find_equal_lanes(chunk, &name.prefix) | name.padding_mask | !0xffff == u32::MAX
                    && (name.text.len() <= LANES || starts_with_suffix(rest, name.text.as_bytes()))
            }
            None => rest.starts_with(name.text.as_bytes()),
        };
        if found {
            self.pos += name.text.len();
        }
        found
    }

    /// Consumes the first of `candidates` that matches at the current position, and returns its index.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn eat_any_name<T>(&mut self, candidates: &[T], get_name: impl Fn(&T) -> &EncodedName) -> Option<usize> {
        let mut index = 0;
        while index < candidates.len() {
            if self.eat_name(get_name(&candidates[index])) {
                return Some(index);
            }
            index += 1;
        }
        None
    }

    /// Returns the content of the next string if it is double-quoted and has no escapes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn peek_plain_bytes(&self) -> Option<&'a [u8]> {
        let (b'"', content) = self.text.as_bytes().get(self.pos..)?.split_first()? else { return None };
        let (content, [b'"', ..]) = content.split_at_checked(find_special_byte(content, 0, b'"'))? else { return None };
        Some(content)
    }

    /// Fast path: consumes the next string if it is double-quoted and has no escapes.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn parse_plain_string(&mut self) -> Option<&'a str> {
        if self.byte_at(self.pos) != b'"' {
            return None;
        }
        let end = find_special_byte(self.text.as_bytes(), self.pos + 1, b'"');
        if self.byte_at(end) != b'"' || end == self.pos + 1 && self.byte_at(end + 1) == b'"' {
            return None;
        }
        let content = self.text.get(self.pos + 1..end)?;
        self.pos = end + 1;
        Some(content)
    }
}

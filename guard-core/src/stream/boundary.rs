//! Finds the offsets at which a value may have ended, so that the decoder does not run for every chunk.

use crate::json::find_special_byte;

/// A set of bytes: those that equal `value` once the bits of `mask` are set. Both repeat one byte four times.
#[derive(Clone, Copy)]
pub(crate) struct Trigger {
    mask: u32,
    value: u32,
}

impl Trigger {
    pub const ANY: Self = Self::new(0xff, 0xff);
    const QUOTE: Self = Self::new(0, b'"');
    /// `]` and `}`, which differ in one bit.
    pub(super) const CLOSER: Self = Self::new(0x20, b'}');

    const fn new(mask: u8, value: u8) -> Self {
        Self { mask: u32::from_ne_bytes([mask; 4]), value: u32::from_ne_bytes([value; 4]) }
    }

    #[inline]
    pub(super) fn matches(self, byte: u8) -> bool {
        byte | self.mask as u8 == self.value as u8
    }

    /// Appends `chunk` to `output`, and returns whether it has a byte of the set. A chunk is usually one token, for which
    /// this is faster than a call of `memcpy` and one of `memchr`.
    #[inline]
    pub fn append_chunk(self, chunk: &[u8], output: &mut Vec<u8>) -> bool {
        let (mut rest, mut is_found) = (chunk, false);
        while let Some((word, tail)) = rest.split_first_chunk::<4>() {
            // A matching byte becomes zero, and only a zero byte gains its high bit from the subtraction.
            let difference = (u32::from_ne_bytes(*word) | self.mask) ^ self.value;
            is_found |= difference.wrapping_sub(0x0101_0101) & !difference & 0x8080_8080 != 0;
            output.extend_from_slice(word);
            rest = tail;
        }
        for &byte in rest {
            is_found |= self.matches(byte);
            output.push(byte);
        }
        is_found
    }
}

/// Tracks the brackets and strings of strict JSON. It is only a hint: the decoder decides whether a value is complete.
#[derive(Default)]
pub(super) struct BoundaryFinder {
    offset: usize,
    /// The number of containers opened since the start.
    depth: usize,
    is_in_string: bool,
    /// A number or a literal has started, which a comma ends.
    has_bare_token: bool,
}

impl BoundaryFinder {
    #[inline]
    pub fn new(offset: usize) -> Self {
        Self { offset, ..Self::default() }
    }

    /// Returns the bytes of which the next boundary must be one.
    #[inline]
    pub fn get_trigger(&self) -> Trigger {
        match (self.depth, self.is_in_string) {
            (0, false) => Trigger::ANY,
            (0, true) => Trigger::QUOTE,
            _ => Trigger::CLOSER,
        }
    }

    /// Advances past the next boundary, and returns whether there is one.
    #[inline]
    pub fn find_next(&mut self, text: &[u8], stops_at_opener: bool) -> bool {
        loop {
            if self.is_in_string {
                self.offset = find_special_byte(text, self.offset, b'"');
            }
            let Some(&byte) = text.get(self.offset) else { return false };
            self.offset += 1;
            let is_boundary = match byte {
                b'"' => {
                    self.is_in_string = !self.is_in_string;
                    // The decoder needs the byte after `""`, to tell it from a triple quote.
                    self.has_bare_token |= text[..self.offset].ends_with(b"\"\"");
                    !self.is_in_string && self.depth == 0
                }
                _ if self.is_in_string => {
                    self.offset += usize::from(byte == b'\\');
                    false
                }
                b'{' | b'[' => {
                    self.depth += 1;
                    stops_at_opener && self.depth == 1
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.depth == 0
                }
                _ if self.depth > 0 || byte.is_ascii_whitespace() => false,
                b',' => self.has_bare_token,
                _ => {
                    self.has_bare_token = true;
                    false
                }
            };
            if is_boundary {
                return true;
            }
        }
    }
}

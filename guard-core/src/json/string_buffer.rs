//! The destination of unescaped string content.

use std::cell::Cell;

/// The bytes that can be written at once, past the end of the content.
pub(super) const SPARE_BYTES: usize = 64;
const MAX_RETAINED_BYTES: usize = 1 << 18;

// Reusing the buffer lets each string be allocated once, at its exact size.
thread_local!(static RETAINED_BYTES: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

/// Bytes that are validated as UTF-8 once, which is faster than appending to a `String`.
pub(super) struct StringBuffer {
    bytes: Vec<u8>,
    pub length: usize,
}

impl StringBuffer {
    #[inline]
    pub fn new() -> Self {
        Self { bytes: RETAINED_BYTES.try_with(Cell::take).unwrap_or_default(), length: 0 }
    }

    /// Returns the bytes after the content. Add to `length` those that were written.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn get_spare_bytes(&mut self) -> &mut [u8; SPARE_BYTES] {
        if self.bytes.len() < self.length + SPARE_BYTES {
            self.grow_by(SPARE_BYTES);
        }
        self.bytes[self.length..].first_chunk_mut().expect("the buffer has grown")
    }

    #[cold]
    fn grow_by(&mut self, byte_count: usize) {
        self.bytes.resize((self.length + byte_count).max(self.bytes.len() / 2 * 3), 0);
    }

    pub fn push_str(&mut self, text: &str) {
        if self.bytes.len() < self.length + text.len() {
            self.grow_by(text.len());
        }
        self.bytes[self.length..][..text.len()].copy_from_slice(text.as_bytes());
        self.length += text.len();
    }

    pub fn push_char(&mut self, c: char) {
        self.length += c.encode_utf8(self.get_spare_bytes()).len();
    }

    #[inline]
    pub fn as_str(&mut self) -> Option<&str> {
        // The validator is vectorized only from 64 bytes on.
        *self.get_spare_bytes() = [0; SPARE_BYTES];
        simdutf8::basic::from_utf8(&self.bytes[..self.length.max(SPARE_BYTES)]).ok()?.get(..self.length)
    }
}

impl Drop for StringBuffer {
    #[inline]
    fn drop(&mut self) {
        if self.bytes.len() <= MAX_RETAINED_BYTES {
            _ = RETAINED_BYTES.try_with(|cell| cell.set(std::mem::take(&mut self.bytes)));
        }
    }
}

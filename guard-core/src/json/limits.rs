//! Resource limits for parsing.

/// Resource limits for parsing a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub(crate) bytes: usize,
    pub(crate) depth: u32,
    pub(crate) issues: usize,
    pub(crate) stream_whitespace: usize,
}

impl Limits {
    /// 8 MiB, 128 nesting levels, 100 issues, and 512 consecutive whitespace bytes in a stream.
    pub const DEFAULT: Self = Self { bytes: 8 << 20, depth: 128, issues: 100, stream_whitespace: 512 };

    /// Sets the maximum reply size in bytes.
    #[must_use]
    pub const fn max_bytes(mut self, bytes: usize) -> Self {
        self.bytes = bytes;
        self
    }

    /// Sets the maximum nesting depth, capped at 256 to prevent stack overflow.
    #[must_use]
    pub const fn max_depth(mut self, depth: usize) -> Self {
        self.depth = if depth > 256 { 256 } else { depth as u32 };
        self
    }

    /// Sets the maximum number of recorded issues, at least 1. Parsing stops when it is exceeded.
    #[must_use]
    pub const fn max_issues(mut self, issues: usize) -> Self {
        self.issues = if issues == 0 { 1 } else { issues };
        self
    }

    /// Sets the maximum number of consecutive whitespace bytes before a stream is aborted.
    #[must_use]
    pub const fn max_stream_whitespace(mut self, bytes: usize) -> Self {
        self.stream_whitespace = bytes;
        self
    }

    /// Returns the memory limit for the collections of one value: 256 MiB, or 32 times a higher `max_bytes`.
    #[inline]
    pub(crate) fn get_max_allocated_bytes(&self) -> usize {
        self.bytes.max(Self::DEFAULT.bytes).saturating_mul(32)
    }

    /// Returns the maximum number of bytes that the variants of nested untagged enums may decode repeatedly.
    pub(crate) fn get_max_repeated_bytes(reply_length: usize) -> usize {
        reply_length.saturating_mul(8).saturating_add(1 << 20)
    }

    /// Like `get_max_repeated_bytes`, for the subschemas of a plan that apply to the same value.
    pub(crate) fn get_max_repeated_plan_bytes(reply_length: usize) -> usize {
        reply_length.saturating_mul(64).saturating_add(4 << 20)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

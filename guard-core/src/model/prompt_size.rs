//! Detects server-side prompt truncation from the reported prompt token count.

use super::request::Message;
#[cfg(feature = "http")]
use super::request::Role;
use crate::rules::is_unspaced_script;

/// Smallest context window of any model. A lower reported count is incomplete and does not indicate truncation.
const MIN_CONTEXT_TOKENS: u64 = 256;

/// Bounds on the token count of a prompt that hold for any common tokenizer.
#[derive(Clone, Copy)]
pub(crate) struct TokenBounds {
    pub min: u64,
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "read by the HTTP client"))]
    pub max: u64,
}

impl TokenBounds {
    /// The minimum counts one token per word, per three digits and per three Chinese characters. The
    /// maximum counts one per byte. Both ignore runs of one character, which compress without a known limit.
    pub fn measure(messages: &[Message]) -> Self {
        let (mut min_thirds, mut max) = (0, 0);
        let mut add_weights = |(thirds, byte_count): (u8, u8)| {
            (min_thirds, max) = (min_thirds + u64::from(thirds), max + u64::from(byte_count));
        };
        for Message { content, .. } in messages {
            content.chars().take(1).for_each(|first| add_weights(weigh_char(' ', first)));
            if content.is_ascii() {
                // The mask removes the Unicode lookups, so that this loop has no branch.
                let to_char = |byte: u8| char::from(byte & 0x7f);
                content
                    .as_bytes()
                    .windows(2)
                    .for_each(|pair| add_weights(weigh_char(to_char(pair[0]), to_char(pair[1]))));
            } else {
                content
                    .chars()
                    .zip(content.chars().skip(1))
                    .for_each(|(previous, c)| add_weights(weigh_char(previous, c)));
            }
        }
        Self { min: min_thirds / 3, max }
    }

    /// Whether the prompt cannot fit in `reported_tokens`. Some servers exclude `cached_tokens` from that count.
    pub fn proves_truncation(self, reported_tokens: u64, cached_tokens: u64) -> bool {
        // Truncation fills the window exactly, so such a count needs no safety margin.
        let fills_window = is_context_size(reported_tokens) && cached_tokens <= reported_tokens;
        fills_window && reported_tokens < self.min
            || reported_tokens >= MIN_CONTEXT_TOKENS && reported_tokens.saturating_add(cached_tokens) < self.min / 3 * 2
    }
}

/// Returns what `c` adds to the minimum token count, in thirds, and to the maximum.
#[inline(always)]
fn weigh_char(previous: char, c: char) -> (u8, u8) {
    let is_separator = |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() } else { c.is_whitespace() };
    let is_unspaced = is_unspaced_script(c);
    let is_counted = if c.is_ascii() { c.is_ascii_alphanumeric() } else { c.is_alphanumeric() };
    let thirds = if is_separator(previous) & !is_unspaced { 3 } else { u8::from(is_unspaced | c.is_ascii_digit()) };
    let is_new = u8::from(c != previous);
    (is_new * u8::from(is_counted) * thirds, is_new * c.len_utf8() as u8)
}

/// Whether `token_count` is within 2 of a typical context window size.
fn is_context_size(token_count: u64) -> bool {
    token_count >= MIN_CONTEXT_TOKENS
        && (token_count - 2..=token_count.saturating_add(2))
            .any(|size| size.is_power_of_two() || size.is_multiple_of(1024) || size.is_multiple_of(1000))
}

/// Returns `messages` with the oldest turn padded, if Ollama may have truncated them to `reported_tokens`. The
/// padded prompt has the same token count only if it is truncated.
#[cfg(feature = "http")]
pub(crate) fn make_truncation_probe(
    messages: &[Message],
    has_tools: bool,
    reported_tokens: u64,
) -> Option<Vec<Message>> {
    /// Maximum number of tokens that a chat template adds to a turn.
    const TURN_OVERHEAD_TOKENS: u64 = 16;
    let turns: Vec<_> = messages.iter().filter(|message| message.role != Role::System).collect();
    let fills_window =
        is_context_size(reported_tokens) && (has_tools || reported_tokens < TokenBounds::measure(messages).max);
    // Ollama first drops whole turns, oldest first, so the unused capacity is less than the last dropped turn.
    let min_context_size = reported_tokens.checked_next_multiple_of(1024)?.max(2048);
    let may_have_dropped_turn = (turns.split_last()?.1.iter())
        .any(|turn| turn.content.len() as u64 + TURN_OVERHEAD_TOKENS > min_context_size - reported_tokens);
    (reported_tokens > 0 && (fills_window || may_have_dropped_turn)).then(|| {
        let mut padded = messages.to_vec();
        if let Some(oldest_turn) = padded.iter_mut().find(|message| message.role != Role::System) {
            oldest_turn.content.push_str(" a b c d e f g h");
        }
        padded
    })
}

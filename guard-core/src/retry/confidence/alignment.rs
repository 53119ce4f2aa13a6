//! Maps the tokens of a reply to byte ranges of its text.

use std::ops::Range;

use crate::model::TokenLogprob;

pub(super) struct AlignedToken<'a> {
    /// The token's range in the text. Reasoning has negative offsets.
    range: Range<isize>,
    /// Whether the token starts inside a JSON string.
    is_in_string: bool,
    pub reported: &'a TokenLogprob,
}

impl AlignedToken<'_> {
    pub fn get_offset(&self) -> usize {
        self.range.start.max(0) as usize
    }

    /// Returns the other tokens that the model considered, each with its probability.
    pub fn iter_alternatives(&self) -> impl Iterator<Item = (&[u8], f64)> {
        let others = self.reported.alternatives.iter().filter(|(bytes, _)| *bytes != self.reported.bytes);
        others.map(|(bytes, logprob)| (&bytes[..], logprob.exp()))
    }
}

pub(super) struct AlignedTokens<'a> {
    pub text: &'a [u8],
    tokens: Vec<AlignedToken<'a>>,
}

/// Replaces each byte outside ASCII with one placeholder. Ollama reports each byte of a partial character as U+FFFD,
/// which therefore counts as one byte if `is_lossy`.
fn mask_bytes(bytes: &[u8], is_lossy: bool) -> Vec<u8> {
    let restored = std::str::from_utf8(bytes).ok().filter(|_| is_lossy).map(|text| text.replace('\u{fffd}', "\x7f"));
    restored.as_ref().map_or(bytes, String::as_bytes).iter().map(|byte| *byte.min(&0x7f)).collect()
}

/// Returns each byte, and whether it starts inside a JSON string.
fn mark_strings(bytes: &[u8], is_in_string: bool) -> impl Iterator<Item = (u8, bool)> {
    bytes.iter().scan((is_in_string, false), |(is_in_string, is_escaped), &byte| {
        let item = (byte, *is_in_string);
        *is_in_string ^= byte == b'"' && !*is_escaped;
        *is_escaped = byte == b'\\' && !*is_escaped;
        Some(item)
    })
}

/// Removes the whitespace outside strings.
fn strip_layout(bytes: &[u8], is_in_string: bool) -> impl Iterator<Item = u8> {
    let marked = mark_strings(bytes, is_in_string);
    marked.filter(|(byte, is_in_string)| *is_in_string || !byte.is_ascii_whitespace()).map(|(byte, _)| byte)
}

impl<'a> AlignedTokens<'a> {
    /// Returns `None` if the joined tokens do not contain `text`, whose JSON starts at `json_offset`.
    pub fn new(text: &'a str, json_offset: usize, tokens: &'a [TokenLogprob]) -> Option<Self> {
        let (expected, leading_length) =
            (mask_bytes(text.trim_ascii().as_bytes(), false), text.len() - text.trim_ascii_start().len());
        let marks: Vec<_> = mark_strings(&text.as_bytes()[json_offset..], false).map(|(_, mark)| mark).collect();
        [false, true].into_iter().find_map(|is_lossy| {
            let pieces: Vec<_> = tokens.iter().map(|token| mask_bytes(&token.bytes, is_lossy)).collect();
            let mut end = leading_length as isize - memchr::memmem::rfind(&pieces.concat(), &expected)? as isize;
            let align_token = |(piece, reported): (&Vec<u8>, _)| {
                let start = end;
                end += piece.len() as isize;
                let mark = usize::try_from(start - json_offset as isize).ok().and_then(|index| marks.get(index));
                AlignedToken { range: start..end, is_in_string: mark == Some(&true), reported }
            };
            Some(Self { text: text.as_bytes(), tokens: pieces.iter().zip(tokens).map(align_token).collect() })
        })
    }

    pub fn iter_overlapping(&self, range: Range<usize>) -> impl Iterator<Item = &AlignedToken<'a>> {
        let first_index = self.tokens.partition_point(|token| token.range.end <= range.start as isize);
        self.tokens[first_index..].iter().take_while(move |token| token.range.start < range.end as isize)
    }

    /// Returns the lowest probability among the tokens that overlap `range`. A token's probability includes that of each
    /// alternative that writes at least as much of the text up to the end of `range`, apart from layout. With
    /// `ends_in_terminator`, the last byte of `range` only shows that a number has ended.
    pub fn measure_probability(&self, range: Range<usize>, ends_in_terminator: bool) -> f64 {
        let (end, is_terminator) =
            (range.end.min(self.text.len()), |byte: u8| ends_in_terminator && b",}]".contains(&byte));
        let measure_token = |token: &AlignedToken<'_>| {
            let strip = |range: Range<usize>| strip_layout(&self.text[range], token.is_in_string);
            let (start, token_end) = (token.get_offset().min(end), (token.range.end.max(0) as usize).min(end));
            let written: Vec<_> = strip(start..token_end).collect();
            let agrees = |bytes: &[u8]| {
                let other: Vec<_> = strip_layout(bytes, token.is_in_string).collect();
                // The quote of a key follows `{` or `,` in any case.
                let lacks_only_quote = written.strip_prefix(&other[..]) == Some(b"\"")
                    && other.last().is_some_and(|byte| b"{,".contains(byte));
                let mut pairs = other.iter().zip(strip(start..end));
                lacks_only_quote
                    || other.len() >= written.len()
                        && pairs.all(|(&a, b)| a == b || is_terminator(a) && is_terminator(b))
            };
            let others = token.iter_alternatives().filter(|(bytes, _)| agrees(bytes));
            let probability = token.reported.logprob.exp() + others.map(|(_, probability)| probability).sum::<f64>();
            if probability.is_nan() { 0.0 } else { probability }
        };
        self.iter_overlapping(range).map(measure_token).fold(1.0, f64::min)
    }
}

//! `quoted_from`: whether a value occurs in a source text as whole tokens.

mod characters;
mod quantity;
mod tokenizer;

use std::collections::HashMap;
use std::ops::Range;

use memchr::memmem::Finder;

use self::characters::is_chinese_numeral;
pub(crate) use self::characters::is_unspaced_script;
use self::quantity::DecimalValue;
use self::tokenizer::{IN_NUMERALS, NO_END, NO_START, tokenize};
use crate::json::parse_exact_decimal;

/// A tokenized source text.
pub(crate) struct SourceIndex {
    /// The text with whitespace collapsed. A second entry omits the line breaks inside Chinese text.
    normalized_texts: Vec<NormalizedText>,
    /// The byte range of the first occurrence of each number.
    numbers: HashMap<DecimalValue, Range<usize>>,
}

struct NormalizedText {
    text: String,
    /// The tokenizer's flags for each byte offset, and for the end.
    boundaries: Vec<u8>,
    /// Where whitespace was collapsed: an offset in `text`, and the number of source bytes dropped before it.
    shifts: Vec<(usize, usize)>,
}

impl SourceIndex {
    pub fn new(source: &str) -> Self {
        let chars: Vec<char> = source.chars().collect();
        let tokens = tokenize(&chars);
        let normalize = |joins_lines| NormalizedText::new(&chars, &tokens.boundaries, joins_lines);
        let mut normalized_texts = vec![normalize(false)];
        if !source.is_ascii() && source.contains(['\n', '\r']) {
            normalized_texts.push(normalize(true));
        }
        let offsets: Vec<usize> = source.char_indices().map(|(offset, _)| offset).chain([source.len()]).collect();
        let numbers =
            tokens.numbers.into_iter().map(|(value, range)| (value, offsets[range.start]..offsets[range.end]));
        Self { normalized_texts, numbers: numbers.collect() }
    }

    /// Returns the byte range in the source of the scalar `json`. `text` is its content, if it is a string.
    pub fn find(&self, json: &str, text: Option<&str>) -> Option<Range<usize>> {
        text.map_or_else(|| self.numbers.get(&parse_exact_decimal(json)?).cloned(), |text| self.find_text(text))
    }

    /// Finds `quote` between token boundaries. All runs of whitespace compare equal.
    fn find_text(&self, quote: &str) -> Option<Range<usize>> {
        let chars: Vec<char> = quote.chars().collect();
        let quote = Some(NormalizedText::new(&chars, &[], false).text).filter(|quote| !quote.trim().is_empty())?;
        let finder = Finder::new(&quote);
        let end_mask = if quote.chars().all(is_chinese_numeral) { NO_END | IN_NUMERALS } else { NO_END };
        self.normalized_texts.iter().find_map(|normalized| normalized.find(&finder, end_mask))
    }
}

impl NormalizedText {
    fn new(chars: &[char], char_boundaries: &[u8], joins_lines: bool) -> Self {
        let (mut text, mut boundaries) = (String::with_capacity(chars.len()), Vec::with_capacity(chars.len() + 1));
        let (mut index, mut source_length, mut shifts) = (0, 0, vec![(0, 0)]);
        while let Some(&c) = chars.get(index) {
            let end = index + chars[index..].iter().take_while(|c| c.is_whitespace()).count().max(1);
            let is_wrapped_line = joins_lines
                && chars[index..end].iter().any(|c| matches!(c, '\n' | '\r'))
                && [chars[..index].last(), chars.get(end)].into_iter().flatten().any(|c| is_unspaced_script(*c));
            if !is_wrapped_line {
                text.push(if c.is_whitespace() { ' ' } else { c });
                boundaries.push(char_boundaries.get(index).copied().unwrap_or_default());
                boundaries.resize(text.len(), NO_START | NO_END);
            }
            source_length += chars[index..end].iter().map(|c| c.len_utf8()).sum::<usize>();
            if shifts.last().is_none_or(|(_, shift)| text.len() + shift != source_length) {
                shifts.push((text.len(), source_length - text.len()));
            }
            index = end;
        }
        boundaries.push(0);
        Self { text, boundaries, shifts }
    }

    fn get_shift(&self, offset: usize) -> usize {
        self.shifts[self.shifts.partition_point(|(start, _)| *start <= offset) - 1].1
    }

    fn find(&self, quote: &Finder<'_>, end_mask: u8) -> Option<Range<usize>> {
        // Overlapping matches in periodic text would cost quadratic time, so their total length is limited.
        let (mut search_start, mut remaining_matches) = (0, 32 * self.text.len() / quote.needle().len().max(1));
        while remaining_matches > 0
            && let Some(start) = quote.find(&self.text.as_bytes()[search_start..]).map(|offset| search_start + offset)
        {
            remaining_matches -= 1;
            if self.boundaries[start] & NO_START == 0 && self.boundaries[start + quote.needle().len()] & end_mask == 0 {
                let end = start + quote.needle().len();
                return Some(start + self.get_shift(start)..end + self.get_shift(end - 1));
            }
            // Matches can overlap, so the search resumes at the next token.
            search_start =
                start + 1 + self.boundaries[start + 1..].iter().take_while(|flags| *flags & NO_START != 0).count();
        }
        None
    }
}

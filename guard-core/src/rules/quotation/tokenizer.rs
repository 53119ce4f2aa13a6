//! Splits a source text into words, identifiers and numbers, in one pass.

use std::collections::HashMap;
use std::ops::Range;

use super::characters::{Chars, fold_to_ascii, is_chinese_numeral, is_listed, is_listed_ignore_case, is_word_char};
use super::quantity::{CURRENCY_CODES, DecimalValue, Quantity};

/// Flag of an offset at which a quote cannot start.
pub(super) const NO_START: u8 = 1;
/// Flag of an offset at which a quote cannot end.
pub(super) const NO_END: u8 = 2;
/// Flag of an offset between two Chinese numerals.
pub(super) const IN_NUMERALS: u8 = 4;

pub(super) struct Tokens {
    /// The flags of the offset before each character, and of the end.
    pub boundaries: Vec<u8>,
    pub numbers: HashMap<DecimalValue, Range<usize>>,
}

pub(super) fn tokenize(source: &[char]) -> Tokens {
    let folded: Vec<char> = source.iter().copied().map(fold_to_ascii).collect();
    let tokens = Tokens { boundaries: vec![0; source.len() + 1], numbers: HashMap::new() };
    let mut tokenizer = Tokenizer { chars: Chars(&folded), tokens };
    let mut index = 0;
    while let Some(&c) = folded.get(index) {
        index = match Quantity::scan(tokenizer.chars, index) {
            Some(quantity) => tokenizer.add_quantity(index, quantity),
            None if is_word_char(c) => tokenizer.add_word(index),
            None if !c.is_ascii() && is_chinese_numeral(c) => tokenizer.add_chinese_numerals(index),
            None => index + 1,
        };
    }
    tokenizer.tokens
}

/// Each `add_` method returns the index at which scanning continues.
struct Tokenizer<'a> {
    chars: Chars<'a>,
    tokens: Tokens,
}

impl Tokenizer<'_> {
    fn add_token(&mut self, span: Range<usize>) -> usize {
        self.tokens.boundaries[(span.start + 1).min(span.end)..span.end].fill(NO_START | NO_END);
        span.end
    }

    /// Keeps the separator at `index` out of either token, so that `3-5` contains neither `-5` nor `3-`.
    fn add_separator(&mut self, index: usize) -> usize {
        self.tokens.boundaries[index] |= NO_START;
        self.tokens.boundaries[index + 1] |= NO_END;
        index + 1
    }

    /// Whether the character at `index` joins the word characters on both sides into one identifier.
    fn is_connector_at(&self, index: usize) -> bool {
        let is_between_digits = self.chars.get_before(index, 1).is_ascii_digit() && self.chars.is_digit_at(index + 1);
        match self.chars.get(index) {
            '-' | '/' | '\\' | '.' | '@' | '+' | '&' | '\'' => is_word_char(self.chars.get(index + 1)),
            ':' => is_between_digits,
            _ => false,
        }
    }

    /// The end of the words and connectors from `index`.
    fn find_compound_end(&self, start: usize) -> usize {
        let (mut index, mut is_compound) = (start, false);
        loop {
            index += self.chars.take_while(index, is_word_char).len();
            let has_short_number = self.chars.get_before(index, 1).is_ascii_digit()
                && !(1..=4).all(|distance| self.chars.get_before(index, distance).is_ascii_digit());
            let is_digit_group =
                self.chars.get(index) == ',' && has_short_number && self.chars.take_digits(index + 1).len() == 3;
            // These separate words, but continue an identifier: `ORD-AB–XY12`, `ORD-AB#12`.
            let separator_count =
                if is_compound { self.chars.take_while(index, |c| matches!(c, '-' | '–' | '#')).len() } else { 0 };
            let next = self.chars.get(index + separator_count);
            if (1..=2).contains(&separator_count) && (next.is_ascii_uppercase() || next.is_ascii_digit()) {
                index += separator_count;
            } else if is_digit_group || self.is_connector_at(index) {
                index += 1;
            } else {
                return index;
            }
            is_compound = true;
        }
    }

    /// The end of the email address that starts at `start`, if one does.
    fn find_email_end(&self, start: usize) -> Option<usize> {
        const MAX_LOCAL_LENGTH: usize = 64;
        let is_local_char = |c: char| is_word_char(c) || ".-+%'".contains(c);
        let at_index = (start..=start + MAX_LOCAL_LENGTH).find(|index| !is_local_char(self.chars.get(*index)))?;
        (self.chars.get(at_index) == '@' && self.is_connector_at(at_index)).then(|| self.find_compound_end(at_index))
    }

    /// Whether `span` is empty, or is lower-case words such as `-year-old` or `/month`.
    fn is_word_suffix(&self, span: Range<usize>) -> bool {
        self.chars.0[span].iter().all(|c| c.is_lowercase() || matches!(c, '-' | '/'))
    }

    fn add_quantity(&mut self, start: usize, mut quantity: Quantity) -> usize {
        let separator = quantity.unit_end;
        let is_connected = self.is_connector_at(separator);
        if matches!(self.chars.get(separator), '-' | '–' | '~' | '至' | '到')
            && let Some(upper) = Quantity::scan(self.chars, separator + 1)
            && (!is_connected || self.is_range(start, &quantity, &upper))
        {
            // In `3-5万` the multiplier applies to both bounds.
            let is_ascending = || quantity.number_end - start <= self.chars.take_digits(separator + 1).len();
            if quantity.multiplier_exponent == 0 && quantity.number_end == separator && is_ascending() {
                quantity.multiplier_exponent = upper.multiplier_exponent;
            }
            self.add_number(start, &quantity);
            return if is_connected { self.add_separator(separator) } else { separator };
        }
        if !is_connected {
            return self.add_number(start, &quantity);
        }
        let end = self.find_compound_end(separator);
        let is_list_item = self.chars.get(separator) == '.' && is_capitalized(&self.chars.0[separator + 1..end]);
        let is_score = matches!(&self.chars.0[separator..end], ['/', '5'] | ['/', '1', '0'] | ['/', '1', '0', '0']);
        if is_score {
            self.record_number(start, &quantity);
        }
        if !is_list_item && !self.is_word_suffix(separator..end) {
            return self.add_token(start..end);
        }
        self.add_number(start, &quantity);
        let suffix_start = self.add_separator(separator);
        self.add_token(suffix_start..end)
    }

    fn record_number(&mut self, start: usize, quantity: &Quantity) {
        if let Some(value) = quantity.get_value() {
            self.tokens.numbers.entry(value).or_insert(start..quantity.number_end);
        }
    }

    fn add_number(&mut self, start: usize, quantity: &Quantity) -> usize {
        self.record_number(start, quantity);
        self.add_token(start..quantity.number_end);
        self.add_token(quantity.number_end..quantity.unit_end)
    }

    /// Distinguishes `3-5` and `500-1000` from identifiers such as `2026-03`, `555-1234` and `1-2-3`.
    fn is_range(&self, start: usize, lower: &Quantity, upper: &Quantity) -> bool {
        let to_float = |(is_negative, digits, power): DecimalValue| {
            digits as f64 * 10f64.powf(power as f64) * if is_negative { -1.0 } else { 1.0 }
        };
        let is_ascending =
            lower.get_value().zip(upper.get_value()).is_some_and(|(lower, upper)| to_float(lower) < to_float(upper));
        let (lower_digits, upper_digits) = (self.chars.take_digits(start), self.chars.take_digits(lower.unit_end + 1));
        let is_plausible = upper_digits.len() <= 3
            || upper_digits.len() == 4 && lower_digits.len() == 4
            || upper_digits.ends_with(&['0', '0']);
        let is_padded = [lower_digits, upper_digits].iter().any(|digits| matches!(digits, ['0', _, ..]));
        let ends_compound = || {
            !self.is_connector_at(upper.unit_end)
                || self.is_word_suffix(upper.unit_end..self.find_compound_end(upper.unit_end))
        };
        is_ascending && is_plausible && !is_padded && ends_compound()
    }

    fn add_word(&mut self, start: usize) -> usize {
        let letters = self.chars.take_while(start, |c| c.is_ascii_alphabetic());
        let letters_end = start + letters.len();
        let is_amount =
            |index: usize| Quantity::scan(self.chars, index).is_some_and(|amount| amount.unit_end == amount.number_end);
        if self.chars.is_digit_at(letters_end) && is_listed(letters, CURRENCY_CODES) && is_amount(letters_end) {
            return self.add_token(start..letters_end);
        }
        if self.chars.has_text_at(letters_end, "://") {
            return self.add_url(start, letters_end + "://".len());
        }
        if let Some(end) = self.find_email_end(start).filter(|end| self.chars.get_before(*end, 2) != '\'') {
            return self.add_token(start..end);
        }
        let head = self.chars.take_while(start, is_word_char);
        let (separator, end) = (start + head.len(), self.find_compound_end(start));
        if separator == end {
            // `C++`, `C#`
            let symbol_count = self.chars.take_while(end, |c| matches!(c, '+' | '#')).len();
            let is_name = head.len() == 1 && !is_word_char(self.chars.get(end + symbol_count));
            return self.add_token(start..end + if is_name { symbol_count } else { 0 });
        }
        let tail = &self.chars.0[separator + 1..end];
        let is_word = |text: &[char]| text.iter().all(|c| is_word_char(*c) && !c.is_numeric() && *c != '_');
        let is_separate = is_word(head)
            && !tail.contains(&'@')
            && match self.chars.get(separator) {
                // `Oslo-based`, but not `anna-smith` or `Jean-Pierre`.
                '-' => is_capitalized(head) && self.is_word_suffix(separator..end),
                '/' => is_capitalized(head) && tail.split(|c| *c == '/').all(is_capitalized),
                '\'' => is_listed(head, "l L d"),
                '.' => self.chars.get_before(start, 1) != '.' && is_abbreviation(head, tail[0]),
                _ => false,
            };
        if is_separate {
            self.add_token(start..separator);
            let tail_start = self.add_separator(separator);
            // The period is part of the abbreviation.
            if self.chars.get(separator) == '.' {
                self.tokens.boundaries[tail_start] = 0;
                return tail_start;
            }
            self.add_token(tail_start..end);
            // Each alternative of `Oslo/Bergen/Tromsø` is a token.
            let chars = self.chars;
            for index in (tail_start..end).filter(|index| chars.get(separator) == '/' && chars.get(*index) == '/') {
                self.tokens.boundaries[index..=index + 1].copy_from_slice(&[NO_START, NO_END]);
            }
            return end;
        }
        if self.chars.0[start..end].ends_with(&['\'', 's']) {
            self.add_token(start..end - 2);
            return self.add_token(end - 2..end);
        }
        self.add_token(start..end)
    }

    /// A URL is one token, though a quote may omit its scheme.
    fn add_url(&mut self, start: usize, authority_start: usize) -> usize {
        let rest = self.chars.take_while(authority_start, |c| is_word_char(c) || "-./?#&=%+~:@".contains(c));
        let length = rest.iter().rposition(|c| !"./?:".contains(*c)).map_or(0, |index| index + 1);
        self.add_token(start..authority_start + length);
        self.tokens.boundaries[authority_start] &= !NO_START;
        authority_start + length
    }

    /// A quote cannot start inside `三千五百`. It can end there unless it is numerals alone, because a
    /// name such as `张三` may precede a word that starts with a numeral.
    fn add_chinese_numerals(&mut self, start: usize) -> usize {
        let end = start + self.chars.take_while(start, is_chinese_numeral).len();
        for flags in &mut self.tokens.boundaries[start + 1..end] {
            *flags |= NO_START | IN_NUMERALS;
        }
        end
    }
}

fn is_capitalized(word: &[char]) -> bool {
    matches!(word, [first, rest @ ..] if first.is_uppercase() && !rest.is_empty() && rest.iter().all(|c| c.is_lowercase()))
}

/// Whether `word` and a period before `next` are a label, as in `No.12345` and `Dr.Li`, and not the start
/// of an identifier, as in `INV.2024`.
fn is_abbreviation(word: &[char], next: char) -> bool {
    if next.is_ascii_digit() {
        is_listed_ignore_case(word, "no nos nr num p pp tel fax ph ext ref vol art fig ch sec apt rm rs ca approx qty")
    } else {
        next.is_uppercase() && (word.len() <= 3 && is_capitalized(word) || is_listed(word, "NO"))
    }
}

//! Character classes of the tokenizer.

/// Maps full-width forms and typographic punctuation to ASCII. The full-width comma is kept, because
/// it separates clauses and is never a decimal comma.
pub(super) fn fold_to_ascii(c: char) -> char {
    match c {
        '，' => c,
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        '\u{2010}' | '\u{2011}' | '\u{2212}' | '\u{fe63}' => '-',
        '’' => '\'',
        '\u{a0}' | '\u{2007}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        '\u{66c}' => ',',
        _ => c,
    }
}

/// Whether `c` belongs to a script without word spacing, or to Hangul, which attaches particles to words.
pub(crate) fn is_unspaced_script(c: char) -> bool {
    matches!(
        c,
        '\u{e00}'..='\u{109f}'
            | '\u{1100}'..='\u{11ff}'
            | '\u{1780}'..='\u{17ff}'
            | '\u{2e80}'..='\u{a4cf}'
            | '\u{ac00}'..='\u{d7ff}'
            | '\u{f900}'..='\u{faff}'
            | '\u{ff65}'..='\u{ffdc}'
            | '\u{20000}'..='\u{3ffff}'
    )
}

/// Whether `c` continues a word: a letter of a spaced script, a digit, `_`, a combining mark or a joiner.
pub(super) fn is_word_char(c: char) -> bool {
    match c {
        '\0'..='\x7f' => c.is_ascii_alphanumeric() || c == '_',
        '\u{ad}' | '\u{200c}' | '\u{200d}' => true,
        // The middle dot separates transliterated names, and circled numbers are list markers.
        '·' | '\u{2460}'..='\u{24ff}' | '\u{fe00}'..='\u{fe0f}' => false,
        _ => !is_unspaced_script(c) && (unicode_ident::is_xid_continue(c) || c.is_alphanumeric()),
    }
}

pub(super) fn is_currency_symbol(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '\u{20a0}'..='\u{20c0}' | '￠' | '￡' | '￥' | '￦')
}

/// The power of ten that a Chinese or Korean multiplier denotes.
pub(super) fn get_multiplier_exponent(c: char) -> Option<i64> {
    match c {
        '十' | '拾' => Some(1),
        '百' | '佰' | '백' => Some(2),
        '千' | '仟' | '천' => Some(3),
        '万' | '萬' | '만' => Some(4),
        '亿' | '億' | '억' => Some(8),
        _ => None,
    }
}

pub(super) fn is_chinese_numeral(c: char) -> bool {
    "零〇一二两兩三四五六七八九十百千万萬亿億壹贰叁肆伍陆柒捌玖拾佰仟".contains(c)
}

/// The folded characters of a source text. Out-of-bounds reads return `\0`.
#[derive(Clone, Copy)]
pub(super) struct Chars<'a>(pub &'a [char]);

impl<'a> Chars<'a> {
    pub fn get(self, index: usize) -> char {
        self.0.get(index).copied().unwrap_or_default()
    }

    pub fn get_before(self, index: usize, distance: usize) -> char {
        self.get(index.wrapping_sub(distance))
    }

    pub fn is_digit_at(self, index: usize) -> bool {
        self.get(index).is_ascii_digit()
    }

    /// The run of characters from `start` that satisfy `predicate`.
    pub fn take_while(self, start: usize, predicate: impl Fn(char) -> bool) -> &'a [char] {
        let rest = self.0.get(start..).unwrap_or_default();
        &rest[..rest.iter().take_while(|c| predicate(**c)).count()]
    }

    pub fn take_digits(self, start: usize) -> &'a [char] {
        self.take_while(start, |c| c.is_ascii_digit())
    }

    pub fn has_text_at(self, start: usize, text: &str) -> bool {
        text.chars().enumerate().all(|(offset, c)| self.get(start + offset) == c)
    }
}

/// Whether `word` is in the space-separated `list`.
pub(super) fn is_listed(word: &[char], list: &str) -> bool {
    !word.is_empty() && list.split(' ').any(|entry| entry.chars().eq(word.iter().copied()))
}

/// Like `is_listed`, for a lower-case `list` and a `word` in any case.
pub(super) fn is_listed_ignore_case(word: &[char], list: &str) -> bool {
    !word.is_empty() && list.split(' ').any(|entry| entry.chars().eq(word.iter().map(char::to_ascii_lowercase)))
}

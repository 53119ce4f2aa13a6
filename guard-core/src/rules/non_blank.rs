//! `non_blank`: a string has a visible character.

use super::predicate::{Keyword, Predicate};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Code, Description, Phrase};

/// Whitespace, control characters, and characters that Unicode defines as invisible.
const BLANK_RANGES: &[(char, char)] = &[
    ('\0', ' '),
    ('\u{7f}', '\u{a0}'),
    ('\u{ad}', '\u{ad}'),
    ('\u{34f}', '\u{34f}'),
    ('\u{61c}', '\u{61c}'),
    ('\u{115f}', '\u{1160}'),
    ('\u{1680}', '\u{1680}'),
    ('\u{17b4}', '\u{17b5}'),
    ('\u{180b}', '\u{180f}'),
    ('\u{2000}', '\u{200f}'),
    ('\u{2028}', '\u{202f}'),
    ('\u{205f}', '\u{206f}'),
    ('\u{2800}', '\u{2800}'),
    ('\u{3000}', '\u{3000}'),
    ('\u{3164}', '\u{3164}'),
    ('\u{fe00}', '\u{fe0f}'),
    ('\u{feff}', '\u{feff}'),
    ('\u{ffa0}', '\u{ffa0}'),
    ('\u{e0000}', '\u{e0fff}'),
];

fn is_blank(text: &str) -> bool {
    !text.as_bytes().first().is_some_and(u8::is_ascii_graphic)
        && text.chars().all(|c| BLANK_RANGES.iter().any(|&(first, last)| (first..=last).contains(&c)))
}

/// Builds the regex equivalent of `non_blank`.
fn make_pattern() -> String {
    // Regex dialects share no escape for characters above U+FFFF.
    let escape = |c: char| if c > '\u{ffff}' { c.to_string() } else { format!("\\u{:04x}", u32::from(c)) };
    let format_range = |&(first, last): &(char, char)| {
        if first == last { escape(first) } else { format!("{}-{}", escape(first), escape(last)) }
    };
    format!("[^{}]", BLANK_RANGES.iter().map(format_range).collect::<String>())
}

#[derive(Debug)]
pub struct NonBlank;

impl Predicate for NonBlank {
    fn get_code(&self) -> Code {
        Code::NonBlank
    }

    fn describe(&self) -> Description {
        Phrase::NonBlank.into()
    }

    fn accepts_text(&self, text: &str) -> bool {
        !is_blank(text)
    }

    fn to_keyword(&self) -> Keyword {
        Keyword { is_portable: false, ..Keyword::new("pattern", quote(&make_pattern())) }
    }

    fn make_violation(&self, _: bool) -> Option<String> {
        Some(quote("\u{3000}\u{200b} "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_agrees_with_predicate() {
        let regex = regex::Regex::new(&make_pattern()).unwrap();
        for text in ('\0'..='\u{3200}').chain(['\u{feff}', '\u{e0001}', '🌊']).map(String::from) {
            assert_eq!(regex.is_match(&text), NonBlank.accepts_text(&text), "{text:?}");
        }
    }
}

//! `pattern`: a regular expression.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

use super::predicate::{Keyword, Predicate};
use crate::diagnostics::{Code, Description, Phrase, quoting};

const WORD_CLASS: &str = "0-9A-Za-z_";
const SPACE_CLASS: &str = r"\t-\r \x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}\x{feff}";

/// A regular expression with JSON Schema's (ECMA-262) semantics, compiled on first use and matched in
/// linear time.
#[derive(Debug)]
pub struct Pattern {
    source: Cow<'static, str>,
    /// A layout, such as `hh:mm:ss`, that replaces `source` in prompts and feedback.
    layout: Option<&'static str>,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self { source: Cow::Borrowed(source), layout: None, compiled: OnceLock::new() }
    }

    pub const fn with_layout(source: &'static str, layout: &'static str) -> Self {
        Self { source: Cow::Borrowed(source), layout: Some(layout), compiled: OnceLock::new() }
    }

    pub(crate) fn from_string(source: String) -> Self {
        Self { source: source.into(), layout: None, compiled: OnceLock::new() }
    }

    /// Compiles `source` now, to at most `size_limit` bytes.
    pub(crate) fn compile(source: &str, size_limit: usize) -> Result<Self, regex::Error> {
        let compiled = Some(build_regex(source, size_limit)?).into();
        Ok(Self { compiled, ..Self::from_string(source.to_owned()) })
    }

    fn get_regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| build_regex(&self.source, 1 << 28).ok()).as_ref()
    }
}

impl Predicate for Pattern {
    fn get_code(&self) -> Code {
        Code::Pattern
    }

    fn describe(&self) -> Description {
        self.layout.map_or_else(
            || Description::with_argument(Phrase::Pattern, quoting::escape_controls(&self.source).into_owned()),
            |layout| Description::with_argument(Phrase::Format, layout),
        )
    }

    fn accepts_text(&self, text: &str) -> bool {
        self.get_regex().is_some_and(|regex| regex.is_match(text))
    }

    fn to_keyword(&self) -> Keyword {
        let is_portable = ![r"\b", r"\B", r"\p", r"\P"].iter().any(|escape| self.source.contains(escape));
        Keyword { is_portable, ..Keyword::new("pattern", quoting::quote(&self.source)) }
    }

    fn make_violation(&self, _: bool) -> Option<String> {
        ["", "a", "0", "\u{fffd}", " \n "].into_iter().find(|text| !self.accepts_text(text)).map(quoting::quote)
    }

    fn find_definition_error(&self) -> Option<&'static str> {
        self.get_regex().is_none().then_some("`pattern` exceeds the compiled regex size limit of 256 MiB")
    }
}

fn build_regex(source: &str, size_limit: usize) -> Result<Regex, regex::Error> {
    RegexBuilder::new(&translate_ecma_pattern(source)).size_limit(size_limit).build()
}

/// Rewrites the syntax that the `regex` crate would interpret differently: Unicode classes and set operations.
fn translate_ecma_pattern(source: &str) -> String {
    let mut output = String::new();
    let mut is_in_class = false;
    let mut chars = source.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next().unwrap_or('\\') {
                class @ ('d' | 'D' | 'w' | 'W' | 's' | 'S') => {
                    let members = match class.to_ascii_lowercase() {
                        'd' => "0-9",
                        'w' => WORD_CLASS,
                        _ => SPACE_CLASS,
                    };
                    output.extend(["[", if class.is_uppercase() { "^" } else { "" }, members, "]"]);
                }
                'b' if is_in_class => output.push('\u{8}'),
                literal @ ('<' | '>') => output.push(literal),
                'b' => output.push_str(r"(?-u:\b)"),
                'B' => output.push_str(r"(?-u:\B)"),
                other => output.extend(['\\', other]),
            },
            '[' | '&' | '~' if is_in_class => output.extend(['\\', c]),
            '-' if is_in_class && output.ends_with('-') && !output.ends_with(r"\-") => output.push_str(r"\-"),
            '[' if chars.as_str().starts_with(']') || chars.as_str().starts_with("^]") => {
                let is_negated = chars.next() == Some('^') && chars.next().is_some();
                output.push_str(if is_negated { r"[\s\S]" } else { r"[^\s\S]" });
            }
            '.' if !is_in_class => output.push_str(r"[^\n\r\x{2028}\x{2029}]"),
            _ => {
                is_in_class = c == '[' || is_in_class && c != ']';
                output.push(c);
            }
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn character_classes_follow_ecma_262() {
        for (source, text, expected) in [
            (r"^\d$", "7", true),
            (r"^\d$", "７", false),
            (r"^\w$", "é", false),
            (r"^\s$", "\u{feff}", true),
            ("^.$", "\u{2028}", false),
            ("^[.]$", "a", false),
            ("^a$", "a\n", false),
        ] {
            assert_eq!(Pattern::new(source).accepts_text(text), expected, "{source} on {text:?}");
        }
    }
}

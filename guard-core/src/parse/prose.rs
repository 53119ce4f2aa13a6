//! Analyzes the text around a candidate value: its tags, labels and trailing fields.

use std::ops::Range;

pub(crate) const MAX_TAG_BYTES: usize = 64;

/// `<name>`, `</name>`, `<|name|>`, `[NAME]`, `◁name▷`, or a fence that opens reasoning.
pub(crate) struct Tag<'r> {
    name: &'r str,
    brackets: (&'static str, &'static str),
    pub is_closing: bool,
    /// Whether the tag is a special token, which contains `|`.
    is_special: bool,
    is_self_closing: bool,
    pub span: Range<usize>,
}

impl<'r> Tag<'r> {
    pub fn parse_at(reply: &'r str, start: usize) -> Option<Self> {
        let rest = reply.get(start..)?;
        let (opener, closer) = match rest.as_bytes() {
            [b'<', ..] => ("<", ">"),
            [b'[', ..] => ("[", "]"),
            [b'`', b'`', b'`', ..] => ("```", "\n"),
            _ if rest.starts_with('◁') => ("◁", "▷"),
            _ => return None,
        };
        let window = &rest[opener.len()..rest.floor_char_boundary(MAX_TAG_BYTES)];
        let content = &window[..window
            .find(['>', ']', '▷', '\n', '<', '[', '{', '`'])
            .filter(|&end| window[end..].starts_with(closer))?];
        let name = content.trim_start_matches(['/', '|', '｜']).split([' ', '|', '｜', '\r']).next()?;
        let is_name = match opener {
            "[" => {
                content.trim_start_matches('/').bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
                    && name.len() > 2
            }
            "```" => is_reasoning_name(name),
            _ => name.starts_with(char::is_alphabetic) && !content.starts_with(' '),
        };
        let span = start..start + opener.len() + content.len() + closer.len();
        let is_special = content.contains(['|', '｜']);
        // `<channel|>` and `<|channel|>final` end the reasoning, also when the prompt template opened it.
        let ends_channel =
            name == "channel" && is_special && (!content.starts_with('|') || reply[span.end..].starts_with("final"));
        let is_end_token = name.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("end_"));
        is_name.then_some(Self {
            name,
            brackets: (opener, closer),
            is_closing: content.starts_with('/') || ends_channel || is_end_token,
            is_special,
            is_self_closing: content.ends_with('/'),
            span,
        })
    }

    pub fn is_reasoning(&self, reply: &str) -> bool {
        // The commentary channel carries tool calls.
        let is_reasoning_channel = self.name == "channel"
            && self.is_special
            && (self.is_closing || !reply[self.span.end..].starts_with("commentary"));
        !self.is_self_closing && (is_reasoning_name(self.name) || is_reasoning_channel)
    }

    /// Whether the tag opens or closes an example or error block.
    pub fn is_non_answer(&self) -> bool {
        !self.is_self_closing && is_non_answer_label(self.name)
    }

    pub fn format_closing_tag(&self) -> String {
        format!("{}/{}{}", self.brackets.0, self.name, self.brackets.1)
    }

    /// Returns the end offset of the block that this tag opens.
    pub fn find_block_end(&self, reply: &str) -> Option<usize> {
        let (opening_tag, lower_case_name) = (&reply[self.span.clone()], self.name.to_ascii_lowercase());
        let closer = match self.brackets {
            _ if opening_tag == "<|channel>" => "<channel|>".to_owned(),
            // The block ends before the next channel tag, which is not consumed.
            _ if self.name == "channel" => {
                return reply[self.span.end..].find(opening_tag).map(|offset| self.span.end + offset);
            }
            _ if lower_case_name.starts_with("begin_") || lower_case_name.starts_with("start_") => {
                opening_tag.replace(self.name, &format!("end{}", &self.name["begin".len()..]))
            }
            ("```", _) => "\n```".to_owned(),
            _ => self.format_closing_tag(),
        };
        let (rest, closer) = (&reply.as_bytes()[self.span.end..], closer.as_bytes());
        let is_closer = |offset: &usize| {
            rest.get(*offset..offset + closer.len()).is_some_and(|text| text.eq_ignore_ascii_case(closer))
        };
        Some(self.span.end + memchr::memchr_iter(closer[0], rest).find(is_closer)? + closer.len())
    }
}

pub(super) fn is_reasoning_name(name: &str) -> bool {
    const STEMS: [&str; 12] = [
        "think",
        "thought",
        "reason",
        "scratch",
        "analysis",
        "reflect",
        "draft",
        "monolog",
        "deliberat",
        "思考",
        "推理",
        "草稿",
    ];
    name.len() >= "think".len()
        && STEMS
            .iter()
            .any(|stem| name.as_bytes().windows(stem.len()).any(|part| part.eq_ignore_ascii_case(stem.as_bytes())))
}

/// Whether the value after `preceding_text` is standalone: it starts a line, or follows a colon or a tag.
/// `preceding_text` starts after the previous value, tag or reasoning block, or at the start of the reply.
pub(super) fn is_standalone_after(preceding_text: &str) -> bool {
    // Only the suffix matters. Bounding it keeps the scan linear on input with many brackets.
    let preceding_text = &preceding_text[preceding_text.ceil_char_boundary(preceding_text.len().saturating_sub(160))..];
    let trimmed = preceding_text.trim_end_matches(|c: char| c.is_whitespace() && c != '\n' || c == '*');
    let without_language = trimmed.trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    let trimmed = if without_language.ends_with("```") { without_language } else { trimmed };
    let line = strip_list_marker(trimmed.trim_end_matches(['`', ' ', '*']));
    (line.is_empty() || line.ends_with(['\n', '\r', ':', '：']) || trimmed.ends_with("```"))
        && !ends_with_non_answer_label(strip_opening_fence(line.trim_end()))
}

/// Whether `value` resembles a checkbox, a footnote mark or an interval: a list that is empty or numeric.
pub(super) fn is_bracket_notation(value: &str) -> bool {
    value.starts_with(['[', '［'])
        && !value.contains(|c: char| c.is_alphabetic() || matches!(c, '"' | '\'' | '“' | '{'))
}

/// Whether only punctuation, a fence or a tag follows on the line that `rest` starts in.
pub(super) fn ends_line(rest: &str) -> bool {
    let rest = rest.trim_start_matches([' ', '\t', '`', '*', '.', '。', ';', '}']);
    rest.is_empty()
        || rest.starts_with(['\n', '\r'])
        || rest.starts_with("</")
        || rest.starts_with("<|")
        || rest.starts_with("<eos>")
}

/// Removes the last line of `text` if it is only a Markdown bullet, item number or blockquote marker.
fn strip_list_marker(text: &str) -> &str {
    let line_start = text.rfind('\n').map_or(0, |index| index + 1);
    let marker = text[line_start..].trim_start();
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok());
    if is_number || matches!(marker, "-" | "+" | "•" | ">") { &text[..line_start] } else { text }
}

fn strip_opening_fence(text: &str) -> &str {
    text.trim_end_matches(|c: char| c.is_ascii_alphanumeric()).strip_suffix("```").map_or(text, str::trim_end)
}

/// Whether `text` ends with an object key, or with an example or error label.
fn ends_with_non_answer_label(text: &str) -> bool {
    let Some(label) = text.strip_suffix([':', '：']) else { return false };
    let label = label.rsplit('\n').next().unwrap_or(label).trim().trim_matches('*');
    let is_key = label.ends_with(['"', '\'']) && (label.starts_with(['"', '\'', ',']) || label.contains("\":"));
    is_key || label.rsplit([',', '.', '，', '。']).next().is_some_and(|clause| is_non_answer_label(clause.trim()))
}

fn is_non_answer_label(label: &str) -> bool {
    const LABELS: [&str; 8] =
        ["example", "for example", "example output", "example response", "error", "示例", "例如", "错误"];
    LABELS.iter().any(|candidate| label.eq_ignore_ascii_case(candidate))
}

/// Returns the key that `text` starts with, if a colon follows it, and whether it is quoted.
pub(super) fn parse_leading_key(text: &str) -> Option<(&str, bool)> {
    const QUOTES: [char; 4] = ['"', '\'', '“', '”'];
    let text = &text[..text.floor_char_boundary(96)];
    let key = text[..text.find([':', '：', '\n']).filter(|&offset| text.as_bytes()[offset] != b'\n')?].trim_end();
    match key.strip_prefix(QUOTES).and_then(|key| key.strip_suffix(QUOTES)) {
        Some(key) => Some((key, true)),
        None => key.chars().all(|c| c.is_alphanumeric() || c == '_').then_some((key, false)),
    }
}

/// Whether `following_text` continues the members of an object that was closed prematurely.
pub(super) fn continues_object(following_text: &str, is_key: impl Fn(&str) -> bool) -> bool {
    let is_skippable = |c: char| c.is_whitespace() || matches!(c, '}' | ']');
    let next = following_text.trim_start_matches(is_skippable);
    let (has_comma, next) = match next.strip_prefix([',', '，']) {
        Some(next) => (true, next.trim_start_matches(is_skippable)),
        None => (false, next),
    };
    let has_field = parse_leading_key(next)
        .is_some_and(|(key, is_quoted)| is_quoted || has_comma || is_key(key) && !key.starts_with(char::is_uppercase));
    let is_unclosed = || !next.chars().skip(1).take(96).any(|c| matches!(c, '"' | '\'' | '”'));
    let opens_string =
        next.starts_with(['"', '\'', '“']) && (has_comma || following_text.starts_with(['"', '\'']) || is_unclosed());
    has_field || opens_string || has_comma && (next.is_empty() || next.starts_with(['.', '…', '/']))
}

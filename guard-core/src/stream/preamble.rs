//! Finds the start of the answer in the text received so far.

use crate::parse::{Envelope, MAX_TAG_BYTES, Tag};

/// The answer must start the reply or follow the end of a reasoning block, apart from a fence. A value after other text
/// may be a draft in reasoning that the prompt's template opened.
#[derive(Default)]
pub(super) struct Preamble {
    /// The offset after the last reasoning block.
    body_start: usize,
    /// The offset from which to search for tags.
    search_offset: usize,
    /// The tag that must close the current reasoning block.
    closing_tag: Option<String>,
    /// The text at `body_start` is not the answer.
    has_prose: bool,
}

impl Preamble {
    /// Whether the text is in the one kind of reasoning block that strict mode allows.
    pub fn is_in_think_block(&self) -> bool {
        self.closing_tag.as_deref() == Some("</think>")
    }

    /// Returns the offset of the answer's opening bracket, if it has arrived.
    pub fn find_value_start(&mut self, text: &str) -> Option<usize> {
        loop {
            if !self.has_prose && self.closing_tag.is_none() {
                let body = text[self.body_start..].trim_start_matches('\u{feff}').trim_ascii_start();
                let envelope = (!body.starts_with('<')).then(|| Envelope::parse(body).ok()).flatten();
                let start = envelope.map(|envelope| text.len() - body.len() + envelope.value_start);
                match start.map(|start| &text.as_bytes()[start..]) {
                    // `[THINK]` is a tag.
                    Some([b'[', b'A'..=b'Z' | b'/', ..] | [b'[']) => {}
                    Some([b'{' | b'[', ..]) => return start,
                    _ => {}
                }
                self.has_prose = text.len() - self.body_start > 8 * MAX_TAG_BYTES;
            }
            let tag = self.find_reasoning_tag(text)?;
            match &self.closing_tag {
                None if !tag.is_closing => self.closing_tag = Some(tag.format_closing_tag()),
                Some(closing_tag) if *closing_tag != text[tag.span.clone()] => {}
                _ => (self.closing_tag, self.body_start, self.has_prose) = (None, tag.span.end, false),
            }
        }
    }

    fn find_reasoning_tag<'t>(&mut self, text: &'t str) -> Option<Tag<'t>> {
        let start = self.search_offset;
        // The last byte starts `◁`.
        let offsets = memchr::memchr3_iter(b'<', b'[', 0xe2, &text.as_bytes()[start..]);
        let tag = offsets.filter_map(|offset| Tag::parse_at(text, start + offset)).find(|tag| tag.is_reasoning(text));
        self.search_offset = match &tag {
            Some(tag) => tag.span.end,
            None => start.max(text.len().saturating_sub(MAX_TAG_BYTES)),
        };
        tag
    }
}

//! Serializes attachments without a copy of their bytes.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};

use crate::model::{Attachment, Message};

pub(super) const PDF_FILE_NAME: &str = "document.pdf";

/// The content of an attachment in Base64.
pub(super) struct Base64<'a>(pub &'a Attachment);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Base64Display::new(self.0.bytes().unwrap_or_default(), &BASE64_STANDARD))
    }
}

/// The URL of an attachment, or else its content as a `data:` URL.
pub(super) struct AttachmentUrl<'a>(pub &'a Attachment);

impl Serialize for AttachmentUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(bytes) = self.0.bytes() else { return self.0.url().serialize(serializer) };
        let data = Base64Display::new(bytes, &BASE64_STANDARD);
        serializer.collect_str(&format_args!("data:{};base64,{data}", self.0.media_type()))
    }
}

/// The content of a message: plain text, which every server takes, or parts.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Content<'a, P> {
    Text(&'a str),
    Parts(Vec<P>),
}

impl<'a, P> Content<'a, P> {
    pub fn new(
        message: &'a Message,
        from_attachment: impl Fn(&'a Attachment) -> P,
        from_text: impl Fn(&'a str) -> P,
    ) -> Self {
        match message.attachments.is_empty() {
            true => Self::Text(&message.content),
            false => Self::Parts(to_parts(message, from_attachment, from_text)),
        }
    }
}

/// Returns the attachments and then the text. Some providers refuse an empty text part.
pub(super) fn to_parts<'a, P>(
    message: &'a Message,
    from_attachment: impl Fn(&'a Attachment) -> P,
    from_text: impl Fn(&'a str) -> P,
) -> Vec<P> {
    let text = Some(&*message.content).filter(|text| message.attachments.is_empty() || !text.trim().is_empty());
    message.attachments.iter().map(from_attachment).chain(text.map(from_text)).collect()
}

/// Marks the end of the prompt prefix to cache.
#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(super) struct CacheControl {}

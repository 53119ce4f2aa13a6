//! Images and PDF documents that accompany a message.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::diagnostics::implement_error_debug;
use crate::parse::Fingerprint;

/// Media type, file extensions, and the offset and bytes of the file signature.
const FILE_TYPES: [(&str, &[&str], usize, &[u8]); 5] = [
    ("image/png", &["png"], 0, b"\x89PNG\r\n\x1a\n"),
    ("image/jpeg", &["jpg", "jpeg"], 0, b"\xff\xd8\xff"),
    ("image/gif", &["gif"], 0, b"GIF8"),
    ("image/webp", &["webp"], 8, b"WEBP"),
    (PDF_MEDIA_TYPE, &["pdf"], 0, b"%PDF-"),
];
const PDF_MEDIA_TYPE: &str = "application/pdf";

/// A PNG, JPEG, GIF or WebP image, or a PDF document. Clones share the bytes, and `Debug` omits them and the URL.
///
/// ```
/// use llm_output::{Attachment, Request};
///
/// let scan = Attachment::from_bytes(*b"%PDF-1.7 ...")?;
/// let request = Request::new("Extract the invoice.").attach(scan);
/// # Ok::<(), llm_output::AttachmentError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Attachment {
    media_type: &'static str,
    fingerprint: Fingerprint,
    source: Source,
}

#[derive(Clone, PartialEq, Eq)]
enum Source {
    Bytes(Arc<Vec<u8>>),
    Url(Arc<str>),
}

/// Error from creating an [`Attachment`]. It contains neither the bytes nor the URL.
#[non_exhaustive]
pub enum AttachmentError {
    /// The content exceeds [`Attachment::MAX_BYTES`].
    TooLarge,
    /// The content is not one of the supported file types.
    UnsupportedType,
    /// The URL is not an HTTP or HTTPS URL.
    InvalidUrl,
    /// The URL does not end in the extension of a supported file type.
    UnknownUrlType,
    /// The file could not be read.
    Io(std::io::Error),
    /// Any of the above, for the file that was given to `from_path`.
    File {
        /// The path of the file.
        path: PathBuf,
        /// What is wrong with the file.
        cause: Box<AttachmentError>,
    },
}

impl fmt::Display for AttachmentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(f, "the attachment exceeds the limit of {} MiB", Attachment::MAX_BYTES >> 20),
            Self::UnsupportedType => f.write_str("the attachment is not a PNG, JPEG, GIF, WebP or PDF file"),
            Self::InvalidUrl => f.write_str("the attachment's URL must start with http:// or https://"),
            Self::UnknownUrlType => {
                f.write_str("the attachment's URL has no known file extension; append one as a fragment, such as #.png")
            }
            Self::Io(error) => write!(f, "cannot read the attachment: {error}"),
            Self::File { path, cause } => write!(f, "{path:?}: {cause}"),
        }
    }
}

implement_error_debug!(AttachmentError);

impl std::error::Error for AttachmentError {}

impl Attachment {
    /// Maximum size of one attachment: 20 MiB.
    pub const MAX_BYTES: usize = 20 << 20;

    /// Creates an attachment from the content of a file, whose signature determines the type.
    ///
    /// # Errors
    /// The content is too large or has an unsupported type.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self, AttachmentError> {
        let bytes = bytes.into();
        if bytes.len() > Self::MAX_BYTES {
            return Err(AttachmentError::TooLarge);
        }
        let (media_type, ..) = FILE_TYPES
            .into_iter()
            .find(|(_, _, offset, signature)| bytes.get(*offset..).is_some_and(|rest| rest.starts_with(signature)))
            .ok_or(AttachmentError::UnsupportedType)?;
        Ok(Self { media_type, fingerprint: Fingerprint::of(&bytes), source: Source::Bytes(Arc::new(bytes)) })
    }

    /// Reads an attachment from a file.
    ///
    /// # Errors
    /// The file cannot be read, is too large or has an unsupported type.
    #[cfg(feature = "http")]
    pub fn from_path(path: impl AsRef<std::path::Path>) -> Result<Self, AttachmentError> {
        let path = path.as_ref();
        Self::read_file(path).map_err(|cause| AttachmentError::File { path: path.into(), cause: cause.into() })
    }

    /// Like `from_path`, without `path` in the error.
    #[cfg(feature = "http")]
    pub(crate) fn read_file(path: &std::path::Path) -> Result<Self, AttachmentError> {
        use std::io::Read;
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(AttachmentError::Io)?;
        Self::from_bytes(bytes)
    }

    /// Creates an attachment that the provider downloads; this library never does. The file extension determines the
    /// type. For a URL without one, append it as a fragment, such as `#.png`, which is not sent.
    ///
    /// # Errors
    /// `url` is not an HTTP or HTTPS URL, or has no supported extension.
    pub fn from_url(url: &str) -> Result<Self, AttachmentError> {
        if !is_http_url(url) {
            return Err(AttachmentError::InvalidUrl);
        }
        let (address, fragment) = url.split_once('#').unwrap_or((url, ""));
        let find_type = |name: &str| {
            let extension = name.rsplit_once('.')?.1.to_ascii_lowercase();
            FILE_TYPES.into_iter().find(|(_, extensions, ..)| extensions.contains(&&*extension))
        };
        let (media_type, ..) = find_type(fragment)
            .or_else(|| find_type(address.split('?').next()?))
            .ok_or(AttachmentError::UnknownUrlType)?;
        Ok(Self { media_type, fingerprint: Fingerprint::of(address), source: Source::Url(address.into()) })
    }

    /// Returns the media type, such as `image/png`.
    pub fn media_type(&self) -> &'static str {
        self.media_type
    }

    /// Returns the content, unless the attachment is a URL.
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Source::Bytes(bytes) = &self.source { Some(bytes) } else { None }
    }

    /// Returns the URL, if the attachment is one.
    pub fn url(&self) -> Option<&str> {
        if let Source::Url(url) = &self.source { Some(url) } else { None }
    }

    pub(crate) fn get_kind(&self) -> AttachmentKind {
        match (self.media_type == PDF_MEDIA_TYPE, &self.source) {
            (false, Source::Bytes(_)) => AttachmentKind::Image,
            (false, Source::Url(_)) => AttachmentKind::ImageUrl,
            (true, Source::Bytes(_)) => AttachmentKind::Pdf,
            (true, Source::Url(_)) => AttachmentKind::PdfUrl,
        }
    }
}

pub(crate) fn is_http_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_ascii_lowercase()))
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bytes() {
            Some(bytes) => write!(f, "Attachment({}, {} bytes)", self.media_type, bytes.len()),
            None => write!(f, "Attachment({}, URL)", self.media_type),
        }
    }
}

/// Serializes as a fingerprint of the content.
impl serde::Serialize for Attachment {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.fingerprint)
    }
}

/// The unit in which APIs differ in their support of attachments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AttachmentKind {
    Image,
    ImageUrl,
    Pdf,
    PdfUrl,
}

impl AttachmentKind {
    pub const ALL: &[Self] = &[Self::Image, Self::ImageUrl, Self::Pdf, Self::PdfUrl];

    pub fn describe(self) -> &'static str {
        ["an image", "the URL of an image", "a PDF", "the URL of a PDF"][self as usize]
    }
}

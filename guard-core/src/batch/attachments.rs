//! Loads the attachments that a row names.

use std::path::{Path, PathBuf};

use crate::model::{Attachment, AttachmentError, is_http_url};

const MAX_ATTACHMENT_COUNT: usize = 100;
const MAX_ROW_BYTES: usize = 50 << 20;

/// The directory that a row's paths are relative to. A row may be untrusted, so no path can leave it.
pub(crate) struct AttachmentRoot(PathBuf);

impl AttachmentRoot {
    /// The default is the directory of `input`.
    pub fn new(directory: Option<&Path>, input: &Path) -> Self {
        let directory = directory.or(input.parent()).filter(|path| *path != Path::new("")).unwrap_or(Path::new("."));
        Self(directory.canonicalize().unwrap_or_else(|_| directory.to_owned()))
    }

    /// Loads each of `references`, which is a path or a URL.
    pub fn load(&self, references: &[String]) -> Result<Vec<Attachment>, String> {
        if references.len() > MAX_ATTACHMENT_COUNT {
            return Err(format!("the row has more than {MAX_ATTACHMENT_COUNT} attachments"));
        }
        let (mut attachments, mut byte_count) = (Vec::new(), 0);
        for (number, reference) in (1..).zip(references) {
            let attachment = self.load_one(reference).map_err(|reason| format!("attachment {number}: {reason}"))?;
            byte_count += attachment.bytes().map_or(0, <[u8]>::len);
            if byte_count > MAX_ROW_BYTES {
                return Err(format!("the row's attachments exceed the limit of {} MiB", MAX_ROW_BYTES >> 20));
            }
            attachments.push(attachment);
        }
        Ok(attachments)
    }

    fn load_one(&self, reference: &str) -> Result<Attachment, String> {
        if is_http_url(reference) {
            return Attachment::from_url(reference).map_err(|error| error.to_string());
        }
        match self.0.join(reference).canonicalize() {
            Ok(path) if !path.starts_with(&self.0) => Err("the path is outside the directory of the input; allow another with --attachment-root (`Batch::attachment_root`)".into()),
            Ok(path) if !path.is_file() => Err("the path is not a regular file".into()),
            path => path.map_err(AttachmentError::Io).and_then(|path| Attachment::read_file(&path)).map_err(|error| error.to_string()),
        }
    }
}

//! A line reader with BOM detection and a length limit.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::error::BatchError;

pub(super) type DecodedFile = DecodeReaderBytes<File, Vec<u8>>;

/// Opens a file as UTF-8 without a byte order mark. UTF-16 with one is transcoded.
pub(super) fn open_decoded(path: &Path) -> Result<DecodedFile, BatchError> {
    let file = File::open(path).map_err(BatchError::io(path))?;
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// Removes the byte order mark that concatenated files leave at the start of a line.
pub(super) fn strip_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// A streaming reader of the trimmed, non-blank lines of a file.
pub(super) struct LineReader {
    path: PathBuf,
    reader: BufReader<DecodedFile>,
    max_bytes: u64,
    line: Vec<u8>,
    number: u64,
}

#[derive(Clone)]
pub(super) struct Line<'a> {
    /// 1-based line number, including blank lines.
    pub number: u64,
    /// The line's content, truncated if it exceeds `max_bytes`.
    pub bytes: &'a [u8],
    pub is_too_long: bool,
    pub has_newline: bool,
    /// Why the row of a table is invalid.
    pub error: Option<String>,
}

impl LineReader {
    pub fn open(path: &Path, max_bytes: u64) -> Result<Self, BatchError> {
        Ok(Self {
            path: path.to_owned(),
            reader: BufReader::with_capacity(1 << 16, open_decoded(path)?),
            max_bytes,
            line: Vec::new(),
            number: 0,
        })
    }

    pub fn next(&mut self) -> Result<Option<Line<'_>>, BatchError> {
        loop {
            self.line.clear();
            self.number += 1;
            let byte_count = self
                .reader
                .by_ref()
                .take(self.max_bytes)
                .read_until(b'\n', &mut self.line)
                .map_err(BatchError::io(&self.path))?;
            let has_newline = self.line.ends_with(b"\n");
            let is_too_long = !has_newline && byte_count as u64 == self.max_bytes;
            if is_too_long {
                self.reader.skip_until(b'\n').map_err(BatchError::io(&self.path))?;
            }
            if byte_count == 0 {
                return Ok(None);
            } else if is_too_long || !strip_bom(self.line.trim_ascii()).is_empty() {
                return Ok(Some(Line {
                    number: self.number,
                    bytes: self.line.trim_ascii(),
                    is_too_long,
                    has_newline,
                    error: None,
                }));
            }
        }
    }
}

//! Reads the text files that a command names.

use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Reads at most `limit + 1` bytes from `path` or standard input, which suffices to detect oversized input.
pub(super) fn read_text(path: Option<&Path>, limit: usize) -> Result<String, String> {
    let read = || -> io::Result<String> {
        let source: Box<dyn Read> =
            if let Some(path) = path { Box::new(std::fs::File::open(path)?) } else { Box::new(io::stdin()) };
        let mut bytes = Vec::new();
        DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source)
            .take((limit as u64).saturating_add(1))
            .read_to_end(&mut bytes)?;
        if bytes.len() > limit {
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        } else {
            String::from_utf8(bytes).map_err(io::Error::other)
        }
    };
    read().map_err(|error| format!("{}: {error}", path.unwrap_or(Path::new("standard input")).display()))
}

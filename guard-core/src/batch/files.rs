//! File operations of an output directory.

use std::fs::OpenOptions;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::error::BatchError;

/// Returns options that create a file with owner-only permissions.
pub(super) fn make_private_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).write(true);
    options
}

/// Atomically replaces `path` with the output of `write`.
pub(super) fn replace_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<NamedTempFile>) -> io::Result<()>,
) -> Result<(), BatchError> {
    let replace = || {
        // The temporary file has owner-only permissions, and is removed on error.
        let mut file = BufWriter::new(NamedTempFile::new_in(path.parent().unwrap_or(path))?);
        write(&mut file)?;
        let file = file.into_inner()?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    replace().map_err(BatchError::io(path))
}

/// Makes `path` end in a line break, by truncating a partial last line or terminating a complete one.
pub(super) fn repair_last_line(path: &Path, has_partial_line: bool) -> io::Result<()> {
    // Windows rejects `set_len` on a handle that was opened for appending.
    let mut file = make_private_options().open(path)?;
    let (length, mut block) = (file.metadata()?.len(), Vec::new());
    let mut end = length;
    while end > 0 && !block.contains(&b'\n') {
        let start = end.saturating_sub(1 << 16);
        block.resize((end - start) as usize, 0);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut block)?;
        end = start + memchr::memrchr(b'\n', &block).map_or(0, |index| index as u64 + 1);
    }
    match (end < length, has_partial_line) {
        (true, true) => file.set_len(end),
        (true, false) => file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(b"\n")),
        _ => Ok(()),
    }
}

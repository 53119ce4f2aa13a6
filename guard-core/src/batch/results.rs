//! Reads `passed.jsonl` and `failed.jsonl`. A retried row's new result replaces its line in `failed.jsonl`.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::BatchError;
use super::files::replace_file;
use super::lines::LineReader;

/// Indexed by whether the row passed.
pub(super) const RESULT_FILES: [&str; 2] = ["failed.jsonl", "passed.jsonl"];

/// The fields of a result line that one reader deserializes.
pub(super) trait StoredRecord: DeserializeOwned {
    fn get_row_number(&self) -> u64;
}

#[derive(Default)]
pub(super) struct ResultFileState {
    /// For each of `RESULT_FILES`, whether its last line is incomplete.
    pub has_partial_line: [bool; 2],
    /// By row number, the number of the row's leading lines in `failed.jsonl` that were replaced.
    pub replaced_counts: HashMap<u64, u32>,
}

/// Calls `visit` on the current record of each row, with whether it passed.
pub(super) fn read_records<R: StoredRecord>(
    directory: &Path,
    mut visit: impl FnMut(R, bool),
) -> Result<ResultFileState, BatchError> {
    let (mut state, mut failed) = (ResultFileState::default(), BTreeMap::new());
    for (index, path) in
        RESULT_FILES.map(|name| directory.join(name)).iter().enumerate().filter(|(_, path)| path.exists())
    {
        let mut lines = LineReader::open(path, u64::MAX)?;
        while let Some(line) = lines.next()? {
            let record: R = match serde_json::from_slice(line.bytes) {
                Ok(record) => record,
                Err(_) if !line.has_newline => {
                    state.has_partial_line[index] = true;
                    break;
                }
                Err(_) => {
                    let reason = format!("line {} is corrupt; delete it to rerun its row", line.number);
                    return Err(BatchError::directory(path, reason));
                }
            };
            let row_number = record.get_row_number();
            if failed.remove(&row_number).is_some() {
                *state.replaced_counts.entry(row_number).or_default() += 1;
            }
            if index == 1 {
                visit(record, true);
            } else {
                failed.insert(row_number, record);
            }
        }
    }
    failed.into_values().for_each(|record| visit(record, false));
    Ok(state)
}

/// Rewrites `failed.jsonl` without the lines in `replaced_counts`.
pub(super) fn remove_replaced_lines(
    directory: &Path,
    mut replaced_counts: HashMap<u64, u32>,
) -> Result<(), BatchError> {
    #[derive(Deserialize)]
    struct RowHeader {
        row: u64,
    }
    let path = directory.join(RESULT_FILES[0]);
    let mut lines = LineReader::open(&path, u64::MAX)?;
    replace_file(&path, move |file| {
        while let Some(line) = lines.next().map_err(io::Error::other)? {
            let RowHeader { row } = serde_json::from_slice(line.bytes)?;
            match replaced_counts.get_mut(&row) {
                Some(count @ 1..) => *count -= 1,
                _ => file.write_all(line.bytes).and_then(|()| file.write_all(b"\n"))?,
            }
        }
        Ok(())
    })
}

//! The output directory of a batch: `batch.json`, `passed.jsonl`, `failed.jsonl` and a lock.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, TryLockError};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::BatchError;
use super::files::{make_private_options, repair_last_line};
use super::input::Input;
use super::manifest::{MANIFEST_FILE, Manifest};
use super::provenance::{Provenance, ReplySource};
use super::record::Record;
use super::results::{RESULT_FILES, StoredRecord, read_records, remove_replaced_lines};
use crate::contract::AnyContract;

/// Row counts that describe the progress of a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Number of input rows.
    pub rows: u64,
    /// Number of rows in `passed.jsonl`.
    pub passed: u64,
    /// Number of rows in `failed.jsonl`.
    pub failed: u64,
    /// Number of passed and failed rows that an earlier run finished.
    pub resumed: u64,
}

impl Summary {
    /// Number of rows without a result.
    pub fn remaining(&self) -> u64 {
        self.rows.saturating_sub(self.passed + self.failed)
    }
}

/// The run parameters that are checked against an existing directory.
pub(crate) struct RunDescription<'a> {
    pub contract: &'a AnyContract,
    pub input: &'a Input,
    pub retries_failed: bool,
    /// `None` if the directory may mix models and prompts.
    pub provenance: Option<Provenance>,
}

#[derive(Clone, Copy, PartialEq)]
enum RowStatus {
    Pending,
    Done,
    /// The row has a line in `failed.jsonl`, which is kept until a new result replaces it.
    Retrying,
}

#[derive(Deserialize)]
struct RecordHeader {
    row: u64,
    audit: Option<ReplySource>,
}

impl StoredRecord for RecordHeader {
    fn get_row_number(&self) -> u64 {
        self.row
    }
}

/// An open, exclusively locked output directory.
pub(crate) struct OutputDirectory {
    pub manifest: Manifest,
    pub summary: Summary,
    path: PathBuf,
    /// Indexed by row number.
    statuses: Vec<RowStatus>,
    /// Number of replaced lines in `failed.jsonl`, by row number.
    replaced_counts: HashMap<u64, u32>,
    files: Vec<BufWriter<File>>,
    /// File lock, which the OS releases even if the process is killed.
    _lock: File,
}

fn lock_directory(path: &Path) -> Result<File, BatchError> {
    let lock = make_private_options().open(path.join("lock")).map_err(BatchError::io(path))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => BatchError::directory(path, "the directory is in use by another run"),
        TryLockError::Error(error) => BatchError::io(path)(error),
    })?;
    Ok(lock)
}

fn create_private_directory(path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(path)?;
    #[cfg(unix)]
    if fs::read_dir(path)?.next().is_none() {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}

impl OutputDirectory {
    /// Opens or creates the directory for `run`. For `None`, opens an existing one without compatibility checks.
    pub fn open(path: &Path, run: Option<&RunDescription<'_>>) -> Result<Self, BatchError> {
        let make_error = |reason: String| BatchError::directory(path, reason + "; use another directory");
        if run.is_some() {
            create_private_directory(path).map_err(BatchError::io(path))?;
        }
        let lock = lock_directory(path)?;
        let (stored, manifest) = match run {
            Some(run) if !path.join(MANIFEST_FILE).exists() => {
                if RESULT_FILES.iter().any(|name| path.join(name).exists()) {
                    return Err(make_error(format!("the directory has results but no {MANIFEST_FILE}")));
                }
                (None, Manifest::new(run.contract, run.input))
            }
            _ => {
                let stored = Manifest::read(path)?;
                let manifest = run.map_or(Ok(stored.clone()), |run| stored.to_resumed(run.contract, run.input));
                (Some(stored), manifest.map_err(make_error)?)
            }
        };
        let mut directory = Self {
            summary: Summary { rows: manifest.rows, ..Summary::default() },
            manifest,
            path: path.to_owned(),
            statuses: Vec::new(),
            replaced_counts: HashMap::new(),
            files: Vec::new(),
            _lock: lock,
        };
        let retries_failed = run.is_some_and(|run| run.retries_failed);
        let (sources, has_partial_line) = directory.read_statuses(retries_failed)?;
        if let Some(run) = run
            && let Some(provenance) = &run.provenance
        {
            let has_other_context = directory.summary.resumed > 0
                && stored.as_ref().is_some_and(|stored| stored.has_other_context(run.contract));
            if let Some(difference) = provenance
                .find_difference(&sources)
                .or(has_other_context.then(|| "another context, or other instructions or examples".into()))
            {
                let advice = "use another directory, or append with --allow-mixed (`Batch::allow_mixed`)";
                return Err(BatchError::directory(
                    path,
                    format!("the directory has results of {difference}; {advice}"),
                ));
            }
        }
        if stored.as_ref() != Some(&directory.manifest) || retries_failed {
            directory.manifest.write(path)?;
        }
        for (name, has_partial_line) in RESULT_FILES.iter().zip(has_partial_line) {
            repair_last_line(&path.join(name), has_partial_line).map_err(BatchError::io(path))?;
        }
        directory.compact()?;
        for name in RESULT_FILES {
            let file = make_private_options().append(true).open(path.join(name)).map_err(BatchError::io(path))?;
            directory.files.push(BufWriter::with_capacity(1 << 16, file));
        }
        Ok(directory)
    }

    /// Loads the row statuses. Returns the sources of the retained results, and which files end in a partial line.
    fn read_statuses(&mut self, retries_failed: bool) -> Result<(BTreeSet<ReplySource>, [bool; 2]), BatchError> {
        let (mut sources, mut failed_records) = (BTreeSet::new(), Vec::new());
        let state = read_records(&self.path.clone(), |record: RecordHeader, passed| match passed {
            true if self.mark_done(record.row, true) => sources.extend(record.audit),
            true => {}
            false => failed_records.push(record),
        })?;
        let retry_rows: BTreeSet<u64> = self.manifest.retry_rows.iter().copied().collect();
        for RecordHeader { row, audit } in failed_records {
            if retries_failed || retry_rows.contains(&row) && !state.replaced_counts.contains_key(&row) {
                self.set_status(row, RowStatus::Retrying);
            } else if self.mark_done(row, false) {
                sources.extend(audit.filter(|source| source.has_reply));
            }
        }
        self.replaced_counts = state.replaced_counts;
        self.summary.resumed = self.summary.passed + self.summary.failed;
        Ok((sources, state.has_partial_line))
    }

    fn get_status(&self, row_number: u64) -> RowStatus {
        self.statuses.get(row_number as usize).copied().unwrap_or(RowStatus::Pending)
    }

    /// Returns false for a row number outside the input.
    fn set_status(&mut self, row_number: u64, status: RowStatus) -> bool {
        let is_in_input = (1..=self.manifest.rows).contains(&row_number);
        if is_in_input {
            self.statuses.resize(self.statuses.len().max(row_number as usize + 1), RowStatus::Pending);
            self.statuses[row_number as usize] = status;
        }
        is_in_input
    }

    pub fn is_done(&self, row_number: u64) -> bool {
        self.get_status(row_number) == RowStatus::Done
    }

    /// Marks and counts row `row_number` as done. Returns false if it is already done or out of range.
    fn mark_done(&mut self, row_number: u64, passed: bool) -> bool {
        let is_new = !self.is_done(row_number) && self.set_status(row_number, RowStatus::Done);
        if is_new {
            *(if passed { &mut self.summary.passed } else { &mut self.summary.failed }) += 1;
        }
        is_new
    }

    /// Stores which rows are being retried, for the process that collects their results.
    #[cfg(feature = "amqp")]
    pub fn save_retry_rows(&mut self) -> Result<(), BatchError> {
        let rows = (0..self.statuses.len() as u64).filter(|row| self.get_status(*row) == RowStatus::Retrying);
        self.manifest.retry_rows = rows.collect();
        self.manifest.write(&self.path)
    }

    /// Appends `record` unless its row is done. The write is buffered until [`flush`](Self::flush).
    pub fn write_record(&mut self, record: &Record) -> Result<(), BatchError> {
        let is_retry = self.get_status(record.row) == RowStatus::Retrying;
        if !self.mark_done(record.row, record.passed) {
            return Ok(());
        }
        if is_retry {
            self.replaced_counts.insert(record.row, 1);
        }
        let (index, file) = (usize::from(record.passed), &mut self.files[usize::from(record.passed)]);
        let written = file.write_all(record.line.as_bytes()).and_then(|()| file.write_all(b"\n"));
        written.map_err(|error| BatchError::io(&self.path.join(RESULT_FILES[index]))(error))
    }

    /// Flushes both result files.
    pub fn flush(&mut self) -> Result<(), BatchError> {
        self.files.iter_mut().try_for_each(Write::flush).map_err(BatchError::io(&self.path))
    }

    /// Flushes both result files and calls `sync_data`.
    pub fn sync(&mut self) -> Result<(), BatchError> {
        self.flush()?;
        self.files.iter().try_for_each(|file| file.get_ref().sync_data()).map_err(BatchError::io(&self.path))
    }

    /// Syncs the results, and removes the failure records that they replace.
    pub fn close(mut self) -> Result<Summary, BatchError> {
        self.sync()?;
        self.files.clear();
        self.compact().map(|()| self.summary)
    }

    /// Removes replaced lines. Writes the manifest first, since until then only those lines identify finished retries.
    fn compact(&mut self) -> Result<(), BatchError> {
        let replaced_counts = std::mem::take(&mut self.replaced_counts);
        if replaced_counts.is_empty() {
            return Ok(());
        }
        self.manifest.retry_rows.retain(|row| !replaced_counts.contains_key(row));
        self.manifest.write(&self.path)?;
        remove_replaced_lines(&self.path, replaced_counts)
    }
}

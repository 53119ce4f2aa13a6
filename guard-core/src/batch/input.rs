//! Reads, fingerprints and parses the rows of an input file.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use siphasher::sip128::{Hasher128, SipHasher13};

use super::error::BatchError;
use super::lines::{Line, LineReader, strip_bom};
use super::table::{TableOptions, TableReader};
use crate::diagnostics::{RepairSet, Wording};
use crate::json::{Limits, Reader, Token};
use crate::parse::Fingerprint;

const MAX_LINE_BYTES: u64 = 32 << 20;
pub(super) const DUPLICATE_ID_ERROR: &str = "an earlier row has the same id";

/// A file's length and modification time.
type FileVersion = (u64, Option<SystemTime>);

fn get_file_version(path: &Path) -> Result<FileVersion, BatchError> {
    path.metadata().map(|metadata| (metadata.len(), metadata.modified().ok())).map_err(BatchError::io(path))
}

/// Adds a row to `hasher`, and returns the low bits of the fingerprint so far.
fn hash_row(hasher: &mut SipHasher13, row: &[u8]) -> u64 {
    hasher.write(row);
    hasher.write(b"\n");
    hasher.finish128().as_u128() as u64
}

fn make_changed_error(path: &Path) -> BatchError {
    BatchError::input(path, "the file changed during the run; restore its original rows to resume")
}

enum RowSource {
    JsonLines(Box<LineReader>),
    Table(Box<TableReader>),
}

impl RowSource {
    fn open(path: &Path, options: &TableOptions) -> Result<Self, BatchError> {
        let is_json = LineReader::open(path, 64)?.next()?.is_some_and(|line| line.bytes.starts_with(b"{"));
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match (is_json, &options.input_column) {
            (true, Some(column)) if column != "input" => Err(BatchError::input(
                path,
                "the file is JSON Lines, whose input is under the key `input`; an input column applies only to CSV and TSV",
            )),
            (true, _) if options.attachment_column.as_ref().is_some_and(|column| column != "attachments") => {
                Err(BatchError::input(
                    path,
                    "the file is JSON Lines, whose attachments are under the key `attachments`; an attachment column applies only to CSV and TSV",
                ))
            }
            (false, column)
                if column.is_some()
                    || options.attachment_column.is_some()
                    || ["csv", "tsv", "tab"].iter().any(|name| extension == *name) =>
            {
                Ok(Self::Table(Box::new(TableReader::open(path, options)?)))
            }
            _ => LineReader::open(path, MAX_LINE_BYTES).map(Box::new).map(Self::JsonLines),
        }
    }

    fn next(&mut self) -> Result<Option<Line<'_>>, BatchError> {
        match self {
            Self::JsonLines(lines) => lines.next(),
            Self::Table(table) => table.next(),
        }
    }
}

/// A row reader that detects changes to its file.
pub(crate) struct Input {
    pub row_count: u64,
    /// Hash of the trimmed rows, independent of line endings and blank lines.
    pub fingerprint: String,
    path: PathBuf,
    file_version: FileVersion,
    options: TableOptions,
    rows: VerifiedRows,
    seen_ids: HashSet<Fingerprint>,
}

/// The second pass over the rows, which compares them with the first.
struct VerifiedRows {
    /// For each row, the low bits of the fingerprint of the rows up to it.
    prefix_hashes: Vec<u64>,
    /// Hash state of the rows read so far.
    hasher: SipHasher13,
    lines: RowSource,
    rows_read: u64,
}

/// A parsed input row. `error` is set if the row is invalid.
#[derive(Default)]
pub(crate) struct Row<'a> {
    /// 1-based row number, excluding blank lines.
    pub number: u64,
    pub line_number: u64,
    pub source: Cow<'a, str>,
    pub id: Cow<'a, str>,
    pub input: Option<Cow<'a, str>>,
    pub text: Option<Cow<'a, str>>,
    pub finish_reason: Option<Cow<'a, str>>,
    pub context: Option<&'a str>,
    /// The right value, as JSON.
    pub gold: Option<&'a str>,
    /// Paths and URLs.
    pub attachments: Vec<String>,
    pub error: Option<String>,
}

impl Input {
    /// Scans the file once to count and fingerprint its rows.
    pub fn open(path: &Path, options: &TableOptions) -> Result<Self, BatchError> {
        let make_error = |reason| Err(BatchError::input(path, reason));
        if !path.metadata().map_err(BatchError::io(path))?.is_file() {
            return make_error("the input must be a regular file to be resumable; save the rows to a file first");
        }
        let (mut lines, mut hasher) = (RowSource::open(path, options)?, SipHasher13::new());
        let (file_version, mut prefix_hashes) = (get_file_version(path)?, Vec::new());
        let (mut row_count, mut opens_array, mut closes_array) = (0, false, false);
        while let Some(line) = lines.next()? {
            if row_count == 0 && line.bytes.iter().take(2).any(|byte| *byte == 0) {
                return make_error("the input appears to be UTF-16 without a byte order mark; save it as UTF-8");
            }
            if row_count == 0 && memchr::memmem::find(line.bytes, b"}\r{").is_some() {
                return make_error("the lines end in CR alone; save the file with LF or CRLF line endings");
            }
            row_count += 1;
            opens_array |= row_count == 1 && line.bytes.starts_with(b"[");
            closes_array = line.bytes.ends_with(b"]") || line.is_too_long;
            prefix_hashes.push(hash_row(&mut hasher, line.bytes));
        }
        if row_count == 0 {
            return make_error("the file has no rows");
        }
        if opens_array && closes_array {
            return make_error(
                "the input is a JSON array; write one object per line (JSON Lines), as `jq -c '.[]'` does",
            );
        }
        let (fingerprint, seen_ids) =
            (format!("{:032x}", hasher.finish128().as_u128()), HashSet::with_capacity(row_count.min(1 << 24) as usize));
        let rows = VerifiedRows {
            prefix_hashes,
            hasher: SipHasher13::new(),
            lines: RowSource::open(path, options)?,
            rows_read: 0,
        };
        Ok(Self {
            row_count,
            fingerprint,
            path: path.to_owned(),
            file_version,
            options: options.clone(),
            rows,
            seen_ids,
        })
    }

    /// Whether the first `row_count` rows have `fingerprint`.
    pub fn starts_with(&self, row_count: u64, fingerprint: &str) -> bool {
        let Some(last_index) = row_count.checked_sub(1) else { return true };
        let expected = u128::from_str_radix(fingerprint, 16).ok().map(|hash| hash as u64);
        self.rows.prefix_hashes.get(last_index as usize).is_some_and(|hash| Some(*hash) == expected)
    }

    /// Fails if the file no longer starts with the rows that it had when it was opened.
    pub fn verify_unchanged(&self) -> Result<(), BatchError> {
        // Moving or deleting the file does not invalidate the results.
        let is_unchanged = !self.path.exists()
            || get_file_version(&self.path)? == self.file_version
            || Self::open(&self.path, &self.options)
                .is_ok_and(|current| current.starts_with(self.row_count, &self.fingerprint));
        if is_unchanged { Ok(()) } else { Err(make_changed_error(&self.path)) }
    }

    /// Returns the number and the line of the next row.
    pub(super) fn read_line(&mut self) -> Result<Option<(u64, Line<'_>)>, BatchError> {
        self.rows.read_line(&self.path)
    }

    /// Returns whether no earlier row had `id`.
    pub(super) fn register_id(&mut self, id: Fingerprint) -> bool {
        self.seen_ids.insert(id)
    }

    #[cfg(any(feature = "amqp", feature = "cli"))]
    pub fn next(&mut self) -> Result<Option<Row<'_>>, BatchError> {
        let Some((number, line)) = self.rows.read_line(&self.path)? else { return Ok(None) };
        let mut row = Row::from_line(number, line);
        if row.get_id_fingerprint().is_some_and(|id| !self.seen_ids.insert(id)) {
            row.error = Some(DUPLICATE_ID_ERROR.into());
        }
        Ok(Some(row))
    }
}

impl VerifiedRows {
    fn read_line(&mut self, path: &Path) -> Result<Option<(u64, Line<'_>)>, BatchError> {
        // Rows appended since the file was opened are left for the next run.
        let Some(&expected_hash) = self.prefix_hashes.get(self.rows_read as usize) else { return Ok(None) };
        let line = self.lines.next()?.filter(|line| hash_row(&mut self.hasher, line.bytes) == expected_hash);
        let line = line.ok_or_else(|| make_changed_error(path))?;
        self.rows_read += 1;
        Ok(Some((self.rows_read, line)))
    }
}

/// Parses a list of strings, one string, or null.
fn parse_references(json: &str) -> Option<Vec<String>> {
    let single = || serde_json::from_str::<Option<String>>(json).map(Vec::from_iter);
    serde_json::from_str(json).or_else(|_| single()).ok()
}

impl<'a> Row<'a> {
    pub(super) fn from_line(number: u64, line: Line<'a>) -> Self {
        let mut row = match std::str::from_utf8(strip_bom(line.bytes)) {
            Ok(source) if !line.is_too_long => Self::parse(source, number, line.number),
            _ => {
                let error = if line.is_too_long { "the row is longer than 32 MiB" } else { "the row is not UTF-8" };
                Self {
                    number,
                    line_number: line.number,
                    source: String::from_utf8_lossy(&line.bytes[..line.bytes.len().min(1 << 16)]),
                    id: format!("#{number}").into(),
                    error: Some(error.into()),
                    ..Self::default()
                }
            }
        };
        row.error = line.error.or(row.error);
        row
    }

    /// Returns `None` for an invalid row, whose ID a later row may have.
    pub(super) fn get_id_fingerprint(&self) -> Option<Fingerprint> {
        self.error.is_none().then(|| Fingerprint::of(&*self.id))
    }

    pub fn parse(source: &'a str, number: u64, line_number: u64) -> Self {
        let mut row = Self { number, line_number, source: source.into(), ..Self::default() };
        let mut id = None;
        row.error = row.read_members(source, &mut id).err();
        row.id = id.unwrap_or_else(|| format!("#{number}").into());
        row
    }

    fn read_members(&mut self, source: &'a str, id: &mut Option<Cow<'a, str>>) -> Result<(), String> {
        let mut reader = Reader::new(source, 0, Limits::DEFAULT, RepairSet::STRICT);
        if reader.peek_token() != Token::Object {
            return Err("the row is not a JSON object".into());
        }
        let (mut container, mut error) = (reader.open_container(), None);
        while reader.next_member(&mut container)
            && let Some(key) = reader.parse_key()
        {
            let (token, start) = (reader.peek_token(), reader.pos);
            let slot = match &*key {
                "id" => Some(&mut *id),
                "input" => Some(&mut self.input),
                "text" => Some(&mut self.text),
                "finish_reason" => Some(&mut self.finish_reason),
                _ => None,
            };
            match (slot, token) {
                (Some(Some(_)), _) => error = Some(format!("the row has a duplicate key `{key}`")),
                (Some(slot), Token::String) => *slot = reader.parse_string(),
                (Some(slot), Token::Number) if key == "id" => *slot = reader.parse_number(),
                (Some(_), token) if token != Token::Null => error = Some(format!("`{key}` must be a string")),
                _ => {}
            }
            if reader.pos == start {
                reader.skip_value();
                self.gold = self.gold.or((key == "gold" && token != Token::Null).then(|| reader.text_since(start)));
                if key == "attachments" {
                    match parse_references(reader.text_since(start)) {
                        Some(references) => self.attachments.extend(references),
                        None => error = Some("`attachments` must be a list of paths or URLs".into()),
                    }
                }
                self.context =
                    self.context.or((key == "context" && token != Token::Null).then(|| reader.text_since(start)));
            }
        }
        if reader.peek() != 0 || !reader.rest().is_empty() {
            return Err("the row has trailing characters after its JSON object".into());
        }
        if reader.is_halted() {
            // Redact the issues, so that the message contains no row content.
            let issues = reader.diagnostics.finish(source, true).issues;
            return Err(issues
                .iter()
                .map(|issue| {
                    format!("the row is not JSON: {} at byte {}", issue.message(&Wording::english()), issue.span.start)
                })
                .collect());
        }
        match (error, &self.input, &self.text) {
            (Some(error), ..) => Err(error),
            _ if !self.attachments.is_empty() => Ok(()),
            (_, None, None) => Err("the row has neither `input` nor `text`".into()),
            (_, Some(input), None) if input.trim().is_empty() => Err("the row's input is empty".into()),
            _ => Ok(()),
        }
    }
}

//! Writes the results of an output directory in input order, as CSV or JSON Lines.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::BatchError;
use super::manifest::Manifest;
use super::output_directory::Summary;
use super::results::{StoredRecord, read_records};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Category, RepairSet};
use crate::json::{JsonObject, Limits, Reader, Token};

/// Objects are expanded to columns up to the first of these depths that needs at most `MAX_COLUMN_COUNT`.
const EXPANSION_DEPTHS: [usize; 3] = [8, 1, 0];
const MAX_COLUMN_COUNT: usize = 500;
const STATUS_COLUMNS: [&str; 3] = ["id", "status", "error"];

/// The file format of [`export`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// The columns `id`, `status` and `error`, and one for each field of the values.
    Csv,
    /// One object for each row, with `id`, `status`, and `value` or `error`.
    JsonLines,
}

#[derive(Deserialize)]
struct ExportedRow {
    row: u64,
    id: String,
    #[serde(default, deserialize_with = "deserialize_value")]
    value: Option<Box<RawValue>>,
    category: Option<Category>,
    error: Option<String>,
    #[serde(default)]
    issues: Vec<StoredIssue>,
}

/// Keeps a value of null, which `Option` would read as absent.
fn deserialize_value<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

#[derive(Deserialize)]
struct StoredIssue {
    path: String,
    code: String,
    expected: Option<String>,
}

impl StoredRecord for ExportedRow {
    fn get_row_number(&self) -> u64 {
        self.row
    }
}

impl ExportedRow {
    fn get_status(&self) -> &'static str {
        if self.value.is_some() { "passed" } else { "failed" }
    }

    fn format_error(&self) -> Option<String> {
        let category = self.category?.to_string();
        let format_issue = |issue: &StoredIssue| {
            format!("{}: {} ({})", issue.path, issue.code, issue.expected.as_deref().unwrap_or_default())
        };
        let details = match &self.issues[..] {
            [] => self.error.clone().unwrap_or_default(),
            issues => issues.iter().take(10).map(format_issue).collect::<Vec<_>>().join("; "),
        };
        Some(if details.starts_with(&category) { details } else { format!("{category}: {details}") })
    }

    /// Calls `visit` with the column name and the text of each cell of the value, and whether it is a string.
    fn visit_cells(&self, depth: usize, visit: &mut dyn FnMut(&str, &str, bool)) {
        if let Some(value) = &self.value {
            let mut reader = Reader::new(value.get(), 0, Limits::DEFAULT.max_depth(usize::MAX), RepairSet::STRICT);
            visit_value(&mut reader, &mut String::new(), depth, visit);
        }
    }
}

fn visit_value(reader: &mut Reader<'_>, path: &mut String, depth: usize, visit: &mut dyn FnMut(&str, &str, bool)) {
    let (token, start, path_length) = (reader.peek_token(), reader.pos, path.len());
    let name = if path.is_empty() { "value" } else { &**path };
    match token {
        Token::Object if depth > 0 && !reader.rest().starts_with("{}") => {
            let mut container = reader.open_container();
            while reader.next_member(&mut container)
                && let Some(key) = reader.parse_key()
            {
                let is_reserved = path.is_empty() && (key == "value" || STATUS_COLUMNS.contains(&&*key));
                let segment = if key.is_empty() || key.contains(['.', '"']) { Cow::Owned(quote(&key)) } else { key };
                path.extend([
                    if is_reserved { "value" } else { "" },
                    if is_reserved || path_length > 0 { "." } else { "" },
                    &segment,
                ]);
                visit_value(reader, path, depth - 1, visit);
                path.truncate(path_length);
            }
        }
        Token::String => visit(name, &reader.parse_string().unwrap_or_default(), true),
        _ => {
            reader.skip_value();
            visit(name, if token == Token::Null { "" } else { reader.text_since(start) }, false);
        }
    }
}

/// Returns the columns in the order of the values' fields, or `None` if there are too many.
fn find_columns(rows: &[ExportedRow], depth: usize) -> Option<Vec<String>> {
    let (mut columns, mut has_value) = (Vec::<String>::new(), HashMap::new());
    for row in rows {
        let mut previous = String::new();
        row.visit_cells(depth, &mut |name, text, is_string| {
            if !has_value.contains_key(name) && columns.len() <= MAX_COLUMN_COUNT {
                let index = columns.iter().position(|column| *column == previous).map_or(0, |index| index + 1);
                columns.insert(index, name.to_owned());
                has_value.insert(name.to_owned(), false);
            }
            if let Some(flag) = has_value.get_mut(name) {
                *flag |= !text.is_empty() && text != "{}" || is_string;
            }
            name.clone_into(&mut previous);
        });
    }
    // An object that is null or empty in some rows needs no column beside those of its fields.
    let has_children =
        |name: &str| columns.iter().any(|other| other.strip_prefix(name).is_some_and(|rest| rest.starts_with('.')));
    let is_needed =
        |name: &&String| has_value[*name] || !has_children(name) && (*name != "value" || columns.len() == 1);
    (columns.len() <= MAX_COLUMN_COUNT).then(|| columns.iter().filter(is_needed).cloned().collect())
}

/// Prefixes text that a spreadsheet would evaluate as a formula with an apostrophe.
fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Unlike `From`, this keeps the kind of an I/O error.
fn to_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn write_csv(rows: &[ExportedRow], mut output: impl Write) -> io::Result<()> {
    let found = EXPANSION_DEPTHS.into_iter().find_map(|depth| Some((depth, find_columns(rows, depth)?)));
    let (depth, columns) = found.unwrap_or_default();
    let is_ascii = |row: &ExportedRow| {
        row.id.is_ascii()
            && row.value.iter().all(|value| value.get().is_ascii())
            && row.format_error().is_none_or(|error| error.is_ascii())
    };
    // Without a byte order mark, Excel reads the file in a legacy encoding.
    if !rows.iter().all(is_ascii) {
        output.write_all("\u{feff}".as_bytes())?;
    }
    // Quoting all text keeps a cell whole in a spreadsheet that splits at another separator.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(output);
    writer
        .write_record(
            STATUS_COLUMNS
                .into_iter()
                .chain(columns.iter().map(String::as_str))
                .map(|name| escape_formula(name).into_owned()),
        )
        .map_err(to_io_error)?;
    let indexes: HashMap<&str, usize> = columns.iter().map(String::as_str).zip(STATUS_COLUMNS.len()..).collect();
    let mut cells = vec![String::new(); STATUS_COLUMNS.len() + columns.len()];
    for row in rows {
        cells.iter_mut().for_each(String::clear);
        for (cell, text) in cells.iter_mut().zip([&row.id, row.get_status(), &row.format_error().unwrap_or_default()]) {
            cell.push_str(&escape_formula(text));
        }
        row.visit_cells(depth, &mut |name, text, is_string| {
            if let Some(index) = indexes.get(name) {
                cells[*index].push_str(&if is_string { escape_formula(text) } else { text.into() });
            }
        });
        writer.write_record(&cells).map_err(to_io_error)?;
    }
    writer.flush()
}

fn write_json_lines(rows: &[ExportedRow], output: impl Write) -> io::Result<()> {
    let mut output = io::BufWriter::new(output);
    for row in rows {
        let mut object = JsonObject::default();
        object.insert_string("id", &row.id).insert_string("status", row.get_status());
        match &row.value {
            Some(value) => object.insert_json("value", value),
            None => object.insert_string("error", &row.format_error().unwrap_or_default()),
        };
        writeln!(output, "{}", object.finish())?;
    }
    output.flush()
}

/// Writes the passed and failed rows of `output_directory` to `output`, in input order. The returned
/// [`Summary::remaining`] counts the rows that have no result yet, and so were not written.
///
/// # Errors
/// The directory cannot be read, or `output` cannot be written.
pub fn export(
    output_directory: impl AsRef<Path>,
    format: ExportFormat,
    output: impl Write,
) -> Result<Summary, BatchError> {
    let (directory, mut rows) = (output_directory.as_ref(), Vec::new());
    let row_count = Manifest::read(directory)?.rows;
    read_records(directory, |row: ExportedRow, _| rows.push(row))?;
    rows.sort_by_key(|row| row.row);
    rows.dedup_by_key(|row| row.row);
    let written = match format {
        ExportFormat::Csv => write_csv(&rows, output),
        ExportFormat::JsonLines => write_json_lines(&rows, output),
    };
    written.map_err(BatchError::io(Path::new("the export")))?;
    let passed = rows.iter().filter(|row| row.value.is_some()).count() as u64;
    Ok(Summary { rows: row_count, passed, failed: rows.len() as u64 - passed, resumed: 0 })
}

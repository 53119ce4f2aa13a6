//! Reads a CSV or TSV file as rows in the JSON Lines format.

use std::io::Read;
use std::path::{Path, PathBuf};

use csv::{ByteRecord, ReaderBuilder};

use super::error::BatchError;
use super::lines::{DecodedFile, Line, open_decoded};
use super::quotes::QuoteValidator;
use crate::diagnostics::quoting::quote_excerpt;
use crate::json::{JsonObject, format_array};

/// The last is not a separator in practice, and so reads each line as one cell.
const DELIMITERS: [u8; 5] = *b",;\t|\x1f";
/// The header is searched for in this many rows and bytes.
const MAX_TITLE_ROW_COUNT: usize = 20;
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// How the columns of a table are selected.
#[derive(Clone, Default)]
pub(crate) struct TableOptions {
    pub input_column: Option<String>,
    pub attachment_column: Option<String>,
    pub has_model: bool,
}

pub(super) struct TableReader {
    path: PathBuf,
    reader: csv::Reader<QuoteValidator<DecodedFile>>,
    header: Vec<String>,
    /// The key in a row, and the index of its column.
    columns: Vec<(&'static str, usize)>,
    /// With CRLF, the reader stops before the line feed, and so has not yet counted the line.
    has_lf_terminator: bool,
    record: ByteRecord,
    json: String,
}

fn make_reader<R: Read>(source: R, delimiter: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(source)
}

/// Returns the cells without surrounding white space and byte order marks, and without trailing empty cells.
fn to_names(record: &ByteRecord) -> Vec<String> {
    let trim =
        |cell| String::from_utf8_lossy(cell).trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').to_owned();
    let mut names: Vec<_> = record.iter().map(trim).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |index| index + 1));
    names
}

/// Returns the indexes of the columns called `name`: those with the exact name, or else with any letter case.
fn find_columns(header: &[String], name: &str) -> Vec<usize> {
    let find = |is_match: &dyn Fn(&str) -> bool| {
        (0..header.len()).filter(|index| is_match(&header[*index])).collect::<Vec<_>>()
    };
    Some(find(&|other| other == name.trim()))
        .filter(|indexes| !indexes.is_empty())
        .unwrap_or_else(|| find(&|other| other.to_lowercase() == name.trim().to_lowercase()))
}

/// Returns the delimiter and the index of the header: the first row that has a column called one of `names`.
fn find_header(sample: &[u8], names: &[&str]) -> Result<(u8, usize), String> {
    let tables = DELIMITERS.map(|delimiter| {
        let records =
            make_reader(sample, delimiter).into_byte_records().map_while(Result::ok).map(|record| to_names(&record));
        records.enumerate().filter(|(_, cells)| !cells.is_empty()).take(MAX_TITLE_ROW_COUNT + 1).collect::<Vec<_>>()
    });
    let mut candidates = Vec::new();
    for (delimiter, rows) in DELIMITERS.iter().zip(&tables) {
        let mut headers =
            rows.iter().filter(|(_, cells)| names.iter().any(|name| !find_columns(cells, name).is_empty()));
        let Some(first) = headers.next() else { continue };
        // A title that equals the column's name is followed by a header with more columns.
        let wider = headers.find(|(_, cells)| first.1.len() == 1 && cells.len() > 1);
        candidates.push((*delimiter, wider.unwrap_or(first), wider.is_some()));
    }
    let tables_with_columns: Vec<_> = candidates.iter().filter(|(_, (_, cells), _)| cells.len() > 1).collect();
    match (&tables_with_columns[..], candidates.last()) {
        ([(_, _, true), ..], _) => {
            Err(format!("two rows have the column name `{}`; remove the one that is not the header", names[0]))
        }
        ([(delimiter, (index, _), _)], _) | ([], Some((delimiter, (index, _), _))) => Ok((*delimiter, *index)),
        ([(first, ..), (second, ..), ..], _) => Err(format!(
            "the separator is ambiguous: the header has the column `{}` with both {:?} and {:?}",
            names[0],
            char::from(*first),
            char::from(*second)
        )),
        ([], None) => {
            let first_rows = tables.iter().flat_map(|rows| rows.iter().take(5).rev());
            let Some((_, cells)) = first_rows.max_by_key(|(_, cells)| cells.len()) else {
                return Err("the file is empty".into());
            };
            let cells: Vec<_> = cells.iter().take(20).map(|cell| quote_excerpt(cell)).collect();
            let encoding_hint =
                if std::str::from_utf8(sample).is_err_and(|error| error.error_len().is_some()) || sample.contains(&0) {
                    "; the file is not UTF-8, so save it as CSV UTF-8"
                } else {
                    "; name the input column with --input-column (`Batch::input_column`)"
                };
            Err(format!(
                "no column is called `{}`, and the header appears to be {}{encoding_hint}",
                names.join("` or `"),
                cells.join(", ")
            ))
        }
    }
}

/// Assigns the columns of `header` to the keys of a row.
fn select_columns(header: &[String], options: &TableOptions) -> Result<Vec<(&'static str, usize)>, String> {
    // A file with its own column names may use `text` and `attachments` for something else.
    let is_foreign = options.input_column.as_ref().is_some_and(|name| !name.eq_ignore_ascii_case("input"));
    let names = [
        ("input", options.input_column.as_deref().or(Some("input"))),
        ("attachments", options.attachment_column.as_deref().or((!is_foreign).then_some("attachments"))),
        ("id", Some("id")),
        ("context", Some("context")),
        ("gold", Some("gold")),
        ("text", options.input_column.is_none().then_some("text")),
        ("finish_reason", (!is_foreign).then_some("finish_reason")),
    ];
    let mut columns = Vec::new();
    for (key, name) in names.into_iter().filter_map(|(key, name)| Some((key, name?))) {
        match find_columns(header, name)[..] {
            [] if key == "attachments" && options.attachment_column.is_some() => {
                return Err(format!("no column is called `{name}`"));
            }
            [] => {}
            [index] => columns.extend(columns.iter().all(|(_, other)| *other != index).then_some((key, index))),
            [first, second, ..] => {
                return Err(format!("columns {} and {} are both called `{name}`; rename one", first + 1, second + 1));
            }
        }
    }
    if options.has_model && columns.iter().all(|(key, _)| !["input", "attachments"].contains(key)) {
        return Err("a column called `text` has stored replies, which need no model; to send it to the model, pass \
                    --input-column text (`Batch::input_column`)"
            .into());
    }
    Ok(columns)
}

/// Returns why `cells` may not be the cells that the author of the row meant.
fn find_row_error(cells: &[&str], column_count: usize) -> Option<String> {
    let is_split = |cell: &&str| cell.starts_with(" \"") && cell.matches('"').count() % 2 == 1;
    if let Some(index) = cells.iter().position(is_split) {
        return Some(format!("cell {} has a space before its opening quote; remove the space", index + 1));
    }
    (cells.len() > column_count).then(|| {
        format!(
            "the row has {} cells and the header has {column_count}; quote a cell that contains the separator",
            cells.len()
        )
    })
}

impl TableReader {
    pub fn open(path: &Path, options: &TableOptions) -> Result<Self, BatchError> {
        let mut sample = Vec::new();
        open_decoded(path)?.take(MAX_HEADER_BYTES).read_to_end(&mut sample).map_err(BatchError::io(path))?;
        let default_names = vec!["input", "text", options.attachment_column.as_deref().unwrap_or("attachments")];
        let names = options.input_column.as_deref().map_or(default_names, |name| vec![name]);
        let (delimiter, header_index) =
            find_header(&sample, &names).map_err(|reason| BatchError::input(path, reason))?;
        let (mut reader, mut record) =
            (make_reader(QuoteValidator::new(open_decoded(path)?, delimiter), delimiter), ByteRecord::new());
        for _ in 0..=header_index {
            reader.read_byte_record(&mut record).map_err(|error| BatchError::input(path, error.to_string()))?;
        }
        let has_lf_terminator = sample.iter().take(reader.position().byte() as usize).next_back() == Some(&b'\n');
        let header = to_names(&record);
        let columns = select_columns(&header, options).map_err(|reason| BatchError::input(path, reason))?;
        Ok(Self { path: path.to_owned(), reader, header, columns, has_lf_terminator, record, json: String::new() })
    }

    /// Reads the next row that is neither empty nor a repetition of the header.
    pub fn next(&mut self) -> Result<Option<Line<'_>>, BatchError> {
        loop {
            let make_error = |reason: String| BatchError::input(&self.path, reason);
            let has_record =
                self.reader.read_byte_record(&mut self.record).map_err(|error| make_error(error.to_string()))?;
            if !has_record {
                return Ok(None);
            }
            // The reader's own line count for a record includes the blank lines before it.
            let line_breaks = memchr::memchr_iter(b'\n', self.record.as_slice()).count() as u64;
            let start_line = self.record.position().map_or(1, csv::Position::line);
            let end_line = self.reader.position().line() - u64::from(self.has_lf_terminator);
            let number = end_line.saturating_sub(line_breaks).max(start_line);
            let Ok(cells) = self.record.iter().map(std::str::from_utf8).collect::<Result<Vec<_>, _>>() else {
                return Err(make_error(format!("line {number} is not UTF-8; save the file as CSV UTF-8")));
            };
            let names = cells.iter().map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
            let cell_count = names.clone().rposition(|name| !name.is_empty()).map_or(0, |index| index + 1);
            if cell_count == 0
                || self.header.len() > 1 && names.take(cell_count).eq(self.header.iter().map(String::as_str))
            {
                continue;
            }
            let mut row = JsonObject::default();
            for &(key, index) in &self.columns {
                let cell = cells.get(index).copied().unwrap_or_default();
                match key {
                    "input" => _ = row.insert_string(key, &cell.trim_matches(' ').replace("\r\n", "\n")),
                    _ if cell.trim().is_empty() => {}
                    "attachments" => {
                        let references =
                            cell.split(['\n', '|']).map(str::trim).filter(|reference| !reference.is_empty());
                        row.insert_serialized(key, &references.collect::<Vec<_>>());
                    }
                    "context" | "gold" if serde_json::from_str::<serde::de::IgnoredAny>(cell).is_ok() => {
                        row.insert_json(key, cell.replace(['\r', '\n'], " "));
                    }
                    _ => _ = row.insert_string(key, if key == "text" { cell } else { cell.trim() }),
                }
            }
            let error = find_row_error(&cells[..cell_count], self.header.len());
            if error.is_some() {
                row.insert_json("cells", format_array(cells.iter().map(|cell| serde_json::Value::from(*cell))));
            }
            self.json = row.finish();
            return Ok(Some(Line {
                number,
                bytes: self.json.as_bytes(),
                is_too_long: false,
                has_newline: true,
                error,
            }));
        }
    }
}

//! Serializes the records of `passed.jsonl` and `failed.jsonl`.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Serialize;

use super::input::Row;
use super::score::Score;
use crate::contract::AnyContract;
use crate::diagnostics::quoting::escape_controls;
use crate::diagnostics::{Category, Rejection};
use crate::json::JsonObject;
use crate::model::{ErrorKind, ModelError};
use crate::parse::Finish;
use crate::retry::{Audit, AuditEntry, Confidence, Failure};
use crate::schema::Quote;

/// The result of one row. It is a single line, so a killed process cannot leave a partial result counted.
pub(crate) struct Record {
    pub row: u64,
    pub passed: bool,
    pub line: String,
}

fn start_record(row: &Row<'_>) -> JsonObject {
    let mut object = JsonObject::with_capacity(row.source.len() + 64);
    object.insert_string("id", &row.id);
    object
}

fn insert_quotes(object: &mut JsonObject, quotes: &[Quote]) {
    if !quotes.is_empty() {
        object.insert_serialized("quotes", &quotes);
    }
}

/// Creates the records of one batch.
#[derive(Clone, Copy)]
pub(crate) struct Recorder {
    /// Whether failure records include the reply and the input.
    pub keeps_text: bool,
}

impl Recorder {
    /// Returns the record of an invalid row or a stored reply, or `None` if the row requires a model call.
    pub fn record_without_model(self, contract: &AnyContract, row: &Row<'_>) -> Option<Record> {
        if let Some(error) = &row.error {
            return Some(self.record_unprocessed(row, Category::InvalidInput, error));
        }
        let text = row.text.as_deref()?;
        let check = AssertUnwindSafe(|| self.check_stored_reply(contract, row, text));
        Some(catch_unwind(check).unwrap_or_else(|_| self.record_panic(row)))
    }

    /// Omits the panic message, which may contain a secret; only the panic hook reports it.
    pub fn record_panic(self, row: &Row<'_>) -> Record {
        self.record_unprocessed(
            row,
            Category::InvalidInput,
            "a check, conversion or model function panicked on this row",
        )
    }

    fn check_stored_reply(self, contract: &AnyContract, row: &Row<'_>, text: &str) -> Record {
        let finish = row.finish_reason.as_deref().map(Finish::from_provider).unwrap_or_default();
        match contract.bind(row.context).map(|bound| bound.parse_stored(text, &finish, row.input.as_deref())) {
            Err(message) => self.record_unprocessed(row, Category::InvalidInput, &message),
            Ok(Err(rejection)) => self.record_rejection(row, &rejection),
            Ok(Ok(accepted)) => {
                let mut object = start_record(row);
                object.insert_json("value", &accepted.value);
                insert_quotes(&mut object, &accepted.quotes);
                if !accepted.repairs.is_empty() {
                    object.insert_serialized("repairs", &AuditEntry::from_repairs(&accepted.repairs));
                }
                if !accepted.warnings.is_empty() {
                    object.insert_serialized("warnings", &AuditEntry::from_issues(&accepted.warnings));
                }
                self.finish_record(&mut object, row, Some(&accepted.value))
            }
        }
    }

    pub fn record_success(
        self,
        row: &Row<'_>,
        value: &str,
        quotes: &[Quote],
        confidence: Option<&Confidence>,
        audit: &Audit,
    ) -> Record {
        let mut object = start_record(row);
        object.insert_json("value", value);
        insert_quotes(&mut object, quotes);
        if let Some(confidence) = confidence {
            object.insert_serialized("confidence", confidence);
        }
        object.insert_serialized("audit", audit);
        self.finish_record(&mut object, row, Some(value))
    }

    pub fn record_rejection(self, row: &Row<'_>, rejection: &Rejection) -> Record {
        let mut object = self.start_failure_record(row, rejection.category(), &rejection.issues(), row.text.as_deref());
        self.finish_record(&mut object, row, None)
    }

    pub fn record_failure(self, row: &Row<'_>, failure: &Failure) -> Record {
        let issues = failure.rejection().map(Rejection::issues).unwrap_or_default();
        let mut object = self.start_failure_record(row, failure.category(), &issues, failure.last_reply());
        let provider_message =
            failure.model_error().and_then(|error| error.provider_message()).filter(|_| self.keeps_text);
        let mut error = provider_message.map_or_else(|| failure.to_string(), |message| format!("{failure}: {message}"));
        if let Some(ErrorKind::Unauthorized | ErrorKind::QuotaExceeded | ErrorKind::NotFound) =
            failure.model_error().map(ModelError::kind)
        {
            error.push_str("; the provider accepts other inputs, so the error is specific to this row");
        }
        object.insert_string("error", &error);
        object.insert_serialized("audit", failure.audit());
        self.finish_record(&mut object, row, None)
    }

    /// Creates the failure record of a row that was not processed, with `message` as its error.
    pub fn record_unprocessed(self, row: &Row<'_>, category: Category, message: &str) -> Record {
        let mut object = self.start_failure_record(row, category, &[(); 0], Some(&row.source));
        object.insert_string("error", &format!("line {}: {message}", row.line_number));
        object.insert_serialized("line", &row.line_number);
        self.finish_record(&mut object, row, None)
    }

    /// `value` is the JSON of the accepted value, or `None` if the row failed.
    fn finish_record(self, object: &mut JsonObject, row: &Row<'_>, value: Option<&str>) -> Record {
        if let Some(gold) = row.gold {
            let score = Score::compute(gold, value);
            object.insert_serialized("score", &if self.keeps_text { score } else { score.hide_paths() });
        }
        let line = object.insert_json("row", row.number).finish();
        let escaped = if let Cow::Owned(escaped) = escape_controls(&line) { Some(escaped) } else { None };
        Record { row: row.number, passed: value.is_some(), line: escaped.unwrap_or(line) }
    }

    fn start_failure_record(
        self,
        row: &Row<'_>,
        category: Category,
        issues: &impl Serialize,
        raw: Option<&str>,
    ) -> JsonObject {
        let mut object = start_record(row);
        object.insert_serialized("category", &category);
        object.insert_serialized("issues", issues);
        if self.keeps_text {
            object.insert_serialized("raw", &raw);
            object.insert_serialized("input", &row.input);
            if let Some(context) = row.context.filter(|_| row.error.is_none()) {
                object.insert_json("context", context.replace(['\t', '\r'], " "));
            }
            if !row.attachments.is_empty() {
                object.insert_serialized("attachments", &row.attachments);
            }
            if let Some(reason) = &row.finish_reason {
                object.insert_string("finish_reason", reason);
            }
        }
        object
    }
}

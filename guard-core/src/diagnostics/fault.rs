//! The error type of business checks.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;

use super::category::Code;
use super::description::Description;
use super::issue::Issue;
use super::path::{Path, Segment};
use super::quoting::quote;
use super::redaction::Redaction;
use super::wording::Phrase;

/// The error that a business check returns for an invalid value.
///
/// The message is sent to the model and logged. In a contract with a `sensitive` field, each part of the
/// checked value that the message quotes in full is redacted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    code: Code,
    message: String,
    path: Path,
    source: Option<FaultSource>,
}

/// The error behind [`Fault::error`]. It does not affect equality, since the fault has its message.
#[derive(Clone, Debug)]
struct FaultSource(Arc<dyn Error + Send + Sync>);

impl PartialEq for FaultSource {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for FaultSource {}

impl Fault {
    /// Creates a retryable fault. `message` should tell the model how to correct the value.
    pub fn retry(message: impl Into<String>) -> Self {
        Self { code: Code::Check, message: message.into(), path: Path::default(), source: None }
    }

    /// Creates a non-retryable fault, such as a missing permission. It ends the retry loop.
    pub fn stop(message: impl Into<String>) -> Self {
        Self { code: Code::Stop, ..Self::retry(message) }
    }

    /// Reports that the check itself failed, as on a database timeout, so the value is neither valid nor invalid. The
    /// request fails with [`Category::CheckError`](crate::Category::CheckError), and no model sees `error`.
    pub fn error(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let source = FaultSource(error.into().into());
        let message = source.0.to_string();
        Self { code: Code::CheckError, source: Some(source), ..Self::retry(message) }
    }

    pub(crate) fn get_message(&self) -> &str {
        &self.message
    }

    pub(crate) fn get_source(&self) -> Option<Arc<dyn Error + Send + Sync>> {
        self.source.as_ref().map(|source| source.0.clone())
    }

    /// Sets the path, such as `lines[2].amount`, in serialized names and relative to the checked value.
    #[must_use]
    pub fn at(mut self, path: impl AsRef<str>) -> Self {
        self.path = Path::parse_dotted(path.as_ref());
        self
    }

    pub(crate) fn missing_context() -> Self {
        Self { code: Code::MissingContext, ..Self::retry("") }
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.code != Code::Check
    }

    /// Redacts each of `secrets` in the message and, for a sensitive contract, reply text in the path.
    pub(crate) fn redact(mut self, secrets: &[String], redaction: &Redaction) -> Self {
        for secret in secrets {
            let is_number = secret.parse::<f64>().is_ok();
            for spelling in
                (is_number || secret.len() <= self.message.len()).then(|| list_spellings(secret)).into_iter().flatten()
            {
                self.message = self.message.replace(&spelling, "***");
            }
        }
        let is_secret_index =
            |digits: String| digits.len() > 2 && secrets.iter().any(|secret| secret.contains(&digits));
        self.path = self.path.map_segments(|segment| match segment {
            Segment::Undeclared(name) => {
                redaction.declared_names.get(&**name).map_or(segment.clone(), |name| Segment::Field(name.clone()))
            }
            Segment::Index(index) if is_secret_index(index.to_string()) => Segment::Hidden,
            _ => segment.clone(),
        });
        if redaction.is_sensitive {
            self.path = self.path.to_redacted();
        }
        self
    }

    pub(crate) fn into_issue(self, span: Range<usize>) -> Issue {
        let expected = match self.code {
            Code::MissingContext => Phrase::NeedsContext.into(),
            _ if self.message.is_empty() => Phrase::CheckFailed.into(),
            _ => Description::from_message(&self.message),
        };
        Issue { path: self.path, ..Issue::new(self.code, span, expected) }
    }
}

/// The return types of a check: `Result<(), Fault>`, `Vec<Fault>`, `Option<Fault>`, or a `Result` whose
/// error is a `Vec<Fault>` or a string (converted with [`Fault::retry`]).
#[diagnostic::on_unimplemented(
    message = "a check cannot return `{Self}`",
    note = "return `Result<(), llm_output::Fault>` or `Vec<llm_output::Fault>`"
)]
pub trait IntoFaults {
    /// Converts the result into a list of faults, which is empty if the check passed.
    fn into_faults(self) -> Vec<Fault>;
}

impl IntoFaults for Vec<Fault> {
    fn into_faults(self) -> Vec<Fault> {
        self
    }
}

impl IntoFaults for Option<Fault> {
    fn into_faults(self) -> Vec<Fault> {
        self.into_iter().collect()
    }
}

impl IntoFaults for Result<(), Fault> {
    fn into_faults(self) -> Vec<Fault> {
        self.err().into_faults()
    }
}

impl IntoFaults for Result<(), Vec<Fault>> {
    fn into_faults(self) -> Vec<Fault> {
        match self {
            // An `Err` is a failure even if its list is empty.
            Err(faults) if faults.is_empty() => vec![Fault::retry("")],
            other => other.err().unwrap_or_default(),
        }
    }
}

impl IntoFaults for Result<(), String> {
    fn into_faults(self) -> Vec<Fault> {
        self.map_err(Fault::retry).into_faults()
    }
}

impl IntoFaults for Result<(), &str> {
    fn into_faults(self) -> Vec<Fault> {
        self.map_err(Fault::retry).into_faults()
    }
}

/// The ways in which `Display`, `Debug` and JSON write `secret`, without quotes and longest first.
fn list_spellings(secret: &str) -> Vec<String> {
    let strip_quotes = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let mut spellings = vec![
        secret.to_owned(),
        secret.escape_debug().to_string(),
        strip_quotes(format!("{secret:?}")),
        strip_quotes(quote(secret)),
    ];
    if let Ok(number) = secret.parse::<f64>() {
        spellings.extend([number.to_string(), format!("{number:?}")].into_iter().filter(|spelling| spelling.len() > 2));
    }
    spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    spellings
}

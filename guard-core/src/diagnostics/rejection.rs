//! The error returned for an invalid reply.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::category::{Category, Code};
use super::collector::Findings;
use super::feedback::Feedback;
use super::issue::Issue;
use super::repair::Repairs;
use super::wording::Wording;

/// The error for a rejected reply. Safe to log: it never includes the full reply or a sensitive value.
///
/// `Display` is for the developer, and [`feedback`](Self::feedback) is for the model.
#[derive(Clone)]
pub struct Rejection(Box<Details>);

#[derive(Clone)]
struct Details {
    findings: Findings,
    wording: Wording,
    lenient_hint: Option<Arc<LazyHint>>,
}

/// A cached result, and the function that computes it from the issues.
struct LazyHint<F: ?Sized = dyn Fn(&[Issue]) -> bool + Send + Sync>(OnceLock<bool>, F);

impl Rejection {
    pub(crate) fn new(findings: Findings, wording: Wording) -> Self {
        Self(Box::new(Details { findings, wording, lenient_hint: None }))
    }

    pub(crate) fn from_issues(issues: Vec<Issue>, wording: Wording) -> Self {
        Self::new(Findings { issues, ..Findings::default() }, wording)
    }

    pub(crate) fn set_lenient_hint(&mut self, would_accept: impl Fn(&[Issue]) -> bool + Send + Sync + 'static) {
        self.0.lenient_hint = Some(Arc::new(LazyHint(OnceLock::new(), would_accept)));
    }

    /// The highest-priority category among the issues.
    pub fn category(&self) -> Category {
        self.issues().iter().map(|issue| issue.code.category()).min().unwrap_or(Category::SchemaMismatch)
    }

    /// All issues found in the reply.
    pub fn issues(&self) -> &[Issue] {
        &self.0.findings.issues
    }

    /// Whether parsing stopped at the issue limit, in which case the reply may have more issues.
    pub fn reached_issue_limit(&self) -> bool {
        self.0.findings.reached_issue_limit
    }

    /// The violations of `warn(..)` rules.
    pub fn warnings(&self) -> &[Issue] {
        &self.0.findings.warnings
    }

    /// The repairs applied before the reply was rejected.
    pub fn repairs(&self) -> &Repairs {
        &self.0.findings.repairs
    }

    /// The feedback to send to the model on a retry.
    pub fn feedback(&self) -> Feedback<'_> {
        Feedback { issues: self.issues(), is_complete: !self.reached_issue_limit(), wording: self.0.wording.clone() }
    }

    /// Whether a retry cannot succeed: a check returned `Fault::stop` or `Fault::error`, the provider blocked the reply,
    /// or a required context is missing.
    pub fn is_final(&self) -> bool {
        self.issues()
            .iter()
            .any(|issue| matches!(issue.code, Code::Stop | Code::CheckError | Code::Refused | Code::MissingContext))
    }

    /// Whether [`Contract::lenient`](crate::Contract::lenient) would have accepted this reply. The first call
    /// parses the reply again. It runs only the business checks that have not run yet.
    pub fn lenient_would_accept(&self) -> bool {
        self.0.lenient_hint.as_ref().is_some_and(|hint| *hint.0.get_or_init(|| (hint.1)(self.issues())))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_DISPLAYED_ISSUES: usize = 10;
        write!(f, "{}", self.category())?;
        for (index, issue) in self.issues().iter().take(MAX_DISPLAYED_ISSUES).enumerate() {
            write!(f, "{} {issue}", if index == 0 { ':' } else { ';' })?;
        }
        if self.issues().len() > MAX_DISPLAYED_ISSUES {
            write!(f, "; and {} more", self.issues().len() - MAX_DISPLAYED_ISSUES)?;
        }
        if self.reached_issue_limit() {
            write!(f, " (stopped at the limit of {} issues)", self.issues().len())?;
        }
        if self.lenient_would_accept() {
            f.write_str(" (lenient mode would accept this reply)")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejection")
            .field("category", &self.category())
            .field("issues", &self.issues())
            .field("lenient_would_accept", &self.lenient_would_accept())
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Rejection {}

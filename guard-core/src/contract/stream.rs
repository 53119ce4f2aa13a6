//! Validates a streamed reply incrementally, and detects when the request should be cancelled.

use std::fmt;
use std::sync::OnceLock;

use super::typed::{Accepted, Contract, LlmOutput};
use crate::codec::kind::Supplied;
use crate::diagnostics::{Code, Description, Issue, Phrase, Rejection};
use crate::parse::{Finish, ParseContext};
use crate::stream::{Event, EventLog, Scanner, Trigger};

/// A text that may have an issue is validated again whenever it has grown by a quarter, so the total work is linear.
const GROWTH_DIVISOR: usize = 4;
const MIN_GROWTH_BYTES: usize = 24;
/// The stream is aborted at this issue count, because more issues would not improve the feedback.
const MAX_ISSUE_COUNT: usize = 10;

/// An event of a [`ReplyStream`].
pub type StreamEvent<T> = Event<T, Result<Accepted<T>, Rejection>>;

/// The progress of a streamed reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamProgress {
    /// The number of bytes received.
    pub bytes: usize,
    /// The number of issues that no continuation can resolve.
    pub issue_count: usize,
}

/// A reply that arrives in chunks. Created by [`Contract::stream`].
///
/// ```
/// use llm_output::{Finish, LlmOutput};
/// # #[derive(Debug, LlmOutput)]
/// # struct Rating {
/// #     #[llm(range(min = 1, max = 5))]
/// #     stars: u8,
/// # }
///
/// let mut stream = Rating::contract().stream();
/// for chunk in [r#"{"sta"#, r#"rs": 4}"#] {
///     stream.push(chunk)?; // On an error, cancel the request.
/// }
/// assert_eq!(stream.finish(&Finish::Stop)?.value.stars, 4);
/// # Ok::<(), llm_output::Rejection>(())
/// ```
pub struct ReplyStream<'c, T> {
    contract: Contract<'c, T>,
    text: String,
    /// The bytes after `text`: those since the last scan, or an incomplete UTF-8 sequence.
    pending_bytes: Vec<u8>,
    /// `text` with the pending bytes, once `text()` has needed it. From then on, every chunk is scanned.
    joined_text: OnceLock<String>,
    scanner: Scanner,
    /// Below `next_scan_length`, a chunk without a byte of `trigger` is only appended.
    trigger: Trigger,
    next_scan_length: usize,
    next_validation_length: usize,
    /// The length of the text at the last scan, and of the whitespace that ended it.
    scanned_length: usize,
    trailing_whitespace_length: usize,
    issue_count: usize,
    abort_reason: Option<Rejection>,
    /// A valid value has been followed by a run of whitespace, so the rest of the stream is not needed.
    pub(crate) is_complete: bool,
}

impl<T> fmt::Debug for ReplyStream<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplyStream")
            .field("bytes", &self.text.len())
            .field("abort_reason", &self.abort_reason)
            .finish_non_exhaustive()
    }
}

impl<'c, T: LlmOutput, S: Supplied> Contract<'c, T, S> {
    /// Creates a parser for a reply that arrives in chunks.
    pub fn stream(&self) -> ReplyStream<'c, T> {
        ReplyStream {
            contract: self.to_ready(),
            text: String::new(),
            pending_bytes: Vec::new(),
            scanner: Scanner::new(self.settings.get_root_part::<T>()),
            joined_text: OnceLock::new(),
            trigger: Trigger::ANY,
            next_scan_length: 0,
            next_validation_length: MIN_GROWTH_BYTES,
            scanned_length: 0,
            trailing_whitespace_length: 0,
            issue_count: 0,
            abort_reason: None,
            is_complete: false,
        }
    }
}

impl<T: LlmOutput> Contract<'_, T> {
    /// Whether `text` is a strictly valid value followed by more whitespace than a stream allows. A constrained model
    /// can write whitespace until its token limit.
    pub(crate) fn is_complete_before_whitespace(&self, text: &str) -> bool {
        let value_text = text.trim_ascii_end();
        text.len() - value_text.len() > self.settings.limits.stream_whitespace
            && self.clone().strict().is_valid_without_checks(value_text)
    }
}

impl<T: LlmOutput> ReplyStream<'_, T> {
    /// Records item and partial events, for [`events`](Self::events).
    #[must_use]
    pub fn with_events(self) -> Self {
        self.with_log(EventLog::new(true))
    }

    /// Like [`with_events`](Self::with_events), without partial events.
    #[must_use]
    pub fn with_item_events(self) -> Self {
        self.with_log(EventLog::new(false))
    }

    pub(crate) fn with_log(mut self, log: EventLog) -> Self {
        // A scan from the start records the events of any earlier chunks.
        (self.scanner, self.next_scan_length) = (Scanner::new(self.contract.settings.get_root_part::<T>()), 0);
        self.scanner.log = Some(log);
        self
    }

    /// Removes and returns the events of the chunks so far.
    #[inline]
    pub fn events(&mut self) -> impl Iterator<Item = StreamEvent<T>> {
        let log = &mut self.scanner.log;
        std::iter::from_fn(|| log.as_mut()?.updates.pop_front().map(Event::from_update))
    }

    pub(crate) fn get_log(&mut self) -> Option<&mut EventLog> {
        self.scanner.log.as_mut()
    }

    /// Appends a chunk of UTF-8, which may end inside a character.
    ///
    /// # Errors
    /// Returns a [`Rejection`] if no continuation can be valid and the remaining text is not useful; the caller should
    /// cancel the request. A few invalid values do not abort the stream, because the rest of the reply may reveal more
    /// issues or be reusable.
    #[inline]
    pub fn push(&mut self, chunk: impl AsRef<[u8]>) -> Result<StreamProgress, Rejection> {
        let is_triggered = self.trigger.append_chunk(chunk.as_ref(), &mut self.pending_bytes);
        let bytes = self.text.len() + self.pending_bytes.len();
        if is_triggered || bytes >= self.next_scan_length || self.joined_text.get().is_some() {
            self.scan_pending_bytes()?;
        }
        Ok(StreamProgress { bytes, issue_count: self.issue_count })
    }

    /// Returns the text received so far.
    pub fn text(&self) -> &str {
        match self.get_valid_pending_text() {
            "" => &self.text,
            pending_text => self.joined_text.get_or_init(|| [&*self.text, pending_text].concat()),
        }
    }

    fn get_valid_pending_text(&self) -> &str {
        self.pending_bytes.utf8_chunks().next().filter(|_| self.abort_reason.is_none()).map_or("", |part| part.valid())
    }

    /// Parses the complete reply. `finish` is the finish reason from the provider's last event.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with every issue of the reply. An interrupted stream has the reason [`Finish::Unknown`],
    /// and is rejected even if its text parses.
    pub fn finish(mut self, finish: &Finish) -> Result<Accepted<T>, Rejection> {
        self.parse_text(finish)
    }

    /// Like [`finish`](Self::finish), but returns the remaining events, the last of which has the result.
    pub fn finish_events(mut self, finish: &Finish) -> impl Iterator<Item = StreamEvent<T>> + use<T> {
        let (result, mut log) = (self.parse_text(finish), self.scanner.log.take());
        if let Some((accepted, log)) = result.as_ref().ok().zip(log.as_mut()) {
            log.reconcile_items(
                &accepted.value,
                &accepted.repairs,
                &self.contract.settings.get_schema_cache().document,
            );
        }
        let updates = log.map(|log| log.updates).unwrap_or_default();
        updates.into_iter().map(Event::from_update).chain([Event::Done(Box::new(result))])
    }

    fn parse_text(&mut self, finish: &Finish) -> Result<Accepted<T>, Rejection> {
        self.finish_scan();
        let is_interrupted = *finish == Finish::Unknown || !self.pending_bytes.is_empty();
        self.abort_reason.clone().map_or_else(
            || self.contract.parse_with(&self.text, if is_interrupted { &Finish::Length } else { finish }),
            Err,
        )
    }

    pub(crate) fn into_parts(mut self) -> (String, Option<Rejection>, Option<EventLog>) {
        self.finish_scan();
        (self.text, self.abort_reason, self.scanner.log)
    }

    fn make_rejection(&self, code: Code, expected: Description) -> Rejection {
        Rejection::from_issues(
            vec![Issue::new(code, self.text.len()..self.text.len(), expected)],
            self.contract.settings.wording.clone(),
        )
    }

    fn scan_pending_bytes(&mut self) -> Result<(), Rejection> {
        self.flush_pending_bytes();
        if self.abort_reason.is_none() {
            self.abort_reason = self.check_whitespace().or_else(|| self.scan_text());
        }
        let (limits, length) = (self.contract.settings.limits, self.text.len());
        let (trigger, probe_length) = self.scanner.get_next_scan();
        self.trigger = trigger;
        self.next_scan_length = match self.abort_reason {
            None => (probe_length.min(limits.bytes))
                .min(length.saturating_add(limits.stream_whitespace.saturating_sub(self.trailing_whitespace_length)))
                .min(if self.scanner.may_have_issue() { self.next_validation_length } else { usize::MAX }),
            Some(_) => 0,
        };
        self.abort_reason.clone().map_or(Ok(()), Err)
    }

    /// Moves the pending bytes to `text`, apart from an incomplete character. An aborted stream discards them.
    fn flush_pending_bytes(&mut self) {
        let (valid_length, is_invalid) = match std::str::from_utf8(&self.pending_bytes) {
            _ if self.abort_reason.is_some() => (self.pending_bytes.len(), false),
            Ok(text) => {
                self.text.push_str(text);
                return self.pending_bytes.clear();
            }
            Err(error) => {
                self.text.extend(self.pending_bytes.utf8_chunks().next().map(|part| part.valid()));
                (error.valid_up_to(), error.error_len().is_some())
            }
        };
        self.pending_bytes.drain(..valid_length);
        if is_invalid {
            self.abort_reason = Some(self.make_rejection(Code::Syntax, Description::verbatim("UTF-8")));
        }
    }

    fn check_whitespace(&mut self) -> Option<Rejection> {
        let limit = self.contract.settings.limits.stream_whitespace;
        let new_bytes = &self.text.as_bytes()[std::mem::replace(&mut self.scanned_length, self.text.len())..];
        let whitespace_length = new_bytes.len() - new_bytes.trim_ascii_end().len();
        self.trailing_whitespace_length = if whitespace_length == new_bytes.len() {
            self.trailing_whitespace_length + whitespace_length
        } else {
            whitespace_length
        };
        // Whitespace after a complete answer is allowed, so the check runs only when the limit is first exceeded.
        let has_crossed_limit =
            self.trailing_whitespace_length > limit && self.trailing_whitespace_length - whitespace_length <= limit;
        self.is_complete = has_crossed_limit && self.contract.is_complete_before_whitespace(&self.text);
        let is_incomplete =
            || !self.text.trim_end().ends_with(['}', ']', '`']) || !self.contract.is_valid_without_checks(&self.text);
        (has_crossed_limit && !self.is_complete && is_incomplete())
            .then(|| self.make_rejection(Code::Syntax, Description::with_argument(Phrase::MaxSpace, limit.to_string())))
    }

    #[inline]
    fn advance_scanner(&mut self, is_final: bool) {
        let context = ParseContext { issues_only: true, ..ParseContext::new(&self.contract.settings, &self.text) };
        self.scanner.advance(&context, is_final);
    }

    /// Records the events of the text that no scan has reached.
    fn finish_scan(&mut self) {
        self.flush_pending_bytes();
        if self.scanner.log.is_some()
            && self.abort_reason.is_none()
            && self.text.len() <= self.contract.settings.limits.bytes
        {
            self.advance_scanner(true);
        }
    }

    /// Advances the scanner. If it has found an anomaly, validates the whole text, which gives the issues.
    fn scan_text(&mut self) -> Option<Rejection> {
        let length = self.text.len();
        if length <= self.contract.settings.limits.bytes {
            self.advance_scanner(false);
            if !self.scanner.may_have_issue() || length < self.next_validation_length {
                return None;
            }
        }
        self.next_validation_length = length + (length / GROWTH_DIVISOR).max(MIN_GROWTH_BYTES);
        let rejection = self.contract.find_prefix_issues(&self.text)?;
        self.issue_count = rejection.issues().len();
        let is_fatal = |issue: &Issue| match issue.code {
            Code::Syntax | Code::Wrapper | Code::TooLarge | Code::Version => true,
            Code::Length | Code::Type => issue.span.end == length,
            _ => false,
        };
        (self.issue_count >= MAX_ISSUE_COUNT || rejection.issues().iter().any(is_fatal)).then_some(rejection)
    }
}

//! `Batch`: configuration and scheduling of a local run.

use std::fmt;
use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use super::attachments::AttachmentRoot;
use super::config::{ExecutorConfig, define_config_setters};
use super::error::BatchError;
use super::executor::{AttemptResult, RowExecutor, RowProgress};
use super::input::{Input, Row};
use super::output_directory::{OutputDirectory, RunDescription, Summary};
use super::provenance::Provenance;
use super::record::{Record, Recorder};
use super::report::Report;
use super::stored_rows::{CheckedRow, RowChecker};
use super::table::TableOptions;
use crate::contract::AnyContract;
use crate::diagnostics::Category;
use crate::model::ModelInfo;

const OUTAGE_RETRY_DELAY: Duration = Duration::from_secs(1);
/// Multiplier of `max_outage` for 429 responses, since a rate limit window is often a minute long.
const RATE_LIMIT_TIMEOUT_FACTOR: u32 = 10;

/// A batch on one machine. Running it again on the same output directory resumes it.
///
/// ```no_run
/// use llm_output::LlmOutput;
/// use llm_output::batch::Batch;
/// # #[derive(Debug, LlmOutput)]
/// # struct Rating {
/// #     #[llm(range(min = 1, max = 5))]
/// #     stars: u8,
/// # }
///
/// // Rows with a `text` are stored replies, and need no model.
/// let summary = Batch::new(Rating::contract().lenient()).run("replies.jsonl", "out")?;
/// println!("{} passed, {} failed", summary.passed, summary.failed);
/// # Ok::<(), llm_output::batch::BatchError>(())
/// ```
#[must_use]
pub struct Batch {
    pub(crate) contract: AnyContract,
    config: ExecutorConfig,
    pub(crate) retry_failed: bool,
    input_column: Option<String>,
    attachment_column: Option<String>,
    attachment_root: Option<PathBuf>,
    cost_budget: Option<f64>,
    keep_sensitive: bool,
    allow_mixed: bool,
    max_outage: Duration,
    on_progress: Box<dyn Fn(Summary) + Send + Sync>,
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("contract", &self.contract)
            .field("concurrency", &self.config.concurrency)
            .finish_non_exhaustive()
    }
}

impl Batch {
    /// Creates a batch for a contract, such as `Ticket::contract().lenient()`.
    pub fn new(contract: impl Into<AnyContract>) -> Self {
        let (max_outage, on_progress) = (Duration::from_secs(30), Box::new(|_| ()));
        Self {
            contract: contract.into(),
            config: ExecutorConfig::default(),
            retry_failed: false,
            input_column: None,
            attachment_column: None,
            attachment_root: None,
            cost_budget: None,
            keep_sensitive: false,
            allow_mixed: false,
            max_outage,
            on_progress,
        }
    }

    define_config_setters!();

    /// Reads the input as CSV or TSV, and sends the column `name` to the model. Default: `input`.
    pub fn input_column(mut self, name: impl Into<String>) -> Self {
        self.input_column = Some(name.into());
        self
    }

    /// Reads the input as CSV or TSV, and attaches the paths and URLs of the column `name`, which `|` or line breaks
    /// separate. Default: `attachments`, unless an [`input_column`](Self::input_column) is set.
    pub fn attachment_column(mut self, name: impl Into<String>) -> Self {
        self.attachment_column = Some(name.into());
        self
    }

    /// Sets the directory that attachment paths are relative to, and cannot leave. Default: that of the input.
    pub fn attachment_root(mut self, directory: impl Into<PathBuf>) -> Self {
        self.attachment_root = Some(directory.into());
        self
    }

    /// Starts no more rows once the cost of the output directory, earlier runs included, has reached `budget`. Started
    /// rows finish. Each model needs [`Prices`](crate::Prices).
    pub fn cost_budget(mut self, budget: f64) -> Self {
        self.cost_budget = Some(budget.max(0.0));
        self
    }

    /// Sets a system message that precedes the contract's prompt for every row.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.contract.instructions = Some(text.into().into());
        self
    }

    /// Runs the rows of `failed.jsonl` again. Each keeps its line until it has a new result.
    pub fn retry_failed(mut self, retry: bool) -> Self {
        self.retry_failed = retry;
        self
    }

    /// Allows resuming a directory with results from another model, prompt or context. Default: false.
    pub fn allow_mixed(mut self, allow: bool) -> Self {
        self.allow_mixed = allow;
        self
    }

    /// Keeps the reply and the input in failure records even if the contract has sensitive fields.
    pub fn keep_sensitive(mut self, keep: bool) -> Self {
        self.keep_sensitive = keep;
        self
    }

    /// Sets the maximum outage duration before the run aborts. Default: 30 s. A rate limit that admits
    /// no calls aborts it after ten times this duration.
    pub fn max_outage(mut self, timeout: Duration) -> Self {
        self.max_outage = timeout;
        self
    }

    /// Calls `callback` at the start and after each row.
    pub fn on_progress(mut self, callback: impl Fn(Summary) + Send + Sync + 'static) -> Self {
        self.on_progress = Box::new(callback);
        self
    }

    /// Runs the rows of `input` that have no result in `output_directory`.
    ///
    /// # Errors
    /// The run was aborted. Finished rows remain in `output_directory`.
    pub fn run(&self, input: impl AsRef<Path>, output_directory: impl AsRef<Path>) -> Result<Summary, BatchError> {
        block_on(self.run_async(input.as_ref(), output_directory.as_ref()))
    }

    /// Async version of [`run`](Self::run) for tokio. It performs blocking file I/O on the calling task.
    ///
    /// # Errors
    /// The run was aborted. Finished rows remain in `output_directory`.
    pub async fn run_async(
        &self,
        input: impl AsRef<Path>,
        output_directory: impl AsRef<Path>,
    ) -> Result<Summary, BatchError> {
        let run = RunState {
            executor: RowExecutor::new(&self.config)?,
            sleeping_count: AtomicUsize::new(0),
            attachment_root: self.get_attachment_root(input.as_ref()),
        };
        if let Some(model) =
            self.config.list_models().into_iter().find(|model| self.cost_budget.is_some() && model.prices.is_none())
        {
            return Err(BatchError::MissingPrices(model.label()));
        }
        let (mut input, mut directory) = self.open(input.as_ref(), output_directory.as_ref())?;
        let earlier_report = self.cost_budget.map(|_| Report::read(&output_directory)).transpose()?;
        let earlier_cost = earlier_report.and_then(|report| report.cost).unwrap_or_default();
        let find_budget_error = || {
            let cost = earlier_cost + run.executor.get_cost();
            self.cost_budget.filter(|budget| cost >= *budget).map(|budget| BatchError::CostBudget { cost, budget })
        };
        let (mut in_flight, mut stop_error, mut has_more) = (FuturesUnordered::new(), None, true);
        // Other rows replace those that sleep for a `Retry-After`, unless the rows are to run one at a time.
        let max_replaced_count = (self.config.concurrency - 1).saturating_mul(16);
        let has_capacity = |row_count: usize| {
            row_count.saturating_sub(run.sleeping_count.load(Relaxed).min(max_replaced_count)) < self.config.concurrency
        };
        // Waiting for a worker would delay the calls in flight.
        let thread_count = if self.config.model.is_none() { self.config.concurrency } else { 1 };
        let mut checker = RowChecker::new(&self.contract, self.recorder(), input.row_count, thread_count);
        self.report_progress(&directory);
        while has_more && stop_error.is_none() || !in_flight.is_empty() {
            let (row_count, reads_input) = (in_flight.len(), has_more && stop_error.is_none());
            let finished = poll_fn(|context| match in_flight.poll_next_unpin(context) {
                Poll::Pending if reads_input && has_capacity(row_count) => Poll::Ready(None),
                poll => poll,
            });
            let result = match finished.await {
                // Flush immediately, so that a crash does not repeat a billed call.
                Some(Ok(Some(record))) => {
                    Ok(self.write_record(&mut directory, &record).and_then(|()| directory.flush())?)
                }
                Some(result) => result.map(drop),
                None => match checker.check_next_row(&mut input, |row_number| directory.is_done(row_number)) {
                    Ok(Some(CheckedRow::Done)) => Ok(()),
                    Ok(Some(CheckedRow::Finished(record))) => Ok(self.write_record(&mut directory, record)?),
                    Ok(Some(CheckedRow::NeedsModel { source, number, line_number })) => {
                        // The executor goes on, so that no started row loses its billed calls.
                        match find_budget_error() {
                            Some(error) => stop_error = Some(error),
                            None => in_flight.push(self.run_row(&run, source, number, line_number)),
                        }
                        Ok(())
                    }
                    end => {
                        has_more = false;
                        end.map(drop)
                    }
                },
            };
            if let Err(error) = result {
                run.executor.stop();
                stop_error.get_or_insert(error);
            }
        }
        let summary = directory.close()?;
        stop_error.map_or_else(|| input.verify_unchanged(), Err).map(|()| summary)
    }

    fn open_input(&self, input: &Path) -> Result<Input, BatchError> {
        let options = TableOptions {
            input_column: self.input_column.clone(),
            attachment_column: self.attachment_column.clone(),
            has_model: self.config.model.is_some(),
        };
        Input::open(input, &options)
    }

    /// Returns the number of rows whose `gold` the contract accepts. A row without a `gold` is an error.
    #[cfg(feature = "cli")]
    pub(crate) fn count_labelled_rows(&self, input: &Path) -> Result<usize, Box<dyn std::error::Error>> {
        let (mut input, mut row_count) = (self.open_input(input)?, 0);
        while let Some(row) = input.next()? {
            let gold = row.gold.ok_or_else(|| format!("line {}: the row has no `gold`", row.line_number))?;
            let bound = self.contract.bind(row.context);
            let input = row.input.as_deref();
            row_count +=
                usize::from(bound.is_ok_and(|bound| bound.parse_stored(gold, &Default::default(), input).is_ok()));
        }
        Ok(row_count)
    }

    pub(crate) fn open(&self, input: &Path, output_directory: &Path) -> Result<(Input, OutputDirectory), BatchError> {
        let input = self.open_input(input)?;
        let provenance = (!self.allow_mixed).then(|| Provenance {
            models: self.config.list_models().iter().map(ModelInfo::label).collect(),
            prompt_fingerprints: self.contract.get_prompt_fingerprints(),
            min_confidence: self.config.guard.min_confidence,
        });
        let run =
            RunDescription { contract: &self.contract, input: &input, retries_failed: self.retry_failed, provenance };
        OutputDirectory::open(output_directory, Some(&run)).map(|directory| (input, directory))
    }

    pub(crate) fn get_attachment_root(&self, input: &Path) -> AttachmentRoot {
        AttachmentRoot::new(self.attachment_root.as_deref(), input)
    }

    pub(crate) fn recorder(&self) -> Recorder {
        Recorder { keeps_text: self.keep_sensitive || !self.contract.base.is_sensitive() }
    }

    pub(crate) fn report_progress(&self, output_directory: &OutputDirectory) {
        (self.on_progress)(output_directory.summary);
    }

    fn write_record(&self, output_directory: &mut OutputDirectory, record: &Record) -> Result<(), BatchError> {
        output_directory.write_record(record).map(|()| self.report_progress(output_directory))
    }

    /// Returns `None` if another row has stopped the run.
    async fn run_row(
        &self,
        run: &RunState,
        source: String,
        number: u64,
        line_number: u64,
    ) -> Result<Option<Record>, BatchError> {
        let (row, executor) = (Row::parse(&source, number, line_number), &run.executor);
        let attachments = match run.attachment_root.load(&row.attachments) {
            Ok(attachments) => attachments,
            Err(message) => {
                return Ok(Some(self.recorder().record_unprocessed(&row, Category::InvalidInput, &message)));
            }
        };
        let (mut progress, mut outage_start) = (RowProgress { attachments, ..RowProgress::default() }, None);
        let mut limited_since: Option<Instant> = None;
        loop {
            let result = executor.run_attempt(&self.contract, self.recorder(), &row, &mut progress).await?;
            let is_rate_limited = matches!(result, AttemptResult::RateLimited(_));
            limited_since = is_rate_limited.then(|| limited_since.unwrap_or_else(Instant::now));
            let limited_duration = limited_since.map(|since| since.elapsed()).unwrap_or_default();
            let wait = match result {
                AttemptResult::Finished(record) => return Ok(Some(record)),
                AttemptResult::Cancelled => return Ok(None),
                AttemptResult::RateLimited(wait)
                    if self.exceeds_rate_limit_timeout(executor, &progress, wait, limited_duration) =>
                {
                    return self.fail_rate_limited_row(executor, &row, &progress).await.map(Some);
                }
                AttemptResult::Retry(wait) | AttemptResult::RateLimited(wait) => wait,
                AttemptResult::Outage(error) => {
                    let wait = error.retry_after().unwrap_or(OUTAGE_RETRY_DELAY);
                    let is_over_limit =
                        outage_start.get_or_insert_with(Instant::now).elapsed().saturating_add(wait) > self.max_outage;
                    // If the provider answers a probe, the error may be this row's, which its next attempt shows.
                    if is_over_limit && executor.check_provider(&progress).await.is_err() {
                        return Err(BatchError::Outage(error));
                    }
                    if is_over_limit { OUTAGE_RETRY_DELAY } else { wait }
                }
            };
            outage_start = outage_start.filter(|_| !is_rate_limited);
            if !wait.is_zero() {
                run.sleeping_count.fetch_add(is_rate_limited.into(), Relaxed);
                if executor.run_until_stopped(tokio::time::sleep(wait)).await.is_none() {
                    return Ok(None);
                }
                run.sleeping_count.fetch_sub(is_rate_limited.into(), Relaxed);
            }
        }
    }

    fn get_rate_limit_timeout(&self) -> Duration {
        self.max_outage.saturating_mul(RATE_LIMIT_TIMEOUT_FACTOR)
    }

    fn exceeds_rate_limit_timeout(
        &self,
        executor: &RowExecutor,
        progress: &RowProgress,
        wait: Duration,
        row_duration: Duration,
    ) -> bool {
        // Under an ordinary limit, a row can spend that long in the queue between two 429s.
        const MIN_RATE_LIMIT_COUNT: usize = 10;
        let timeout = self.get_rate_limit_timeout();
        executor.get_limited_duration().max(wait) > timeout
            || row_duration > timeout && progress.retry_state.count_trailing_rate_limits() >= MIN_RATE_LIMIT_COUNT
    }

    /// Fails a row that alone gets 429, as one that exceeds a token rate does. Otherwise stops the run.
    async fn fail_rate_limited_row(
        &self,
        executor: &RowExecutor,
        row: &Row<'_>,
        progress: &RowProgress,
    ) -> Result<Record, BatchError> {
        let timeout = self.get_rate_limit_timeout();
        executor.check_provider(progress).await.map_err(BatchError::Outage)?;
        let message =
            format!("the provider rate-limits this row for more than {timeout:?}, and accepts a smaller request");
        Ok(self.recorder().record_unprocessed(row, Category::TransportError, &message))
    }
}

struct RunState {
    executor: RowExecutor,
    attachment_root: AttachmentRoot,
    /// Number of rows that are sleeping for a `Retry-After`.
    sleeping_count: AtomicUsize,
}

/// Runs `future` on a dedicated runtime and thread, so that the caller may be inside another runtime.
pub(crate) fn block_on<T: Send>(future: impl Future<Output = Result<T, BatchError>> + Send) -> Result<T, BatchError> {
    let run = || {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(BatchError::io(Path::new("the async runtime")))?
            .block_on(future)
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

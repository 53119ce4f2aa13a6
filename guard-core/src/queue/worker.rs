//! `Worker`: consumes jobs and publishes their results.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use lapin::message::Delivery;
use lapin::options::BasicAckOptions;

use super::broker::Queue;
use super::connection::{BrokerConnection, PublishOutcome};
use super::job::{self, Job, JobResult, StoredAttachment};
use crate::batch::{
    AnyContract, AttemptResult, BatchError, ExecutorConfig, Record, Recorder, Row, RowExecutor, RowProgress,
    define_config_setters,
};
use crate::contract::Contract;
use crate::diagnostics::Category;

/// A job cannot store the replies of its agreement calls, so a worker waits this long itself between them.
const MAX_AGREEMENT_WAIT: Duration = Duration::from_secs(30);
const MAX_CACHED_SCHEMA_COUNT: usize = 64;

/// Runs the jobs of a [`Queue`], one attempt for each delivery.
#[must_use]
pub struct Worker {
    queue: Queue,
    contracts: Vec<AnyContract>,
    /// The contracts of the schemas that recent jobs carried, by schema text.
    schema_contracts: Mutex<HashMap<String, AnyContract>>,
    config: ExecutorConfig,
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("queue", &self.queue).field("contracts", &self.contracts).finish_non_exhaustive()
    }
}

impl Worker {
    /// Creates a worker with no registered contracts.
    pub fn new(queue: Queue) -> Self {
        Self { queue, contracts: Vec::new(), schema_contracts: Mutex::default(), config: ExecutorConfig::default() }
    }

    /// Registers a contract. A job for an unregistered contract or version fails without a model call,
    /// unless it carries its own schema.
    pub fn contract(mut self, contract: impl Into<AnyContract>) -> Self {
        self.contracts.push(contract.into());
        self
    }

    define_config_setters!();

    /// Processes jobs until the future is dropped, and reconnects after a connection loss.
    ///
    /// # Errors
    /// The API key is invalid, the quota is exceeded, a job requires a model and none is set, or the reconnect
    /// timeout expires. The worker's unacknowledged jobs are requeued.
    pub async fn run(&self) -> Result<Infallible, BatchError> {
        let executor = RowExecutor::new(&self.config)?;
        let mut connection = self.queue.connect().await?;
        let mut first_timeout = None;
        loop {
            let error = self
                .consume_jobs(&connection, &executor)
                .await
                .err()
                .unwrap_or_else(|| BatchError::Broker("the consumer of the job queue was cancelled".into()));
            first_timeout = first_timeout.filter(|_| !connection.has_stored_message());
            // Each new connection repeats the calls whose results were not confirmed, so these retries are bounded too.
            let error = match error {
                BatchError::BrokerTimeout(timeout)
                    if first_timeout.get_or_insert_with(Instant::now).elapsed() + timeout
                        < self.queue.reconnect_timeout =>
                {
                    BatchError::Broker(error.to_string())
                }
                error => error,
            };
            connection = self.queue.reconnect(connection, error).await?;
        }
    }

    async fn consume_jobs(&self, connection: &BrokerConnection, executor: &RowExecutor) -> Result<(), BatchError> {
        let deliveries = connection
            .consume(&self.queue.format_queue_name("jobs"), self.config.concurrency.try_into().unwrap_or(u16::MAX))
            .await?;
        deliveries
            .err_into()
            .try_for_each_concurrent(None, |delivery| self.handle_delivery(connection, executor, delivery))
            .await
    }

    async fn handle_delivery(
        &self,
        connection: &BrokerConnection,
        executor: &RowExecutor,
        delivery: Delivery,
    ) -> Result<(), BatchError> {
        match job::deserialize_message::<Job>(&delivery.data, |job| job.format) {
            Some(job) => self.process_job(connection, executor, job, &delivery.data).await?,
            None => {
                _ = connection
                    .publish(&self.queue.format_queue_name("dead"), &delivery.data, Some("unreadable job"))
                    .await?
            }
        }
        Ok(delivery.ack(BasicAckOptions::default()).await.map(drop)?)
    }

    /// Returns the registered contract of `job`, or else the contract of the schema that it carries.
    fn find_contract(&self, job: &Job) -> Result<AnyContract, String> {
        let is_expected = |contract: &&AnyContract| job.batch.contract == (*contract).into();
        let make_error = || format!("the worker does not have {}", job.batch.contract);
        if let Some(contract) = self.contracts.iter().find(is_expected) {
            return Ok(contract.clone());
        }
        let schema = job.schema.as_ref().ok_or_else(make_error)?;
        let mut cache = self.schema_contracts.lock().unwrap_or_else(PoisonError::into_inner);
        if !cache.contains_key(schema) {
            let contract =
                Contract::from_schema(schema).map_err(|error| format!("the job's schema is invalid: {error}"))?;
            if cache.len() == MAX_CACHED_SCHEMA_COUNT {
                cache.clear();
            }
            cache.insert(schema.clone(), contract.into());
        }
        cache.get(schema).filter(is_expected).cloned().ok_or_else(make_error)
    }

    async fn process_job(
        &self,
        connection: &BrokerConnection,
        executor: &RowExecutor,
        mut job: Job,
        body: &[u8],
    ) -> Result<(), BatchError> {
        let recorder = Recorder { keeps_text: job.keeps_text };
        let mut progress = RowProgress {
            retry_state: std::mem::take(&mut job.progress).into(),
            outage_count: job.outages,
            ..RowProgress::default()
        };
        let row = Row::parse(&job.source, job.row, job.line);
        let attempt = async {
            let fail = |category, message: String| {
                Ok(AttemptResult::Finished(recorder.record_unprocessed(&row, category, &message)))
            };
            let contract = match self.find_contract(&job) {
                Ok(contract) => contract,
                Err(message) => return fail(Category::VersionMismatch, message),
            };
            progress.attachments = match job.attachments.iter().map(StoredAttachment::load).collect() {
                Ok(attachments) => attachments,
                Err(message) => return fail(Category::InvalidInput, message),
            };
            let mut contract =
                contract.with_parse_options(job.lenient, job.dialect.as_ref().and_then(|name| name.parse().ok()));
            contract.instructions = job.instructions.as_deref().map(Into::into);
            if let Some(record) = recorder.record_without_model(&contract, &row) {
                return Ok(AttemptResult::Finished(record));
            }
            loop {
                match executor.run_attempt(&contract, recorder, &row, &mut progress).await? {
                    AttemptResult::Retry(wait) | AttemptResult::RateLimited(wait)
                        if progress.retry_state.agreement.is_some() && wait <= MAX_AGREEMENT_WAIT =>
                    {
                        executor.run_until_stopped(tokio::time::sleep(wait)).await;
                    }
                    result => return Ok::<_, BatchError>(result),
                }
            }
        };
        let wait = match attempt.await? {
            AttemptResult::Finished(record) => return self.publish_result(connection, &job, &row, record, body).await,
            AttemptResult::Cancelled => Duration::ZERO,
            AttemptResult::Retry(wait) | AttemptResult::RateLimited(wait) => wait,
            AttemptResult::Outage(error) => {
                error.retry_after().unwrap_or(Duration::from_millis(500 << progress.outage_count.min(6)))
            }
        };
        (job.progress, job.outages) = (progress.retry_state.into(), progress.outage_count);
        let delay_queue = self.queue.declare_delay_queue(connection, wait).await?;
        if connection.publish(&delay_queue, &job::serialize_message(&job), None).await? {
            return Ok(());
        }
        self.publish_result(connection, &job, &row, make_oversized_record(&row, "job"), body).await
    }

    async fn publish_result(
        &self,
        connection: &BrokerConnection,
        job: &Job,
        row: &Row<'_>,
        record: Record,
        job_body: &[u8],
    ) -> Result<(), BatchError> {
        let results_queue = self.queue.format_results_queue_name(&job.batch.run);
        let mut result = JobResult::from(record);
        let mut is_dead_lettered = false;
        for _ in 0..2 {
            if !result.passed && !std::mem::replace(&mut is_dead_lettered, true) {
                let dead_letter_body = if job.keeps_text { job_body } else { result.line.as_bytes() };
                connection
                    .publish(&self.queue.format_queue_name("dead"), dead_letter_body, Some("failed; see failed.jsonl"))
                    .await?;
            }
            // A missing results queue means that the batch is complete and this result is a duplicate.
            if connection.try_publish(&results_queue, &job::serialize_message(&result), None).await?
                != PublishOutcome::TooLarge
            {
                break;
            }
            result = make_oversized_record(row, "result").into();
        }
        Ok(())
    }
}

fn make_oversized_record(row: &Row<'_>, message_kind: &str) -> Record {
    Recorder { keeps_text: false }.record_unprocessed(row, Category::TooLarge, &job::describe_oversized(message_kind))
}

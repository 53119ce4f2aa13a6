//! `Queue::submit`: publishes a job for each unfinished row.

use std::path::Path;

use futures_util::future::try_join_all;

use super::broker::Queue;
use super::connection::BrokerConnection;
use super::job::{self, Job, JobHeader, StoredAttachment, StoredProgress};
use crate::batch::{Batch, BatchError, Manifest, OutputDirectory, Recorder, Row, Summary};
use crate::diagnostics::Category;

/// Number of jobs whose confirms are awaited together.
const CHUNK_SIZE: usize = 256;
const MAX_CHUNK_ATTACHMENT_BYTES: usize = 32 << 20;
/// Limit on consecutive publish failures, for a broker that accepts connections but keeps failing.
const MAX_FAILURE_COUNT: u32 = 4;

impl Queue {
    /// Creates or opens `output_directory` for `batch`, and publishes a job for each row without a result.
    /// A row that is malformed or too large for the broker is recorded as failed immediately. The workers
    /// configure the model and budgets.
    ///
    /// # Errors
    /// An input, directory or broker operation failed. Resubmitting is safe, though rows that are
    /// still queued are then run twice.
    pub async fn submit(
        &self,
        batch: &Batch,
        input: impl AsRef<Path>,
        output_directory: impl AsRef<Path>,
    ) -> Result<Summary, BatchError> {
        let (attachment_root, mut attachment_bytes) = (batch.get_attachment_root(input.as_ref()), 0);
        let (mut input, mut output_directory) = batch.open(input.as_ref(), output_directory.as_ref())?;
        let (mut connection, recorder, mut chunk) = (self.connect().await?, batch.recorder(), Vec::new());
        connection.declare(&self.format_results_queue_name(&output_directory.manifest.run), None).await?;
        output_directory.save_retry_rows()?;
        let Manifest { contract, lenient, input: input_fingerprint, rows, run, .. } = output_directory.manifest.clone();
        let header = JobHeader { format: 1, contract, lenient, input: input_fingerprint, rows, run };
        let schema = batch.contract.base.settings.get_schema_cache().source.as_ref().map(|(_, text)| text);
        let instructions = batch.contract.instructions.as_deref();
        while let Some(row) = input.next()? {
            if output_directory.is_done(row.number) {
                continue;
            }
            let references = if row.text.is_some() { &[][..] } else { &row.attachments };
            let attachments = match row.error.clone().map_or_else(|| attachment_root.load(references), Err) {
                Ok(attachments) => attachments,
                Err(error) => {
                    output_directory.write_record(&recorder.record_unprocessed(
                        &row,
                        Category::InvalidInput,
                        &error,
                    ))?;
                    continue;
                }
            };
            attachment_bytes +=
                attachments.iter().filter_map(|attachment| attachment.bytes()).map(<[u8]>::len).sum::<usize>();
            chunk.push(Job {
                format: if !attachments.is_empty() {
                    3
                } else if schema.is_some() || instructions.is_some() {
                    2
                } else {
                    1
                },
                attachments: attachments
                    .iter()
                    .zip(references)
                    .map(|(attachment, reference)| StoredAttachment::new(attachment, reference))
                    .collect(),
                batch: header.clone(),
                lenient: batch.contract.is_lenient,
                dialect: batch.contract.stored_dialect.map(|dialect| dialect.to_string()),
                keeps_text: recorder.keeps_text,
                row: row.number,
                line: row.line_number,
                source: row.source.into_owned(),
                progress: StoredProgress::default(),
                outages: 0,
                schema: schema.cloned(),
                instructions: instructions.map(str::to_owned),
            });
            if chunk.len() == CHUNK_SIZE || attachment_bytes > MAX_CHUNK_ATTACHMENT_BYTES {
                attachment_bytes = 0;
                connection = self.publish_jobs(connection, std::mem::take(&mut chunk), &mut output_directory).await?;
            }
        }
        self.publish_jobs(connection, chunk, &mut output_directory).await?.close().await;
        output_directory.close()
    }

    async fn publish_jobs(
        &self,
        mut connection: BrokerConnection,
        mut jobs: Vec<Job>,
        directory: &mut OutputDirectory,
    ) -> Result<BrokerConnection, BatchError> {
        let (queue, mut failure_count) = (self.format_queue_name("jobs"), 0);
        loop {
            let bodies: Vec<_> = jobs.iter().map(job::serialize_message).collect();
            let publish_all =
                try_join_all(bodies.iter().map(|body| connection.publish(&queue, body, None)).collect::<Vec<_>>());
            match publish_all.await {
                Ok(stored_flags) => {
                    for (job, _) in jobs.drain(..).zip(stored_flags).filter(|(_, is_stored)| !is_stored) {
                        let (recorder, row) =
                            (Recorder { keeps_text: false }, Row::parse(&job.source, job.row, job.line));
                        directory.write_record(&recorder.record_unprocessed(
                            &row,
                            Category::TooLarge,
                            &job::describe_oversized("job"),
                        ))?;
                    }
                    return Ok(connection);
                }
                Err(error) if failure_count + 1 == MAX_FAILURE_COUNT => return Err(error),
                Err(error) => connection = self.reconnect(connection, error).await?,
            }
            failure_count += 1;
        }
    }
}

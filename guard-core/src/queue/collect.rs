//! `Queue::collect`: writes job results to the output directory.

use std::path::Path;
use std::time::Duration;

use futures_util::StreamExt;
use lapin::options::BasicAckOptions;

use super::broker::Queue;
use super::connection::BrokerConnection;
use super::job::{self, JobResult};
use crate::batch::{BatchError, OutputDirectory, Summary};

/// Maximum number of results that are synced to disk and acknowledged together.
const CHUNK_SIZE: u16 = 256;

impl Queue {
    /// Writes one result per row to a directory created by [`submit`](Self::submit), until every row
    /// has a result or none arrives within `idle_timeout`. Reports progress to `on_progress`.
    ///
    /// # Errors
    /// A directory or broker operation failed. No result is lost, and collection can be resumed.
    pub async fn collect(
        &self,
        output_directory: impl AsRef<Path>,
        idle_timeout: Duration,
        on_progress: impl Fn(Summary) + Sync,
    ) -> Result<Summary, BatchError> {
        let mut output_directory = OutputDirectory::open(output_directory.as_ref(), None)?;
        let mut connection = self.connect().await?;
        on_progress(output_directory.summary);
        while let Err(error) =
            self.consume_results(&connection, &mut output_directory, idle_timeout, &on_progress).await
        {
            connection = self.reconnect(connection, error).await?;
        }
        connection.close().await;
        output_directory.close()
    }

    async fn consume_results(
        &self,
        connection: &BrokerConnection,
        output_directory: &mut OutputDirectory,
        idle_timeout: Duration,
        on_progress: &(impl Fn(Summary) + Sync),
    ) -> Result<(), BatchError> {
        let queue = self.format_results_queue_name(&output_directory.manifest.run);
        connection.declare(&queue, None).await?;
        let mut chunks = connection.consume(&queue, CHUNK_SIZE).await?.ready_chunks(CHUNK_SIZE.into());
        while output_directory.summary.remaining() > 0 {
            let Ok(chunk) = tokio::time::timeout(idle_timeout, chunks.next()).await else { return Ok(()) };
            let chunk = chunk
                .ok_or_else(|| BatchError::Broker(format!("the consumer of the queue {queue} was cancelled")))?
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?;
            for delivery in &chunk {
                match job::deserialize_message::<JobResult>(&delivery.data, |result| result.format) {
                    Some(result) => output_directory.write_record(&result.into())?,
                    None => {
                        _ = connection
                            .publish(&self.format_queue_name("dead"), &delivery.data, Some("unreadable result"))
                            .await?
                    }
                }
            }
            output_directory.sync()?;
            if let Some(last) = chunk.last() {
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
            on_progress(output_directory.summary);
        }
        // Any later result is a duplicate of a stored record.
        connection.delete_queue(&queue).await
    }
}

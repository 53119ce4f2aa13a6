//! `Queue`: queue naming, connection and reconnection.

use std::fmt;
use std::time::{Duration, Instant};

use lapin::uri::AMQPUri;

use super::connection::{BrokerConnection, Expiry};
use crate::batch::BatchError;

const RECONNECT_INTERVAL: Duration = Duration::from_millis(500);
const MAX_OPERATION_TIMEOUT: Duration = Duration::from_secs(30);

/// A set of queues on one broker: `NAME.jobs`, `NAME.dead` for dead letters, `NAME.wait.MS`
/// for delayed retries, and `NAME.results.RUN` for each batch. `Debug` hides the password.
#[derive(Clone)]
#[must_use]
pub struct Queue {
    uri: AMQPUri,
    name: String,
    pub(super) reconnect_timeout: Duration,
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Queue {
    /// Creates a handle to the queues with the prefix `name` at `url`, such as `amqp://user:password@host:5672/%2f`.
    ///
    /// # Errors
    /// The URL or the name is malformed.
    pub fn new(url: &str, name: &str) -> Result<Self, BatchError> {
        let uri = url.parse().map_err(|_| {
            BatchError::Broker("the URL is not of the form amqp://user:password@host:port/vhost".into())
        })?;
        if !(1..=200).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(BatchError::Broker(
                "the queue name must consist of 1 to 200 ASCII letters, digits, `-`, `_` or `.`".into(),
            ));
        }
        Ok(Self { uri, name: name.to_owned(), reconnect_timeout: Duration::from_secs(120) })
    }

    /// Sets the timeout for reconnecting to the broker. Default: 2 minutes. The same timeout, clamped to
    /// between 1 and 30 s, applies to publisher confirms.
    pub fn reconnect_for(mut self, reconnect_timeout: Duration) -> Self {
        self.reconnect_timeout = reconnect_timeout;
        self
    }

    pub(super) fn format_queue_name(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.name)
    }

    pub(super) fn format_results_queue_name(&self, run: &str) -> String {
        self.format_queue_name(&format!("results.{run:.32}"))
    }

    /// Connects and declares the queues. Does not retry, so that a wrong address or password fails immediately.
    pub(super) async fn connect(&self) -> Result<BrokerConnection, BatchError> {
        let operation_timeout = self.reconnect_timeout.clamp(Duration::from_secs(1), MAX_OPERATION_TIMEOUT);
        let connection = BrokerConnection::open(&self.uri, operation_timeout).await?;
        for suffix in ["jobs", "dead"] {
            connection.declare(&self.format_queue_name(suffix), None).await?;
        }
        Ok(connection)
    }

    /// Replaces `failed_connection` after a [`BatchError::Broker`]. Returns any other `error`, and the last one after
    /// the reconnect timeout.
    pub(super) async fn reconnect(
        &self,
        failed_connection: BrokerConnection,
        mut error: BatchError,
    ) -> Result<BrokerConnection, BatchError> {
        failed_connection.close().await;
        let start = Instant::now();
        while matches!(error, BatchError::Broker(_)) && start.elapsed() < self.reconnect_timeout {
            tokio::time::sleep(RECONNECT_INTERVAL).await;
            match self.connect().await {
                Ok(connection) => return Ok(connection),
                Err(next_error) => error = next_error,
            }
        }
        Err(error)
    }

    /// Declares the queue that returns a job to `NAME.jobs` after at least `delay`. A queue expires only its
    /// oldest message, so each has one delay, and the delays are powers of two to limit the queue count.
    pub(super) async fn declare_delay_queue(
        &self,
        connection: &BrokerConnection,
        delay: Duration,
    ) -> Result<String, BatchError> {
        let jobs_queue = self.format_queue_name("jobs");
        if delay.is_zero() {
            return Ok(jobs_queue);
        }
        let ttl_ms = (delay.as_millis().clamp(128, 1 << 22) as u32).next_power_of_two();
        let name = self.format_queue_name(&format!("wait.{ttl_ms}"));
        connection.declare(&name, Some(Expiry { ttl_ms, target_queue: &jobs_queue })).await.map(|()| name)
    }
}

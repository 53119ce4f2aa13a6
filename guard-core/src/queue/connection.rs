//! One connection to the broker: declares queues, consumes, and publishes with confirms.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use lapin::options::{
    BasicConsumeOptions, BasicPublishOptions, BasicQosOptions, ConfirmSelectOptions, QueueDeclareOptions,
    QueueDeleteOptions,
};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::{AMQPValue, FieldTable};
use lapin::uri::AMQPUri;
use lapin::{BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, Consumer};
use tokio::sync::Semaphore;

use crate::batch::BatchError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const PERSISTENT: u8 = 2;
const MAX_PUBLISHER_COUNT: usize = 64;
/// RabbitMQ 4 drops or dead-letters a message after 20 deliveries by default, and each restart of a worker is one.
const DELIVERY_LIMIT: i64 = 1 << 30;

impl From<lapin::Error> for BatchError {
    fn from(error: lapin::Error) -> Self {
        Self::Broker(error.to_string())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PublishOutcome {
    Stored,
    NoSuchQueue,
    /// The message exceeds the broker's `max_message_size`.
    TooLarge,
}

/// The message TTL of a queue, and the dead-letter target of expired messages.
pub(super) struct Expiry<'a> {
    pub ttl_ms: u32,
    pub target_queue: &'a str,
}

pub(super) struct BrokerConnection {
    connection: Connection,
    consumer_channel: Channel,
    /// Channel pool. Each publish uses a channel exclusively, so a return or channel error is attributable to it.
    idle_publishers: Mutex<Vec<Channel>>,
    publisher_permits: Semaphore,
    declared_queues: tokio::sync::Mutex<HashSet<String>>,
    operation_timeout: Duration,
    has_stored_message: AtomicBool,
}

impl BrokerConnection {
    pub async fn open(uri: &AMQPUri, operation_timeout: Duration) -> Result<Self, BatchError> {
        let open = async {
            let connection = Connection::connect_uri(uri.clone(), ConnectionProperties::default()).await?;
            Ok::<_, BatchError>((connection.create_channel().await?, connection))
        };
        let (host, port) = (&uri.authority.host, uri.authority.port);
        let (consumer_channel, connection) = tokio::time::timeout(CONNECT_TIMEOUT, open).await.map_err(|_| {
            BatchError::Broker(format!("connection to {host}:{port} timed out after {CONNECT_TIMEOUT:?}"))
        })??;
        Ok(Self {
            connection,
            consumer_channel,
            idle_publishers: Mutex::default(),
            publisher_permits: Semaphore::new(MAX_PUBLISHER_COUNT),
            declared_queues: tokio::sync::Mutex::default(),
            operation_timeout,
            has_stored_message: AtomicBool::new(false),
        })
    }

    pub fn has_stored_message(&self) -> bool {
        self.has_stored_message.load(Relaxed)
    }

    /// Applies `operation_timeout`: during a resource alarm, the broker stops reading from a connection that publishes.
    async fn run_with_timeout<T>(
        &self,
        operation: impl Future<Output = Result<T, BatchError>>,
    ) -> Result<T, BatchError> {
        let result = tokio::time::timeout(self.operation_timeout, operation).await;
        result.unwrap_or(Err(BatchError::BrokerTimeout(self.operation_timeout)))
    }

    /// Declares a quorum queue, or keeps a queue of that name that has another type or other arguments.
    pub async fn declare(&self, queue: &str, expiry: Option<Expiry<'_>>) -> Result<(), BatchError> {
        let mut declared_queues = self.declared_queues.lock().await;
        if declared_queues.contains(queue) {
            return Ok(());
        }
        let mut arguments = FieldTable::default();
        let mut set_text = |key: &str, text: &str| _ = arguments.insert(key.into(), AMQPValue::LongString(text.into()));
        set_text("x-queue-type", "quorum");
        set_text("x-overflow", "reject-publish");
        if let Some(Expiry { ttl_ms, target_queue }) = expiry {
            set_text("x-dead-letter-exchange", "");
            set_text("x-dead-letter-routing-key", target_queue);
            set_text("x-dead-letter-strategy", "at-least-once");
            arguments.insert("x-message-ttl".into(), AMQPValue::LongLongInt(ttl_ms.into()));
        }
        arguments.insert("x-delivery-limit".into(), AMQPValue::LongLongInt(DELIVERY_LIMIT));
        let declare = async {
            // A rejected declaration closes its channel.
            let channel = self.connection.create_channel().await?;
            let durable = QueueDeclareOptions { durable: true, ..QueueDeclareOptions::default() };
            match channel.queue_declare(queue.into(), durable, arguments).await {
                Err(error) if is_precondition_failure(&error, "inequivalent arg") => Ok(()),
                Err(error) => Err(error.into()),
                Ok(_) => Ok(channel.close(200, "".into()).await?),
            }
        };
        self.run_with_timeout(declare).await?;
        declared_queues.insert(queue.to_owned());
        Ok(())
    }

    pub async fn delete_queue(&self, queue: &str) -> Result<(), BatchError> {
        let delete = self.consumer_channel.queue_delete(queue.into(), QueueDeleteOptions::default());
        self.run_with_timeout(async { Ok(delete.await.map(drop)?) }).await
    }

    pub async fn consume(&self, queue: &str, prefetch_count: u16) -> Result<Consumer, BatchError> {
        let (channel, options) = (&self.consumer_channel, BasicConsumeOptions::default());
        self.run_with_timeout(async {
            channel.basic_qos(prefetch_count, BasicQosOptions::default()).await?;
            Ok(channel.basic_consume(queue.into(), "".into(), options, FieldTable::default()).await?)
        })
        .await
    }

    /// Publishes a message and waits for the broker's confirm.
    pub async fn try_publish(
        &self,
        queue: &str,
        body: &[u8],
        reason: Option<&str>,
    ) -> Result<PublishOutcome, BatchError> {
        let mut headers = FieldTable::default();
        if let Some(reason) = reason {
            headers.insert("reason".into(), AMQPValue::LongString(reason.into()));
        }
        let properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_content_type("application/json".into())
            .with_headers(headers);
        let mandatory = BasicPublishOptions { mandatory: true, ..BasicPublishOptions::default() };
        let _permit = self.publisher_permits.acquire().await;
        self.run_with_timeout(async {
            let channel = self.take_publisher().await?;
            let publish =
                async { channel.basic_publish("".into(), queue.into(), mandatory, body, properties).await?.await };
            let outcome = match publish.await {
                Ok(Confirmation::Ack(None)) => PublishOutcome::Stored,
                Ok(Confirmation::Ack(Some(_))) => PublishOutcome::NoSuchQueue,
                Ok(_) => return Err(BatchError::Broker(format!("the queue {queue} rejected a message"))),
                Err(error) if is_precondition_failure(&error, "message size") => return Ok(PublishOutcome::TooLarge),
                Err(error) => return Err(error.into()),
            };
            self.has_stored_message.store(true, Relaxed);
            self.idle_publishers.lock().unwrap_or_else(PoisonError::into_inner).push(channel);
            Ok(outcome)
        })
        .await
    }

    /// Publishes to a queue that must exist. Returns false if the message is too large.
    pub async fn publish(&self, queue: &str, body: &[u8], reason: Option<&str>) -> Result<bool, BatchError> {
        match self.try_publish(queue, body, reason).await? {
            PublishOutcome::NoSuchQueue => Err(BatchError::Broker(format!("the queue {queue} does not exist"))),
            outcome => Ok(outcome == PublishOutcome::Stored),
        }
    }

    async fn take_publisher(&self) -> Result<Channel, BatchError> {
        if let Some(channel) = self.idle_publishers.lock().unwrap_or_else(PoisonError::into_inner).pop() {
            return Ok(channel);
        }
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(channel)
    }

    /// Closes the connection. The broker requeues unacknowledged deliveries.
    pub async fn close(self) {
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, self.connection.close(200, "".into())).await;
    }
}

fn is_precondition_failure(error: &lapin::Error, message_part: &str) -> bool {
    matches!(error.kind(), lapin::ErrorKind::ProtocolError(error)
        if *error.kind() == AMQPErrorKind::Soft(AMQPSoftError::PRECONDITIONFAILED)
            && error.get_message().as_str().contains(message_part))
}

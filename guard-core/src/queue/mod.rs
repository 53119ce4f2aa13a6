//! Distributed batches over durable RabbitMQ queues.
//!
//! [`Queue::submit`] creates the output directory and publishes a job for each row, [`Worker`]s run the
//! jobs, and [`Queue::collect`] writes their results to the directory. A message is acknowledged only
//! after its output is confirmed or synced to disk, so a crash can repeat a call but loses no data.

mod broker;
mod collect;
mod connection;
mod job;
mod submit;
mod worker;

pub use broker::Queue;
pub use worker::Worker;

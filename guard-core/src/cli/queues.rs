//! The `submit`, `worker` and `collect` commands.

use std::path::Path;
use std::time::Duration;

use super::arguments::{BatchArgs, BrokerArgs, ExecutionArgs};
use super::batches::{build_batch, print_summary};
use super::console::{CommandResult, create_progress_bar, print_stdout};
use crate::batch::{AnyContract, block_on};
use crate::queue::{Queue, Worker};

pub(super) fn run_submit(contract: AnyContract, batch_args: &BatchArgs, broker: &BrokerArgs) -> CommandResult {
    let summary = block_on(Queue::new(&broker.url, &broker.queue)?.submit(
        &build_batch(contract, batch_args),
        &batch_args.input,
        &batch_args.out,
    ))?;
    print_stdout(format!("{} of {} rows queued, {} failed", summary.remaining(), summary.rows, summary.failed))?;
    Ok(summary.failed == 0)
}

pub(super) fn run_worker(
    contracts: impl Iterator<Item = AnyContract>,
    execution_args: &ExecutionArgs,
    broker: &BrokerArgs,
) -> CommandResult {
    let worker = contracts.fold(Worker::new(Queue::new(&broker.url, &broker.queue)?), Worker::contract);
    let worker = execution_args.rate.into_iter().fold(
        worker.guard(execution_args.model_args.build_guard()).concurrency(execution_args.concurrency.into()),
        Worker::rate_limit,
    );
    match block_on(execution_args.model_args.build_model()?.into_iter().fold(worker, Worker::model).run())? {}
}

pub(super) fn run_collect(
    output_directory: &Path,
    idle_timeout: Option<Duration>,
    broker: &BrokerArgs,
) -> CommandResult {
    let (bar, update) = create_progress_bar();
    let summary = block_on(Queue::new(&broker.url, &broker.queue)?.collect(
        output_directory,
        idle_timeout.unwrap_or(Duration::MAX),
        update,
    ));
    bar.finish_and_clear();
    print_summary(summary?)
}

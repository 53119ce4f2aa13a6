//! Timeouts that need no particular async runtime.

use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use super::call::{Call, Reply};
use super::client::{AsyncModel, Sink};
use super::error::{ErrorKind, ModelError};

/// Returns the output of `future`, or `None` if `timeout` elapses first in real time.
pub(crate) async fn run_with_timeout<F: Future>(timeout: Duration, future: F) -> Option<F::Output> {
    const MAX_TIMEOUT: Duration = Duration::from_secs(1 << 30);
    let (mut future, mut timer) = (pin!(future), None);
    std::future::poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => Pin::new(timer.get_or_insert_with(|| futures_timer::Delay::new(timeout.min(MAX_TIMEOUT))))
            .poll(context)
            .map(|()| None),
    })
    .await
}

pub(super) fn make_timeout_error(call: &Call) -> ModelError {
    ModelError::new(ErrorKind::Timeout, format!("model call timed out after {:?}", call.timeout))
}

/// Performs `call`, and cancels it after its timeout.
pub(crate) async fn call_with_timeout(
    model: &impl AsyncModel,
    call: &Call,
    sink: &mut dyn Sink,
) -> Result<Reply, ModelError> {
    run_with_timeout(call.timeout, model.call(call, sink)).await.ok_or_else(|| make_timeout_error(call))?
}

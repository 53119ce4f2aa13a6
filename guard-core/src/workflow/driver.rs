//! The `ToolLoop` builder, and the blocking and async drivers of its session.

use std::fmt;
use std::task::Poll;

use serde::Serialize;

use super::invocation::ToolInvocation;
use super::paused::{PausedLoop, compute_request_fingerprint};
use super::session::{ToolOutcome, ToolSession, ToolStep};
use super::tools::Tools;
use crate::contract::LlmOutput;
use crate::diagnostics::Fault;
use crate::model::{AsyncModel, DiscardSink, Model, ModelInfo, call_with_timeout, run_with_timeout};
use crate::retry::{Ask, ToolSource};
use crate::schema::ContractError;

/// A request in which the model may call tools before it answers. Created by [`Ask::tools`].
#[must_use = "no call is made until `run` or `run_async` is called"]
pub struct ToolLoop<'a, T, C> {
    ask: Ask<'a, T>,
    tools: &'a Tools<'a, C>,
    paused: Option<PausedLoop>,
}

impl<T, C> fmt::Debug for ToolLoop<'_, T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolLoop").field("ask", &self.ask).field("tools", &self.tools).finish_non_exhaustive()
    }
}

impl<'a, T: LlmOutput> Ask<'a, T> {
    /// Lets the model call `tools` before it answers. The guard's deadline and token budget cover every turn.
    pub fn tools<C: LlmOutput>(self, tools: &'a Tools<'a, C>) -> ToolLoop<'a, T, C> {
        ToolLoop { ask: self, tools, paused: None }
    }
}

impl<'a, T: LlmOutput, C: LlmOutput> ToolLoop<'a, T, C> {
    /// Continues from `paused`. The request must have the same messages as before. Delete a stored `paused` first, since
    /// each resume of it runs the approved calls, with the same idempotency keys.
    pub fn resume(self, paused: PausedLoop) -> Self {
        Self { paused: Some(paused), ..self }
    }

    /// Returns the state machine, for a custom driver.
    pub fn into_session(mut self, model: ModelInfo) -> ToolSession<'a, T, C> {
        let catalog = &self.tools.catalog;
        let source = ToolSource {
            list_definitions: Box::new(|dialect| catalog.list_definitions(dialect)),
            is_sensitive: catalog.is_sensitive(),
        };
        let retry_state = self.paused.as_mut().map(PausedLoop::take_retry_state).unwrap_or_default();
        let request_id = self.paused.as_ref().map(|paused| paused.request_id.clone());
        let mut session =
            ToolSession::new(self.ask.start_with_tools(model, source, request_id, retry_state), self.tools);
        if let Some(paused) = self.paused {
            if paused.request_fingerprint != compute_request_fingerprint(session.session.get_request()) {
                let reason = "the request's messages differ from those of the paused loop";
                session.session.stop_for_error(ContractError::new("resume", reason));
            }
            (session.records, session.approvals) = (paused.records, paused.approvals);
        }
        session
    }

    /// Runs the loop, blocking the current thread. It passes each permitted call to `run_tool`, one at a time.
    pub fn run<R: Serialize>(
        self,
        model: &mut (impl Model + ?Sized),
        mut run_tool: impl FnMut(ToolInvocation<C>) -> Result<R, Fault>,
    ) -> ToolOutcome<T> {
        let mut session = self.into_session(model.info());
        loop {
            match session.step() {
                ToolStep::Call(call) => session.receive(model.call(&call, &mut DiscardSink)),
                ToolStep::Wait(delay) => pollster::block_on(session.session.sleep(delay)),
                ToolStep::Check => session.run_checks(),
                ToolStep::Run(invocations) => invocations.into_iter().for_each(|invocation| {
                    if let Some(invocation) = session.admit_invocation(invocation) {
                        session.complete(&invocation.idempotency_key.clone(), run_tool(invocation));
                    }
                }),
                ToolStep::Done(outcome) => return outcome,
            }
        }
    }

    /// Runs the loop on any async runtime. The calls of one turn run concurrently, and each is dropped at its timeout.
    pub async fn run_async<R: Serialize, Fut: Future<Output = Result<R, Fault>>>(
        self,
        model: &impl AsyncModel,
        mut run_tool: impl FnMut(ToolInvocation<C>) -> Fut,
    ) -> ToolOutcome<T> {
        let mut session = self.into_session(model.info());
        loop {
            match session.step() {
                ToolStep::Call(call) => {
                    let result = call_with_timeout(model, &call, &mut DiscardSink).await;
                    session.receive(result);
                }
                ToolStep::Wait(delay) => session.session.sleep(delay).await,
                ToolStep::Check => session.run_checks_async().await,
                ToolStep::Run(invocations) => {
                    let mut running = Vec::new();
                    for invocation in invocations {
                        let (key, timeout) = (invocation.idempotency_key.clone(), invocation.timeout);
                        running.push((key, Box::pin(run_with_timeout(timeout, run_tool(invocation)))));
                    }
                    std::future::poll_fn(|context| {
                        running.retain_mut(|(key, pending)| {
                            let poll = pending.as_mut().poll(context);
                            poll.map(|result| result.map(|result| session.complete(key, result))).is_pending()
                        });
                        if running.is_empty() { Poll::Ready(()) } else { Poll::Pending }
                    })
                    .await;
                }
                ToolStep::Done(outcome) => return outcome,
            }
        }
    }
}

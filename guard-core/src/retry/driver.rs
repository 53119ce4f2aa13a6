//! The blocking and async drivers of a session.

use std::ops::ControlFlow;
use std::time::Duration;

use super::outcome::{Outcome, Verdict};
use super::session::{Session, Step};
use crate::contract::{LlmOutput, ReplyStream, StreamProgress};
use crate::model::{AsyncModel, Call, Model, ModelError, Reply, Sink, call_with_timeout};
use crate::stream::{EventLog, Update};

pub(super) type ProgressCallback<'a> = Box<dyn FnMut(StreamProgress) + Send + 'a>;

/// Receives the provisional events of a request.
pub(super) struct Listener<'l> {
    pub on_update: &'l mut (dyn FnMut(Update) + Send),
    pub has_partials: bool,
}

impl Listener<'_> {
    fn forward_updates(&mut self, log: &mut EventLog) {
        log.updates.drain(..).for_each(&mut self.on_update);
    }
}

pub(super) struct Driver<'a, 'l, T> {
    pub session: Session<'a, T>,
    on_progress: Option<ProgressCallback<'a>>,
    listener: Option<Listener<'l>>,
    /// The log of the last reply that may become the answer.
    log: EventLog,
}

enum DriverAction<T> {
    Call(Box<Call>),
    Pause(Duration),
    Done(Box<Outcome<T>>),
}

impl<'a, 'l, T: LlmOutput> Driver<'a, 'l, T> {
    pub fn new(
        session: Session<'a, T>,
        on_progress: Option<ProgressCallback<'a>>,
        listener: Option<Listener<'l>>,
    ) -> Self {
        Self { session, on_progress, listener, log: EventLog::default() }
    }

    pub fn run(mut self, model: &mut (impl Model + ?Sized)) -> Outcome<T> {
        loop {
            match pollster::block_on(self.advance(false)) {
                DriverAction::Call(call) => {
                    let mut sink = self.make_sink();
                    let result = model.call(&call, &mut sink);
                    let stream = sink.stream;
                    self.receive(result, stream);
                }
                DriverAction::Done(outcome) => return *outcome,
                DriverAction::Pause(_) => {}
            }
        }
    }

    pub async fn run_async(mut self, model: &impl AsyncModel) -> Outcome<T> {
        loop {
            if let Ok(outcome) = self.drive(model, false).await {
                return outcome;
            }
        }
    }

    /// Runs the session. If `pause_on_wait` is set, returns the first delay as `Err` instead of sleeping.
    pub async fn drive(&mut self, model: &impl AsyncModel, pause_on_wait: bool) -> Result<Outcome<T>, Duration> {
        loop {
            let call = match self.advance(pause_on_wait).await {
                DriverAction::Call(call) => call,
                DriverAction::Pause(wait) => return Err(wait),
                DriverAction::Done(outcome) => return Ok(*outcome),
            };
            let mut sink = self.make_sink();
            let result = call_with_timeout(model, &call, &mut sink).await;
            let stream = sink.stream;
            self.receive(result, stream);
        }
    }

    /// Executes steps until a model call, a pause or the outcome is next.
    async fn advance(&mut self, pause_on_wait: bool) -> DriverAction<T> {
        loop {
            let wait = match self.session.step() {
                Step::Call(call) => return DriverAction::Call(Box::new(self.prepare_call(call))),
                Step::Done(outcome) => return DriverAction::Done(self.reconcile_events(outcome)),
                Step::Wait(wait) if pause_on_wait => return DriverAction::Pause(wait),
                Step::Wait(wait) => Some(wait),
                Step::Check => None,
            };
            match wait {
                Some(wait) => self.session.sleep(wait).await,
                None => self.session.checked_async(Vec::new()).await,
            }
        }
    }

    fn prepare_call(&mut self, call: Call) -> Call {
        let Some(listener) = self.listener.as_mut().filter(|_| !self.session.is_measuring_agreement()) else {
            return call;
        };
        if call.attempt > 1 {
            self.log = EventLog::default();
            (listener.on_update)(Update::Retry);
        }
        Call { needs_stream: true, ..call }
    }

    fn reconcile_events(&mut self, outcome: Box<Outcome<T>>) -> Box<Outcome<T>> {
        if let (Some(listener), Verdict::Accepted(accepted)) = (&mut self.listener, &outcome.verdict) {
            self.log.reconcile_items(&accepted.value, &accepted.repairs, self.session.get_document());
            listener.forward_updates(&mut self.log);
        }
        outcome
    }

    fn make_sink(&mut self) -> StreamSink<'_, 'a, 'l, T> {
        let listener = self.listener.as_mut().filter(|_| !self.session.is_measuring_agreement());
        let stream = self.session.make_reply_stream().map(|stream| match &listener {
            Some(listener) => stream.with_log(EventLog::new(listener.has_partials)),
            None => stream,
        });
        StreamSink { stream, on_progress: &mut self.on_progress, listener }
    }

    fn receive(&mut self, result: Result<Reply, ModelError>, stream: Option<ReplyStream<'a, T>>) {
        let (text, abort_reason, log) = stream.map(ReplyStream::into_parts).unwrap_or_default();
        if let Some((listener, log)) = self.listener.as_mut().zip(log) {
            self.log = log;
            if abort_reason.is_none() && result.as_ref().is_ok_and(|reply| reply.text != text) {
                self.log.withdraw_events();
            }
            listener.forward_updates(&mut self.log);
        }
        self.session.receive_stream(result, abort_reason.map(|rejection| (text, rejection)));
    }
}

struct StreamSink<'d, 'a, 'l, T> {
    stream: Option<ReplyStream<'a, T>>,
    on_progress: &'d mut Option<ProgressCallback<'a>>,
    listener: Option<&'d mut Listener<'l>>,
}

impl<T: LlmOutput> Sink for StreamSink<'_, '_, '_, T> {
    fn push(&mut self, chunk: &str) -> ControlFlow<()> {
        let Some(stream) = &mut self.stream else { return ControlFlow::Continue(()) };
        let result = stream.push(chunk);
        if let Some((listener, log)) = self.listener.as_mut().zip(stream.get_log()) {
            listener.forward_updates(log);
        }
        let Ok(progress) = result else { return ControlFlow::Break(()) };
        self.on_progress.iter_mut().for_each(|callback| callback(progress));
        if stream.is_complete { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

//! A scripted model.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::model::{AsyncModel, Call, ErrorKind, IntoReply, Model, ModelError, ModelInfo, Reply, Sink};
use crate::parse::Finish;

/// A model that returns scripted results in order, and keeps each call. It is both blocking and async, and clones share
/// the script. A call past the end of the script fails.
///
/// ```
/// use llm_output::testing::MockModel;
/// use llm_output::{Guard, LlmOutput};
/// # #[derive(Debug, LlmOutput)]
/// # struct Rating {
/// #     #[llm(range(min = 1, max = 5))]
/// #     stars: u8,
/// # }
///
/// let mut model = MockModel::new().reply(r#"{"stars": 9}"#).stream([r#"{"sta"#, r#"rs": 5}"#]);
/// assert_eq!(Guard::new().ask(&Rating::contract(), "Wonderful!").run(&mut model).into_result()?.stars, 5);
/// assert!(model.calls()[1].text().contains("expected 1 to 5"));
/// # Ok::<(), llm_output::Failure>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MockModel {
    script: Arc<Mutex<Script>>,
    info: ModelInfo,
}

#[derive(Debug, Default)]
struct Script {
    steps: VecDeque<ScriptStep>,
    repeats_last: bool,
    calls: Vec<Call>,
}

#[derive(Clone, Debug)]
struct ScriptStep {
    chunks: Vec<String>,
    result: Result<Reply, ModelError>,
}

impl Default for MockModel {
    fn default() -> Self {
        Self { script: Arc::default(), info: ModelInfo::default() }
            .with_info(ModelInfo::new("mock", "model").with_attachments())
    }
}

impl MockModel {
    /// Creates a model with an empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a text, a [`Reply`], or a `Result` of either.
    pub fn reply(self, reply: impl IntoReply) -> Self {
        self.lock_script().steps.push_back(ScriptStep { chunks: Vec::new(), result: reply.into_reply() });
        self
    }

    /// Appends a failed call.
    pub fn error(self, error: ModelError) -> Self {
        self.reply(Err::<Reply, _>(error))
    }

    /// Appends a reply that is streamed in `chunks`.
    pub fn stream(self, chunks: impl IntoIterator<Item: Into<String>>) -> Self {
        let chunks: Vec<String> = chunks.into_iter().map(Into::into).collect();
        self.lock_script()
            .steps
            .push_back(ScriptStep { result: Ok(Reply::new(chunks.concat(), Finish::Stop)), chunks });
        self
    }

    /// Repeats the last step for every call past the end of the script.
    pub fn repeat_last(self) -> Self {
        self.lock_script().repeats_last = true;
        self
    }

    /// Sets the model's name, dialect and prices. Each mock keeps its own circuit breaker.
    pub fn with_info(mut self, info: ModelInfo) -> Self {
        static NEXT_ID: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
        self.info = info.with_endpoint(NEXT_ID.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        self
    }

    /// Returns the calls so far.
    pub fn calls(&self) -> Vec<Call> {
        self.lock_script().calls.clone()
    }

    fn lock_script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run_step(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        let mut script = self.lock_script();
        script.calls.push(call.clone());
        let step = if script.repeats_last && script.steps.len() == 1 {
            script.steps.front().cloned()
        } else {
            script.steps.pop_front()
        };
        let make_error = || {
            ModelError::new(ErrorKind::BadRequest, format!("the script has no step for call {}", script.calls.len()))
        };
        let step = step.ok_or_else(make_error)?;
        drop(script);
        let _ = step.chunks.iter().try_for_each(|chunk| sink.push(chunk));
        step.result
    }
}

impl Model for MockModel {
    fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        self.run_step(call, sink)
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}

impl AsyncModel for MockModel {
    async fn call(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        self.run_step(call, sink)
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}

crate::model::implement_pointer_model!(impl[] &MockModel;);

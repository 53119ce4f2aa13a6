//! `RecordingModel`: appends each call of another model to a file.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use super::format::{FORMAT_VERSION, Line, StoredCall, compute_key};
use crate::model::call::{Call, Reply};
use crate::model::client::{AsyncModel, Model, Sink};
use crate::model::error::{ErrorKind, ModelError};
use crate::model::info::ModelInfo;
use crate::model::timeout::make_timeout_error;

/// Wraps a model, and appends each reply or error to a file for [`ReplayModel`](crate::ReplayModel). The file has a
/// fingerprint of each request, and none of its text, attachments or credentials.
#[derive(Debug)]
#[must_use]
pub struct RecordingModel<M> {
    model: M,
    writer: RecordingWriter,
}

#[derive(Debug)]
struct RecordingWriter {
    file: File,
    /// Fixed at first use, so that what the model learns during a run does not change the keys.
    info: std::sync::OnceLock<ModelInfo>,
    has_header: std::sync::Mutex<bool>,
    keeps_sensitive: bool,
}

struct RecordingSink<'a> {
    sink: &'a mut dyn Sink,
    chunks: Vec<String>,
}

impl Sink for RecordingSink<'_> {
    fn push(&mut self, chunk: &str) -> ControlFlow<()> {
        self.chunks.push(chunk.to_owned());
        self.sink.push(chunk)
    }
}

/// Records a call whose future the driver drops at its timeout.
struct TimeoutRecorder<'a> {
    writer: &'a RecordingWriter,
    info: ModelInfo,
    call: &'a Call,
    /// `None` once the call has ended.
    started_at: Option<Instant>,
}

impl Drop for TimeoutRecorder<'_> {
    fn drop(&mut self) {
        if self.started_at.is_some_and(|started_at| started_at.elapsed() >= self.call.timeout) {
            let _ = self.writer.finish_call(&self.info, self.call, Vec::new(), Err(make_timeout_error(self.call)));
        }
    }
}

impl<M> RecordingModel<M> {
    /// Opens `path` for appending. A new file is private to its owner.
    ///
    /// # Errors
    /// The file cannot be opened.
    pub fn new(model: M, path: impl AsRef<Path>) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.create(true).append(true).open(path)?;
        let (info, has_header) = Default::default();
        Ok(Self { model, writer: RecordingWriter { file, info, has_header, keeps_sensitive: false } })
    }

    /// Allows recording the replies to a contract with `sensitive` fields. By default such a call fails.
    pub fn keep_sensitive(mut self, keep: bool) -> Self {
        self.writer.keeps_sensitive = keep;
        self
    }
}

impl RecordingWriter {
    fn start_call<'a>(&self, call: &Call, sink: &'a mut dyn Sink) -> Result<RecordingSink<'a>, ModelError> {
        if call.is_sensitive && !self.keeps_sensitive {
            let message = "the contract has sensitive fields; to record its replies, pass --record-sensitive \
                           (`RecordingModel::keep_sensitive`)";
            return Err(ModelError::new(ErrorKind::BadRequest, message));
        }
        Ok(RecordingSink { sink, chunks: Vec::new() })
    }

    fn finish_call(
        &self,
        info: &ModelInfo,
        call: &Call,
        chunks: Vec<String>,
        result: Result<Reply, ModelError>,
    ) -> Result<Reply, ModelError> {
        let (key, request_id) = (compute_key(info, call), call.request_id.clone());
        let stored = StoredCall { key, request_id, attempt: call.attempt, chunks, result: (&result).into() };
        self.append(info, stored)
            .map_err(|error| ModelError::new(ErrorKind::BadRequest, format!("cannot write the recording: {error}")))?;
        result
    }

    fn append(&self, info: &ModelInfo, call: StoredCall) -> io::Result<()> {
        let mut has_header = self.has_header.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let mut text = String::new();
        if !*has_header {
            // A killed run may have left a partial line.
            text.extend((self.file.metadata()?.len() > 0).then_some('\n'));
            let models = info.clone().into_models().into_iter().map(Into::into).collect();
            text += &(serde_json::to_string(&Line { format: FORMAT_VERSION, models, call: None })? + "\n");
        }
        text += &(serde_json::to_string(&Line { format: FORMAT_VERSION, call: Some(call), ..Line::default() })? + "\n");
        (&self.file).write_all(text.as_bytes()).map(|()| *has_header = true)
    }
}

impl<M: Model> Model for RecordingModel<M> {
    fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        let mut sink = self.writer.start_call(call, sink)?;
        let result = self.model.call(call, &mut sink);
        self.writer.finish_call(&self.info(), call, sink.chunks, result)
    }

    fn info(&self) -> ModelInfo {
        self.writer.info.get_or_init(|| self.model.info()).clone()
    }
}

impl<M: AsyncModel> AsyncModel for RecordingModel<M> {
    async fn call(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        let mut sink = self.writer.start_call(call, sink)?;
        let mut timeout_recorder =
            TimeoutRecorder { writer: &self.writer, info: self.info(), call, started_at: Some(Instant::now()) };
        let result = self.model.call(call, &mut sink).await;
        timeout_recorder.started_at = None;
        self.writer.finish_call(&self.info(), call, sink.chunks, result)
    }

    fn info(&self) -> ModelInfo {
        self.writer.info.get_or_init(|| self.model.info()).clone()
    }
}

//! `ReplayModel`: answers calls from a recording.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use serde::Deserialize;

use super::format::{FORMAT_VERSION, Line, StoredCall, compute_key};
use crate::model::call::{Call, Reply};
use crate::model::client::{AsyncModel, Model, Sink};
use crate::model::error::{ErrorKind, ModelError};
use crate::model::info::ModelInfo;

/// Answers each call with the recorded result of the same request, stream chunks included. Any other call fails with
/// [`ErrorKind::NotRecorded`].
#[derive(Clone)]
pub struct ReplayModel {
    /// The models of the latest recorded run.
    info: ModelInfo,
    /// By key, in the order of recording.
    calls: Arc<HashMap<String, Vec<StoredCall>>>,
}

impl ReplayModel {
    /// Reads a file that [`RecordingModel`](crate::RecordingModel) wrote.
    ///
    /// # Errors
    /// The file cannot be read, or is not a recording in a known format.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::from_json_lines(std::fs::read(path)?)
    }

    /// Like [`open`](Self::open), from the content of the file.
    ///
    /// # Errors
    /// `content` is not a recording in a known format.
    pub fn from_json_lines(content: impl AsRef<[u8]>) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let make_error = |message: String| io::Error::new(io::ErrorKind::InvalidData, message);
        let (mut models, mut calls) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        let content = content.as_ref();
        for (number, text) in
            (1..).zip(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content).split(|byte| *byte == b'\n'))
        {
            match serde_json::from_slice::<Line>(text) {
                Ok(Line { format: FORMAT_VERSION, call: Some(call), .. }) => {
                    calls.entry(call.key.clone()).or_default().push(call)
                }
                Ok(line @ Line { format: FORMAT_VERSION, .. }) => models = line.models,
                // A blank line, or the partial line of a killed run.
                Err(error) if error.is_eof() => {}
                _ => {
                    return Err(make_error(match serde_json::from_slice(text) {
                        Ok(Version { format }) if format != FORMAT_VERSION => {
                            format!("line {number} has format {format}, and this release reads format {FORMAT_VERSION}")
                        }
                        _ => format!("line {number} is not part of a recording"),
                    }));
                }
            }
        }
        let mut models = models.into_iter().map(ModelInfo::from);
        let first = models.next().ok_or_else(|| make_error("the recording has no calls".into()))?;
        Ok(Self { info: ModelInfo { next_models: models.collect(), ..first }, calls: Arc::new(calls) })
    }

    /// Fails unless the recording has the models and options of `expected`, and uses its prices.
    #[cfg(feature = "cli")]
    pub(crate) fn select_models(mut self, expected: ModelInfo) -> Result<Self, String> {
        let (recorded, expected) = (self.info.clone().into_models(), expected.into_models());
        let format_labels = |models: &[ModelInfo]| models.iter().map(ModelInfo::label).collect::<Vec<_>>().join(", ");
        if format_labels(&recorded) != format_labels(&expected) {
            return Err(format!(
                "the recording is of {}, not of {}",
                format_labels(&recorded),
                format_labels(&expected)
            ));
        }
        if let Some((model, _)) = recorded
            .iter()
            .zip(&expected)
            .find(|(recorded, expected)| recorded.options_fingerprint != expected.options_fingerprint)
        {
            return Err(format!("the recording of {} has another mode, reasoning effort or extra body", model.label()));
        }
        let mut models = recorded
            .into_iter()
            .zip(expected)
            .map(|(recorded, expected)| ModelInfo { prices: expected.prices.or(recorded.prices), ..recorded });
        self.info = models.next().unwrap_or_default();
        self.info.next_models = models.collect();
        Ok(self)
    }

    fn replay(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        let key = compute_key(&self.info, call);
        // Equal requests may have had different results, as after a server error. The latest of the best matches wins.
        let rank = |stored: &&StoredCall| (stored.attempt == call.attempt, stored.request_id == call.request_id);
        let stored = self.calls.get(&key).into_iter().flatten().max_by_key(rank).ok_or_else(|| {
            let message =
                format!("the recording has no call with the key {key}; the input, the contract or an option differs");
            ModelError::new(ErrorKind::NotRecorded, message)
        })?;
        let _ = stored.chunks.iter().try_for_each(|chunk| sink.push(chunk));
        stored.result.clone().into()
    }
}

impl fmt::Debug for ReplayModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplayModel").field("model", &self.info.label()).finish_non_exhaustive()
    }
}

impl Model for ReplayModel {
    fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        self.replay(call, sink)
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}

impl AsyncModel for ReplayModel {
    async fn call(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        self.replay(call, sink)
    }

    fn info(&self) -> ModelInfo {
        self.info.clone()
    }
}

//! The stored format of job and result messages. A change to a struct in this file changes the format.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::batch::{ContractIdentity, Record};
use crate::contract::Patch;
use crate::model::{Attachment, is_default};
use crate::retry::{Attempt, RetryState};

/// The latest format. Format 2 adds `schema` and `instructions` to a job, and format 3 adds `attachments`. A message is
/// written in the lowest format that has its fields, so that older workers read it if they can process it.
const FORMAT_VERSION: u32 = 3;

/// One row and the state required for its next attempt.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub format: u32,
    pub batch: JobHeader,
    pub lenient: bool,
    pub dialect: Option<String>,
    pub keeps_text: bool,
    pub row: u64,
    pub line: u64,
    /// The row's original JSON text.
    pub source: String,
    pub progress: StoredProgress,
    /// Number of times an outage has delayed the job.
    pub outages: u32,
    /// The JSON Schema of a contract that was created from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<StoredAttachment>,
}

/// A job carries the content of each file, since a worker may not have it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredAttachment {
    Base64(String),
    Url(String),
}

impl StoredAttachment {
    /// `reference` is the path or URL that `attachment` was loaded from.
    pub fn new(attachment: &Attachment, reference: &str) -> Self {
        attachment
            .bytes()
            .map_or_else(|| Self::Url(reference.to_owned()), |bytes| Self::Base64(BASE64_STANDARD.encode(bytes)))
    }

    pub fn load(&self) -> Result<Attachment, String> {
        let attachment = match self {
            Self::Base64(text) => Attachment::from_bytes(BASE64_STANDARD.decode(text).unwrap_or_default()),
            Self::Url(url) => Attachment::from_url(url),
        };
        attachment.map_err(|error| error.to_string())
    }
}

/// The batch that a job belongs to. The fields are those of `batch.json` in format 1.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JobHeader {
    pub format: u32,
    pub contract: ContractIdentity,
    pub lenient: bool,
    pub input: String,
    pub rows: u64,
    pub run: String,
}

/// The stored form of [`RetryState`].
#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredProgress {
    attempts: Vec<Attempt>,
    feedback: Option<String>,
    echo: Option<String>,
    patch: Option<StoredPatch>,
    doublings: u32,
    last_call: Option<String>,
    elapsed_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    model_index: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    is_reasoning: bool,
}

#[derive(Serialize, Deserialize)]
struct StoredPatch {
    base: String,
    spans: Vec<Range<usize>>,
    paths: Vec<String>,
    prompt: String,
    schema: Option<String>,
}

impl From<RetryState> for StoredProgress {
    fn from(state: RetryState) -> Self {
        let RetryState {
            attempts,
            feedback,
            rejected_reply,
            patch,
            doubling_count,
            last_call_fingerprint,
            elapsed_ms,
            model_index,
            is_reasoning,
            // A worker finishes the agreement calls before it stores a job, or starts them again.
            agreement: _,
            tool_turns: _,
        } = state;
        let patch = patch.map(|Patch { base, spans, paths, prompt, schema }| StoredPatch {
            base,
            spans,
            paths,
            prompt,
            schema,
        });
        Self {
            attempts,
            feedback,
            echo: rejected_reply,
            patch,
            doublings: doubling_count,
            last_call: last_call_fingerprint,
            elapsed_ms,
            model_index,
            is_reasoning,
        }
    }
}

impl From<StoredProgress> for RetryState {
    fn from(
        StoredProgress { attempts, feedback, echo, patch, doublings, last_call, elapsed_ms, model_index, is_reasoning }: StoredProgress,
    ) -> Self {
        let patch = patch.map(|StoredPatch { base, spans, paths, prompt, schema }| Patch {
            base,
            spans,
            paths,
            prompt,
            schema,
        });
        Self {
            attempts,
            feedback,
            rejected_reply: echo,
            patch,
            doubling_count: doublings,
            last_call_fingerprint: last_call,
            agreement: None,
            tool_turns: Vec::new(),
            elapsed_ms,
            model_index,
            is_reasoning,
        }
    }
}

/// The result of a finished job.
#[derive(Serialize, Deserialize)]
pub(super) struct JobResult {
    pub format: u32,
    pub row: u64,
    pub passed: bool,
    /// The line for `passed.jsonl` or `failed.jsonl`.
    pub line: String,
}

impl From<Record> for JobResult {
    fn from(Record { row, passed, line }: Record) -> Self {
        Self { format: 1, row, passed, line }
    }
}

impl From<JobResult> for Record {
    fn from(JobResult { row, passed, line, .. }: JobResult) -> Self {
        Self { row, passed, line }
    }
}

/// Deserializes a message. Returns `None` if it is malformed or has an unknown format version.
pub(super) fn deserialize_message<M: serde::de::DeserializeOwned>(body: &[u8], get_format: fn(&M) -> u32) -> Option<M> {
    serde_json::from_slice(body).ok().filter(|message| (1..=FORMAT_VERSION).contains(&get_format(message)))
}

pub(super) fn serialize_message(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).unwrap_or_default()
}

/// Returns the error text for a row whose `message_kind`, such as `job`, exceeds the broker's size limit.
pub(super) fn describe_oversized(message_kind: &str) -> String {
    format!("the row's {message_kind} exceeds the broker's max_message_size (16 MiB by default)")
}

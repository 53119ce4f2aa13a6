//! Prevents mixing results of different models or prompts in one output directory.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::diagnostics::quoting::quote;

/// The part of a stored audit record that identifies the source of a reply.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ReplySource {
    model: String,
    prompt_fingerprint: String,
    #[serde(default, deserialize_with = "deserialize_threshold")]
    min_confidence: Option<i64>,
    #[serde(rename = "attempts", deserialize_with = "deserialize_has_reply")]
    pub has_reply: bool,
}

/// Rounds a minimum confidence, whose last digit may differ after it was stored.
fn round_threshold(threshold: f64) -> i64 {
    (threshold * 1e9).round() as i64
}

fn deserialize_threshold<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(round_threshold))
}

fn deserialize_has_reply<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    struct StoredAttempt {
        error: Option<serde::de::IgnoredAny>,
    }
    Ok(Vec::<StoredAttempt>::deserialize(deserializer)?.iter().any(|attempt| attempt.error.is_none()))
}

/// The model and prompt of the run that is about to start.
pub(crate) struct Provenance {
    /// Each model of the chain. Empty if the run has no model.
    pub models: Vec<String>,
    /// One for each dialect, since a dialect can wrap the root.
    pub prompt_fingerprints: Vec<String>,
    pub min_confidence: Option<f64>,
}

impl Provenance {
    /// Describes the difference if there are `sources` and none of them matches this run.
    pub(super) fn find_difference(&self, sources: &BTreeSet<ReplySource>) -> Option<String> {
        let has_same_model = |source: &&ReplySource| self.models.is_empty() || self.models.contains(&source.model);
        let Some(_) = sources.iter().find(has_same_model) else {
            return Some(format!("the model {}, not {}", quote(&sources.first()?.model), quote(self.models.first()?)));
        };
        let has_same_prompt = |source: &&ReplySource| self.prompt_fingerprints.contains(&source.prompt_fingerprint);
        let mut similar_sources = sources.iter().filter(has_same_model).filter(has_same_prompt).peekable();
        if similar_sources.peek().is_none() {
            return Some("another prompt".into());
        }
        let min_confidence = self.min_confidence.map(round_threshold);
        (!self.models.is_empty() && !similar_sources.any(|source| source.min_confidence == min_confidence))
            .then(|| "another minimum confidence".into())
    }
}

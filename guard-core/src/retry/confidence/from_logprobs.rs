//! Confidence from the log probabilities of a reply's tokens.

use std::ops::Range;

use super::alignment::AlignedTokens;
use super::forced_values::is_forced;
use super::scores::{Confidence, ConfidenceSource};
use crate::contract::{Contract, LlmOutput};
use crate::diagnostics::{Path, Segment};
use crate::json::Token;
use crate::model::TokenLogprob;
use crate::schema::{SchemaCursor, ValueSpan};

pub(in crate::retry) struct Measurement {
    pub confidence: Confidence,
    /// The values that were forced, if a grammar constrained the reply.
    pub forced_paths: Vec<Path>,
}

struct Scorer<'a> {
    text: &'a str,
    tokens: AlignedTokens<'a>,
    scores: Vec<(Path, f64)>,
    forced_paths: Vec<Path>,
}

impl Scorer<'_> {
    fn measure_gap(&self, range: Range<usize>) -> f64 {
        self.tokens.measure_probability(range, false)
    }

    /// Returns the offset of the whitespace before `span`. That whitespace may be the token that selects a number.
    fn find_value_start(&self, span: &ValueSpan) -> usize {
        self.text[..span.range.start].trim_ascii_end().len()
    }

    /// `key_score` is the probability of the choice to write this value at all.
    fn score_scalar(&mut self, span: &ValueSpan, cursor: &SchemaCursor<'_>, key_score: f64) {
        let (rest, is_number) = (&self.text[span.range.end..], span.token == Token::Number);
        let terminator_length = if is_number { rest.len() - rest.trim_ascii_start().len() + 1 } else { 0 };
        let range = self.find_value_start(span)..span.range.end + terminator_length;
        let score = self.tokens.measure_probability(range.clone(), is_number);
        // A dialect may force the key of an absent field, which says nothing about the value.
        self.scores.push((cursor.path.clone(), if span.token == Token::Null { score } else { score.min(key_score) }));
        if is_forced(&self.tokens, span, cursor, range) {
            self.forced_paths.push(cursor.path.clone());
        }
    }

    fn score_value(&mut self, span: &ValueSpan, cursor: &SchemaCursor<'_>, key_score: f64) {
        if !span.is_container() {
            return self.score_scalar(span, cursor, key_score);
        }
        // A gap has the separator and the key before a child, or the closing bracket.
        let (mut gap_scores, mut gap_start) = (Vec::new(), span.range.start + 1);
        for (index, child) in span.children.iter().enumerate() {
            let gap_end = if child.is_container() { child.range.start + 1 } else { self.find_value_start(child) };
            gap_scores.push(self.measure_gap(gap_start..gap_end));
            self.score_value(child, &cursor.descend(child, index), gap_scores[index].min(key_score));
            gap_start = child.range.end;
        }
        let closing_score = self.measure_gap(gap_start..span.range.end);
        let properties = cursor.get_properties();
        if properties.is_empty() {
            self.scores.push((cursor.path.clone(), closing_score.min(key_score)));
        }
        // A field is left out where the declared order would have it, and again at the closing brace.
        let mut gap_index = 0;
        for property in properties {
            match span.children.iter().position(|child| {
                child.key.as_deref().is_some_and(|key| key == property.name || property.aliases.contains(&key))
            }) {
                Some(index) => gap_index = index + 1,
                None => {
                    let score = gap_scores.get(gap_index).map_or(closing_score, |score| score.min(closing_score));
                    self.scores.push((cursor.path.join(Segment::Field(property.name.clone())), score));
                }
            }
        }
    }
}

/// Returns `None` if `tokens` cannot be aligned to `value`, which was accepted from `reply`.
pub(in crate::retry) fn measure_logprobs<T: LlmOutput>(
    contract: &Contract<'_, T>,
    reply: &str,
    value: &T,
    tokens: &[TokenLogprob],
) -> Option<Measurement> {
    let root = contract.locate_value(reply, value)?;
    let mut scorer = Scorer {
        text: reply,
        tokens: AlignedTokens::new(reply, root.range.start, tokens)?,
        scores: Vec::new(),
        forced_paths: Vec::new(),
    };
    scorer.score_value(&root, &SchemaCursor::new(&contract.get_schema_cache().document), 1.0);
    Some(Measurement {
        confidence: Confidence::new(ConfidenceSource::Logprobs, scorer.scores),
        forced_paths: scorer.forced_paths,
    })
}

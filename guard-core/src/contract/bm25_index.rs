//! Ranks texts by BM25.

use std::collections::HashMap;

use bm25::{Embedder, EmbedderBuilder, Tokenizer};

use crate::rules::is_unspaced_script;

/// Splits at non-alphanumeric characters. Chinese has no spaces, so each character and each pair is a token.
#[derive(Default)]
struct WordTokenizer;

impl Tokenizer for WordTokenizer {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let mut tokens = Vec::new();
        for word in text.to_lowercase().split(|c: char| !c.is_alphanumeric()) {
            let chars: Vec<char> = word.chars().collect();
            for run in chars.chunk_by(|a, b| is_unspaced_script(*a) == is_unspaced_script(*b)) {
                match is_unspaced_script(run[0]) {
                    true => tokens.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter)),
                    false => tokens.push(String::from_iter(run)),
                }
            }
        }
        tokens
    }
}

/// The crate's own scorer compares the query with each matching document, which is too slow for a large pool.
pub(super) struct Bm25Index {
    embedder: Embedder<u64, WordTokenizer>,
    /// By token, each document that has it and the token's weight there.
    postings: HashMap<u64, Vec<(u32, f32)>>,
    document_count: usize,
}

impl Bm25Index {
    pub fn new(documents: &[&str]) -> Self {
        let embedder = EmbedderBuilder::with_tokenizer_and_fit_to_corpus(WordTokenizer, documents).build();
        let mut postings = HashMap::<u64, Vec<(u32, f32)>>::new();
        for (index, document) in (0..).zip(documents) {
            for token in embedder.embed(document).iter() {
                let entries = postings.entry(token.index).or_default();
                // An embedding repeats a token for each occurrence.
                if entries.last().is_none_or(|(last_index, _)| *last_index != index) {
                    entries.push((index, token.value));
                }
            }
        }
        Self { embedder, postings, document_count: documents.len() }
    }

    /// Returns `count` indexes, best first. A document with no token in common still shows the form of an answer.
    pub fn find_nearest(&self, query: &str, count: usize) -> Vec<usize> {
        let mut tokens: Vec<u64> = self.embedder.embed(query).indices().copied().collect();
        tokens.sort_unstable();
        tokens.dedup();
        let mut scores = vec![0f32; self.document_count];
        for entries in tokens.iter().filter_map(|token| self.postings.get(token)) {
            let frequency = entries.len() as f32;
            let inverse_frequency = ((self.document_count as f32 - frequency + 0.5) / (frequency + 0.5)).ln_1p();
            entries.iter().for_each(|(index, weight)| scores[*index as usize] += inverse_frequency * weight);
        }
        let compare = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        let mut indexes: Vec<usize> = (0..self.document_count).collect();
        if count < indexes.len() {
            indexes.select_nth_unstable_by(count, compare);
            indexes.truncate(count);
        }
        indexes.sort_unstable_by(compare);
        indexes
    }
}

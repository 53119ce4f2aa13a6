//! Labelled examples, of which the nearest are sent with each request.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::parse::Fingerprint;

const BYTES_PER_TOKEN: usize = 3;

/// An input and its right answer. `Debug` shows only the ID.
#[derive(Clone)]
#[non_exhaustive]
pub struct Example {
    /// Identifies the example in audit records and errors.
    pub id: String,
    /// The input text.
    pub input: String,
    /// The right answer, as JSON.
    pub gold: String,
}

impl Example {
    /// Creates an example. `gold` is JSON text.
    pub fn new(id: impl Into<String>, input: impl Into<String>, gold: impl Into<String>) -> Self {
        Self { id: id.into(), input: input.into(), gold: gold.into() }
    }

    fn count_bytes(&self) -> usize {
        self.input.len() + self.gold.len()
    }

    /// Parses lines of the form `{"input": .., "gold": ..}`. A line without an `id` gets `#N`, its line number.
    ///
    /// # Errors
    /// A line is not such an object, or `text` has none.
    pub fn from_json_lines(text: &str) -> Result<Vec<Self>, ExampleError> {
        #[derive(serde::Deserialize)]
        struct Row<'a> {
            #[serde(default)]
            id: serde_json::Value,
            input: String,
            #[serde(borrow)]
            gold: &'a RawValue,
        }
        let lines = (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()));
        let parse_line = |(number, line): (u64, &str)| match serde_json::from_str(line) {
            Ok(Row { id, input, gold }) => {
                let id = id.as_str().map(str::to_owned).or(id.as_number().map(ToString::to_string));
                Ok(Self::new(id.unwrap_or_else(|| format!("#{number}")), input, gold.get()))
            }
            Err(_) => Err(ExampleError {
                id: format!("#{number}"),
                reason: "the line is not an object with a string `input` and a `gold`".into(),
            }),
        };
        let examples: Vec<_> = lines.filter(|(_, line)| !line.is_empty()).map(parse_line).collect::<Result<_, _>>()?;
        if examples.is_empty() {
            return Err(ExampleError { id: "#1".into(), reason: "the text has no examples".into() });
        }
        Ok(examples)
    }
}

impl fmt::Debug for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Example").field(&self.id).finish_non_exhaustive()
    }
}

/// An example that is malformed, or that violates the contract.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExampleError {
    /// The ID of the example.
    pub id: String,
    /// What is wrong with it.
    pub reason: String,
}

impl fmt::Display for ExampleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "example {}: {}", self.id.escape_debug(), self.reason)
    }
}

impl std::error::Error for ExampleError {}

/// Ranks examples by their similarity to an input. Implemented for any `Fn(&str, usize) -> Vec<usize>`.
pub trait Retriever: Send + Sync {
    /// Returns the indexes of up to `count` examples, nearest first.
    fn retrieve(&self, input: &str, count: usize) -> Vec<usize>;
}

impl<F: Fn(&str, usize) -> Vec<usize> + Send + Sync> Retriever for F {
    fn retrieve(&self, input: &str, count: usize) -> Vec<usize> {
        self(input, count)
    }
}

/// A pool of examples for [`Contract::examples`](crate::Contract::examples).
#[derive(Clone)]
#[must_use]
pub struct Examples {
    pub(super) examples: Vec<Example>,
    /// The indexes of the examples that are never sent, in ascending order.
    pub(super) skipped_indexes: Vec<usize>,
    retriever: Arc<dyn Retriever>,
    count: usize,
    token_budget: usize,
}

/// Has no implementation. It makes the compiler name the missing feature, which it does not do for a method.
#[cfg(not(feature = "bm25"))]
#[diagnostic::on_unimplemented(message = "`Examples::new` needs the feature `bm25` of llm-output", label = "")]
pub trait NeedsBm25 {
    fn into_pool(self) -> Examples;
}

impl Examples {
    /// Creates a pool that is ranked by BM25, over words and over Chinese characters and their pairs.
    #[cfg(feature = "bm25")]
    pub fn new(examples: Vec<Example>) -> Self {
        let index =
            super::bm25_index::Bm25Index::new(&examples.iter().map(|example| &*example.input).collect::<Vec<_>>());
        Self::with_retriever(examples, move |input: &str, count| index.find_nearest(input, count))
    }

    /// Needs the feature `bm25`.
    #[cfg(not(feature = "bm25"))]
    #[doc(hidden)]
    pub fn new(examples: impl NeedsBm25) -> Self {
        examples.into_pool()
    }

    /// Creates a pool that is ranked by `retriever`.
    pub fn with_retriever(examples: Vec<Example>, retriever: impl Retriever + 'static) -> Self {
        Self { examples, skipped_indexes: Vec::new(), retriever: Arc::new(retriever), count: 8, token_budget: 2000 }
    }

    /// Sets the maximum number of examples in a request. Default: 8.
    pub fn count(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// Sets the maximum number of tokens that they take, estimated at 3 bytes each. Default: 2,000.
    pub fn token_budget(self, token_budget: usize) -> Self {
        Self { token_budget, ..self }
    }

    pub(super) fn check_unique_ids(&self) -> Result<(), ExampleError> {
        let mut ids = HashSet::with_capacity(self.examples.len());
        self.examples.iter().find(|example| !ids.insert(&example.id)).map_or(Ok(()), |example| {
            Err(ExampleError { id: example.id.clone(), reason: "an earlier example has the same ID".into() })
        })
    }

    /// Fails if no example could ever be sent.
    pub(super) fn check_token_budget(&self) -> Result<(), ExampleError> {
        let shortest = self.examples.iter().min_by_key(|example| example.count_bytes());
        match shortest.map(|example| (example, example.count_bytes().div_ceil(BYTES_PER_TOKEN))) {
            Some((example, token_count)) if token_count > self.token_budget && self.count > 0 => Err(ExampleError {
                id: example.id.clone(),
                reason: format!(
                    "it is the shortest, and its {token_count} tokens exceed the token budget of {}",
                    self.token_budget
                ),
            }),
            _ => Ok(()),
        }
    }

    /// Returns the examples for `input`, nearest last. `excludes_input` leaves out those with the same input.
    pub(crate) fn select_examples(&self, input: &str, excludes_input: bool) -> Vec<&Example> {
        let (mut selected, mut remaining_bytes) = (Vec::new(), self.token_budget.saturating_mul(BYTES_PER_TOKEN));
        // The spare candidates replace those that are skipped or too long.
        let indexes = self.retriever.retrieve(input, self.count.saturating_mul(2).saturating_add(8));
        let candidates = indexes.into_iter().filter(|index| self.skipped_indexes.binary_search(index).is_err());
        for example in candidates.filter_map(|index| self.examples.get(index)) {
            let byte_count = example.count_bytes();
            if selected.len() < self.count
                && byte_count <= remaining_bytes
                && !(excludes_input && example.input.trim() == input.trim())
            {
                remaining_bytes -= byte_count;
                selected.push(example);
            }
        }
        selected.reverse();
        selected
    }

    #[cfg_attr(not(feature = "batch"), expect(dead_code, reason = "batches compare it on resume"))]
    pub(super) fn compute_fingerprint(&self) -> Fingerprint {
        let rows: Vec<_> = self.examples.iter().map(|example| (&example.input, &example.gold)).collect();
        Fingerprint::of(serde_json::to_vec(&(rows, self.count, self.token_budget)).unwrap_or_default())
    }
}

impl fmt::Debug for Examples {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Examples")
            .field("len", &self.examples.len())
            .field("count", &self.count)
            .finish_non_exhaustive()
    }
}

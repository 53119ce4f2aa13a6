//! Contracts that reach the decoder's rare paths.

use std::collections::BTreeMap;

use llm_output::LlmOutput;

#[derive(Debug, PartialEq, LlmOutput)]
#[serde(tag = "t")]
pub enum InternallyTagged {
    A,
    B { b: Vec<Untagged> },
}

#[derive(Debug, PartialEq, LlmOutput)]
#[serde(untagged)]
pub enum Untagged {
    Number(i8),
    Text(#[llm(length(max = 3), repair("n" => "no"))] String),
    Nested { n: Box<Mixed> },
}

#[derive(Debug, PartialEq, LlmOutput)]
pub enum ExternallyTagged {
    U,
    P(f32, bool),
}

#[derive(Debug, PartialEq, LlmOutput)]
pub struct Mixed {
    #[serde(default, alias = "x")]
    #[llm(unique)]
    k: Vec<ExternallyTagged>,
    m: Option<BTreeMap<u8, Untagged>>,
    #[serde(flatten)]
    tagged: InternallyTagged,
}

#[derive(Debug, PartialEq, LlmOutput)]
#[llm(partial)]
pub struct Lists {
    #[llm(length(max = 40))]
    title: Option<String>,
    #[serde(default)]
    numbers: Vec<f64>,
    #[serde(default)]
    tagged: Vec<InternallyTagged>,
    counts: Option<BTreeMap<String, Vec<i64>>>,
    nested: Option<Box<Lists>>,
}

/// Separate from the others, since a stream withholds each item that has a sensitive field.
#[derive(Debug, PartialEq, LlmOutput)]
pub struct Sensitive {
    #[llm(sensitive)]
    k: Vec<ExternallyTagged>,
    m: Option<BTreeMap<String, Untagged>>,
}

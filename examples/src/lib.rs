//! The five sample contracts. They have no doc comments, which would become part of their prompts.

use llm_output::LlmOutput;

#[derive(Clone, Debug, PartialEq, LlmOutput)]
pub struct Article {
    #[llm(non_blank)]
    pub title: String,
    pub tags: Vec<String>,
    #[llm(range(min = 0, max = 100))]
    pub score: f64,
}

#[derive(Clone, Debug, PartialEq, LlmOutput)]
pub struct Weather {
    #[llm(non_blank)]
    pub city: String,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, LlmOutput)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Celsius,
    Fahrenheit,
}

#[derive(Clone, Debug, PartialEq, LlmOutput)]
pub struct Profile {
    #[llm(non_blank)]
    pub name: String,
    #[llm(range(min = 0, max = 150))]
    pub age: u8,
    #[llm(format = "email")]
    pub email: String,
}

#[derive(Clone, Debug, PartialEq, LlmOutput)]
#[llm(version = 1)]
pub struct Digest {
    #[llm(length(min = 1, max = 500))]
    pub summary: String,
    #[llm(length(max = 20))]
    pub items: Vec<Item>,
    #[llm(range(min = 0, max = 1))]
    pub confidence: f64,
}

#[derive(Clone, Debug, PartialEq, LlmOutput)]
pub struct Item {
    #[llm(length(min = 1, max = 100))]
    pub title: String,
    pub priority: Priority,
}

#[derive(Clone, Copy, Debug, PartialEq, LlmOutput)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, PartialEq, LlmOutput)]
pub struct Intent {
    pub intent: IntentKind,
    pub order_id: Option<String>,
    pub count: u64,
    #[llm(range(min = 0, max = 1))]
    pub confidence: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, LlmOutput)]
#[serde(rename_all = "snake_case")]
pub enum IntentKind {
    QueryOrder,
    CancelOrder,
    Other,
}

//! Test types that together cover every supported shape and rule.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use llm_output::LlmOutput;
use serde::Deserialize;

impl Numbers {
    const MAX_STEPPED: u16 = 900;
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Numbers {
    pub tiny: i8,
    #[llm(range(exclusive_min = 0, max = Self::MAX_STEPPED), multiple_of = 5)]
    pub stepped: u16,
    pub wide: i64,
    #[llm(range(min = 9_007_199_254_740_993))]
    pub beyond_floats: u64,
    #[llm(range(exclusive_min = -1, exclusive_max = 1))]
    pub open: f64,
    #[llm(range(min = 0.1, max = 0.7))]
    pub single: f32,
    #[llm(multiple_of = 0.25)]
    pub quarters: f64,
    #[llm(enum(1, 2, 3))]
    pub level: u8,
    pub positive: std::num::NonZeroU32,
    pub flag: bool,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
#[serde(rename_all = "camelCase")]
pub struct Strings {
    #[llm(length(min = 2, max = 4))]
    pub short_text: String,
    #[llm(non_blank, pattern = r"^\w*\s*$")]
    pub two_patterns: Box<str>,
    #[llm(pattern = r"^[A-Z]-\d{3}$")]
    pub order_id: Option<String>,
    #[llm(enum("red", "dark green"))]
    pub colour: Option<String>,
    #[llm(format = "date")]
    pub day: String,
    #[llm(format = "uri")]
    #[serde(rename = "a \"link\"")]
    pub link: String,
    pub initial: char,
    #[serde(rename = "名字")]
    pub name: String,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Collections {
    #[llm(length(min = 1, max = 3), unique, each(range(max = 10)))]
    pub numbers: Vec<f64>,
    #[llm(each(length(max = 2), each(non_blank)))]
    pub rows: VecDeque<Vec<Option<String>>>,
    pub ordered: BTreeSet<u8>,
    pub hashed: HashSet<String>,
    #[llm(each(range(min = 0)))]
    pub triple: [i32; 3],
    pub pair: (String, Option<bool>),
    #[llm(length(max = 2), each(range(max = 5)))]
    pub counts: HashMap<String, u8>,
    pub by_side: BTreeMap<Side, Point>,
    pub by_number: BTreeMap<u64, bool>,
    pub anything: serde_json::Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, LlmOutput)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Side {
    /// Towards the door.
    #[default]
    FarLeft,
    Right,
}

#[derive(Debug, Default, PartialEq, Deserialize, LlmOutput)]
pub struct Point {
    #[llm(range(min = 0, max = 9))]
    pub x: u8,
    pub y: Option<i16>,
}

fn default_retries() -> u32 {
    7
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Defaults {
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default = "default_retries")]
    #[llm(range(min = 1))]
    pub retries: u32,
    #[serde(default)]
    pub side: Side,
    #[serde(default)]
    pub point: Point,
    #[serde(skip)]
    pub cache: Vec<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Flattened {
    pub id: u8,
    #[serde(flatten)]
    pub point: Point,
    #[serde(flatten)]
    pub event: Internal,
    pub last: bool,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Open {
    pub id: u8,
    #[serde(flatten)]
    pub point: Box<Point>,
    #[serde(flatten)]
    pub rest: BTreeMap<String, bool>,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub enum External {
    Stop,
    Wait,
    Say(#[llm(non_blank)] String),
    Move(#[llm(range(max = 5))] u8, Side),
    Jump { height: Option<u8> },
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "kebab-case")]
pub enum Internal {
    Ping,
    Rename {
        #[llm(length(min = 1))]
        new_name: String,
    },
    Label(Tag),
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
#[serde(tag = "t", content = "c")]
pub enum Adjacent {
    Nothing,
    One(Option<u8>),
    Two(u8, bool),
    Named { at: Point },
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
#[serde(untagged)]
pub enum Untagged {
    Nothing,
    Small(#[llm(range(max = 10))] u8),
    Even(#[llm(multiple_of = 2)] u64),
    Text(String),
    Pair { left: Box<Untagged>, right: Option<bool> },
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Tree {
    #[llm(length(max = 5))]
    pub name: String,
    #[serde(default)]
    pub children: Vec<Tree>,
    /// The next one.
    pub sibling: Option<Box<Self>>,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Page<T> {
    #[llm(length(max = 3))]
    pub rows: Vec<T>,
    pub next: Option<u32>,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Tag {
    #[llm(length(min = 1, max = 8))]
    pub label: String,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
#[llm(range(max = 100))]
pub struct Percent(pub u8);

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
#[serde(transparent)]
pub struct Nickname {
    #[llm(non_blank)]
    pub text: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Span(#[llm(range(max = 3))] pub u8, pub String);

#[derive(Clone, Debug, PartialEq, Deserialize, LlmOutput)]
#[serde(from = "u8", into = "u8")]
#[llm(range(max = 9))]
pub struct Doubled(pub u16);

impl From<u8> for Doubled {
    fn from(half: u8) -> Self {
        Self(u16::from(half) * 2)
    }
}

impl From<Doubled> for u8 {
    fn from(doubled: Doubled) -> Self {
        (doubled.0 / 2) as Self
    }
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct Newtypes {
    #[llm(range(min = 10))]
    pub share: Percent,
    #[llm(length(max = 5))]
    pub nickname: Nickname,
    pub span: Span,
    #[llm(range(min = 2))]
    pub doubled: Doubled,
}

/// Types from other crates.
#[derive(Debug, PartialEq, LlmOutput)]
pub struct ThirdPartyTypes {
    pub day: chrono::NaiveDate,
    pub moment: chrono::DateTime<chrono::Utc>,
    pub clock: chrono::NaiveTime,
    pub civil: jiff::civil::Date,
    pub stamp: Arc<jiff::Timestamp>,
    pub id: uuid::Uuid,
    pub link: url::Url,
    #[llm(range(min = 0, max = 1000), multiple_of = 0.25)]
    pub price: rust_decimal::Decimal,
    pub address: std::net::Ipv4Addr,
}

#[derive(Debug, PartialEq, serde::Serialize, Deserialize, schemars::JsonSchema)]
pub struct ForeignStruct {
    #[schemars(range(max = 5))]
    pub level: u8,
    #[schemars(length(max = 3))]
    pub name: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize, LlmOutput)]
pub struct WithForeign {
    #[llm(foreign)]
    pub one: ForeignStruct,
    #[llm(foreign)]
    pub many: Option<Vec<ForeignStruct>>,
}

//! JSON Schema dialects and the keywords that each supports.

use std::fmt;
use std::str::FromStr;

use super::constraint::Constraint;
use super::node::SchemaKind;
use crate::diagnostics::Code;
use crate::rules::{Bound, Keyword, Num, Unit};

pub(super) const OPENAI_MAX_DEPTH: usize = 10;
pub(super) const OPENAI_MAX_PROPERTIES: usize = 5000;
pub(super) const OPENAI_MAX_ENUM_VALUES: usize = 1000;
/// An enum with more values than the first number is limited to the second number of characters.
pub(super) const OPENAI_LARGE_ENUM_LIMIT: (usize, usize) = (250, 15_000);
pub(super) const OPENAI_MAX_CHARS: usize = 120_000;
pub(super) const ANTHROPIC_MAX_OPTIONALS: usize = 24;
pub(super) const ANTHROPIC_MAX_UNIONS: usize = 16;
const ANTHROPIC_MAX_STRICT_TOOLS: usize = 20;
/// Anthropic refuses "large" `{n,m}` quantifiers, and publishes no limit.
const ANTHROPIC_MAX_QUANTIFIER: u64 = 64;

/// The quantities that Anthropic limits for all the strict tools of a request together.
#[derive(Clone, Copy, Default)]
pub(crate) struct StrictToolCounts {
    pub(super) tools: usize,
    pub(super) optionals: usize,
    pub(super) unions: usize,
}

impl StrictToolCounts {
    /// Adds the counts of one tool, unless the sum would exceed a limit.
    pub fn try_add(&mut self, tool: Self) -> bool {
        let sum = Self {
            tools: self.tools + tool.tools,
            optionals: self.optionals + tool.optionals,
            unions: self.unions + tool.unions,
        };
        let fits = sum.tools <= ANTHROPIC_MAX_STRICT_TOOLS
            && sum.optionals <= ANTHROPIC_MAX_OPTIONALS
            && sum.unions <= ANTHROPIC_MAX_UNIONS;
        *self = if fits { sum } else { *self };
        fits
    }
}

fn has_large_quantifier(pattern: &str) -> bool {
    let bounds =
        pattern.split('{').skip(1).filter_map(|rest| rest.split_once('}')).flat_map(|(range, _)| range.split(','));
    bounds.filter_map(|bound| bound.parse::<u64>().ok()).any(|bound| bound > ANTHROPIC_MAX_QUANTIFIER)
}

/// A JSON Schema dialect. `FromStr` and `Display` use its command-line name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// `draft-2020-12`: the full schema.
    #[default]
    Draft2020_12,
    /// `draft-07`: the full schema with draft-07 keywords.
    Draft07,
    /// `openai`: strict structured outputs and tools.
    OpenAi,
    /// `anthropic`: structured outputs and strict tools.
    Anthropic,
    /// `gemini`: `responseJsonSchema`.
    Gemini,
    /// `local`: servers that compile the schema to a grammar (llama.cpp, Ollama, vLLM).
    Local,
}

/// A contract's schema in one dialect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DialectSchema {
    /// The schema, minified, with fields in declared order.
    pub text: String,
    /// The rules that the dialect does not support. They are moved into descriptions, and are still enforced when the
    /// reply is parsed.
    pub moved: Vec<MovedRule>,
}

/// A rule that the provider will not enforce.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MovedRule {
    /// JSON path of the field, such as `items[*].title`.
    pub path: String,
    /// The text of the rule, as it appears in the field's description.
    pub rule: String,
}

/// The error returned when a string is not the name of a [`Dialect`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UnknownDialect;

impl fmt::Display for UnknownDialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown dialect; use one of {}", DIALECT_NAMES.join(", "))
    }
}

impl std::error::Error for UnknownDialect {}

const DIALECT_NAMES: [&str; 6] = ["draft-2020-12", "draft-07", "openai", "anthropic", "gemini", "local"];

impl Dialect {
    /// All dialects, in declaration order.
    pub const ALL: &[Self] =
        &[Self::Draft2020_12, Self::Draft07, Self::OpenAi, Self::Anthropic, Self::Gemini, Self::Local];

    pub(crate) fn is_standard(self) -> bool {
        matches!(self, Self::Draft2020_12 | Self::Draft07)
    }

    pub(crate) fn needs_object_root(self) -> bool {
        matches!(self, Self::OpenAi | Self::Anthropic)
    }

    /// Whether an absent optional field may be encoded as null. A grammar would otherwise order optional fields last,
    /// and Anthropic limits their number.
    pub(crate) fn encodes_absent_as_null(self) -> bool {
        matches!(self, Self::OpenAi | Self::Anthropic | Self::Local)
    }

    fn supports_keyword(self, keyword: &Keyword) -> bool {
        keyword.is_portable
            && match (self, keyword.name, keyword.json.trim_matches('"')) {
                (Self::OpenAi, "format", "uri") => false,
                (Self::Anthropic, "pattern", pattern) if has_large_quantifier(pattern) => false,
                (Self::OpenAi, "multipleOf" | "pattern" | "format", _)
                | (Self::Anthropic, "pattern" | "format", _)
                | (Self::Gemini | Self::Local, "format", "date" | "date-time" | "time") => true,
                _ => false,
            }
    }

    /// Returns the part of `constraint` that the dialect can express as keywords, and whether that part is complete.
    pub(super) fn get_supported_part<'s>(
        self,
        constraint: Constraint<'s>,
        kind: &SchemaKind,
    ) -> (Option<Constraint<'s>>, bool) {
        let is_list = matches!(kind, SchemaKind::List(_));
        let is_supported = match (self, constraint) {
            (_, Constraint::Other(_)) => false,
            // No keyword constrains a number that is written as a string.
            (_, Constraint::Range(..)) if matches!(kind, SchemaKind::String) => false,
            (_, Constraint::Predicate(predicate))
                if matches!(kind, SchemaKind::String) && predicate.get_code() == Code::MultipleOf =>
            {
                false
            }
            (Self::Draft2020_12 | Self::Draft07, _) => true,
            (_, Constraint::Predicate(predicate)) => self.supports_keyword(&predicate.to_keyword()),
            (Self::OpenAi, Constraint::Range(..)) => true,
            (Self::OpenAi | Self::Gemini, Constraint::Length(..)) => is_list,
            (Self::Anthropic, Constraint::Length(min @ 1.., max, unit)) if is_list => {
                return (Some(Constraint::Length(1, usize::MAX, unit)), min == 1 && max == usize::MAX);
            }
            (Self::Gemini, Constraint::Range(lower, upper)) => {
                let to_inclusive = |bound: Option<Bound>, direction| match (bound, kind) {
                    (Some(bound), SchemaKind::Number { integer: true, .. }) if bound.exclusive => {
                        Some(Bound::closed(Num::signed(bound.to_inclusive_integer(direction))))
                    }
                    _ => bound.map(|bound| Bound::closed(bound.value)),
                };
                return (
                    Some(Constraint::Range(to_inclusive(lower, 1), to_inclusive(upper, -1))),
                    [lower, upper].iter().flatten().all(|bound| !bound.exclusive),
                );
            }
            // A grammar enforces an upper bound by truncating the value: 999 becomes a valid 99.
            (Self::Local, Constraint::Length(min @ 1..=100, max, unit)) if is_list || matches!(unit, Unit::Chars) => {
                return (Some(Constraint::Length(min, usize::MAX, unit)), max == usize::MAX);
            }
            _ => false,
        };
        (is_supported.then_some(constraint), is_supported)
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(DIALECT_NAMES[*self as usize])
    }
}

impl FromStr for Dialect {
    type Err = UnknownDialect;

    fn from_str(name: &str) -> Result<Self, UnknownDialect> {
        let normalize = |name: &str| name.to_lowercase().replace(['-', '_'], "");
        match normalize(name).as_str() {
            "202012" | "draft2020" => Ok(Self::Draft2020_12),
            "draft7" => Ok(Self::Draft07),
            "openaistrict" => Ok(Self::OpenAi),
            "ollama" | "llamacpp" | "vllm" => Ok(Self::Local),
            name => {
                Self::ALL.iter().copied().find(|dialect| normalize(&dialect.to_string()) == name).ok_or(UnknownDialect)
            }
        }
    }
}

//! Repair rules, rule sets and the records of applied repairs.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::path::Path;

/// A kind of repair. [`Contract::allow`](crate::Contract::allow) enables it and
/// [`deny`](crate::Contract::deny) disables it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RepairRule {
    /// Prose, tags, malformed code fences, end tokens or an extra `}` around a single answer.
    Prose,
    /// Reasoning other than one leading `<think>` block.
    Reasoning,
    /// The same answer twice.
    RepeatedAnswer,
    /// `{{…}}`, as in a template.
    DoubledBraces,
    /// A comma before a closing bracket.
    TrailingComma,
    /// No comma between two fields.
    MissingComma,
    /// `//`, `/* */` and `#` comments.
    Comment,
    /// A key without quotes.
    BareKey,
    /// An enum value without quotes.
    BareWord,
    /// Single, curly or triple quotes.
    Quotes,
    /// `True`, `False`, `None`, their upper-case JSON forms such as `NULL`, and tuples.
    PythonLiteral,
    /// Full-width punctuation between tokens.
    FullWidth,
    /// No-break, ideographic and zero-width spaces between tokens.
    OddSpace,
    /// A raw line break or tab in a string.
    RawNewline,
    /// `\'` and `\_`.
    NeedlessEscape,
    /// `"3"` for 3.
    QuotedNumber,
    /// `"true"` for true.
    QuotedBoolean,
    /// An integer where a string is expected.
    IntegerAsString,
    /// `.9`, `70.` and `4_500`.
    NumberSpelling,
    /// An object or list encoded in a string.
    EncodedJson,
    /// A key in another case or spacing.
    KeySpelling,
    /// An enum value in another case or spacing.
    EnumSpelling,
    /// A one-element array around a value.
    SingleItem,
    /// A single wrapper key: the type's name, `properties`, `data`, `result` or `arguments`.
    WrapperKey,
    /// A duplicate key with an equal value.
    EqualDuplicate,
    /// A missing final `}` of the root object, if the provider stopped normally and no field can be missing.
    LastBrace,
    /// `""` for `None`. Disabled unless explicitly allowed, even in lenient mode.
    EmptyAsNone,
    /// A custom repair declared with `repair(..)` or `repair_with`. Enabled in strict and lenient mode.
    Approved,
    /// A `#[serde(alias)]` was used. Enabled in strict and lenient mode.
    Alias,
    /// A `#[serde(default)]` filled a missing field. Always enabled, because the schema declares the default.
    Default,
}

impl RepairRule {
    /// Incremented whenever a release changes what a rule accepts, so that audit records can be compared.
    pub const VERSION: u32 = 2;

    /// Whether this rule records only alternative spellings of names or values that the contract declares.
    pub(super) fn records_declared_text(self) -> bool {
        matches!(self, Self::QuotedBoolean | Self::KeySpelling | Self::EnumSpelling | Self::Alias)
    }
}

impl fmt::Display for RepairRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RepairSet(u64);

impl RepairSet {
    pub const EMPTY: Self = Self(0);
    pub const STRICT: Self = Self(0).with(RepairRule::Approved).with(RepairRule::Alias);
    pub const LENIENT: Self = Self((1 << RepairRule::EmptyAsNone as u8) - 1).union(Self::STRICT);
    /// The repairs that depend on the target type.
    pub const COERCIONS: Self = Self(0)
        .with(RepairRule::QuotedNumber)
        .with(RepairRule::QuotedBoolean)
        .with(RepairRule::IntegerAsString)
        .with(RepairRule::EncodedJson)
        .with(RepairRule::KeySpelling)
        .with(RepairRule::EnumSpelling)
        .with(RepairRule::SingleItem)
        .with(RepairRule::EmptyAsNone);

    pub const fn with(self, rule: RepairRule) -> Self {
        Self(self.0 | 1 << rule as u8)
    }

    pub const fn without(self, rule: RepairRule) -> Self {
        Self(self.0 & !(1 << rule as u8))
    }

    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn difference(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Formats the rule version and the bit mask for audit records.
    pub fn label(self) -> String {
        format!("v{}:{:x}", RepairRule::VERSION, self.0)
    }

    pub const fn contains(self, rule: RepairRule) -> bool {
        self.0 & 1 << rule as u8 != 0
    }
}

/// How to compute a record's `before` and `after` lazily from its span.
#[derive(Clone)]
pub(crate) enum Change {
    To(&'static str),
    Quoted,
    Requoted,
    Unquoted,
    Explicit(Box<(Cow<'static, str>, String)>),
}

impl Change {
    pub fn explicit(before: impl Into<Cow<'static, str>>, after: impl Into<String>) -> Self {
        Self::Explicit(Box::new((before.into(), after.into())))
    }
}

/// The record of an applied repair, default value or alias.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// The rule that applied.
    pub rule: RepairRule,
    /// JSON path of the value that was repaired or contains the repair.
    pub path: Path,
    /// The original text, truncated. `***` if it may be sensitive.
    pub before: String,
    /// The repaired text, truncated and redacted like `before`.
    pub after: String,
    /// Whether the value at `path` passed validation after the repair.
    pub passed: bool,
    /// Byte range of the repaired text in the reply.
    pub span: Range<usize>,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rule {
            RepairRule::Default => write!(f, "{}: missing, used default `{}`", self.path, self.after),
            RepairRule::Prose | RepairRule::Reasoning => {
                write!(f, "{}: {}: {} skipped", self.path, self.rule, self.before)
            }
            rule => write!(f, "{}: {rule}: `{}` to `{}`", self.path, self.before, self.after),
        }
    }
}

type LazyRepairs = LazyLock<Vec<Repair>, Box<dyn FnOnce() -> Vec<Repair> + Send>>;

/// The repairs applied to one reply, in source order. Dereferences to `[Repair]`.
// Building the records costs more than parsing, so it is deferred until first access.
#[derive(Clone, Default)]
pub struct Repairs(Option<Arc<LazyRepairs>>);

impl Repairs {
    pub(super) fn new_lazy(build: impl FnOnce() -> Vec<Repair> + Send + 'static) -> Self {
        Self(Some(Arc::new(LazyLock::new(Box::new(build)))))
    }

    /// Whether the reply was parsed without any repair.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl Deref for Repairs {
    type Target = [Repair];

    fn deref(&self) -> &[Repair] {
        self.0.as_deref().map_or(&[], |records| records)
    }
}

impl<'a> IntoIterator for &'a Repairs {
    type Item = &'a Repair;
    type IntoIter = std::slice::Iter<'a, Repair>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for Repairs {
    type Item = Repair;
    type IntoIter = std::vec::IntoIter<Repair>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from(&*self).into_iter()
    }
}

impl fmt::Debug for Repairs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl Serialize for Repairs {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

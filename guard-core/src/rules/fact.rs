//! Request facts: constraints on a value that are read from the request context.

use std::any::Any;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::OnceLock;

use super::quotation::SourceIndex;
use super::range::Bound;
use crate::diagnostics::{Code, Description, Phrase};

/// A constraint that one request places on a value. Values are canonical JSON.
pub enum Fact<'c> {
    /// The request does not constrain the value.
    Unconstrained,
    Equals(String),
    OneOf(Vec<String>),
    QuotedFrom(&'c str),
    QuotedFromInput {
        input: &'c InputText,
        /// Whether the key may be left out.
        is_optional: bool,
        /// Overrides whether the type of the value accepts null.
        is_nullable: Option<bool>,
    },
    /// A bound on a number or on a length.
    Bound(Box<Bounds>),
}

/// The text of a request's user messages. It is passed to a [`FactSource`] like a context.
#[derive(Default)]
pub struct InputText {
    pub(crate) text: String,
    index: OnceLock<SourceIndex>,
}

impl InputText {
    pub(crate) fn new(text: String) -> Self {
        Self { text, index: OnceLock::new() }
    }

    pub(crate) fn get_index(&self) -> &SourceIndex {
        self.index.get_or_init(|| SourceIndex::new(&self.text))
    }
}

/// The fact source of `quoted_from = input`.
pub fn quote_input(source: &dyn Any) -> Option<Fact<'_>> {
    Some(Fact::QuotedFromInput { input: source.downcast_ref()?, is_optional: false, is_nullable: None })
}

/// Like [`quote_input`], for a property of a schema that was given as text.
pub(crate) fn quote_input_in_schema<const IS_OPTIONAL: bool, const IS_NULLABLE: bool>(
    source: &dyn Any,
) -> Option<Fact<'_>> {
    Some(Fact::QuotedFromInput {
        input: source.downcast_ref()?,
        is_optional: IS_OPTIONAL,
        is_nullable: Some(IS_NULLABLE),
    })
}

/// The limits of `range` and `length`.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    pub min_length: usize,
    pub max_length: usize,
}

impl Bounds {
    pub(crate) const NONE: Self = Self { lower: None, upper: None, min_length: 0, max_length: usize::MAX };
}

/// Reads a fact from the context, or returns `None` for a context of another type.
pub type FactSource = for<'c> fn(&'c dyn Any) -> Option<Fact<'c>>;

/// Caches the facts of one pass by `FactSource` address, so that a long list of values is encoded once
/// instead of once per item.
#[derive(Default)]
pub(crate) struct FactCache<'c>(HashMap<usize, Rc<IndexedFact<'c>>>);

impl<'c> FactCache<'c> {
    /// Returns `None` if `source` reads neither `context` nor `input`.
    pub fn get_fact(
        &mut self,
        context: Option<&'c dyn Any>,
        input: Option<&'c InputText>,
        source: FactSource,
    ) -> Option<Rc<IndexedFact<'c>>> {
        if let Some(fact) = self.0.get(&(source as usize)) {
            return Some(fact.clone());
        }
        let fact = context.and_then(source).or_else(|| source(input?))?;
        let members = if let Fact::OneOf(values) = &fact { values.iter().cloned().collect() } else { HashSet::new() };
        let fact = Rc::new(IndexedFact { fact, members, source_index: OnceCell::new() });
        Some(self.0.entry(source as usize).or_insert(fact).clone())
    }
}

/// A `Fact` with its lookup indexes.
pub(crate) struct IndexedFact<'c> {
    fact: Fact<'c>,
    /// The values of a `Fact::OneOf`.
    members: HashSet<String>,
    /// The tokens of a `Fact::QuotedFrom`.
    source_index: OnceCell<SourceIndex>,
}

impl IndexedFact<'_> {
    /// Returns the issue code if the canonical `json` violates the fact. `text` is its content, if it is a string.
    pub fn find_violation(&self, json: &str, text: Option<&str>) -> Option<Code> {
        let check_quote = |index: &SourceIndex| index.find(json, text).is_none().then_some(Code::NotQuoted);
        match &self.fact {
            Fact::Unconstrained | Fact::Bound(_) => None,
            Fact::Equals(expected) => (json != expected).then_some(Code::Fact),
            _ if json == "null" => None,
            Fact::OneOf(_) => (!self.members.contains(json)).then_some(Code::Fact),
            Fact::QuotedFrom(source) => check_quote(self.source_index.get_or_init(|| SourceIndex::new(source))),
            Fact::QuotedFromInput { input, .. } => check_quote(input.get_index()),
        }
    }

    pub fn get_bounds(&self) -> Option<&Bounds> {
        if let Fact::Bound(bounds) = &self.fact { Some(bounds) } else { None }
    }

    /// Returns the values of a `Fact::OneOf`, if it has any.
    pub fn get_listed_values(&self) -> Option<&[String]> {
        if let Fact::OneOf(values) = &self.fact { Some(&values[..]).filter(|values| !values.is_empty()) } else { None }
    }

    /// Orders the facts that list values, narrowest first. Other facts have no rank.
    pub fn get_value_rank(&self) -> Option<u8> {
        match self.fact {
            Fact::Equals(_) => Some(0),
            Fact::OneOf(_) => Some(1),
            Fact::Unconstrained | Fact::QuotedFrom(_) | Fact::QuotedFromInput { .. } | Fact::Bound(_) => None,
        }
    }

    /// Whether the model can answer null. `is_nullable` is what the type of the value says.
    pub fn allows_null(&self, is_nullable: bool, encodes_absent_as_null: bool) -> bool {
        match self.fact {
            Fact::QuotedFromInput { is_optional, is_nullable: Some(is_nullable), .. } => {
                is_nullable || is_optional && encodes_absent_as_null
            }
            _ => is_nullable,
        }
    }

    pub fn describe(&self, is_nullable: bool, is_sensitive: bool) -> Description {
        match &self.fact {
            Fact::QuotedFrom(_) | Fact::QuotedFromInput { .. } if is_nullable => Phrase::QuotedOrNull.into(),
            Fact::QuotedFromInput { is_optional: true, .. } => Phrase::QuotedOrOmitted.into(),
            Fact::QuotedFrom(_) | Fact::QuotedFromInput { .. } => Phrase::Quoted.into(),
            Fact::OneOf(values) if values.is_empty() && is_nullable => Phrase::Null.into(),
            Fact::OneOf(values) if !is_sensitive && !values.is_empty() => {
                Description::one_of(values).or_null(is_nullable)
            }
            Fact::Equals(json) if !is_sensitive && !json.starts_with(['{', '[']) => Description::one_of([json]),
            _ => Phrase::RequestValue.into(),
        }
    }
}

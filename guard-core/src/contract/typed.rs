//! `LlmOutput` and its `Contract`, which are defined in terms of each other.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use super::examples::Examples;
use super::prompt::Prompt;
use crate::codec::kind::{Needs, Ready, Supplied};
use crate::codec::{ContractView, Describe, Encoder};
use crate::diagnostics::quoting::{escape_controls, quote};
use crate::diagnostics::{Issue, Phrase, Rejection, RepairRule, RepairSet, Repairs, Wording};
use crate::json::Limits;
use crate::parse::{Fingerprint, SchemaCache, Settings};
use crate::rules::InputText;
use crate::schema::{ContractError, Dialect, DialectSchema, Quote};

/// A type that can be parsed from a model's reply. Derive it; see the [crate documentation](crate).
///
/// Lists, maps, `Option` and [`Maybe`](crate::Maybe) of such types implement it too, and so can be the root.
pub trait LlmOutput: Describe {
    /// The type's name, which is the schema's title.
    const NAME: &'static str;

    /// The number in `#[llm(version = N)]`.
    const VERSION: Option<u64> = None;

    /// Returns the contract with default settings. Its builder methods set lenient mode, a context or a dialect.
    #[inline]
    fn contract() -> Contract<'static, Self, Self::Context> {
        Contract::new()
    }

    /// Returns the JSON Schema, draft 2020-12.
    fn output_schema() -> schemars::Schema {
        Self::contract().output_schema()
    }

    /// Returns the JSON Schema as minified text, with fields in declaration order.
    fn schema_text() -> String {
        Self::contract().schema_text()
    }

    /// Returns the prompt text: instructions and a compact schema outline that includes every rule.
    fn prompt() -> Prompt {
        Self::contract().prompt()
    }

    /// Returns a hash of the schema without its descriptions and examples.
    fn fingerprint() -> Fingerprint {
        Self::contract().fingerprint()
    }

    /// Parses `reply` in strict mode.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with every issue of `reply`.
    #[inline]
    fn parse(reply: &str) -> Result<Self, Rejection>
    where
        Self::Context: Supplied,
    {
        Self::contract().parse_value(reply)
    }

    /// Serializes the value to JSON, including the version. The result round-trips if the value satisfies the rules.
    ///
    /// # Errors
    /// Fails if the value has no JSON representation that round-trips, such as NaN.
    fn to_json(&self) -> Result<String, Rejection> {
        let mut encoder = Encoder::with_capacity(256);
        encoder.preserves_foreign_key_order = true;
        self.encode(&mut encoder);
        if encoder.needs_round_trip_check {
            Self::contract().validate_round_trip(self, &encoder.output)?;
        }
        Ok(encoder.output)
    }

    /// Validates a value constructed in code against the same rules and checks as a reply.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with every issue of the value.
    fn check_rules(&self) -> Result<(), Rejection>
    where
        Self::Context: Supplied,
    {
        Self::contract().check_rules(self)
    }

    /// Returns the schema's title.
    #[doc(hidden)]
    fn get_schema_name() -> Cow<'static, str> {
        Self::NAME.into()
    }

    /// Parses a reply as the `upgrades_from` type, and converts it to `Self`.
    #[doc(hidden)]
    fn parse_and_upgrade<S>(
        _contract: &Contract<'_, Self, S>,
        _reply: &str,
    ) -> Option<Result<Accepted<Self>, Rejection>> {
        None
    }
}

/// The signature of [`LlmOutput::parse_and_upgrade`].
pub(super) type Upgrader<T, S> = fn(&Contract<'_, T, S>, &str) -> Option<Result<Accepted<T>, Rejection>>;

/// A reply that passed every validation stage. `Debug` does not print the value.
#[derive(Clone)]
#[non_exhaustive]
pub struct Accepted<T> {
    /// The parsed value.
    pub value: T,
    /// The repairs applied, including defaults and aliases.
    pub repairs: Repairs,
    /// The `warn(..)` rules that the value violates.
    pub warnings: Vec<Issue>,
    /// The location in the input of each value that has `quoted_from = input`.
    pub quotes: Vec<Quote>,
}

impl<T> Accepted<T> {
    #[cfg(feature = "batch")]
    pub(super) fn map<U>(self, convert: impl FnOnce(T) -> U) -> Accepted<U> {
        Accepted { value: convert(self.value), repairs: self.repairs, warnings: self.warnings, quotes: self.quotes }
    }
}

impl<T> fmt::Debug for Accepted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accepted")
            .field("repairs", &self.repairs)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

/// The contract of `T` with its settings. The same object generates the prompt and the schema and parses the reply, so
/// the three are always consistent.
///
/// `S` is [`Needs<C>`] until a type with `#[llm(context = C)]` is given its [`context`](Self::context).
///
/// ```
/// use llm_output::{LlmOutput, RepairRule};
///
/// #[derive(Debug, LlmOutput)]
/// struct Rating {
///     #[llm(range(min = 1, max = 5))]
///     stars: u8,
/// }
///
/// let contract = Rating::contract().lenient();
/// let accepted = contract.parse(r#"{"stars": "4"}"#).unwrap();
/// assert_eq!((accepted.value.stars, accepted.repairs[0].rule), (4, RepairRule::QuotedNumber));
/// ```
#[must_use]
pub struct Contract<'c, T, S = Ready> {
    pub(crate) settings: Settings<'c>,
    /// The schema restricted by the request context, shared by clones.
    request_schema_cache: Option<Arc<OnceLock<SchemaCache>>>,
    /// Few-shot examples, as pairs of input and answer JSON.
    examples: Vec<(String, String)>,
    pub(crate) example_pool: Option<Arc<Examples>>,
    marker: PhantomData<fn() -> (T, S)>,
}

impl<T, S> Clone for Contract<'_, T, S> {
    fn clone(&self) -> Self {
        Self {
            settings: self.settings.clone(),
            request_schema_cache: self.request_schema_cache.clone(),
            examples: self.examples.clone(),
            example_pool: self.example_pool.clone(),
            marker: PhantomData,
        }
    }
}

impl<T: LlmOutput, S> fmt::Debug for Contract<'_, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contract")
            .field("name", &self.get_name())
            .field("dialect", &self.settings.dialect)
            .finish_non_exhaustive()
    }
}

impl<T: LlmOutput, C: Any + Send + Sync> Contract<'_, T, Needs<C>> {
    /// Sets the request context. Its facts restrict the schema, the prompt and the feedback.
    pub fn context(self, context: &C) -> Contract<'_, T> {
        self.with_any_context(Some(context))
    }
}

impl<'c, T: LlmOutput, S> Contract<'c, T, S> {
    #[inline]
    pub(super) fn new() -> Self {
        let settings = Settings {
            allowed: RepairSet::STRICT,
            denied: RepairSet::EMPTY,
            limits: Limits::DEFAULT,
            wording: Wording::english(),
            dialect: Dialect::Draft2020_12,
            context: None,
            input: None,
            get_type_schema: || SchemaCache::of::<T>(T::get_schema_name, T::VERSION),
            get_type_redaction: || &SchemaCache::of::<T>(T::get_schema_name, T::VERSION).redaction,
            dynamic_root: None,
        };
        Self { settings, request_schema_cache: None, examples: Vec::new(), example_pool: None, marker: PhantomData }
    }

    pub(crate) fn with_any_context<'d>(self, context: Option<&'d (dyn Any + Send + Sync)>) -> Contract<'d, T> {
        let settings = self.settings.with_context(context);
        Contract {
            settings,
            request_schema_cache: context.map(|_| Arc::default()),
            examples: self.examples,
            example_pool: self.example_pool,
            marker: PhantomData,
        }
    }

    /// Returns a contract for `U` with the same settings.
    pub(crate) fn for_type<U: LlmOutput>(&self) -> Contract<'c, U> {
        let Settings { get_type_schema, get_type_redaction, .. } = Contract::<U>::new().settings;
        // An older version of a type may contain the same secret without marking it `sensitive`.
        let get_type_redaction =
            if self.is_sensitive() { self.settings.get_type_redaction } else { get_type_redaction };
        let settings = Settings { get_type_schema, get_type_redaction, dynamic_root: None, ..self.settings.clone() };
        Contract {
            request_schema_cache: settings.context.map(|_| Arc::default()),
            settings,
            examples: Vec::new(),
            example_pool: None,
            marker: PhantomData,
        }
    }

    /// Returns a copy in the `Ready` typestate, which the retry loop requires.
    pub(crate) fn to_ready(&self) -> Contract<'c, T> {
        self.cast()
    }

    /// Returns a copy with another value type, which `Settings::dynamic_root` must be set to decode.
    pub(super) fn cast<U>(&self) -> Contract<'c, U> {
        Contract {
            settings: self.settings.clone(),
            request_schema_cache: self.request_schema_cache.clone(),
            examples: self.examples.clone(),
            example_pool: self.example_pool.clone(),
            marker: PhantomData,
        }
    }

    /// Resets the dialect to draft 2020-12, to parse text that has no dialect-specific encoding.
    pub(crate) fn with_default_dialect(mut self) -> Self {
        self.settings.dialect = Dialect::Draft2020_12;
        self
    }

    /// Disables all repairs except custom repairs and aliases. This is the default.
    pub fn strict(mut self) -> Self {
        self.settings.allowed = RepairSet::STRICT.difference(self.settings.denied);
        self
    }

    /// Enables the repairs whose result is unambiguous.
    #[inline]
    pub fn lenient(mut self) -> Self {
        self.settings.allowed = self.settings.allowed.union(RepairSet::LENIENT).difference(self.settings.denied);
        self
    }

    /// Enables the repair `rule`.
    pub fn allow(mut self, rule: RepairRule) -> Self {
        self.settings.allowed = self.settings.allowed.with(rule);
        self.settings.denied = self.settings.denied.without(rule);
        self
    }

    /// Disables the repair `rule`. Only [`allow`](Self::allow) re-enables it.
    pub fn deny(mut self, rule: RepairRule) -> Self {
        self.settings.allowed = self.settings.allowed.without(rule);
        self.settings.denied = self.settings.denied.with(rule);
        self
    }

    /// Sets the limits on size, depth and issue count.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Sets the phrase templates of the prompt and the feedback.
    pub fn wording(mut self, wording: Wording) -> Self {
        self.settings.wording = wording;
        self
    }

    /// Sets the dialect of [`dialect_schema`](Self::dialect_schema) and of the tools. The parser then also accepts that
    /// dialect's encodings: null for a defaulted field, a root list or enum under the key `result`, and, for Anthropic,
    /// enum values in a different letter case.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.settings.dialect = dialect;
        let changes_case = dialect == Dialect::Anthropic && !self.settings.denied.contains(RepairRule::EnumSpelling);
        if changes_case { self.allow(RepairRule::EnumSpelling) } else { self }
    }

    /// Adds a few-shot example to the prompt. `answer` is validated against the rules and checks, but not against
    /// request facts.
    ///
    /// # Errors
    /// Returns a [`Rejection`] with every issue of `answer`.
    pub fn example(mut self, input: impl Into<String>, answer: &T) -> Result<Self, Rejection> {
        self.validate_value(answer, None)?;
        answer.to_json()?;
        self.examples.push((input.into(), Encoder::encode_json(answer)));
        Ok(self)
    }

    pub(crate) fn get_schema_cache(&self) -> &SchemaCache {
        let type_cache = self.settings.get_schema_cache();
        match (&self.request_schema_cache, self.settings.context) {
            (Some(cache), Some(context)) => cache.get_or_init(|| type_cache.for_context(context)),
            _ => type_cache,
        }
    }

    /// Sets the text that `quoted_from = input` refers to. Without it, the retry loop uses the request's user messages,
    /// and `parse` rejects the reply.
    pub fn input(mut self, text: impl Into<String>) -> Self {
        self.settings.input = Some(Arc::new(InputText::new(text.into())));
        self
    }

    /// Sets the request input, if a rule refers to it and none is set.
    pub(crate) fn with_default_input(mut self, get_input: impl FnOnce() -> Option<String>) -> Self {
        if self.settings.input.is_none() && self.settings.get_schema_cache().document.needs_input {
            self.settings.input = get_input().map(|text| Arc::new(InputText::new(text)));
        }
        self
    }

    pub(crate) fn get_name(&self) -> &str {
        &self.settings.get_schema_cache().document.name
    }

    pub(crate) fn get_version(&self) -> Option<u64> {
        self.settings.get_schema_cache().version
    }

    /// Whether any field, at any depth, is `sensitive`.
    pub fn is_sensitive(&self) -> bool {
        self.settings.get_redaction().is_sensitive
    }

    /// Returns the full JSON Schema, draft 2020-12.
    pub fn output_schema(&self) -> schemars::Schema {
        self.get_schema_cache().schema(&self.settings.wording)
    }

    /// Returns the JSON Schema as minified text, with fields in declaration order.
    pub fn schema_text(&self) -> String {
        self.get_schema_cache().schema_text(&self.settings.wording)
    }

    /// Returns the schema in the contract's [`dialect`](Self::dialect), and the rules that the dialect does not
    /// support.
    ///
    /// # Errors
    /// Fails if the dialect does not support the type of a field.
    pub fn dialect_schema(&self) -> Result<DialectSchema, ContractError> {
        self.render_dialect_schema(false)
    }

    pub(crate) fn render_dialect_schema(&self, omits_long_lists: bool) -> Result<DialectSchema, ContractError> {
        self.get_schema_cache().get_dialect_schema(self.settings.dialect, &self.settings.wording, omits_long_lists)
    }

    /// Checks the contract for errors that cannot be detected at compile time. Call it at startup.
    ///
    /// # Errors
    /// Fails if an example or a repair violates the rules, no value satisfies the facts, or the dialect does not
    /// support a field.
    pub fn validate(&self) -> Result<(), ContractError> {
        if let Some(error) = self.get_schema_cache().document.definition_errors.first() {
            return Err(error.clone());
        }
        if self.settings.dialect.is_standard() { Ok(()) } else { self.dialect_schema().map(drop) }
    }

    /// Returns the prompt text: instructions and a compact schema outline that includes every rule.
    pub fn prompt(&self) -> Prompt {
        let (schema_cache, Settings { wording, dialect, .. }) = (self.get_schema_cache(), &self.settings);
        let outline = schema_cache.outline(*dialect, wording);
        if self.examples.is_empty() {
            return Prompt(outline);
        }
        let mut text = outline.to_string();
        for (input, answer) in &self.examples {
            let answer = if schema_cache.wraps_root(*dialect) {
                crate::schema::wrap_in_result_key(answer)
            } else {
                answer.clone()
            };
            text.push('\n');
            wording.write(&mut text, Phrase::ExamplePair, &quote(input), &escape_controls(&answer));
        }
        Prompt(text.into())
    }

    /// Returns a hash of the schema without its descriptions, examples and request facts.
    pub fn fingerprint(&self) -> Fingerprint {
        self.settings.get_schema_cache().fingerprint()
    }

    /// Returns a hash of the prompt without request facts.
    pub(crate) fn get_prompt_fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&*self.clone().with_any_context(None).prompt())
    }
}

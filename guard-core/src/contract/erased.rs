//! Type erasure for `Contract`, for batches, workers and the command line.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::any_value::{AnyValue, ErasedRoot};
use super::typed::{Accepted, Contract, LlmOutput, Upgrader};
use crate::codec::kind::{Needs, Ready};
use crate::diagnostics::{Rejection, RepairSet};
use crate::parse::{Fingerprint, Finish};
use crate::schema::Dialect;

type BoxedContext = Box<dyn Any + Send + Sync>;

/// A contract state whose context can come from a row or the command line: either no context, or a type
/// that implements `Deserialize`.
#[diagnostic::on_unimplemented(
    message = "this contract's context cannot be read from a row",
    note = "derive `serde::Deserialize` for the context type"
)]
pub trait ContextFromJson: 'static {
    #[doc(hidden)]
    const READ: Option<fn(&str) -> serde_json::Result<BoxedContext>>;
}

impl ContextFromJson for Ready {
    const READ: Option<fn(&str) -> serde_json::Result<BoxedContext>> = None;
}

impl<C: DeserializeOwned + Send + Sync + 'static> ContextFromJson for Needs<C> {
    const READ: Option<fn(&str) -> serde_json::Result<BoxedContext>> =
        Some(|json| Ok(Box::new(serde_json::from_str::<C>(json)?)));
}

/// A contract whose value type is erased. Any [`Contract`] converts into one.
#[derive(Clone)]
pub struct AnyContract {
    /// The contract without the context of a row.
    pub(crate) base: Contract<'static, AnyValue>,
    pub(crate) is_lenient: bool,
    /// The dialect that stored replies were generated for.
    pub(crate) stored_dialect: Option<Dialect>,
    /// The system message of every request.
    pub(crate) instructions: Option<Arc<str>>,
    read_context: Option<fn(&str) -> serde_json::Result<BoxedContext>>,
    upgrade: Upgrader<AnyValue, Ready>,
}

impl fmt::Debug for AnyContract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyContract").field(&self.base.get_name()).finish()
    }
}

impl<T: LlmOutput + Send, S: ContextFromJson> From<Contract<'static, T, S>> for AnyContract {
    fn from(contract: Contract<'static, T, S>) -> Self {
        let (mut base, allowed) = (contract.cast(), contract.settings.allowed);
        base.settings.dynamic_root = Some(Arc::new(ErasedRoot(contract.to_ready())));
        Self {
            base,
            is_lenient: allowed.union(RepairSet::LENIENT) == allowed,
            stored_dialect: None,
            instructions: None,
            read_context: S::READ,
            upgrade: |contract, reply| {
                let result = T::parse_and_upgrade(&contract.for_type(), reply)?;
                Some(result.map(|accepted| accepted.map(AnyValue::new)))
            },
        }
    }
}

impl AnyContract {
    #[cfg(any(feature = "amqp", feature = "cli"))]
    pub(crate) fn with_parse_options(&self, is_lenient: bool, stored_dialect: Option<Dialect>) -> Self {
        let base = if is_lenient { self.base.clone().lenient() } else { self.base.clone() };
        Self {
            base,
            is_lenient: self.is_lenient || is_lenient,
            stored_dialect,
            instructions: self.instructions.clone(),
            ..*self
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn needs_context(&self) -> bool {
        self.read_context.is_some()
    }

    /// Returns the fingerprint of the instructions, the examples and the contract's own context, if it has any. A context
    /// is represented by the prompt and by its `Hash`.
    pub(crate) fn get_context_fingerprint(&self) -> Option<String> {
        let context = self.base.settings.context.map(|context| {
            let hash =
                self.base.get_schema_cache().document.context_hasher.and_then(|hash_context| hash_context(context));
            self.base.prompt().to_string() + &hash.map(|hash| hash.to_string()).unwrap_or_default()
        });
        let examples = self.base.example_pool.as_ref().map(|pool| pool.compute_fingerprint().to_string());
        let parts = context.into_iter().chain(self.instructions.as_deref().map(str::to_owned)).chain(examples);
        let text = parts.reduce(|text, part| text + "\n" + &part);
        text.map(|text| Fingerprint::of(text).to_string())
    }

    /// Returns every prompt fingerprint that an audit record of this contract can have.
    pub(crate) fn get_prompt_fingerprints(&self) -> Vec<String> {
        let get_fingerprint = |dialect: &Dialect| self.base.clone().dialect(*dialect).get_prompt_fingerprint();
        Dialect::ALL.iter().map(|dialect| get_fingerprint(dialect).to_string()).collect()
    }

    /// Deserializes the `context` of one row, if the contract needs one.
    pub(crate) fn bind(&self, context: Option<&str>) -> Result<BoundContract<'_>, String> {
        if self.base.settings.context.is_some() && context.is_some() {
            return Err("the row has a `context`, and the contract was already given one".into());
        }
        let Some(read) = self.read_context else { return Ok(BoundContract { contract: self, context: None }) };
        // Any serde message except "missing field" may quote a value.
        let describe_error = |error: serde_json::Error| match error.to_string() {
            message if !self.base.is_sensitive() || message.starts_with("missing field") => {
                format!("the context does not fit the contract: {message}")
            }
            _ => format!("the context does not fit the contract at line {} column {}", error.line(), error.column()),
        };
        let context = read(context.ok_or("this contract needs a context")?).map_err(describe_error)?;
        Ok(BoundContract { contract: self, context: Some(context) })
    }
}

/// A contract and the context of one row.
pub(crate) struct BoundContract<'a> {
    contract: &'a AnyContract,
    context: Option<BoxedContext>,
}

impl BoundContract<'_> {
    pub fn to_contract(&self) -> Contract<'_, AnyValue> {
        let base = self.contract.base.clone();
        match self.context.as_deref() {
            Some(context) => base.with_any_context(Some(context)),
            None => base,
        }
    }

    /// Parses a stored reply to `input`, and returns the value as JSON text.
    pub fn parse_stored(
        &self,
        reply: &str,
        finish: &Finish,
        input: Option<&str>,
    ) -> Result<Accepted<String>, Rejection> {
        let contract = self.contract.stored_dialect.into_iter().fold(self.to_contract(), Contract::dialect);
        let contract = contract.with_default_input(|| input.map(str::to_owned));
        let accepted = contract.parse_stored_with(reply, finish, self.contract.upgrade)?;
        let json = accepted.value.to_json()?;
        Ok(accepted.map(|_| json))
    }
}

//! What the retry loop knows about a model.

use std::any::type_name;
use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::attachment::AttachmentKind;
use super::request::{Message, Role};
use super::usage::Prices;
use crate::schema::Dialect;

/// Identity, capabilities and prices of a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ModelInfo {
    /// Provider name for traces, such as `openai`.
    pub provider: String,
    /// Model name for traces and audit records. Each combination of provider, name and endpoint has its own
    /// circuit breaker.
    pub name: String,
    /// Schema dialect that the model accepts, or `None` if it accepts no schema.
    pub dialect: Option<Dialect>,
    /// Schema dialect of the tools of a tool loop.
    pub tool_dialect: Dialect,
    /// Whether a contract that the dialect cannot represent is an error. If `false`, only the prompt is sent.
    pub needs_schema: bool,
    /// Whether the model reasons before it answers, and so needs a higher default token limit.
    pub is_reasoning: bool,
    /// Whether a reply can have log probabilities.
    pub has_logprobs: bool,
    /// Prices, from which the audit record gets the cost of each call.
    pub prices: Option<Prices>,
    pub(crate) attachment_kinds: Cow<'static, [AttachmentKind]>,
    pub(crate) endpoint: Endpoint,
    /// Fingerprint of the client's settings that affect a reply and are not part of a `Call`.
    #[cfg_attr(not(feature = "recording"), expect(dead_code, reason = "read by recordings"))]
    pub(crate) options_fingerprint: String,
    /// Replayed errors cause no delay, and do not open the circuit breaker.
    pub(crate) is_replay: bool,
    /// The later models of a chain. None of them has `next_models`.
    pub(crate) next_models: Vec<Self>,
}

/// Hash that distinguishes models with the same name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Endpoint {
    #[default]
    Unspecified,
    Exact(u64),
    /// Another model may have the same hash.
    Ambiguous(u64),
}

fn hash_identity(identity: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(identity)
}

/// Returns the `ModelInfo` of an unnamed model, which is identified by its type and address.
pub(super) fn describe_instance<M: ?Sized>(model: &M) -> ModelInfo {
    ModelInfo::default().with_endpoint((type_name::<M>(), std::ptr::from_ref(model).addr()))
}

/// `code_address` distinguishes the closures of one function, which share a type name. A closure with
/// captures can be replaced by one with other captures at the same address.
pub(super) fn describe_closure<F>(closure: &F, code_address: usize) -> ModelInfo {
    let endpoint = match size_of::<F>() {
        0 => Endpoint::Exact(hash_identity((type_name::<F>(), code_address))),
        _ => Endpoint::Ambiguous(hash_identity((code_address, std::ptr::from_ref(closure).addr()))),
    };
    ModelInfo { endpoint, ..ModelInfo::default() }
}

impl ModelInfo {
    /// Creates the `ModelInfo` of a model that accepts no schema.
    pub fn new(provider: impl Into<String>, name: impl Into<String>) -> Self {
        Self { provider: provider.into(), name: name.into(), ..Self::default() }
    }

    /// Requests [`Call::schema`](crate::Call::schema) in `dialect`.
    #[must_use]
    pub fn with_dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    /// Requests [`Call::tools`](crate::Call::tools) in `dialect`.
    #[must_use]
    pub fn with_tool_dialect(mut self, dialect: Dialect) -> Self {
        self.tool_dialect = dialect;
        self
    }

    /// Sets the server identifier, such as its URL, so that models with the same name on different servers have
    /// separate circuit breakers. Only a hash of `endpoint` is stored.
    #[must_use]
    pub fn with_endpoint(mut self, endpoint: impl Hash) -> Self {
        self.endpoint = Endpoint::Exact(hash_identity(endpoint));
        self
    }

    /// Declares that the model sends the [`attachments`](Message::attachments) of each message. Without this, a request
    /// that has one fails before any call, so that it cannot be dropped unnoticed.
    #[must_use]
    pub fn with_attachments(mut self) -> Self {
        self.attachment_kinds = AttachmentKind::ALL.into();
        self
    }

    /// Sets [`has_logprobs`](Self::has_logprobs).
    #[must_use]
    pub fn with_logprobs(mut self) -> Self {
        self.has_logprobs = true;
        self
    }

    /// Sets [`prices`](Self::prices).
    #[must_use]
    pub fn with_prices(mut self, prices: Prices) -> Self {
        self.prices = Some(prices);
        self
    }

    pub(crate) fn count_models(&self) -> usize {
        1 + self.next_models.len()
    }

    /// Returns each model of a chain, or else this one.
    pub(crate) fn into_models(mut self) -> Vec<Self> {
        let mut models = std::mem::take(&mut self.next_models);
        models.insert(0, self);
        models
    }

    /// Describes the first attachment of `messages` that the model cannot receive.
    pub(crate) fn find_attachment_error(&self, messages: &[Message]) -> Option<String> {
        let find_error = |message: &Message| {
            if message.role != Role::User && !message.attachments.is_empty() {
                return Some("only a user message can have an attachment".to_owned());
            }
            let mut kinds = message.attachments.iter().map(|attachment| attachment.get_kind());
            let kind = kinds.find(|kind| !self.attachment_kinds.contains(kind))?.describe();
            Some(match self.provider.is_empty() {
                true => format!("the model cannot take {kind}: its `info` lacks `ModelInfo::with_attachments`"),
                false => format!("{} cannot take {kind}", self.label()),
            })
        };
        messages.iter().find_map(find_error)
    }

    pub(crate) fn get_circuit_key(&self) -> u64 {
        hash_identity((&self.provider, &self.name, self.endpoint))
    }

    /// Whether the failures recorded under the circuit key may be those of another model.
    pub(crate) fn has_ambiguous_identity(&self) -> bool {
        match self.endpoint {
            Endpoint::Unspecified => self.name.is_empty(),
            Endpoint::Exact(_) => false,
            Endpoint::Ambiguous(_) => true,
        }
    }

    pub(crate) fn label(&self) -> String {
        if self.provider.is_empty() { self.name.clone() } else { format!("{}/{}", self.provider, self.name) }
    }
}

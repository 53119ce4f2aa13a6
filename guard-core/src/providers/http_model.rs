//! `HttpModel` and its settings.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::{Map, Value};

use super::adaptation::Adaptations;
use super::extra_body::RESERVED_KEYS;
use super::options::{Capabilities, OutputMode, ReasoningEffort, ToolChoice};
use super::presets::{PRESETS, Preset, is_reasoning_model};
use crate::diagnostics::implement_error_debug;
use crate::model::{ModelInfo, Prices};
use crate::parse::Fingerprint;
use crate::schema::Dialect;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Shared, since building a client loads the system's certificates, and a new one has no open connection.
static DEFAULT_CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
    // A redirect would leak the API key to another host, and client-level retries would not count as attempts.
    let client = Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    client.connect_timeout(CONNECT_TIMEOUT).build().map_err(|error| error.to_string())
});

type TokenProvider = dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync;

/// Error from configuring an [`HttpModel`].
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The name is not `PROVIDER/MODEL` with a known provider and a non-empty model.
    #[error("the model name must be PROVIDER/MODEL, where PROVIDER is one of {}", PRESETS.map(|preset| preset.name).join(", "))]
    Name,
    /// The base URL is invalid. The message omits it, since it may contain a password.
    #[error("the base URL must be a valid URL that starts with http:// or https://")]
    BaseUrl,
    /// The hosted provider requires an API key. The fields name the API key and base URL environment variables.
    #[error("set {0}, or set {1} to a server that requires no API key")]
    MissingApiKey(&'static str, &'static str),
    /// The provider has no default address. The field names the environment variable.
    #[error("set {0} to the address of your resource")]
    MissingBaseUrl(&'static str),
    /// A header's name or value is invalid. The message omits both, since either may be a secret.
    #[error("a header must have a token as its name, and a value without control characters")]
    Header,
    /// The extra request body is not an object, or has a field that this library must control.
    #[error("the extra body must be a JSON object without the keys {}", RESERVED_KEYS.join(", "))]
    ExtraBody,
    /// The HTTP client failed to initialize.
    #[error("failed to initialize the HTTP client: {0}")]
    Client(String),
}

implement_error_debug!(SetupError);

/// A client for a model's HTTP API. Implements both [`Model`](crate::Model) and [`AsyncModel`](crate::AsyncModel).
/// All models share a connection pool. Clones also share what the server's errors have shown about its capabilities.
///
/// ```no_run
/// use llm_output::providers::HttpModel;
/// use llm_output::{Guard, LlmOutput};
/// # #[derive(Debug, LlmOutput)]
/// # struct Rating {
/// #     #[llm(range(min = 1, max = 5))]
/// #     stars: u8,
/// # }
///
/// let mut model = HttpModel::new("openai/smollm2-360m")?.base_url("http://127.0.0.1:11434/v1")?.stream(true);
/// let rating = Guard::new().ask(&Rating::contract(), "Wonderful!").run(&mut model).into_result()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct HttpModel {
    pub(super) preset: &'static Preset,
    pub(super) model: String,
    pub(super) base_url: Option<Url>,
    pub(super) api_key: Option<String>,
    pub(super) token_provider: Option<Arc<TokenProvider>>,
    pub(super) headers: HeaderMap,
    /// Merge patches, applied in order.
    pub(super) extra_body: Vec<Map<String, Value>>,
    pub(super) mode: OutputMode,
    pub(super) stream: Option<bool>,
    pub(super) reasoning_effort: Option<ReasoningEffort>,
    pub(super) caches_prompt: bool,
    pub(super) max_response_bytes: usize,
    pub(super) client: Client,
    dialect: Option<Dialect>,
    prices: Option<Prices>,
    adaptations: Arc<Mutex<Adaptations>>,
}

impl HttpModel {
    /// Creates a client for `PROVIDER/MODEL`, with the provider's default base URL and no API key. The providers are
    /// `openai` (also any compatible server), `openai-responses`, `anthropic`, `gemini`, `ollama`, `azure`,
    /// `azure-responses`, `openrouter`, `groq`, `deepseek`, `mistral`, `dashscope` and `zhipu`.
    ///
    /// # Errors
    /// Returns [`SetupError::Name`] if `name` has another format.
    pub fn new(name: &str) -> Result<Self, SetupError> {
        let (provider, model) = name.split_once('/').filter(|(_, model)| !model.is_empty()).ok_or(SetupError::Name)?;
        let preset = PRESETS.iter().find(|preset| preset.name == provider).ok_or(SetupError::Name)?;
        let client = DEFAULT_CLIENT.clone().map_err(SetupError::Client)?;
        Ok(Self {
            preset,
            model: model.to_owned(),
            base_url: preset.base_url.map(parse_base_url).transpose()?,
            api_key: None,
            token_provider: None,
            headers: HeaderMap::new(),
            extra_body: Vec::new(),
            mode: OutputMode::Auto,
            stream: None,
            reasoning_effort: None,
            caches_prompt: false,
            max_response_bytes: 32 << 20,
            client,
            dialect: None,
            prices: None,
            adaptations: Arc::default(),
        })
    }

    /// Like [`new`](Self::new), but reads the API key and base URL from the provider's environment variables, such as
    /// `OPENAI_API_KEY` and `OPENAI_BASE_URL`. `docs/providers.md` lists them.
    ///
    /// # Errors
    /// Fails if `name` or the base URL is malformed, or if a hosted provider has neither an API key nor a base URL.
    pub fn from_env(name: &str) -> Result<Self, SetupError> {
        let model = Self::new(name)?;
        let read_first_variable = |names: &[&str]| {
            names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()))
        };
        let (&Preset { key_variables, url_variables, .. }, is_ollama) = (model.preset, model.preset.name == "ollama");
        let (api_key, base_url) = (read_first_variable(key_variables), read_first_variable(url_variables));
        match (api_key.iter().fold(model, Self::api_key), base_url) {
            (model, Some(host)) if is_ollama && !host.contains("://") => {
                model.base_url(&expand_ollama_host(host.trim()))
            }
            (model, Some(base_url)) => model.base_url(&base_url),
            (model, None) if model.base_url.is_none() => Err(SetupError::MissingBaseUrl(url_variables[0])),
            (_, None) if api_key.is_none() && !is_ollama => {
                Err(SetupError::MissingApiKey(key_variables[0], url_variables[0]))
            }
            (model, None) => Ok(model),
        }
    }

    /// Sets the base URL. For `openai/` it includes the API version, as in `http://127.0.0.1:11434/v1`.
    ///
    /// # Errors
    /// Returns [`SetupError::BaseUrl`] if `url` is not an HTTP or HTTPS URL.
    pub fn base_url(mut self, url: &str) -> Result<Self, SetupError> {
        let mut url = parse_base_url(url)?;
        if url.path() == "/" {
            url.set_path(self.preset.default_path);
        }
        (self.base_url, self.adaptations) = (Some(url), Arc::default());
        Ok(self)
    }

    /// Sets a source of bearer tokens that expire, which replaces the API key. `provider` is called before each request,
    /// so it should cache its token. After a 401 it is called again, and a different token gets one more request.
    pub fn token_provider<F, E>(mut self, provider: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: fmt::Display,
    {
        self.token_provider = Some(Arc::new(move || {
            let pending = provider();
            Box::pin(async { pending.await.map_err(|error| error.to_string()) })
        }));
        self
    }

    /// Adds a header to each request. It replaces one of this library's with the same name, and is treated as a secret.
    ///
    /// # Errors
    /// Returns [`SetupError::Header`] if `name` or `value` is not valid in a header.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, SetupError> {
        let name = HeaderName::try_from(name.trim()).map_err(|_| SetupError::Header)?;
        let mut value = HeaderValue::from_str(value.trim()).map_err(|_| SetupError::Header)?;
        value.set_sensitive(true);
        self.headers.try_append(name, value).map_err(|_| SetupError::Header)?;
        Ok(self)
    }

    /// Merges the object `fields` into each request body: objects are merged, null removes a field, and any other value
    /// replaces it.
    ///
    /// # Errors
    /// Returns [`SetupError::ExtraBody`] if `fields` is not an object, or would replace the messages or `stream`.
    pub fn extra_body(mut self, fields: Value) -> Result<Self, SetupError> {
        match fields {
            Value::Object(fields) if !RESERVED_KEYS.iter().any(|key| fields.contains_key(*key)) => {
                self.extra_body.push(fields)
            }
            _ => return Err(SetupError::ExtraBody),
        }
        Ok(self)
    }

    /// Replaces the HTTP client, for a proxy or a private certificate authority. Disable its redirects, which would send
    /// the API key to another host.
    pub fn client(mut self, client: Client) -> Self {
        self.client = client;
        self
    }

    /// Sets how much the model reasons. By default the provider decides.
    pub fn reasoning_effort(mut self, effort: ReasoningEffort) -> Self {
        self.reasoning_effort = Some(effort);
        self
    }

    /// Asks the provider to cache the system message, which has the instructions and the prompt. Off by default, since
    /// some providers charge for writing to the cache.
    pub fn cache_prompt(mut self, cache: bool) -> Self {
        self.caches_prompt = cache;
        self
    }

    /// Sets the prices from which audit records and reports get their cost.
    pub fn prices(mut self, prices: Prices) -> Self {
        self.prices = Some(prices);
        self
    }

    /// Sets the API key.
    pub fn api_key(mut self, api_key: impl AsRef<str>) -> Self {
        self.api_key = Some(api_key.as_ref().trim().to_owned()).filter(|api_key| !api_key.is_empty());
        self
    }

    /// Sets the structured output mode.
    pub fn mode(mut self, mode: OutputMode) -> Self {
        self.mode = mode;
        self
    }

    /// Overrides the schema dialect, for a proxy or a server that differs from its provider prefix. An
    /// `openai/` server at an unknown host defaults to [`Dialect::Local`].
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    /// Enables streaming, so that the request is cancelled as soon as the reply cannot be valid. By default only a
    /// request for [`events`](crate::Ask::events) is streamed.
    pub fn stream(mut self, stream: bool) -> Self {
        self.stream = Some(stream);
        self
    }

    /// Sets the maximum response size in bytes, including framing: 32 MiB by default.
    pub fn max_response_bytes(mut self, bytes: usize) -> Self {
        self.max_response_bytes = bytes;
        self
    }

    pub(super) fn lock_adaptations(&self) -> MutexGuard<'_, Adaptations> {
        self.adaptations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get_capabilities(&self, adaptations: Adaptations) -> Capabilities {
        let mut capabilities = adaptations.apply(self.preset.get_capabilities(self.base_url.as_ref()));
        if let Some(dialect) = self.dialect {
            capabilities.dialect = dialect;
            if capabilities.tool_choice == ToolChoice::Required && dialect != Dialect::Local {
                capabilities.tool_choice = ToolChoice::Named;
            }
        }
        capabilities
    }

    /// Returns the [`origin`](crate::ProviderTurn::origin) of this model's turns.
    pub(super) fn compute_origin(&self) -> String {
        let base_url = self.base_url.as_ref().map_or("", Url::as_str);
        Fingerprint::of([self.preset.name, &self.model, base_url].join("\n")).to_string()
    }

    pub(super) fn is_reasoning(&self, adaptations: Adaptations) -> bool {
        adaptations.is_reasoning
            || self
                .reasoning_effort
                .map_or_else(|| is_reasoning_model(&self.model), |effort| effort != ReasoningEffort::None)
    }

    pub(super) fn build_info(&self) -> ModelInfo {
        let adaptations = *self.lock_adaptations();
        let capabilities = self.get_capabilities(adaptations);
        let needs_schema = matches!(self.mode, OutputMode::Native | OutputMode::Tool);
        let accepts_schema = needs_schema || self.mode == OutputMode::Auto && capabilities.has_native_schema;
        let options = serde_json::to_vec(&(self.mode, self.reasoning_effort, &self.extra_body)).unwrap_or_default();
        ModelInfo {
            dialect: accepts_schema.then_some(capabilities.dialect),
            // Ollama compiles no grammar for tools, so it needs none of the local dialect's changes.
            tool_dialect: if self.preset.name == "ollama" { Dialect::Draft2020_12 } else { capabilities.dialect },
            needs_schema,
            // The arguments of a tool call have none.
            has_logprobs: capabilities.has_logprobs && self.mode != OutputMode::Tool,
            is_reasoning: self.is_reasoning(adaptations),
            prices: self.prices,
            attachment_kinds: capabilities.attachment_kinds.into(),
            options_fingerprint: Fingerprint::of(options).to_string(),
            ..ModelInfo::new(self.preset.name, &self.model).with_endpoint(&self.base_url)
        }
    }
}

/// Converts a value of `OLLAMA_HOST` that has no scheme, and perhaps no host or port, to a URL.
fn expand_ollama_host(value: &str) -> String {
    let (authority, path) = value.split_once('/').unwrap_or((value, ""));
    let (host, port) =
        authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((authority, "11434"));
    format!("http://{}:{port}/{path}", if host.is_empty() || host == "0.0.0.0" { "127.0.0.1" } else { host })
}

fn parse_base_url(url: &str) -> Result<Url, SetupError> {
    Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(SetupError::BaseUrl)
}

impl fmt::Debug for HttpModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpModel")
            .field("provider", &self.preset.name)
            .field("model", &self.model)
            .field("host", &self.base_url.as_ref().and_then(Url::host_str))
            .field("mode", &self.mode)
            .finish_non_exhaustive()
    }
}

//! Performs a call of an `HttpModel`.

use std::sync::LazyLock;

use reqwest::RequestBuilder;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::Map;

use super::adapter::{NamedSchema, OutputFormat, RequestParams};
use super::credentials::Credentials;
use super::errors::convert_connection_error;
use super::extra_body::merge_patch;
use super::http_model::HttpModel;
use super::ollama::{ModelDetails, ServerVersion, build_api_url};
use super::options::{Capabilities, OutputMode, ReasoningEffort};
use super::response::ResponseState;
use super::tool_turns::adapt_turns_to_origin;
use super::transport::{ResponseReader, limit_body_stream, read_body};
use crate::model::{
    AsyncModel, Call, DiscardSink, ErrorKind, Message, Model, ModelError, ModelInfo, Reply, Sink, TokenBounds,
    call_with_timeout, implement_pointer_model, make_truncation_probe,
};
use crate::parse::Finish;

/// Each adaptation costs one more request, which the server refuses without generating tokens.
const MAX_ADAPTATION_COUNT: usize = 6;
const ALTERNATIVE_COUNT: u32 = 5;

fn make_request_error(message: impl std::fmt::Display) -> ModelError {
    ModelError::new(ErrorKind::BadRequest, message)
}

impl HttpModel {
    fn select_output<'c>(&self, call: &'c Call, capabilities: Capabilities) -> Result<OutputFormat<'c>, ModelError> {
        let schema = call.schema.as_ref().map(|schema| {
            serde_json::from_str(&schema.text).map(|json| NamedSchema { name: &schema.name, schema: json })
        });
        let schema = schema
            .transpose()
            .map_err(|error| make_request_error(format!("`Call::schema` is not valid JSON: {error}")))?;
        Ok(match (schema, self.mode) {
            (Some(_), OutputMode::Tool) if !call.expects_object => {
                return Err(make_request_error(
                    "tool arguments must be an object; use an output mode other than `tool`",
                ));
            }
            (Some(schema), OutputMode::Tool) => OutputFormat::Tool(schema),
            (Some(schema), mode) if mode != OutputMode::Auto || capabilities.has_native_schema => {
                OutputFormat::Native(schema)
            }
            (_, OutputMode::Auto | OutputMode::Json) if call.expects_object && capabilities.has_json_mode => {
                OutputFormat::Json
            }
            _ => OutputFormat::Text,
        })
    }

    /// Sends `call`, and repeats it with each change that an error asks for.
    async fn send(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        let base_url =
            self.base_url.as_ref().ok_or_else(|| make_request_error("the model has no base URL; call `base_url`"))?;
        if call.messages.iter().any(|message| !message.attachments.is_empty()) {
            self.build_info()
                .find_attachment_error(&call.messages)
                .map_or(Ok(()), |message| Err(make_request_error(message)))?;
        }
        let (mut adaptations, mut adaptation_names) = (*self.lock_adaptations(), Vec::new());
        // A retry after truncation needs the exact remainder of the context, which only the server knows.
        let estimate =
            if call.attempt == 1 { adaptations.estimate_remaining_context(&call.messages) } else { u32::MAX };
        let mut max_tokens = call.max_tokens.min(adaptations.get_output_cap()).min(estimate);
        let (mut refusal, origin) = (None, self.compute_origin());
        loop {
            let capabilities = self.get_capabilities(adaptations);
            let output = self.select_output(call, capabilities)?;
            let mut messages = adapt_turns_to_origin(&call.messages, &origin, capabilities);
            if let (Some(schema), true, OutputFormat::Json | OutputFormat::Text) =
                (&call.schema, call.omits_prompt, output)
            {
                messages
                    .to_mut()
                    .insert(0, Message::system(format!("Reply with JSON only, in this schema:\n{}", schema.text)));
            }
            let params = RequestParams {
                messages: &messages,
                max_tokens,
                temperature: call.temperature,
                model: &self.model,
                base_url,
                capabilities,
                output,
                tools: &call.tools,
                stream: self.stream.unwrap_or(call.needs_stream),
                reasoning_effort: self
                    .reasoning_effort
                    .or((adaptations.lacks_reasoning_with_tools && !call.tools.is_empty())
                        .then_some(ReasoningEffort::None)),
                is_reasoning: self.is_reasoning(adaptations),
                caches_prompt: self.caches_prompt,
                top_logprobs: (call.needs_logprobs && capabilities.has_logprobs).then_some(ALTERNATIVE_COUNT),
            };
            // The extra body can undo a change.
            if let Some((refused_body, error)) = refusal.take()
                && refused_body == self.build_body(&params)?
            {
                return Err(error);
            }
            let error = match self.post(call, &params, sink).await {
                Ok(state) => {
                    let mut reply = self.complete_reply(call, params, state).await?;
                    reply.is_at_token_cap |= max_tokens != estimate && max_tokens < call.max_tokens
                        || max_tokens == adaptations.get_output_cap();
                    reply.adaptations = adaptation_names;
                    // A change is remembered only once it has worked.
                    adaptations.is_reasoning |= reply.shows_reasoning();
                    self.lock_adaptations().merge(adaptations);
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let change = adaptations.learn(&error, &params, self.mode);
            let Some((name, next_max_tokens)) = change.filter(|_| adaptation_names.len() < MAX_ADAPTATION_COUNT) else {
                return Err(error);
            };
            refusal = Some((self.build_body(&params)?, error));
            adaptation_names.push(name.to_owned());
            max_tokens = next_max_tokens;
        }
    }

    /// Converts `state`, and detects the input that Ollama drops without an error.
    async fn complete_reply(
        &self,
        call: &Call,
        params: RequestParams<'_>,
        state: ResponseState,
    ) -> Result<Reply, ModelError> {
        let is_ollama = state.is_ollama;
        let mut reply =
            state.into_reply(params.max_tokens, (!params.tools.is_empty()).then(|| self.compute_origin()))?;
        let Some(usage) = reply.usage.filter(|_| is_ollama) else { return Ok(reply) };
        if self.has_dropped_attachment(call, &params, usage.input_tokens).await? {
            return Err(make_request_error(format!("Ollama ignored an attachment that {} cannot read", self.model)));
        }
        // The context is full, so a higher limit cannot help.
        reply.is_at_token_cap |= reply.finish == Finish::Length && usage.output_tokens + 1 < params.max_tokens.into();
        if let Some(messages) = make_truncation_probe(params.messages, !params.tools.is_empty(), usage.input_tokens)
            && !TokenBounds::measure(params.messages).proves_truncation(usage.input_tokens, usage.count_cache_tokens())
            && !self.refuses_overflow(call, &params).await
        {
            let probe = RequestParams { max_tokens: 1, messages: &messages, ..params };
            reply.is_prompt_truncated = match self.post(call, &probe, &mut DiscardSink).await {
                Ok(state) => state.usage.unwrap_or_default().input_tokens == usage.input_tokens,
                // A server that refuses the padded prompt does not truncate.
                Err(error) if error.kind() == ErrorKind::BadRequest => false,
                Err(error) => return Err(error),
            };
        }
        Ok(reply)
    }

    /// Whether the server would have refused an oversized prompt, so that no probe need evaluate the prompt again.
    async fn refuses_overflow(&self, call: &Call, params: &RequestParams<'_>) -> bool {
        let is_overridden = |patch: &Map<_, _>| patch.contains_key("truncate") || patch.contains_key("shift");
        if self.preset.name != "ollama" || self.extra_body.iter().any(is_overridden) {
            return false;
        }
        if self.lock_adaptations().refuses_overflow.is_none() {
            let request = self.client.get(build_api_url(params.base_url, "version"));
            let version = self.fetch_metadata::<ServerVersion>(call, params, request).await.ok();
            self.lock_adaptations().refuses_overflow =
                version.map(|version| version.is_some_and(|version| version.can_refuse_overflow()));
        }
        self.lock_adaptations().refuses_overflow == Some(true)
    }

    /// Sends `request` with the headers of a call. Returns `None` if the response is not a `T`.
    async fn fetch_metadata<T: DeserializeOwned>(
        &self,
        call: &Call,
        params: &RequestParams<'_>,
        request: RequestBuilder,
    ) -> Result<Option<T>, ModelError> {
        let headers = self.build_headers(params, self.fetch_token().await?.as_deref())?;
        let response = request.timeout(call.timeout).headers(headers).send().await;
        let response = response.map_err(|error| convert_connection_error(&error))?;
        if response.status().is_server_error() {
            return Err(ModelError::from_status(response.status().as_u16()));
        }
        Ok(serde_json::from_slice(&read_body(limit_body_stream(response, self.max_response_bytes)).await?).ok())
    }

    /// Ollama ignores any PDF, and any image for a model without vision.
    async fn has_dropped_attachment(
        &self,
        call: &Call,
        params: &RequestParams<'_>,
        input_tokens: u64,
    ) -> Result<bool, ModelError> {
        let attachments: Vec<_> = params.messages.iter().flat_map(|message| &message.attachments).collect();
        let has_pdf = attachments.iter().any(|attachment| !attachment.media_type().starts_with("image/"));
        if has_pdf || attachments.is_empty() || input_tokens == 0 || self.lock_adaptations().has_vision == Some(true) {
            return Ok(has_pdf);
        }
        let request = self.client.post(build_api_url(params.base_url, "show"));
        let request = request.body(serde_json::json!({"model": self.model}).to_string());
        let details = self.fetch_metadata::<ModelDetails>(call, params, request).await?;
        // An old server, or one behind a proxy, may list no capabilities.
        let has_vision = details.is_none_or(|details| details.capabilities.iter().any(|name| name == "vision"));
        self.lock_adaptations().has_vision = Some(has_vision);
        Ok(!has_vision)
    }

    async fn post(
        &self,
        call: &Call,
        params: &RequestParams<'_>,
        sink: &mut dyn Sink,
    ) -> Result<ResponseState, ModelError> {
        let token = self.fetch_token().await?;
        let result = self.post_once(call, params, token.as_deref(), sink).await;
        // The token may have expired on its way.
        if token.is_some() && result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unauthorized) {
            let new_token = self.fetch_token().await?;
            if new_token != token {
                return self.post_once(call, params, new_token.as_deref(), sink).await;
            }
        }
        result
    }

    async fn fetch_token(&self) -> Result<Option<String>, ModelError> {
        let Some(provider) = &self.token_provider else { return Ok(None) };
        let make_error = |message: String| {
            ModelError::new(ErrorKind::Unavailable, "the token provider failed").with_provider_message(&message)
        };
        provider().await.map(|token| Some(token.trim().to_owned())).map_err(make_error)
    }

    fn build_body(&self, params: &RequestParams<'_>) -> Result<String, ModelError> {
        let body = self.preset.adapter.serialize_request(params).map_err(make_request_error)?;
        Ok(self.extra_body.iter().fold(body, |body, patch| merge_patch(&body, patch)))
    }

    fn build_headers(&self, params: &RequestParams<'_>, token: Option<&str>) -> Result<HeaderMap, ModelError> {
        let adapter = self.preset.adapter;
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        headers.extend(
            adapter
                .build_headers(params)
                .iter()
                .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))),
        );
        if let Some(secret) = token.or(self.api_key.as_deref()) {
            let (name, value) = match adapter.get_key_header(params).filter(|_| token.is_none()) {
                Some(name) => (HeaderName::from_static(name), secret.to_owned()),
                None => (AUTHORIZATION, format!("Bearer {secret}")),
            };
            let mut value = HeaderValue::from_str(&value).map_err(|_| {
                ModelError::new(
                    ErrorKind::Unauthorized,
                    "the API key contains a character that is invalid in an HTTP header",
                )
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers.extend(self.headers.clone());
        Ok(headers)
    }

    async fn post_once(
        &self,
        call: &Call,
        params: &RequestParams<'_>,
        token: Option<&str>,
        sink: &mut dyn Sink,
    ) -> Result<ResponseState, ModelError> {
        let adapter = self.preset.adapter;
        let body = self.build_body(params)?;
        let request = self
            .client
            .post(adapter.build_url(params))
            .timeout(call.timeout)
            .headers(self.build_headers(params, token)?);
        let request = request.body(body).build().map_err(|error| convert_connection_error(&error))?;
        let credentials = &Credentials::new(token.or(self.api_key.as_deref()), params, &request);
        let response = self.client.execute(request).await.map_err(|error| convert_connection_error(&error))?;
        let expects_tool = matches!(params.output, OutputFormat::Tool(_));
        let expects_json_lines = params.stream && adapter.streams_json_lines();
        ResponseReader { adapter, credentials, max_bytes: self.max_response_bytes, expects_tool, expects_json_lines }
            .read_response(response, sink)
            .await
    }
}

impl AsyncModel for HttpModel {
    async fn call(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        // Pooled connections are tasks. On the caller's runtime they would stall whenever it is blocked or idle.
        static IO_RUNTIME: LazyLock<std::io::Result<tokio::runtime::Runtime>> = LazyLock::new(|| {
            let thread_count = std::thread::available_parallelism().map_or(1, |count| count.get().min(4));
            tokio::runtime::Builder::new_multi_thread().worker_threads(thread_count).enable_all().build()
        });
        let runtime = IO_RUNTIME.as_ref().map_err(|error| ModelError::new(ErrorKind::Unavailable, error))?;
        // A caller that blocks inside a task would never get that task's cooperative budget back.
        let mut exchange = std::pin::pin!(tokio::task::coop::unconstrained(self.send(call, sink)));
        std::future::poll_fn(|context| {
            let _runtime_guard = runtime.enter();
            exchange.as_mut().poll(context)
        })
        .await
    }

    fn info(&self) -> ModelInfo {
        self.build_info()
    }
}

implement_pointer_model!(impl[] &HttpModel;);

impl Model for HttpModel {
    fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        pollster::block_on(call_with_timeout(self, call, sink))
    }

    fn info(&self) -> ModelInfo {
        self.build_info()
    }
}

//! Reads a buffered or streamed response, up to a size limit.

use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::value::RawValue;
use sse_stream::SseByteStream;

use super::adapter::Adapter;
use super::credentials::Credentials;
use super::errors::{classify_error, convert_connection_error, find_error};
use super::response::{ResponseState, make_format_error};
use crate::model::{ErrorKind, ModelError, Sink};
use crate::parse::Finish;

const MAX_ERROR_BYTES: usize = 64 << 10;
const REQUEST_ID_HEADERS: [&str; 3] = ["x-request-id", "request-id", "apim-request-id"];

pub(super) struct ResponseReader<'a> {
    pub adapter: &'a dyn Adapter,
    pub credentials: &'a Credentials,
    pub max_bytes: usize,
    /// The output is a tool's arguments, so preceding text is not forwarded to the sink.
    pub expects_tool: bool,
    pub expects_json_lines: bool,
}

pub(super) fn limit_body_stream(response: Response, max_bytes: usize) -> impl Stream<Item = Result<Bytes, ModelError>> {
    let mut received_bytes = 0usize;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| convert_connection_error(&error))?;
        received_bytes = received_bytes.saturating_add(chunk.len());
        if received_bytes > max_bytes {
            Err(ModelError::new(ErrorKind::TooLarge, format!("the response exceeds the limit of {max_bytes} bytes")))
        } else {
            Ok(chunk)
        }
    })
}

pub(super) async fn read_body(chunks: impl Stream<Item = Result<Bytes, ModelError>>) -> Result<Vec<u8>, ModelError> {
    Ok(chunks.try_collect::<Vec<_>>().await?.concat())
}

/// Splits `chunks` at line feeds, and drops the text after the last one.
fn split_lines(
    chunks: impl Stream<Item = Result<Bytes, ModelError>>,
) -> impl Stream<Item = Result<String, ModelError>> {
    let mut pending = Vec::new();
    let split_chunk = move |chunk: Bytes| {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            pending.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                lines.push(String::from_utf8(std::mem::take(&mut pending)).map_err(|_| make_format_error()));
            }
        }
        stream::iter(lines)
    };
    chunks.map_ok(split_chunk).try_flatten()
}

impl ResponseReader<'_> {
    pub async fn read_response(&self, response: Response, sink: &mut dyn Sink) -> Result<ResponseState, ModelError> {
        let (status, headers) = (response.status(), response.headers().clone());
        let request_id = REQUEST_ID_HEADERS.iter().find_map(|name| headers.get(*name)?.to_str().ok());
        let sanitize = |text: Option<&str>| text.map(|text| self.credentials.sanitize_identifier(text));
        let result = if status.is_success() {
            self.read_content(response, sink).await
        } else {
            let body = read_body(limit_body_stream(response, MAX_ERROR_BYTES)).await.unwrap_or_default();
            let body = serde_json::from_slice(&body).unwrap_or_default();
            Err(classify_error(status.as_u16(), &headers, &body, self.credentials))
        };
        let mut state = result.map_err(|mut error| {
            error.provider_request_id = sanitize(request_id);
            error
        })?;
        state.response_id = sanitize(request_id.or(state.response_id.as_deref()));
        state.served_model = sanitize(state.served_model.as_deref());
        Ok(state)
    }

    /// Selects the framing by the first character, since gateways send either one under the other's content type.
    async fn read_content(&self, response: Response, sink: &mut dyn Sink) -> Result<ResponseState, ModelError> {
        let (mut chunks, mut head) = (pin!(limit_body_stream(response, self.max_bytes).fuse()), Bytes::new());
        while head.is_empty()
            && let Some(chunk) = chunks.try_next().await?
        {
            head = chunk.slice_ref(chunk.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&chunk).trim_ascii_start());
        }
        let is_json = head.starts_with(b"{") || head.starts_with(b"[");
        // The last event may lack its terminator.
        let chunks = stream::iter([Ok(head)]).chain(chunks).chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
        if !is_json {
            let events = SseByteStream::new(chunks).map(|event| match event {
                Ok(event) => Ok(event.data.unwrap_or_default()),
                Err(sse_stream::Error::Body(cause)) => {
                    Err(cause.downcast().map_or_else(|_| make_format_error(), |error| *error))
                }
                Err(_) => Err(make_format_error()),
            });
            return self.read_stream(events, sink).await;
        }
        if self.expects_json_lines {
            return self.read_stream(split_lines(chunks), sink).await;
        }
        let body = String::from_utf8(read_body(chunks).await?).map_err(|_| make_format_error())?;
        // A gateway may send a whole stream as an array.
        if body.starts_with('[') {
            let events: Vec<&RawValue> = serde_json::from_str(&body).map_err(|_| make_format_error())?;
            let events: Vec<_> = events.iter().map(|event| Ok(event.get().to_owned())).collect();
            return self.read_stream(stream::iter(events), sink).await;
        }
        let mut state = ResponseState::default();
        self.read_event(&body, &mut state).map(|()| state)
    }

    fn read_event(&self, json: &str, state: &mut ResponseState) -> Result<(), ModelError> {
        if json.contains("\"error\"")
            && let Ok(event) = serde_json::from_str(json)
            && find_error(&event).is_some()
        {
            return Err(classify_error(200, &HeaderMap::new(), &event, self.credentials));
        }
        self.adapter.read_event(json, state).map_err(|error| match error.is_data() {
            true => make_format_error(),
            false => ModelError::new(ErrorKind::Unavailable, "the response is not valid JSON"),
        })?;
        state.finish_reason = state.finish_reason.take().map(|reason| match Finish::from_provider(&reason) {
            Finish::Other(_) => self.credentials.redact(&reason),
            _ => reason,
        });
        Ok(())
    }

    /// A stream is complete if it has a finish reason or an end marker, and its connection closed without an error.
    async fn read_stream(
        &self,
        events: impl Stream<Item = Result<String, ModelError>>,
        sink: &mut dyn Sink,
    ) -> Result<ResponseState, ModelError> {
        let (mut events, mut state, mut forwarded_bytes) = (pin!(events), ResponseState::default(), 0);
        while !state.is_ended
            && let Some(event) = events.try_next().await?
        {
            match event.trim() {
                "" => continue,
                "[DONE]" => state.is_ended = true,
                json => self.read_event(json, &mut state)?,
            }
            let output_text = if self.expects_tool { state.get_first_arguments() } else { &state.text };
            let new_chunk = output_text.get(std::mem::replace(&mut forwarded_bytes, output_text.len())..);
            if new_chunk.is_some_and(|chunk| !chunk.is_empty() && sink.push(chunk).is_break()) {
                (state.finish_reason, state.is_recognized) = (Some(Finish::Interrupted.to_string()), true);
                return Ok(state);
            }
        }
        if state.is_ended || state.finish_reason.is_some() || state.is_refused {
            return Ok(state);
        }
        let byte_count = state.text.len() + state.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let message = format!("the stream ended without a finish reason after {byte_count} bytes of reply text");
        Err(ModelError::new(ErrorKind::Unavailable, message))
    }
}

//! Classifies provider errors as retryable or permanent.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::credentials::Credentials;
use crate::model::{ErrorKind, ModelError};

const QUOTA_CODES: [&str; 9] = [
    "Arrearage",
    "budget_exceeded",
    "billing_error",
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "spend_limit_exceeded",
    "organization_usage_limit_exceeded",
    "enforced_spend_limit_reached",
];
const QUOTA_PHRASES: [&str; 3] = ["credit balance", "usage limit", "spend limit"];
/// Groq returns 400 with these codes when generation failed for a valid request.
const GENERATION_CODES: [&str; 2] = ["json_validate_failed", "tool_use_failed"];
const FILTER_CODES: [&str; 6] = [
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "data_inspection_failed",
    "DataInspectionFailed",
    "cyber_policy",
];
const ZHIPU_BALANCE_CODE: &str = "1113";
const ZHIPU_FILTER_CODE: &str = "1301";

/// Returns the error in a response body or a stream event, wherever its server puts it.
pub(super) fn find_error(body: &Value) -> Option<&Value> {
    fn is_blank(value: &Value) -> bool {
        match value {
            Value::Object(fields) => fields.values().all(is_blank),
            _ => value.is_null() || value == "" || value == 0 || value == false,
        }
    }
    let body = body.get(0).unwrap_or(body);
    let choices = body["choices"].as_array().into_iter().flatten();
    let nested = [body, &body["x_groq"], &body["response"]].into_iter().chain(choices).map(|parent| &parent["error"]);
    let is_unwrapped = body["object"] == "error" || body["type"] == "error";
    nested.chain(is_unwrapped.then_some(body)).find(|error| !is_blank(error))
}

/// Returns the text of `error`. A validation error of FastAPI is a list, whose echo of the input is left out.
fn extract_message(error: &Value) -> String {
    match error {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(extract_message).collect::<Vec<_>>().join("; "),
        Value::Object(fields) => {
            let message = ["message", "msg", "detail"]
                .iter()
                .find_map(|key| fields.get(*key))
                .map(extract_message)
                .unwrap_or_default();
            let location = error["loc"].as_array().and_then(|path| path.iter().rev().find_map(Value::as_str));
            match error["param"].as_str().or(location).filter(|parameter| !message.contains(parameter)) {
                Some(parameter) => format!("{parameter}: {message}"),
                None => message,
            }
        }
        _ => String::new(),
    }
}

/// Builds the error for a response with a failure `status`, or for an error event after a 200.
pub(super) fn classify_error(status: u16, headers: &HeaderMap, body: &Value, credentials: &Credentials) -> ModelError {
    let error = find_error(body).unwrap_or(body);
    let details = error["details"].as_array().map_or(std::slice::from_ref(&error["details"]), Vec::as_slice);
    let labels = [&error["code"], &error["type"], &error["status"]]
        .into_iter()
        .chain(details.iter().flat_map(|detail| [&detail["error_code"], &detail["reason"]]));
    let labels: Vec<&str> = labels.filter_map(Value::as_str).collect();
    let has_label = |names: &[&str]| labels.iter().any(|label| names.iter().any(|name| label.ends_with(name)));
    let message = &extract_message(error);
    let code = error["code"].as_str().map_or_else(|| error["code"].to_string(), str::to_owned);
    let is_daily_quota = details
        .iter()
        .filter_map(|detail| detail["violations"].as_array())
        .flatten()
        .any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));
    let effective_status = match status {
        200..300 if has_label(&["rate_limit_error", "rate_limit_exceeded"]) => 429,
        200..300 if has_label(&["invalid_request_error", "context_length_exceeded"]) => 400,
        200..300 if has_label(&["not_found_error"]) => 404,
        200..300 if has_label(&["authentication_error", "permission_error"]) => 401,
        200..300 => code.parse().ok().filter(|code| (400..600).contains(code)).unwrap_or(500),
        _ => status,
    };
    let get_header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
    let kind = match (ModelError::from_status(effective_status).kind(), get_header("x-should-retry")) {
        // OpenRouter's moderation returns 403.
        _ if error["metadata"]["flagged_input"].is_string() || error["metadata"]["reasons"].is_array() => {
            ErrorKind::Refused
        }
        _ if has_label(&GENERATION_CODES) => ErrorKind::Unavailable,
        // DashScope's limit for each minute, and OpenRouter's credit that running calls hold.
        _ if has_label(&["insufficient_quota"]) && message.contains("#token-limit")
            || status == 402 && get_header("retry-after").is_some() =>
        {
            ErrorKind::RateLimited
        }
        _ if has_label(&QUOTA_CODES)
            || code == ZHIPU_BALANCE_CODE
            || is_daily_quota
            || effective_status == 400 && QUOTA_PHRASES.iter().any(|phrase| message.contains(phrase)) =>
        {
            ErrorKind::QuotaExceeded
        }
        _ if has_label(&["API_KEY_INVALID"]) || message.starts_with("API key") => ErrorKind::Unauthorized,
        // OpenAI returns 429 for a single request that exceeds the per-minute limit.
        _ if message.starts_with("Request too large") => ErrorKind::BadRequest,
        _ if has_label(&FILTER_CODES) || code == ZHIPU_FILTER_CODE => ErrorKind::Refused,
        (kind, Some("true")) if !kind.is_transient() => ErrorKind::Unavailable,
        (kind, Some("false")) if kind.is_transient() => ErrorKind::BadRequest,
        (kind, _) => kind,
    };
    // Only an identifier-like label is included. The message may quote the API key, the input or the reply.
    let is_identifier = |label: &&&str| {
        label.len() <= 48
            && label.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
            && credentials.redact(label) == **label
    };
    let summary = match labels.iter().find(is_identifier) {
        _ if (300..400).contains(&status) => {
            format!("HTTP {status}; redirects are not followed, so check the base URL")
        }
        Some(label) => format!("HTTP {status} {label}"),
        None if status == 404 => {
            "HTTP 404; check the model's name, and whether the base URL needs a path such as /v1".into()
        }
        None => format!("HTTP {status}"),
    };
    let provider_message = if kind == ErrorKind::Unauthorized { String::new() } else { credentials.redact(message) };
    let parse_duration = |text: &str, seconds_per_unit: f64| {
        Duration::try_from_secs_f64(text.parse::<f64>().ok()? * seconds_per_unit).ok()
    };
    let parse_delay_until =
        |date: &str| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let retry_after = (get_header("retry-after-ms").and_then(|text| parse_duration(text, 1e-3)))
        .or_else(|| {
            get_header("retry-after").and_then(|text| parse_duration(text, 1.0).or_else(|| parse_delay_until(text)))
        })
        .or_else(|| {
            details.iter().find_map(|detail| parse_duration(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0))
        });
    retry_after
        .into_iter()
        .fold(ModelError::new(kind, summary).with_provider_message(&provider_message), ModelError::with_retry_after)
}

/// Converts a connection failure to a `ModelError`. Omits the URL, which may contain a password.
pub(super) fn convert_connection_error(error: &reqwest::Error) -> ModelError {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    let cause = causes.last().map_or_else(|| "the connection failed".to_owned(), ToString::to_string);
    ModelError::new(if error.is_timeout() { ErrorKind::Timeout } else { ErrorKind::Unavailable }, cause)
}

//! Responses that deviate from a provider's documented format, and errors that ask for a changed request.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use llm_output::providers::OutputMode;
use llm_output::{Audit, Contract, Dialect, ErrorKind, Guard, LlmOutput, Reason};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::process::CliFixture;
use crate::support::script::{VALID_REPLY, make_guard};
use crate::support::server::*;
use crate::support::{get_case_path, is_json_equal, read_json_lines};

fn ask(guard: &Guard, model: &mut llm_output::providers::HttpModel) -> Audit {
    guard.ask(&Weather::contract(), "Oslo?").run(model).audit
}

#[test]
fn handles_each_scripted_exchange() {
    let cases = read_json_lines(get_case_path("provider-faults.jsonl"));
    assert_eq!(cases.len(), 29);
    for case in cases {
        let (responses, call_count) = (case["responses"].as_array().unwrap().clone(), AtomicUsize::new(0));
        let server = MockServer::start(move |_| {
            let response = &responses[call_count.fetch_add(1, Relaxed).min(responses.len() - 1)];
            let headers = response["headers"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| format!("{name}: {}\r\n", value.as_str().unwrap()));
            make_response(
                response["status"].as_u64().unwrap() as u16,
                &headers.collect::<String>(),
                response["body"].as_str().unwrap(),
            )
        });
        let get_text = |key: &str| case[key].as_str().unwrap();
        let input = case["input_repeat"]
            .as_array()
            .map_or("?".into(), |pair| pair[0].as_str().unwrap().repeat(pair[1].as_u64().unwrap() as usize));
        let fixture = CliFixture::with_server(&server)
            .with_env("ANTHROPIC_BASE_URL", &server.url)
            .with_env("GEMINI_BASE_URL", &server.url);
        let mut command = fixture.command(&format!("ask {} --model {}/m", get_text("contract"), get_text("provider")));
        let output = command
            .arg(input)
            .args(case["flags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap()))
            .output()
            .unwrap();
        let (value, stderr) =
            (serde_json::from_slice(&output.stdout).unwrap_or(Value::Null), String::from_utf8(output.stderr).unwrap());
        let expected = &case["expected"];
        assert!(
            is_json_equal(&value, &expected["value"]) && expected["call_count"] == server.call_count(),
            "{}: {value} {stderr}",
            case["id"]
        );
        assert!(stderr.contains(expected["stderr_contains"].as_str().unwrap_or_default()), "{}: {stderr}", case["id"]);
    }
}

#[test]
fn reads_a_body_in_any_framing() {
    let (completion, json_header) =
        (make_completion("openai", VALID_REPLY, "stop").to_string(), "content-type: application/json\r\n");
    let delta = make_delta_event("openai", VALID_REPLY);
    let gemini_array =
        json!([make_completion("gemini", &VALID_REPLY[..9], ""), make_completion("gemini", &VALID_REPLY[9..], "STOP")]);
    for (provider, headers, body) in [
        ("openai", SSE_HEADER, completion.clone()),
        ("openai", "content-type: text/plain\r\n", format!("\u{feff}\n\n{completion}")),
        ("openai", json_header, delta.clone() + get_final_events("openai")),
        ("openai", SSE_HEADER, delta.clone() + "data: [DONE]"),
        ("openai", SSE_HEADER, delta + r#"data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}"#),
        ("anthropic", SSE_HEADER, make_delta_event("anthropic", VALID_REPLY) + r#"data: {"type": "message_stop"}"#),
        ("gemini", json_header, gemini_array.to_string()),
    ] {
        for stream in [false, true] {
            let audit = ask(
                &make_guard().0,
                &mut MockServer::with_response(200, headers, &body).model(provider).stream(stream),
            );
            assert_eq!((audit.reason, audit.attempts.len()), (Reason::Passed, 1), "{body}");
        }
    }
}

#[test]
fn classifies_errors_wherever_they_are() {
    use ErrorKind::*;
    for (status, body, kind) in [
        (400, json!({"error": {"code": "Arrearage"}}), QuotaExceeded),
        (422, json!({"error": {"type": "budget_exceeded"}}), QuotaExceeded),
        (400, json!({"error": {"code": "data_inspection_failed"}}), Refused),
        (400, json!({"error": {"code": "cyber_policy"}}), Refused),
        (400, json!({"error": {"code": "1301"}}), Refused),
        (200, json!({"type": "error", "error": {"type": "billing_error"}}), QuotaExceeded),
        (200, json!({"error": {"code": "400", "message": "no"}}), BadRequest),
        (200, json!({"x_groq": {"error": "over capacity"}, "choices": [{"delta": {}}]}), Unavailable),
        (200, json!({"type": "error", "code": "rate_limit_exceeded", "message": "later"}), RateLimited),
        (200, json!({"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}}), Refused),
    ] {
        let body = if status == 200 { format!("data: {body}\n\n") } else { body.to_string() };
        let audit = ask(
            &make_guard().0,
            &mut MockServer::with_response(status, "x-request-id: req_7\r\n", &body).model("openai"),
        );
        assert_eq!(
            (audit.attempts[0].error, audit.attempts[0].provider_request_id.as_deref()),
            (Some(kind), Some("req_7")),
            "{body}"
        );
    }
}

#[test]
fn adapts_to_an_error_that_names_its_cause_and_remembers() {
    type Predicate = fn(&Value) -> bool;
    let wrap = |message: &str| json!({"error": {"message": message}});
    let stream_options = json!({"object": "error", "message": {"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted"}]}});
    let context = "This model's maximum context length is 2048 tokens. However, you requested 4196 tokens (100 in the messages, 4096 in the completion).";
    let cases: [(u16, Value, Predicate, &[&str]); 6] = [
        (422, stream_options, |body| body.get("stream_options").is_some(), &["no_stream_options"]),
        (
            400,
            wrap("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
            |body| body.get("max_tokens").is_some(),
            &["other_token_parameter"],
        ),
        (400, wrap(context), |body| body["max_tokens"].as_u64() > Some(1948), &["lower_token_limit"]),
        (
            400,
            wrap("Range of max_tokens should be [1, 2000]"),
            |body| body["max_tokens"].as_u64() > Some(2000),
            &["lower_token_limit"],
        ),
        (
            400,
            wrap("This response_format type is unavailable now"),
            |body| body["response_format"]["type"] == "json_schema",
            &["no_native_schema"],
        ),
        (
            400,
            wrap("response_format is not supported"),
            |body| body.get("response_format").is_some(),
            &["no_native_schema", "no_json_mode"],
        ),
    ];
    for (status, error, is_refused, names) in cases {
        let server = MockServer::start(move |request| match is_refused(&request.body) {
            true => make_response(status, "", &error.to_string()),
            false => make_reply_response(VALID_REPLY),
        });
        let (guard, mut model) =
            (Guard::new().max_attempts(1).prompt_beside_schema(false), server.model("openai").stream(true));
        let audit = ask(&guard, &mut model.clone());
        assert_eq!(
            (audit.reason, &audit.attempts[0].adaptations),
            (Reason::Passed, &names.iter().map(|name| name.to_string()).collect())
        );
        assert_eq!(
            (ask(&guard, &mut model).reason, server.call_count()),
            (Reason::Passed, names.len() + 2),
            "{names:?}"
        );
        let requests = server.requests();
        assert!(
            requests[0].text != requests[1].text && requests.iter().all(|request| request.text.contains("fahrenheit"))
        );
    }
}

#[test]
fn other_bad_request_stops_at_once() {
    for (message, mode) in [
        ("Invalid schema for response_format 'Weather': 'pattern' is not supported", OutputMode::Auto),
        (
            "This model's maximum context length is 2048 tokens. However, you requested 7096 tokens (3000 in the messages, 4096 in the completion).",
            OutputMode::Auto,
        ),
        ("Unsupported value: 'temperature' does not support 0", OutputMode::Auto),
        ("response_format json_schema is not supported", OutputMode::Native),
        ("output_config.effort: Input should be 'low' or 'high'", OutputMode::Auto),
    ] {
        let server = MockServer::with_response(400, "", json!({"error": {"message": message}}));
        assert_eq!(
            (ask(&Guard::new(), &mut server.model("openai").mode(mode)).reason, server.call_count()),
            (Reason::ProviderError, 1),
            "{message}"
        );
    }
}

#[test]
fn truncation_at_the_server_limit_is_not_retried() {
    let server = MockServer::start(|request| match request.body["max_tokens"].as_u64() > Some(2000) {
        true => make_response(400, "", r#"{"error": {"message": "max_tokens must be less than or equal to 2000"}}"#),
        false => make_response(200, "", &make_completion("openai", "{", "length").to_string()),
    });
    assert_eq!((ask(&Guard::new(), &mut server.model("openai")).reason, server.call_count()), (Reason::TokenCap, 2));
}

#[test]
fn reads_responses_api_output() {
    let make_message = |phase: &str, text: &str| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let reasoning = json!({"type": "reasoning", "content": [{"type": "reasoning_text", "text": "{}"}]});
    let output = json!([reasoning, make_message("commentary", "{}"), make_message("final_answer", VALID_REPLY)]);
    let refusal = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]);
    for (response, reason) in [
        (json!({"status": "completed", "output": output}), Reason::Passed),
        (
            json!({"status": "completed", "output": [{"type": "function_call", "arguments": VALID_REPLY}]}),
            Reason::Passed,
        ),
        (json!({"status": "completed", "output": output, "usage": {"output_tokens": 4096}}), Reason::HigherLimit),
        (
            json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": output}),
            Reason::HigherLimit,
        ),
        (
            json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}, "output": output}),
            Reason::Refused,
        ),
        (json!({"status": "completed", "output": refusal}), Reason::Refused),
        (json!({"status": "incomplete", "output": output}), Reason::Backoff),
        (json!({"status": "failed", "error": {"code": "server_error"}, "output": output}), Reason::Backoff),
    ] {
        let events = [
            json!({"type": "response.output_item.added", "output_index": 1, "item": make_message("commentary", "")}),
            json!({"type": "response.output_text.delta", "output_index": 1, "delta": "Let me see, in more words than a stream allows."}),
            json!({"type": format!("response.{}", response["status"].as_str().unwrap()), "response": response}),
        ];
        for body in [response.to_string(), events.map(|event| format!("data: {event}\n\n")).concat()] {
            let audit = ask(&make_guard().0, &mut MockServer::with_response(200, "", &body).model("openai-responses"));
            assert_eq!(audit.attempts[0].reason, reason, "{body}");
        }
    }
}

#[test]
fn reads_recorded_responses_api_exchanges() {
    let exchanges = ["ollama", "llama-server"]
        .into_iter()
        .flat_map(|name| read_json_lines(get_case_path(&format!("wire/{name}.jsonl"))));
    let exchanges: Vec<_> =
        exchanges.filter(|exchange| exchange["name"].as_str().unwrap().starts_with("responses_")).collect();
    assert!(exchanges.len() >= 8);
    for exchange in exchanges {
        let guard =
            Guard::new().max_attempts(1).max_tokens(if exchange["name"] == "responses_length" { 8 } else { 500 });
        let mut model =
            MockServer::with_response(200, "", exchange["body"].as_str().unwrap()).model("openai-responses");
        let attempt = guard.ask(&Weather::contract().lenient(), "?").run(&mut model).audit.attempts.remove(0);
        let expected = if exchange["name"] == "responses_length" { "length" } else { "stop" };
        assert_eq!(
            (attempt.finish.as_deref(), attempt.usage_estimated),
            (Some(expected), false),
            "{}",
            exchange["name"]
        );
    }
}

#[test]
fn ollama_reply_without_done_is_retried() {
    let line = |done: bool| json!({"message": {"content": VALID_REPLY, "thinking": "{}"}, "done": done}).to_string();
    for (stream, done, reason) in [
        (false, true, Reason::Passed),
        (true, true, Reason::Passed),
        (false, false, Reason::Backoff),
        (true, false, Reason::Backoff),
    ] {
        let audit =
            ask(&make_guard().0, &mut MockServer::with_response(200, "", line(done)).model("ollama").stream(stream));
        assert_eq!(audit.attempts[0].reason, reason);
    }
}

#[test]
fn dialects_avoid_schemas_that_providers_refuse() {
    let schema = json!({"type": "object", "properties": {"code": {"type": "string", "pattern": "^[a-z]{1,500}$"}, "unit": {"enum": ["c", null]}, "is_set": {"const": true}}});
    let render =
        |dialect| Contract::from_schema(schema.to_string()).unwrap().dialect(dialect).dialect_schema().unwrap().text;
    assert!(!render(Dialect::Anthropic).contains(r#""pattern""#) && render(Dialect::OpenAi).contains(r#""pattern""#));
    let gemini = render(Dialect::Gemini);
    assert!(
        gemini.contains(r#""enum":["c"]"#) && gemini.contains(r#"{"type":"null"}"#) && !gemini.contains("[true]"),
        "{gemini}"
    );
}

#[test]
fn anthropic_tool_limits_apply_to_the_request() {
    let list_tools = |tool_count: usize, keys: &[&str]| {
        let make_tool = |index| {
            let mut tool = json!({"type": "object", "required": ["tool"], "additionalProperties": false, "properties": {"tool": {"const": format!("t{index}")}}});
            keys.iter().for_each(|key| tool["properties"][*key] = json!({"type": "string"}));
            tool
        };
        let schema = json!({"oneOf": (0..tool_count).map(make_tool).collect::<Vec<_>>()});
        Contract::from_schema(schema.to_string()).unwrap().dialect(Dialect::Anthropic).tools()
    };
    let count_strict = |tools: Vec<llm_output::ToolDefinition>| {
        tools.iter().filter(|tool| tool.to_json().contains(r#""strict":true"#)).count()
    };
    assert_eq!(count_strict(list_tools(25, &[]).unwrap()), 20);
    assert_eq!(count_strict(list_tools(10, &["a", "b", "c", "d"]).unwrap()), 6);
    assert_eq!(list_tools(2, &["编号"]).unwrap_err().path, "t0.编号");
}

#[test]
fn unchanged_request_is_not_repeated() {
    let server = MockServer::with_response(400, "", json!({"error": {"message": "max_tokens is too large"}}));
    ask(&Guard::new(), &mut server.model("openai").extra_body(json!({"max_tokens": 9000})).unwrap());
    assert_eq!(server.call_count(), 1);
}

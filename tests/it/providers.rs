//! Provider adapters, tested against a loopback server.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use llm_output::providers::{HttpModel, OutputMode};
use llm_output::{Attempt, Call, Category, Decision, ErrorKind, Guard, LlmOutput, Model, Reason, Sink};
use llm_output_examples::{Digest, Intent, Weather};
use serde_json::{Value, json};

use crate::support::script::{VALID_REPLY, make_guard, make_model, make_reply};
use crate::support::server::*;
use crate::support::{get_case_path, read_json_lines};

const PROVIDERS: [&str; 3] = ["openai", "anthropic", "gemini"];

fn run_first_attempt(guard: Guard, mut model: HttpModel) -> Attempt {
    guard.max_attempts(2).ask(&Weather::contract(), "Oslo?").run(&mut model).audit.attempts.remove(0)
}

#[test]
fn maps_finish_reasons_to_decisions() {
    let cases = [
        ("openai", Reason::Passed, "stop tool_calls function_call eos"),
        ("openai", Reason::HigherLimit, "length model_length"),
        ("openai", Reason::Refused, "content_filter content_filtered sensitive guardrail_intervened"),
        ("openai", Reason::Backoff, "insufficient_system_resource aborted abort repetition error load"),
        ("openai", Reason::Backoff, "network_error unknown brand_new 中断"),
        ("anthropic", Reason::Passed, "end_turn tool_use stop_sequence"),
        ("anthropic", Reason::HigherLimit, "max_tokens"),
        ("anthropic", Reason::Refused, "refusal"),
        ("anthropic", Reason::Backoff, "schema_enforcement_failed pause_turn server_timeout compaction brand_new"),
        ("anthropic", Reason::TokenCap, "model_context_window_exceeded"),
        (
            "gemini",
            Reason::Backoff,
            "FINISH_REASON_UNSPECIFIED TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE NO_IMAGE brand_new",
        ),
        ("gemini", Reason::Passed, "STOP"),
        ("gemini", Reason::HigherLimit, "MAX_TOKENS CONTINUATION"),
        (
            "gemini",
            Reason::Refused,
            "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR ESCALATION PUP_LIMITED_DISABLED IMAGE_SAFETY",
        ),
        ("gemini", Reason::Backoff, "MALFORMED_FUNCTION_CALL MALFORMED_RESPONSE UNEXPECTED_TOOL_CALL OTHER"),
    ];
    for (provider, decision, reasons) in cases {
        for reason in reasons.split(' ') {
            let attempt = run_first_attempt(
                make_guard().0,
                MockServer::with_response(200, "", make_completion(provider, VALID_REPLY, reason)).model(provider),
            );
            assert_eq!(attempt.reason, decision, "{provider} {reason}");
            assert!(attempt.error.is_some() || (attempt.usage.input_tokens, attempt.usage.output_tokens) == (7, 5));
            assert!(reason != "brand_new" || attempt.finish.as_deref() == Some(reason));
        }
    }
    let refusal = json!({"choices": [{"message": {"content": null, "refusal": "No."}, "finish_reason": "stop"}]});
    for (provider, body) in [("openai", refusal), ("gemini", json!({"promptFeedback": {"blockReason": "OTHER"}}))] {
        assert_eq!(
            run_first_attempt(make_guard().0, MockServer::with_response(200, "", body).model(provider)).reason,
            Reason::Refused
        );
    }
    assert_eq!(
        run_first_attempt(
            make_guard().0,
            MockServer::with_response(200, "", make_completion("openai", "", "stop")).model("openai")
        )
        .category,
        Some(Category::EmptyResponse)
    );
}

#[test]
fn classifies_provider_errors() {
    use ErrorKind::*;
    let daily_quota_error =
        json!({"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}, {"retryDelay": "1s"}]});
    let mut cases = vec![
        ("openai", 429, "", json!({"code": "slow_down"}), RateLimited),
        ("openai", 429, "", json!({"message": "Request too large for m"}), BadRequest),
        ("openai", 400, "", json!({"code": "content_filter"}), Refused),
        ("openai", 500, "x-should-retry: false\r\n", json!({}), BadRequest),
        ("openai", 400, "x-should-retry: true\r\n", json!({}), Unavailable),
        ("openai", 200, "", json!({"message": "late"}), Unavailable),
        ("anthropic", 429, "", json!({"details": {"error_code": "enforced_spend_limit_reached"}}), QuotaExceeded),
        ("anthropic", 400, "", json!({"message": "You have reached your specified API usage limits."}), QuotaExceeded),
        ("gemini", 400, "", json!({"details": [{"reason": "API_KEY_INVALID"}]}), Unauthorized),
        ("gemini", 429, "", daily_quota_error, QuotaExceeded),
    ];
    for code in [
        "insufficient_quota",
        "credit_balance_exhausted",
        "billing_not_active",
        "project_spend_limit_exceeded",
        "organization_usage_limit_exceeded",
    ] {
        cases.push(("openai", 429, "", json!({"code": code}), QuotaExceeded));
    }
    let statuses = [
        (400, BadRequest),
        (401, Unauthorized),
        (402, QuotaExceeded),
        (403, Unauthorized),
        (404, NotFound),
        (408, Timeout),
        (409, Unavailable),
        (422, BadRequest),
        (429, RateLimited),
    ];
    for (status, kind) in statuses
        .into_iter()
        .chain([(501, BadRequest)])
        .chain([500, 502, 503, 504, 529].map(|status| (status, Unavailable)))
    {
        cases.extend(PROVIDERS.map(|provider| (provider, status, "", json!({}), kind)));
    }
    for (provider, status, headers, error, kind) in cases {
        let server = MockServer::with_response(status, headers, json!({"error": error}));
        assert_eq!(
            run_first_attempt(make_guard().0, server.model(provider)).error,
            Some(kind),
            "{provider} {status} {error}"
        );
        assert_eq!(server.call_count(), if kind.is_transient() { 2 } else { 1 });
    }
}

#[test]
fn honors_retry_after() {
    let past_date_header = "retry-after: Wed, 21 Oct 2015 07:28:00 GMT\r\n";
    for (headers, millis) in [
        ("retry-after-ms: 250\r\nretry-after: 9\r\n", 250),
        ("retry-after: 1.5\r\n", 1500),
        (past_date_header, 0),
        ("retry-after: -1\r\n", 36_000),
    ] {
        let (guard, clock) = make_guard();
        run_first_attempt(
            guard,
            MockServer::with_response(429, headers, json!({"error": {"details": [{"retryDelay": "36s"}]}}))
                .model("gemini"),
        );
        assert_eq!(clock.sleeps().iter().sum::<Duration>(), Duration::from_millis(millis));
    }
}

#[test]
fn malformed_responses_yield_bounded_errors() {
    let redirect_target = MockServer::with_response(200, "", "");
    let stalled_server = MockServer::start_raw(|_, socket| {
        write_response(socket, 200, "", "{");
        std::thread::sleep(Duration::from_secs(20));
    });
    let start_endless_server = |status| {
        MockServer::start_raw(move |_, socket| {
            write_response(socket, status, "", "");
            while socket.write_all(&[b' '; 4096]).is_ok() {}
        })
    };
    let cases = [
        (MockServer::start_raw(|_, _| ()), ErrorKind::Unavailable),
        (
            MockServer::start_raw(|_, socket| write_response(socket, 200, "content-length: 999\r\n", "{")),
            ErrorKind::Unavailable,
        ),
        (MockServer::with_response(502, "", "<html>Bad gateway</html>"), ErrorKind::Unavailable),
        (MockServer::with_response(200, "", "<html>Sign in</html>"), ErrorKind::Unavailable),
        (MockServer::with_response(200, "", VALID_REPLY), ErrorKind::Unavailable),
        (start_endless_server(200), ErrorKind::TooLarge),
        (start_endless_server(500), ErrorKind::Unavailable),
        (MockServer::with_response(307, &format!("location: {}\r\n", redirect_target.url), ""), ErrorKind::NotFound),
    ];
    for provider in PROVIDERS {
        for (server, kind) in &cases {
            assert_eq!(
                run_first_attempt(make_guard().0, server.model(provider).max_response_bytes(100_000)).error,
                Some(*kind)
            );
        }
        assert_eq!(
            run_first_attempt(make_guard().0.call_timeout(Duration::from_millis(50)), stalled_server.model(provider))
                .error,
            Some(ErrorKind::Timeout)
        );
    }
    assert_eq!(redirect_target.call_count(), 0);
}

fn capture_request<T: LlmOutput<Context = llm_output::Ready>>(
    provider: &str,
    mode: OutputMode,
) -> Option<RecordedRequest> {
    let server = MockServer::with_response(400, "", "");
    drop(Guard::new().ask(&T::contract(), "Oslo?").run(&mut server.model(provider).mode(mode).api_key("k")));
    server.requests().pop()
}

#[test]
fn serializes_each_output_mode() {
    for (provider, mode, pointer, expected) in [
        ("openai", OutputMode::Auto, "/response_format/json_schema/schema/type", json!("object")),
        ("openai", OutputMode::Json, "/response_format/type", json!("json_object")),
        ("openai", OutputMode::Tool, "/tools/0/function/parameters/type", json!("object")),
        ("openai", OutputMode::Prompt, "/max_tokens", json!(4096)),
        ("anthropic", OutputMode::Auto, "/output_config/format/schema/type", json!("object")),
        ("anthropic", OutputMode::Tool, "/tools/0/input_schema/type", json!("object")),
        ("anthropic", OutputMode::Prompt, "/messages/0/role", json!("user")),
        ("gemini", OutputMode::Auto, "/generationConfig/responseJsonSchema/type", json!("object")),
        ("gemini", OutputMode::Json, "/generationConfig/responseMimeType", json!("application/json")),
        ("gemini", OutputMode::Tool, "/tools/0/functionDeclarations/0/parametersJsonSchema/type", json!("object")),
    ] {
        let request = capture_request::<Digest>(provider, mode).unwrap();
        assert_eq!(request.body.pointer(pointer), Some(&expected), "{}", request.text);
        assert!(!request.text.contains("temperature") && request.text.contains("Reply with JSON"));
        assert_eq!(
            request.text.contains(r#""properties":{"version""#),
            matches!(mode, OutputMode::Auto | OutputMode::Tool),
            "{}",
            request.text
        );
    }
    let heads = PROVIDERS.map(|provider| capture_request::<Digest>(provider, OutputMode::Auto).unwrap().head);
    assert!(heads[0].starts_with("post /chat/completions ") && heads[0].contains("authorization: bearer k"));
    assert!(heads[1].starts_with("post /v1/messages ") && heads[1].contains("anthropic-version: 2026-10-21"));
    assert!(heads[2].starts_with("post /v1beta/models/m:generatecontent ") && heads[2].contains("x-goog-api-key: k"));
}

#[test]
fn unsupported_schema_falls_back_except_in_native_mode() {
    assert!(
        capture_request::<BTreeMap<String, u8>>("anthropic", OutputMode::Auto)
            .unwrap()
            .body
            .get("output_config")
            .is_none()
    );
    assert!(capture_request::<BTreeMap<String, u8>>("anthropic", OutputMode::Native).is_none());
}

#[test]
fn preserves_raw_tool_arguments() {
    let arguments = r#"{"intent": "other", "count": 9007199254740993.0, "confidence": 1}"#;
    for (provider, body) in [
        ("openai", json!({"choices": [{"message": {"content": "Sure", "tool_calls": [{"function": {"arguments": arguments}}]}, "finish_reason": "tool_calls"}]}).to_string()),
        ("anthropic", format!(r#"{{"content": [{{"type": "text", "text": "Sure"}}, {{"type": "tool_use", "input": {arguments}}}], "stop_reason": "tool_use"}}"#)),
        ("gemini", format!(r#"{{"candidates": [{{"content": {{"parts": [{{"functionCall": {{"args": {arguments}}}}}]}}, "finishReason": "STOP"}}]}}"#)),
    ] {
        let mut model = MockServer::with_response(200, "", body).model(provider).mode(OutputMode::Tool);
        assert_eq!(Guard::new().ask(&Intent::contract(), "?").run(&mut model).into_result().unwrap().count, 9_007_199_254_740_993);
    }
}

#[test]
fn accepts_only_complete_streams() {
    for provider in PROVIDERS {
        let events = make_delta_event(provider, &VALID_REPLY[..9]) + &make_delta_event(provider, &VALID_REPLY[9..]);
        let error = "data: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\"}}\n\n";
        for (suffix, decision) in [
            (get_final_events(provider).to_owned(), Decision::Accept),
            (String::new(), Decision::Retry),
            (format!("{error}{}", get_final_events(provider)), Decision::Retry),
        ] {
            let attempt = run_first_attempt(
                make_guard().0,
                MockServer::with_response(200, SSE_HEADER, format!("{events}{suffix}")).model(provider).stream(true),
            );
            assert_eq!(
                (attempt.decision, attempt.error.is_some()),
                (decision, decision == Decision::Retry),
                "{provider} {suffix}"
            );
        }
    }
}

#[test]
fn aborts_oversized_stream_and_retries() {
    for provider in PROVIDERS {
        let server = MockServer::start_raw(move |_, socket| {
            write_response(socket, 200, SSE_HEADER, &make_delta_event(provider, r#"{"version": 1, "summary": ""#));
            while socket.write_all(make_delta_event(provider, "and so on ").as_bytes()).is_ok() {}
        });
        let mut max_bytes = 0;
        let audit = make_guard()
            .0
            .ask(&Digest::contract(), "?")
            .on_progress(|progress| max_bytes = progress.bytes)
            .run(&mut server.model(provider).stream(true))
            .audit;
        assert_eq!((audit.reason, audit.attempts[0].finish.as_deref()), (Reason::SameFeedback, Some("aborted")));
        assert!(
            (500..700).contains(&max_bytes) && server.requests()[1].text.contains("summary: expected 1-500 chars"),
            "{max_bytes}"
        );
    }
}

struct StringSink(String);

impl Sink for StringSink {
    fn push(&mut self, chunk: &str) -> std::ops::ControlFlow<()> {
        self.0.push_str(chunk);
        std::ops::ControlFlow::Continue(())
    }
}

#[test]
fn parses_recorded_exchanges() {
    let mut model = make_model([make_reply(VALID_REPLY)]);
    drop(Guard::new().ask(&Weather::contract(), "?").run(&mut model));
    let (call, mut exchange_count): (&Call, _) = (&model.calls()[0], 0);
    for exchange in ["ollama", "llama-server", "llama-server-tools"]
        .into_iter()
        .flat_map(|name| read_json_lines(get_case_path(&format!("wire/{name}.jsonl"))))
    {
        let (head, body, name) =
            (exchange["head"].as_str().unwrap(), exchange["body"].as_str().unwrap(), &exchange["name"]);
        // `provider_faults.rs` reads the exchanges of the Responses API.
        let Some((_, provider)) = [("/v1/chat/completions", "openai"), ("/v1/messages", "anthropic")]
            .into_iter()
            .find(|(path, _)| head.contains(path))
        else {
            continue;
        };
        let status: u16 = head.split("HTTP ").nth(1).unwrap()[..3].parse().unwrap();
        let mut streamed = StringSink(String::new());
        let result =
            MockServer::with_response(status, if head.contains("event-stream") { SSE_HEADER } else { "" }, body)
                .model(provider)
                .call(call, &mut streamed);
        exchange_count += 1;
        if status != 200 {
            assert_eq!(result.unwrap_err().kind().is_transient(), status >= 500, "{name}");
            continue;
        }
        let reply = result.unwrap_or_else(|error| panic!("{name}: {error}"));
        let events: Vec<Value> =
            body.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok()).collect();
        let concat_strings = |pointers: &[&str]| {
            events
                .iter()
                .flat_map(|event| pointers.iter().filter_map(|pointer| event.pointer(pointer)?.as_str()))
                .collect::<String>()
        };
        let arguments = concat_strings(&[
            "/choices/0/message/tool_calls/0/function/arguments",
            "/choices/0/delta/tool_calls/0/function/arguments",
            "/delta/partial_json",
        ]);
        let text = concat_strings(&[
            "/choices/0/message/content",
            "/choices/0/delta/content",
            "/content/0/text",
            "/delta/text",
        ]);
        match events[0].pointer("/content/0/input") {
            Some(input) => assert_eq!(&serde_json::from_str::<Value>(&reply.text).unwrap(), input),
            None => assert_eq!(&reply.text, if arguments.is_empty() { &text } else { &arguments }, "{name}"),
        }
        assert_eq!(streamed.0, if events.len() > 1 { text } else { String::new() }, "{name}");
        assert_eq!(
            reply.finish.to_string(),
            if body.contains(":\"length\"") || body.contains(":\"max_tokens\"") { "length" } else { "stop" },
            "{name}"
        );
        assert_eq!(
            reply.usage.is_some_and(|usage| usage.input_tokens > 0 && usage.output_tokens > 0),
            body.contains("\"usage\""),
            "{name}"
        );
    }
    assert!(exchange_count > 80, "{exchange_count}");
}

#[test]
fn rejects_abnormal_finish_reason() {
    assert!(
        Weather::contract().parse_with(VALID_REPLY, &llm_output::Finish::from_provider("worker_recycled")).is_err()
    );
    let filtered = get_final_events("openai").replace("stop", "content_filter").replace("data: [DONE]", "");
    let server = MockServer::with_response(
        200,
        SSE_HEADER,
        make_delta_event("openai", VALID_REPLY) + &filtered + get_final_events("openai"),
    );
    assert_eq!(run_first_attempt(make_guard().0, server.model("openai").stream(true)).reason, Reason::Refused);
}

#[test]
fn redacts_base_url_credentials() {
    let echo =
        "POST /v1?key=QUERYKEY%2Fa (QUERYKEY/a) as USERNAME:PASS@WORD, PASS%40WORD, Basic VVNFUk5BTUU6UEFTU0BXT1JE";
    for (status, body) in [
        (400, json!({"error": {"message": echo, "code": "USERNAME"}})),
        (200, json!({"error": echo})),
        (200, make_completion("openai", VALID_REPLY, "QUERYKEY/a")),
    ] {
        let url = MockServer::with_response(status, "", body).url.replace("//", "//USERNAME:PASS%40WORD@")
            + "/v1?key=QUERYKEY%2Fa";
        let mut model = HttpModel::new("openai/m").unwrap().base_url(&url).unwrap();
        let failure = make_guard().0.ask(&Weather::contract(), "?").run(&mut model).into_result().unwrap_err();
        let message = failure.model_error().unwrap().provider_message();
        let output = format!("{model:?} {:?} {failure} {message:?} {:?}", Model::info(&model), failure.audit());
        assert!(output.contains("***"), "{output}");
        assert!(["QUERYKEY", "USERNAME", "PASS", "VVNF"].iter().all(|secret| !output.contains(secret)), "{output}");
    }
}

#[tokio::test]
async fn blocking_call_after_async_call_does_not_stall() {
    let server = MockServer::start(|_| make_reply_response(VALID_REPLY));
    let (guard, mut model) =
        (Guard::new().max_attempts(1).call_timeout(Duration::from_secs(5)), server.model("openai"));
    guard.ask(&Weather::contract(), "?").run_async(&model).await.into_result().unwrap();
    // Lets the connection return to the pool.
    tokio::time::sleep(Duration::from_millis(50)).await;
    guard.ask(&Weather::contract(), "?").run(&mut model).into_result().unwrap();
}

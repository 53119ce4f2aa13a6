//! The options of `HttpModel`, its presets, and the usage that it reports.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use llm_output::providers::{HttpModel, ReasoningEffort, reqwest};
use llm_output::{Guard, LlmOutput, Prices, Reason};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::process::CliFixture;
use crate::support::script::{INVALID_UNIT_REPLY, VALID_REPLY, make_guard};
use crate::support::server::*;

fn capture_request(provider: &str, configure: impl Fn(HttpModel) -> HttpModel) -> RecordedRequest {
    let server = MockServer::with_response(400, "", "");
    drop(Guard::new().ask(&Weather::contract(), "Oslo?").run(&mut configure(server.model(provider).api_key("k"))));
    server.requests().remove(0)
}

#[test]
fn extra_body_is_merged_and_keeps_the_schema_order() {
    let extra = json!({"generationConfig": {"seed": 7, "maxOutputTokens": null}, "labels": {"team": "a"}});
    let request = capture_request("gemini", |model| model.extra_body(extra.clone()).unwrap());
    let config = &request.body["generationConfig"];
    assert_eq!(
        (&config["seed"], config.get("maxOutputTokens"), &request.body["labels"]),
        (&json!(7), None, &extra["labels"])
    );
    assert!(request.text.contains(r#""responseJsonSchema":{"type":"object""#), "{}", request.text);
    for invalid in [json!([1]), json!({"messages": []}), json!({"stream": true})] {
        assert!(HttpModel::new("openai/m").unwrap().extra_body(invalid).is_err());
    }
}

#[test]
fn headers_are_sent_and_redacted() {
    let server = MockServer::with_response(
        400,
        "x-request-id: GATEWAY-SECRET\r\n",
        json!({"error": {"message": "bad GATEWAY-SECRET"}}),
    );
    let client = reqwest::Client::builder().user_agent("own-client").build().unwrap();
    let model = server.model("openai").api_key("k").client(client).header("X-Gateway", "Token GATEWAY-SECRET").unwrap();
    let mut model = model.header("Authorization", "Basic abc").unwrap();
    let failure = Guard::new().ask(&Weather::contract(), "?").run(&mut model).into_result().unwrap_err();
    let head = &server.requests()[0].head;
    assert!(
        ["x-gateway: token gateway-secret", "user-agent: own-client", "authorization: basic abc"]
            .iter()
            .all(|line| head.contains(line))
    );
    assert!(!head.contains("bearer"));
    assert!(
        !format!("{model:?} {:?} {:?}", failure.audit(), failure.model_error().unwrap().provider_message())
            .contains("SECRET")
    );
    assert!(model.header("X-A", "a\r\nX-B: b").is_err());
}

#[test]
fn expired_token_is_replaced() {
    let server = MockServer::start(|request| match request.head.contains("authorization: bearer token-1") {
        true => make_reply_response(VALID_REPLY),
        false => make_response(401, "", ""),
    });
    let token_count = Arc::new(AtomicUsize::new(0));
    let mut model = server.model("azure").token_provider(move || {
        std::future::ready(Ok::<_, String>(format!("token-{}", token_count.fetch_add(1, Relaxed).min(1))))
    });
    assert!(Guard::new().max_attempts(1).ask(&Weather::contract(), "?").run(&mut model).into_result().is_ok());
    let mut model = model.token_provider(|| async { Err::<String, _>("SECRET") });
    let failure = make_guard().0.ask(&Weather::contract(), "?").run(&mut model).into_result().unwrap_err();
    assert!(failure.to_string().contains("the token provider failed") && !failure.to_string().contains("SECRET"));
    assert_eq!(server.call_count(), 2);
}

#[test]
fn reasoning_effort_and_caching_use_each_api_field() {
    for (provider, pointer, expected) in [
        ("openai", "/reasoning_effort", json!("minimal")),
        ("openai-responses", "/reasoning/effort", json!("minimal")),
        ("openai-responses", "/store", json!(false)),
        ("anthropic", "/output_config/effort", json!("low")),
        ("anthropic", "/system/0/cache_control/type", json!("ephemeral")),
        ("gemini", "/generationConfig/thinkingConfig/thinkingLevel", json!("MINIMAL")),
        ("ollama", "/think", json!("low")),
        ("ollama", "/truncate", json!(false)),
        ("deepseek", "/thinking/type", json!("enabled")),
        ("deepseek", "/response_format/type", json!("json_object")),
        ("dashscope", "/enable_thinking", json!(true)),
        ("groq", "/max_completion_tokens", json!(25_000)),
        ("openrouter", "/messages/0/content/0/cache_control/type", json!("ephemeral")),
        ("openrouter", "/provider/require_parameters", json!(true)),
    ] {
        let request =
            capture_request(provider, |model| model.reasoning_effort(ReasoningEffort::Minimal).cache_prompt(true));
        assert_eq!(request.body.pointer(pointer), Some(&expected), "{provider}: {}", request.text);
    }
}

#[test]
fn presets_read_their_environment_variables() {
    for (name, prefix, url_variable, expected) in [
        (
            "azure/m",
            "AZURE_OPENAI_API_KEY",
            "AZURE_OPENAI_ENDPOINT",
            ["post /openai/v1/chat/completions ", "api-key: k"],
        ),
        (
            "azure-responses/m",
            "AZURE_OPENAI_API_KEY",
            "AZURE_OPENAI_ENDPOINT",
            ["post /openai/v1/responses ", "api-key: k"],
        ),
        ("groq/m", "GROQ_API_KEY", "GROQ_BASE_URL", ["post /openai/v1/chat/completions ", "bearer k"]),
        ("zhipu/m", "ZHIPUAI_API_KEY", "ZHIPU_BASE_URL", ["post /chat/completions ", "bearer k"]),
        (
            "gemini/tunedModels/m",
            "GEMINI_API_KEY",
            "GEMINI_BASE_URL",
            ["post /v1beta/tunedmodels/m:generate", "x-goog-api-key: k"],
        ),
        ("ollama/m", "OLLAMA_API_KEY", "OLLAMA_HOST", ["post /api/chat ", "bearer k"]),
    ] {
        let server = MockServer::with_response(400, "", "");
        let url = if name == "ollama/m" { &server.url["http://".len()..] } else { &server.url };
        CliFixture::new()
            .with_env(prefix, "k")
            .with_env(url_variable, url)
            .run(&format!("ask weather ? --model {name}"));
        assert!(expected.iter().all(|part| server.requests()[0].head.contains(part)), "{}", server.requests()[0].head);
    }
    assert!(CliFixture::new().run("ask weather ? --model azure/m").stderr.contains("set AZURE_OPENAI_ENDPOINT"));
}

#[test]
fn unknown_reasoning_model_has_room_to_answer_and_be_corrected() {
    let server = MockServer::start(|request| {
        let (text, finish) = match request.body["max_tokens"].as_u64() {
            Some(..20_000) => ("", "length"),
            _ => (if request.text.contains("kelvin") { VALID_REPLY } else { INVALID_UNIT_REPLY }, "stop"),
        };
        make_response(200, "", &make_completion("openai", text, finish).to_string())
    });
    let mut model = server.model("openai");
    for attempt_count in [3, 2] {
        let audit = Guard::new().ask(&Weather::contract(), "?").run(&mut model).audit;
        assert_eq!((audit.reason, audit.attempts.len()), (Reason::Passed, attempt_count));
    }
    let mut named = HttpModel::new("openai/gpt-5-mini").unwrap().base_url(&server.url).unwrap();
    assert_eq!(Guard::new().ask(&Weather::contract(), "?").run(&mut named).audit.attempts[0].max_tokens, 25_000);
}

#[test]
fn audit_has_usage_details_identity_and_cost() {
    let details = (json!({"cached_tokens": 600}), json!({"reasoning_tokens": 80}));
    let merge = |mut body: Value, fields: Value| {
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        body
    };
    let chat = |fields| {
        merge(merge(make_completion("openai", VALID_REPLY, "stop"), json!({"id": "r1", "model": "m-2027"})), fields)
    };
    let chat_usage = json!({"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100, "prompt_tokens_details": details.0, "completion_tokens_details": details.1});
    for (provider, body) in [
        ("openai", chat(json!({"usage": chat_usage}))),
        ("openai", chat(json!({"usage": merge(chat_usage.clone(), json!({"completion_tokens": 20}))}))),
        ("groq", chat(json!({"usage": null, "x_groq": {"usage": chat_usage}}))),
        (
            "anthropic",
            merge(
                make_completion("anthropic", VALID_REPLY, "end_turn"),
                json!({"id": "r1", "model": "m-2027", "usage": {"input_tokens": 400, "cache_read_input_tokens": 600, "output_tokens": 100, "output_tokens_details": {"thinking_tokens": 80}}}),
            ),
        ),
        (
            "gemini",
            merge(
                make_completion("gemini", VALID_REPLY, "STOP"),
                json!({"responseId": "r1", "modelVersion": "m-2027", "usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 20, "thoughtsTokenCount": 80}}),
            ),
        ),
        (
            "openai-responses",
            json!({"id": "r1", "model": "m-2027", "status": "completed", "output": [{"type": "function_call", "arguments": VALID_REPLY}], "usage": {"input_tokens": 1000, "output_tokens": 100, "input_tokens_details": details.0, "output_tokens_details": details.1}}),
        ),
    ] {
        let mut model = MockServer::with_response(200, "", body)
            .model(provider)
            .prices(Prices::per_million_tokens(2.0, 10.0).cached_input(0.5));
        let audit = Guard::new().ask(&Weather::contract(), "?").run(&mut model).audit;
        let attempt = json!(audit.attempts[0]);
        assert_eq!(
            attempt["usage"],
            json!({"input_tokens": 1000, "output_tokens": 100, "cached_tokens": 600, "reasoning_tokens": 80}),
            "{provider}"
        );
        assert_eq!(
            (&attempt["served_model"], &attempt["provider_request_id"], audit.cost()),
            (&json!("m-2027"), &json!("r1"), Some(0.0021))
        );
    }
}

#[test]
fn command_line_options_reach_only_their_model() {
    let (first, second) = (MockServer::with_response(400, "", ""), MockServer::start(echo_city));
    let fixture = CliFixture::with_server(&first).with_env("GROQ_BASE_URL", &second.url);
    let command = r#"ask weather Oslo --model openai/a --model groq/b --extra-body {"seed":7}"#;
    assert_eq!(fixture.run(&format!("{command} --header openai/a=X-Key:a=b")).status, 0);
    let requests = [first.requests().remove(0), second.requests().remove(0)];
    assert_eq!(
        requests.map(|request| (request.head.contains("x-key: a=b"), request.body["seed"] == 7)),
        [(true, true), (false, true)]
    );
    for option in ["--header X-Key:a", "--price 1,2", "--price groq/b=1", "--extra-body [", "--header groq/b=X-Key"] {
        assert_eq!(fixture.run(&format!("{command} {option}")).status, 2, "{option}");
    }
    assert_eq!(first.call_count(), 1);
}

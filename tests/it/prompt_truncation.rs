//! Servers that drop part of an oversized prompt and return HTTP 200.

use llm_output::{ErrorKind, LlmOutput, Message, Request};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::script::{VALID_REPLY, make_guard};
use crate::support::server::{MockServer, SSE_HEADER, make_completion, make_delta_event, make_response};

const SENTENCE: &str = "The boiler lost pressure again on Monday morning. ";

/// Returns whether the request failed with `PromptTruncated`, and the call count.
fn ask_server(server: &MockServer, input: impl Into<Request>) -> (bool, usize) {
    let result = make_guard().0.ask(&Weather::contract(), input).run(&mut server.model("openai")).into_result();
    let failure = result.err().inspect(|failure| {
        assert_eq!(failure.model_error().unwrap().kind(), ErrorKind::PromptTruncated);
        assert!(failure.to_string().contains("truncated the prompt"));
    });
    (failure.is_some(), server.call_count())
}

fn ask_with_usage(input: &str, usage: Value) -> (bool, usize) {
    let mut body = make_completion("openai", VALID_REPLY, "stop");
    body["usage"] = usage;
    ask_server(&MockServer::with_response(200, "", body), input)
}

#[test]
fn low_token_count_fails_without_retry() {
    for (input, reported_tokens) in [
        (SENTENCE.repeat(520), 2048),
        (SENTENCE.repeat(520), 1777),
        (SENTENCE.repeat(300), 2047),
        ("锅炉周一早上再次失压，需要更换阀门。".repeat(480), 2048),
        ("1234567,".repeat(3000), 4096),
    ] {
        assert_eq!(ask_with_usage(&input, json!({"prompt_tokens": reported_tokens})), (true, 1), "{reported_tokens}");
    }
    let cached = json!({"prompt_tokens": 2048, "prompt_tokens_details": {"cached_tokens": 2040}});
    assert_eq!(ask_with_usage(&SENTENCE.repeat(520), cached), (true, 1));
}

#[test]
fn cached_tokens_and_compressible_text_are_not_truncation() {
    let prose = SENTENCE.repeat(520);
    for (input, usage) in [
        (prose.clone(), json!({"prompt_tokens": 4700})),
        (prose.clone(), json!({"prompt_tokens": 0})),
        (prose.clone(), json!({"prompt_tokens": 512, "prompt_tokens_details": {"cached_tokens": 4200}})),
        (prose.clone(), json!({"prompt_tokens": 700, "cache_read_input_tokens": 4000})),
        (SENTENCE.repeat(220), json!({"prompt_tokens": 2048})),
        (format!("|{}|{}|\n", "-".repeat(120), " ".repeat(120)).repeat(110), json!({"prompt_tokens": 1024})),
        ("a".repeat(26_000), json!({"prompt_tokens": 2048})),
        ("internationalization ".repeat(1200), json!({"prompt_tokens": 1260})),
        ("中华人民共和国".repeat(1200), json!({"prompt_tokens": 2400})),
    ] {
        assert_eq!(ask_with_usage(&input, usage.clone()), (false, 1), "{usage}");
    }
}

#[test]
fn padded_call_resolves_ambiguous_ollama_count() {
    for (context_size, is_truncated) in [(2048, true), (8192, false)] {
        let server = MockServer::start(move |request| {
            let mut body = make_completion("openai", VALID_REPLY, "stop");
            body["system_fingerprint"] = "fp_ollama".into();
            body["usage"]["prompt_tokens"] = (2048 + request.input().len() - 10_000).min(context_size).into();
            make_response(200, "", &body.to_string())
        });
        assert_eq!(ask_server(&server, SENTENCE.repeat(200)), (is_truncated, 2));
        assert_eq!(server.requests()[1].body["max_tokens"], 1);
    }
}

#[test]
fn anthropic_final_token_count_overrides_estimate() {
    let server = MockServer::start(|_| {
        let start = json!({"type": "message_start", "message": {"type": "message", "usage": {"input_tokens": 6459}}});
        let end = json!({"delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": 2048, "output_tokens": 9}});
        let (text, stop) = (make_delta_event("anthropic", VALID_REPLY), json!({"type": "message_stop"}));
        make_response(200, SSE_HEADER, &format!("data: {start}\n\n{text}data: {end}\n\ndata: {stop}\n\n"))
    });
    let mut model = server.model("anthropic").stream(true);
    let result = make_guard().0.ask(&Weather::contract(), SENTENCE.repeat(520)).run(&mut model).into_result();
    assert_eq!(result.unwrap_err().model_error().unwrap().kind(), ErrorKind::PromptTruncated);
}

#[test]
fn detects_turn_dropped_by_ollama() {
    for (sentence_count, expected) in [(400, (true, 2)), (100, (false, 2)), (5, (false, 1))] {
        // Counts a token per word, and keeps the latest turns that fit in 2,048.
        let server = MockServer::start(|request| {
            let turns = request.body["messages"].as_array().unwrap()[1..].iter().rev();
            let totals = turns.scan(100, |total, turn| {
                *total += turn["content"].as_str().unwrap().split_whitespace().count();
                Some(*total)
            });
            let mut body = make_completion("openai", VALID_REPLY, "stop");
            body["system_fingerprint"] = "fp_ollama".into();
            body["usage"]["prompt_tokens"] = totals.take_while(|total| *total <= 2048).last().into();
            make_response(200, "", &body.to_string())
        });
        let turns = [Message::user(SENTENCE.repeat(sentence_count)), Message::assistant("OK"), Message::user("Where?")];
        assert_eq!(ask_server(&server, turns), expected, "{sentence_count}");
    }
}

#[test]
fn version_replaces_padded_call_on_ollama_api() {
    for (version, extra_body, expected_paths) in [
        ("0.24.0", json!({}), "chat version chat"),
        ("1.0.0-rc1", json!({}), "chat version chat"),
        ("0.9.6", json!({}), "chat version chat chat chat"),
        ("0.24.0", json!({"truncate": true}), "chat chat chat chat"),
    ] {
        let server = MockServer::start(move |request| {
            let token_count = 2048 + usize::from(request.body["options"]["num_predict"] == 1);
            let (message, done) = (json!({"content": VALID_REPLY}), true);
            let body = json!({"version": version, "message": message, "done": done, "prompt_eval_count": token_count});
            make_response(200, "", &body.to_string())
        });
        let mut model = server.model("ollama").extra_body(extra_body).unwrap();
        for _ in 0..2 {
            make_guard().0.ask(&Weather::contract(), SENTENCE.repeat(200)).run(&mut model).into_result().unwrap();
        }
        let requests = server.requests();
        let paths: Vec<_> = requests.iter().map(|request| request.head.split(['/', ' ']).nth(3).unwrap()).collect();
        assert_eq!(paths.join(" "), expected_paths, "{version}");
    }
}

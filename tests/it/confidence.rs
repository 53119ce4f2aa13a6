//! Confidence from log probabilities and from agreement.

use llm_output::testing::MockModel;
use llm_output::{
    Category, Chain, ConfidenceSource, Dialect, Finish, Guard, LlmOutput, ModelInfo, Outcome, Reason, Reply,
    TokenLogprob,
};
use llm_output_examples::Weather;
use serde_json::json;

use crate::support::format_issues;
use crate::support::script::*;
use crate::support::server::*;

#[derive(Debug, LlmOutput)]
struct Song {
    title: String,
    artist: Option<String>,
    year: Option<u32>,
}

/// Splits `script` at `|` into tokens. `a~0.3~b` is the token `a` with probability 0.3, and `b` with the rest.
fn make_scripted_reply(script: &str) -> Reply {
    let make_token = |part: &str| match part.split('~').collect::<Vec<_>>()[..] {
        [text, probability, other] => {
            let probability: f64 = probability.parse().unwrap();
            TokenLogprob::new(text, probability.ln()).with_alternative(other, (1.0 - probability).ln())
        }
        _ => TokenLogprob::new(part, 0.0),
    };
    let tokens: Vec<_> = script.split('|').map(make_token).collect();
    Reply::new(String::from_utf8(tokens.iter().flat_map(|token| token.bytes.clone()).collect()).unwrap(), Finish::Stop)
        .with_logprobs(tokens)
}

fn make_logprob_model(script: &str) -> MockModel {
    MockModel::new()
        .reply(make_scripted_reply(script))
        .with_info(ModelInfo::new("mock", "m").with_logprobs().with_dialect(Dialect::Local))
}

fn format_scores<T>(outcome: &Outcome<T>) -> String {
    outcome
        .confidence
        .iter()
        .flat_map(|confidence| &confidence.fields)
        .map(|field| format!("{} {:.1}; ", field.path, field.value))
        .collect()
}

#[test]
fn logprobs_are_attributed_to_fields() {
    for (script, expected) in [
        (
            r#"{"|title|":| "|Let~0.3~Get| It|",| "|artist|":| "|披头士|",| "|year|":| 1970|}"#,
            "title 0.3; artist 1.0; year 1.0; ",
        ),
        // The choice to leave fields out.
        (r#"{"|title|":| "|Help|"}~0.6~","#, "title 1.0; artist 0.6; year 0.6; "),
        (r#"{"|title|":| "|Help|",| "|year~0.2~artist|":| 19|65|}"#, "title 1.0; year 0.2; artist 0.2; "),
        // The space before a number is the choice of a number, and a shorter alternative may end in another value.
        (r#"{"title": "Help", "artist": null, "year":| ~0.6~ null|1965}"#, "title 1.0; artist 1.0; year 0.6; "),
        (
            r#"{"title": "Help|"~0.6~ |, "artist":| ""~0.5~ "|, "year":| null~0.7~ |}"#,
            "title 0.6; artist 0.5; year 0.7; ",
        ),
        (r#"{"title": "|Anna~0.1~An|", "artist": "a| b~0.2~b|", "year": null}"#, "title 0.1; artist 0.2; year 1.0; "),
        // Layout and prose do not count, but the end of a number does.
        (
            "Here~0.1~{|:\n|{\n~0.1~{\"|\"title\":|\"~0.1~ \"|Help\",\"artist\":null,\"year\":19|}~0.4~65",
            "title 1.0; artist 1.0; year 0.4; ",
        ),
    ] {
        let outcome =
            Guard::new().min_confidence(0.0).ask(&Song::contract().lenient(), "?").run(&mut make_logprob_model(script));
        assert_eq!((format_scores(&outcome).as_str(), outcome.audit.reason), (expected, Reason::Passed), "{script}");
    }
}

#[test]
fn low_confidence_value_goes_to_the_next_model_or_fails() {
    let (guard, script) = (Guard::new().min_confidence(0.5), r#"{"title": "|Let~0.3~Get|"}"#);
    let failure = guard.ask(&Song::contract(), "?").run(&mut make_logprob_model(script)).into_result().unwrap_err();
    assert_eq!(
        (failure.category(), format_issues(failure.rejection().unwrap())),
        (Category::LowConfidence, vec!["title low_confidence".into()])
    );
    let mut chain = Chain::new(make_logprob_model(script), make_logprob_model(r#"{"title": "Help"}"#));
    assert_eq!(guard.ask(&Song::contract(), "?").run(&mut chain).into_result().unwrap().title, "Help");
}

#[test]
fn forced_value_is_declined_by_default() {
    for (script, reason) in [
        (r#"{"city": "Oslo", "unit": "|c~0.05~kel|elsius"}"#, Reason::LowConfidence),
        (r#"{"city": "Oslo", "unit": |"~0.001~null|celsius"}"#, Reason::LowConfidence),
        (r#"{"city": "Oslo", "unit":| "~0.01~ ""|celsius"}"#, Reason::LowConfidence),
        (r#"{"city": "Oslo", "unit|":"~0.01~":null|celsius"}"#, Reason::LowConfidence),
        (r#"{"city": "Oslo", "unit": "celsius|"~0.01~es|}"#, Reason::LowConfidence),
        (r#"{"city":| "~0.01~ null|Oslo", "unit": "celsius"}"#, Reason::LowConfidence),
        // Sampling chose the less likely of two allowed values.
        (r#"{"city": "Oslo", "unit": "|c~0.001~f|elsius"}"#, Reason::Passed),
        (r#"{"city": "Oslo", "unit": "|c~0.001~Cel|elsius"}"#, Reason::Passed),
        (r#"{"city": "|Oslo~0.001~Bergen|", "unit": "celsius|"}~0.001~","#, Reason::Passed),
    ] {
        assert_eq!(
            Guard::new().ask(&Weather::contract(), "?").run(&mut make_logprob_model(script)).audit.reason,
            reason,
            "{script}"
        );
        assert!(
            Guard::new()
                .detect_forced_values(false)
                .ask(&Weather::contract(), "?")
                .run(&mut make_logprob_model(script))
                .into_result()
                .is_ok()
        );
    }
}

#[test]
fn forced_number_is_declined() {
    let contract = llm_output::Contract::from_schema(
        r#"{"properties": {"count": {"type": "integer"}, "size": {"enum": [1, 2]}}, "required": ["count", "size"]}"#,
    )
    .unwrap();
    for (script, reason) in [
        (r#"{"count":| ~0.01~ null|0, "size": 1}"#, Reason::LowConfidence),
        (r#"{"count": 2|,~0.01~.| "size": 1}"#, Reason::LowConfidence),
        (r#"{"count": 2, "size": 1|}~0.01~0"#, Reason::LowConfidence),
        (r#"{"count":| ~0.01~ "|2|,~0.3~0| "size": 1|}~0.01~,"#, Reason::Passed),
    ] {
        assert_eq!(
            Guard::new().ask(&contract, "?").run(&mut make_logprob_model(script)).audit.reason,
            reason,
            "{script}"
        );
    }
}

#[test]
fn agreement_makes_no_call_that_cannot_help() {
    let (guard, other) =
        (Guard::new().min_confidence(1.0).agreement_calls(3), r#"{"city": "Rome", "unit": "celsius"}"#);
    let audit = guard.ask(&Weather::contract(), "?").run(&mut make_model([VALID_REPLY, other].map(make_reply))).audit;
    assert_eq!((audit.reason, audit.attempts.len()), (Reason::LowConfidence, 2));

    // Every third call is refused, and the batch keeps the earlier replies.
    let call_count = std::sync::atomic::AtomicUsize::new(0);
    let server = MockServer::start(move |_| match call_count.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 3 {
        2 => make_response(429, "", "{}"),
        _ => make_response(
            200,
            "",
            &json!({"choices": [{"message": {"content": VALID_REPLY}, "finish_reason": "stop"}]}).to_string(),
        ),
    });
    let fixture = crate::support::process::CliFixture::with_server(&server);
    fixture.write("in.jsonl", r#"{"input": "Oslo"}"#);
    let run = |options| {
        fixture.run(&format!("batch weather in.jsonl --out out --model openai/m --agreement-calls 3 {options}"))
    };
    assert_eq!((run("--min-confidence 1").status, server.call_count()), (0, 5));
    assert!(run("--min-confidence 0.5").stderr.contains("another minimum confidence"));
}

#[test]
fn minimum_confidence_is_never_met_without_evidence() {
    let guard = Guard::new().min_confidence(0.1);
    let misaligned = Reply::new(VALID_REPLY, Finish::Stop).with_logprobs(vec![TokenLogprob::new("{}", 0.0)]);
    for (reply, info, reason, call_count) in [
        (make_reply(VALID_REPLY), ModelInfo::default(), Reason::InvalidContract, 0),
        (make_reply(VALID_REPLY), ModelInfo::default().with_logprobs(), Reason::InvalidContract, 1),
        (Ok(misaligned), ModelInfo::default().with_logprobs(), Reason::LowConfidence, 1),
    ] {
        let audit = guard.ask(&Weather::contract(), "?").run(&mut make_model([reply]).with_info(info)).audit;
        assert_eq!((audit.reason, audit.attempts.len()), (reason, call_count));
    }
}

#[test]
fn agreement_is_the_confidence_without_logprobs() {
    let replies = [
        r#"{"title": "Help", "year": 1965}"#,
        r#"{"year": 1965, "title": "Help", "artist": null}"#,
        r#"{"title": "Help", "artist": "x"}"#,
    ];
    let mut model = make_model(replies.map(make_reply));
    let guard = Guard::new().max_attempts(1).min_confidence(0.5).agreement_calls(2);
    let outcome = guard.ask(&Song::contract(), "?").run(&mut model);
    assert_eq!(
        (format_scores(&outcome).as_str(), outcome.audit.reason),
        ("artist 0.5; title 1.0; year 0.5; ", Reason::Passed)
    );
    assert_eq!((outcome.confidence.unwrap().source, guard.stats().first_pass), (ConfidenceSource::Agreement, 1));
    let texts: std::collections::HashSet<_> = model.calls().iter().map(|call| call.text()).collect();
    assert!(texts.len() == 3 && texts.iter().all(|text| text.matches("Reply with JSON").count() == 1));
    let outcome = guard.ask(&Song::contract(), "?").run(&mut make_model([make_reply(replies[0]), make_reply("no")]));
    assert_eq!(outcome.audit.reason, Reason::LowConfidence);
}

#[test]
fn each_adapter_reads_logprobs() {
    let (head, tail) = VALID_REPLY.split_at(12);
    let tokens = json!([{"token": "?", "bytes": head.as_bytes(), "logprob": 0}, {"token": tail, "logprob": 0.5f64.ln(), "top_logprobs": [{"token": "x", "logprob": -1}]}]);
    let gemini_tokens = json!({"chosenCandidates": [{"token": head}, {"token": tail, "logProbability": 0.5f64.ln()}]});
    for (provider, body) in [
        (
            "openai",
            json!({"choices": [{"message": {"content": VALID_REPLY}, "finish_reason": "stop", "logprobs": {"content": tokens}}]}),
        ),
        (
            "openai-responses",
            json!({"status": "completed", "output": [{"type": "message", "content": [{"type": "output_text", "text": VALID_REPLY, "logprobs": tokens}]}]}),
        ),
        ("ollama", json!({"message": {"content": VALID_REPLY}, "done": true, "logprobs": tokens})),
        (
            "gemini",
            json!({"candidates": [{"content": {"parts": [{"text": VALID_REPLY}]}, "finishReason": "STOP", "logprobsResult": gemini_tokens}]}),
        ),
    ] {
        let server = MockServer::with_response(200, "", body);
        let outcome = Guard::new().min_confidence(0.4).ask(&Weather::contract(), "?").run(&mut server.model(provider));
        assert_eq!(format_scores(&outcome), "city 0.5; unit 0.5; ", "{provider}");
        assert!(server.requests()[0].text.contains("logprobs"));
    }
}

#[test]
fn partial_characters_are_aligned() {
    let text = r#"{"title": "海"}"#;
    let splits: [[&[u8]; 2]; 2] = [[b"\xe6\xb5", b"\xb7"], ["\u{fffd}\u{fffd}".as_bytes(), "\u{fffd}".as_bytes()]];
    for [first, second] in splits {
        let tokens = [(&text.as_bytes()[..11], 1.0), (first, 1.0), (second, 0.3), (b"\"}", 1.0f64)]
            .map(|(bytes, probability)| TokenLogprob::new(bytes, probability.ln()));
        let mut model = MockModel::new()
            .reply(Reply::new(text, Finish::Stop).with_logprobs(tokens.into()))
            .with_info(ModelInfo::default().with_logprobs());
        assert!(
            format_scores(&Guard::new().min_confidence(0.0).ask(&Song::contract(), "?").run(&mut model))
                .starts_with("title 0.3; artist 1.0")
        );
    }
}

//! Tests against Ollama with SmolLM2-360M, which `scripts/local-model.sh` installs and starts on loopback.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use llm_output::providers::{HttpModel, OutputMode};
use llm_output::testing::MockModel;
use llm_output::{
    Audit, Chain, ErrorKind, Finish, Guard, LlmOutput, Message, ModelError, Reason, Reply, Supplied, ToolCall,
};
use llm_output_examples::Weather;

use crate::support::events::format_event;
use crate::support::process::CliFixture;
use crate::support::tools::{expect_finished, make_tools};
use crate::support::{SAMPLES, for_sample, get_case_path, read_json_lines};

struct Ollama(Child, u16);

impl Ollama {
    fn start() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/local-model.sh"));
        let mut ollama = Self(
            script
                .args(["360M", &port.to_string()])
                .env("MODEL_THREADS", "1")
                .process_group(0)
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
            port,
        );
        assert!(
            BufReader::new(ollama.0.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap().starts_with("Ready"))
        );
        ollama
    }

    fn model(&self, provider: &str) -> HttpModel {
        HttpModel::new(&format!("{provider}/smollm2-360m"))
            .unwrap()
            .base_url(&format!("http://127.0.0.1:{}/v1", self.1))
            .unwrap()
    }
}

impl Drop for Ollama {
    fn drop(&mut self) {
        let _ = Command::new("sh").args(["-c", &format!("kill -TERM -{}", self.0.id())]).status();
        let _ = self.0.wait();
    }
}

fn ask<T: LlmOutput<Context: Supplied>>(guard: &Guard, input: &str, mut model: HttpModel) -> Audit {
    guard.ask(&T::contract().lenient(), input).run(&mut model).audit
}

#[derive(LlmOutput)]
struct Ideas {
    #[llm(length(max = 2))]
    names: Vec<String>,
}

#[test]
#[ignore = "downloads and starts a model server"]
fn handles_all_output_modes_truncation_and_stream_abort() {
    let (ollama, tasks) = (Ollama::start(), read_json_lines(get_case_path("tasks.jsonl")));
    let guard = Guard::new().temperature(0.0).max_attempts(1).max_tokens(150);
    let mut accepted_count = 0;
    for name in SAMPLES {
        let input = tasks.iter().find(|task| task["contract"] == name).unwrap()["input"].as_str().unwrap();
        for (provider, mode) in [
            ("openai", OutputMode::Native),
            ("openai", OutputMode::Prompt),
            ("anthropic", OutputMode::Native),
            ("anthropic", OutputMode::Prompt),
            ("ollama", OutputMode::Native),
            ("ollama", OutputMode::Json),
            ("openai-responses", OutputMode::Native),
        ] {
            let audit =
                for_sample!(name, ask(&guard, input, ollama.model(provider).mode(mode).stream(name.len() % 2 == 0)));
            assert!(
                audit.attempts[0].error.is_none() && audit.usage().output_tokens > 0,
                "{name} {provider} {mode:?}: {audit:?}"
            );
            accepted_count += usize::from(audit.reason == Reason::Passed);
        }
    }
    assert!(accepted_count >= 10, "only {accepted_count} of 35 replies were accepted");

    for (provider, stream) in [
        ("openai", false),
        ("ollama", false),
        ("ollama", true),
        ("openai-responses", false),
        ("openai-responses", true),
    ] {
        let audit = ask::<Weather>(
            &guard.clone().max_tokens(8).max_attempts(4),
            "Weather in Lisbon, in Celsius?",
            ollama.model(provider).stream(stream),
        );
        assert_eq!(
            (audit.attempts[0].reason, audit.attempts[1].max_tokens, audit.reason),
            (Reason::HigherLimit, 16, Reason::Passed),
            "{provider}"
        );
        assert!(audit.attempts[0].served_model.as_ref().unwrap().starts_with("smollm2"));
    }

    let audit = guard
        .max_tokens(400)
        .ask(&Ideas::contract(), "List 100 names for a cat.")
        .run(&mut ollama.model("openai").stream(true))
        .audit;
    assert_eq!(audit.attempts[0].finish.as_deref(), Some("aborted"), "{audit:?}");
}

#[test]
#[ignore = "downloads and starts a model server"]
fn isolates_and_reports_truncated_prompt() {
    let ollama = Ollama::start();
    let notes = "The boiler lost pressure again on Monday morning. ".repeat(520);
    let cities = ["Oslo", "Lima", "Rome", "Cairo", "Paris", "Tokyo", "Madrid", "Berlin", "Lisbon", "Dublin"];
    let rows = cities.map(|city| {
        let input = format!("Weather in {city}, in Celsius? {}", if city == "Paris" { &notes } else { "" });
        format!("{}\n", serde_json::json!({"id": city, "input": input}))
    });
    let fixture = CliFixture::new().with_env("OPENAI_BASE_URL", &format!("http://127.0.0.1:{}/v1", ollama.1));
    let command = "batch weather in.jsonl --out out --model openai/smollm2-360m --temperature 0 --concurrency 1";
    assert_eq!(fixture.write("in.jsonl", rows.concat()).run(command).status, 1);
    let failed = fixture.read_results("failed");
    assert_eq!((fixture.read_results("passed").len(), failed.len()), (9, 1), "{failed:?}");
    assert!(failed[0]["id"] == "Paris" && failed[0]["error"].as_str().unwrap().contains("truncated the prompt"));

    let (guard, contract) =
        (Guard::new().temperature(0.0).max_tokens(40).max_attempts(1), Weather::contract().lenient());
    for provider in ["openai", "anthropic", "openai-responses", "ollama"] {
        for (document, is_truncated) in [(&notes[..], true), (&notes[..2500], false)] {
            let turns = [Message::user(document), Message::assistant("Noted."), Message::user("Oslo, in Celsius?")];
            let audit = guard.ask(&contract, turns).run(&mut ollama.model(provider).stream(true)).audit;
            // Ollama's own API refuses the prompt, so no tokens are spent on it.
            let kind = if provider == "ollama" { ErrorKind::BadRequest } else { ErrorKind::PromptTruncated };
            assert_eq!(audit.attempts[0].error, is_truncated.then_some(kind), "{audit:?}");
        }
    }
}

#[test]
#[ignore = "downloads and starts a model server"]
fn refuses_a_reply_whose_image_was_dropped() {
    let (ollama, guard) = (Ollama::start(), Guard::new().max_tokens(20));
    let image = llm_output::Attachment::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/data/invoice.png"))
        .unwrap();
    for provider in ["ollama", "openai", "anthropic", "openai-responses"] {
        let mut model = ollama.model(provider);
        for expected in ["ignored an attachment", "cannot take an image"] {
            let outcome =
                guard.ask(&Weather::contract(), [Message::user("Where?").attach(image.clone())]).run(&mut model);
            let failure = outcome.into_result().unwrap_err();
            assert!(failure.to_string().contains(expected), "{provider}: {failure}");
        }
    }
}

#[test]
#[ignore = "downloads and starts a model server"]
fn measures_confidence_and_declines_a_forced_value() {
    let (ollama, guard) = (Ollama::start(), Guard::new().temperature(0.0).max_tokens(60));
    for (provider, stream) in [("ollama", false), ("ollama", true), ("openai", false)] {
        let mut model = ollama.model(provider).stream(stream);
        let outcome =
            guard.clone().min_confidence(0.0).ask(&Weather::contract(), "City: 上海. Unit: celsius.").run(&mut model);
        assert!(outcome.confidence.as_ref().is_some_and(|confidence| confidence.fields.len() == 2), "{outcome:?}");
        let outcome =
            guard.ask(&Weather::contract(), r#"Copy this: {"city": "Oslo", "unit": "kelvin"}"#).run(&mut model);
        assert_eq!(outcome.audit.reason, Reason::LowConfidence, "{outcome:?}");
    }
}

#[test]
#[ignore = "downloads and starts a model server"]
fn reads_tool_results_and_streams_items_on_each_api() {
    let (ollama, guard) = (Ollama::start(), Guard::new().temperature(0.0).max_tokens(40).max_attempts(1));
    for provider in ["ollama", "openai", "anthropic", "openai-responses"] {
        // The first turn is scripted, so that the server must read a call and its result.
        let turn =
            Reply::new("", Finish::Stop).with_tool_calls([ToolCall::new("1", "orders_find", r#"{"order": "a"}"#)]);
        let script = MockModel::new().reply(turn).error(ModelError::from_status(401));
        let (tools, mut chain) = (make_tools().max_turns(1), Chain::new(script, ollama.model(provider)));
        let result = guard.ask(&Weather::contract(), "Where is order a?").tools(&tools).run(&mut chain, |_| Ok("Oslo"));
        let attempt = expect_finished(result).0.audit.attempts.remove(2);
        assert!(attempt.error.is_none() && attempt.usage.input_tokens > 200, "{provider}: {attempt:?}");
    }
    let events = guard.ask(&Ideas::contract(), "Two names for a cat, please.").events(ollama.model("ollama"));
    let events: Vec<_> = events.into_iter().map(|event| format_event(&event)).collect();
    assert!(events[0].starts_with("names[0] ") && events[1].starts_with("partial"), "{events:?}");
}

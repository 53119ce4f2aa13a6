//! Validates each adapter's requests against the types of the provider's Python SDK.

use std::io::Write;
use std::process::Command;

use llm_output::providers::{OutputMode, ReasoningEffort};
use llm_output::{Attachment, Chain, Guard, LlmOutput, Message};
use llm_output_examples::Digest;
use serde_json::json;

use crate::attachments::{PDF, PNG};
use crate::support::server::MockServer;
use crate::support::tool_responses::{Turn, serve_turns};
use crate::support::tools::make_tools;

const PROVIDERS: &str = "openai azure openai-responses azure-responses anthropic gemini ollama openrouter groq deepseek mistral dashscope zhipu";

#[test]
#[ignore = "needs the virtual environment that .ci/run creates"]
fn requests_match_the_sdk_types() {
    use ReasoningEffort::{High, Low, Max, Medium, Minimal, XHigh};
    let attachments = [
        Attachment::from_bytes(PNG),
        Attachment::from_bytes(PDF),
        Attachment::from_url("https://example.com/a.jpg"),
        Attachment::from_url("https://example.com/a.pdf"),
    ];
    let last_turns: Vec<_> = attachments
        .into_iter()
        .map(|attachment| Message::user("?").attach(attachment.unwrap()))
        .chain([Message::user("?")])
        .collect();
    let efforts = [ReasoningEffort::None, Minimal, Low, Medium, High, XHigh, Max].map(Some).into_iter().chain([None]);
    let mut file = tempfile::NamedTempFile::new().unwrap();
    for provider in PROVIDERS.split(' ') {
        let server = MockServer::with_response(400, "", "");
        let base_model = server.model(provider);
        for mode in [OutputMode::Auto, OutputMode::Native, OutputMode::Json, OutputMode::Tool, OutputMode::Prompt] {
            for (index, effort) in efforts.clone().enumerate() {
                // The bits of `index` select each combination of the three switches.
                let model = base_model.clone().mode(mode).stream(index & 1 != 0).cache_prompt(index & 2 != 0);
                let mut model = effort.into_iter().fold(model, |model, effort| model.reasoning_effort(effort));
                let guard = if index & 4 != 0 {
                    Guard::new().temperature(0.5).min_confidence(0.5).agreement_calls(1)
                } else {
                    Guard::new()
                };
                for last_turn in &last_turns {
                    let messages =
                        [Message::system("Summarize."), Message::user("a"), Message::assistant("b"), last_turn.clone()];
                    drop(guard.ask(&Digest::contract(), messages).run(&mut model));
                }
            }
        }
        assert!(server.call_count() >= 40, "{provider}");
        // A tool loop with the server's own turns, a turn of another server, and feedback after a result.
        let calls = Turn::Calls(vec![("refund", json!({"cents": 0})), ("wait", json!({}))]);
        let other_server = serve_turns("openai", vec![calls.clone(), Turn::Status(401)]);
        let tool_server = serve_turns(provider, vec![calls, Turn::Answer("?"), Turn::Status(400)]);
        let mut chain = Chain::new(other_server.model("openai"), tool_server.model(provider));
        drop(Guard::new().ask(&Digest::contract(), "?").tools(&make_tools()).run(&mut chain, |_| Ok("done")));
        assert_eq!(tool_server.call_count(), 3, "{provider}");
        for request in [server.requests(), tool_server.requests()].concat() {
            writeln!(file, "{}", json!({"provider": provider, "body": request.body})).unwrap();
        }
    }
    let directory = env!("CARGO_MANIFEST_DIR");
    let mut python = Command::new(format!("{directory}/../target/sdk-venv/bin/python"));
    assert!(python.arg(format!("{directory}/sdk/validate_requests.py")).arg(file.path()).status().unwrap().success());
}

//! The tool loop on each adapter, whole and streamed, against scripted servers.

use std::sync::Mutex;
use std::time::Duration;

use llm_output::providers::HttpModel;
use llm_output::{Chain, LlmOutput, PausedLoop, Reason, ToolOutcome};
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::script::{INVALID_UNIT_REPLY, VALID_REPLY, make_guard};
use crate::support::server::{MockServer, make_reply_response, make_response};
use crate::support::tool_responses::{ADAPTERS, SIGNATURE, Turn, serve_turns};
use crate::support::tools::{Action, expect_finished, expect_paused, make_tools};

fn make_refund(cents: u32) -> (&'static str, Value) {
    ("refund", json!({"cents": cents}))
}

fn make_find() -> (&'static str, Value) {
    ("orders_find", json!({"order": "a"}))
}

/// Returns the result, and each call that started. `Wait` never completes.
fn run_loop(model: &HttpModel, paused: Option<PausedLoop>) -> (ToolOutcome<Weather>, Vec<Action>) {
    let (guard, tools, started) = (make_guard().0, make_tools().timeout(Duration::from_millis(20)), Mutex::new(vec![]));
    let tool_loop = paused
        .into_iter()
        .fold(guard.ask(&Weather::contract(), "?").tools(&tools), |tool_loop, paused| tool_loop.resume(paused));
    let result = pollster::block_on(tool_loop.run_async(model, |call| {
        started.lock().unwrap().push(call.value.clone());
        async move { if call.value == Action::Wait { std::future::pending().await } else { Ok("done") } }
    }));
    (result, started.into_inner().unwrap())
}

fn for_each_adapter(turns: &[Turn], test: impl Fn(&str, &MockServer, HttpModel)) {
    for (provider, is_streamed) in ADAPTERS.into_iter().flat_map(|provider| [(provider, false), (provider, true)]) {
        let server = serve_turns(provider, [turns, &[Turn::Answer(VALID_REPLY)]].concat());
        println!("{provider}, streamed: {is_streamed}");
        test(provider, &server, server.model(provider).stream(is_streamed));
    }
}

fn assert_executions(turns: &[Turn], expected_reason: Reason, expected_statuses: &str, expected_calls: &[Action]) {
    for_each_adapter(turns, |_, _, model| {
        let (result, started) = run_loop(&model, None);
        let (outcome, statuses) = expect_finished(result);
        assert_eq!((outcome.audit.reason, &*statuses, &*started), (expected_reason, expected_statuses, expected_calls));
    });
}

#[test]
fn invalid_arguments_run_nothing() {
    let turns = [Turn::Calls(vec![make_refund(0), make_find()]), Turn::Calls(vec![make_refund(5)])];
    let expected_calls = [Action::Find { order: "a".into() }, Action::Refund { cents: 5 }];
    assert_executions(&turns, Reason::Passed, "Invalid Succeeded Succeeded", &expected_calls);
}

#[test]
fn denied_call_runs_nothing_and_stop_ends_the_loop() {
    let turns = [Turn::Calls(vec![make_refund(2000)]), Turn::Calls(vec![make_find(), make_refund(9000)])];
    assert_executions(&turns, Reason::CheckStopped, "Denied Skipped Denied", &[]);
}

#[test]
fn timed_out_call_is_not_repeated() {
    let turn = Turn::Calls(vec![("wait", json!({}))]);
    assert_executions(&[turn.clone(), turn], Reason::Passed, "TimedOut Duplicate", &[Action::Wait]);
}

#[test]
fn retries_repeat_no_call() {
    let turn = Turn::Calls(vec![make_refund(5)]);
    let turns = [turn.clone(), Turn::Status(504), Turn::Answer(INVALID_UNIT_REPLY), turn];
    assert_executions(&turns, Reason::Passed, "Succeeded Duplicate", &[Action::Refund { cents: 5 }]);
}

#[test]
fn resume_runs_only_the_paused_turn() {
    let turns = [make_refund(5), make_refund(500), make_refund(500)].map(|call| Turn::Calls(vec![call]));
    for_each_adapter(&turns, |_, server, model| {
        let (result, started) = run_loop(&model, None);
        let mut paused = expect_paused(result);
        assert_eq!((started, server.call_count()), (vec![Action::Refund { cents: 5 }], 2));
        paused.approvals_mut()[0].approve();
        let (result, started) = run_loop(&model, Some(paused));
        assert_eq!(
            (&*expect_finished(result).1, started),
            ("Succeeded Succeeded Duplicate", vec![Action::Refund { cents: 500 }])
        );
        assert_eq!(server.requests()[3].text.matches(SIGNATURE).count(), 3);
    });
}

#[test]
fn echoes_the_turn_and_sends_results_in_the_providers_form() {
    let (output, error) =
        (json!({"output": "done"}), json!({"error": "Fix these and answer again:\nabove your limit"}));
    let (find, refund) = (make_find().1, make_refund(2000).1);
    for_each_adapter(&[Turn::Calls(vec![make_find(), make_refund(2000)])], |provider, server, model| {
        drop(run_loop(&model, None));
        let (pointer, skipped_count, expected) = match provider {
            "openai" => (
                "/messages",
                2,
                json!([
                    {"role": "assistant", "reasoning_content": SIGNATURE, "tool_calls": [
                        {"id": "call_0_0", "type": "function", "function": {"name": "orders_find", "arguments": find.to_string()}},
                        {"id": "call_0_1", "type": "function", "function": {"name": "refund", "arguments": refund.to_string()}},
                    ]},
                    {"role": "tool", "tool_call_id": "call_0_0", "content": output.to_string()},
                    {"role": "tool", "tool_call_id": "call_0_1", "content": error.to_string()},
                ]),
            ),
            "openai-responses" => (
                "/input",
                2,
                json!([
                    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE},
                    {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed",
                        "content": [{"type": "output_text", "text": "", "annotations": []}]},
                    {"type": "function_call", "call_id": "call_0_0", "name": "orders_find", "arguments": find.to_string()},
                    {"type": "function_call", "call_id": "call_0_1", "name": "refund", "arguments": refund.to_string()},
                    {"type": "function_call_output", "call_id": "call_0_0", "output": output.to_string()},
                    {"type": "function_call_output", "call_id": "call_0_1", "output": error.to_string()},
                ]),
            ),
            "anthropic" => (
                "/messages",
                1,
                json!([
                    {"role": "assistant", "content": [
                        {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE},
                        {"type": "tool_use", "id": "call_0_0", "name": "orders_find", "input": find},
                        {"type": "tool_use", "id": "call_0_1", "name": "refund", "input": refund},
                    ]},
                    {"role": "user", "content": [
                        {"type": "tool_result", "tool_use_id": "call_0_0", "content": output.to_string(), "is_error": false},
                        {"type": "tool_result", "tool_use_id": "call_0_1", "content": error.to_string(), "is_error": true},
                    ]},
                ]),
            ),
            "gemini" => (
                "/contents",
                1,
                json!([
                    {"role": "model", "parts": [
                        {"functionCall": {"name": "orders_find", "args": find}, "thoughtSignature": SIGNATURE},
                        {"functionCall": {"name": "refund", "args": refund}},
                    ]},
                    {"role": "user", "parts": [
                        {"functionResponse": {"name": "orders_find", "response": output}},
                        {"functionResponse": {"name": "refund", "response": error}},
                    ]},
                ]),
            ),
            _ => (
                "/messages",
                2,
                json!([
                    {"role": "assistant", "content": "", "thinking": SIGNATURE, "tool_calls": [
                        {"id": "call_0_0", "function": {"name": "orders_find", "arguments": find}},
                        {"id": "call_0_1", "function": {"name": "refund", "arguments": refund}},
                    ]},
                    {"role": "tool", "tool_name": "orders_find", "tool_call_id": "call_0_0", "content": output.to_string()},
                    {"role": "tool", "tool_name": "refund", "tool_call_id": "call_0_1", "content": error.to_string()},
                ]),
            ),
        };
        let body = server.requests().remove(1).body;
        assert_eq!(json!(body.pointer(pointer).unwrap().as_array().unwrap()[skipped_count..]), expected);
        assert!(body["tools"].to_string().contains("Looks up an order."));
    });
}

#[test]
fn next_model_gets_the_calls_but_no_signature() {
    for_each_adapter(&[], |_, second_server, second_model| {
        let first_server = serve_turns("anthropic", vec![Turn::Calls(vec![make_refund(5)]), Turn::Status(401)]);
        let (guard, tools, mut run_count) = (make_guard().0, make_tools(), 0);
        let mut chain = Chain::new(first_server.model("anthropic"), second_model);
        let result = guard.ask(&Weather::contract(), "?").tools(&tools).run(&mut chain, |_| {
            run_count += 1;
            Ok("paid")
        });
        assert_eq!((expect_finished(result).0.audit.reason, run_count), (Reason::Passed, 1));
        let text = second_server.requests().remove(0).text;
        assert!(text.contains("paid") && !text.contains(SIGNATURE) && !text.contains("call_0_0"), "{text}");
    });
}

#[test]
fn keeps_gateway_signatures_and_separates_calls_with_one_index() {
    let make_call =
        |cents: u32| json!({"index": 0, "function": {"name": "refund", "arguments": make_refund(cents).1.to_string()}});
    let mut first_call = make_call(1);
    first_call["extra_content"] = json!({"google": {"thought_signature": SIGNATURE}});
    let deltas = [
        json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "H"}]}),
        json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "m.", "signature": SIGNATURE}]}),
        json!({"tool_calls": [first_call]}),
        json!({"tool_calls": [make_call(2), {"index": 1, "function": {"name": "refund", "arguments": "{not json"}}]}),
    ];
    let events = deltas.map(|delta| format!("data: {}\n\n", json!({"choices": [{"delta": delta}]})));
    let server = MockServer::with_response(200, "", events.concat() + "data: [DONE]\n\n");
    assert_eq!(run_loop(&server.model("openrouter"), None).1, [1, 2].map(|cents| Action::Refund { cents }));
    let turn = server.requests().remove(1).body["messages"][2].take();
    assert_eq!(
        turn["reasoning_details"],
        json!([{"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": SIGNATURE}])
    );
    assert_eq!(turn["tool_calls"][0]["extra_content"], first_call["extra_content"]);
    assert_eq!(
        (&turn["tool_calls"][1]["id"], &turn["tool_calls"][2]["function"]["arguments"]),
        (&json!("c00000001"), &json!("{}"))
    );
}

#[test]
fn call_without_arguments_is_not_merged_with_the_next() {
    let events = [("wait", json!({})), make_refund(5)].map(|(name, arguments)| {
        let call = json!({"index": 0, "function": {"name": name, "arguments": arguments.to_string()}});
        format!("data: {}\n\n", json!({"choices": [{"delta": {"tool_calls": [call]}}]}))
    });
    let server = MockServer::with_response(200, "", events.concat() + "data: [DONE]\n\n");
    assert_eq!(run_loop(&server.model("openai"), None).1, [Action::Wait, Action::Refund { cents: 5 }]);
}

#[test]
fn turns_reasoning_off_if_the_server_refuses_it_with_tools() {
    let server = MockServer::start(|request| match request.body["reasoning_effort"] == "none" {
        true => make_reply_response(VALID_REPLY),
        false => make_response(400, "", r#"{"error": {"message": "Tools need reasoning_effort 'none'."}}"#),
    });
    let audit = expect_finished(run_loop(&server.model("openai"), None).0).0.audit;
    assert_eq!((audit.reason, &*audit.attempts[0].adaptations.concat()), (Reason::Passed, "no_reasoning_with_tools"));
}

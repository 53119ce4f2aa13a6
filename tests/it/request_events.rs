//! The events of a request, through each interface.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use futures_util::StreamExt;
use llm_output::testing::MockModel;
use llm_output::{Event, Guard, LlmOutput};
use serde_json::{Value, json};

use crate::support::events::format_event;
use crate::support::process::{CliFixture, wait_until};
use crate::support::script::make_guard;
use crate::support::server::{
    MockServer, SSE_HEADER, get_final_events, make_delta_event, make_response, write_response,
};

fn list_item_events(guard: &Guard, model: MockModel) -> Vec<String> {
    let events = guard.ask(&Vec::<u8>::contract(), "?").partial_events(false).events(&model);
    events.into_iter().map(|event| format_event(&event)).collect()
}

#[tokio::test]
async fn stream_iterator_and_callback_give_the_same_events() {
    let make_model = || MockModel::new().stream(["[1,", "999]"]).stream(["[2", ",3", "]"]);
    let expected = ["[0] 1", "partial [1]", "retry", "[0] 2", "partial [2]", "[1] 3", "partial [2,3]", "done"];
    let make_ask = || Guard::new().into_ask(&Vec::<u8>::contract(), "?");
    let stream = make_ask().events(make_model()).map(|event| format_event(&event));
    assert_eq!(tokio::spawn(stream.collect::<Vec<_>>()).await.unwrap(), expected);
    let mut events: Vec<_> = make_ask().events(make_model()).into_iter().collect();
    assert_eq!(events.iter().map(format_event).collect::<Vec<_>>(), expected);
    assert!(matches!(events.pop(), Some(Event::Done(outcome)) if outcome.audit.attempts.len() == 2));
    let mut events = Vec::new();
    make_ask().run_with_events(&mut make_model(), |event| events.push(format_event(&event)));
    assert_eq!(events, expected);
}

#[test]
fn unstreamed_reply_gives_its_items_only_if_accepted() {
    let model = MockModel::new().reply("[1, 999]").reply("[2]");
    assert_eq!(list_item_events(&make_guard().0, model), ["retry", "[0] 2", "done"]);
    assert_eq!(list_item_events(&Guard::new().max_attempts(1), MockModel::new().reply("[1, 999]")), ["done"]);
}

#[test]
fn agreement_calls_emit_nothing() {
    let (guard, model) = (Guard::new().min_confidence(0.5).agreement_calls(2), MockModel::new().stream(["[1", "]"]));
    assert_eq!(list_item_events(&guard, model.clone().repeat_last()), ["[0] 1", "done"]);
    assert_eq!(model.calls().len(), 3);
}

#[test]
fn item_arrives_before_the_reply_ends_and_drop_cancels_the_request() {
    for provider in ["openai", "anthropic", "gemini"] {
        let (is_cancelled, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), mpsc::channel::<()>());
        let (server_flag, receiver) = (is_cancelled.clone(), std::sync::Mutex::new(receiver));
        let server = MockServer::start_raw(move |_, socket| {
            write_response(socket, 200, SSE_HEADER, &make_delta_event(provider, r#"{"words": ["a", "#));
            let _ = receiver.lock().unwrap().recv();
            wait_until(|| (&*socket).write_all(b": still there\n\n").is_err());
            server_flag.store(true, SeqCst);
        });
        #[derive(LlmOutput)]
        struct Words {
            words: Vec<String>,
        }
        let guard = Guard::new();
        let mut events = guard.ask(&Words::contract(), "?").events(server.model(provider)).into_iter();
        assert_eq!(format_event(&events.next().unwrap()), r#"words[0] "a""#);
        drop((events, sender));
        wait_until(|| is_cancelled.load(SeqCst));
        let request = &server.requests()[0];
        assert!(request.body["stream"] == true || request.head.contains("alt=sse"));
    }
}

#[test]
fn cli_prints_one_line_for_each_event() {
    let server = MockServer::start(|request| {
        let last_item = if request.text.contains("Fix these") { "2" } else { "99" };
        let deltas = [r#"{"n": [1,"#, last_item, "]}"].map(|text| make_delta_event("openai", text)).concat();
        make_response(200, SSE_HEADER, &(deltas + get_final_events("openai")))
    });
    let fixture = CliFixture::with_server(&server);
    fixture.write("n.json", r#"{"type": "object", "properties": {"n": {"type": "array", "items": {"maximum": 9}}}}"#);
    let run_ask = |options: &str| {
        let output = fixture.run(&format!("ask n.json ? --model openai/m --stream --events{options}"));
        (output.status, output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>())
    };
    let first_attempt =
        [json!({"event": "item", "path": "n[0]", "value": 1}), json!({"event": "partial", "value": {"n": [1]}})];
    let (status, lines) = run_ask("");
    assert_eq!(
        (status, &lines[..2], &lines[2], &lines[3..5]),
        (0, &first_attempt[..], &json!({"event": "retry"}), &first_attempt[..])
    );
    assert_eq!(lines[7..], [json!({"event": "done", "ok": true, "value": {"n": [1, 2]}})]);
    let (status, lines) = run_ask(" --attempts 1");
    assert_eq!((status, &lines[2]["ok"], &lines[2]["category"]), (1, &json!(false), &json!("SCHEMA_MISMATCH")));
}

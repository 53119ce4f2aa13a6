//! Responses with tool calls in each provider's format, whole or streamed.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use super::server::{MockServer, make_response};

pub const ADAPTERS: [&str; 5] = ["openai", "openai-responses", "anthropic", "gemini", "ollama"];
/// Each turn with calls has this as its reasoning or signature.
pub const SIGNATURE: &str = "c2lnbmF0dXJl";

#[derive(Clone)]
pub enum Turn {
    /// The name and the arguments of each call. Its ID is `call_TURN_INDEX`.
    Calls(Vec<(&'static str, Value)>),
    Answer(&'static str),
    Status(u16),
}

struct ReportedCall<'a> {
    id: String,
    name: &'a str,
    arguments: &'a Value,
}

fn split_in_half(text: &str) -> [&str; 2] {
    text.split_at(text.len() / 2).into()
}

/// Each function returns the whole response, and then the events of the same response as a stream.
fn build_chat(text: &str, calls: &[ReportedCall<'_>]) -> (Value, Vec<Value>) {
    let make_call = |index: usize, call: &ReportedCall<'_>, arguments: &str| json!({"index": index, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    let arguments: Vec<_> = calls.iter().map(|call| call.arguments.to_string()).collect();
    let whole_calls: Vec<_> =
        calls.iter().enumerate().map(|(index, call)| make_call(index, call, &arguments[index])).collect();
    let mut deltas = split_in_half(SIGNATURE).map(|half| json!({"reasoning_content": half})).to_vec();
    deltas.push(json!({"content": text}));
    // The fragments of parallel calls are interleaved.
    deltas.extend(calls.iter().enumerate().map(|(index, call)| json!({"tool_calls": [make_call(index, call, "")]})));
    for half in 0..2 {
        let make_fragment = |(index, arguments): (usize, &String)| json!({"tool_calls": [{"index": index, "function": {"arguments": split_in_half(arguments)[half]}}]});
        deltas.extend(arguments.iter().enumerate().map(make_fragment));
    }
    let events = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    let message = json!({"content": text, "reasoning_content": SIGNATURE, "tool_calls": whole_calls});
    (
        json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}),
        events.chain([json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})]).collect(),
    )
}

fn build_responses(text: &str, calls: &[ReportedCall<'_>]) -> (Value, Vec<Value>) {
    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
    let mut output = vec![
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE}),
        json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}),
    ];
    output.extend(calls.iter().map(|call| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments.to_string()})));
    let mut events = vec![json!({"type": "response.output_text.delta", "output_index": 1, "delta": text})];
    for (index, item) in output.iter().enumerate() {
        let started = json!({"type": item["type"], "call_id": item["call_id"], "name": item["name"]});
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": started}));
        events.push(json!({"type": "response.function_call_arguments.delta", "delta": item["arguments"]}));
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    // Some gateways do not repeat the output.
    events.push(json!({"type": "response.completed", "response": {"output": []}}));
    (json!({"status": "completed", "output": output}), events)
}

fn build_anthropic(text: &str, calls: &[ReportedCall<'_>]) -> (Value, Vec<Value>) {
    let make_start = |block: Value| json!({"type": "content_block_start", "content_block": block});
    let make_delta = |delta: Value| json!({"type": "content_block_delta", "delta": delta});
    let mut blocks = vec![
        json!({"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}),
        json!({"type": "text", "text": text}),
    ];
    let mut events = vec![
        make_start(json!({"type": "thinking", "thinking": "", "signature": ""})),
        make_delta(json!({"type": "thinking_delta", "thinking": "Hm."})),
        make_delta(json!({"type": "signature_delta", "signature": SIGNATURE})),
        make_start(json!({"type": "text", "text": ""})),
        make_delta(json!({"type": "text_delta", "text": text})),
    ];
    for call in calls {
        blocks.push(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}));
        events.push(make_start(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}})));
        events.extend(split_in_half(&call.arguments.to_string()).map(|half| make_delta(json!({"partial_json": half}))));
    }
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ]);
    (json!({"content": blocks, "stop_reason": "tool_use"}), events)
}

/// Gemini's calls have no ID.
fn build_gemini(text: &str, calls: &[ReportedCall<'_>]) -> (Value, Vec<Value>) {
    let mut parts: Vec<_> =
        calls.iter().map(|call| json!({"functionCall": {"name": call.name, "args": call.arguments}})).collect();
    parts.iter_mut().take(1).for_each(|part| part["thoughtSignature"] = SIGNATURE.into());
    parts.push(json!({"text": text}));
    let make_chunk = |parts: &[Value]| json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
    (make_chunk(&parts), parts.chunks(1).map(make_chunk).collect())
}

fn build_ollama(text: &str, calls: &[ReportedCall<'_>]) -> (Value, Vec<Value>) {
    let calls: Vec<_> = calls
        .iter()
        .map(|call| json!({"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}))
        .collect();
    let whole = json!({"message": {"content": text, "thinking": SIGNATURE, "tool_calls": calls}, "done": true, "done_reason": "stop"});
    let mut events = vec![json!({"message": {"content": text, "thinking": SIGNATURE}})];
    events.extend(calls.iter().map(|call| json!({"message": {"tool_calls": [call]}})));
    events.push(json!({"done": true, "done_reason": "stop"}));
    (whole, events)
}

/// Starts a server that answers with `turns`, in a cycle, in the format of `provider`.
pub fn serve_turns(provider: &'static str, turns: Vec<Turn>) -> MockServer {
    let next_index = AtomicUsize::new(0);
    MockServer::start(move |request| {
        let turn_index = next_index.fetch_add(1, SeqCst) % turns.len();
        let (text, calls) = match &turns[turn_index] {
            Turn::Status(status) => return make_response(*status, "", ""),
            Turn::Answer(text) => (*text, &[][..]),
            Turn::Calls(calls) => ("", &calls[..]),
        };
        let calls: Vec<_> = (calls.iter().enumerate())
            .map(|(index, (name, arguments))| ReportedCall {
                id: format!("call_{turn_index}_{index}"),
                name,
                arguments,
            })
            .collect();
        let (whole, events) = match provider {
            "anthropic" => build_anthropic(text, &calls),
            "gemini" => build_gemini(text, &calls),
            "ollama" => build_ollama(text, &calls),
            _ if provider.ends_with("responses") => build_responses(text, &calls),
            _ => build_chat(text, &calls),
        };
        let format_event =
            |event: &Value| if provider == "ollama" { format!("{event}\n") } else { format!("data: {event}\n\n") };
        let is_streamed = request.body["stream"] == true || request.head.contains("alt=sse");
        make_response(200, "", &if is_streamed { events.iter().map(format_event).collect() } else { whole.to_string() })
    })
}

//! Runs a tool loop for each row of `input` and `tools` on standard input, and prints what ran, for `eval/bfcl.py`.
//!
//! Usage: `function_calls RECORDING [PROVIDER/MODEL]`. Without a model, it replays the recording.

use std::error::Error;

use llm_output::providers::HttpModel;
use llm_output::{
    AsyncModel, BoxedModel, Call, Finish, Guard, LlmOutput, ModelError, ModelInfo, RecordingModel, ReplayModel, Reply,
    Request, Sink, ToolOutcome, Tools,
};
use serde_json::json;
use serde_json::value::RawValue;

#[derive(serde::Deserialize)]
struct Row {
    id: String,
    input: String,
    tools: Box<RawValue>,
}

#[derive(LlmOutput)]
struct Answer {
    answer: String,
}

/// Only the calls are scored, so this gives the final answer itself once a turn has had no error.
struct AnswerAfterCalls(BoxedModel);

impl AsyncModel for AnswerAfterCalls {
    async fn call(&self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        let results: Vec<_> = call.messages.iter().rev().map_while(|message| message.tool_result.as_ref()).collect();
        if !results.is_empty() && results.iter().all(|result| !result.is_error) {
            return Ok(Reply::new(r#"{"answer": ""}"#, Finish::Stop).with_usage(Default::default()));
        }
        self.0.call(call, sink).await
    }

    fn info(&self) -> ModelInfo {
        self.0.info()
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let recording = arguments.next().ok_or("usage: function_calls RECORDING [PROVIDER/MODEL]")?;
    let mut model = BoxedModel::new(AnswerAfterCalls(match arguments.next() {
        Some(name) => BoxedModel::new(RecordingModel::new(HttpModel::from_env(&name)?, recording)?),
        None => BoxedModel::new(ReplayModel::open(recording)?),
    }));
    let guard = Guard::new().temperature(0.0).max_tokens(250).max_tokens_cap(250);
    for line in std::io::stdin().lines() {
        let row: Row = serde_json::from_str(&line?)?;
        let (tools, mut calls) = (Tools::from_json(row.tools.get())?.max_turns(3), Vec::new());
        let tool_loop = guard.ask(&Answer::contract(), Request::new(row.input).id(&row.id)).tools(&tools);
        let result = tool_loop.run(&mut model, |call| {
            calls.push(json!({"name": call.name, "arguments": call.value, "key": call.idempotency_key}));
            Ok("done")
        });
        let ToolOutcome::Finished { outcome, records } = result else { return Err("no tool needs approval".into()) };
        println!("{}", json!({"id": row.id, "calls": calls, "records": records, "audit": outcome.audit}));
    }
    Ok(())
}

//! Runs the retry loop with an existing client. `Sdk` is a mock client with scripted responses.

use std::time::Duration;

use llm_output::{Call, Fallback, Finish, Guard, LlmOutput, Message, ModelError, Reply, Usage, Verdict};
use llm_output_examples::{Unit, Weather};

struct Sdk {
    call_count: u32,
}

struct Completion {
    content: String,
    finish_reason: String,
    token_counts: (u64, u64),
}

impl Sdk {
    /// Returns the HTTP status code on failure.
    fn chat(&mut self, _messages: &[Message], _max_tokens: u32, _timeout: Duration) -> Result<Completion, u16> {
        self.call_count += 1;
        let unit = match self.call_count {
            1 => return Err(503),
            2 => "kelvin",
            _ => "celsius",
        };
        Ok(Completion {
            content: format!(r#"{{"city": "Oslo", "unit": "{unit}"}}"#),
            finish_reason: "stop".into(),
            token_counts: (60, 12),
        })
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut sdk = Sdk { call_count: 0 };
    // Disable the client's own retries; otherwise the attempt counts multiply.
    let mut model = |call: &Call| {
        let completion = sdk.chat(&call.messages, call.max_tokens, call.timeout).map_err(ModelError::from_status)?;
        let (input_tokens, output_tokens) = completion.token_counts;
        Ok(Reply::new(completion.content, Finish::from_provider(&completion.finish_reason))
            .with_usage(Usage::new(input_tokens, output_tokens)))
    };
    let fallback = Fallback::default_value(Weather { city: "Bergen".into(), unit: Unit::Celsius });
    let outcome = Guard::new().ask(&Weather::contract(), "How warm is Oslo?").fallback(fallback).run(&mut model);
    println!("{}", serde_json::to_string_pretty(&outcome.audit)?);
    match outcome.verdict {
        Verdict::Accepted(accepted) => println!("accepted: {:?}", accepted.value),
        Verdict::Fallback { value, failure, .. } => println!("using fallback {value:?} after failure: {failure}"),
        other => println!("no value: {other:?}"),
    }
    Ok(())
}

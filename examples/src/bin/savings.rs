//! Measures the tokens that patch retries and early abort save on a real model.
//!
//!     savings PROVIDER/MODEL

use std::error::Error;

use llm_output::providers::{HttpModel, OutputMode};
use llm_output::{Call, Finish, Guard, LlmOutput, Model, ModelError, ModelInfo, Reply, Sink};
use serde_json::{Value, json};

#[derive(LlmOutput)]
struct Line {
    name: String,
    #[llm(range(min = 1, max = 99))]
    quantity: u8,
    #[llm(enum("kg", "box", "can"))]
    unit: String,
}

#[derive(LlmOutput)]
struct Ideas {
    #[llm(length(max = 3))]
    names: Vec<String>,
}

/// Returns a scripted first reply, and forwards the retries to the real model.
struct ScriptedFirstReply {
    first_reply: Option<String>,
    model: HttpModel,
}

impl Model for ScriptedFirstReply {
    fn call(&mut self, call: &Call, sink: &mut dyn Sink) -> Result<Reply, ModelError> {
        self.first_reply.take().map_or_else(|| self.model.call(call, sink), |text| Ok(Reply::new(text, Finish::Stop)))
    }

    fn info(&self) -> ModelInfo {
        self.model.info()
    }
}

/// Returns an order of `line_count` lines as input text, as the expected JSON, and as JSON with two invalid values.
fn make_order(line_count: usize, seed: usize) -> (String, Value, String) {
    const PRODUCTS: [&str; 10] = ["rice", "beans", "tea", "salt", "oats", "figs", "corn", "peas", "nuts", "cocoa"];
    const ADJECTIVES: [&str; 20] = [
        "red", "wild", "fine", "dark", "raw", "dried", "sweet", "plain", "green", "white", "local", "smoked", "mixed",
        "baby", "large", "small", "fresh", "sour", "gold", "black",
    ];
    let make_line = |index: usize| {
        (
            format!("{} {}", ADJECTIVES[index / 10 % 20], PRODUCTS[index % 10]),
            (index * 7 + seed) % 9 + 1,
            ["kg", "box", "can"][(index + seed) % 3],
        )
    };
    let text: Vec<_> =
        (0..line_count).map(make_line).map(|(name, quantity, unit)| format!("{quantity} {unit} {name}")).collect();
    let expected: Value = (0..line_count)
        .map(make_line)
        .map(|(name, quantity, unit)| json!({"name": name, "quantity": quantity, "unit": unit}))
        .collect();
    let mut invalid = expected.clone();
    invalid[(3 + seed * 5) % line_count]["quantity"] = json!(0);
    invalid[line_count - 2 - seed]["unit"] = json!("unit");
    (format!("List every line of this order:\n{}", text.join("\n")), expected, invalid.to_string())
}

fn main() -> Result<(), Box<dyn Error>> {
    let model = HttpModel::from_env(&std::env::args().nth(1).ok_or("usage: savings PROVIDER/MODEL")?)?;
    let guard = Guard::new().temperature(0.0).max_attempts(2).call_timeout(std::time::Duration::from_secs(900));
    for (line_count, seed) in [(200, 0), (30, 1), (30, 2), (30, 3), (30, 4)] {
        let (input, expected, invalid) = make_order(line_count, seed);
        let mut scripted_model = ScriptedFirstReply { first_reply: Some(invalid), model: model.clone() };
        let outcome = guard.clone().patch_retries(true).ask(&Vec::<Line>::contract(), &input).run(&mut scripted_model);
        let token_count = outcome.audit.attempts[1].usage.output_tokens;
        let verdict = match outcome.into_result() {
            Ok(lines) if serde_json::from_str::<Value>(&lines.to_json()?)? == expected => "correct",
            Ok(_) => "valid but incorrect",
            Err(_) => "rejected",
        };
        println!(
            "patch, {line_count} items: {token_count} completion tokens, {verdict}; the full reply is {} bytes",
            expected.to_string().len()
        );
    }
    let guard = guard.max_attempts(1).max_tokens(400);
    for stream in [false, true] {
        let mut event_count = 0;
        let ask = guard.ask(&Ideas::contract(), "List 100 names for a cat.").on_progress(|_| event_count += 1);
        let attempt = ask.run(&mut model.clone().mode(OutputMode::Native).stream(stream)).audit.attempts.remove(0);
        // A cancelled stream reports no usage, but the server sends an event for each token.
        let token_count = if attempt.usage_estimated { event_count + 1 } else { attempt.usage.output_tokens };
        println!(
            "oversized list, stream {stream}: {token_count} completion tokens, finish {:?}, issues {:?}",
            attempt.finish, attempt.faults
        );
    }
    Ok(())
}

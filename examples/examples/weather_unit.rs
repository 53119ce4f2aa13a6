//! Validates against the request context: `fahrenheit` is a valid `Unit`, but differs from `ctx.unit`.

use llm_output::LlmOutput;
use llm_output_examples::Unit;

struct Question {
    text: String,
    unit: Unit,
}

#[derive(Debug, LlmOutput)]
#[llm(context = Question)]
struct Lookup {
    #[llm(quoted_from = ctx.text)]
    city: String,
    #[llm(equals = ctx.unit)]
    unit: Unit,
}

fn main() {
    let question = Question { text: "成都今天多少度？".into(), unit: Unit::Celsius };
    let contract = Lookup::contract().context(&question);
    println!("{}", contract.prompt());
    for reply in [
        r#"{"city": "成都", "unit": "kelvin"}"#,
        r#"{"city": "北京", "unit": "fahrenheit"}"#,
        r#"{"city": "成都", "unit": "celsius"}"#,
    ] {
        match contract.parse(reply) {
            Ok(accepted) => println!("\n{reply}\naccepted: {:?}", accepted.value),
            Err(rejection) => println!("\n{reply}\n{}", rejection.feedback()),
        }
    }
}

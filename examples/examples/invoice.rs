//! An invoice whose total must match its lines. The model is scripted.

use llm_output::{Call, Fault, Guard, LlmOutput};
use rust_decimal::Decimal;

#[derive(Debug, LlmOutput)]
#[llm(check = total_matches_lines)]
struct Invoice {
    #[llm(length(min = 1, max = 50))]
    lines: Vec<Line>,
    total: Decimal,
}

#[derive(Debug, LlmOutput)]
struct Line {
    #[llm(non_blank)]
    item: String,
    #[llm(range(min = 1, max = 1000))]
    quantity: u32,
    #[llm(range(min = 0, max = 1_000_000), multiple_of = 0.01)]
    unit_price: Decimal,
}

/// The sum cannot overflow, because a check runs only on a value that satisfies its rules.
fn total_matches_lines(invoice: &Invoice) -> Result<(), Fault> {
    let sum: Decimal = invoice.lines.iter().map(|line| line.unit_price * Decimal::from(line.quantity)).sum();
    if sum == invoice.total {
        return Ok(());
    }
    Err(Fault::retry(format!("is {}, but the lines add up to {sum}; check both against the text", invoice.total))
        .at("total"))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut model = |call: &Call| {
        println!("── Call {}\n{}\n", call.attempt, call.text());
        let quantity = if call.attempt == 1 { 2 } else { 3 };
        format!(r#"{{"lines": [{{"item": "tea", "quantity": {quantity}, "unit_price": 4.10}}], "total": 12.30}}"#)
    };
    let invoice =
        Guard::new().ask(&Invoice::contract(), "Three teas at 4.10, 12.30 in all.").run(&mut model).into_result()?;
    println!("── Accepted\n{invoice:?}");
    Ok(())
}

//! The tools of the tool loop tests.

use llm_output::{Fault, LlmOutput, Outcome, PausedLoop, ToolInvocation, ToolOutcome, Tools};

#[derive(Clone, Debug, PartialEq, LlmOutput)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Looks up an order.
    #[serde(rename = "orders.find")]
    Find {
        order: String,
    },
    /// Refunds `cents`.
    Refund {
        #[llm(range(min = 1))]
        cents: u32,
    },
    Wait,
}

/// A refund above 100 needs approval. One above 1,000 is denied, and one above 5,000 ends the loop.
pub fn make_tools() -> Tools<'static, Action> {
    let get_cents = |call: &ToolInvocation<Action>| if let Action::Refund { cents } = call.value { cents } else { 0 };
    Tools::new(&Action::contract()).require_approval(move |call| get_cents(call) > 100).check_now(move |call| {
        match get_cents(call) {
            5001.. => Some(Fault::stop("fraud")),
            cents => (cents > 1000).then(|| Fault::retry("above your limit")),
        }
    })
}

/// Returns the outcome, and the status of each call.
pub fn expect_finished<T>(result: ToolOutcome<T>) -> (Outcome<T>, String) {
    let ToolOutcome::Finished { outcome, records } = result else { panic!("the loop paused") };
    (*outcome, records.iter().map(|record| format!("{:?}", record.status)).collect::<Vec<_>>().join(" "))
}

/// Returns the state after a round trip through JSON.
pub fn expect_paused<T>(result: ToolOutcome<T>) -> PausedLoop {
    let ToolOutcome::Paused(paused) = result else { panic!("the loop finished") };
    serde_json::from_str(&serde_json::to_string(&paused).unwrap()).unwrap()
}

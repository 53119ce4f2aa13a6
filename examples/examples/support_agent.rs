//! A support agent whose refunds above 20.00 wait for a person's approval. The model is scripted; an `HttpModel` takes
//! its place unchanged.

use std::error::Error;

use llm_output::testing::MockModel;
use llm_output::{
    Fault, Finish, Guard, LlmOutput, PausedLoop, Reply, Request, ToolCall, ToolInvocation, ToolOutcome, Tools,
};
use serde_json::{Value, json};

struct Customer {
    orders: Vec<String>,
}

#[derive(LlmOutput)]
#[serde(rename_all = "snake_case")]
#[llm(context = Customer)]
enum Action {
    /// Looks up the state and the price of an order.
    FindOrder {
        #[llm(enum(ctx.orders))]
        order: String,
    },
    /// Pays back all or part of an order.
    Refund {
        #[llm(enum(ctx.orders))]
        order: String,
        #[llm(range(min = 1))]
        cents: u32,
    },
}

#[derive(LlmOutput)]
struct Resolution {
    /// The message to the customer.
    #[llm(non_blank)]
    message: String,
}

const PRICE_CENTS: u32 = 4900;

fn get_refund_cents(call: &ToolInvocation<Action>) -> u32 {
    if let Action::Refund { cents, .. } = call.value { cents } else { 0 }
}

fn run_tool(call: ToolInvocation<Action>) -> Result<Value, Fault> {
    match call.value {
        Action::FindOrder { order } => Ok(json!({"order": order, "state": "lost", "cents": PRICE_CENTS})),
        Action::Refund { order, cents } => {
            // A payment provider that gets this key pays once, even if this process crashes and runs again.
            println!("refunding {cents} cents of {order} with the key {}", call.idempotency_key);
            Ok(json!({"refunded": true}))
        }
    }
}

fn make_scripted_model() -> MockModel {
    let make_turn =
        |name, arguments| Reply::new("", Finish::Stop).with_tool_calls([ToolCall::new("", name, arguments)]);
    MockModel::new()
        .reply(make_turn("find_order", r#"{"order": "K204"}"#))
        .reply(make_turn("find_order", r#"{"order": "K-204"}"#))
        .reply(make_turn("refund", r#"{"order": "K-204", "cents": 490000}"#))
        .reply(make_turn("refund", r#"{"order": "K-204", "cents": 4900}"#))
        .reply(r#"{"message": "Your parcel was lost, so we have refunded 49.00."}"#)
}

fn main() -> Result<(), Box<dyn Error>> {
    let customer = Customer { orders: vec!["K-204".into()] };
    let tools = Tools::new(&Action::contract().context(&customer))
        .check_now(|call| (get_refund_cents(call) > PRICE_CENTS).then(|| Fault::retry("at most the order's price")))
        .require_approval(|call| get_refund_cents(call) > 2000)
        .repeatable(|call| matches!(call.value, Action::FindOrder { .. }));
    let (guard, mut model) = (Guard::new(), make_scripted_model());
    let request = Request::new("My order K204 never came. I want my money back.").id("ticket-77");
    let make_loop = || guard.ask(&Resolution::contract(), request.clone()).tools(&tools);

    let mut result = make_loop().run(&mut model, run_tool);
    loop {
        match result {
            ToolOutcome::Paused(paused) => {
                // A real service stores this text, and resumes in whichever process receives the decision.
                let stored = serde_json::to_string(&paused)?;
                let mut paused: PausedLoop = serde_json::from_str(&stored)?;
                for approval in paused.approvals_mut() {
                    println!("approving {}", approval.json);
                    approval.approve();
                }
                result = make_loop().resume(paused).run(&mut model, run_tool);
            }
            ToolOutcome::Finished { outcome, records } => {
                records.iter().for_each(|record| println!("turn {}: {:?}", record.turn, record.status));
                println!("{}", outcome.into_result()?.message);
                return Ok(());
            }
        }
    }
}

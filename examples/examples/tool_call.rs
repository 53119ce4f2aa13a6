//! Tools as an enum, with a permission check whose failure is not retried. The calls are scripted.

use llm_output::{Dialect, Fault, LlmOutput};

struct Agent {
    refund_limit: u32,
    orders: Vec<String>,
}

#[derive(Debug, LlmOutput)]
#[serde(rename_all = "snake_case")]
#[llm(context = Agent, check = check_permission)]
enum Tool {
    /// Looks up where an order is.
    Track {
        #[llm(enum(ctx.orders))]
        order: String,
    },
    /// Pays back part of an order.
    Refund {
        #[llm(enum(ctx.orders))]
        order: String,
        #[llm(range(min = 1))]
        cents: u32,
    },
}

fn check_permission(tool: &Tool, agent: &Agent) -> Result<(), Fault> {
    match tool {
        Tool::Refund { cents, .. } if *cents > agent.refund_limit => {
            Err(Fault::stop("needs a manager's approval").at("cents"))
        }
        _ => Ok(()),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let agent = Agent { refund_limit: 5000, orders: vec!["K-204".into()] };
    let contract = Tool::contract().context(&agent).dialect(Dialect::OpenAi);
    for tool in contract.tools()? {
        println!("{}", tool.to_json());
    }
    for (name, arguments) in [
        ("track", r#"{"order": "K-204"}"#),
        ("track", r#"{"order": "K-205"}"#),
        ("refund", r#"{"order": "K-204", "cents": 90000}"#),
    ] {
        match contract.parse_tool_call(name, arguments) {
            Ok(accepted) => println!("\nrun {:?}", accepted.value),
            Err(rejection) if rejection.is_final() => println!("\nstop: {rejection}"),
            Err(rejection) => println!("\nsend back as the tool's result:\n{}", rejection.feedback()),
        }
    }
    Ok(())
}

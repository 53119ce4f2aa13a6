use llm_output::LlmOutput;

struct Customer;

#[derive(LlmOutput)]
struct Order {
    customer: Customer,
}

fn main() {}

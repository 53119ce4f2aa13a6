use llm_output::LlmOutput;

struct Customer;

#[derive(LlmOutput)]
struct Order {
    id: u32,
    customers: Option<Vec<Customer>>,
}

fn main() {}

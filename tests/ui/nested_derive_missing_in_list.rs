use llm_output::LlmOutput;

struct Customer;

#[derive(LlmOutput)]
struct Order {
    #[llm(length(max = 3))]
    #[serde(default)]
    customers: Vec<Customer>,
}

fn main() {}

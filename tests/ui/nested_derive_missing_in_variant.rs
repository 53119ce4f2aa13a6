use llm_output::LlmOutput;

struct Customer;

#[derive(LlmOutput)]
enum Event {
    Joined(Customer),
    Closed,
}

fn main() {}

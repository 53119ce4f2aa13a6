use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Review {
    #[llm(range(1..=5))]
    value: u8,
}

fn main() {}

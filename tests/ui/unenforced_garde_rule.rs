use llm_output::LlmOutput;

#[derive(LlmOutput, garde::Validate)]
struct Review {
    #[garde(range(min = 1, max = 5))]
    value: u8,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Review {
    #[llm(description = "The rating")]
    value: u8,
}

fn main() {}

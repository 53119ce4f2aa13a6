use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(range(minimum = 3))]
    value: u8,
}

fn main() {}

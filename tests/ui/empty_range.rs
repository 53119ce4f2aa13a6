use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(range(min = 5, max = 1))]
    value: u8,
}

fn main() {}

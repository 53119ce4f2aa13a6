use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(version = 1)]
    value: u8,
}

fn main() {}

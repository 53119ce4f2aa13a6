use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(range(max = 300))]
    value: u8,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(length(max = 3))]
    value: Option<u8>,
}

fn main() {}

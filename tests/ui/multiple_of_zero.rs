use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(multiple_of = 0)]
    value: u8,
}

fn main() {}

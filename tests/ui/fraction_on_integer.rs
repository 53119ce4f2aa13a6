use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(enum(1, 1.5))]
    value: u8,
}

fn main() {}

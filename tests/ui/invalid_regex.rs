use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(pattern = "(a")]
    value: String,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(unique)]
    value: String,
}

fn main() {}

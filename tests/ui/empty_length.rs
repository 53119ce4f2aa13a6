use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(length(min = 5, max = 1))]
    value: String,
}

fn main() {}

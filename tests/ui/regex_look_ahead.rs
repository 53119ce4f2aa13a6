use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(pattern = "a(?=b)")]
    value: String,
}

fn main() {}

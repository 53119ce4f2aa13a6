use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(pattern = "(?i)a")]
    value: String,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(length(max = 2), example = "abc")]
    value: String,
}

fn main() {}

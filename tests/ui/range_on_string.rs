use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(range(min = 1, max = 2))]
    value: String,
}

fn main() {}

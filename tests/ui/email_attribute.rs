use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Review {
    #[llm(email)]
    value: String,
}

fn main() {}

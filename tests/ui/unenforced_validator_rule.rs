use llm_output::LlmOutput;

#[derive(LlmOutput, schemars::JsonSchema)]
struct Review {
    #[validate(email)]
    value: String,
}

fn main() {}

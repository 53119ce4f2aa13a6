use llm_output::LlmOutput;

#[derive(LlmOutput, schemars::JsonSchema)]
struct Review {
    #[llm(sensitive)]
    #[schemars(length(equal = 2), inner(regex(pattern = "^a")))]
    value: Vec<String>,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Review {
    #[llm(regex = "a+")]
    value: String,
}

fn main() {}

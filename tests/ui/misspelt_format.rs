use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(format = "emial")]
    value: String,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
enum Reply {
    #[serde(alias = "B")]
    A,
    B,
}

fn main() {}

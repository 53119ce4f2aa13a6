use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[serde(with = "module")]
    value: u8,
}

fn main() {}

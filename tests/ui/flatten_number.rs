use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[serde(flatten)]
    inner: u8,
}

fn main() {}

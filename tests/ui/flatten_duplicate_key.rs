use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Inner {
    a: u8,
}

#[derive(LlmOutput)]
struct Reply {
    a: u8,
    #[serde(flatten)]
    inner: Inner,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[serde(rename = "b")]
    a: u8,
    b: u8,
}

fn main() {}

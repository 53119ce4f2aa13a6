use llm_output::LlmOutput;

#[derive(LlmOutput)]
#[llm(version = 1)]
struct Reply {
    version: u8,
}

fn main() {}

use llm_output::LlmOutput;

#[derive(LlmOutput)]
#[llm(range(max = 1))]
struct Reply {
    value: u8,
}

fn main() {}

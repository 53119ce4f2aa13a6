use llm_output::LlmOutput;

#[derive(LlmOutput)]
#[llm(upgrades_from = u8)]
struct Reply {
    value: u8,
}

fn main() {}

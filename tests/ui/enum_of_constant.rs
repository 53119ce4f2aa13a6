use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(enum(TEAMS))]
    value: String,
}

fn main() {}

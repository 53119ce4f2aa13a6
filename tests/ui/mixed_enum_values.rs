use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(enum("a", 1))]
    value: String,
}

fn main() {}

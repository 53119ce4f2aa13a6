use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(non_blank, non_blank)]
    value: String,
}

fn main() {}

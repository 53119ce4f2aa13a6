use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(each(non_blank))]
    value: Vec<u8>,
}

fn main() {}

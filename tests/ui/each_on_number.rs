use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(each(range(max = 1)))]
    value: u8,
}

fn main() {}

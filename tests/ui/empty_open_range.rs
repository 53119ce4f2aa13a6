use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(range(exclusive_min = 1, exclusive_max = 2))]
    value: i32,
}

fn main() {}

use llm_output::LlmOutput;

fn is_even(value: &u8) -> bool {
    value % 2 == 0
}

#[derive(LlmOutput)]
struct Reply {
    #[llm(check = is_even)]
    value: u8,
}

fn main() {}

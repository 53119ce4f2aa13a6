use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(equals = ctx.count)]
    value: u8,
}

fn main() {}

use llm_output::LlmOutput;

struct Facts {
    count: u8,
}

#[derive(LlmOutput)]
#[llm(context = Facts)]
struct Reply {
    #[llm(equals = ctx.count)]
    value: String,
}

fn main() {}

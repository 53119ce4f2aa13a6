use llm_output::LlmOutput;

struct Facts {
    count: u8,
}

#[derive(LlmOutput)]
#[llm(context = Facts)]
struct Reply {
    #[llm(equals = ctx.count)]
    value: u8,
}

fn main() {
    let _ = Reply::parse("{}");
}

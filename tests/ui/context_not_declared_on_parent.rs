use llm_output::LlmOutput;

struct Facts {
    count: u8,
}

#[derive(LlmOutput)]
#[llm(context = Facts)]
struct Inner {
    #[llm(equals = ctx.count)]
    count: u8,
}

#[derive(LlmOutput)]
struct Reply {
    inner: Vec<Inner>,
}

fn main() {}

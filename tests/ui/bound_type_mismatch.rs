use llm_output::LlmOutput;

struct Facts {
    count: String,
}

#[derive(LlmOutput)]
#[llm(context = Facts)]
struct Reply {
    #[llm(range(max = ctx.count))]
    value: u8,
}

fn main() {}

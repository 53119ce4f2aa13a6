use llm_output::LlmOutput;

struct Login {
    user: Option<String>,
}

#[derive(LlmOutput)]
#[llm(context = Login)]
struct Transfer {
    #[llm(equals = ctx.user)]
    user: String,
}

fn main() {}

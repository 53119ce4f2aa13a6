use llm_output::LlmOutput;

#[derive(LlmOutput)]
struct Reply {
    #[llm(lenght(max = 3))]
    value: String,
}

fn main() {
    let _ = Reply::parse("{}");
}

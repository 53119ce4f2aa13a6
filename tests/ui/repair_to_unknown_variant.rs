use llm_output::LlmOutput;

#[derive(LlmOutput)]
enum Reply {
    #[llm(repair("c" => "kelvin"))]
    Celsius,
}

fn main() {}

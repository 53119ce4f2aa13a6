//! The `guard` binary for the CLI tests, with two extra contracts: one with a sensitive field, one with a context.

use llm_output::LlmOutput;
use llm_output::cli::Cli;
use llm_output_examples::{Article, Digest, Intent, Profile, Unit, Weather};

#[derive(LlmOutput)]
struct Login {
    #[llm(sensitive, length(max = 8))]
    password: String,
}

#[derive(serde::Deserialize)]
struct Preference {
    unit: String,
}

#[derive(LlmOutput)]
#[llm(context = Preference)]
struct Lookup {
    #[llm(equals = ctx.unit)]
    unit: Unit,
}

fn main() -> std::process::ExitCode {
    let cli = Cli::new("guard")
        .contract("article", Article::contract())
        .contract("profile", Profile::contract())
        .contract("digest", Digest::contract())
        .contract("intent", Intent::contract())
        .contract("weather", Weather::contract());
    cli.contract("login", Login::contract()).contract("lookup", Lookup::contract()).run()
}

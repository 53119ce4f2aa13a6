//! The CLI for the five sample contracts.

use llm_output::LlmOutput;
use llm_output::cli::Cli;
use llm_output_examples::{Article, Digest, Intent, Profile, Weather};

fn main() -> std::process::ExitCode {
    Cli::new("guard")
        .contract("article", Article::contract())
        .contract("digest", Digest::contract())
        .contract("intent", Intent::contract())
        .contract("profile", Profile::contract())
        .contract("weather", Weather::contract())
        .run()
}

//! The `llm-output` binary: the command line, for contracts that are JSON Schema files.

fn main() -> std::process::ExitCode {
    llm_output::cli::Cli::new("llm-output").run()
}

//! Runs the benchmarks in `peers`. It is a separate workspace, so the tests do not build the peer crates.

use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/Cargo.toml");
    let sections = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let status = Command::new(env!("CARGO"))
        .args(["run", "--release", "--manifest-path", manifest, "--"])
        .args(sections)
        .status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

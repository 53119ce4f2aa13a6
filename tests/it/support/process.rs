//! Runs the CLI in a temporary directory.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::server::MockServer;

pub struct CliFixture {
    directory: tempfile::TempDir,
    env_vars: Vec<(&'static str, String)>,
}

pub struct CommandOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A child process that is killed on drop.
pub struct ChildGuard(pub Child);

impl Drop for ChildGuard {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl CliFixture {
    pub fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap(), env_vars: Vec::new() }
    }

    pub fn with_server(server: &MockServer) -> Self {
        Self::new().with_env("OPENAI_BASE_URL", &server.url)
    }

    pub fn with_env(mut self, name: &'static str, value: &str) -> Self {
        self.env_vars.push((name, value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    /// Writes `in.jsonl` with `row_count` rows whose ID and input are `c1`, `c2` and so on.
    pub fn write_cities(&self, row_count: usize) -> &Self {
        self.write(
            "in.jsonl",
            (1..=row_count)
                .map(|row| format!("{}\n", json!({"id": format!("c{row}"), "input": format!("c{row}")})))
                .collect::<String>(),
        )
    }

    /// Splits `command_line` at spaces into arguments. Clears the environment, so no API key is inherited.
    pub fn command(&self, command_line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_guard-under-test"));
        command
            .args(command_line.split(' '))
            .current_dir(self.directory.path())
            .env_clear()
            .envs(self.env_vars.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, command_line: &str) -> CommandOutput {
        let output = self.command(command_line).output().unwrap();
        CommandOutput {
            status: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    pub fn spawn(&self, command_line: &str) -> ChildGuard {
        ChildGuard(self.command(command_line).stdout(Stdio::null()).spawn().unwrap())
    }

    /// Reads the rows of `out/{file_stem}.jsonl`, where `file_stem` is `passed` or `failed`.
    pub fn read_results(&self, file_stem: &str) -> Vec<Value> {
        super::read_json_lines(self.path(&format!("out/{file_stem}.jsonl")))
    }

    /// Asserts that `row_count` rows passed exactly once, each with a `city` equal to its `id`.
    pub fn assert_each_city_once(&self, row_count: usize) {
        let passed = self.read_results("passed");
        assert!(passed.iter().all(|row| row["id"] == row["value"]["city"]));
        let ids: std::collections::HashSet<_> = passed.iter().map(|row| row["id"].to_string()).collect();
        assert_eq!((passed.len(), ids.len(), self.read_results("failed").len()), (row_count, row_count, 0));
    }
}

pub fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "condition not met within 120 s");
        std::thread::sleep(Duration::from_millis(2));
    }
}

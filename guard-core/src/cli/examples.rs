//! The command-line options of labelled examples. The doc comments are the `--help` text.

use std::path::PathBuf;

use clap::Args;

use super::console::print_stderr;
use super::files::read_text;
use crate::contract::{AnyContract, Example, ExampleError, Examples};

#[derive(Args)]
pub(super) struct ExampleArgs {
    /// JSON Lines with `input` and `gold`; the nearest are sent with each request
    #[arg(long, value_name = "FILE")]
    examples: Option<PathBuf>,
    /// Maximum number of examples in a request
    #[arg(long, default_value_t = 8, value_name = "N", requires = "examples")]
    example_count: usize,
    /// Maximum number of tokens that they take
    #[arg(long, default_value_t = 2000, value_name = "N", requires = "examples")]
    example_tokens: usize,
}

impl ExampleArgs {
    pub fn add_examples(&self, mut contract: AnyContract) -> Result<AnyContract, String> {
        let Some(path) = &self.examples else { return Ok(contract) };
        let add_path = |error: ExampleError| format!("{}: {error}", path.display());
        let examples = Example::from_json_lines(&read_text(Some(path), usize::MAX)?).map_err(add_path)?;
        let pool = Examples::new(examples).count(self.example_count).token_budget(self.example_tokens);
        contract.base = contract.base.examples(pool).map_err(add_path)?;
        if let Some(first) = contract.base.skipped_examples().next() {
            let count = contract.base.skipped_examples().count();
            print_stderr(format!(
                "note: {count} examples, such as {:?}, violate `quoted_from` and are not used",
                first.id
            ));
        }
        Ok(contract)
    }
}

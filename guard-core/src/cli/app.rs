//! `Cli`: contract registry, command dispatch and exit codes.

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use super::arguments::{Arguments, Command};
use super::console::{CommandResult, print_stderr, print_stdout};
use super::files::read_text;
use super::{batches, single};
use crate::batch::{AnyContract, BatchError};
use crate::contract::Contract;
use crate::diagnostics::quoting::{escape_controls, quote};
use crate::dynamic::MAX_SCHEMA_BYTES;
use crate::schema::Dialect;

/// A command-line interface for a set of named contracts, and for JSON Schema files.
#[derive(Debug)]
#[must_use]
pub struct Cli {
    program: String,
    contracts: Vec<(String, AnyContract)>,
}

impl Cli {
    /// Creates a command-line interface with the program name `program`.
    pub fn new(program: impl Into<String>) -> Self {
        Self { program: program.into(), contracts: Vec::new() }
    }

    /// Registers a contract as `name`. A required context is read from `--context`, or from each row.
    pub fn contract(mut self, name: impl Into<String>, contract: impl Into<AnyContract>) -> Self {
        self.contracts.push((name.into(), contract.into()));
        self
    }

    /// Runs the command in the process's arguments. The exit code is 0 if everything passed, 1 if
    /// something was rejected, and 2 for a usage error, unreadable input, or an aborted run.
    pub fn run(&self) -> ExitCode {
        let arguments =
            match self.build_command().try_get_matches().and_then(|matches| Arguments::from_arg_matches(&matches)) {
                Ok(arguments) => arguments,
                Err(error) => {
                    let _ = error.print();
                    return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
                }
            };
        self.dispatch(arguments.command).map_or_else(
            |error| {
                print_stderr(format!("error: {}", escape_controls(&error.to_string())));
                // This error is from a probe, so its message quotes no row.
                if let Some(BatchError::Provider(cause)) = error.downcast_ref() {
                    cause.provider_message().inspect(|message| print_stderr(format!("provider message: {message}")));
                }
                if let Some(BatchError::Provider(_) | BatchError::Outage(_) | BatchError::NoModel(_)) =
                    error.downcast_ref()
                {
                    print_stderr("Run the command again to resume the unfinished rows.");
                }
                ExitCode::from(2)
            },
            |passed| ExitCode::from(u8::from(!passed)),
        )
    }

    fn join_contract_names(&self) -> String {
        self.contracts.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    }

    fn build_command(&self) -> clap::Command {
        let command = Arguments::command().name(self.program.clone()).version(env!("CARGO_PKG_VERSION"));
        if self.contracts.is_empty() {
            command
        } else {
            command.after_help(format!("Contracts: {}", self.join_contract_names()))
        }
    }

    /// Returns the contract that is registered as `name`, or else that of the schema file at that path.
    fn find_contract(&self, name: &str, lenient: bool, dialect: Option<Dialect>) -> Result<AnyContract, String> {
        let contract = match self.contracts.iter().find(|(registered_name, _)| registered_name == name) {
            Some((_, contract)) => contract.clone(),
            None if self.contracts.is_empty() || Path::new(name).exists() => {
                let text = read_text(Some(Path::new(name)), MAX_SCHEMA_BYTES)?;
                Contract::from_schema(text).map_err(|error| format!("{name}: {error}"))?.into()
            }
            None => {
                return Err(format!(
                    "unknown contract {}, and no such file; available contracts: {}",
                    quote(name),
                    self.join_contract_names()
                ));
            }
        };
        Ok(contract.with_parse_options(lenient, dialect))
    }

    fn dispatch(&self, command: Command) -> CommandResult {
        match command {
            Command::Schema { contract_args, dialect } => single::print_schema_or_prompt(
                &self.find_contract(&contract_args.name, false, None)?,
                &contract_args,
                Some(dialect),
            ),
            Command::Prompt(contract_args) => single::print_schema_or_prompt(
                &self.find_contract(&contract_args.name, false, None)?,
                &contract_args,
                None,
            ),
            Command::Check(check) => {
                single::run_check(&self.find_contract(&check.contract_args.name, check.lenient, check.dialect)?, &check)
            }
            Command::Ask(ask) => single::run_ask(
                &ask.example_args.add_examples(self.find_contract(&ask.contract_args.name, ask.lenient, None)?)?,
                &ask,
            ),
            Command::Batch { batch_args, execution_args, example_args, max_outage, max_cost } => batches::run_batch(
                example_args.add_examples(self.find_contract(
                    &batch_args.name,
                    batch_args.lenient,
                    batch_args.dialect,
                )?)?,
                &batch_args,
                &execution_args,
                max_outage,
                max_cost,
            ),
            Command::Calibrate(options) => {
                let contract = options.name.as_ref().map(|name| self.find_contract(name, options.lenient, None));
                super::calibrate::run_calibrate(contract.transpose()?, &options)
            }
            Command::Report(report) => batches::run_report(&report),
            Command::Export { dir, format } => batches::run_export(&dir, format),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut self.build_command(), &self.program, &mut script);
                Ok(print_stdout(String::from_utf8_lossy(&script)).map(|()| true)?)
            }
            #[cfg(feature = "amqp")]
            Command::Submit { batch_args, broker } => super::queues::run_submit(
                self.find_contract(&batch_args.name, batch_args.lenient, batch_args.dialect)?,
                &batch_args,
                &broker,
            ),
            #[cfg(feature = "amqp")]
            Command::Worker { execution_args, broker } => super::queues::run_worker(
                self.contracts.iter().map(|(_, contract)| contract.clone()),
                &execution_args,
                &broker,
            ),
            #[cfg(feature = "amqp")]
            Command::Collect { dir, idle, broker } => super::queues::run_collect(&dir, idle, &broker),
        }
    }
}

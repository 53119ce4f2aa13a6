//! The `schema`, `prompt`, `check` and `ask` commands.

use std::path::Path;

use serde_json::json;

use super::arguments::{AskArgs, CheckArgs, ContractArgs};
use super::console::{CommandResult, print_stderr, print_stdout};
use super::events::print_events;
use super::files::read_text;
use super::snippets;
use crate::contract::{AnyContract, LlmOutput};
use crate::diagnostics::quoting::escape_controls;
use crate::json::JsonObject;
use crate::model::{Attachment, ErrorKind, Request, is_http_url};
use crate::parse::Finish;
use crate::retry::Reason;
use crate::schema::Dialect;

fn load_context(contract: &AnyContract, contract_args: &ContractArgs) -> Result<Option<String>, String> {
    match contract_args.context.as_deref() {
        None => Ok(None),
        Some(_) if !contract.needs_context() => Err(format!("{} takes no context", contract_args.name)),
        Some(json) if json.trim_start().starts_with(['{', '[', '"']) => Ok(Some(json.to_owned())),
        Some(file) => read_text(Some(Path::new(file)), usize::MAX).map(Some),
    }
}

/// Prints the schema in `dialect`, or the prompt for `None`.
pub(super) fn print_schema_or_prompt(
    contract: &AnyContract,
    contract_args: &ContractArgs,
    dialect: Option<Dialect>,
) -> CommandResult {
    let context = load_context(contract, contract_args)?;
    let bound = context.map(|context| contract.bind(Some(&context))).transpose()?;
    let contract = bound.as_ref().map_or_else(|| contract.base.clone(), |bound| bound.to_contract());
    contract.validate()?;
    let Some(dialect) = dialect else { return Ok(print_stdout(contract.prompt()).map(|()| true)?) };
    let schema = contract.dialect(dialect).dialect_schema()?;
    print_stdout(schema.text)?;
    for moved in schema.moved {
        print_stderr(format!("note: not enforced by the provider: {}: {}", moved.path, moved.rule));
    }
    Ok(true)
}

pub(super) fn run_check(contract: &AnyContract, options: &CheckArgs) -> CommandResult {
    let bound = contract.bind(load_context(contract, &options.contract_args)?.as_deref())?;
    let path = options.file.as_deref().filter(|path| *path != Path::new("-"));
    let reply = read_text(path, contract.base.settings.limits.bytes)?;
    let result = bound.parse_stored(
        &reply,
        &options.finish.as_deref().map(Finish::from_provider).unwrap_or_default(),
        options.input.as_deref(),
    );
    match (&result, options.json) {
        (Ok(accepted), true) => {
            let mut result_json = JsonObject::default();
            result_json.insert_json("ok", true).insert_json("value", &accepted.value);
            result_json
                .insert_serialized("repairs", &accepted.repairs)
                .insert_serialized("warnings", &accepted.warnings);
            print_stdout(escape_controls(&result_json.finish()))?;
        }
        (Ok(accepted), false) => {
            print_stdout(escape_controls(&accepted.value))?;
            accepted.repairs.iter().take(100).for_each(|repair| print_stderr(format!("repaired: {repair}")));
            accepted.warnings.iter().for_each(|warning| print_stderr(format!("warning: {warning}")));
        }
        (Err(rejection), true) => {
            let result_json = json!({
                "ok": false, "category": rejection.category(), "issues": rejection.issues(), "feedback": rejection.feedback().to_string(),
                "repairs": rejection.repairs(), "lenient_would_accept": rejection.lenient_would_accept(),
            });
            print_stdout(escape_controls(&result_json.to_string()))?;
        }
        (Err(rejection), false) => {
            let origin =
                path.map_or_else(|| "reply".into(), |path| escape_controls(&path.to_string_lossy()).into_owned());
            print_stderr(snippets::render_rejection(
                rejection,
                (!contract.base.is_sensitive()).then_some(&reply),
                &origin,
            ));
        }
    }
    Ok(result.is_ok())
}

pub(super) fn run_ask(contract: &AnyContract, options: &AskArgs) -> CommandResult {
    let bound = contract.bind(load_context(contract, &options.contract_args)?.as_deref())?;
    let (guard, mut model) =
        (options.model_args.build_guard(), options.model_args.build_model()?.ok_or("`ask` needs --model or --replay")?);
    let mut request =
        Request::with_instructions(options.instructions.as_deref(), options.text.as_deref().unwrap_or_default());
    for reference in &options.attach {
        request = request.attach(match is_http_url(reference) {
            true => Attachment::from_url(reference)?,
            false => Attachment::from_path(reference)?,
        });
    }
    let ask = guard.ask(&bound.to_contract(), request.id("ask"));
    let outcome = if options.events { print_events(ask.events(model))? } else { ask.run(&mut model) };
    if options.audit {
        print_stderr(json!(outcome.audit));
    }
    let result = outcome.into_result();
    match &result {
        Ok(_) if options.events => {}
        Ok(value) => print_stdout(escape_controls(&value.to_json()?))?,
        Err(failure)
            if failure.reason() == Reason::InvalidContract
                || failure.reason() == Reason::CheckError
                || failure.model_error().is_some_and(|error| error.kind() == ErrorKind::NotRecorded) =>
        {
            return Err(failure.clone().into());
        }
        Err(failure) => {
            print_stderr(format!("rejected: {failure}"));
            let request_error = failure.model_error().filter(|error| {
                matches!(error.kind(), ErrorKind::BadRequest | ErrorKind::NotFound | ErrorKind::QuotaExceeded)
            });
            request_error
                .and_then(|error| error.provider_message())
                .filter(|_| !contract.base.is_sensitive())
                .inspect(|message| print_stderr(format!("provider message: {message}")));
        }
    }
    Ok(result.is_ok())
}

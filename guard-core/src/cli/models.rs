//! The command-line options of the model and the retry loop. The doc comments are the `--help` text.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::values::{make_effort_parser, make_mode_parser, parse_rate, parse_seconds};
use crate::model::{AsyncModel, BoxedModel, Chain, Prices, RecordingModel, ReplayModel};
use crate::providers::{HttpModel, OutputMode, ReasoningEffort};
use crate::retry::Guard;

#[derive(Args)]
pub(super) struct ModelArgs {
    /// PROVIDER/MODEL, such as openai/gpt-5-mini or ollama/NAME; repeat it for a chain, in order
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Mechanism for requesting JSON output from the provider
    #[arg(long, default_value = "auto", value_parser = make_mode_parser())]
    mode: OutputMode,
    /// Stream the reply, and cancel it once it cannot be valid
    #[arg(long)]
    stream: bool,
    /// Retry only the invalid values of a large reply
    #[arg(long)]
    patch: bool,
    /// Maximum number of calls to each model per request
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    attempts: u32,
    /// The token limit of the first call [default: 4096, or 25000 for a reasoning model]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// Sampling temperature; omitted from the request by default
    #[arg(long)]
    temperature: Option<f64>,
    /// Timeout of one call
    #[arg(long, default_value = "600", value_parser = parse_seconds, value_name = "SECONDS")]
    timeout: Duration,
    /// Decline a value whose confidence is below this; 0 only measures it
    #[arg(long, value_parser = parse_rate, value_name = "C")]
    pub min_confidence: Option<f64>,
    /// Extra calls whose agreement is the confidence, if the model gives no log probabilities
    #[arg(long, default_value_t = 0, value_name = "N")]
    agreement_calls: usize,
    /// Accept a value even if the server's grammar forced it on the model
    #[arg(long)]
    allow_forced: bool,
    /// How much the model reasons; the provider decides by default
    #[arg(long, value_parser = make_effort_parser(), value_name = "EFFORT")]
    reasoning_effort: Option<ReasoningEffort>,
    /// Ask the provider to cache the system message
    #[arg(long)]
    cache_prompt: bool,
    /// An HTTP header; MODEL= limits it to one model of a chain
    #[arg(long = "header", value_name = "[MODEL=]NAME: VALUE")]
    headers: Vec<String>,
    /// A JSON object to merge into each request body
    #[arg(long, value_name = "[MODEL=]JSON")]
    extra_body: Vec<String>,
    /// Prices of a million tokens, such as 0.25,2 or 3,15,0.3,3.75
    #[arg(long = "price", value_name = "[MODEL=]INPUT,OUTPUT[,CACHED[,CACHE_WRITE]]")]
    prices: Vec<String>,
    /// Append each call's result to this file
    #[arg(long, value_name = "FILE", requires = "models")]
    record: Option<PathBuf>,
    /// Allow --record for a contract with sensitive fields
    #[arg(long, requires = "record")]
    record_sensitive: bool,
    /// Answer from a file of --record, and call no server
    #[arg(long, value_name = "FILE", conflicts_with = "record")]
    replay: Option<PathBuf>,
}

fn parse_prices(text: &str) -> Result<Prices, &'static str> {
    let prices = match text.split(',').map(|number| number.trim().parse()).collect::<Result<Vec<f64>, _>>().as_deref() {
        Ok(&[input, output]) => Some(Prices::per_million_tokens(input, output)),
        Ok(&[input, output, cached]) => Some(Prices::per_million_tokens(input, output).cached_input(cached)),
        Ok(&[input, output, cached, write]) => {
            Some(Prices::per_million_tokens(input, output).cached_input(cached).cache_write(write))
        }
        _ => None,
    };
    prices
        .filter(Prices::is_valid)
        .ok_or("--price takes two to four numbers, such as 0.25,2, after an optional MODEL= that names a --model")
}

impl ModelArgs {
    pub fn build_guard(&self) -> Guard {
        let guard = Guard::new().max_attempts(self.attempts).call_timeout(self.timeout).patch_retries(self.patch);
        let guard = guard.agreement_calls(self.agreement_calls).detect_forced_values(!self.allow_forced);
        let guard = self.min_confidence.into_iter().fold(guard, Guard::min_confidence);
        self.temperature
            .into_iter()
            .fold(self.max_tokens.into_iter().fold(guard, Guard::max_tokens), Guard::temperature)
    }

    /// Splits `value` into the model that it is limited to, if any, and the rest.
    fn split_scope<'v>(&self, value: &'v str) -> (Option<&'v str>, &'v str) {
        let scoped = value.split_once('=').filter(|(scope, _)| self.models.iter().any(|name| name == scope));
        scoped.map_or((None, value), |(scope, rest)| (Some(scope), rest))
    }

    fn select_values<'v>(&self, values: &'v [String], name: &str) -> Vec<&'v str> {
        let values = values.iter().map(|value| self.split_scope(value));
        values.filter(|(scope, _)| scope.is_none_or(|scope| scope == name)).map(|(_, value)| value).collect()
    }

    fn validate_scopes(&self) -> Result<(), &'static str> {
        let has_unscoped = |values: &[String]| values.iter().any(|value| self.split_scope(value).0.is_none());
        let has_difference = |get_key: fn(&str) -> Option<&str>| {
            self.models.iter().any(|name| get_key(name) != get_key(&self.models[0]))
        };
        if has_unscoped(&self.headers) && has_difference(|name| name.split('/').next()) {
            return Err("a header may be a secret, so with several providers write --header 'MODEL=NAME: VALUE'");
        }
        if has_unscoped(&self.prices) && has_difference(|name| Some(name)) {
            return Err("with several models, write --price MODEL=INPUT,OUTPUT for each");
        }
        if self.models.is_empty()
            && (has_unscoped(&self.prices) || has_unscoped(&self.extra_body) || self.reasoning_effort.is_some())
        {
            return Err("--price, --extra-body and --reasoning-effort need --model");
        }
        Ok(())
    }

    fn build_http_model(&self, name: &str) -> Result<BoxedModel, Box<dyn Error>> {
        let model = if self.replay.is_some() { HttpModel::new(name) } else { HttpModel::from_env(name) }?;
        let mut model = model.mode(self.mode).stream(self.stream).cache_prompt(self.cache_prompt);
        for header in self.select_values(&self.headers, name) {
            let (name, value) = header.split_once(':').ok_or("--header takes 'NAME: VALUE'")?;
            model = model.header(name, value)?;
        }
        for json in self.select_values(&self.extra_body, name) {
            model = model.extra_body(
                serde_json::from_str(json).map_err(|error| format!("--extra-body is not JSON: {error}"))?,
            )?;
        }
        for prices in self.select_values(&self.prices, name) {
            model = model.prices(parse_prices(prices)?);
        }
        Ok(BoxedModel::new(self.reasoning_effort.into_iter().fold(model, HttpModel::reasoning_effort)))
    }

    pub fn build_model(&self) -> Result<Option<BoxedModel>, Box<dyn Error>> {
        self.validate_scopes()?;
        let models = self.models.iter().map(|name| self.build_http_model(name)).collect::<Result<Vec<_>, _>>()?;
        let chain = models.into_iter().reduce(|first, next| BoxedModel::new(Chain::new(first, next)));
        let add_path = |path: &PathBuf, error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
        Ok(match (chain, &self.record, &self.replay) {
            (chain, _, Some(path)) => {
                let replay = ReplayModel::open(path).map_err(|error| add_path(path, &error))?;
                let replay = chain.iter().try_fold(replay, |replay, chain| replay.select_models(chain.info()));
                Some(BoxedModel::new(replay.map_err(|error| add_path(path, &error))?))
            }
            (Some(chain), Some(path), _) => {
                let recording = RecordingModel::new(chain, path).map_err(|error| add_path(path, &error))?;
                Some(BoxedModel::new(recording.keep_sensitive(self.record_sensitive)))
            }
            (chain, ..) => chain,
        })
    }
}

//! Fuzzes provider responses, through HTTP and the loops. The input is four option bytes and a response body.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use llm_output::providers::{HttpModel, OutputMode};
use llm_output::testing::VirtualClock;
use llm_output::{Event, Guard, LlmOutput, ToolOutcome, Tools};
use llm_output_examples::Weather;
use llm_output_fuzz::server::Server;

const PROVIDERS: [&str; 6] = ["openai", "openai-responses", "anthropic", "gemini", "ollama", "mistral"];
const STATUSES: [u16; 8] = [200, 400, 401, 403, 404, 422, 429, 500];
const API_KEY: &str = "sk-fuzz-0123456789";

#[derive(LlmOutput)]
#[serde(rename_all = "snake_case")]
enum Tool {
    GetWeather(Weather),
    Stop,
}

fuzz_target!(|input: &[u8]| {
    static SERVER: LazyLock<Server> = LazyLock::new(|| Server::start().unwrap());
    let Some((&[provider, status, mode, chunk_length], body)) = input.split_first_chunk() else { return };
    SERVER.set_response(STATUSES[usize::from(status) % STATUSES.len()], "", body, usize::from(chunk_length).pow(2) + 3);
    let name = format!("{}/model", PROVIDERS[usize::from(provider) % PROVIDERS.len()]);
    let model = HttpModel::new(&name).unwrap().base_url(&SERVER.url).unwrap().api_key(API_KEY);
    let mut model = model.stream(mode & 1 != 0).mode(if mode & 2 == 0 { OutputMode::Auto } else { OutputMode::Tool });
    let guard = Guard::new().clock(VirtualClock::new()).max_attempts(2);
    let guard = if mode & 4 == 0 { guard } else { guard.min_confidence(0.5) };
    let (contract, tools) = (Weather::contract(), Tools::new(&Tool::contract()).max_turns(2));
    let ask = guard.ask(&contract, "The weather in Oslo?");
    let outcome = if mode & 8 == 0 {
        let Some(Event::Done(outcome)) = ask.events(&model).into_iter().last() else { panic!("`Done` is missing") };
        outcome
    } else {
        let result = ask.tools(&tools).run(&mut model, |call| {
            call.value.check_rules().expect("a tool must run only with valid arguments");
            Ok("done")
        });
        let ToolOutcome::Finished { outcome, .. } = result else { panic!("no tool needs approval") };
        outcome
    };
    let mut logged_text = serde_json::to_string(&outcome.audit).unwrap();
    match outcome.into_result() {
        Ok(weather) => drop(weather.check_rules().expect("an accepted value must be valid")),
        Err(failure) => logged_text += &format!("{failure} {:?}", failure.model_error()),
    }
    assert!(!logged_text.contains(API_KEY), "{logged_text}");
});

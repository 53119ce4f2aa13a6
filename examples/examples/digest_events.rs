//! An axum endpoint that sends each valid item of a digest as a server-sent event, while the model still writes.
//!
//! By default it needs no key: the model is scripted, and the program reads its own endpoint and exits. For a real one:
//!
//! ```sh
//! MODEL=openai/gpt-5-mini cargo run --example digest_events -- 127.0.0.1:3000
//! curl -N --data-binary @notes.txt 127.0.0.1:3000/digests
//! ```

use std::error::Error;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{self, Sse};
use axum::{Router, routing};
use futures_util::StreamExt;
use llm_output::providers::{HttpModel, reqwest};
use llm_output::testing::MockModel;
use llm_output::{AskEvent, BoxedModel, Event, Guard, LlmOutput, Rejection};
use llm_output_examples::Digest;

fn to_server_event(event: AskEvent<Digest>) -> Result<sse::Event, Rejection> {
    let (name, data) = match event {
        Event::Partial(partial) => ("partial", partial.json().to_owned()),
        Event::Item(item) => ("item", item.json().to_owned()),
        // The page must remove the items that it has shown.
        Event::Retry => ("retry", "{}".into()),
        Event::Done(outcome) => match outcome.into_result() {
            Ok(digest) => ("done", digest.to_json()?),
            Err(failure) => ("failed", serde_json::json!({"category": failure.category()}).to_string()),
        },
    };
    Ok(sse::Event::default().event(name).data(data))
}

/// When the client disconnects, axum drops the stream, which cancels the model's request.
async fn stream_digest(State((guard, model)): State<(Guard, BoxedModel)>, notes: String) -> impl IntoResponse {
    Sse::new(guard.into_ask(&Digest::contract(), notes).partial_events(false).events(model).map(to_server_event))
}

fn build_model() -> Result<BoxedModel, Box<dyn Error>> {
    if let Ok(name) = std::env::var("MODEL") {
        return Ok(BoxedModel::new(HttpModel::from_env(&name)?));
    }
    println!("The model is scripted, and its first reply has an invalid item; no model is called.\n");
    let make_chunks = |priority| {
        let start = r#"{"version": 1, "summary": "Two tasks.", "items": [{"title": "Book a room", "priority": "low"}"#;
        [start, r#", {"title": "Send the budget", "priority": ""#, priority, r#""}], "confidence": 0.9}"#]
    };
    Ok(BoxedModel::new(MockModel::new().stream(make_chunks("urgent")).stream(make_chunks("high")).repeat_last()))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let router =
        Router::new().route("/digests", routing::post(stream_digest)).with_state((Guard::new(), build_model()?));
    if let Some(address) = std::env::args().nth(1) {
        return Ok(axum::serve(tokio::net::TcpListener::bind(address).await?, router).await?);
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/digests", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    let client = reqwest::Client::builder().no_proxy().build()?;
    let response = client.post(url).body("Book a room some time. The budget is due today.").send().await?;
    print!("{}", response.error_for_status()?.text().await?);
    Ok(())
}

//! An axum service that extracts an invoice from an uploaded image or PDF, with request facts, a second model and cost.
//!
//! By default it needs no key: it replays a recording of a small local vision model, uploads the sample invoice to
//! itself, and exits. The prices are made up. To serve real models, and optionally record them:
//!
//! ```sh
//! MODELS=openai/gpt-5-mini,anthropic/claude-sonnet-5 RECORD=calls.jsonl cargo run --example invoice_service -- 127.0.0.1:3000
//! curl --data-binary @invoice.png '127.0.0.1:3000/invoices?vendors=Acme+Tools,Globex&max_total=1000'
//! ```

use std::error::Error;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::StatusCode;
use axum::{Json, Router, routing};
use llm_output::providers::{HttpModel, reqwest};
use llm_output::{
    Attachment, BoxedModel, Category, Chain, Guard, LlmOutput, Prices, RecordingModel, ReplayModel, Request,
};
use serde_json::{Value, json};

/// What the caller knows about the purchase.
struct Purchase {
    vendors: Vec<String>,
    max_total: f64,
}

#[derive(LlmOutput, serde::Serialize)]
#[llm(context = Purchase)]
struct Invoice {
    #[llm(enum(ctx.vendors))]
    vendor: String,
    #[llm(pattern = "^[A-Z]+-[0-9]+$")]
    invoice_number: String,
    #[llm(range(exclusive_min = 0, max = ctx.max_total))]
    total: f64,
}

#[derive(serde::Deserialize)]
struct Parameters {
    /// Separated by commas.
    vendors: String,
    max_total: f64,
}

async fn extract_invoice(
    State((guard, model)): State<(Guard, BoxedModel)>,
    Query(Parameters { vendors, max_total }): Query<Parameters>,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let request = match Attachment::from_bytes(body) {
        Ok(attachment) => Request::new("Extract this invoice.").attach(attachment),
        Err(error) => return (StatusCode::BAD_REQUEST, Json(json!({"error": error.to_string()}))),
    };
    let purchase = Purchase { vendors: vendors.split(',').map(str::to_owned).collect(), max_total };
    let outcome = guard.ask(&Invoice::contract().context(&purchase), request).run_async(&model).await;
    let models: Vec<_> = outcome.audit.attempts.iter().map(|attempt| attempt.model.clone()).collect();
    let cost = outcome.audit.cost();
    match outcome.into_result() {
        Ok(invoice) => (StatusCode::OK, Json(json!({"invoice": invoice, "calls": models, "cost": cost}))),
        Err(failure) => {
            let is_outage = matches!(failure.category(), Category::TransportError | Category::CircuitOpen);
            let status = if is_outage { StatusCode::BAD_GATEWAY } else { StatusCode::UNPROCESSABLE_ENTITY };
            (status, Json(json!({"error": failure.to_string(), "calls": models, "cost": cost})))
        }
    }
}

fn build_model() -> Result<BoxedModel, Box<dyn Error>> {
    let Ok(names) = std::env::var("MODELS") else {
        println!(
            "Replaying a recording in which the first model is down and SmolVLM-500M answers; no model is called."
        );
        return Ok(BoxedModel::new(ReplayModel::from_json_lines(include_str!("../data/invoice-recording.jsonl"))?));
    };
    let (small, large) = names.split_once(',').ok_or("MODELS must be two names, separated by a comma")?;
    let chain = Chain::new(
        HttpModel::from_env(small)?.prices(Prices::per_million_tokens(0.25, 2.0)),
        HttpModel::from_env(large)?.prices(Prices::per_million_tokens(3.0, 15.0)),
    );
    Ok(match std::env::var("RECORD") {
        Ok(path) => BoxedModel::new(RecordingModel::new(chain, path)?),
        Err(_) => BoxedModel::new(chain),
    })
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let router = Router::new()
        .route("/invoices", routing::post(extract_invoice))
        .layer(DefaultBodyLimit::max(Attachment::MAX_BYTES))
        .with_state((Guard::new().max_attempts(2), build_model()?));
    if let Some(address) = std::env::args().nth(1) {
        return Ok(axum::serve(tokio::net::TcpListener::bind(address).await?, router).await?);
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/invoices?vendors=Acme+Tools,Globex&max_total=1000", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, router).into_future());
    let client = reqwest::Client::builder().no_proxy().build()?;
    let response = client.post(url).body(&include_bytes!("../data/invoice.png")[..]).send().await?;
    let status = response.error_for_status_ref().map(drop);
    println!("{}", response.text().await?);
    Ok(status?)
}

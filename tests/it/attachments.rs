//! Images and PDFs in requests and batch rows.

use llm_output::testing::MockModel;
use llm_output::{
    Attachment, AttachmentError, Call, Chain, Fallback, Guard, LlmOutput, Message, Reason, Request, Verdict,
};
use llm_output_examples::Weather;
use serde_json::json;

use crate::support::process::CliFixture;
use crate::support::script::*;
use crate::support::server::*;

pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\nSECRET";
pub const PNG_BASE64: &str = "iVBORw0KGgpTRUNSRVQ=";
pub const PDF: &[u8] = b"%PDF-1.7";

fn make_request(bytes: &[u8]) -> Request {
    Request::new("Where?").attach(Attachment::from_bytes(bytes).unwrap())
}

#[test]
fn type_and_size_are_checked() {
    assert!(matches!(Attachment::from_bytes("<svg>"), Err(AttachmentError::UnsupportedType)));
    assert!(matches!(
        Attachment::from_bytes([PDF, &[0; Attachment::MAX_BYTES]].concat()),
        Err(AttachmentError::TooLarge)
    ));
    assert!(matches!(Attachment::from_url("file:///a.png"), Err(AttachmentError::InvalidUrl)));
    assert!(matches!(Attachment::from_url("https://example.com/a?b=c.png"), Err(AttachmentError::UnknownUrlType)));
    let url = Attachment::from_url("https://example.com/a?signature=SECRET#.JPG").unwrap();
    assert_eq!((url.media_type(), url.url()), ("image/jpeg", Some("https://example.com/a?signature=SECRET")));
    let request = make_request(PNG).attach(url);
    assert!(!format!("{request:?} {}", json!(request.messages())).contains("SECRET"));
}

#[test]
fn each_adapter_sends_the_bytes() {
    let data_url = format!("data:image/png;base64,{PNG_BASE64}");
    for (provider, pointer, expected) in [
        ("openai", "/messages/1/content/0/image_url/url", &*data_url),
        ("openai-responses", "/input/1/content/0/image_url", &data_url),
        ("anthropic", "/messages/0/content/0/source/data", PNG_BASE64),
        ("gemini", "/contents/0/parts/0/inlineData/data", PNG_BASE64),
        ("ollama", "/messages/1/images/0", PNG_BASE64),
    ] {
        let server = MockServer::with_response(400, "", "");
        drop(Guard::new().ask(&Weather::contract(), make_request(PNG)).run(&mut server.model(provider)));
        assert_eq!(server.requests()[0].body.pointer(pointer), Some(&json!(expected)), "{provider}");
    }
}

#[test]
fn attempts_share_the_bytes() {
    let mut model = make_model([make_reply(INVALID_UNIT_REPLY), make_reply(VALID_REPLY)]);
    Guard::new().ask(&Weather::contract(), make_request(PNG)).run(&mut model).into_result().unwrap();
    let addresses: Vec<_> =
        model.calls().iter().map(|call| call.messages[1].attachments[0].bytes().unwrap().as_ptr()).collect();
    assert_eq!(addresses[0], addresses[1]);
}

#[test]
fn unsupported_attachment_fails_before_any_call() {
    let (server, guard) = (MockServer::start(|_| make_reply_response(VALID_REPLY)), Guard::new());
    let url = Request::new("?").attach(Attachment::from_url("https://example.com/a.pdf").unwrap());
    let in_system = Request::new([Message::system("?").attach(Attachment::from_bytes(PNG).unwrap())]);
    for (provider, request, expected) in [
        ("ollama", make_request(PDF), "ollama/m cannot take a PDF"),
        ("deepseek", make_request(PNG), "cannot take an image"),
        ("openai", url, "cannot take the URL of a PDF"),
        ("openai", in_system, "only a user message"),
    ] {
        let failure =
            guard.ask(&Weather::contract(), request).run(&mut server.model(provider)).into_result().unwrap_err();
        assert!(failure.to_string().contains(expected), "{failure}");
    }
    let outcome = guard.ask(&Weather::contract(), make_request(PNG)).run(&mut |_: &Call| VALID_REPLY);
    assert_eq!((outcome.audit.reason, server.call_count()), (Reason::InvalidContract, 0));
    let outcome = guard
        .ask(&Weather::contract(), make_request(PDF))
        .run(&mut Chain::new(server.model("ollama"), server.model("openai")));
    assert_eq!((outcome.audit.reason, &*outcome.audit.model, server.call_count()), (Reason::Passed, "openai/m", 1));
}

#[test]
fn last_good_value_belongs_to_one_attachment() {
    let (guard, mut model) = (Guard::new(), MockModel::new().reply(VALID_REPLY));
    let mut ask = |bytes| {
        guard.ask(&Weather::contract(), make_request(bytes)).fallback(Fallback::last_good()).run(&mut model).verdict
    };
    assert!(matches!(
        [ask(PNG), ask(PDF), ask(PNG)],
        [Verdict::Accepted(_), Verdict::Failed(_), Verdict::Fallback { .. }]
    ));
}

#[test]
fn command_line_attaches_files() {
    let server = MockServer::start(|_| make_reply_response(VALID_REPLY));
    let fixture = CliFixture::with_server(&server);
    std::fs::create_dir(fixture.path("data")).unwrap();
    let rows = [
        json!({"attachments": ["a.png", "https://example.com/b.png"]}),
        json!({"input": "?", "attachments": "../outside.pdf"}),
        json!({"input": "?", "attachments": ["missing.png"]}),
        json!({"input": "?", "attachments": ["in.jsonl"]}),
        json!({"input": "?", "attachments": 3}),
    ];
    fixture
        .write("data/a.png", PNG)
        .write("outside.pdf", PDF)
        .write("data/in.jsonl", rows.map(|row| format!("{row}\n")).concat());
    assert_eq!(fixture.run("batch weather data/in.jsonl --model openai/m --concurrency 1 --out out").status, 1);
    let errors: Vec<_> = fixture.read_results("failed").iter().map(|row| row["error"].to_string()).collect();
    let expected = ["outside the directory", "cannot read", "not a PNG", "must be a list"];
    assert!(
        errors.iter().zip(expected).all(|(error, expected)| error.contains(expected)) && errors.len() == 4,
        "{errors:?}"
    );
    assert_eq!(server.requests()[0].body["messages"][1]["content"].as_array().unwrap().len(), 2);

    fixture.write("data/in.csv", "Note;Scan\nWhere?;data/a.png | outside.pdf\n");
    let command = "batch weather data/in.csv --model openai/m --input-column note --attachment-root . --out csv --attachment-column";
    assert!(fixture.run(&format!("{command} file")).stderr.contains("no column is called `file`"));
    assert_eq!(fixture.run(&format!("{command} scan")).status, 0);
    assert_eq!(fixture.run("ask weather --attach data/a.png --attach outside.pdf --model openai/m").status, 0);
    assert!(
        server.requests()[1..]
            .iter()
            .all(|request| request.text.contains(PNG_BASE64) && request.text.contains("application/pdf"))
    );
    assert_eq!(server.call_count(), 3);
}

#[test]
fn provider_message_omits_echoed_attachments() {
    let server = MockServer::start(|request| {
        make_response(
            400,
            "",
            &json!({"error": {"message": format!("k3y9 {}", request.body["messages"][1])}}).to_string(),
        )
    });
    let request = make_request(PNG).attach(Attachment::from_url("https://example.com/a.png?signature=SIGNED").unwrap());
    let outcome = Guard::new()
        .ask(&Weather::contract(), request)
        .run(&mut server.model("openai").header("x-key", "k3y9").unwrap());
    let failure = outcome.into_result().unwrap_err();
    let message = failure.model_error().unwrap().provider_message().unwrap();
    assert!(
        message.contains("Where?")
            && [&PNG_BASE64[8..16], "SIGNED", "k3y9"].iter().all(|secret| !message.contains(secret)),
        "{message}"
    );
}

#[test]
fn error_in_main_names_the_file_and_the_cause() {
    for (path, cause) in [("missing.png", "cannot read"), ("Cargo.toml", "not a PNG")] {
        let message = format!("{:?}", Attachment::from_path(path).unwrap_err());
        assert!(message.contains(path) && message.contains(cause), "{message}");
    }
}

#[test]
fn failed_quotation_says_that_attachments_are_not_read() {
    #[derive(Debug, LlmOutput)]
    struct Order {
        #[llm(quoted_from = input)]
        number: String,
    }
    let server = MockServer::start(|_| make_reply_response(r#"{"number": "PO-1"}"#));
    for (request, has_note) in [(make_request(PNG), true), (Request::new("Where?"), false)] {
        let failure =
            Guard::new().ask(&Order::contract(), request).run(&mut server.model("openai")).into_result().unwrap_err();
        assert_eq!(failure.to_string().contains("does not read attachments"), has_note, "{failure}");
    }
}

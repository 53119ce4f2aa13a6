//! Queue tests. Each starts its own RabbitMQ on loopback. `RABBITMQ_SERVER` overrides the path of
//! Debian's server script.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use lapin::options::QueueDeclareOptions;
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection, ConnectionProperties};
use llm_output::LlmOutput;
use llm_output::batch::{Batch, BatchError};
use llm_output::queue::Queue;
use llm_output_examples::Weather;
use serde_json::{Value, json};

use crate::support::process::{CliFixture, wait_until};
use crate::support::script::INVALID_UNIT_REPLY;
use crate::support::server::{MockServer, echo_city, make_reply_response, make_response};
use crate::support::{get_case_path, read_json_lines};

struct Broker {
    home: tempfile::TempDir,
    ports: [u16; 3],
    process: Option<Child>,
}

impl Broker {
    fn start() -> Self {
        Self::start_with_config("")
    }

    fn start_with_config(config: &str) -> Self {
        let ports = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|listener| listener.local_addr().unwrap().port());
        let mut broker = Self { home: tempfile::tempdir().unwrap(), ports, process: None };
        std::fs::write(broker.home.path().join("rabbitmq.conf"), config).unwrap();
        broker.restart();
        broker
    }

    fn restart(&mut self) {
        self.kill();
        let (home, [amqp, distribution, epmd]) = (self.home.path(), self.ports.map(|port| port.to_string()));
        let mut command = Command::new("sh");
        command
            .args(["-c", "epmd & exec ${RABBITMQ_SERVER:-/usr/lib/rabbitmq/bin/rabbitmq-server}"])
            .process_group(0)
            .stdout(Stdio::null());
        command.envs([
            ("HOME", home),
            ("RABBITMQ_CONFIG_FILE", &home.join("rabbitmq.conf")),
            ("RABBITMQ_MNESIA_BASE", home),
            ("RABBITMQ_LOG_BASE", home),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", &home.join("plugins")),
        ]);
        command.envs([("RABBITMQ_NODE_PORT", &amqp), ("RABBITMQ_DIST_PORT", &distribution), ("ERL_EPMD_PORT", &epmd)]);
        command.envs([
            ("RABBITMQ_NODE_IP_ADDRESS", "127.0.0.1"),
            ("ERL_EPMD_ADDRESS", "127.0.0.1"),
            ("RABBITMQ_NODENAME", "test@localhost"),
        ]);
        command.env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1} +sbwt none");
        self.process = Some(command.spawn().unwrap());
        wait_until(|| TcpStream::connect(("127.0.0.1", self.ports[0])).is_ok());
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            Command::new("sh").args(["-c", &format!("kill -KILL -{}", process.id())]).status().unwrap();
            process.wait().unwrap();
            wait_until(|| TcpStream::connect(("127.0.0.1", self.ports[0])).is_err());
        }
    }

    fn url(&self) -> String {
        format!("amqp://guest:guest@127.0.0.1:{}/%2f", self.ports[0])
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
    }
}

#[test]
#[ignore = "needs rabbitmq-server"]
fn collects_each_job_once_after_worker_kill_and_broker_restart() {
    let server = MockServer::start(|request| echo_city(request).set_delay(Duration::from_millis(10)));
    let mut broker = Broker::start();
    let fixture = CliFixture::with_server(&server).with_env("AMQP_URL", &broker.url());
    assert_eq!(fixture.write_cities(2000).run("submit weather in.jsonl --out out").status, 0);
    let mut workers: Vec<_> = (0..3).map(|_| fixture.spawn("worker --model openai/m")).collect();
    let mut collector = fixture.spawn("collect out --idle 90");
    wait_until(|| server.call_count() > 300);
    workers.pop();
    wait_until(|| server.call_count() > 800);
    broker.restart();
    assert!(collector.0.wait().unwrap().success());
    fixture.assert_each_city_once(2000);
}

async fn drain_dead_letters(channel: &Channel) -> Vec<String> {
    let mut bodies = Vec::new();
    while let Some(message) = channel.basic_get("llm-output.dead".into(), Default::default()).await.unwrap() {
        bodies.push(String::from_utf8(message.data.clone()).unwrap());
    }
    bodies
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs rabbitmq-server"]
async fn delays_retries_in_broker_and_dead_letters_failed_jobs() {
    let is_first_call = AtomicBool::new(true);
    let server = MockServer::start(move |request| match request.input() {
        "c1" if is_first_call.swap(false, Relaxed) => make_response(429, "retry-after: 2\r\n", ""),
        "c2" => make_reply_response(INVALID_UNIT_REPLY),
        _ => echo_city(request),
    });
    let broker = Broker::start();
    let fixture = CliFixture::with_server(&server).with_env("AMQP_URL", &broker.url());
    fixture.write_cities(3).run("submit weather in.jsonl --out out");
    let connection = Connection::connect(&broker.url(), ConnectionProperties::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    // A partly retried job in the first release's format, and a copy with another contract version.
    let stored = read_json_lines(get_case_path("stored/job-1.jsonl")).remove(0);
    let mut other_version: Value = stored.clone();
    other_version["batch"]["contract"]["version"] = json!(9);
    for body in ["not a job".to_owned(), stored.to_string(), other_version.to_string()] {
        channel
            .basic_publish("".into(), "llm-output.jobs".into(), Default::default(), body.as_bytes(), Default::default())
            .await
            .unwrap();
    }
    let _worker = fixture.spawn("worker --model openai/m --concurrency 1");
    assert_eq!(fixture.run("collect out --idle 60").status, 1);
    let (passed, failed) = (fixture.read_results("passed"), fixture.read_results("failed"));
    assert_eq!(
        (&passed[0]["id"], &passed[1]["id"]),
        (&json!("c3"), &json!("c1")),
        "c3 must use the only worker slot during the retry delay of c1"
    );
    assert_eq!(
        (passed[1]["audit"]["attempts"].as_array().unwrap().len(), &failed[0]["audit"]["reason"]),
        (2, &json!("same_feedback"))
    );
    assert_eq!(
        server
            .requests()
            .iter()
            .filter(|request| request.input() == "stored" && request.text.contains("kelvin"))
            .count(),
        1
    );
    let dead_letters = drain_dead_letters(&channel).await;
    assert!(
        dead_letters.len() == 3
            && ["not a job", "\"version\":9", "c2"]
                .iter()
                .all(|part| dead_letters.iter().any(|body| body.contains(part))),
        "{dead_letters:?}"
    );
    let output = fixture.run(&format!("worker --broker {}", broker.url().replace(":guest", ":PRIVATE")));
    assert!(output.status == 2 && !output.stderr.contains("PRIVATE"), "{}", output.stderr);
}

async fn declare_classic_queue(connection: &Connection, name: &str, arguments: FieldTable) -> lapin::Result<Channel> {
    let (channel, options) =
        (connection.create_channel().await?, QueueDeclareOptions { durable: true, ..Default::default() });
    channel.queue_declare(name.into(), options, arguments).await.map(|_| channel)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs rabbitmq-server"]
async fn declares_quorum_queues_and_consumes_classic_queues() {
    let server = MockServer::start(echo_city);
    let broker = Broker::start();
    let fixture = CliFixture::with_server(&server).with_env("AMQP_URL", &broker.url());
    let connection = Connection::connect(&broker.url(), ConnectionProperties::default()).await.unwrap();
    // One job waits in a delay queue as the first release declared it.
    let mut arguments = FieldTable::default();
    arguments.insert("x-message-ttl".into(), AMQPValue::LongLongInt(128));
    arguments.insert("x-dead-letter-exchange".into(), AMQPValue::LongString("".into()));
    arguments.insert("x-dead-letter-routing-key".into(), AMQPValue::LongString("old.jobs".into()));
    declare_classic_queue(&connection, "old.jobs", FieldTable::default()).await.unwrap();
    let channel = declare_classic_queue(&connection, "old.wait.128", arguments).await.unwrap();
    let job = read_json_lines(get_case_path("stored/job-1.jsonl")).remove(0).to_string();
    for queue in ["old.jobs", "old.wait.128"] {
        channel
            .basic_publish("".into(), queue.into(), Default::default(), job.as_bytes(), Default::default())
            .await
            .unwrap();
    }
    fixture.write_cities(3).run("submit weather in.jsonl --out out --queue old");
    let _worker = fixture.spawn("worker --model openai/m --queue old");
    assert_eq!(fixture.run("collect out --idle 60 --queue old").status, 0);
    wait_until(|| server.call_count() == 5);

    fixture.run("submit weather in.jsonl --out new");
    for queue in ["llm-output.jobs", "llm-output.dead"] {
        let error = declare_classic_queue(&connection, queue, FieldTable::default()).await.err().unwrap();
        assert!(error.to_string().contains("inequivalent arg"), "{error}");
    }

    // RabbitMQ 4 would drop these jobs at their 21st delivery.
    let unauthorized_server = MockServer::with_response(401, "", "");
    let unauthorized_fixture = CliFixture::with_server(&unauthorized_server).with_env("AMQP_URL", &broker.url());
    for _ in 0..25 {
        assert_eq!(unauthorized_fixture.run("worker --model openai/m").status, 2);
    }
    let _worker = fixture.spawn("worker --model openai/m");
    assert_eq!(fixture.run("collect new --idle 60").status, 0);
}

#[test]
#[ignore = "needs rabbitmq-server"]
fn isolates_and_retries_oversized_or_rejected_rows() {
    let is_first_call = AtomicBool::new(true);
    let server = MockServer::start(move |request| match request.input() {
        "large-result" => {
            let reply = json!({"city": "x".repeat(200_000), "unit": "celsius"}).to_string();
            make_reply_response(&reply)
        }
        "flagged" if is_first_call.swap(false, Relaxed) => make_response(403, "", ""),
        _ => echo_city(request),
    });
    let broker = Broker::start_with_config("max_message_size = 100000");
    let fixture = CliFixture::with_server(&server).with_env("AMQP_URL", &broker.url());
    let inputs = ["a", &"x".repeat(2_000_000), "large-result", "flagged", "b"];
    fixture.write("in.jsonl", inputs.map(|input| format!("{}\n", json!({"input": input}))).concat());
    assert_eq!(fixture.run("submit weather in.jsonl --out out").stdout, "4 of 5 rows queued, 1 failed\n");
    let _worker = fixture.spawn("worker --model openai/m");
    assert!(fixture.run("collect out --idle 60").stdout.starts_with("5 rows: 2 passed, 3 failed"));

    fixture.run("submit weather in.jsonl --out out --retry-failed");
    assert_eq!(fixture.read_results("failed").len(), 3);
    assert!(fixture.run("collect out --idle 60").stdout.starts_with("5 rows: 3 passed, 2 failed"));
    let failed = fixture.read_results("failed");
    assert!(failed.len() == 2 && failed.iter().all(|row| row["error"].as_str().unwrap().contains("max_message_size")));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs rabbitmq-server"]
async fn resource_alarm_causes_timeout() {
    let (broker, fixture) = (Broker::start_with_config("disk_free_limit.absolute = 100000GB"), CliFixture::new());
    let queue = Queue::new(&broker.url(), "alarm").unwrap().reconnect_for(Duration::from_secs(3));
    let input = fixture.write_cities(300).path("in.jsonl");
    let result = queue.submit(&Batch::new(Weather::contract()), input, fixture.path("out")).await;
    assert!(matches!(result, Err(BatchError::BrokerTimeout(_))), "{result:?}");
}

#[tokio::test]
#[ignore = "needs rabbitmq-server"]
async fn job_carries_its_schema_and_instructions() {
    let (server, broker) = (MockServer::start(echo_city), Broker::start());
    let fixture = CliFixture::with_server(&server).with_env("AMQP_URL", &broker.url());
    fixture
        .write("place.json", r#"{"title": "Place", "properties": {"city": {"maxLength": 4}}}"#)
        .write("in.csv", "Body\nOslo\nBergen\n");
    assert_eq!(fixture.run("submit place.json in.csv --input-column body --instructions Extract. --out out").status, 0);
    let connection = Connection::connect(&broker.url(), Default::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    let stored = std::fs::read(get_case_path("stored/job-2.jsonl")).unwrap();
    channel
        .basic_publish("".into(), "llm-output.jobs".into(), Default::default(), &stored, Default::default())
        .await
        .unwrap();
    let _worker = fixture.spawn("worker --model openai/m --attempts 1");
    assert_eq!(fixture.run("collect out --idle 60").status, 1);
    assert_eq!(fixture.read_results("passed")[0]["value"]["city"], "Oslo");
    assert_eq!(fixture.read_results("failed")[0]["issues"][0]["code"], "length");
    wait_until(|| server.call_count() == 3);
    assert!(server.requests().iter().all(|request| request.text.contains("Extract.\\n\\nReply with JSON")));
}

#[tokio::test]
#[ignore = "needs rabbitmq-server"]
async fn job_carries_attachments_through_a_chain() {
    let (down, broker) = (MockServer::with_response(503, "", ""), Broker::start());
    let backup = MockServer::start(|_| make_reply_response(crate::support::script::VALID_REPLY));
    let fixture =
        CliFixture::with_server(&down).with_env("GROQ_BASE_URL", &backup.url).with_env("AMQP_URL", &broker.url());
    fixture
        .write("a.png", crate::attachments::PNG)
        .write("in.csv", "attachments\na.png|https://example.com/b#.png\nmissing.png\n");
    assert_eq!(fixture.run("submit weather in.csv --out out").status, 1);
    std::fs::remove_file(fixture.path("a.png")).unwrap();
    let connection = Connection::connect(&broker.url(), Default::default()).await.unwrap();
    let channel = connection.create_channel().await.unwrap();
    let stored = std::fs::read(get_case_path("stored/job-3.jsonl")).unwrap();
    channel
        .basic_publish("".into(), "llm-output.jobs".into(), Default::default(), &stored, Default::default())
        .await
        .unwrap();
    let _worker = fixture.spawn("worker --model openai/a --model groq/b --attempts 2");
    assert_eq!(fixture.run("collect out --idle 60").status, 1);
    let attempts = &fixture.read_results("passed")[0]["audit"]["attempts"];
    assert_eq!([0, 1, 2].map(|index| attempts[index]["model"].as_str().unwrap()), ["openai/a", "openai/a", "groq/b"]);
    wait_until(|| backup.call_count() == 2);
    assert!(backup.requests().iter().all(
        |request| request.text.contains(crate::attachments::PNG_BASE64) && request.text.contains("example.com/b\"")
    ));
}

//! Redaction of `sensitive` fields.

use std::collections::BTreeMap;

use llm_output::{Fault, LlmOutput};
use serde_json::{Value, json};

const SECRET: &str = "hunter2-9f8e7d";
const PIN: u64 = 90_817_263;

#[derive(Debug, LlmOutput)]
#[llm(check = check_leaking_secret)]
struct Login {
    #[llm(sensitive, length(max = 20), repair_with = |text: &str| text.strip_suffix("!!!!!!!!").map(str::to_owned))]
    password: String,
    #[llm(sensitive, range(max = 9999))]
    pin: u32,
    #[llm(sensitive)]
    vault: BTreeMap<String, Vec<u8>>,
    #[llm(enum("user", "admin"))]
    role: String,
    #[llm(range(max = 150))]
    age: u8,
}

fn check_leaking_secret(login: &Login) -> Result<(), Fault> {
    if login.role == "admin" { Err(Fault::retry(format!("{} is weak", login.password))) } else { Ok(()) }
}

#[derive(Debug, LlmOutput)]
struct Account {
    logins: Vec<Login>,
}

fn render_all_outputs(reply: &str) -> String {
    let render = |contract: llm_output::Contract<'_, Account>| match contract.parse(reply) {
        Ok(accepted) => format!("{accepted:?} {}", json!(accepted.repairs)),
        Err(rejection) => format!(
            "{rejection} {rejection:?} {} {} {:?} {}",
            rejection.feedback(),
            rejection.feedback().to_json(),
            rejection.repairs(),
            json!(rejection.issues())
        ),
    };
    render(Account::contract()) + &render(Account::contract().lenient())
}

#[test]
fn redacts_secret_at_any_position() {
    let valid = json!({"logins": [{"password": SECRET, "pin": 1, "vault": {"k": [1]}, "role": "user", "age": 30}]});
    let secret_values = [
        json!(SECRET),
        json!(PIN),
        json!([SECRET]),
        json!({SECRET: SECRET}),
        json!(format!("{SECRET}!!!!!!!!")),
        json!(json!({"password": SECRET}).to_string()),
    ];
    let mut replies = Vec::new();
    for pointer in [
        "",
        "/logins",
        "/logins/0",
        "/logins/0/password",
        "/logins/0/pin",
        "/logins/0/vault",
        "/logins/0/vault/k",
        "/logins/0/vault/k/0",
        "/logins/0/role",
    ] {
        for secret_value in &secret_values {
            let mut reply = valid.clone();
            *reply.pointer_mut(pointer).unwrap() = secret_value.clone();
            replies.push(reply.to_string());
        }
    }
    let text = valid.to_string();
    for (from, to) in [
        ("password", "pasword"),
        ("password", "Password"),
        ("password", SECRET),
        ("user", "admin"),
        ("\"", "'"),
        ("\"", ""),
        ("30", &json!(SECRET).to_string()),
    ] {
        replies.push(text.replace(from, to));
    }
    replies.extend([
        format!("It is {SECRET}:\n{text}"),
        format!("{text} // {SECRET}"),
        text.replace(",", &format!(",/*{SECRET}*/")),
        text.replace(":1,", &format!(":\"{PIN}\",")),
    ]);
    replies.extend((1..text.len()).map(|end| text[..end].to_owned()));
    for reply in replies {
        let output = render_all_outputs(&reply);
        assert!(!output.contains(&SECRET[..7]) && !output.contains(&PIN.to_string()), "{reply}\n{output}");
    }
}

#[test]
fn redacted_feedback_keeps_paths_and_rules() {
    let output = render_all_outputs(
        &json!({"logins": [{"pasword": SECRET, "pin": 1, "vault": {}, "role": "user", "age": 200}]}).to_string(),
    );
    assert!(
        output.contains("logins[0].pasword: unknown key") && output.contains("age: expected at most 150"),
        "{output}"
    );
}

#[test]
fn omits_values_of_unknown_fields() {
    let reply = format!(r#"{{"city": "Oslo", "unit": "celsius", token: '{SECRET}', "more": {{'{SECRET}': 1}}}}"#);
    let rejection = llm_output_examples::Weather::contract().lenient().parse(&reply).unwrap_err();
    assert!(!format!("{rejection:?}{:?}", rejection.repairs()).contains(SECRET));
}

#[test]
fn prompt_and_feedback_omit_sensitive_context() {
    #[derive(Debug, LlmOutput)]
    #[llm(context = String)]
    struct Confirm {
        #[llm(sensitive, equals = *ctx)]
        code: String,
    }
    let secret = SECRET.to_owned();
    let contract = Confirm::contract().context(&secret);
    let rejections = [json!({"code": "x"}), json!({}), json!({"code": 1})]
        .map(|reply: Value| contract.parse(&reply.to_string()).unwrap_err());
    assert!(!format!("{}{}{rejections:?}{contract:?}", contract.prompt(), contract.schema_text()).contains(SECRET));
}

#[test]
fn audit_record_omits_reply_keys() {
    #[derive(LlmOutput)]
    struct Stock {
        #[llm(check = |counts: &BTreeMap<String, u8>| counts.keys().next().map(|key| Fault::retry("no").at(key)))]
        counts: BTreeMap<String, u8>,
    }
    let replies = [r#"{"counts": {}, "KEY": 1}"#, r#"{"counts": {"KEY": -1}}"#, r#"{"counts": {"KEY": "1"}}"#];
    let mut model = |call: &llm_output::Call| replies[call.attempt as usize - 1];
    let audit = llm_output::Guard::new().ask(&Stock::contract().lenient(), "?").run(&mut model).audit;
    let paths: Vec<_> = audit.attempts.iter().map(|attempt| attempt.faults[0].path.as_str()).collect();
    assert_eq!(paths, ["[*]", "counts[*]", "counts[*]"]);
    assert!(!json!(audit).to_string().contains("KEY"));
}

#[test]
fn check_message_masks_every_spelling_of_a_secret() {
    fn report_value<T: std::fmt::Display + std::fmt::Debug>(value: &T) -> Result<(), llm_output::Fault> {
        Err(llm_output::Fault::retry(format!("{value} or {value:?} is refused")))
    }
    #[derive(Debug, LlmOutput)]
    struct Employee {
        #[llm(sensitive, check = report_value)]
        salary: f64,
        #[llm(sensitive, check = report_value)]
        password: String,
    }
    let rejection = Employee::parse(r#"{"salary": 90817263, "password": "hunter2's\"x"}"#).unwrap_err();
    let feedback = rejection.feedback().to_string();
    assert!(rejection.issues().len() == 2 && !feedback.contains("908") && !feedback.contains("hunter"), "{feedback}");
}

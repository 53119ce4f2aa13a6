//! Injects a secret at every position of generated replies, as every JSON type, and searches all outputs for it.

use std::fmt::Write;

use llm_output::batch::{Batch, Report};
use llm_output::{Call, Fault, LlmOutput};
use serde_json::{Value, json};

use crate::support::for_every_shape;
use crate::support::generate::Generator;
use crate::support::process::CliFixture;
use crate::support::property::check_choices;
use crate::support::script::make_guard;

/// A secret that looks like a field name, and one that is a number.
const SECRET_WORD: &str = "correcthorse";
const SECRET_PIN: u64 = 90_817_263;

#[derive(LlmOutput)]
#[llm(check = check_leaking_values)]
struct Sensitive<T: LlmOutput> {
    #[llm(sensitive)]
    token: Option<String>,
    #[llm(warn(range(max = 9)), repair_with = |text: &str| text.strip_suffix('!')?.parse::<u64>().ok())]
    count: u64,
    payload: T,
}

/// Returns faults whose message and path contain each secret found in `value`.
fn check_leaking_values<T: LlmOutput>(value: &Sensitive<T>) -> Vec<Fault> {
    let (json, pin) = (value.to_json().unwrap_or_default(), SECRET_PIN.to_string());
    let secrets = [format!("\"{SECRET_WORD}\""), format!("\"{pin}\""), format!(":{pin},")];
    let found =
        secrets.iter().filter(|secret| json.contains(*secret)).map(|secret| secret.trim_matches(['"', ':', ',']));
    found
        .flat_map(|secret| {
            [format!("payload.{secret}"), format!("payload[{secret}]")].map(|path| Fault::retry(secret).at(path))
        })
        .collect()
}

/// Returns copies of `value` with one value or key replaced by a secret, or with one secret added.
fn inject_secret(value: &Value) -> Vec<Value> {
    let mut variants = vec![
        json!(SECRET_WORD),
        json!(SECRET_PIN),
        json!(-(SECRET_PIN as f64) - 0.5),
        json!(SECRET_PIN.to_string()),
        json!(format!("{SECRET_PIN}!")),
        json!([SECRET_WORD, SECRET_PIN]),
        json!([SECRET_PIN]),
        json!({SECRET_WORD: SECRET_PIN}),
        json!(json!({SECRET_WORD: SECRET_WORD}).to_string()),
    ];
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                variants.extend(
                    inject_secret(item)
                        .into_iter()
                        .map(|item| json!([&items[..index], &[item], &items[index + 1..]].concat())),
                );
            }
        }
        Value::Object(members) => {
            let replace_member = |old_key: &str, new_key: &str, member: Value| {
                let mut members = members.clone();
                members.remove(old_key);
                members.insert(new_key.to_owned(), member);
                Value::Object(members)
            };
            for secret in [SECRET_WORD.to_owned(), SECRET_PIN.to_string()] {
                variants.extend([json!(null), json!("1"), json!({})].map(|member| replace_member("", &secret, member)));
                variants.extend(members.iter().map(|(key, member)| replace_member(key, &secret, member.clone())));
            }
            for (key, member) in members {
                variants.extend(inject_secret(member).into_iter().map(|member| replace_member(key, key, member)));
            }
        }
        _ => {}
    }
    variants
}

fn assert_no_secret(output: &str, reply: &str) {
    assert!(!output.contains(SECRET_WORD) && !output.contains(&SECRET_PIN.to_string()), "{reply}\n{output}");
}

fn assert_no_leak<T: LlmOutput<Context = llm_output::Ready> + Send>(reply_count: &mut usize) {
    let schema = Sensitive::<T>::output_schema().to_value();
    let mut generator = Generator::new(&schema);
    let mut replies = Vec::new();
    check_choices(3, |choices| {
        replies.extend(inject_secret(&generator.generate(choices)).iter().map(Value::to_string))
    });
    replies.extend(replies.iter().step_by(5).map(|reply| reply.replace('"', "")).collect::<Vec<_>>());
    *reply_count += replies.len();
    let lenient = Sensitive::<T>::contract().lenient();
    for (reply, contract) in replies.iter().flat_map(|reply| [(reply, Sensitive::contract()), (reply, lenient.clone())])
    {
        let mut output = String::new();
        let mut model = |call: &Call| {
            output.push_str(&call.text());
            reply.clone()
        };
        let outcome = make_guard().0.resend_reply(true).patch_retries(true).ask(&contract, "?").run(&mut model);
        write!(output, "{outcome:?} {}", json!(outcome.audit)).unwrap();
        if let Err(rejection) = contract.parse(reply) {
            let records = json!([rejection.issues(), rejection.warnings(), rejection.repairs()]);
            write!(output, "{rejection} {rejection:?} {} {records}", rejection.feedback().to_json()).unwrap();
        }
        assert_no_secret(&output, reply);
    }

    let fixture = CliFixture::new();
    let rows = replies.iter().flat_map(|reply| [json!({"text": reply}), json!({"input": reply})]);
    fixture.write("in.jsonl", rows.map(|row| format!("{row}\n")).collect::<String>());
    let echo_input = |call: Call| async move { call.messages[1].content.lines().next().unwrap().to_owned() };
    assert!(
        Batch::new(lenient).model(echo_input).run(fixture.path("in.jsonl"), fixture.path("out")).unwrap().failed > 0
    );
    let report = Report::read(fixture.path("out")).unwrap();
    assert_no_secret(&format!("{report} {}", report.to_json()), "report");
    for mut record in [fixture.read_results("failed"), fixture.read_results("passed")].concat() {
        record["value"].take();
        assert_no_secret(&record.to_string(), T::NAME);
    }
}

#[test]
fn injected_secret_never_leaks() {
    let mut reply_count = 0;
    for_every_shape!(assert_no_leak(&mut reply_count));
    assert!(reply_count > 5000, "{reply_count}");
}

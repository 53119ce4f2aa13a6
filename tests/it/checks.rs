//! User-defined check functions.

use llm_output::{Category, Fault, LlmOutput};

use crate::support::format_issues;

#[derive(Debug, LlmOutput)]
#[llm(check = check_total)]
struct Order {
    #[llm(length(min = 1), check = check_customer)]
    customer: String,
    #[llm(length(min = 1), check = check_first_amount)]
    amounts: Vec<u32>,
    total: u32,
}

fn check_customer(name: &str) -> Result<(), Fault> {
    match name {
        "root" => Err(Fault::stop("not allowed")),
        _ if name == name.to_uppercase() => Err(Fault::retry("not in capitals")),
        _ => Ok(()),
    }
}

fn check_first_amount(amounts: &[u32]) -> Vec<Fault> {
    // Indexing is safe: a check runs only after the field's rules pass.
    (amounts[0] > 100).then(|| Fault::retry("start smaller").at("[0]")).into_iter().collect()
}

fn check_total(order: &Order) -> Result<(), Fault> {
    let sum: u32 = order.amounts.iter().sum();
    if sum == order.total { Ok(()) } else { Err(Fault::retry(format!("must be {sum}")).at("total")) }
}

#[test]
fn field_check_runs_only_on_valid_field() {
    let rejection = Order::parse(r#"{"customer": "ADA", "amounts": [], "total": 1}"#).unwrap_err();
    assert_eq!(format_issues(&rejection), ["amounts length", "customer check"]);
    assert_eq!(
        format_issues(&Order::parse(r#"{"customer": "Ada", "amounts": [500], "total": 1}"#).unwrap_err()),
        ["amounts[0] check"]
    );
}

#[test]
fn nested_check_reports_full_path() {
    let rejection = Vec::<Order>::parse(r#"[{"customer": "Ada", "amounts": [1, 2], "total": 4}]"#).unwrap_err();
    assert_eq!(rejection.to_string(), "RULE_VIOLATION: [0].total: must be 3");
    assert!(!rejection.is_final());
}

#[test]
fn check_rules_reports_stop_fault() {
    let rejection = Order { customer: "root".into(), amounts: vec![1], total: 1 }.check_rules().unwrap_err();
    assert!(rejection.is_final() && rejection.category() == Category::RuleViolation);
}

#[test]
fn lenient_hint_respects_checks() {
    let get_rejection = |total: u32| {
        Order::parse(&format!(r#"{{"customer": "Ada", "amounts": ["1"], "total": {total}}}"#)).unwrap_err()
    };
    assert!(
        get_rejection(1).to_string().contains("lenient")
            && !get_rejection(1).feedback().to_string().contains("lenient")
    );
    assert!(!get_rejection(2).lenient_would_accept());
}

#[test]
fn check_runs_at_most_once_per_reply() {
    thread_local!(static CHECK_COUNT: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    fn count_check(_: &String) -> Result<(), Fault> {
        CHECK_COUNT.set(CHECK_COUNT.get() + 1);
        Ok(())
    }
    #[derive(Debug, LlmOutput)]
    struct Guest {
        #[llm(check = count_check)]
        name: String,
        age: u8,
    }
    for reply in [r#"{"name": "Li", "age": "3"}"#, r#"{name: "Li", "age": 3}"#, "Here:\n{\"name\": \"Li\", \"age\": 3}"]
    {
        assert!(Guest::parse(reply).unwrap_err().lenient_would_accept(), "{reply}");
        assert_eq!(CHECK_COUNT.take(), 1, "{reply}");
    }
    assert!(
        Guest::contract().lenient().parse("{\"name\": \"Li\", \"age\": 3}\n{\"age\": 3, \"name\": \"Li\"}").is_ok()
    );
    assert_eq!(CHECK_COUNT.take(), 1);
    // The hint costs nothing until it is read.
    assert!(Guest::parse(r#"{name: "Li", "age": 3}"#).is_err());
    assert_eq!(CHECK_COUNT.take(), 0);
}

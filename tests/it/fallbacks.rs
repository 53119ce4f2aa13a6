//! Default, last-good and hand-off fallbacks.

use llm_output::{Contract, Fallback, FallbackSource, Fault, Guard, LlmOutput, Request, Verdict};
use llm_output_examples::{Unit, Weather};

use crate::support::script::*;

#[test]
fn default_is_marked_as_fallback_and_validated() {
    let run_request = |city: &str| {
        let fallback = Fallback::default_value(Weather { city: city.into(), unit: Unit::Celsius });
        make_guard()
            .0
            .ask(&Weather::contract(), "?")
            .fallback(fallback)
            .run(&mut make_model([make_reply(INVALID_UNIT_REPLY)]))
    };
    assert!(
        matches!(run_request("Home").verdict, Verdict::Fallback { value, source: FallbackSource::Default, .. } if value.city == "Home")
    );
    assert!(run_request("Home").into_result().is_err());
    assert!(matches!(run_request(" ").verdict, Verdict::Failed(_)));
    assert_eq!(run_request(" ").audit.fallback.as_deref(), Some("refused"));
}

fn run_with_last_good(guard: &Guard, request: impl Into<Request>, reply: &str, is_allowed: bool) -> Option<String> {
    let check = move |_: &Weather| async move { (!is_allowed).then(|| Fault::stop("not yours")) };
    match guard
        .ask(&Weather::contract(), request)
        .fallback(Fallback::last_good())
        .check(check)
        .run(&mut make_model([make_reply(reply)]))
        .verdict
    {
        Verdict::Fallback { value, source: FallbackSource::LastGood, .. } => Some(value.city),
        _ => None,
    }
}

#[test]
fn last_good_is_keyed_by_request_and_checked() {
    let guard = make_guard().0.last_good_capacity(2);
    run_with_last_good(&guard, "mine", VALID_REPLY, true);
    assert_eq!(
        run_with_last_good(&guard, Request::new("mine").id("later"), INVALID_UNIT_REPLY, true).as_deref(),
        Some("Oslo")
    );
    assert_eq!(run_with_last_good(&guard, "mine", INVALID_UNIT_REPLY, false), None);
    assert_eq!(run_with_last_good(&guard, "other request", INVALID_UNIT_REPLY, true), None);
    assert_eq!(run_with_last_good(&guard, Request::new("mine").scope("another user"), INVALID_UNIT_REPLY, true), None);
    ["second", "third"].into_iter().for_each(|request| drop(run_with_last_good(&guard, request, VALID_REPLY, true)));
    assert_eq!(
        run_with_last_good(&guard, "mine", INVALID_UNIT_REPLY, true),
        None,
        "the entry must be evicted at capacity 2"
    );
}

#[test]
fn last_good_is_keyed_by_context() {
    #[derive(LlmOutput)]
    #[llm(context = String)]
    struct Location {
        #[llm(quoted_from = ctx)]
        city: String,
    }
    let guard = make_guard().0;
    let run_request = |text: &str, reply| {
        guard
            .ask(&Location::contract().context(&text.to_owned()), "?")
            .fallback(Fallback::last_good())
            .run(&mut make_model([make_reply(reply)]))
            .verdict
    };
    assert!(matches!(run_request("in Oslo", r#"{"city": "Oslo"}"#), Verdict::Accepted(_)));
    assert!(matches!(run_request("in Oslo", "{}"), Verdict::Fallback { .. }));
    assert!(matches!(run_request("in Rome", "{}"), Verdict::Failed(_)));
}

#[test]
fn hand_off_receives_request_and_last_reply() {
    let mut cases = Vec::new();
    let verdict = make_guard()
        .0
        .ask(&Weather::contract(), "Oslo?")
        .fallback(Fallback::hand_off(|case| cases.push(case)))
        .run(&mut make_model([make_reply(INVALID_UNIT_REPLY)]))
        .verdict;
    assert!(matches!(verdict, Verdict::HandedOff(_)));
    assert_eq!(
        (cases[0].request.messages()[0].content.as_str(), cases[0].failure.last_reply()),
        ("Oslo?", Some(INVALID_UNIT_REPLY))
    );
}

#[test]
fn last_good_requires_scope_or_equal_context() {
    #[derive(Hash)]
    struct HashableUser(u32);
    struct OpaqueUser(u32);

    #[derive(LlmOutput)]
    #[llm(context = HashableUser)]
    struct Balance(u32);

    #[derive(LlmOutput)]
    #[llm(context = OpaqueUser, check = |_: &Debt, user: &OpaqueUser| (user.0 == 0).then(|| Fault::stop("no user")))]
    struct Debt(u32);

    fn has_fallback<T: LlmOutput>(guard: &Guard, contract: &Contract<'_, T>, scope: &str, reply: &str) -> bool {
        let ask = guard.ask(contract, Request::new("mine?").scope(scope)).fallback(Fallback::last_good());
        matches!(ask.run(&mut make_model([make_reply(reply)])).verdict, Verdict::Fallback { .. })
    }
    let guard = make_guard().0;
    let ask_hashable =
        |id, reply| has_fallback(&guard, &Vec::<Balance>::contract().context(&HashableUser(id)), "", reply);
    assert_eq!([ask_hashable(1, "[7]"), ask_hashable(2, "?"), ask_hashable(1, "?")], [false, false, true]);
    let ask_opaque = |id, scope, reply| has_fallback(&guard, &Debt::contract().context(&OpaqueUser(id)), scope, reply);
    assert_eq!([ask_opaque(1, "", "7"), ask_opaque(2, "", "?")], [false, false]);
    assert_eq!([ask_opaque(1, "a", "7"), ask_opaque(2, "b", "?"), ask_opaque(1, "a", "?")], [false, false, true]);
}

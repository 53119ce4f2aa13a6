//! Item and partial events of a `ReplyStream`.

use llm_output::{Contract, Dialect, Event, Fault, Finish, LlmOutput, Maybe, ReplyStream};
use llm_output_examples::{Digest, Item, Priority};

use crate::support::events::format_event;

/// Pushes each character of `reply`, and returns each event after the number of bytes that had arrived.
fn list_events_with_offsets<T: LlmOutput>(mut stream: ReplyStream<'_, T>, reply: &str) -> Vec<(usize, String)> {
    let mut events = Vec::new();
    for (offset, c) in reply.char_indices() {
        drop(stream.push(c.to_string()));
        events.extend(stream.events().map(|event| (offset + c.len_utf8(), format_event(&event))));
    }
    events.extend(stream.finish_events(&Finish::Stop).map(|event| (usize::MAX, format_event(&event))));
    events
}

fn list_events<T: LlmOutput>(stream: ReplyStream<'_, T>, reply: &str) -> Vec<String> {
    list_events_with_offsets(stream, reply).into_iter().map(|(_, event)| event).collect()
}

#[test]
fn emits_each_valid_item_when_it_closes() {
    let items = [r#"{"title": "a } ] \" {", "priority": "low"}"#, r#"{"title": "", "priority": "low"}"#];
    let reply = format!(r#"{{"items": [{}, {}, {{"priority": "high", "title": "潮"}} ], "#, items[0], items[1]);
    assert_eq!(
        list_events_with_offsets(Digest::contract().stream().with_item_events(), &reply),
        [
            (11 + items[0].len(), r#"items[0] {"title":"a } ] \" {","priority":"low"}"#.into()),
            (reply.len() - 4, r#"items[2] {"title":"潮","priority":"high"}"#.into()),
            (usize::MAX, "done".into()),
        ]
    );
    // A number may continue until its terminator.
    let events = list_events_with_offsets(Vec::<u8>::contract().stream().with_item_events(), "[12,300,4]");
    assert_eq!(events[..2], [(4, "[0] 12".into()), (10, "[2] 4".into())]);
}

#[test]
fn items_pass_list_rules_facts_and_checks() {
    #[derive(LlmOutput)]
    #[llm(check = |word: &Word| (word.0 == "bad").then(|| Fault::retry("no")))]
    struct Word(String);

    #[derive(LlmOutput)]
    struct Words {
        #[llm(unique, length(max = 5), each(quoted_from = input))]
        words: Vec<Word>,
    }
    let stream = Words::contract().input("one bad two three").stream().with_item_events();
    let events = list_events(stream, r#"{"words": ["one", "bad", "one", "four", "two", "three"]}"#);
    assert_eq!(events, [r#"words[0] "one""#, r#"words[4] "two""#, "done"]);
}

#[derive(Debug, PartialEq, LlmOutput)]
#[llm(partial)]
struct Customer {
    #[llm(check = |name: &String| (name == "nobody").then(|| Fault::retry("no")))]
    name: String,
    city: Option<String>,
}

#[derive(LlmOutput)]
#[llm(partial)]
struct Order<Extra> {
    #[llm(partial)]
    buyer: Customer,
    payer: Customer,
    #[serde(rename = "lines")]
    items: Vec<Item>,
    #[llm(partial)]
    replaced: Option<Box<Order<Extra>>>,
    extra: Option<Extra>,
}

#[test]
fn partial_value_is_typed_and_has_only_completed_fields() {
    let mut stream = Order::<u8>::contract().stream().with_events();
    let mut push = |chunk: &str| {
        stream.push(chunk).unwrap();
        let partials =
            stream.events().filter_map(|event| if let Event::Partial(last) = event { Some(last) } else { None });
        partials.last().map(|partial| partial.value())
    };
    assert!(push(r#"{"buyer": {"name": "Ad"#).is_none());
    let order: PartialOrder<u8> = push(r#"a", "city": "Os"#).unwrap();
    assert_eq!(format!("{order:?}"), r#"PartialOrder { buyer: PartialCustomer { name: "Ada", .. }, .. }"#);
    // Without `partial` on the field, a struct appears when it is complete, although `city` is optional.
    assert!(push(r#"lo"}, "payer": {"name": "Bo", "#).unwrap().payer.is_none());
    let order = push(r#""city": null}, "lines": [{"title": "a", "priority": "low"}, {"title": "b""#).unwrap();
    assert_eq!(order.payer, Some(Customer { name: "Bo".into(), city: None }));
    assert_eq!(order.items, Some(vec![Item { title: "a".into(), priority: Priority::Low }]));
    let order = push(r#", "priority": "low"}], "replaced": {"extra": 7,"#).unwrap();
    assert_eq!((order.replaced.unwrap().extra, order.extra), (Some(Some(7)), None));
}

#[test]
fn partial_values_end_at_the_first_invalid_field() {
    for (reply, expected) in [
        (r#"{"answer": {"city": "Oslo", "name": "nobody"}}"#, r#"partial {"answer":{"city":"Oslo"}}"#),
        (r#"{"answer": {"city": "Oslo"}}"#, r#"partial {"answer":{"city":"Oslo"}}"#),
        (r#"{"answer": {"name": "Ada", "city": 7}}"#, r#"partial {"answer":{"name":"Ada"}}"#),
    ] {
        assert_eq!(list_events(Maybe::<Customer>::contract().stream().with_events(), reply), [expected, "done"]);
    }
}

#[test]
fn typed_item_has_fields_that_json_skips() {
    #[derive(Debug, PartialEq, LlmOutput)]
    struct Note {
        #[serde(skip_serializing, default)]
        draft: u8,
    }
    for is_streamed in [true, false] {
        let mut stream = Vec::<Note>::contract().lenient().stream().with_item_events();
        stream.push(format!(r#"{}[{{"draft": 4}}]"#, if is_streamed { "" } else { "Here:\n" })).unwrap();
        let Some(Event::Item(item)) = stream.finish_events(&Finish::Stop).next() else { panic!("no item") };
        assert_eq!((item.json(), item.value().unwrap()), ("{}", Note { draft: 4 }));
        assert!(item.value::<String>().is_err());
    }
}

#[test]
fn sensitive_values_are_only_in_the_result() {
    #[derive(LlmOutput)]
    #[llm(sensitive)]
    struct Card {
        number: String,
    }

    #[derive(LlmOutput)]
    struct Person {
        name: String,
        #[llm(sensitive)]
        passport: Option<String>,
    }

    #[derive(LlmOutput)]
    struct Trip {
        #[llm(sensitive)]
        codes: Vec<String>,
        card: Card,
        people: Vec<Person>,
        stops: Vec<String>,
    }
    let reply = r#"{"codes": ["SECRET"], "card": {"number": "SECRET"},
        "people": [{"name": "a", "passport": "SECRET"}, {"name": "b"}], "stops": ["Oslo"]}"#;
    let schema = r#"{"type": "object", "properties": {
        "codes": {"type": "array", "x-llm": {"sensitive": true}},
        "card": {"type": "object", "properties": {"number": {"type": "string"}}, "x-llm": {"sensitive": true}},
        "people": {"items": {"properties": {"passport": {"type": "string", "x-llm": {"sensitive": true}}}}},
        "stops": {"type": "array"}}}"#;
    for events in [
        list_events(Trip::contract().stream().with_events(), reply),
        list_events(Contract::from_schema(schema).unwrap().stream().with_events(), reply),
    ] {
        assert!(!events.concat().contains("SECRET"), "{events:?}");
        assert_eq!(
            events[events.len() - 3..],
            [r#"stops[0] "Oslo""#, r#"partial {"people":[],"stops":["Oslo"]}"#, "done"]
        );
    }
}

#[test]
fn emits_nothing_from_reasoning() {
    let (draft, answer) = (r#"["draft"]"#, r#"["answer"]"#);
    for (prefix, is_streamed) in [
        (format!("<think>{draft}</think>\n```json\n"), true),
        (format!("<think>{}</draft>\n{draft}</think>", "hm ".repeat(999)), true),
        (format!("<think>[/THINK]{draft}</THINK>{draft}</think>"), true),
        (format!("[THINK]{draft}[/THINK]"), true),
        (format!("<reasoning>\n{draft}\n</reasoning>\n"), true),
        // The prompt's template opened the block.
        (format!("A first try:\n{draft}\n</think>\n"), true),
        (format!("```thinking\n{draft}\n```\n"), false),
        (format!("<|channel|>analysis<|message|>{draft}<|end|><|channel|>final<|message|>"), false),
        ("Here it is:\n".into(), false),
    ] {
        let stream = Vec::<String>::contract().lenient().stream().with_item_events();
        let events = list_events_with_offsets(stream, &format!("{prefix}{answer}"));
        let offset = if is_streamed { prefix.len() + answer.len() - 1 } else { usize::MAX };
        assert_eq!(events, [(offset, r#"[0] "answer""#.into()), (usize::MAX, "done".into())], "{prefix}");
    }
    // Nothing shows that a reply that starts with JSON is reasoning, until its closing tag.
    let stream = Vec::<String>::contract().lenient().stream().with_item_events();
    let events = list_events(stream, &format!("{draft}</think>{answer}"));
    assert_eq!(events, [r#"[0] "draft""#, "retry", r#"[0] "answer""#, "done"]);
}

#[test]
fn streams_repaired_items_wrapped_roots_and_run_time_contracts() {
    let reply = "{Items: [{title: 'a \"[', priority: LOW,}, // one\n";
    let events = list_events(Digest::contract().lenient().stream().with_item_events(), &format!("{reply}{:300}", ""));
    assert_eq!(events[0], r#"items[0] {"title":"a \"[","priority":"low"}"#);
    let stream = Vec::<u8>::contract().dialect(Dialect::OpenAi).stream().with_events();
    assert_eq!(list_events(stream, r#"{"result": [1, 2"#), ["[0] 1", "partial [1]", "done"]);
    let contract = Contract::from_schema(Digest::schema_text()).unwrap().lenient();
    let reply = r#"{"version": "1", "items": [{"title": "a", "priority": "Low"}, {"title": 1.5}, "#;
    let item = r#"{"title":"a","priority":"low"}"#;
    assert_eq!(
        list_events(contract.stream().with_events(), reply),
        [
            r#"partial {"version":1}"#.into(),
            format!("items[0] {item}"),
            format!(r#"partial {{"version":1,"items":[{item}]}}"#),
            "done".into()
        ]
    );
}

#[test]
fn partial_values_have_linear_total_size() {
    for item_count in [50_000, 200_000] {
        let (reply, mut total_bytes) = (format!("[{}1]", "1234,".repeat(item_count)), 0);
        let mut stream = Vec::<u16>::contract().stream().with_events();
        for chunk in reply.as_bytes().chunks(5) {
            stream.push(chunk).unwrap();
            let get_size = |event| if let Event::Partial(partial) = event { partial.json().len() } else { 0 };
            total_bytes += stream.events().map(get_size).sum::<usize>();
        }
        assert!((reply.len()..(1 << 20) + 17 * reply.len()).contains(&total_bytes), "{total_bytes}");
    }
}

#[test]
fn long_and_empty_strings_are_emitted_when_they_close() {
    let events = list_events_with_offsets(
        Vec::<String>::contract().stream().with_item_events(),
        &format!(r#"["{}","", "#, "a".repeat(10_000)),
    );
    assert_eq!([events[0].0, events[1].0], [10_003, 10_007]);
}

#[test]
fn lenient_items_that_hide_their_boundaries_are_all_emitted_once() {
    let stream = std::collections::BTreeSet::<String>::contract().lenient().stream().with_item_events();
    assert_eq!(list_events(stream, r#"["z", 'a"b']"#), [r#"[0] "z""#, r#"[1] "a\"b""#, "done"]);
    // One chunk, which a search for each item's boundary would read in quadratic time.
    let mut stream = Vec::<String>::contract().lenient().stream().with_item_events();
    stream.push(format!("[{}]", "'{',".repeat(100_000))).unwrap();
    assert_eq!(stream.finish_events(&Finish::Stop).count(), 100_001);
}

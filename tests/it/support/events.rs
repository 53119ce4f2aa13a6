//! Checks the events of a streamed reply against its parsed value. The fuzz targets include this file.

use std::collections::BTreeMap;
use std::fmt::Debug;

use llm_output::{Contract, Event, Finish, LlmOutput, StreamEvent, Supplied};
use serde_json::Value;

use super::json::{is_json_equal, to_json_value};

/// Formats an event as one line, without the result of `Done`.
pub fn format_event<T, R>(event: &Event<T, R>) -> String {
    match event {
        Event::Partial(partial) => format!("partial {}", partial.json()),
        Event::Item(item) => format!("{} {}", item.path(), item.json()),
        Event::Retry => "retry".into(),
        Event::Done(_) => "done".into(),
    }
}

/// Collects the items of each outermost list of `value` that has any.
fn collect_lists<'v>(value: &'v Value, lists: &mut Vec<&'v Vec<Value>>) {
    match value {
        Value::Array(items) => lists.extend((!items.is_empty()).then_some(items)),
        Value::Object(members) => members.values().for_each(|member| collect_lists(member, lists)),
        _ => {}
    }
}

/// Whether `value` has everything in `partial`. With `is_ordered`, each item must also keep its index.
fn is_extension(partial: &Value, value: &Value, is_ordered: bool) -> bool {
    match (partial, value) {
        (Value::Object(members), Value::Object(_)) => {
            members.iter().all(|(key, member)| is_extension(member, &value[key], is_ordered))
        }
        (Value::Array(items), Value::Array(all_items)) if is_ordered => all_items.starts_with(items),
        (Value::Array(items), Value::Array(all_items)) => {
            items.iter().all(|item| all_items.iter().any(|other| is_json_equal(item, other)))
        }
        _ => is_json_equal(partial, value),
    }
}

fn stream_in_chunks<T: LlmOutput>(
    contract: &Contract<'_, T, impl Supplied>,
    reply: &str,
    mut chunk_lengths: impl Iterator<Item = usize>,
) -> Vec<StreamEvent<T>> {
    let (mut stream, mut remaining, mut events) = (contract.stream().with_events(), reply.as_bytes(), Vec::new());
    while !remaining.is_empty()
        && stream.push(remaining.split_off(..chunk_lengths.next().unwrap().min(remaining.len())).unwrap()).is_ok()
    {
        events.extend(stream.events());
    }
    events.extend(stream.finish_events(&Finish::Stop));
    events
}

/// Asserts that the verdict is that of `parse`, that each partial value extends the one before, and that the items are
/// exactly those of the value. Returns the number of partial events. A set may order its items differently.
pub fn assert_events_match_parse<T: LlmOutput + PartialEq + Debug>(
    contract: &Contract<'_, T, impl Supplied>,
    reply: &str,
    chunk_lengths: impl Iterator<Item = usize>,
) -> usize {
    let mut events = stream_in_chunks(contract, reply, chunk_lengths);
    let Some(Event::Done(result)) = events.pop() else { panic!("the last event is not `Done`") };
    let parsed = contract.parse_with(reply, &Finish::Stop).ok().map(|accepted| accepted.value);
    assert_eq!(result.ok().map(|accepted| accepted.value), parsed, "{reply}");
    let (mut partials, mut lists) = (Vec::<Value>::new(), BTreeMap::<_, Vec<Value>>::new());
    for event in &events {
        match event {
            Event::Partial(partial) => {
                let value = serde_json::from_str(partial.json()).unwrap();
                assert!(partials.last().is_none_or(|previous| is_extension(previous, &value, true)), "{reply}");
                partials.push(value);
            }
            Event::Item(item) => {
                let list = lists.entry(item.list_path().to_string()).or_default();
                assert!(parsed.is_none() || item.index() == list.len(), "{reply}");
                list.push(serde_json::from_str(item.json()).unwrap());
            }
            _ => (partials, lists) = Default::default(),
        }
    }
    let Some(value) = parsed.as_ref().map(to_json_value) else { return partials.len() };
    assert!(partials.iter().all(|partial| is_extension(partial, &value, false)), "{partials:?}\n{reply}");
    let mut expected_lists = Vec::new();
    collect_lists(&value, &mut expected_lists);
    for items in lists.into_values().map(Value::from) {
        let is_same = |expected: &&Vec<Value>| {
            let expected = Value::from((*expected).clone());
            expected.as_array().map(Vec::len) == items.as_array().map(Vec::len)
                && is_extension(&expected, &items, false)
                && is_extension(&items, &expected, false)
        };
        let index = expected_lists.iter().position(is_same).unwrap_or_else(|| panic!("unexpected {items}\n{reply}"));
        expected_lists.remove(index);
    }
    assert!(expected_lists.is_empty(), "missing {expected_lists:?}\n{reply}");
    partials.len()
}

//! Prints the events of `ask --events`, one JSON line each.

use std::error::Error;

use super::console::print_stdout;
use crate::contract::LlmOutput;
use crate::diagnostics::quoting::escape_controls;
use crate::json::JsonObject;
use crate::retry::{Events, Outcome, Verdict};
use crate::stream::Event;

pub(super) fn print_events<T: LlmOutput>(events: Events<'_, T>) -> Result<Outcome<T>, Box<dyn Error>> {
    let mut last_outcome = None;
    for event in events {
        let mut line = JsonObject::default();
        match event {
            Event::Partial(partial) => line.insert_string("event", "partial").insert_json("value", partial.json()),
            Event::Item(item) => line
                .insert_string("event", "item")
                .insert_serialized("path", &item.path())
                .insert_json("value", item.json()),
            Event::Retry => line.insert_string("event", "retry"),
            Event::Done(outcome) => match &last_outcome.insert(*outcome).verdict {
                Verdict::Accepted(accepted) => line
                    .insert_string("event", "done")
                    .insert_json("ok", true)
                    .insert_json("value", accepted.value.to_json()?),
                Verdict::Fallback { failure, .. } | Verdict::HandedOff(failure) | Verdict::Failed(failure) => line
                    .insert_string("event", "done")
                    .insert_json("ok", false)
                    .insert_serialized("category", &failure.category())
                    .insert_string("error", &failure.to_string()),
            },
        };
        print_stdout(escape_controls(&line.finish()))?;
    }
    Ok(last_outcome.ok_or("the events ended without a result")?)
}

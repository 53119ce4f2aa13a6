//! Prepares the tool calls and results of a conversation for one server.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde_json::value::RawValue;

use super::options::Capabilities;
use crate::contract::sanitize_tool_name;
use crate::model::{Message, Role, ToolCall};

/// Returns the arguments of `call`, or `{}` if they are not a JSON object, which servers refuse in a conversation.
pub(super) fn get_echoed_arguments(call: &ToolCall) -> &RawValue {
    let parse_object = |text| serde_json::from_str::<&RawValue>(text).ok().filter(|json| json.get().starts_with('{'));
    parse_object(&call.arguments).or_else(|| parse_object("{}")).unwrap_or(RawValue::NULL)
}

/// Returns the parts of the turn that the server sent.
pub(super) fn iter_provider_parts(message: &Message) -> impl Iterator<Item = &RawValue> {
    message.provider_turn.iter().flat_map(|turn| &turn.parts).filter_map(|json| serde_json::from_str(json).ok())
}

/// Removes what a server other than `origin` sent, and gives its calls IDs that any server accepts.
pub(super) fn adapt_turns_to_origin<'m>(
    messages: &'m [Message],
    origin: &str,
    capabilities: Capabilities,
) -> Cow<'m, [Message]> {
    if messages.iter().all(|message| message.tool_calls.is_empty()) {
        return messages.into();
    }
    let (mut adapted, mut pending_calls) = (Vec::<Message>::new(), VecDeque::new());
    for mut message in messages.iter().cloned() {
        message.provider_turn.take_if(|turn| turn.origin != origin);
        for (index, call) in message.tool_calls.iter_mut().enumerate() {
            let original_name = call.name.clone();
            call.name = sanitize_tool_name(&original_name);
            if message.provider_turn.is_none() {
                call.id = ToolCall::make_id(adapted.len(), index);
            }
            // A turn that is echoed whole keeps the original name.
            pending_calls.push_back((
                call.id.clone(),
                if message.provider_turn.is_none() { call.name.clone() } else { original_name },
            ));
        }
        // The results follow their calls, in the same order.
        if let Some(result) = &mut message.tool_result {
            (result.call_id, result.name) = pending_calls.pop_front().unwrap_or_default();
        }
        let follows_result = adapted.last().is_some_and(|last| last.role == Role::Tool);
        if capabilities.needs_assistant_after_tool && follows_result && message.role == Role::User {
            adapted.push(Message::assistant("…"));
        }
        adapted.push(message);
    }
    adapted.into()
}

//! Maps the finish reasons of each provider to `Finish`.

use crate::parse::Finish;

impl Finish {
    /// Parses a finish reason from OpenAI, Anthropic, Gemini or a compatible server.
    pub fn from_provider(reason: &str) -> Self {
        match reason.trim().to_ascii_lowercase().as_str() {
            "" | "unknown" => Self::Unknown,
            "stop" | "tool_calls" | "function_call" | "end_turn" | "tool_use" | "completed" | "complete"
            | "tool_call" | "stop_sequence" | "eos" | "eos_token" => Self::Stop,
            "length"
            | "model_length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_context_window_exceeded"
            | "continuation" => Self::Length,
            "refused"
            | "content_filter"
            | "content_filtered"
            | "guardrail_intervened"
            | "sensitive"
            | "refusal"
            | "safety"
            | "recitation"
            | "language"
            | "blocklist"
            | "prohibited_content"
            | "spii"
            | "model_armor"
            | "escalation"
            | "pup_limited_disabled"
            | "image_safety"
            | "image_prohibited_content"
            | "image_recitation" => Self::Refused,
            "interrupted"
            | "schema_enforcement_failed"
            | "pause_turn"
            | "server_timeout"
            | "compaction"
            | "malformed_function_call"
            | "malformed_response"
            | "unexpected_tool_call"
            | "other"
            | "insufficient_system_resource"
            | "aborted"
            | "abort"
            | "repetition"
            | "error"
            | "network_error"
            | "load" => Self::Interrupted,
            _ => Self::Other(reason.chars().filter(char::is_ascii_graphic).take(64).collect()),
        }
    }
}

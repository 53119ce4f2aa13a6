//! The known providers: API, address, environment variables and capabilities.

use reqwest::Url;

use super::adapter::Adapter;
use super::anthropic::Anthropic;
use super::chat::Chat;
use super::gemini::Gemini;
use super::ollama::Ollama;
use super::options::{Caching, Capabilities, ReasoningEffort, ReasoningSwitch, ToolChoice};
use super::responses::Responses;
use crate::model::AttachmentKind::{self, Image, ImageUrl, Pdf};
use crate::schema::Dialect;

#[derive(Clone, Copy)]
pub(super) struct Preset {
    pub name: &'static str,
    pub adapter: &'static dyn Adapter,
    /// `None` if each customer has their own.
    pub base_url: Option<&'static str>,
    /// The path for a base URL that has none.
    pub default_path: &'static str,
    /// Environment variables, each list in order of precedence.
    pub key_variables: &'static [&'static str],
    pub url_variables: &'static [&'static str],
    /// An `openai/` model under one of these domains gets the capabilities of this preset.
    domains: &'static [&'static str],
    capabilities: Capabilities,
}

/// An unknown server. Its dialect cannot crash a grammar compiler, and llama.cpp takes only `required` as a tool choice.
const COMPATIBLE: Capabilities = Capabilities {
    dialect: Dialect::Local,
    has_native_schema: true,
    has_json_mode: true,
    has_strict_flag: true,
    has_stream_options: true,
    has_logprobs: true,
    uses_completion_tokens: false,
    requires_parameters: false,
    uses_document_url: false,
    needs_assistant_after_tool: false,
    key_header: None,
    attachment_kinds: &[Image, ImageUrl, Pdf],
    tool_choice: ToolChoice::Required,
    reasoning: ReasoningSwitch::Level(ReasoningEffort::Minimal, ReasoningEffort::Max),
    caching: Caching::Automatic,
};
const HOSTED: Capabilities = Capabilities { dialect: Dialect::OpenAi, tool_choice: ToolChoice::Named, ..COMPATIBLE };
/// Few models of these providers take a schema, so the default is JSON mode.
const JSON_MODE: Capabilities =
    Capabilities { has_native_schema: false, has_strict_flag: false, attachment_kinds: &[Image, ImageUrl], ..HOSTED };

const OPENAI: Preset = Preset {
    name: "openai",
    adapter: &Chat,
    base_url: Some("https://api.openai.com/v1"),
    default_path: "",
    key_variables: &["OPENAI_API_KEY"],
    url_variables: &["OPENAI_BASE_URL"],
    domains: &["openai.com"],
    capabilities: Capabilities { uses_completion_tokens: true, caching: Caching::Key, ..HOSTED },
};
const AZURE: Preset = Preset {
    name: "azure",
    base_url: None,
    default_path: "/openai/v1",
    key_variables: &["AZURE_OPENAI_API_KEY"],
    url_variables: &["AZURE_OPENAI_ENDPOINT"],
    domains: &["openai.azure.com", "services.ai.azure.com", "cognitiveservices.azure.com"],
    capabilities: Capabilities { key_header: Some("api-key"), ..OPENAI.capabilities },
    ..OPENAI
};

pub(super) static PRESETS: [Preset; 13] = [
    OPENAI,
    AZURE,
    Preset { name: "openai-responses", adapter: &Responses, ..OPENAI },
    Preset { name: "azure-responses", adapter: &Responses, ..AZURE },
    Preset {
        name: "anthropic",
        adapter: &Anthropic,
        base_url: Some("https://api.anthropic.com"),
        key_variables: &["ANTHROPIC_API_KEY"],
        url_variables: &["ANTHROPIC_BASE_URL"],
        domains: &[],
        capabilities: Capabilities {
            dialect: Dialect::Anthropic,
            has_json_mode: false,
            has_logprobs: false,
            attachment_kinds: AttachmentKind::ALL,
            ..HOSTED
        },
        ..OPENAI
    },
    Preset {
        name: "gemini",
        adapter: &Gemini,
        base_url: Some("https://generativelanguage.googleapis.com"),
        key_variables: &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        url_variables: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_BASE_URL"],
        domains: &[],
        capabilities: Capabilities {
            dialect: Dialect::Gemini,
            key_header: Some("x-goog-api-key"),
            attachment_kinds: AttachmentKind::ALL,
            ..HOSTED
        },
        ..OPENAI
    },
    Preset {
        name: "ollama",
        adapter: &Ollama,
        base_url: Some("http://127.0.0.1:11434"),
        key_variables: &["OLLAMA_API_KEY"],
        url_variables: &["OLLAMA_HOST"],
        domains: &[],
        capabilities: Capabilities { attachment_kinds: &[Image], ..COMPATIBLE },
        ..OPENAI
    },
    Preset {
        name: "openrouter",
        base_url: Some("https://openrouter.ai/api/v1"),
        key_variables: &["OPENROUTER_API_KEY"],
        url_variables: &["OPENROUTER_BASE_URL"],
        domains: &["openrouter.ai"],
        capabilities: Capabilities {
            requires_parameters: true,
            attachment_kinds: AttachmentKind::ALL,
            caching: Caching::Marker,
            ..HOSTED
        },
        ..OPENAI
    },
    Preset {
        name: "groq",
        base_url: Some("https://api.groq.com/openai/v1"),
        default_path: "/openai/v1",
        key_variables: &["GROQ_API_KEY"],
        url_variables: &["GROQ_BASE_URL"],
        domains: &["groq.com"],
        capabilities: Capabilities {
            uses_completion_tokens: true,
            has_stream_options: false,
            has_logprobs: false,
            attachment_kinds: &[Image, ImageUrl],
            reasoning: ReasoningSwitch::Level(ReasoningEffort::Low, ReasoningEffort::High),
            ..HOSTED
        },
        ..OPENAI
    },
    Preset {
        name: "deepseek",
        base_url: Some("https://api.deepseek.com"),
        key_variables: &["DEEPSEEK_API_KEY"],
        url_variables: &["DEEPSEEK_BASE_URL"],
        domains: &["deepseek.com"],
        capabilities: Capabilities {
            attachment_kinds: &[],
            tool_choice: ToolChoice::NamedWithoutThinking,
            reasoning: ReasoningSwitch::ThinkingType,
            ..JSON_MODE
        },
        ..OPENAI
    },
    Preset {
        name: "mistral",
        base_url: Some("https://api.mistral.ai/v1"),
        key_variables: &["MISTRAL_API_KEY"],
        url_variables: &["MISTRAL_BASE_URL"],
        domains: &["mistral.ai"],
        capabilities: Capabilities {
            has_stream_options: false,
            has_logprobs: false,
            uses_document_url: true,
            needs_assistant_after_tool: true,
            attachment_kinds: AttachmentKind::ALL,
            caching: Caching::Key,
            ..HOSTED
        },
        ..OPENAI
    },
    Preset {
        name: "dashscope",
        base_url: Some("https://dashscope.aliyuncs.com/compatible-mode/v1"),
        key_variables: &["DASHSCOPE_API_KEY"],
        url_variables: &["DASHSCOPE_BASE_URL"],
        domains: &["dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "dashscope-us.aliyuncs.com"],
        capabilities: Capabilities {
            reasoning: ReasoningSwitch::EnableThinking,
            caching: Caching::Marker,
            ..JSON_MODE
        },
        ..OPENAI
    },
    Preset {
        name: "zhipu",
        base_url: Some("https://open.bigmodel.cn/api/paas/v4"),
        key_variables: &["ZHIPU_API_KEY", "ZHIPUAI_API_KEY", "ZAI_API_KEY"],
        url_variables: &["ZHIPU_BASE_URL", "ZHIPUAI_BASE_URL", "ZAI_BASE_URL"],
        domains: &["bigmodel.cn", "z.ai"],
        capabilities: Capabilities {
            has_stream_options: false,
            has_logprobs: false,
            tool_choice: ToolChoice::Auto,
            reasoning: ReasoningSwitch::ThinkingType,
            ..JSON_MODE
        },
        ..OPENAI
    },
];

impl Preset {
    pub fn get_capabilities(&self, base_url: Option<&Url>) -> Capabilities {
        let host = base_url.and_then(Url::host_str).unwrap_or_default();
        let is_under =
            |domain: &&str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        let mut capabilities = self.capabilities;
        if self.name.starts_with("openai") {
            let preset = PRESETS.iter().find(|preset| preset.domains.iter().any(is_under));
            capabilities = Capabilities { key_header: None, ..preset.map_or(COMPATIBLE, |preset| preset.capabilities) };
        }
        if self.name.ends_with("-responses") {
            capabilities.attachment_kinds = AttachmentKind::ALL;
        }
        capabilities
    }
}

/// Whether the name is of a model family that reasons by default. Other reasoning models are recognized by a reply.
pub(super) fn is_reasoning_model(name: &str) -> bool {
    const PREFIXES: [&str; 3] = ["o1", "o3", "o4"];
    const FRAGMENTS: [&str; 16] = [
        "gpt-5",
        "gpt-6",
        "gpt-oss",
        "claude",
        "gemini-2.5",
        "gemini-3",
        "deepseek",
        "qwen3",
        "qwq",
        "glm-4.",
        "glm-5",
        "magistral",
        "grok",
        "kimi",
        "think",
        "reason",
    ];
    let name = name.rsplit('/').next().unwrap_or(name).to_ascii_lowercase();
    PREFIXES.iter().any(|prefix| name.starts_with(prefix)) || FRAGMENTS.iter().any(|fragment| name.contains(fragment))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compatible_model_gets_the_capabilities_of_its_host() {
        let get_capabilities = |url: &str| OPENAI.get_capabilities(Url::parse(url).ok().as_ref());
        assert!(get_capabilities("https://api.openai.com/v1").uses_completion_tokens);
        assert!(get_capabilities("https://x.services.ai.azure.com").uses_completion_tokens);
        assert!(get_capabilities("https://openrouter.ai/api/v1").requires_parameters);
        assert!(!get_capabilities("https://api.deepseek.com").has_native_schema);
        assert!(!get_capabilities("https://api.mistral.ai/v1").has_stream_options);
        assert_eq!(get_capabilities("https://notopenai.com").dialect, Dialect::Local);
    }
}

"""Validates request bodies against the types of each provider's official Python SDK.

Usage: validate_requests.py REQUESTS.jsonl, whose lines have `provider` and `body`.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import ollama._types
from anthropic.types import message_create_params as anthropic_params
from google.genai import types as gemini_types
from groq.types.chat import completion_create_params as groq_params
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mistralai.client.models import ChatCompletionRequest as MistralRequest
from openai.types.chat import completion_create_params as chat_params
from openai.types.responses import response_create_params as responses_params
from openrouter.components import ChatRequest as OpenRouterRequest
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue


class GeminiRequest(BaseModel):
    """The SDK assembles the body from these types, and has none for the whole."""

    contents: list[gemini_types.Content]
    systemInstruction: gemini_types.Content | None = None
    generationConfig: gemini_types.GenerationConfig | None = None
    tools: list[gemini_types.Tool] | None = None
    toolConfig: gemini_types.ToolConfig | None = None


CHAT = chat_params.CompletionCreateParams
REQUEST_TYPES: dict[str, Any] = {
    "openai": CHAT,
    "azure": CHAT,
    "openai-responses": responses_params.ResponseCreateParams,
    "azure-responses": responses_params.ResponseCreateParams,
    "anthropic": anthropic_params.MessageCreateParams,
    "gemini": GeminiRequest,
    "ollama": ollama._types.ChatRequest,
    "openrouter": OpenRouterRequest,
    "groq": groq_params.CompletionCreateParams,
    "mistral": MistralRequest,
    "deepseek": CHAT,
    "dashscope": CHAT,
    "zhipu": CHAT,
}

# Documented fields that the SDK's types lack. They are removed before validation.
UNTYPED_FIELDS: dict[str, set[str]] = {
    "anthropic": {"temperature"},  # Sent only with API version 2023-06-01.
    # The first two are tested against the real server. It ignores the schema keywords that its tool type lacks.
    "ollama": {"truncate", "shift", "$schema", "title", "minimum", "maximum", "minLength", "additionalProperties"},
    "deepseek": {"thinking"},
    "zhipu": {"thinking"},
    "dashscope": {"enable_thinking", "cache_control"},
}
# The mock server sends this field for every Chat provider, and a server's own fields are echoed to it.
ECHOED_FIELDS = {"reasoning_content"}


class JsonOnlyGenerator(GenerateJsonSchema):
    """Lets a type that JSON cannot express, such as a file object, match nothing."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {"not": {}}


def close_objects(schema: Any) -> Any:
    """Makes an unknown field an error in each object that lists its fields."""
    if isinstance(schema, list):
        return [close_objects(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {key: close_objects(value) for key, value in schema.items()}
    if closed.get("type") == "object" and "properties" in closed:
        closed.setdefault("additionalProperties", False)
    return closed


def remove_fields(value: Any, names: set[str]) -> Any:
    if isinstance(value, list):
        return [remove_fields(item, names) for item in value]
    if isinstance(value, dict):
        return {key: remove_fields(item, names) for key, item in value.items() if key not in names}
    return value


def build_validator(request_type: Any) -> Draft202012Validator:
    schema = TypeAdapter(request_type).json_schema(schema_generator=JsonOnlyGenerator)
    return Draft202012Validator(close_objects(schema))


def main() -> int:
    validators = {provider: build_validator(request_type) for provider, request_type in REQUEST_TYPES.items()}
    counts: Counter[str] = Counter()
    errors: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").splitlines():
        request = json.loads(line)
        provider = request["provider"]
        body = remove_fields(request["body"], ECHOED_FIELDS | UNTYPED_FIELDS.get(provider, set()))
        if error := best_match(validators[provider].iter_errors(body)):
            errors[f"{provider} {error.json_path}: {error.message[-200:]}"] += 1
        if not counts[provider] and validators[provider].is_valid({**body, "misspelt": 1}):
            errors[f"{provider}: the validator accepts an unknown field"] += 1
        counts[provider] += 1
    print(f"validated {counts.total()} requests of {len(counts)} providers")
    for message, count in errors.most_common(30):
        print(f"{count} x {message}")
    return 1 if errors or counts.keys() != REQUEST_TYPES.keys() else 0


if __name__ == "__main__":
    sys.exit(main())

"""Runs rows through instructor, with a pydantic model that is built from their JSON Schema."""

import json
import logging
from typing import Any, Literal

import instructor
from datasets import Row
from instructor.v2.core.errors import InstructorError
from openai import OpenAI
from pydantic import BaseModel, ConfigDict, Field, create_model

ATTEMPT_COUNT = 3
MAX_TOKENS = 250
TIMEOUT_SECONDS = 1800
MODES = {"json": instructor.Mode.JSON, "json-schema": instructor.Mode.JSON_SCHEMA}

logging.disable(logging.CRITICAL)


def convert_type(schema: Row) -> Any:
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if schema["type"] == "array":
        return list[convert_type(schema["items"])]  # type: ignore[misc]
    return {"string": str, "integer": int, "number": float}[schema["type"]]


def build_response_model(schema: Row) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for name, member in schema["properties"].items():
        options = {"description": member["description"], "ge": member.get("minimum"), "le": member.get("maximum")}
        if name in schema.get("required", []):
            fields[name] = (convert_type(member), Field(**options))
        else:
            fields[name] = (convert_type(member) | None, Field(None, **options))
    return create_model(schema["title"], __doc__=schema["description"], __config__=ConfigDict(extra="forbid"), **fields)


def run_row(host: str, model: str, mode: str, schema: Row, row: Row, examples: list[Row]) -> Row:
    """Returns the accepted value, or `None`, with the calls and tokens that it took."""
    result: Row = {"id": row["id"], "value": None, "calls": 0, "tokens": 0}

    def count_response(response: Any) -> None:
        result["calls"] += 1
        result["tokens"] += response.usage.total_tokens

    messages: list[Any] = []
    for example in examples:
        answer = json.dumps(example["gold"], ensure_ascii=False, separators=(",", ":"))
        messages += [{"role": "user", "content": example["input"]}, {"role": "assistant", "content": answer}]
    openai = OpenAI(base_url=f"http://{host}/v1", api_key="unused", timeout=TIMEOUT_SECONDS)
    client = instructor.from_openai(openai, mode=MODES[mode])
    client.on("completion:response", count_response)
    try:
        result["value"] = client.chat.completions.create(
            model=model,
            messages=[*messages, {"role": "user", "content": row["input"]}],
            response_model=build_response_model(schema),
            max_retries=ATTEMPT_COUNT - 1,
            max_tokens=MAX_TOKENS,
            temperature=0,
        ).model_dump()
    except InstructorError:
        if result["calls"] == 0:
            raise
    return result

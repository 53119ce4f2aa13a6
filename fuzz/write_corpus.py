"""Writes a starting corpus for each fuzz target, from the test data."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

FUZZ_DIRECTORY = Path(__file__).resolve().parent
CASES = FUZZ_DIRECTORY.parent / "tests/cases"
SCHEMA_SUITE = FUZZ_DIRECTORY.parents[1] / "shared/suites/json-schema-full/tests"
# In the order of `targets/providers.rs`.
PROVIDERS = ["openai", "openai-responses", "anthropic", "gemini", "ollama", "mistral"]
MAX_SEED_BYTES = 3000
EXTRA_REPLIES = [
    (
        '{"title": "a\\u4e2d\\n", "numbers": [1.5, -2e3, 0.12345678901234567], "counts": {"a": [1], "b": []},'
        ' "tagged": [{"t": "A"}, {"b": [1, "no"], "t": "B"}], "nested": {"numbers": [2]}}'
    ),
    '{"k": ["U", {"P": [1.5, true]}], "m": {"1": "n", "2": {"n": {"t": "A"}}}, "t": "B", "b": [3]}',
    '[1, "abc", {"n": {"t": "A"}}, 2]',
    "[0.30000000000000004, 9007199254740993, 1.7976931348623157e308, 4.9e-324]",
]


def read_rows(paths: Iterable[Path]) -> list[Any]:
    return [json.loads(line) for path in paths for line in path.read_text().split("\n") if line]


def list_replies() -> list[bytes]:
    texts = [row["text"] for row in read_rows(CASES.glob("*repl*.jsonl"))]
    return [text.encode(errors="replace") for text in texts + EXTRA_REPLIES]


def list_schemas() -> Iterator[bytes]:
    dialects = {"draft4": "draft-04", "draft7": "draft-07", "draft2020-12": None}
    for directory, dialect in dialects.items():
        for path in (SCHEMA_SUITE / directory).glob("*.json"):
            for group in json.loads(path.read_text()):
                schema = group["schema"]
                if dialect and isinstance(schema, dict):
                    schema = {"$schema": f"http://json-schema.org/{dialect}/schema#", **schema}
                yield from (f"{json.dumps(schema)}\0{json.dumps(test['data'])}".encode() for test in group["tests"])
    for row in read_rows([CASES / "hard-replies.jsonl"]):
        schema = json.loads((CASES / f"contracts/{row['contract']}.schema.json").read_text())
        yield f"{json.dumps(schema)}\0{row['text']}".encode(errors="replace")


def list_responses() -> Iterator[bytes]:
    bodies = [row["body"] for row in read_rows([*CASES.glob("wire/*.jsonl"), FUZZ_DIRECTORY / "responses.jsonl"])]
    bodies += [
        response["body"] for row in read_rows([CASES / "provider-faults.jsonl"]) for response in row["responses"]
    ]
    for body in bodies:
        for provider_index in range(len(PROVIDERS)):
            for status_index, mode in [(0, 0), (0, 1), (0, 3), (0, 4), (0, 8), (0, 9), (1, 0), (6, 0)]:
                yield bytes([provider_index, status_index, mode, 9]) + body.encode()


def main() -> None:
    replies = list_replies()
    corpora: dict[str, Iterable[bytes]] = {
        "parse": replies,
        "streams": (bytes([mode, 3, 40, 20, 0]) + reply for reply in replies for mode in range(12)),
        "schemas": list_schemas(),
        "providers": list_responses(),
    }
    for target, seeds in corpora.items():
        directory = FUZZ_DIRECTORY / "corpus" / target
        directory.mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            if len(seed) <= MAX_SEED_BYTES:
                (directory / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()

"""Prints the tool-call table of docs/evaluation.md. A model is called only if there is no recording."""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import permutations
from pathlib import Path
from typing import Any

from datasets import REPOSITORY, Dataset, Row, read_rows
from jsonschema import Draft202012Validator
from recordings import Recording
from run import format_with_interval


def matches_value(value: Any, expected: Any) -> bool:
    """In `expected`, each member of an object lists its accepted values, among which "" permits omission."""
    if isinstance(expected, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= expected.keys()
            and all(
                any(matches_value(value[key], option) for option in options) if key in value else "" in options
                for key, options in expected.items()
            )
        )
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(matches_value, value, expected))
    if isinstance(value, str) and isinstance(expected, str):
        return value.casefold().split() == expected.casefold().split()
    return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)


def matches_call(call: Row, expected: Row) -> bool:
    return call["name"] == expected["name"] and matches_value(call["arguments"], expected["arguments"])


def matches_calls(calls: list[Row], gold: list[Row]) -> bool:
    return len(calls) == len(gold) and any(all(map(matches_call, calls, order)) for order in permutations(gold))


def is_valid_call(call: Row, row: Row) -> bool:
    """Validates the arguments independently of the product."""
    schemas = [tool["parameters"] for tool in row["tools"] if tool["name"] == call["name"]]
    return any(Draft202012Validator(schema).is_valid(call["arguments"]) for schema in schemas)


def format_table_row(label: str, rows: list[Row], results: list[Row], attempt_limit: int | None) -> str:
    """Scores what the first `attempt_limit` model calls of each row led to."""
    right_rows, right_calls, run_count, invalid_count, refused_count, model_calls, token_count = [0] * 7
    for row, result in zip(rows, results, strict=True):
        attempts = result["audit"]["attempts"][:attempt_limit]
        turn_count = sum(attempt["reason"] == "tool_calls" for attempt in attempts)
        records = [record for record in result["records"] if record["turn"] <= turn_count]
        calls = [call for call in result["calls"] if any(call["key"] == entry["idempotency_key"] for entry in records)]
        refused = sum(record["status"] == "invalid" for record in records)
        # A refused call is not the right way to make no call.
        right_rows += matches_calls(calls, row["gold"]) and (bool(calls) or not refused)
        right_calls += sum(any(matches_call(call, expected) for call in calls) for expected in row["gold"])
        run_count, refused_count = run_count + len(calls), refused_count + refused
        invalid_count += sum(not is_valid_call(call, row) for call in calls)
        token_counts = [attempt["usage"]["input_tokens"] + attempt["usage"]["output_tokens"] for attempt in attempts]
        model_calls, token_count = model_calls + sum(map(bool, token_counts)), token_count + sum(token_counts)
    cells = [
        label,
        format_with_interval(right_rows, len(rows)),
        f"{right_calls} of {sum(len(row['gold']) for row in rows)}",
        *map(str, [run_count, refused_count, invalid_count, model_calls]),
        f"{token_count:,}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", choices=["dev", "test"])
    parser.add_argument("--row-count", type=int, default=40)
    parser.add_argument("--model", default="ollama/smollm2-1.7b")
    parser.add_argument("--binary", type=Path, default=REPOSITORY / "target/release/function_calls")
    parser.add_argument("--recording", type=Path, default=REPOSITORY / "eval/recordings/bfcl.jsonl.xz")
    arguments = parser.parse_args()
    rows = read_rows(Dataset("bfcl").directory / f"{arguments.split}.jsonl")[: arguments.row_count]
    with tempfile.TemporaryDirectory() as directory:
        recording = Recording(arguments.recording, Path(directory) / "calls.jsonl")
        model = [] if recording.restore_file() else [arguments.model]
        command = [arguments.binary, recording.working_copy, *model]
        output = subprocess.check_output(command, input="\n".join(map(json.dumps, rows)), text=True)
        if model:
            recording.archive_file()
    results = [json.loads(line) for line in output.splitlines()]
    if errors := {attempt["error"] for result in results for attempt in result["audit"]["attempts"]} - {None}:
        sys.exit(f"model calls failed: {errors}")
    print("| Stage | Right rows | Right calls | Calls run | Calls refused | Invalid calls run | Model calls | Tokens |")
    print("|---" * 8 + "|")
    print(format_table_row("Before feedback", rows, results, 1))
    print(format_table_row("After feedback", rows, results, None))


if __name__ == "__main__":
    main()

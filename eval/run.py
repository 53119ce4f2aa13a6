"""Prints the tables of docs/evaluation.md. A model is called only for what has no recording, and a run resumes."""

import argparse
import math
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from datasets import REPOSITORY, TEST_ROW_COUNTS, Dataset, Row, read_rows, write_rows
from instructor_peer import run_row
from product import MODEL_OPTIONS, Product, read_records
from recordings import Recording

CONFIGS = {
    "instructor-json": "instructor, JSON",
    "instructor-json-schema": "instructor, JSON schema",
    "instructor-examples": "instructor, JSON schema, the same examples",
    "defaults": "llm-output, defaults",
    "grounding": "llm-output, grounding",
    "examples": "llm-output, grounding, examples",
    "threshold": "llm-output, grounding, examples, threshold",
}
CALIBRATION_ROW_COUNTS = {"snips": 70, "crosswoz": 30, "sroie": 15}
# The lowest of these for which the calibration rows give a threshold is used.
MAX_ERROR_RATES = [0.1, 0.2, 0.3, 0.4, 0.5]
# A receipt takes about 500 tokens, and the model's context has 4,096.
EXAMPLE_OPTIONS = {"snips": ["--example-count", "16"], "crosswoz": [], "sroie": ["--example-tokens", "700"]}

Totals = Counter[str]


@dataclass(frozen=True)
class Evaluation:
    product: Product
    dataset: Dataset
    model: str
    output_directory: Path
    recording_directory: Path

    def get_directory(self, config: str, schema_name: str) -> Path:
        return self.output_directory / self.dataset.name / config / schema_name

    def get_recording(self, config: str, schema_name: str, file_name: str) -> Recording:
        archive = self.recording_directory / self.dataset.name / config / f"{schema_name}.jsonl.xz"
        return Recording(archive, self.get_directory(config, schema_name) / file_name)

    def map_test_rows(self, run_group: Callable[[str, list[Row]], Totals]) -> Totals:
        """Runs one schema at a time, so that the server can cache its prompt."""
        groups = self.dataset.group_rows("test", TEST_ROW_COUNTS[self.dataset.name])
        return sum(map(run_group, groups, groups.values()), Totals())

    def run_batch(self, config: str, schema_name: str, rows: list[Row], options: list[str]) -> Path:
        directory, schema = self.get_directory(config, schema_name), self.dataset.load_schema(schema_name)
        options = [*MODEL_OPTIONS, *options]
        if config != "defaults":
            schema["x-llm"] = {"quoted_from": "input"}
        if config not in ("defaults", "grounding"):
            pool = write_rows(directory / "pool.jsonl", self.dataset.group_rows("pool")[schema_name])
            options += ["--examples", str(pool), *EXAMPLE_OPTIONS[self.dataset.name]]
        recording = self.get_recording(
            "examples" if config.startswith("threshold") else config, schema_name, "calls.jsonl"
        )
        if recording.restore_file():
            return self.product.run_batch(directory, schema, rows, [*options, "--replay", str(recording.working_copy)])
        options += ["--model", f"ollama/{self.model}", "--record", str(recording.working_copy)]
        output_directory = self.product.run_batch(directory, schema, rows, options)
        recording.archive_file()
        return output_directory

    def evaluate_product(self, config: str, schema_name: str, rows: list[Row], options: list[str]) -> Totals:
        output_directory = self.run_batch(config, schema_name, rows, options)
        report = self.product.read_report(output_directory)
        accuracy = report["accuracy"]
        if self.dataset.name == "own":
            # The gold of these rows has only the fields with a determinate answer, and is null if no answer is right.
            records, values = read_records(output_directory), {}
            for row in rows:
                value = records[row["id"]].get("value")
                values[row["id"]] = value and {key: value.get(key) for key in row["gold"] or value}
            accuracy = self.product.score_values(output_directory.parent / "score", rows, values)
        token_count = report["usage"]["input_tokens"] + report["usage"]["output_tokens"]
        return Totals(accuracy, calls=report["calls"], tokens=token_count)

    def evaluate_instructor(self, config: str, schema_name: str, rows: list[Row]) -> Totals:
        directory, schema = self.get_directory(config, schema_name), self.dataset.load_schema(schema_name)
        examples: dict[str, list[Row]] = {row["id"]: [] for row in rows}
        if config == "instructor-examples":
            pool = {example["id"]: example for example in self.dataset.group_rows("pool")[schema_name]}
            records = read_records(self.get_directory("examples", schema_name) / "out")
            examples = {key: [pool[name] for name in record["audit"]["examples"]] for key, record in records.items()}
        mode = "json" if config == "instructor-json" else "json-schema"
        recording = self.get_recording(config, schema_name, "results.jsonl")
        recording.restore_file()
        results = read_rows(recording.working_copy) if recording.working_copy.exists() else []
        for row in rows[len(results) :]:
            results.append(run_row(os.environ["OLLAMA_HOST"], self.model, mode, schema, row, examples[row["id"]]))
            write_rows(recording.working_copy, results)
        recording.archive_file()
        accuracy = self.product.score_values(directory, rows, {result["id"]: result["value"] for result in results})
        return Totals(accuracy, **{key: sum(result[key] for result in results) for key in ("calls", "tokens")})

    def calibrate_threshold(self) -> Row | None:
        groups = self.dataset.group_rows("dev", CALIBRATION_ROW_COUNTS[self.dataset.name])
        directories = [self.run_batch("calibration", *group, ["--min-confidence", "0"]) for group in groups.items()]
        for rate in MAX_ERROR_RATES:
            if calibration := self.product.calibrate_threshold(directories, rate):
                return {**calibration, "max_error_rate": rate}
        return None

    def evaluate_threshold(self, min_confidence: float, schema_name: str, rows: list[Row]) -> Totals:
        options = ["--min-confidence", str(min_confidence)]
        return self.evaluate_product(f"threshold-{min_confidence}", schema_name, rows, options)

    def evaluate_config(self, config: str) -> str:
        """Returns the row of the table."""
        label = CONFIGS[config]
        if config.startswith("instructor"):
            totals = self.map_test_rows(lambda name, rows: self.evaluate_instructor(config, name, rows))
        elif config != "threshold":
            options = ["--min-confidence", "0"] if config == "examples" else []
            totals = self.map_test_rows(lambda name, rows: self.evaluate_product(config, name, rows, options))
        elif calibration := self.calibrate_threshold():
            label += f" {calibration['min_confidence']} for {calibration['max_error_rate']:.0%}"
            totals = self.map_test_rows(lambda *group: self.evaluate_threshold(calibration["min_confidence"], *group))
        else:
            return f"| {label} | None found |"
        return format_table_row(label, totals)


def format_with_interval(count: int, total: int) -> str:
    """Adds the 95% Wilson interval, in rows."""
    z = 1.96
    center, margin = count + z * z / 2, z * math.sqrt(count * (total - count) / total + z * z / 4)
    low, high = (abs(bound) * total / (total + z * z) for bound in (center - margin, center + margin))
    return f"{count} ({low:.0f}–{high:.0f})"


def format_table_row(label: str, totals: Totals) -> str:
    right_count, wrong_count = totals["right_fields"], totals["wrong_accepted_fields"]
    cells = [
        label,
        format_with_interval(totals["right_rows"], totals["rows"]),
        format_with_interval(totals["wrong_accepted_rows"], totals["rows"]),
        f"{right_count} of {totals['fields']}",
        str(wrong_count),
        f"{2 * right_count / (totals['fields'] + right_count + wrong_count):.2f}",
        str(totals["calls"]),
        f"{totals['tokens']:,}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=TEST_ROW_COUNTS)
    parser.add_argument("configs", nargs="+", choices=CONFIGS, help="`examples` must precede those that reuse it")
    parser.add_argument("--model", default="smollm2-1.7b", help="a model of the Ollama server at OLLAMA_HOST")
    parser.add_argument("--binary", type=Path, default=REPOSITORY / "target/release/llm-output")
    parser.add_argument("--out", type=Path, default=REPOSITORY / "target/eval")
    parser.add_argument("--recordings", type=Path, default=REPOSITORY / "eval/recordings")
    arguments = parser.parse_args()
    evaluation = Evaluation(
        Product(arguments.binary), Dataset(arguments.dataset), arguments.model, arguments.out, arguments.recordings
    )
    print(
        "| Configuration | Right rows | Wrong rows accepted | Right fields | Wrong fields accepted | Field F1 ", end=""
    )
    print("| Calls | Tokens |\n" + "|---" * 8 + "|")
    for config in arguments.configs:
        print(evaluation.evaluate_config(config), flush=True)


if __name__ == "__main__":
    main()

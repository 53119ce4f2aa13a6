"""Runs rows through the `llm-output` binary, and reads its reports."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from datasets import Row, read_rows, write_rows

MODEL_OPTIONS = ["--temperature", "0", "--max-tokens", "250", "--concurrency", "1", "--timeout", "1800"]


@dataclass(frozen=True)
class Product:
    binary: Path

    def run_command(self, *arguments: str | Path) -> str:
        """Exit code 1 only means that a row failed, or that no threshold was found."""
        result = subprocess.run([self.binary, *arguments], capture_output=True, text=True, check=False)
        if result.returncode not in (0, 1):
            raise RuntimeError(result.stderr)
        return result.stdout

    def run_batch(self, directory: Path, schema: Row, rows: list[Row], options: list[str]) -> Path:
        """Resumes the batch in `directory`, and returns its output directory."""
        schema_path = write_rows(directory / "schema.json", [schema])
        rows_path = write_rows(directory / "rows.jsonl", rows)
        self.run_command("batch", schema_path, rows_path, "--out", directory / "out", *options)
        return directory / "out"

    def score_values(self, directory: Path, rows: list[Row], values: dict[str, Row | None]) -> Row:
        """Returns the accuracy of `values`, by row ID, as stored replies. A row without a value fails."""
        replies = [{"id": row["id"], "text": json.dumps(values[row["id"]]), "gold": row["gold"] or {}} for row in rows]
        accuracy: Row = self.read_report(self.run_batch(directory, {"type": "object"}, replies, []))["accuracy"]
        return accuracy

    def read_report(self, output_directory: Path) -> Row:
        report: Row = json.loads(self.run_command("report", output_directory, "--json"))
        return report

    def calibrate_threshold(self, output_directories: list[Path], max_error_rate: float) -> Row | None:
        output = self.run_command(
            "calibrate", "--json", "--max-error-rate", str(max_error_rate), "--results", *output_directories
        )
        return json.loads(output) if output else None


def read_records(output_directory: Path) -> dict[str, Row]:
    names = ["passed.jsonl", "failed.jsonl"]
    return {record["id"]: record for name in names for record in read_rows(output_directory / name)}

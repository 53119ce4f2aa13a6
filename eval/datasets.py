"""Loads the rows and schemas of the evaluation."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

REPOSITORY = Path(__file__).resolve().parent.parent
TEST_ROW_COUNTS = {"snips": 60, "crosswoz": 30, "sroie": 15, "own": 120}


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def write_rows(path: Path, rows: list[Row]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


@dataclass(frozen=True)
class Dataset:
    name: str

    @property
    def directory(self) -> Path:
        return REPOSITORY / ("eval/own" if self.name == "own" else f"../shared/datasets/{self.name}")

    def group_rows(self, split: str, row_count: int | None = None) -> dict[str, list[Row]]:
        """Returns the first `row_count` rows of `split`, by the name of their schema."""
        groups: dict[str, list[Row]] = {}
        for row in read_rows(self.directory / f"{split}.jsonl")[:row_count]:
            groups.setdefault(row.pop("schema"), []).append(row)
        return groups

    def load_schema(self, name: str) -> Row:
        schema: Row = json.loads((self.directory / f"schemas/{name}.json").read_text(encoding="utf-8"))
        return schema

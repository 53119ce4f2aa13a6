"""The pydantic equivalent of `guard batch` on stored digests. Usage: pydantic_batch.py IN.jsonl DIR"""

import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json, to_json


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    title: str = Field(min_length=1, max_length=100)
    priority: Literal["low", "medium", "high"]


class Digest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    version: Literal[1]
    summary: str = Field(min_length=1, max_length=500)
    items: list[Item] = Field(max_length=20)
    confidence: float = Field(ge=0, le=1)


def main() -> None:
    source, directory = map(Path, sys.argv[1:])
    directory.mkdir()
    with (
        source.open("rb") as rows,
        (directory / "passed.jsonl").open("wb") as passed,
        (directory / "failed.jsonl").open("wb") as failed,
    ):
        for row_number, line in enumerate(rows, 1):
            row = from_json(line)
            try:
                value = Digest.model_validate_json(row["text"])
                passed.write(to_json({"id": row["id"], "value": value, "row": row_number}) + b"\n")
            except ValidationError as error:
                issues = error.errors(include_url=False, include_context=False)
                record = {"id": row["id"], "category": "SCHEMA_MISMATCH", "issues": issues, "raw": row["text"]}
                failed.write(to_json({**record, "input": None, "row": row_number}) + b"\n")


if __name__ == "__main__":
    main()

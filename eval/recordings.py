"""Keeps the model's replies in compressed files, from which the tables are computed again without a model."""

import lzma
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Recording:
    archive: Path
    working_copy: Path

    def restore_file(self) -> bool:
        """Writes the working copy, and returns whether there is an archive."""
        self.working_copy.parent.mkdir(parents=True, exist_ok=True)
        if self.archive.exists():
            self.working_copy.write_bytes(lzma.decompress(self.archive.read_bytes()))
        return self.archive.exists()

    def archive_file(self) -> None:
        self.archive.parent.mkdir(parents=True, exist_ok=True)
        self.archive.write_bytes(lzma.compress(self.working_copy.read_bytes()))

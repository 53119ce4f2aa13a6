"""Times a command."""

import os
import subprocess
import time
from pathlib import Path


def measure_command(
    *command: object, cwd: Path | None = None, exit_codes: tuple[int, ...] = (0, 1)
) -> tuple[float, int]:
    """Run `command` and return its wall time in seconds and its peak RSS in megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([str(argument) for argument in command], cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in exit_codes, command
    return time.perf_counter() - start, usage.ru_maxrss // 1024

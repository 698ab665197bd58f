"""Running a command and measuring it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
NATIVE = (str(ROOT / "build/shardcheck"),)
PACKAGED = (sys.executable, "-m", "shardcheck")

Word = str | int | Path


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    output: bytes

    def json(self) -> Any:
        return json.loads(self.output)


def measure(*command: Word, repeats: int = 1) -> Run:
    """The median run of a whole process. A verdict's exit status is no failure."""
    runs = sorted((_measure_once(command) for _ in range(repeats)), key=lambda run: run.seconds)
    return runs[len(runs) // 2]


def _measure_once(command: tuple[Word, ...]) -> Run:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        run = Run(seconds, usage.ru_maxrss / 1024, output.read())
        if process.returncode not in (0, 1, 3) or not run.output:
            sys.exit(f"{' '.join(words)} failed:\n{errors.read().decode(errors='replace')}")
        return run

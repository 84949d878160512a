"""Running commands, and comparing them with `rivet compare`."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


class Failed(Exception):
    """A command ended with an error."""


def run(command: Command, **environment: str) -> str:
    """Return the standard output of a command that must succeed."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          errors="replace", env=os.environ | environment, check=False)
    if done.returncode:
        raise Failed(f"{shlex.join(map(str, command))}: status {done.returncode}\n"
                     f"{done.stderr[-2000:]}")
    return done.stdout


@dataclass
class Cost:
    """The median time, and the peak memory."""

    seconds: float
    mebibytes: float


@dataclass
class Comparison:
    old: Cost
    new: Cost
    speed: list[float]  # how many times as fast the new one is; then its interval, if there is one

    def times_as_fast(self) -> str:
        return with_interval(self.speed)

    def share_of_time(self) -> str:
        """The new one's time over the old one's."""
        return with_interval([1 / speed for speed in (self.speed[0], *self.speed[:0:-1])])

    def share_of_memory(self) -> str:
        return f"{self.new.mebibytes / self.old.mebibytes:#.3g}"


def with_interval(ratios: Sequence[float]) -> str:
    middle, *ends = (f"{ratio:#.3g}" for ratio in ratios)
    return f"{middle} [{', '.join(ends)}]" if ends else middle


@dataclass
class Comparer:
    """A fixed number of rounds. A difference in output or exit status is a failure."""

    rivet: Path
    rounds: int

    def files(self, old: Path, new: Path, command: Command) -> Comparison:
        """Each file stands for {} in the command."""
        return self._compare([old, new], command)

    def folder(self, folder: Path, command: Command) -> Comparison:
        return self._compare([folder], command)

    def commands(self, old: Command, new: Command) -> Comparison:
        """Two commands that need not print the same."""
        with tempfile.TemporaryDirectory() as folder:
            scripts = Path(folder, "old"), Path(folder, "new")
            for script, command in zip(scripts, (old, new)):
                script.write_text(f"exec {shlex.join(map(str, command))} >/dev/null 2>&1\n")
            return self.files(*scripts, ["sh", "{}"])

    def _compare(self, operands: Command, command: Command) -> Comparison:
        result = json.loads(run([self.rivet, "compare", *operands, "--json", "--quiet",
                                 f"--rounds={self.rounds}", "--", *command]))
        for warning in result["warnings"]:
            if "exited with status" in warning:
                raise Failed(f"{shlex.join(map(str, command))}: {warning}")
        old, new = (Cost(side["seconds"], side["peak_bytes"] / 2**20)
                    for side in (result["original"], result["optimized"]))
        return Comparison(old, new, [result["ratio"], *result.get("interval", [])])


def print_heading(title: str, *columns: str) -> None:
    """Start a Markdown table."""
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def note(text: str) -> None:
    print(f"benchmark: {text}", file=sys.stderr, flush=True)

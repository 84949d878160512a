"""Running commands, and comparing them on a noisy machine."""

import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

Command = Sequence[str | Path]
Result = TypeVar("Result")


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
class Costs:
    """One value for each round."""

    seconds: list[float]
    mebibytes: list[float]


def take_turns(rivals: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Run each rival once a round, and start each round one place further down the list."""
    labels = list(rivals)
    results: dict[str, list[Result]] = {label: [] for label in labels}
    for number in range(rounds):
        first = number % len(labels)
        for label in labels[first:] + labels[:first]:
            results[label].append(rivals[label]())
    return results


def race(commands: Mapping[str, Command], rounds: int) -> dict[str, Costs]:
    """The time and memory of commands that take turns."""
    with tempfile.NamedTemporaryFile("r") as report:
        def cost(command: Command) -> tuple[float, float]:
            start = time.perf_counter()
            # A child of this process would inherit its peak memory.
            run(["/usr/bin/time", "-f", "%M", "-o", report.name, *command])
            return time.perf_counter() - start, int(Path(report.name).read_text()) / 1024

        costs = take_turns({label: partial(cost, command) for label, command in commands.items()},
                           rounds)
    return {label: Costs([seconds for seconds, _ in runs], [mebibytes for _, mebibytes in runs])
            for label, runs in costs.items()}


def bare_seconds(command: Command) -> float:
    """With no process or pipe in between: those would dilute a ratio of short runs."""
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], tuple(command), os.environ, file_actions=silence)
    if os.waitpid(child, 0)[1]:
        raise Failed(f"{shlex.join(map(str, command))} failed")
    return time.perf_counter() - start


def ratio(values: Sequence[float], baseline: Sequence[float]) -> str:
    """The median of the ratios within rounds, with a 90% bootstrap interval."""
    ratios = [value / base for value, base in zip(values, baseline)]
    middle = f"{statistics.median(ratios):#.3g}"
    if len(ratios) < 3:
        return middle
    generator = random.Random(0)
    medians = [statistics.median(generator.choices(ratios, k=len(ratios))) for _ in range(2000)]
    cuts = statistics.quantiles(medians, n=20)
    return f"{middle} [{cuts[0]:#.3g}, {cuts[-1]:#.3g}]"


COST_HEADINGS = ("seconds", "peer's", "ratio", "peak MiB", "peer's", "ratio")


def cost_cells(ours: Costs, peer: Costs | None) -> list[str]:
    """The cells under COST_HEADINGS."""
    def cells(values: list[float], baseline: list[float], digits: int) -> list[str]:
        own = f"{statistics.median(values):.{digits}f}"
        if not baseline:
            return [own, "-", "-"]
        return [own, f"{statistics.median(baseline):.{digits}f}", ratio(values, baseline)]

    peer = peer or Costs([], [])
    return cells(ours.seconds, peer.seconds, 3) + cells(ours.mebibytes, peer.mebibytes, 0)


def print_heading(title: str, *columns: str) -> None:
    """Start a Markdown table."""
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def note(text: str) -> None:
    print(f"benchmark: {text}", file=sys.stderr, flush=True)

"""Running commands, and comparing them on a noisy machine."""

import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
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
class Costs:
    """One value for each round."""

    seconds: list[float]
    mebibytes: list[float]


def race(commands: Mapping[str, Command], rounds: int) -> dict[str, Costs]:
    """Run each command once a round, and start each round one place further down the list."""
    labels = list(commands)
    costs = {label: Costs([], []) for label in labels}
    with tempfile.NamedTemporaryFile("r") as report:
        for number in range(rounds):
            first = number % len(labels)
            for label in labels[first:] + labels[:first]:
                start = time.perf_counter()
                # A child of this process would inherit its peak memory.
                run(["/usr/bin/time", "-f", "%M", "-o", report.name, *commands[label]])
                costs[label].seconds.append(time.perf_counter() - start)
                costs[label].mebibytes.append(int(Path(report.name).read_text()) / 1024)
    return costs


def race_briefly(commands: Mapping[str, Command], rounds: int) -> dict[str, list[float]]:
    """Seconds only, with no process or pipe in between: those would dilute a ratio."""
    labels = list(commands)
    seconds: dict[str, list[float]] = {label: [] for label in labels}
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in (0, 1)]
    for number in range(rounds):
        first = number % len(labels)
        for label in labels[first:] + labels[:first]:
            command = commands[label]
            start = time.perf_counter()
            child = os.posix_spawn(command[0], tuple(command), os.environ, file_actions=silence)
            if os.waitpid(child, 0)[1]:
                raise Failed(f"{shlex.join(map(str, command))} failed")
            seconds[label].append(time.perf_counter() - start)
    return seconds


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

#!/usr/bin/env python3
"""Generates C and C++ programs, rewrites them, and checks that each still prints what it did.

A seed decides the program, how it is built and how it is rewritten. It is either instrumented,
trained and optimised with those counts, or shuffled without any. Every result is run on an input
that takes paths which training did not.

SIGINT or --minutes ends a run early, with the counts so far.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from random import Random

sys.dont_write_bytecode = True
from cxx_source import CxxWriter  # noqa: E402
from source import Writer  # noqa: E402
from toolchain import EMULATORS, Toolchain  # noqa: E402

TOOL_TIMEOUT = 120
RUN_TIMEOUT = 10
PROGRESS_INTERVAL = 250
CXX_SHARE = 0.2  # C++ costs half as much again to build and to run
TRAINED_SHARE = 0.75
MAX_UNBUILT = 0.02  # linkers have faults too
ALL_PASSES = "bind-calls,fold-copies"
FILE_NAMES = {"nopie": "program", "pie": "program", "dso": "libgenerated.so"}


class Failure(Exception):
    """Its arguments are the details, after the kind: rivet's output is "wrong", or it "refused";
    a program is "broken" if it fails as built, and "unbuilt" if a compiler or linker fails."""


class Drivers:
    """driver.c, compiled once for each architecture and kind of output."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.Lock()

    def get(self, tools: Toolchain) -> Path:
        path = self.folder / f"driver-{tools.arch}-{tools.kind}.o"
        with self.lock:
            if not path.exists():
                subprocess.run(tools.compile_driver(path), check=True)
        return path


class Trial:
    """One seed's program, in a folder of its own. commands.sh there repeats what was done."""

    def __init__(self, seed: int, arguments: argparse.Namespace, drivers: Drivers) -> None:
        self.seed = seed
        self.rivet = str(arguments.rivet)
        self.random = Random(seed)
        language = "c++" if self.random.random() < CXX_SHARE else "c"
        self.source = (CxxWriter if language == "c++" else Writer)(self.random).program()
        self.tools = Toolchain.choose(self.random, language, self.source, arguments.stripped)
        self.address_options = ["--keep-addresses"] if self.random.randrange(6) == 5 else []
        if arguments.move_addresses:
            self.address_options = ["--move-addresses"]
        self.driver = drivers.get(self.tools)
        self.folder = drivers.folder / str(seed)
        self.file_name = FILE_NAMES[self.tools.kind]
        self.commands: list[str] = []
        self.expected: list[str] = []
        self.has_moved_code = False

    def last_step(self) -> str:
        return self.commands[-1].replace(self.rivet, "rivet")

    def execute(self, command: list[str], failure: str, timeout: int = TOOL_TIMEOUT) -> str:
        self.commands.append(shlex.join(command))
        try:
            finished = subprocess.run(
                command,
                cwd=self.folder,
                capture_output=True,
                errors="replace",
                timeout=timeout,
                start_new_session=True,  # or Ctrl-C would make it fail
            )
        except subprocess.TimeoutExpired:
            raise Failure(failure, f"no end to {self.last_step()}") from None
        if finished.returncode:
            said = " ".join(finished.stderr.split("rivet: error:")[-1].split())[:300]
            raise Failure(failure, f"status {finished.returncode} from {self.last_step()}: {said}")
        return finished.stdout

    def output_of(self, version: str, arguments: list[str], failure: str) -> list[str]:
        command = [*EMULATORS[self.tools.arch], f"{version}/program", *arguments]
        if self.tools.kind == "dso":
            emulator = EMULATORS[self.tools.arch]
            command = ["env", f"LD_LIBRARY_PATH={version}", *emulator, "./host", *arguments]
        return self.execute(command, failure, RUN_TIMEOUT).split()

    def path_for(self, version: str) -> str:
        (self.folder / version).mkdir()
        return f"{version}/{self.file_name}"

    def compile(self, tools: Toolchain) -> None:
        command = tools.compile("program.c", "program.o")
        try:
            self.execute(command, "unbuilt")
        except Failure as failure:
            # GCC may put one of two labels in the cold part, although their distance is needed.
            if "can't resolve" not in str(failure):
                raise
            self.execute([*command, "-fno-reorder-blocks-and-partition"], "unbuilt")

    def build(self, tools: Toolchain, version: str) -> list[str]:
        """Returns what the program prints."""
        path = self.path_for(version)
        self.compile(tools)
        if tools.kind == "dso":
            self.execute(tools.link(["program.o"], path), "unbuilt")
            self.execute(tools.link_host(self.driver, path, "host"), "unbuilt")
        else:
            objects = ["program.o", str(self.driver)][:: 1 if self.seed % 2 else -1]
            self.execute(tools.link(objects, path), "unbuilt")
        if tools.symbols == "globals":
            self.execute(tools.discard_locals(path), "unbuilt")
        return self.output_of(version, ["all"], "broken")

    def compare(self, version: str, arguments: list[str], failure: str = "wrong") -> None:
        printed = self.output_of(version, arguments, failure)
        if printed != self.expected[: 1 + len(arguments)]:
            raise Failure(failure, f"{version} prints {printed}, not {self.expected}")

    def rewrite(self, version: str, command: str, options: list[str]) -> None:
        files = [f"original/{self.file_name}", "-o", self.path_for(version)]
        if command == "optimize":
            options = [*options, *self.address_options]
        result = self.execute([self.rivet, command, *files, "-j1", "--json", *options], "refused")
        for warning in json.loads(result)["warnings"]:
            if "rejected a draft" in warning:
                raise Failure("refused", f"{self.last_step()}: {warning}")
        moved = "functions" if command == "instrument" else "copied_functions"
        self.has_moved_code = json.loads(result)[moved] > 0

    def profiled_options(self) -> list[str]:
        return self.random.choice(
            [
                [],
                ["--passes", ALL_PASSES],
                ["--passes", ALL_PASSES, "--split", "random", "--seed", str(self.seed)],
                ["--split", "none"],
            ]
        )

    def shuffled_options(self) -> list[str]:
        order = self.random.choice(["random", "reverse", "original"])
        split = self.random.choice(["all", "random", "random", "none"])
        orders = ["--block-order", order, "--function-order", "random"]
        return ["--without-profile", *orders, "--split", split, "--seed", str(self.seed)]

    def check_trained(self) -> None:
        try:
            self.rewrite("instrumented", "instrument", ["--profile-path", "counts"])
        except Failure as failure:
            if "has no function that can be counted" not in str(failure):
                raise
            return self.check_shuffled()
        self.compare("instrumented", [])
        if not (self.folder / "counts").exists():  # all that ran is pinned
            return
        self.rewrite("profiled", "optimize", ["--verify", "-p", "counts", *self.profiled_options()])
        self.compare("profiled", ["all"])
        self.compare("instrumented", ["all"])

    def check_shuffled(self) -> None:
        self.rewrite("shuffled", "optimize", ["--verify", *self.shuffled_options()])
        self.compare("shuffled", ["all"])

    def check_generator(self) -> None:
        """A build that traps on undefined behaviour must print the same."""
        flags = ["-O0", "-fsanitize=undefined,bounds-strict", "-fsanitize-undefined-trap-on-error"]
        plain = replace(self.tools, compiler="gcc", linker="bfd", symbols="symbols")
        tools = replace(plain, flags=[*flags, "-fno-sanitize=vptr"], link_flags=[])
        if self.build(tools, "sanitized") != self.expected:
            raise Failure("broken", "its output depends on how it is built")

    def run(self, arguments: argparse.Namespace) -> Failure | None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        (self.folder / "program.c").write_text(self.source)
        failure = None
        try:
            self.expected = self.build(self.tools, "original")
            if arguments.check_generator:
                self.check_generator()
            elif self.random.random() < TRAINED_SHARE:
                self.check_trained()
            else:
                self.check_shuffled()
        except Failure as caught:
            failure = caught
        (self.folder / "commands.sh").write_text("\n".join(self.commands) + "\n")
        if failure and arguments.failures:
            shutil.copytree(self.folder, arguments.failures / str(self.seed), dirs_exist_ok=True)
        if not arguments.keep:
            shutil.rmtree(self.folder)
        return failure


class Tally:
    """The outcomes so far, which it prints as they come."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.lock = threading.Lock()
        self.outcomes = Counter({"right": 0, "wrong": 0, "refused": 0, "broken": 0, "unbuilt": 0})
        self.traits = Counter({"unchanged": 0, "stripped": 0, "strip-x": 0, "c++": 0})

    def add(self, trial: Trial, failure: Failure | None) -> None:
        with self.lock:
            self.outcomes[failure.args[0] if failure else "right"] += 1
            was_rewritten = not failure and not self.arguments.check_generator
            self.traits["unchanged"] += was_rewritten and not trial.has_moved_code
            self.traits["stripped"] += trial.tools.symbols == "stripped"
            self.traits["strip-x"] += trial.tools.symbols == "globals"
            self.traits["c++"] += trial.tools.language == "c++"
            if failure:
                print(f"{failure.args[0]}: seed {trial.seed} ({trial.tools}): {failure.args[1]}")
                print(f"  {command_to_repeat(trial.seed, self.arguments)}", flush=True)
            if self.outcomes.total() % PROGRESS_INTERVAL == 0:
                self.print()

    def print(self) -> None:
        counts = [*self.outcomes.items(), *self.traits.items()]
        words = " ".join(f"{name}={count}" for name, count in counts)
        print(f"programs={self.outcomes.total()} {words}", flush=True)

    def is_good(self) -> bool:
        right, unbuilt = self.outcomes["right"], self.outcomes["unbuilt"]
        if right == 0 or right + unbuilt < self.outcomes.total():
            return False
        if 2 * self.traits["unchanged"] > right:
            return False  # a rivet that changed nothing would get every program right
        return unbuilt <= MAX_UNBUILT * self.outcomes.total()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rivet", type=lambda text: Path(text).resolve(), help="the program to test")
    add("--first", type=int, default=1, metavar="SEED", help="default: 1")
    add("--count", type=int, default=100, metavar="N", help="how many seeds; default: 100")
    add("--jobs", type=int, default=os.cpu_count(), metavar="N", help="programs at a time")
    add("--minutes", type=float, metavar="N", help="start no program after that long")
    add("--stripped", action="store_true", help="strip most of the programs")
    add("--move-addresses", action="store_true", help="optimize with that option")
    add("--failures", type=Path, metavar="DIR", help="keep each program that fails in DIR/SEED")
    add("--keep", type=Path, metavar="DIR", help="keep each program and its commands in DIR/SEED")
    add("--check-generator", action="store_true", help="look for undefined behaviour instead")
    arguments = parser.parse_args()
    if not os.access(arguments.rivet, os.X_OK):
        parser.error(f"{arguments.rivet} is not a program")
    return arguments


def command_to_repeat(seed: int, arguments: argparse.Namespace) -> str:
    words = [sys.argv[0], str(arguments.rivet), "--first", str(seed), "--count", "1"]
    words += ["--stripped"] * arguments.stripped + ["--check-generator"] * arguments.check_generator
    words += ["--move-addresses"] * arguments.move_addresses
    return shlex.join([*words, "--keep", "generated"])


def check_all(arguments: argparse.Namespace, folder: Path) -> bool:
    drivers = Drivers(folder)
    tally = Tally(arguments)
    stop = threading.Event()
    signal.signal(signal.SIGINT, lambda number, frame: stop.set())
    deadline = time.monotonic() + 60 * (arguments.minutes or math.inf)

    def check(seeds: Iterator[int]) -> None:
        for seed in seeds:
            if stop.is_set() or time.monotonic() > deadline:
                return
            trial = Trial(seed, arguments, drivers)
            tally.add(trial, trial.run(arguments))

    # The threads share one iterator, so each seed goes to whichever is free.
    seeds = iter(range(arguments.first, arguments.first + arguments.count))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(check, [seeds] * arguments.jobs))
    if tally.outcomes.total() % PROGRESS_INTERVAL:
        tally.print()
    return tally.is_good()


def main() -> int:
    arguments = parse_arguments()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory(prefix="generated-") as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        return 0 if check_all(arguments, folder) else 1


if __name__ == "__main__":
    sys.exit(main())

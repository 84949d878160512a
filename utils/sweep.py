#!/usr/bin/env python3
"""Shuffles every program and library under some folders, and counts what rivet makes of them.

Each output is verified. With --keep, they are written under their absolute paths, so that
`rivet run DIR -- COMMAND` runs a test suite on them. A sample also goes through the tools that
packagers run: after each, it must load as the input does, and eu-elflint must have no new
complaint. Files that take long for their size are listed. Fails if an output has any fault.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SHUFFLE = "--without-profile --block-order random --function-order random --split random".split()
LINKED_TYPES = (b"\2\0", b"\3\0")
SET_ID = 0o6000
MIB = 2**20

# Longer than any that a file has, so that patchelf has to move its strings.
LONG_RPATH = "$ORIGIN/" + "longer/" * 40
STRIPPERS = ["strip", "objcopy", "llvm-strip-19", "eu-strip"]
TOOL_SECONDS = 120

# A file is slow if it takes this many times the median for its size, and long enough to measure.
SLOW_FACTOR = 5
SLOW_SECONDS = 1


@dataclass
class Result:
    path: Path
    outcome: str
    seconds: float  # of CPU, so that a busy machine does not make a file slow

    def seconds_per_mib(self) -> float:
        """A small file counts as 1 MiB, since starting rivet takes time too."""
        return self.seconds / max(self.path.stat().st_size / MIB, 1)


def linked_files(folder: Path, most_bytes: int) -> Iterator[Path]:
    place = folder.resolve()
    for path in sorted(place.rglob("*")) if place.is_dir() else [place]:
        if path.is_symlink() or not path.is_file() or "debug" in path.parts:
            continue
        status = path.stat()
        if status.st_size <= most_bytes and not status.st_mode & SET_ID:
            with path.open("rb") as file:
                header = file.read(18)
            if header[:5] == b"\x7fELF\2" and header[16:] in LINKED_TYPES:
                yield path


def run_tool(*command: str | Path) -> tuple[int, str]:
    finished = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=TOOL_SECONDS
    )
    return finished.returncode, finished.stdout + finished.stderr


def complaints(path: Path) -> set[str]:
    """What eu-elflint and the loader hold against a file, without the numbers that may differ."""
    lines = run_tool("eu-elflint", "-q", "--gnu-ld", path)[1].splitlines()
    # eu-elflint knows no owner of notes but GNU and a few others.
    lines = [line for line in lines if "owner name 'rivet'" not in line]
    # llvm-strip puts an empty section that ends a segment after the last segment.
    lines = [line for line in lines if "'.tm_clone_table': alloc flag" not in line]
    # This relocates the file, but starts neither it nor its constructors.
    status, said = run_tool("ldd", "-r", path)
    lines += [line for line in said.splitlines() if "=>" not in line and "(0x" not in line]
    lines.append("loads" if status == 0 else "does not load")
    plain = (line.replace(str(path), "it").replace(".rivet.old", "") for line in lines)
    return {re.sub(r"\[ *\d+\]|\b0x\w+|\b\d+\b", "N", line) for line in plain}


def complaints_after(edit: list[str], path: Path) -> set[str]:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / path.name
        shutil.copyfile(path, copy)
        copy.chmod(0o700)
        status, said = run_tool(*edit, copy)
        if status:
            return {"the tool fails"}
        return complaints(copy) | ({"the tool warns"} if said else set())


def fault_after_editing(edits: list[list[str]], original: Path, output: Path) -> str | None:
    for edit in edits:
        after = complaints_after(edit, output)
        new = after - complaints_after(edit, original) if after != {"loads"} else set()
        if new - {"loads"}:
            return f"FAULT: after {edit[0]}: " + re.sub(r" \(\S+\)", "", min(new - {"loads"}))
    return None


def run_timed(command: list[str]) -> tuple[int, str, float]:
    """Returns the status, the errors and the CPU time."""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        assert process.stderr
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, errors, usage.ru_utime + usage.ru_stime


def describe_failure(path: Path, status: int, errors: str) -> str:
    error = errors.rpartition("rivet: error: ")[2].partition("\n")[0]
    if status != 1:
        return f"FAULT: status {status}"
    if "faithful" in error:
        return "FAULT: " + re.sub(r"0x\w+|`.*?`", "_", error.partition("): ")[2])
    return "refused: " + re.sub(r"\b\d+\b", "N", error.replace(str(path), "it"))


def shuffle(
    arguments: argparse.Namespace, path: Path, folder: Path, edits: list[list[str]]
) -> Result:
    output = folder / path.relative_to("/")
    output.parent.mkdir(parents=True, exist_ok=True)
    command = [arguments.rivet, "optimize", str(path), "-o", str(output), "-q", "-j1"]
    options = ["--skip-debug-info"] + SHUFFLE + (["--huge-pages"] if arguments.huge_pages else [])
    status, errors, seconds = run_timed(command + options)
    if status:
        return Result(path, describe_failure(path, status, errors), seconds)
    if "rejected a draft" in errors:
        outcome = "FAULT: the verifier rejected a draft"
    elif "strip it before optimising" in errors:
        outcome = "verified, with a warning not to strip it"
    elif edits:
        outcome = fault_after_editing(edits, path, output) or "verified, edited and loaded"
    else:
        outcome = "verified"
    if arguments.keep:
        os.utime(output, ns=(0, path.stat().st_mtime_ns))
    else:
        output.unlink()
    return Result(path, outcome, seconds)


def print_outcomes(results: list[Result]) -> None:
    outcomes: dict[str, list[Path]] = defaultdict(list)
    for result in results:
        outcomes[result.outcome].append(result.path)
    for outcome, files in sorted(outcomes.items(), key=lambda item: -len(item[1])):
        is_plain = outcome in ("verified", "verified, edited and loaded")
        examples = "" if is_plain else " ".join(map(str, files[:3]))
        print(f"{len(files):6} {len(files) / len(results):6.1%}  {outcome}  {examples}")


def print_slow_files(results: list[Result]) -> None:
    large = [result for result in results if result.path.stat().st_size >= MIB]
    usual = statistics.median(result.seconds_per_mib() for result in large or results)
    for result in sorted(results, key=Result.seconds_per_mib, reverse=True):
        factor = result.seconds_per_mib() / usual
        if result.seconds >= SLOW_SECONDS and factor >= SLOW_FACTOR:
            print(f"slow: {result.path} took {result.seconds:.1f} s, {factor:.0f} times the median")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rivet")
    parser.add_argument("folders", nargs="+", type=Path, help="or single files")
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--most-mib", type=float, default=1024, help="pass over larger files")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth file")
    parser.add_argument(
        "--edit-every", type=int, default=10, metavar="N", help="edit every Nth output; 0 for none"
    )
    parser.add_argument(
        "--patchelf", action="append", metavar="PATH", help="use this one; may be repeated"
    )
    parser.add_argument("--huge-pages", action="store_true", help="pass this option to rivet")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    edits = [["true"]] + [[stripper] for stripper in STRIPPERS]
    edits += [[tool, "--set-rpath", LONG_RPATH] for tool in arguments.patchelf or ["patchelf"]]
    for tool in ["eu-elflint", "ldd"] + [edit[0] for edit in edits]:
        if arguments.edit_every and not shutil.which(tool):
            parser.error(f"{tool} is missing; install it, or give --edit-every 0")
    most_bytes = int(arguments.most_mib * MIB)
    paths = sorted({p for folder in arguments.folders for p in linked_files(folder, most_bytes)})
    paths = paths[:: max(arguments.every, 1)]
    if not paths:
        parser.error("these folders hold no program or library")
    edited = set(paths[:: arguments.edit_every] if arguments.edit_every else [])
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        results = list(
            pool.map(lambda p: shuffle(arguments, p, folder, edits if p in edited else []), paths)
        )
    print_outcomes(results)
    print_slow_files(results)
    return any(result.outcome.startswith("FAULT") for result in results)


if __name__ == "__main__":
    sys.exit(main())

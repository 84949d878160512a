#!/usr/bin/env python3
"""Shuffles every program and library under some folders, and counts what rivet makes of them.

Each output is verified. With --keep, they are written under their absolute paths, so that
`rivet run DIR -- COMMAND` runs a test suite on them. Fails if one neither verifies nor is refused.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SHUFFLE = "--without-profile --block-order random --function-order random --split random".split()
LINKED_TYPES = (b"\2\0", b"\3\0")
SET_ID = 0o6000


def linked_files(folder: Path, most_bytes: int) -> Iterator[Path]:
    for path in sorted(folder.resolve().rglob("*")):
        if path.is_symlink() or not path.is_file() or "debug" in path.parts:
            continue
        status = path.stat()
        if status.st_size <= most_bytes and not status.st_mode & SET_ID:
            with path.open("rb") as file:
                header = file.read(18)
            if header[:5] == b"\x7fELF\2" and header[16:] in LINKED_TYPES:
                yield path


def shuffle(rivet: str, path: Path, folder: Path, keeps: bool) -> str:
    """Returns "verified", or what became of the file instead."""
    output = folder / path.relative_to("/")
    output.parent.mkdir(parents=True, exist_ok=True)
    command = [rivet, "optimize", str(path), "-o", str(output), "-q", "-j1", "--skip-debug-info"]
    finished = subprocess.run(command + SHUFFLE, capture_output=True, text=True, errors="replace")
    if finished.returncode == 0:
        if keeps:
            os.utime(output, ns=(0, path.stat().st_mtime_ns))
        else:
            output.unlink()
        return "verified"
    error = finished.stderr.rpartition("rivet: error: ")[2].partition("\n")[0]
    if finished.returncode != 1:
        return f"FAULT: status {finished.returncode}"
    if "faithful" in error:
        return "FAULT: " + re.sub(r"0x\w+|`.*?`", "_", error.partition("): ")[2])
    return "refused: " + re.sub(r"\b\d+\b", "N", error.replace(str(path), "it"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rivet")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--keep", type=Path, metavar="DIR")
    parser.add_argument("--most-mib", type=float, default=1024, help="pass over larger files")
    arguments = parser.parse_args()
    most_bytes = int(arguments.most_mib * 2**20)
    paths = sorted({p for folder in arguments.folders for p in linked_files(folder, most_bytes)})
    outcomes: dict[str, list[Path]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        folder = arguments.keep or Path(scratch)
        results = pool.map(lambda p: shuffle(arguments.rivet, p, folder, arguments.keep), paths)
        for path, outcome in zip(paths, results):
            outcomes[outcome].append(path)
    for outcome, files in sorted(outcomes.items(), key=lambda item: -len(item[1])):
        examples = "" if outcome == "verified" else " ".join(map(str, files[:3]))
        print(f"{len(files):6} {len(files) / len(paths):6.1%}  {outcome}  {examples}")
    return not paths or any(outcome.startswith("FAULT") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())

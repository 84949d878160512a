#!/usr/bin/env python3
"""Says how much of the weight of two fdata profiles of one binary agrees, and sorts the rest."""

import argparse
import subprocess
import sys
from collections import Counter
from pathlib import Path

Key = tuple[str, int, str, int]


def read(path: Path, rivet: Path, binary: Path) -> Counter[Key]:
    """Reads through `rivet convert`, which gives a function with aliases one name."""
    command = [str(rivet), "convert", str(binary), "-p", str(path), "-o", "-", "--quiet"]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    counts: Counter[Key] = Counter()
    for line in text.splitlines():
        _, source, source_offset, _, target, target_offset, _, count = line.split()
        counts[source, int(source_offset, 16), target, int(target_offset, 16)] += int(count)
    return counts


def raw_weight(path: Path) -> int:
    return sum(int(line.split()[-1]) for line in path.read_text().splitlines())


def kind_of(key: Key) -> str:
    source, source_offset, target, target_offset = key
    if "[unknown]" in (source, target):
        return "from or to the outside"
    if source != target:
        return "between functions"
    return "short forward step" if 0 < target_offset - source_offset <= 32 else "other jump"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("ours", type=Path)
    parser.add_argument("theirs", type=Path)
    parser.add_argument("--rivet", type=Path, default=Path("build/bin/rivet"))
    parser.add_argument("--lines", type=int, default=0, help="show the largest differences")
    arguments = parser.parse_args()
    paths = arguments.ours, arguments.theirs
    ours, theirs = (read(path, arguments.rivet, arguments.binary) for path in paths)
    total = max(map(raw_weight, paths))
    print(f"{100 * (ours & theirs).total() / total:.2f}% of {total} agrees")
    for side, extra in ("ours", ours - theirs), ("theirs", theirs - ours):
        kinds: Counter[str] = Counter()
        for key, count in extra.items():
            kinds[kind_of(key)] += count
        for kind, count in kinds.most_common():
            print(f"  {100 * count / total:.2f}% only in {side}: {kind}")
        for key, count in extra.most_common(arguments.lines):
            print(f"    {key[0]}+{key[1]:x} -> {key[2]}+{key[3]:x}: {count}")
    return 0


if __name__ == "__main__":
    sys.exit(main())

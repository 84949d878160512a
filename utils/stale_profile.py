#!/usr/bin/env python3
"""Measures how much of a fresh profile's drop in taken branches last week's profile keeps.

The program is rivet itself. A copy of the sources is built and profiled; then 5% of its hot
functions are edited, 2% renamed, and it is built again. Callgrind counts the taken branches.
"""

import argparse
import itertools
import math
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EDITED_SHARE, RENAMED_SHARE = 0.05, 0.02
# A test that is seldom true, one that often is, and a call.
EDITS = (
    "{ static volatile unsigned n; if (++n % 64 == 0) n += 64; }",
    "{ static volatile unsigned n, m; if (++n % 8) m++; else m = 0; }",
    "{ static volatile unsigned n; extern int getpid(void); if (++n == 9) n += !getpid(); }",
)


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(source: Path, result: Path) -> None:
    run("cmake", "-S", source, "-B", source / "build", "-DRIVET_TESTS=OFF",
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--emit-relocs")
    run("cmake", "--build", source / "build", "--target", "rivet")
    shutil.copy(source / "build/bin/rivet", result)


def workload(program: Path, work: Path) -> list[str | Path]:
    return [program, "optimize", work / "subject", "-p", work / "subject.fdata", "--verify", "-j1",
            "--quiet", "-o", work / "subject.out"]


def profile(rivet: Path, program: Path, work: Path, form: str) -> Path:
    counters, result = work / "counters", program.with_suffix(f".{form}")
    counters.unlink(missing_ok=True)
    run(rivet, "instrument", program, "-o", work / "instrumented", "--profile-path", counters)
    run(*workload(work / "instrumented", work))
    run(rivet, "convert", program, "-p", counters, "--format", form, "-o", result)
    return result


def hot_functions(fdata: Path) -> list[str]:
    """Those that make up 99.9% of the weight, hottest first."""
    weights: Counter[str] = Counter()
    for line in fdata.read_text().splitlines():
        weights[re.split(r"[./]", line.split()[1])[0]] += int(line.split()[-1])
    ranked = weights.most_common()
    before = itertools.accumulate((weight for _, weight in ranked), initial=0)
    return [name for (name, _), covered in zip(ranked, before) if covered < weights.total() * 0.999]


def edit(path: Path, name: str, generator: random.Random) -> None:
    """Adds a statement after one of the function's own, or at its start."""
    text = path.read_text()
    body = re.search(rf"^\S[^\n]*\b{name}\([^;{{]*\n(\{{\n.*?)^\}}", text, re.M | re.S)
    assert body
    statement = r"^( +)(?!for|return|\})\S[^\n]*;\n(?=\1\w)(?!\1else|\1case|\1default)"
    ends = re.finditer(statement, body[1], re.M)
    place = body.start(1) + generator.choice([2, *(end.end() for end in ends)])
    path.write_text(f"{text[:place]}{generator.choice(EDITS)}\n{text[place:]}")


def change_sources(source: Path, hot: list[str], generator: random.Random) -> None:
    files = [path for path in sorted((source / "lib").rglob("*.c")) if "runtime" not in path.parts]
    homes = {
        name: (path, bool(static))
        for path in files
        for static, name in re.findall(r"^(static )?\w[^\n(=]*\b(\w+)\([^;{]*\n\{",
                                       path.read_text(), re.M)
    }
    own = [name for name in hot if name in homes]
    edited = generator.sample(own, math.ceil(EDITED_SHARE * len(hot)))
    local = [name for name in own if homes[name][1]]
    renamed = generator.sample(local, math.ceil(RENAMED_SHARE * len(hot)))
    for name in edited:
        edit(homes[name][0], name, generator)
    for name in renamed:
        path = homes[name][0]
        path.write_text(re.sub(rf"(?<![.>/\w]){name}\b", f"new_{name}", path.read_text()))
    ranks = sorted(hot.index(name) + 1 for name in edited)
    print(f"{len(hot)} hot functions; renamed {len(renamed)}; edited those of rank {ranks}")


def taken_branches(program: Path, work: Path) -> int:
    counts = work / "callgrind.out"
    run("valgrind", "-q", "--tool=callgrind", "--collect-jumps=yes", "--dump-instr=yes",
        f"--callgrind-out-file={counts}", *workload(program, work))
    return sum(map(int, re.findall(r"^(?:jump|jcnd|calls)=(\d+)", counts.read_text(), re.M)))


def compare(rivet: Path, work: Path) -> None:
    new = work / "new"
    before = taken_branches(new, work)
    drops = []
    for label, path in (("fresh profile", profile(rivet, new, work, "fdata")),
                        ("old profile, rivet format", work / "old.rivet"),
                        ("old profile, fdata", work / "old.fdata")):
        summary = run(rivet, "optimize", new, "-p", path, "-o", work / "fast")
        drops.append(before - taken_branches(work / "fast", work))
        print(f"  {label}: {drops[-1] / before:.1%} fewer taken branches, "
              f"{drops[-1] / drops[0]:.1%} of the fresh drop")
        for line in re.findall(r"^(?:profile:|  functions of another).*", summary, re.M):
            print(f"    {line.strip()}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="for the program to optimise, as its workload")
    parser.add_argument("profile", type=Path, help="of that binary")
    parser.add_argument("--rivet", type=Path, default=ROOT / "build/bin/rivet")
    parser.add_argument("--work", type=Path, default=ROOT / "build/stale")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    source, clean = work / "source", work / "clean"
    if not clean.exists():
        shutil.copytree(ROOT, clean, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
        shutil.copytree(clean, source)
        build(source, work / "old")
    shutil.copy(arguments.binary, work / "subject")
    shutil.copy(arguments.profile, work / "subject.fdata")
    profile(arguments.rivet, work / "old", work, "rivet")
    hot = hot_functions(profile(arguments.rivet, work / "old", work, "fdata"))
    for seed in arguments.seeds:
        for path in (clean / "lib").rglob("*.c"):
            copy = source / path.relative_to(clean)
            if copy.read_text() != path.read_text():
                copy.write_text(path.read_text())
        change_sources(source, hot, random.Random(seed))
        build(source, work / "new")
        compare(arguments.rivet, work)
    return 0


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Measure rivet beside BOLT, and print Markdown tables.

A ratio is the median over the rounds, with a 95% interval if there are six or more.
Workloads, profiles, recordings and the peer's outputs are kept and reused; rivet's are made anew.
The exit status is 1 if one of rivet's outputs misbehaves.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarking import installed, parts, scaling
from benchmarking.setting import WORKLOADS, Bench
from benchmarking.measure import Failed, note

PARTS: dict[str, Callable[[Bench], bool]] = {
    "rewrite": parts.rewrite,
    "outputs": parts.outputs,
    "misses": parts.misses,
    "speed": parts.speed,
    "best-speed": parts.best_speed,
    "control": parts.control,
    "start-up": parts.start_up,
    "samples": parts.samples,
    "convert": parts.convert,
    "instrument": parts.instrument,
    "scaling": scaling.scaling,
    "installed": installed.installed,
    "small-compile": installed.small_compile,
    "recorded": installed.recorded,
}
KEPT_FOLDERS = {
    "workloads": "NAME/{target,train,eval}",
    "profiles": "NAME.fdata and NAME.own.fdata",
    "recordings": "NAME.timer.data and NAME.branches.data",
    "peer-outputs": "NAME, NAME.best and NAME.timer",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts:\n" + "\n".join(f"  {name:15}{part.__doc__}" for name, part in PARTS.items()))
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="default: all, unless --passes is given")
    add("--only", default=",".join(WORKLOADS), metavar="NAME,...", help="default: %(default)s")
    add("--passes", metavar="NAME,no-NAME,...", help="measure each of these settings alone")
    add("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build", metavar="DIR")
    add("--peer", type=Path, metavar="DIR", help="holds llvm-bolt and perf2bolt")
    add("--rounds", type=int, default=12, help="for run times; default: %(default)s")
    add("--tool-rounds", type=int, default=6, help="for the tools' own costs; default: %(default)s")
    add("--branch-recorder", default="perf record -e cycles:u -j any,u", metavar="COMMAND",
        help="is followed by -o FILE -- PROGRAM; default: %(default)s")
    add("--keep", type=Path, metavar="DIR", help="holds those below; default: BUILD/benchmark")
    for folder, contents in KEPT_FOLDERS.items():
        add(f"--{folder}", type=Path, metavar="DIR", help=f"holds {contents}")

    arguments = parser.parse_args()
    for given, known in ((arguments.parts, PARTS), (arguments.only.split(","), WORKLOADS)):
        for name in set(given) - set(known):
            parser.error(f"{name!r} is not one of {', '.join(known)}")
    if min(arguments.rounds, arguments.tool_rounds) < 1:
        parser.error("there must be at least one round")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    keep: Path = (arguments.keep or arguments.build / "benchmark").resolve()
    keep.mkdir(parents=True, exist_ok=True)
    workloads, profiles, recordings, peer_outputs = (
        (getattr(arguments, name.replace("-", "_")) or keep / name).resolve()
        for name in KEPT_FOLDERS)
    chosen = [PARTS[name] for name in arguments.parts or ([] if arguments.passes else PARTS)]
    if arguments.passes:
        chosen.append(lambda bench: parts.passes(bench, arguments.passes.split(",")))

    all_well = True
    with tempfile.TemporaryDirectory(dir=keep) as scratch:
        bench = Bench(build=arguments.build.resolve(), peer=arguments.peer, scratch=Path(scratch),
                      names=arguments.only.split(","), rounds=arguments.rounds,
                      tool_rounds=arguments.tool_rounds, branch_recorder=arguments.branch_recorder,
                      workloads=workloads, profiles=profiles, recordings=recordings,
                      peer_outputs=peer_outputs)
        for part in chosen:
            try:
                all_well &= part(bench)
            except (Failed, OSError) as failure:
                note(str(failure))
                all_well = False
    return 0 if all_well else 1


if __name__ == "__main__":
    sys.exit(main())

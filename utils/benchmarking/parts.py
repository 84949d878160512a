"""The tables about the workloads. Each part returns whether every output behaved."""

import json
import re
import shutil
import statistics
import subprocess
from functools import partial
from pathlib import Path

from benchmarking.setting import Bench, Misses
from benchmarking.measure import (COST_HEADINGS, Command, Failed, bare_seconds, cost_cells, note,
                                  print_heading, print_row, race, ratio, run, take_turns)

STRIPPERS = (("strip",), ("objcopy",), ("llvm-strip-19",), ("eu-strip",))


def race_tools(bench: Bench, ours: Command, peer: Command | None) -> list[str]:
    """The cells under COST_HEADINGS; the peer's are empty if it fails."""
    run(ours)  # warms the page cache, and shows whose failure a later one is
    if peer:
        try:
            costs = race({"ours": ours, "peer": peer}, bench.tool_rounds)
            return cost_cells(costs["ours"], costs["peer"])
        except Failed as failure:
            note(str(failure))
    return cost_cells(race({"ours": ours}, bench.tool_rounds)["ours"], None)


def rewrite(bench: Bench) -> bool:
    """Time and memory of optimising."""
    print_heading("Optimising", "workload", *COST_HEADINGS)
    output, peer_output = bench.scratch / "timed", bench.scratch / "timed-peer"
    for name in bench.names:
        profile = bench.profile(name)
        ours = {name: bench.rivet_command(name, profile, output),
                f"{name}, not verified": bench.rivet_command(name, profile, output, "--no-verify")}
        peer = {"peer": bench.peer_command(name, profile, peer_output)} if bench.peer else {}
        run(ours[name])  # warms the page cache
        costs = race(ours | peer, bench.tool_rounds)
        for label in ours:
            print_row(label, *cost_cells(costs[label], costs.get("peer")))
    return True


def readelf_warnings(binary: Path) -> set[str]:
    done = subprocess.run(["readelf", "-a", "-W", binary], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    return {re.sub(r"\d+", "N", line) for line in done.stderr.splitlines()}


def survives(bench: Bench, name: str, binary: Path, stripper: Command) -> bool:
    copy = bench.scratch / "copy"
    shutil.copy(binary, copy)
    try:
        run([*stripper, copy])
    except Failed:
        return False
    return bench.behaves(name, copy)


def outputs(bench: Bench) -> bool:
    """Share moved, growth, and behaviour before and after stripping."""
    print_heading("The outputs", "workload", "moved", "taken branches", "stripped growth, KiB",
                  "for each byte of new code", "peer's", "same output", "after stripping",
                  "new readelf warnings")
    all_well = True
    for name in bench.names:
        output, peer = bench.scratch / "checked", bench.peer_optimized(name)
        command = bench.rivet_command(name, bench.profile(name), output, "--json")
        summary = json.loads(run(command))
        effect = summary["effect"]
        taken = effect["after"]["taken_branches"] / effect["before"]["taken_branches"]
        original = bench.stripped_size(bench.target(name))
        growth = bench.stripped_size(output) - original
        peer_growth = bench.stripped_size(peer) - original if peer else 0
        same = bench.behaves(name, output)
        survived = sum(survives(bench, name, output, stripper) for stripper in STRIPPERS)
        warnings = readelf_warnings(output) - readelf_warnings(bench.target(name))
        all_well &= same and survived == len(STRIPPERS) and not warnings
        print_row(name, f"{effect['moved_share']:.1%}", f"{taken - 1:+.0%}", str(growth // 1024),
                  f"{growth / summary['new_code_bytes']:.2f}",
                  str(peer_growth // 1024) if peer else "-",
                  "yes" if same else "NO", f"{survived} of {len(STRIPPERS)}", str(len(warnings)))
    return all_well


def millions(count: int) -> str:
    return f"{count / 1e6:.3f}"


def misses(bench: Bench) -> bool:
    """Simulated instruction-cache and TLB misses."""
    print_heading("Simulated misses, in millions", "workload", "cache: original", "rivet", "peer",
                  "ratio", "TLB: original", "rivet", "peer", "ratio")
    for name in bench.names:
        peer_output = bench.peer_optimized(name)
        old = bench.misses(name, bench.target(name))
        ours = bench.misses(name, bench.optimized(name))
        peer = bench.misses(name, peer_output) if peer_output else Misses(0, 0, 0)
        cells = [name]
        for before, after, other in ((old.cache, ours.cache, peer.cache),
                                     (old.tlb, ours.tlb, peer.tlb)):
            cells += [millions(before), millions(after)]
            cells += [millions(other), f"{after / other:.3f}"] if other else ["-", "-"]
        print_row(*cells)
    return True


def run_times(bench: Bench, name: str, binaries: dict[str, Path | None]) -> dict[str, list[float]]:
    present = {"original": bench.target(name)} | {k: v for k, v in binaries.items() if v}
    commands = {label: bench.evaluation(name, binary) for label, binary in present.items()}
    return {label: costs.seconds for label, costs in race(commands, bench.rounds).items()}


def time_ratio(times: dict[str, list[float]], label: str, baseline: str = "original") -> str:
    return ratio(times[label], times[baseline]) if label in times and baseline in times else "-"


def speed(bench: Bench) -> bool:
    """Run time, with each tool's own profile and best settings."""
    print_heading("Run time", "workload", "original, s", "rivet / original", "peer / original",
                  "rivet / peer")
    for name in bench.names:
        times = run_times(bench, name, {"rivet": bench.best(name), "peer": bench.peer_best(name)})
        print_row(name, f"{statistics.median(times['original']):.2f}", time_ratio(times, "rivet"),
                  time_ratio(times, "peer"), time_ratio(times, "rivet", "peer"))
    return True


def start_up(bench: Bench) -> bool:
    """The time of an empty compile."""
    print_heading("An empty compile", "original, ms", "rivet / original", "rivet / peer")
    binaries = {"original": bench.target("clang"), "rivet": bench.best("clang"),
                "peer": bench.peer_best("clang")}
    options = ("-O2", "-x", "c++", "-")
    times = take_turns({label: partial(bare_seconds, [path, *options])
                        for label, path in binaries.items() if path}, 10 * bench.rounds)
    print_row(f"{1000 * statistics.median(times['original']):.1f}", time_ratio(times, "rivet"),
              time_ratio(times, "rivet", "peer"))
    return True


def peer_from_samples(bench: Bench, name: str) -> Path | None:
    def make(output: Path) -> None:
        assert bench.peer
        profile = bench.scratch / "timer.fdata"
        run([bench.peer / "perf2bolt", "-ba", "-p", bench.timer_recording(name), "-o", profile,
             bench.target(name)])
        run(bench.peer_command(name, profile, output))

    return bench.peer_output(name, ".timer", make)


def share_of_drop(old: int, exact: int, sampled: int) -> str:
    return f"{(old - sampled) / (old - exact):.0%}" if exact < old else "-"


def samples(bench: Bench) -> bool:
    """What timer samples alone give."""
    print_heading("From timer samples", "workload", "tool", "cache misses, millions",
                  "share of the exact profile's drop", "TLB misses, millions", "share",
                  "run time / original")
    all_well = True
    for name in bench.names:
        ours = bench.optimized(name, profile=bench.timer_recording(name))
        all_well &= bench.behaves(name, ours)
        binaries = {"rivet": ours, "peer": peer_from_samples(bench, name)}
        times = run_times(bench, name, binaries)
        old = bench.misses(name, bench.target(name))
        exact = bench.misses(name, bench.optimized(name))
        for label, binary in binaries.items():
            if binary:
                new = bench.misses(name, binary)
                print_row(name, label, millions(new.cache),
                          share_of_drop(old.cache, exact.cache, new.cache), millions(new.tlb),
                          share_of_drop(old.tlb, exact.tlb, new.tlb), time_ratio(times, label))
    return all_well


def convert(bench: Bench) -> bool:
    """Time and memory of converting a recording with branch stacks."""
    print_heading("Converting", "workload", "recording, MiB", *COST_HEADINGS)
    for name in bench.names:
        recording = bench.branch_recording(name)
        arguments: Command = [bench.target(name), "-p", recording, "-o", bench.scratch / "fdata"]
        peer = [bench.peer / "perf2bolt", *arguments] if bench.peer else None
        print_row(name, f"{recording.stat().st_size / 2**20:.1f}",
                  *race_tools(bench, [bench.rivet, "convert", *arguments], peer))
    return True


def instrument(bench: Bench) -> bool:
    """Time and memory of instrumenting, and the slowdown of the result."""
    print_heading("Instrumenting", "workload", *COST_HEADINGS, "run time / original", "peer's")
    all_well = True
    for name in bench.names:
        def command(tools: Path, output: Path) -> Command:
            return [tools / "llvm-bolt", bench.target(name), "-instrument", "-o", output,
                    f"-instrumentation-file={output}.counts", f"-instrumentation-binpath={output}"]

        ours, peer = (bench.scratch / f"{name}.{tool}.instrumented" for tool in ("rivet", "peer"))
        cells = race_tools(bench, command(bench.build / "compat", ours),
                           command(bench.peer, peer) if bench.peer else None)
        all_well &= bench.behaves(name, ours)
        peer_works = peer.exists() and bench.behaves(name, peer)
        times = run_times(bench, name, {"rivet": ours, "peer": peer if peer_works else None})
        print_row(name, *cells, time_ratio(times, "rivet"), time_ratio(times, "peer"))
    return all_well


def passes(bench: Bench, settings: list[str]) -> bool:
    """Run time with one pass switched, against the defaults."""
    print_heading("One pass at a time, as ratios to the defaults", "workload", *settings)
    all_well = True
    for name in bench.names:
        binaries = {setting: bench.optimized(name, f"--passes={setting}",
                                             profile=bench.own_profile(name))
                    for setting in settings}
        binaries["defaults"] = bench.optimized(name, profile=bench.own_profile(name))
        all_well &= all(bench.behaves(name, binary) for binary in binaries.values())
        costs = race({label: bench.evaluation(name, binary) for label, binary in binaries.items()},
                     bench.rounds)
        print_row(name, *(ratio(costs[setting].seconds, costs["defaults"].seconds)
                          for setting in settings))
    return all_well

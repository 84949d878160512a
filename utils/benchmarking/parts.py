"""The tables about the workloads. Each part returns whether every output behaved."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from benchmarking.setting import Bench, Misses
from benchmarking.measure import Command, Comparer, Failed, note, print_heading, print_row, run

STRIPPERS = (("strip",), ("objcopy",), ("llvm-strip-19",), ("eu-strip",))
COST_HEADINGS = ("seconds", "peer's", "ratio", "peak MiB", "peer's", "ratio")


def compare_tools(bench: Bench, ours: Command, peer: Command | None) -> list[str]:
    """The cells under COST_HEADINGS; the peer's are empty if it fails."""
    comparer = Comparer(bench.rivet, bench.tool_rounds)
    if peer:
        try:
            both = comparer.commands(peer, ours)
            return [f"{both.new.seconds:.3f}", f"{both.old.seconds:.3f}", both.share_of_time(),
                    f"{both.new.mebibytes:.0f}", f"{both.old.mebibytes:.0f}",
                    both.share_of_memory()]
        except Failed as failure:
            note(str(failure))
    alone = comparer.commands(ours, ours).new
    return [f"{alone.seconds:.3f}", "-", "-", f"{alone.mebibytes:.0f}", "-", "-"]


def rewrite(bench: Bench) -> bool:
    """Time and memory of optimising."""
    print_heading("Optimising", "workload", *COST_HEADINGS)
    output, peer_output = bench.scratch / "timed", bench.scratch / "timed-peer"
    for name in bench.names:
        profile = bench.profile(name)
        ours = bench.rivet_command(name, profile, output)
        peer = bench.peer_command(name, profile, peer_output) if bench.peer else None
        print_row(name, *compare_tools(bench, ours, peer))
        print_row(f"{name}, not verified", *compare_tools(bench, [*ours, "--no-verify"], None))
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


def time_ratio(bench: Bench, name: str, binary: Path | None) -> str:
    """Against the original."""
    return bench.race(name, [bench.target(name), binary]).ratio(1, 0) if binary else "-"


def race_tools(bench: Bench, title: str, our_output: Callable[[str], Path],
               peer_output: Callable[[str], Path | None]) -> bool:
    print_heading(title, "workload", "original, s", "rivet / original", "peer / original",
                  "rivet / peer")
    all_well = True
    for name in bench.names:
        ours, peer = our_output(name), peer_output(name)
        all_well &= bench.behaves(name, ours)
        times = bench.race(name, [bench.target(name), ours, *([peer] if peer else [])])
        print_row(name, f"{times.seconds(0):.2f}", times.ratio(1, 0),
                  *((times.ratio(2, 0), times.ratio(1, 2)) if peer else ("-", "-")))
    return all_well


def speed(bench: Bench) -> bool:
    """Run time with rivet's defaults and the peer's usual flags, each with its own profile."""
    return race_tools(bench, "Run time with the usual settings",
                      lambda name: bench.optimized(name, profile=bench.own_profile(name)),
                      bench.peer_optimized)


def best_speed(bench: Bench) -> bool:
    """The same with each tool's best settings."""
    return race_tools(bench, "Run time with the best settings", bench.best, bench.peer_best)


def control(bench: Bench) -> bool:
    """Run time of each original against itself, which shows the machine's noise."""
    print_heading("Control", "workload", "original / original")
    for name in bench.names:
        print_row(name, time_ratio(bench, name, bench.target(name)))
    return True


def start_up(bench: Bench) -> bool:
    """The time of an empty compile."""
    print_heading("An empty compile", "original, ms", "rivet / original", "rivet / peer")
    ours, peer = bench.best("clang"), bench.peer_best("clang")
    comparer, command = Comparer(bench.rivet, 10 * bench.rounds), ["{}", "-O2", "-x", "c++", "-"]
    gain = comparer.files(bench.target("clang"), ours, command)
    print_row(f"{1000 * gain.old.seconds:.1f}", gain.share_of_time(),
              comparer.files(peer, ours, command).share_of_time() if peer else "-")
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
        old = bench.misses(name, bench.target(name))
        exact = bench.misses(name, bench.optimized(name))
        for label, binary in binaries.items():
            if binary:
                new = bench.misses(name, binary)
                print_row(name, label, millions(new.cache),
                          share_of_drop(old.cache, exact.cache, new.cache), millions(new.tlb),
                          share_of_drop(old.tlb, exact.tlb, new.tlb),
                          time_ratio(bench, name, binary))
    return all_well


def convert(bench: Bench) -> bool:
    """Time and memory of converting a recording with branch stacks."""
    print_heading("Converting", "workload", "recording, MiB", *COST_HEADINGS)
    for name in bench.names:
        recording = bench.branch_recording(name)
        arguments: Command = [bench.target(name), "-p", recording, "-o", bench.scratch / "fdata"]
        peer = [bench.peer / "perf2bolt", *arguments] if bench.peer else None
        print_row(name, f"{recording.stat().st_size / 2**20:.1f}",
                  *compare_tools(bench, [bench.rivet, "convert", *arguments], peer))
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
        cells = compare_tools(bench, command(bench.build / "compat", ours),
                              command(bench.peer, peer) if bench.peer else None)
        all_well &= bench.behaves(name, ours)
        peer_works = peer.exists() and bench.behaves(name, peer)
        print_row(name, *cells, time_ratio(bench, name, ours),
                  time_ratio(bench, name, peer if peer_works else None))
    return all_well


def passes(bench: Bench, settings: list[str]) -> bool:
    """Run time with one pass switched, against the defaults."""
    print_heading("One pass at a time, as ratios to the defaults", "workload", *settings)
    all_well = True
    for name in bench.names:
        profile = bench.own_profile(name)
        binaries = [bench.optimized(name, profile=profile)]
        binaries += [bench.optimized(name, f"--passes={setting}", profile=profile)
                     for setting in settings]
        all_well &= all(bench.behaves(name, binary) for binary in binaries)
        times = bench.race(name, binaries)
        print_row(name, *(times.ratio(rival, 0) for rival in range(1, len(binaries))))
    return all_well

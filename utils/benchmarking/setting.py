"""The tools and files of a benchmark run. Each file is made when it is first needed."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarking.measure import Command, Failed, note, run
from benchmarking.race import Race, race

SCRIPTS = Path(__file__).resolve().parents[1] / "workloads"
WORKLOADS = ("clang", "postgres", "python", "libpython", "perl", "tcl", "sqlite", "lua", "crypto",
             "zstd", "rust", "static")

BOLT_USUAL = ("-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
              "-split-all-cold", "-split-eh", "-icf=safe")
BOLT_BEST = (*BOLT_USUAL, "-split-strategy=cdsplit", "-hugify", "-plt=all")
TIMER_RUNS = 10


@dataclass
class Misses:
    instructions: int
    cache: int
    tlb: int


def made(path: Path, make: Callable[[Path], object]) -> Path:
    """Make a file unless it is there. An interrupted run leaves nothing under its name."""
    if not path.exists():
        note(f"making {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(path.name + ".unfinished")
        make(unfinished)
        unfinished.rename(path)
    return path


@dataclass
class Bench:
    build: Path
    peer: Path | None
    workloads: Path
    profiles: Path
    recordings: Path
    peer_outputs: Path
    scratch: Path  # for what rivet makes, which is never reused
    names: Sequence[str]
    rounds: int
    tool_rounds: int
    branch_recorder: str
    simulated: dict[Path, Misses] = field(default_factory=dict)

    @property
    def rivet(self) -> Path:
        return self.build / "bin" / "rivet"

    def workload(self, name: str) -> Path:
        folder = self.workloads / name
        if not (folder / "eval").exists():
            run([SCRIPTS / "build.sh", self.workloads, name])
        return folder

    def target(self, name: str) -> Path:
        return self.workload(name) / "target"

    def evaluation(self, name: str, binary: Path) -> Command:
        return [self.workload(name) / "eval", binary]

    def instrumented_profile(self, name: str, tools: Path, path: Path) -> Path:
        script = SCRIPTS / "profile.sh"
        return made(path, lambda out: run([script, self.workload(name), tools, out]))

    def profile(self, name: str) -> Path:
        """The exact profile that both tools get: the peer's, where it can make one."""
        path = self.profiles / f"{name}.fdata"
        if self.peer:
            try:
                return self.instrumented_profile(name, self.peer, path)
            except Failed:
                note(f"the peer cannot profile {name}")
        counters = self.instrumented_profile(name, self.build / "compat",
                                             path.with_suffix(".counts"))
        return made(path, lambda out: run(
            [self.rivet, "convert", self.target(name), "-p", counters, "-o", out]))

    def own_profile(self, name: str) -> Path:
        return self.instrumented_profile(name, self.build / "compat",
                                         self.profiles / f"{name}.own.fdata")

    def timer_recording(self, name: str) -> Path:
        repeat = f'for _ in $(seq {TIMER_RUNS}); do "$0" "$1" || exit; done'
        return made(self.recordings / f"{name}.timer.data", lambda out: run(
            ["perf", "record", "-e", "cpu-clock:u", "-F", "10000", "-o", out, "--",
             "bash", "-c", repeat, self.workload(name) / "train", self.target(name)]))

    def branch_recording(self, name: str) -> Path:
        return made(self.recordings / f"{name}.branches.data", lambda out: run(
            [self.workload(name) / "train", self.target(name)],
            RUNNER=f"{self.branch_recorder} -o {out} --"))

    def rivet_command(self, name: str, profile: Path, output: Path, *options: str) -> Command:
        return [self.rivet, "optimize", self.target(name), "-p", profile, "-o", output, *options]

    def peer_command(self, name: str, profile: Path, output: Path, *options: str) -> Command:
        assert self.peer
        return [self.peer / "llvm-bolt", self.target(name), f"-data={profile}", "-o", output,
                *(options or BOLT_USUAL)]

    def optimized(self, name: str, *options: str, profile: Path | None = None) -> Path:
        chosen = profile or self.profile(name)
        path = self.scratch / "".join([name, ".", chosen.name, *options])
        return made(path, lambda out: run(self.rivet_command(name, chosen, out, *options)))

    def peer_output(self, name: str, suffix: str, make: Callable[[Path], object]) -> Path | None:
        """None without a peer, or if it fails or its output does not behave as the original."""
        if not self.peer:
            return None
        try:
            output = made(self.peer_outputs / (name + suffix), make)
        except Failed as failure:
            note(str(failure))
            return None
        return output if self.behaves(name, output) else None

    def peer_optimized(self, name: str, best: bool = False) -> Path | None:
        def make(output: Path) -> None:
            command = self.peer_command(name, self.profile(name), output,
                                        *(BOLT_BEST if best else BOLT_USUAL))
            try:
                run(command)
            except Failed:
                if not best:
                    raise
                # The peer bypasses the PLT only in a file whose flags let it bind at once.
                run([word for word in command if word != "-plt=all"])

        return self.peer_output(name, ".best" if best else "", make)

    def best(self, name: str) -> Path:
        return self.optimized(name, "--move-addresses", "--huge-pages",
                              profile=self.own_profile(name))

    def peer_best(self, name: str) -> Path | None:
        """With its usual flags, where its best ones give a program that fails."""
        return self.peer_optimized(name, best=True) or self.peer_optimized(name)

    def race(self, name: str, binaries: Sequence[Path]) -> Race:
        """Several forms of a workload's target, on its evaluation."""
        return race([["env", f"RIVAL={rival}", *self.evaluation(name, binary)]
                     for rival, binary in enumerate(binaries)], self.rounds)

    def behaves(self, name: str, binary: Path) -> bool:
        expected = made(self.scratch / f"{name}.expected",
                        lambda out: out.write_text(run(self.evaluation(name, self.target(name)))))
        try:
            return run(self.evaluation(name, binary)) == expected.read_text()
        except Failed:
            return False

    def stripped_size(self, binary: Path) -> int:
        """Without symbols, relocations and debug data."""
        stripped = self.scratch / "stripped"
        try:
            run(["llvm-strip-19", binary, "-o", stripped])
        except Failed:  # as on a static program from GNU ld
            run(["strip", binary, "-o", stripped])
        size = stripped.stat().st_size
        os.remove(stripped)
        return size

    def misses(self, name: str, binary: Path) -> Misses:
        if binary not in self.simulated:
            note(f"simulating {binary}")
            lines = run([SCRIPTS / "frontend.sh", self.workload(name), binary]).splitlines()
            self.simulated[binary] = Misses(*(int(line.split()[1]) for line in lines))
        return self.simulated[binary]

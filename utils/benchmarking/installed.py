"""Programs as Debian ships them, and profiles from `rivet record`."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .measure import Command, Comparer, print_heading, print_row, run
from .race import Race, race
from .setting import SCRIPTS, Bench

DRIVER = SCRIPTS / "installed.sh"
PROGRAMS = ("clang", "g++", "postgres", "mariadb", "redis", "python", "git")
SERVERS = ("postgres", "mariadb", "redis")
POSTGRES = Path("/usr/lib/postgresql/15/bin/postgres")
TRAINING_RUNS = 10
ATTACHED_SECONDS = 60


@contextmanager
def reachable_folder() -> Iterator[Path]:
    """Servers run as another user."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextmanager
def ready_for_work(bench: Bench, name: str, data: Path, fast: Path | None) -> Iterator[Command]:
    """The command that does the work, on data of its own. A server's client is left as it is."""
    under: Command = [bench.rivet, "run", fast, "--"] if fast else []
    with reachable_folder() as folder:
        run(["cp", "-a", f"{data}/.", folder])
        run([*under, DRIVER, name, "start", folder])
        try:
            yield [*(() if name in SERVERS else under), DRIVER, name, "work", folder]
        finally:
            run([DRIVER, name, "stop", folder])


def race_folders(bench: Bench, name: str, data: Path, folders: Sequence[Path]) -> Race:
    """The original is rival 0."""
    with ExitStack() as stack:
        commands = [stack.enter_context(ready_for_work(bench, name, data, fast))
                    for fast in (None, *folders)]
        times = race(commands, bench.rounds)
    return times


def installed(bench: Bench) -> bool:
    """Debian's own programs, after `rivet auto --all`: how many times as fast they are."""
    print_heading("As shipped", "program", "files", "original, s", "defaults", "--huge-pages")
    for name in PROGRAMS:
        with reachable_folder() as folder:
            data, fast, huge = (folder / part for part in ("data", "fast", "huge"))
            run([DRIVER, name, "init", data])
            summary = json.loads(run([bench.rivet, "auto", "--all", "--json", "-o", fast, "--",
                                      DRIVER, name, "train", data]))
            run([bench.rivet, "optimize", "--all", "-p", fast, "-o", huge, "--huge-pages"])
            files = sorted(Path(file["path"]).name for file in summary["files"]
                           if "left_because" not in file)
            times = race_folders(bench, name, data, [fast, huge])
            print_row(name, " ".join(files), f"{times.seconds(0):.2f}", times.ratio(0, 1),
                      times.ratio(0, 2))
    return True


def small_compile(bench: Bench) -> bool:
    """Debian's Clang on a small C file, after training on a C++ file."""
    print_heading("A small compile", "options", "original, ms", "times as fast")
    with reachable_folder() as folder:
        source, fast, huge = (folder / part for part in ("small.c", "fast", "huge"))
        source.write_text("int twice(int n)\n{\n    return 2 * n;\n}\n")
        run([bench.rivet, "auto", "--all", "-o", fast, "--", DRIVER, "clang", "train", folder])
        run([bench.rivet, "optimize", "--all", "-p", fast, "-o", huge, "--huge-pages"])
        for options, path in (("defaults", fast), ("--huge-pages", huge)):
            gain = Comparer(bench.rivet, 10 * bench.rounds).folder(
                path, ["clang-19", "-O2", "-c", source, "-o", folder / "small.o"])
            print_row(options, f"{1000 * gain.old.seconds:.1f}", gain.times_as_fast())
    return True


def print_gain(name: str, times: Race) -> None:
    """The rivals are the original, and the outputs of an exact and of a recorded profile."""
    exact_saving, saving = (1 - times.ratios(rival, 0)[0] for rival in (1, 2))
    print_row(name, times.ratio(1, 0), times.ratio(2, 0),
              f"{saving / exact_saving:.2f}" if exact_saving > 0 else "-")


def record_clang(bench: Bench, folder: Path) -> None:
    train: Command = [bench.workload("clang") / "train"]
    target, exact, sampled = bench.target("clang"), folder / "exact", folder / "recorded"
    run([bench.rivet, "auto", target, "-o", exact, "--", *train, target])
    repeated = f'for _ in $(seq {TRAINING_RUNS}); do "$@"; done'
    run([bench.rivet, "auto", target, "-o", sampled, "--sample", "--",
         "sh", "-c", repeated, "-", *train, target])
    print_gain("clang", bench.race("clang", [target, exact, sampled]))


@contextmanager
def recording(bench: Bench, work: Command, output: Path) -> Iterator[None]:
    """Records the PostgreSQL that a command from ready_for_work gives work to."""
    pid = Path(work[-1], "data", "postmaster.pid").read_text().split()[0]
    with subprocess.Popen([bench.rivet, "record", "-q", "-o", output, "--pid", pid]) as recorder:
        try:
            yield
        finally:
            recorder.terminate()


def record_postgres(bench: Bench, folder: Path) -> None:
    """Only the server is optimised, and not its libraries."""
    data, samples, exact, sampled = (folder / part for part in ("data", "samples", "exact", "fast"))
    run([DRIVER, "postgres", "init", data])
    run([bench.rivet, "auto", "--all", "--under", POSTGRES, "-o", exact, "--",
         DRIVER, "postgres", "train", data])
    with (ready_for_work(bench, "postgres", data, None) as plain,
          ready_for_work(bench, "postgres", data, None) as watched,
          recording(bench, watched, samples)):
        cost = race([plain, watched], bench.rounds)
        for _ in range(int(ATTACHED_SECONDS / cost.seconds(1)) - bench.rounds):
            run(watched)
    run([bench.rivet, "optimize", "--all", "--under", POSTGRES, "-p", samples, "-o", sampled])
    print_gain("postgres", race_folders(bench, "postgres", data, [exact, sampled]))
    print(f"\nWhile recorded, PostgreSQL takes {cost.ratio(1, 0)} of its time.")


def recorded(bench: Bench) -> bool:
    """Profiles from `rivet record`, beside exact ones."""
    print_heading("From rivet record", "program", "exact / original", "recorded / original",
                  "share of the gain")
    for record in (record_clang, record_postgres):
        with reachable_folder() as folder:
            record(bench, folder)
    return True

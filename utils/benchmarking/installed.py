"""Programs as Debian ships them, and profiles from `rivet record`."""

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from .measure import Command, print_heading, print_row, race, ratio, run, take_turns
from .setting import Bench

DRIVER = Path(__file__).resolve().parents[1] / "workloads" / "installed.sh"
PROGRAMS = ("clang", "g++", "postgres", "mariadb", "redis", "python", "git")
POSTGRES = Path("/usr/lib/postgresql/15/bin/postgres")
TRAINING_RUNS = 10
ATTACHED_SECONDS = 60

Times = dict[str, list[float]]


def evaluation(name: str, folder: Path, *prefix: str | Path) -> Callable[[], float]:
    return lambda: float(run([*prefix, DRIVER, name, "eval", folder / name]))


def reachable_folder() -> tempfile.TemporaryDirectory[str]:
    """Servers run as another user."""
    folder = tempfile.TemporaryDirectory()
    Path(folder.name).chmod(0o755)
    return folder


def installed(bench: Bench) -> bool:
    """Debian's own programs, after `rivet auto --all`."""
    print_heading("As shipped", "program", "files", "original, s", "times as fast")
    with reachable_folder() as text:
        folder = Path(text)
        for name in PROGRAMS:
            fast = folder / f"{name}.fast"
            run([DRIVER, name, "init", folder / name])
            run([bench.rivet, "auto", "--all", "-o", fast, "--",
                 DRIVER, name, "train", folder / name])
            times = take_turns({"old": evaluation(name, folder),
                                "new": evaluation(name, folder, bench.rivet, "run", fast, "--")},
                               bench.rounds)
            files = sorted(path.name for path in fast.rglob("*") if path.is_file())
            print_row(name, " ".join(files), f"{statistics.median(times['old']):.2f}",
                      ratio(times["old"], times["new"]))
    return True


def print_gain(name: str, times: Times) -> None:
    gains = {label: [old - new for old, new in zip(times["old"], times[label])]
             for label in ("exact", "recorded")}
    print_row(name, ratio(times["exact"], times["old"]), ratio(times["recorded"], times["old"]),
              ratio(gains["recorded"], gains["exact"]))


def record_clang(bench: Bench, folder: Path) -> None:
    train: Command = [bench.workload("clang") / "train"]
    target = bench.target("clang")
    outputs = {"old": target, "exact": folder / "exact", "recorded": folder / "recorded"}
    run([bench.rivet, "auto", target, "-o", outputs["exact"], "--", *train, target])
    repeated = f'for _ in $(seq {TRAINING_RUNS}); do "$@"; done'
    run([bench.rivet, "auto", target, "-o", outputs["recorded"], "--sample", "--",
         "sh", "-c", repeated, "-", *train, target])
    costs = race({label: bench.evaluation("clang", path) for label, path in outputs.items()},
                 bench.rounds)
    print_gain("clang", {label: cost.seconds for label, cost in costs.items()})


def record_postgres(bench: Bench, folder: Path) -> None:
    recording = folder / "postgres.data"
    outputs = {label: folder / f"{label}.fast" for label in ("exact", "recorded")}
    files = {label: path / POSTGRES.relative_to("/") for label, path in outputs.items()}
    for file in files.values():
        file.parent.mkdir(parents=True)
    work: Command = [DRIVER, "postgres", "eval", folder / "postgres"]
    attached = f"RECORD={bench.rivet} record -q -o {recording} --pid"
    run([DRIVER, "postgres", "init", folder / "postgres"])
    run([bench.rivet, "auto", POSTGRES, "-o", files["exact"], "--", *work])
    rate = 20000 / evaluation("postgres", folder)()
    run(["env", attached, f"TRANSACTIONS={int(rate * ATTACHED_SECONDS)}", *work])
    run([bench.rivet, "optimize", POSTGRES, "-p", recording, "-o", files["recorded"]])
    rivals = {label: evaluation("postgres", folder, bench.rivet, "run", path, "--")
              for label, path in outputs.items()}
    rivals["old"] = evaluation("postgres", folder)
    rivals["attached"] = evaluation("postgres", folder, "env", attached)
    times = take_turns(rivals, bench.rounds)
    print_gain("postgres", times)
    cost = ratio(times["attached"], times["old"])
    print(f"\nWhile recorded, PostgreSQL takes {cost} of its time.")


def recorded(bench: Bench) -> bool:
    """Profiles from `rivet record`, beside exact ones."""
    print_heading("From rivet record", "program", "exact / original", "recorded / original",
                  "share of the gain")
    with reachable_folder() as folder:
        record_clang(bench, Path(folder))
        record_postgres(bench, Path(folder))
    return True

#!/usr/bin/env python3
"""Checks that a tool with llvm-bolt's command line rewrites programs without changing them.

A rewrite that moves nothing fails, unless the case says `// case: unchanged[TAG,...] MODE...`.
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shutil
import struct
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

sys.dont_write_bytecode = True
from harness import Elf, Finished, execute  # noqa: E402

COMMON = Path(__file__).resolve().parent / "cases"
TOOL_TIMEOUT = 120
RUN_TIMEOUT = 10
RAW_PROFILE, TRAINING_PROFILE = "last-run.fdata", "training.fdata"

MODES = ("profiled", "shuffled", "instrumented", "all-passes")
OUTCOMES = ("pass", "unchanged", "refused", "crashed", "miscompiled")
PROFILED = (
    "-reorder-blocks=ext-tsp -reorder-functions=cdsort "
    "-split-functions -split-all-cold -split-eh -icf=safe"
).split()
SHUFFLED = (
    "-reorder-blocks=reverse -reorder-functions=random "
    "-split-functions -split-strategy=all -split-eh -lite=0"
).split()
ALL_PASSES = [
    "-rivet-passes=fold-copies",
    "-hugify",
    "-update-debug-sections",
]

COMPILERS = {  # (C, C++)
    ("x86-64", "gcc"): ("gcc", "g++"),
    ("x86-64", "clang"): ("clang-19", "clang++-19"),
    ("aarch64", "clang"): ("clang-19", "clang++-19"),
    ("aarch64", "gcc"): ("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"),
}
EMULATORS: dict[str, list[str]] = {
    "x86-64": [],
    "aarch64": ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"],
}
KINDS = {  # (compile flags, link flags)
    "pie": (["-fPIE"], ["-pie"]),
    "nopie": (["-fno-pie"], ["-no-pie"]),
    "static": (["-fno-pie", "-DCASE_STATIC"], ["-static"]),
    "dso": (["-fPIC", "-DCASE_DSO"], ["-shared", "-Wl,-soname,libcase.so"]),
}


class Config(NamedTuple):
    """A way to build. Its fields are also the tags that case directives test."""

    arch: str
    compiler: str
    linker: str
    kind: str
    symbols: str = "kept"  # or "stripped", as distributions ship programs


CONFIGS = {
    "gcc-bfd-pie": Config("x86-64", "gcc", "bfd", "pie"),
    "gcc-bfd-dso": Config("x86-64", "gcc", "bfd", "dso"),
    "clang-lld-dso": Config("x86-64", "clang", "lld", "dso"),
    "clang-lld-nopie": Config("x86-64", "clang", "lld", "nopie"),
    "gcc-gold-nopie": Config("x86-64", "gcc", "gold", "nopie"),
    "gcc-mold-pie": Config("x86-64", "gcc", "mold", "pie"),
    "gcc-bfd-static": Config("x86-64", "gcc", "bfd", "static"),
    "aarch64-pie": Config("aarch64", "gcc", "bfd", "pie"),
    "aarch64-dso": Config("aarch64", "gcc", "bfd", "dso"),
    "aarch64-static": Config("aarch64", "gcc", "bfd", "static"),
    "aarch64-clang-nopie": Config("aarch64", "clang", "lld", "nopie"),
    "gcc-pie-stripped": Config("x86-64", "gcc", "bfd", "pie", "stripped"),
    "gcc-dso-stripped": Config("x86-64", "gcc", "bfd", "dso", "stripped"),
    "clang-nopie-stripped": Config("x86-64", "clang", "lld", "nopie", "stripped"),
    "aarch64-pie-stripped": Config("aarch64", "gcc", "bfd", "pie", "stripped"),
}
DEFAULT_CONFIGS = [name for name, config in CONFIGS.items() if config.arch == "x86-64"]


class BrokenCase(Exception):
    """A case does not build or fails its own checks: no fault of the tool."""


class Result(NamedTuple):
    outcome: str
    detail: str = ""


@dataclass(frozen=True)
class Case:
    """One source file, or a folder of them."""

    name: str
    folder: Path
    files: list[Path]

    @property
    def sources(self) -> list[Path]:
        return [file for file in self.files if file.suffix in (".c", ".cc")]

    def directive(self, key: str, config: Config) -> list[str]:
        """The words of each `// case: key[tag,...] words` whose tags all hold for `config`."""
        pattern = re.compile(rf"^// case: {key}(?:\[(.*?)\])? (.*)$", re.MULTILINE)
        return [
            word
            for source in self.sources
            for tags, words in pattern.findall(source.read_text())
            if not tags or set(tags.split(",")) <= set(config)
            for word in words.split()
        ]

    def supports(self, config: Config) -> bool:
        needed, excluded = self.directive("only", config), self.directive("skip", config)
        return set(needed) <= set(config) and set(excluded).isdisjoint(config)


def find_cases(folder: Path) -> list[Case]:
    cases = []
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            cases.append(Case(path.name, path, sorted(p for p in path.rglob("*") if p.is_file())))
        elif path.suffix in (".c", ".cc") and path.name != "main.c":
            cases.append(Case(path.stem, folder, [path]))
    return cases


def build(case: Case, config: Config, folder: Path) -> None:
    """Leaves the case's objects, `program` and perhaps `libcase.so` in `folder`, cached."""
    cc, cxx = COMPILERS[config.arch, config.compiler]
    cflags, ldflags = KINDS[config.kind]
    common = ["-O2", "-g", f"-I{COMMON}"]
    if config.arch == "aarch64" and config.compiler == "clang":
        common += ["--target=aarch64-linux-gnu", "-mbranch-protection=standard"]
    objects = [str(folder / f"{index}.o") for index in range(len(case.sources))]
    commands = [
        [cxx if source.suffix == ".cc" else cc, *common, *cflags]
        + [*case.directive("cflags", config), "-c", str(source), "-o", output]
        for source, output in zip(case.sources, objects)
    ]
    driver = cxx if any(source.suffix == ".cc" for source in case.sources) else cc
    symbols = "-s" if config.symbols == "stripped" else "-Wl,--emit-relocs"
    link = [driver, f"-fuse-ld={config.linker}", symbols, *ldflags, *objects]
    link += case.directive("ldflags", config)
    main = [*common, "-x", "c", str(COMMON / "main.c"), "-x", "none", "-o", str(folder / "program")]
    if config.kind == "dso":
        commands.append([*link, "-o", str(folder / "libcase.so")])
        commands.append([cc, *main, f"-L{folder}", "-lcase", "-Wl,-rpath,$ORIGIN"])
    else:
        commands.append([*link, *cflags, *main])

    inputs = [file.read_bytes() for file in (*case.files, COMMON / "main.c", COMMON / "case.h")]
    key = hashlib.sha256(repr((commands, inputs)).encode()).hexdigest()
    if (folder / key).exists():
        return
    make_empty(folder)
    for command in commands:
        finished = execute(command, TOOL_TIMEOUT, cwd=case.folder)
        if finished.status != 0:
            raise BrokenCase(f"does not build: {finished.stderr.strip()}")
    (folder / key).touch()


def make_empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


class Subject:
    """One case in one configuration, built and known to pass its own checks."""

    def __init__(self, case: Case, config: Config, folder: Path, rivet: Path | None = None) -> None:
        self.config = config
        self.may_stay = case.directive("unchanged", config)
        self.rivet = rivet
        self.folder = folder
        built = folder / "original"
        build(case, config, built)
        self.original = built / ("libcase.so" if config.kind == "dso" else "program")
        self.names = {f.name for path in built.glob("*.o") for f in Elf(path).functions()}
        self.expected = {cold: self.run(built, cold) for cold in (False, True)}
        for finished in self.expected.values():
            if finished.status != 0:
                raise BrokenCase(f"fails as built: {finished.ending}: {finished.message}")

    def run(self, folder: Path, cold: bool) -> Finished:
        command = [*EMULATORS[self.config.arch], str(folder / "program")]
        return execute(command, RUN_TIMEOUT, cwd=folder, env={"CASE_COLD": str(int(cold))})

    def layout(self, path: Path) -> set[tuple[str, int, int]]:
        return {(f.name, f.address, f.size) for f in Elf(path).functions() if f.name in self.names}

    def has_moved(self, output: Path) -> bool:
        if self.config.symbols == "stripped":
            return any(s.name == ".text.rivet" and s.size for s in Elf(output).sections)
        return bool(self.layout(output) - self.layout(self.original))

    def rewrite(self, tools: Path, name: str, options: Sequence[str]) -> Result:
        """Rewrites the original into the subfolder `name`, and judges what comes out."""
        folder = self.folder / name
        make_empty(folder)
        output = folder / self.original.name
        if self.config.kind == "dso":
            shutil.copy(self.original.with_name("program"), folder)
        command = [str(tools / "llvm-bolt"), str(self.original), "-o", str(output), *options]
        tool = execute(command, TOOL_TIMEOUT, cwd=folder)
        (folder / "log").write_text(f"{' '.join(command)}\n{tool.stdout}{tool.stderr}")
        if tool.died:
            return Result("crashed", f"{tool.ending}: {tool.message}")
        if tool.status != 0 and tool.message and not output.exists():
            return Result("refused", tool.message)
        if tool.status != 0 or not output.exists():
            state = "an" if output.exists() else "no"
            return Result("crashed", f"{tool.ending} with {state} output file: {tool.message}")
        if "rejected a draft" in tool.stderr:
            return Result("miscompiled", tool.message)
        if self.rivet and "-instrument" not in options:
            verifier = execute([self.rivet, "verify", self.original, output], TOOL_TIMEOUT)
            if verifier.status != 0:
                return Result("miscompiled", f"verify: {verifier.ending}: {verifier.message}")
        return self.judge(output)

    def judge(self, output: Path) -> Result:
        raw_profile = output.with_name(RAW_PROFILE)
        for cold, expected in self.expected.items():
            actual = self.run(output.parent, cold)
            if not actual.behaves_like(expected):
                detail = f"CASE_COLD={cold:d}: {actual.ending}, last said {actual.message!r}"
                return Result("miscompiled", detail)
            if not cold and raw_profile.exists():  # keep it from the cold run
                raw_profile.rename(output.with_name(TRAINING_PROFILE))
        try:
            moved = self.has_moved(output)
        except (struct.error, ValueError, IndexError):
            return Result("miscompiled", "the symbol table is unreadable")
        return Result("pass" if moved or output.parent.name in self.may_stay else "unchanged")

    def instrument(self, tools: Path, name: str) -> tuple[Result, Path | None]:
        """Instruments and runs. Returns the verdict, and the profile if training went well."""
        options = ["-instrument", f"-instrumentation-file={self.folder / name / RAW_PROFILE}"]
        result = self.rewrite(tools, name, options)
        profile = self.folder / name / TRAINING_PROFILE
        if profile.exists() and profile.stat().st_size:
            return result, profile
        if result.outcome == "pass":
            return Result("miscompiled", "the instrumented program wrote no profile"), None
        return result, None

    def flat_profile(self) -> Path:
        """A made-up profile with samples at the entry of each of the case's functions."""
        path = self.folder / "flat.fdata"
        names = sorted(self.names | {f"{name}/1" for name in self.names})  # global or local
        path.write_text("no_lbr\n" + "".join(f"1 {name} 0 100\n" for name in names))
        return path

    def check(self, modes: Sequence[str], tools: Path, trainer: Path | None) -> dict[str, Result]:
        results = {}
        profile = None
        if "shuffled" in modes:
            results["shuffled"] = self.rewrite(tools, "shuffled", SHUFFLED)
        profiled = {"profiled": PROFILED, "all-passes": ALL_PASSES}
        wanted = [mode for mode in modes if mode in profiled]
        if "instrumented" in modes or (wanted and not trainer):
            results["instrumented"], profile = self.instrument(tools, "instrumented")
        if wanted and trainer:  # whose failures must not count against the tool under test
            profile = self.instrument(trainer, "training")[1] or self.flat_profile()
        for mode in wanted:
            if profile:
                results[mode] = self.rewrite(tools, mode, [f"-data={profile}", *profiled[mode]])
            else:
                outcome, detail = results["instrumented"]
                results[mode] = Result(outcome, f"(while training) {detail}")
        return {mode: results[mode] for mode in modes}


def tool_folder(text: str) -> Path:
    if not os.access(Path(text, "llvm-bolt"), os.X_OK):
        raise argparse.ArgumentTypeError(f"no llvm-bolt in {text}")
    return Path(text).resolve()


def parse_arguments() -> tuple[argparse.Namespace, list[Case]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tools", type=tool_folder, required=True, metavar="DIR", help="folder with llvm-bolt")
    add("--cases", type=Path, default=COMMON, metavar="DIR", help="folder of cases")
    add("--config", nargs="+", action="extend", choices=CONFIGS, metavar="NAME", help="%(choices)s")
    add("--case", nargs="+", action="extend", metavar="NAME", help="default: all")
    add("--mode", nargs="+", action="extend", choices=MODES, help="default: all")
    add("--profile-tools", type=tool_folder, metavar="DIR", help="train with these tools instead")
    add("--verify", type=Path, metavar="RIVET", help="also have this rivet verify each output")
    add("--work", type=Path, metavar="DIR", help="keep builds, outputs and logs here")
    add("-j", type=int, default=os.cpu_count(), metavar="N", dest="jobs", help="parallel jobs")
    arguments = parser.parse_args()
    if not arguments.cases.is_dir():
        parser.error(f"{arguments.cases} is not a folder")
    cases = find_cases(arguments.cases.resolve())
    if unknown := set(arguments.case or ()) - {case.name for case in cases}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    return arguments, [case for case in cases if not arguments.case or case.name in arguments.case]


def summary(counts: Counter[str]) -> str:
    return " ".join(f"{outcome}={counts[outcome]}" for outcome in OUTCOMES)


def run_all(arguments: argparse.Namespace, cases: list[Case], work: Path) -> bool:
    counts: dict[str, Counter[str]] = {mode: Counter() for mode in arguments.mode or MODES}
    broken = 0

    def check(case: Case, config: str) -> dict[str, Result]:
        subject = Subject(case, CONFIGS[config], work / case.name / config, arguments.verify)
        return subject.check(list(counts), arguments.tools, arguments.profile_tools)

    pool = ThreadPoolExecutor(arguments.jobs)
    try:
        jobs = {
            f"{case.name} {config}": pool.submit(check, case, config)
            for case in cases
            for config in dict.fromkeys(arguments.config or DEFAULT_CONFIGS)
            if case.supports(CONFIGS[config])
        }
        for label, job in jobs.items():
            try:
                for mode, (outcome, detail) in job.result().items():
                    counts[mode][outcome] += 1
                    if outcome != "pass":
                        print(f"{outcome:11} {label} {mode} {detail}".rstrip(), flush=True)
            except BrokenCase as error:
                broken += 1
                print(f"{'broken':11} {label} {error}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)

    for mode, count in counts.items():
        print(f"{mode}: {summary(count)}")
    total = sum(counts.values(), Counter[str]())
    print(f"total={total.total()} {summary(total)}" + (f" broken={broken}" if broken else ""))
    return total["pass"] == total.total() and not broken


def main() -> int:
    arguments, cases = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="corpus-") as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        return 0 if run_all(arguments, cases, work) else 1


if __name__ == "__main__":
    sys.exit(main())

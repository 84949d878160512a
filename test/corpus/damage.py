#!/usr/bin/env python3
"""Feeds damaged ELF files and profiles to a tool with llvm-bolt's command line."""

from __future__ import annotations

import argparse
import os
import random
import struct
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.dont_write_bytecode = True
import run  # noqa: E402
from harness import Elf, execute  # noqa: E402

CASE, CONFIG = "switch_tables", "gcc-bfd-pie"
TIMEOUT = 20
# AddressSanitizer reserves terabytes of address space, and has a limit of its own.
MEMORY_MIB = None if "hard_rss_limit_mb" in os.environ.get("ASAN_OPTIONS", "") else 4096
FAILURES = ("crash", "hang", "wrong")
OUTCOMES = ("refused", "accepted", *FAILURES)
R_X86_64_PLT32 = 4
DT_RELASZ, DT_RELA, DT_INIT_ARRAY = 8, 7, 25

Damaged = tuple[str, bytes | None]  # a name and the file's contents; None makes a folder


def damaged_programs(path: Path, rng: random.Random) -> Iterator[Damaged]:
    elf = Elf(path)
    data = elf.data
    text, symtab, strtab, relas, frames, dynamic = map(
        elf.section, (".text", ".symtab", ".strtab", ".rela.text", ".eh_frame", ".dynamic")
    )

    def read(offset: int, form: str) -> int:
        return int(struct.unpack_from("<" + form, data, offset)[0])

    def poke(offset: int, form: str, value: int) -> bytes:
        field = struct.pack("<" + form, value)
        return data[:offset] + field + data[offset + len(field) :]

    def huge(bits: int) -> int:
        """Far out of range for a field this wide, yet not a reserved value."""
        return rng.randrange(1 << (bits - 2), 1 << (bits - 1))

    def dynamic_value(tag: int) -> int:
        entries = range(dynamic.offset, dynamic.offset + dynamic.size, 16)
        return next(entry + 8 for entry in entries if read(entry, "Q") == tag)

    yield "empty", b""
    yield "not-elf", rng.randbytes(4096)
    yield "folder", None
    stripped = path.with_name("stripped")
    execute(["strip", "-o", stripped, path], TIMEOUT)
    yield "stripped", stripped.read_bytes()

    yield "cut-in-header", data[: rng.randrange(5, 64)]
    yield "cut-after-header", data[:64]
    yield "cut-in-text", data[: text.offset + rng.randrange(text.size)]
    yield "cut-before-section-headers", data[: elf.shoff]
    yield "cut-in-section-headers", data[: -rng.randrange(1, 64)]

    yield "header-class", poke(4, "B", 1)
    yield "header-machine", poke(18, "H", huge(16))
    yield "header-phoff", poke(32, "Q", huge(64))
    yield "header-shoff", poke(40, "Q", 2**64 - 64)
    yield "header-phnum", poke(56, "H", huge(16))
    yield "header-shnum", poke(60, "H", huge(16))
    yield "header-shstrndx", poke(62, "H", huge(16))

    yield "section-name", poke(text.header, "I", huge(32))
    yield "section-offset", poke(text.header + 24, "Q", huge(64))
    yield "section-size", poke(text.header + 32, "Q", 2**64 - 1)
    yield "symtab-link", poke(symtab.header + 40, "I", huge(32))
    yield "symtab-entsize", poke(symtab.header + 56, "Q", 0)
    yield "strtab-unterminated", poke(strtab.offset + strtab.size - 1, "B", ord("x"))
    yield "rela-target-section", poke(relas.header + 44, "I", huge(32))

    functions = {function.name: function for function in elf.functions()}
    symbol = functions[rng.choice(("dense", "sparse", "unchecked"))].entry
    yield "symbol-name", poke(symbol, "I", huge(32))
    yield "symbol-section", poke(symbol + 6, "H", huge(16))
    yield "symbol-value", poke(symbol + 8, "Q", huge(64))
    yield "symbol-size", poke(symbol + 16, "Q", huge(64))

    # The first call in case_run, which every run makes.
    caller = functions["case_run"]
    call = next(
        entry
        for entry in range(relas.offset, relas.offset + relas.size, 24)
        if read(entry + 8, "I") == R_X86_64_PLT32
        and 0 <= read(entry, "Q") - caller.address < caller.size
    )
    yield "relocation-offset", poke(call, "Q", huge(64))
    yield "relocation-type", poke(call + 8, "I", rng.randrange(100, 200))
    yield "relocation-symbol", poke(call + 12, "I", huge(32))
    # The bytes are what runs. A tool that trusts this addend over them breaks the call.
    yield "relocation-disagrees", poke(call + 16, "q", read(call + 16, "q") + rng.randrange(1, 16))

    first_fde = frames.offset + 4 + read(frames.offset, "I")
    yield "eh-frame-length", poke(frames.offset, "I", huge(32))
    yield "eh-frame-cie-pointer", poke(first_fde + 4, "I", huge(32))
    yield "eh-frame-range", poke(first_fde + 12, "I", huge(32))

    yield "dynamic-rela", poke(dynamic_value(DT_RELA), "Q", huge(64))
    yield "dynamic-relasz", poke(dynamic_value(DT_RELASZ), "Q", huge(64))
    yield "dynamic-init-array", poke(dynamic_value(DT_INIT_ARRAY), "Q", huge(64))


def damaged_profiles(rng: random.Random) -> Iterator[Damaged]:
    # A record: from (is symbol, name, offset), to (the same), mispredictions, count.
    good = b"1 main 0 1 case_run 0 0 1\n1 case_run 0 1 dense/1 0 0 20000\n"
    yield "empty", b""
    yield "folder", None
    yield "binary", rng.randbytes(4096)
    yield "cut-in-record", good[: -rng.randrange(7, 25)]
    yield "missing-field", good + b"1 dense/1 0 1 dense/1 5\n"
    yield "extra-field", good + b"1 dense/1 0 1 dense/1 5 0 1 1\n"
    yield "bad-symbol-flag", good + b"9 dense/1 0 1 dense/1 5 0 1\n"
    yield "bad-offset", good + b"1 dense/1 xyz 1 dense/1 5 0 1\n"
    far = rng.getrandbits(40)
    yield "offset-past-function", good + b"1 dense/1 %x 1 dense/1 ffffffffffffffff 0 9\n" % far
    yield "random-offsets", good + b"".join(
        b"1 sparse/1 %x 1 sparse/1 %x 0 %d\n" % (rng.randrange(200), rng.randrange(200), count)
        for count in range(300)
    )
    yield "negative-count", good + b"1 case_run 0 1 sparse/1 0 0 -5\n"
    yield "count-too-long", good + b"1 case_run 0 1 sparse/1 0 0 " + b"9" * 40 + b"\n"
    yield "counts-overflow", good + b"1 case_run 0 1 sparse/1 0 0 %d\n" % (2**63 - 1) * 4
    yield "long-name", good + b"1 " + b"n" * 2**20 + b" 0 1 dense/1 0 0 1\n"
    yield "wrong-header", b"no_lbr\n" + good


def write(path: Path, contents: bytes | None) -> Path:
    run.make_empty(path.parent)
    if contents is None:
        path.mkdir()
    else:
        path.write_bytes(contents)
        path.chmod(0o755)
    return path


def attempt(subject: run.Subject, tools: Path, damaged: Path, is_profile: bool) -> run.Result:
    output = damaged.with_name("output") / "program"
    output.parent.mkdir()
    program = subject.original if is_profile else damaged
    options = [f"-data={damaged}", *run.PROFILED] if is_profile else run.SHUFFLED
    command = [str(tools / "llvm-bolt"), str(program), "-o", str(output), *options]
    tool = execute(command, TIMEOUT, memory_mib=MEMORY_MIB)
    if tool.status is None:
        return run.Result("hang")
    if tool.died:
        return run.Result("crash", f"{tool.ending}: {tool.message}")
    if tool.status != 0:
        if not tool.message:
            return run.Result("crash", f"{tool.ending} without a message")
        if output.exists():
            return run.Result("wrong", f"refused, yet left an output file: {tool.message}")
        return run.Result("refused", tool.message)
    if not output.is_file() or not output.read_bytes().startswith(b"\x7fELF"):
        return run.Result("wrong", "exit 0 without an ELF output file")
    for cold, expected in subject.expected.items():
        actual = subject.run(output.parent, cold)
        if actual.behaves_like(expected):
            continue
        # A damaged .dynamic breaks the input too; to fail in the same way is no fault.
        broken_input = damaged.parent.name.startswith("dynamic-")
        if not (broken_input and actual.behaves_like(subject.run(damaged.parent, cold))):
            return run.Result("wrong", f"CASE_COLD={cold:d}: {actual.ending}")
    return run.Result("accepted")


def run_all(tools: Path, seed: int, verbose: bool, work: Path) -> bool:
    case = next(case for case in run.find_cases(run.COMMON) if case.name == CASE)
    subject = run.Subject(case, run.CONFIGS[CONFIG], work)

    # A tool that refuses everything must not pass.
    intact = write(work / "intact" / "program", subject.original.read_bytes())
    control = attempt(subject, tools, intact, is_profile=False)
    if control.outcome != "accepted":
        print(f"the undamaged program is not handled: {control.outcome}: {control.detail}")
        return False

    rng = random.Random(seed)
    counts: Counter[str] = Counter()
    for kind, filename, inputs in (
        ("elf", "program", damaged_programs(subject.original, rng)),
        ("fdata", "profile.fdata", damaged_profiles(rng)),
    ):
        for name, contents in inputs:
            path = write(work / kind / name / filename, contents)
            outcome, detail = attempt(subject, tools, path, is_profile=kind == "fdata")
            counts[outcome] += 1
            if verbose or outcome in FAILURES:
                print(f"{outcome:8} {kind}/{name} {detail}".rstrip(), flush=True)

    print(f"total={counts.total()}", *(f"{outcome}={counts[outcome]}" for outcome in OUTCOMES))
    return not any(counts[outcome] for outcome in FAILURES)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tools", type=run.tool_folder, required=True, metavar="DIR", help="folder with llvm-bolt")
    add("--seed", type=int, default=1, metavar="N", help="varies the damage")
    add("--work", type=Path, metavar="DIR", help="keep the damaged files here")
    add("-v", "--verbose", action="store_true", help="list good outcomes too")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="damage-") as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        return 0 if run_all(arguments.tools, arguments.seed, arguments.verbose, work) else 1


if __name__ == "__main__":
    sys.exit(main())

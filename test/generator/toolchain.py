"""The ways to build a generated program. Linkers are called directly, which is much cheaper."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from random import Random

DRIVER = Path(__file__).resolve().with_name("driver.c")

COMPILERS = {
    ("x86-64", "gcc"): ["gcc", "-pipe"],
    ("x86-64", "clang"): ["clang-19"],
    ("aarch64", "gcc"): ["aarch64-linux-gnu-gcc", "-pipe"],
    ("aarch64", "clang"): ["clang-19", "--target=aarch64-linux-gnu"],
}
LINKERS = {
    ("x86-64", "bfd"): ["ld.bfd"],
    ("x86-64", "gold"): ["ld.gold"],
    ("x86-64", "lld"): ["ld.lld-19", "--threads=1"],
    ("x86-64", "mold"): ["mold", "--no-fork", "--no-threads"],
    ("aarch64", "bfd"): ["aarch64-linux-gnu-ld.bfd"],
    ("aarch64", "gold"): ["aarch64-linux-gnu-ld.gold"],
    ("aarch64", "lld"): ["ld.lld-19", "--threads=1"],
    ("aarch64", "mold"): ["mold", "--no-fork", "--no-threads"],
}
LOADERS = {"x86-64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}
EMULATORS: dict[str, list[str]] = {
    "x86-64": [],
    "aarch64": ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"],
}
CODE_MODELS = {"nopie": "-fno-pie", "pie": "-fPIE", "dso": "-fPIC"}
SYMBOLS: dict[str, list[str]] = {
    "relocations": ["--emit-relocs"],
    "symbols": [],
    "stripped": ["-s"],
}
FREESTANDING = ["-w", "-nostdinc", "-fno-stack-protector", "-c"]

# Each is used for about one program in eight, where the words before it hold.
OPTIONAL_FLAGS = [
    ("", "-ffunction-sections -fdata-sections"),
    ("", "-fno-omit-frame-pointer"),
    ("", "-fno-asynchronous-unwind-tables -fno-unwind-tables"),
    ("", "-fno-plt"),
    ("", "-falign-functions=1"),
    ("", "-g"),
    ("gcc", "-fno-toplevel-reorder"),
    ("x86-64", "-fcf-protection"),
    ("x86-64 gcc", "-mcmodel=medium"),
    ("x86-64 clang", "-fbasic-block-sections=all"),
    ("aarch64", "-mbranch-protection=standard"),
    ("aarch64 gcc", "--param=case-values-threshold=4"),
]
OPTIONAL_LINK_FLAGS = [
    ("", "-z now"),
    ("bfd", "-z noseparate-code"),
    ("bfd x86-64", "-z pack-relative-relocs"),
    ("lld", "--no-rosegment"),
    ("lld", "--pack-dyn-relocs=relr"),
    ("lld", "--icf=safe"),
]


def pick(random: Random, weights: dict[str, int]) -> str:
    return random.choices(list(weights), list(weights.values()))[0]


@dataclass(frozen=True)
class Toolchain:
    arch: str
    compiler: str
    linker: str
    kind: str
    symbols: str  # "relocations", "symbols" or "stripped": how much the linker leaves
    flags: list[str]
    link_flags: list[str]

    @staticmethod
    def choose(random: Random, source: str, may_strip: bool) -> Toolchain:
        """The weights favour the tools that start fastest."""
        arch = pick(random, {"x86-64": 9, "aarch64": 1})
        compiler = pick(random, {"gcc": 3, "clang": 1})
        linker = pick(random, {"bfd": 8, "gold": 5, "lld": 3, "mold": 3})
        kind = pick(random, {"pie": 5, "nopie": 4, "dso": 1})
        symbols = pick(random, {"relocations": 3, "symbols": 1, "stripped": 1})
        level = pick(random, {"-O0": 1, "-O1": 2, "-O2": 8, "-O3": 1, "-Os": 2})

        def some(options: list[tuple[str, str]]) -> list[str]:
            return [
                word
                for needs, words in options
                if random.random() < 1 / 8 and set(needs.split()) <= {arch, compiler, linker}
                for word in words.split()
            ]

        if symbols == "stripped" and not may_strip:
            symbols = "symbols"
        flags = [level, *some(OPTIONAL_FLAGS)]
        if "- &&" in source:  # labels in different sections have no distance
            flags = [flag for flag in flags if "basic-block-sections" not in flag]
        return Toolchain(arch, compiler, linker, kind, symbols, flags, some(OPTIONAL_LINK_FLAGS))

    def __str__(self) -> str:
        names = [self.arch, self.compiler, self.linker, self.kind, self.symbols]
        return " ".join([*names, *self.flags, *self.link_flags])

    def compile_driver(self, output: Path) -> list[str]:
        flags = [*FREESTANDING, "-O1", CODE_MODELS[self.kind]]
        return [*COMPILERS[self.arch, "gcc"], *flags, str(DRIVER), "-o", str(output)]

    def compile(self, source: str, output: str) -> list[str]:
        flags = [*FREESTANDING, CODE_MODELS[self.kind], *self.flags]
        return [*COMPILERS[self.arch, self.compiler], *flags, source, "-o", output]

    def link(self, objects: list[str], output: str) -> list[str]:
        kinds: dict[str, list[str]] = {
            "nopie": [],
            "pie": ["-pie", "--dynamic-linker", LOADERS[self.arch]],
            "dso": ["-shared", "-soname", "libgenerated.so"],
        }
        flags = ["--build-id", "--eh-frame-hdr", "-z", "noexecstack"]
        flags += kinds[self.kind] + SYMBOLS[self.symbols]
        return [*LINKERS[self.arch, self.linker], *flags, *self.link_flags, *objects, "-o", output]

    def link_host(self, driver: Path, library: str, output: str) -> list[str]:
        """A program that finds the shared object in LD_LIBRARY_PATH."""
        flags = ["-pie", "-E", "-z", "noexecstack", "--dynamic-linker", LOADERS[self.arch]]
        return [*LINKERS[self.arch, "bfd"], *flags, str(driver), library, "-o", output]

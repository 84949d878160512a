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
CXX_LIBRARY_NAMES = ["libstdc++.so.6", "libgcc_s.so.1"]
CXX_LIBRARIES = {
    "x86-64": [f"/usr/lib/x86_64-linux-gnu/{name}" for name in CXX_LIBRARY_NAMES],
    "aarch64": [f"/usr/aarch64-linux-gnu/lib/{name}" for name in CXX_LIBRARY_NAMES],
}
STRIPPERS = {"x86-64": "strip", "aarch64": "aarch64-linux-gnu-strip"}
POSITION_FLAGS = {"nopie": "-fno-pie", "pie": "-fPIE", "dso": "-fPIC"}
SYMBOLS: dict[str, list[str]] = {
    "relocations": ["--emit-relocs"],
    "symbols": [],
    "globals": [],  # after `strip -x`
    "stripped": ["-s"],
}
STRIPPED_SHARE = 0.75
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
    ("gcc", "-falign-jumps=1 -falign-labels=1 -falign-loops=1"),
    ("c++", "-fno-rtti"),
    ("c++", "-fvisibility-inlines-hidden"),
    ("x86-64 clang", "-fbasic-block-sections=all"),
    ("aarch64", "-mbranch-protection=standard"),
    ("aarch64 gcc", "--param=case-values-threshold=4"),
]
UNWIND_TABLES_OFF = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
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


def choose_code_model(random: Random, arch: str, kind: str) -> tuple[list[str], list[str]]:
    """Flags for the compiler, and for the linker."""
    if arch == "aarch64":  # whose large model has no position-independent form
        model = pick(random, {"small": 6, "tiny": 1, "large": 2 if kind == "nopie" else 0})
    else:
        model = pick(random, {"small": 16, "medium": 1, "large": 3})
    if arch == "x86-64" and model == "large" and kind != "nopie" and random.random() < 1 / 4:
        return ["-mcmodel=large", "-fno-pic"], ["-z", "notext"]  # the loader patches the code
    return [f"-mcmodel={model}"] if model != "small" else [], []


@dataclass(frozen=True)
class Toolchain:
    language: str  # "c" or "c++"
    arch: str
    compiler: str
    linker: str
    kind: str
    symbols: str  # how much is left: a key of SYMBOLS
    flags: list[str]
    link_flags: list[str]

    @staticmethod
    def choose(random: Random, language: str, source: str, may_strip: bool) -> Toolchain:
        """The weights favour the tools that start fastest."""
        arch = pick(random, {"x86-64": 12, "aarch64": 1})
        compiler = pick(random, {"gcc": 4, "clang": 1})
        if language == "c++" and "goto *" in source:
            compiler = "gcc"  # clang lets no computed goto pass another label's variables
        linker = pick(random, {"bfd": 8, "gold": 5, "lld": 2, "mold": 2})
        kind = pick(random, {"pie": 6, "nopie": 3, "dso": 1})
        symbols = pick(random, {"relocations": 4, "symbols": 1})
        if may_strip and random.random() < STRIPPED_SHARE:
            symbols = pick(random, {"stripped": 5, "globals": 1})
        level = pick(random, {"-O0": 1, "-O1": 2, "-O2": 8, "-O3": 1, "-Os": 2})

        traits = {language, arch, compiler, linker}

        def some(options: list[tuple[str, str]]) -> list[str]:
            return [
                word
                for needs, words in options
                if random.random() < 1 / 8 and set(needs.split()) <= traits
                for word in words.split()
            ]

        model_flags, model_link_flags = choose_code_model(random, arch, kind)
        if linker == "gold" and (arch, compiler) != ("x86-64", "gcc"):
            model_flags, model_link_flags = [], []  # gold stops with an internal error
        if linker == "mold" and (arch == "aarch64" or model_link_flags):
            model_flags, model_link_flags = [], []  # mold lacks their relocations
        if linker == "lld" and language == "c++" and model_link_flags:
            model_flags, model_link_flags = [], []  # lld has no text relocations in .eh_frame
        if (arch, compiler) == ("aarch64", "clang") and symbols != "relocations":
            # rivet refuses this model without relocations.
            model_flags = [flag for flag in model_flags if flag != "-mcmodel=large"]
        flags = [level, *model_flags, *some(OPTIONAL_FLAGS)]
        if "- (char *)&&" in source:  # labels in different sections have no distance
            flags = [flag for flag in flags if "basic-block-sections" not in flag]
        if symbols == "stripped":  # unwind records are then all that shows where functions are
            flags = [flag for flag in flags if flag not in UNWIND_TABLES_OFF]
        link_flags = [*model_link_flags, *some(OPTIONAL_LINK_FLAGS)]
        return Toolchain(language, arch, compiler, linker, kind, symbols, flags, link_flags)

    def __str__(self) -> str:
        names = [self.language, self.arch, self.compiler, self.linker, self.kind, self.symbols]
        return " ".join([*names, *self.flags, *self.link_flags])

    def compile_driver(self, output: Path) -> list[str]:
        flags = [*FREESTANDING, "-O1", POSITION_FLAGS[self.kind]]
        return [*COMPILERS[self.arch, "gcc"], *flags, str(DRIVER), "-o", str(output)]

    def compile(self, source: str, output: str) -> list[str]:
        flags = [*FREESTANDING, POSITION_FLAGS[self.kind], *self.flags, "-x", self.language]
        return [*COMPILERS[self.arch, self.compiler], *flags, source, "-o", output]

    def link(self, objects: list[str], output: str) -> list[str]:
        loader = ["--dynamic-linker", LOADERS[self.arch]]
        libraries = CXX_LIBRARIES[self.arch] if self.language == "c++" else []
        kinds: dict[str, list[str]] = {
            "nopie": loader if libraries else [],
            "pie": ["-pie", *loader],
            "dso": ["-shared", "-soname", "libgenerated.so"],
        }
        flags = ["--build-id", "--eh-frame-hdr", "-z", "noexecstack", "--allow-shlib-undefined"]
        flags += kinds[self.kind] + SYMBOLS[self.symbols] + self.link_flags
        return [*LINKERS[self.arch, self.linker], *flags, *objects, *libraries, "-o", output]

    def discard_locals(self, path: str) -> list[str]:
        return [STRIPPERS[self.arch], "-x", path]

    def link_host(self, driver: Path, library: str, output: str) -> list[str]:
        """A program that finds the shared object in LD_LIBRARY_PATH."""
        flags = ["-pie", "-E", "-z", "noexecstack", "--dynamic-linker", LOADERS[self.arch]]
        flags.append("--allow-shlib-undefined")
        return [*LINKERS[self.arch, "bfd"], *flags, str(driver), library, "-o", output]

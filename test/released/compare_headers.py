#!/usr/bin/env python3
"""Prints each way in which a newer header would misread a program built against an older one.

usage: compare_headers.py OLD.h NEW.h
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def clang(header: Path, text: str, *options: str) -> str:
    command = ["clang-19", "-xc", "-", f"-I{header.parent.parent}", "-include", str(header)]
    return subprocess.check_output([*command, *options], input=text, text=True)


def layout(header: Path, names: list[str]) -> dict[str, tuple[int, list[tuple[int, str]]]]:
    """Each struct's size, and the offset and declaration of each of its members."""
    uses = "".join(f"char size_of_{name}[sizeof({name})];" for name in names)
    dump = clang(header, uses, "-fsyntax-only", "-Xclang", "-fdump-record-layouts")
    return {
        name: (int(size), [(int(at), text) for at, text in re.findall(r"(\d+) \|   (\S.*)", body)])
        for name, body, size in re.findall(r"\| (Rivet\w+)\n(.*?)sizeof=(\d+)", dump, re.DOTALL)
    }


def values(header: Path, names: list[str]) -> dict[str, str]:
    uses = "".join(f"int value_of_{name} = {name};" for name in names)
    listing = clang(header, uses, "-S", "-emit-llvm", "-o-")
    return dict(re.findall(r"@value_of_(\w+) = .* i32 (-?\d+)", listing))


def differences(old: Path, new: Path) -> Iterator[str]:
    text = old.read_text()
    structs = re.findall(r"typedef struct \{.*?\} (\w+);", text, re.DOTALL)
    old_layout, new_layout = layout(old, structs), layout(new, structs)
    for name in structs:
        (size, members), (new_size, new_members) = old_layout[name], new_layout[name]
        for offset, member in members:
            if (offset, member) not in new_members:
                yield f"{name}: `{member}` is no longer at {offset}"
        for offset, member in new_members:
            is_padding = re.search(r"\bpadding\w*$", member)
            if offset < size and (offset, member) not in members and not is_padding:
                yield f"{name}: `{member}` is at {offset}, within the released size of {size}"
        if new_size != size and members[0][1] != "size_t size":
            yield f"{name} has no `size`, and cannot grow"

    constants = re.findall(r"\bRIVET_\w+", text)
    old_values, new_values = values(old, constants), values(new, constants)
    for name in constants:
        if old_values[name] != new_values[name]:
            yield f"{name} was {old_values[name]}, and is {new_values[name]}"

    # The compiler fails on a second declaration of a function that does not agree.
    prototypes = re.findall(r"^\w.*\brivet_\w+\([^;]*;", text, re.MULTILINE)
    clang(new, "".join(prototypes), "-fsyntax-only")


if __name__ == "__main__":
    for difference in differences(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()):
        print(difference)

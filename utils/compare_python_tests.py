#!/usr/bin/env python3
"""Runs CPython's own tests under an interpreter and its optimised forms, and compares each result.

The tests are in Debian's libpython3.11-testsuite. These modules are quick, and need no network.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

MODULES = """
abc abstract_numbers array augassign base64 baseexception bigaddrspace binascii binop bisect bool
bytes call cgitb charmapcodec class cmath code codeccallbacks codeop collections colorsys compare
complex contains context contextlib copy copyreg coroutines cprofile csv dataclasses decorators
defaultdict deque descr descrtut dict dictcomps dictviews difflib dis dynamic enum enumerate errno
except_star exception_group exception_hierarchy exception_variations extcall fileio float flufl
fnmatch format fractions frame fstring funcattrs functools generators genericalias genericclass
genexps getopt global grammar graphlib hash heapq html index int int_literal isinstance iter iterlen
keywordonlyarg list listcomps long marshal memoryio memoryview metaclass named_expressions opcodes
operator ordered_dict patma peepholer positional_only_arg pow pprint print property raise range re
reprlib richcmp scope setcomps shlex slice sort string strtod struct structseq subclassinit super
syntax sys_setprofile sys_settrace textwrap tuple types typing unary unpack unpack_ex utf8source
weakset with yield_from
""".split()


def results_of(interpreter: Path) -> Counter[tuple[str, str]]:
    """How often each test case had each outcome."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        subprocess.run([interpreter.resolve(), "-m", "test", "--junit-xml", report,
                        *(f"test_{module}" for module in MODULES)],
                       cwd=folder, stdout=subprocess.DEVNULL, check=False)
        if not report.exists():
            sys.exit(f"{interpreter} did not finish the tests")
        return Counter((case.get("name", ""), outcome(case))
                       for case in ElementTree.parse(report).iter("testcase"))


def outcome(case: ElementTree.Element) -> str:
    return next((tag for tag in ("error", "failure", "skipped") if case.find(tag) is not None),
                "passed")


def summary(results: Counter[tuple[str, str]]) -> str:
    totals = Counter(kind for _, kind in results.elements())
    return ", ".join(f"{count} {kind}" for kind, count in totals.most_common())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("original", type=Path)
    parser.add_argument("optimised", type=Path, nargs="+")
    arguments = parser.parse_args()
    expected = results_of(arguments.original)
    print(f"{arguments.original}: {len(MODULES)} modules, {summary(expected)}", flush=True)
    status = 0
    for interpreter in arguments.optimised:
        found = results_of(interpreter)
        different = sorted({name for name, _ in (expected - found) + (found - expected)})
        print(f"{interpreter}: {summary(found)}; {len(different)} different", *different, sep="\n")
        status |= bool(different)
    return status


if __name__ == "__main__":
    sys.exit(main())

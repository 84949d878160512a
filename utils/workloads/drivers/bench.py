"""Each input runs the shared tasks on its own data, and two tasks of its own."""

import _decimal  # an extension module: it binds to the target's exported symbols
import ast
import collections
import csv
import dataclasses
import difflib
import fractions
import heapq
import io
import json
import pickle
import pprint
import random
import re
import sys
import textwrap
import tomllib
import zlib
from collections.abc import Iterator

rng = random.Random(sys.argv[1])


def words(n: int) -> list[str]:
    return ["".join(rng.choices("etaoinsr", k=rng.randint(2, 6))) for _ in range(n)]


def records(n: int) -> list[dict[str, object]]:
    return [{"id": i, "name": w, "score": rng.random(), "tags": words(2)}
            for i, w in enumerate(words(n))]


def serialise(n: int) -> object:
    data = pickle.loads(pickle.dumps(json.loads(json.dumps(records(n), indent=1))))
    return pprint.pformat(data[: n // 4])


def text(n: int) -> object:
    lines = textwrap.fill(" ".join(words(n)), 60)
    lines = re.sub(r"\b(\w)(\w*?)s\b", lambda m: m[2] + m[1].upper(), lines)
    return collections.Counter(lines.split()).most_common(50)


def compiler(n: int) -> object:
    def expression(depth: int) -> str:
        if depth == 0:
            return rng.choice(["x", "len(str(x))", "sum(i for i in range(3))",
                               str(rng.randrange(99))])
        return (f"({expression(depth - 1)} {rng.choice(['+', '-', '*', 'or', '^'])} "
                f"{expression(depth - 1)})")

    return [eval(ast.unparse(ast.parse(expression(4))), {"x": x}) for x in range(n)]


@dataclasses.dataclass(order=True)
class Job:
    due: int
    name: str

    def steps(self) -> Iterator[str]:
        yield from self.name
        if self.due % 5 == 0:
            raise TimeoutError(self.name)


def objects(n: int) -> object:
    queue: list[Job] = []
    log: list[int | str] = []
    for name in words(n):
        heapq.heappush(queue, Job(rng.randrange(n), name))
    while queue:
        try:
            log.append(len(set(heapq.heappop(queue).steps())))
        except TimeoutError as error:
            log.append(f"{error!r:>24}")
    return log


def numbers(n: int) -> object:
    exact = sum(fractions.Fraction(rng.randrange(99), rng.randrange(1, 300)) for _ in range(n))
    return exact, sum(_decimal.Decimal(rng.randrange(10**9)) / 7 for _ in range(n))


def differences(n: int) -> object:
    old = words(n)
    return list(difflib.unified_diff(old, [w if rng.random() < 0.9 else w.upper() for w in old]))


def tables(n: int) -> object:
    out = io.StringIO()
    csv.writer(out).writerows(row.values() for row in records(n))
    return sorted(csv.reader(io.StringIO(out.getvalue())), key=lambda row: float(row[2]))


def settings(n: int) -> object:
    return tomllib.loads("".join(f'[t{i}]\nname = "{w}"\nsize = [{i}, 1.5]\n'
                                 for i, w in enumerate(words(n))))


def searches(n: int) -> object:
    haystack = " ".join(words(200))
    return [len(re.findall(f"(?:{w}|{w[::-1]})[a-m]*", haystack)) for w in words(n)]


PLANS = {
    "train": {serialise: 12000, text: 70000, compiler: 400, objects: 25000, numbers: 25000,
              differences: 6000, tables: 10000},
    "eval": {numbers: 20000, objects: 28000, compiler: 500, text: 60000, serialise: 10000,
             settings: 5000, searches: 1500},
}
for task, size in PLANS[sys.argv[1]].items():
    print(task.__name__, zlib.crc32(repr(task(size)).encode()))

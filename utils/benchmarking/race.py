"""Timing rivals on a machine whose speed drifts.

On a virtual machine one run of a program may take half as long again as the next, since neighbours
share its core and its caches. So the rivals of a round are all started at once, on one processor,
and take turns of a twentieth of a second, while the others are stopped. Each then meets the same
drift. A slower rival gets longer turns, so that all of them end together.
"""

import math
import os
import select
import shlex
import signal
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass

from .measure import Command, Failed, with_interval

# Refilling the caches after another's turn takes well under a hundredth of this.
TURN_SECONDS = 0.05
ERROR_RATE = 0.05


def processor() -> int:
    """The one that races run on. The servers of the workloads choose the same."""
    return (os.cpu_count() or 1) - 1


class Runner:
    """A command that runs only during its turns."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.seconds = 0.0
        self.process = subprocess.Popen(
            ["sh", "-c", 'kill -STOP $$; exec "$@"', "-", *command], start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        self.exit_notice = os.pidfd_open(self.process.pid)

    def take_turn(self, seconds: float) -> bool:
        """Returns whether it has more to do."""
        start = time.perf_counter()
        os.killpg(self.process.pid, signal.SIGCONT)
        has_ended = select.select([self.exit_notice], [], [], seconds)[0]
        if not has_ended:
            os.killpg(self.process.pid, signal.SIGSTOP)
        self.seconds += time.perf_counter() - start
        if has_ended and self.process.wait():
            raise Failed(f"{shlex.join(map(str, self.command))}: status {self.process.returncode}")
        return not has_ended

    def close(self) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        os.close(self.exit_notice)


def run_round(commands: Sequence[Command], turns: Sequence[float], first: int) -> list[float]:
    runners = [Runner(command) for command in commands]
    waiting = [(first + i) % len(runners) for i in range(len(runners))]
    try:
        while waiting:
            waiting = [i for i in waiting if runners[i].take_turn(turns[i])]
    finally:
        for runner in runners:
            runner.close()
    return [runner.seconds for runner in runners]


def median_with_interval(ratios: Sequence[float]) -> list[float]:
    """The interval is the sign test's, and needs six ratios or more."""
    ordered, count = sorted(ratios), len(ratios)
    outside = 0
    while 2 * sum(math.comb(count, i) for i in range(outside + 1)) <= ERROR_RATE * 2**count:
        outside += 1
    ends = [ordered[outside - 1], ordered[-outside]] if outside else []
    return [statistics.median(ordered), *ends]


@dataclass
class Race:
    rounds: list[list[float]]  # the seconds of each rival

    def seconds(self, rival: int) -> float:
        return statistics.median(times[rival] for times in self.rounds)

    def ratios(self, rival: int, other: int) -> list[float]:
        """The one's time over the other's."""
        return median_with_interval([times[rival] / times[other] for times in self.rounds])

    def ratio(self, rival: int, other: int) -> str:
        return with_interval(self.ratios(rival, other))


def race(commands: Sequence[Command], rounds: int) -> Race:
    """A first round, which is not counted, fills the page cache and sets the turns."""
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {processor()})
    try:
        so_far = Race([run_round(commands, [TURN_SECONDS] * len(commands), 0)])
        for index in range(rounds):
            turns = [TURN_SECONDS * so_far.ratios(i, 0)[0] for i in range(len(commands))]
            so_far.rounds.append(run_round(commands, turns, index))
    finally:
        os.sched_setaffinity(0, processors)
    return Race(so_far.rounds[1:])

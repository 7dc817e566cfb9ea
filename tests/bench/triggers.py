"""
What a capture of each type costs the program that it watches. Each program times its own work,
and the runs with and without take turns. Fails if dd under --type syscall misses its target.
"""
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple

from captures import Capture
from harness import EMBERCTL, Compiler, Daemon, words

# The recorder has hooks of its own, and a benchmark of its own.
UNRECORDED = [f"--set=recorder.{part}=false" for part in ["waits", "memory", "events"]]
ROUNDS = 5
MOST_FOR_DD = 3


class Case(NamedTuple):
    watcher: str
    event: str
    command: Callable[[int], list]
    count: int


def seconds_of(command: list) -> float:
    result = subprocess.run(words(command), capture_output=True, text=True, check=True,
                            env={**os.environ, "LC_ALL": "C"})
    return float(re.search(r"(?:copied,|took) (\S+) s", result.stderr)[1])


def watched_seconds(daemon: Daemon, case: Case) -> float:
    command = case.command(case.count)
    if case.watcher == "strace -c":
        return seconds_of(["strace", "-c", "-o", "/dev/null", *command])
    if case.watcher.endswith(", not selected"):
        capture = Capture(daemon, type=case.watcher.partition(",")[0], pid=daemon.process.pid)
        seconds = seconds_of(command)
        capture.stop()
        return seconds
    return seconds_of([EMBERCTL, "--socket", daemon.socket, "capture", "--type", case.watcher,
                       "--", *command])


def all_cases(build: Compiler) -> list[Case]:
    events, allocations = build("events.c"), build("allocations.c")

    def dd(calls: int) -> list:
        return ["dd", "if=/dev/zero", "of=/dev/null", "bs=1k", f"count={calls // 2}"]

    def churn(pairs: int) -> list:
        return [allocations, pairs, "churn"]

    return [
        Case("syscall", "a call of dd bs=1k", dd, 2_000_000),
        Case("syscall, not selected", "a call of dd bs=1k", dd, 2_000_000),
        Case("io", "a call of dd bs=1k", dd, 2_000_000),
        Case("io, not selected", "a call of dd bs=1k", dd, 2_000_000),
        Case("strace -c", "a call of dd bs=1k", dd, 20_000),
        Case("faults", "a minor fault", lambda faults: [events, "faults", faults // 4], 60_000),
        Case("spawn", "a thread or process", lambda tasks: [events, "spawn", tasks // 5], 1000),
        Case("alloc", "a malloc and free", churn, 200_000),
        Case("inuse", "a malloc and free", churn, 30_000),
    ]


def main() -> int:
    ratios = {}
    print(f"{'watched by':22} {'event':20} {'alone':>10} {'watched':>10} {'ratio':>7}  range")
    with tempfile.TemporaryDirectory() as name, Daemon(Path(name), *UNRECORDED) as daemon:
        for case in all_cases(Compiler(Path(name))):
            pairs = [(seconds_of(case.command(case.count)), watched_seconds(daemon, case))
                     for _ in range(ROUNDS)]
            alone, watched = (statistics.median(side) / case.count * 1e6 for side in zip(*pairs))
            each = sorted(second / first for first, second in pairs)
            ratios[case.watcher] = statistics.median(each)
            print(f"{case.watcher:22} {case.event:20} {alone:7.3f} µs {watched:7.3f} µs "
                  f"{ratios[case.watcher]:7.2f}  {each[0]:.2f} to {each[-1]:.2f}", flush=True)
    if ratios["syscall"] > MOST_FOR_DD:
        print(f"dd under --type syscall took more than {MOST_FOR_DD} times as long")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

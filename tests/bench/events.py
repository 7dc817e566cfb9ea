"""
The CPU time that a probe adds to each call, under --event and under bpftrace's stack count. The
program reads its own CPU clock, and the runs take turns. Fails if --event costs more.
"""
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import EMBERCTL, Compiler, Daemon, cpu_seconds, words

CALLS = 1_000_000
ROUNDS = 9


def nanoseconds_a_call(command: list) -> float:
    output = subprocess.run(words(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            text=True, check=True).stdout
    return float(re.search(r"^cpu (\S+)", output, re.M)[1]) / CALLS * 1e9


def main() -> int:
    with tempfile.TemporaryDirectory() as name, Daemon(Path(name)) as daemon:
        # The kernel emulates a no-op. A single step costs both tools the same, and drowns the rest.
        program = Compiler(Path(name))("probed.cpp", "-fpatchable-function-entry=1", compiler="g++")
        work = [program, "calls", CALLS // 4]
        commands = {
            "alone": work,
            "--event": [EMBERCTL, "--socket", daemon.socket, "capture", "--event",
                        "uprobe:shop::price", "--max-overhead", "100%", "--", *work],
            "bpftrace": ["bpftrace", "-c", " ".join(words(work)), "-e",
                         f"uprobe:{program}:_ZN4shop5priceEl {{ @[ustack] = count(); }}"]}
        before = sum(map(cpu_seconds, daemon.pids))
        rounds = [list(map(nanoseconds_a_call, commands.values())) for _ in range(ROUNDS)]
        spent = sum(map(cpu_seconds, daemon.pids)) - before
    costs = dict(zip(commands, zip(*rounds)))
    for watcher, each in costs.items():
        print(f"{watcher:10} {statistics.median(each):6.0f} ns a call, "
              f"{min(each):.0f} to {max(each):.0f}")
    print(f"emberd took {spent / ROUNDS:.2f} s for each capture, loading included")
    return int(statistics.median(costs["--event"]) > statistics.median(costs["bpftrace"]))


if __name__ == "__main__":
    sys.exit(main())

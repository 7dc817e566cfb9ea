"""
The CPU time of a probed call, under --event and under bpftrace's stack count. Two copies of a
program run at once on one CPU, so that both meet the same noise, and each reads its own CPU clock.
Fails if --event costs more.
"""
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import EMBERCTL, Compiler, Daemon, cpu_seconds, words

CALLS = 1_000_000
ROUNDS = 9
START_UP = 3  # Seconds for both tools to place their probes.


def nanoseconds_a_call(commands: list) -> list[float]:
    runs = [subprocess.Popen(words(["taskset", "-c", 0, *command]), stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            for command in commands]
    time.sleep(START_UP)
    for run in runs:
        print(file=run.stdin, flush=True)
    return [float(re.findall(r"^cpu (\S+)", run.communicate()[0], re.M)[0]) / CALLS * 1e9
            for run in runs]


def main() -> int:
    with tempfile.TemporaryDirectory() as name, Daemon(Path(name)) as daemon:
        # The kernel emulates a no-op. A single step costs both tools the same, and drowns the rest.
        program = Compiler(Path(name))("probed.cpp", "-fpatchable-function-entry=1", compiler="g++")
        # Probes belong to a file, so each tool gets its own.
        copy = shutil.copy(program, f"{program}-copy")
        work = ["calls", CALLS // 4, "wait"]
        commands = {
            "alone": [shutil.copy(program, f"{program}-alone"), *work],
            "--event": [EMBERCTL, "--socket", daemon.socket, "capture", "--event",
                        "uprobe:shop::price", "--max-overhead", "100%", "--", program, *work],
            "bpftrace": ["bpftrace", "-c", " ".join(words([copy, *work])), "-e",
                         f"uprobe:{copy}:_ZN4shop5priceEl {{ @[ustack] = count(); }}"]}
        before = sum(map(cpu_seconds, daemon.pids))
        rounds = [nanoseconds_a_call(list(commands.values())) for _ in range(ROUNDS)]
        spent = sum(map(cpu_seconds, daemon.pids)) - before
    for watcher, each in zip(commands, zip(*rounds)):
        print(f"{watcher:10} {statistics.median(each):6.0f} ns a call, "
              f"{min(each):.0f} to {max(each):.0f}")
    ratios = [ember / bpftrace for _, ember, bpftrace in rounds]
    print(f"ratio      {statistics.median(ratios):6.3f}, {min(ratios):.3f} to {max(ratios):.3f}")
    print(f"emberd took {spent / ROUNDS:.2f} s for each capture, loading included")
    return int(statistics.median(ratios) > 1)


if __name__ == "__main__":
    sys.exit(main())

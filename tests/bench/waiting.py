"""What offcpu and wall captures cost a pipe ping-pong, and a crowd of mostly idle threads."""
import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system/helpers"))
from harness import EMBERCTL, Compiler, Daemon, Processes, cpu_seconds, wait_until  # noqa: E402

# The recorder has hooks of its own, and a benchmark of its own.
UNRECORDED = [f"--set=recorder.{part}=false" for part in ["waits", "memory", "events"]]
ROUND_TRIPS = 60000
CROWD = 2000


def links_of(pid: int) -> int:
    """The BPF links that a process holds."""
    try:
        return sum("bpf_link" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())
    except FileNotFoundError:
        return 0


@contextmanager
def tracing(tool: str, daemon: Daemon, pid: int) -> Iterator[None]:
    with Processes() as processes:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if tool == "offcputime":
            tracer = processes.start("offcputime", "-p", pid, **quiet)
            wait_until(lambda: links_of(tracer.pid), "offcputime to attach")
        elif tool != "nothing":
            kind, _, unselected = tool.partition(", ")
            tracer = processes.start(EMBERCTL, "--socket", daemon.socket, "capture", "--type", kind,
                                     "-p", os.getpid() if unselected else pid, **quiet)
            wait_until(lambda: any(map(links_of, daemon.pids)), "emberd to attach")
        time.sleep(0.1)
        yield
        if tool not in ("nothing", "offcputime"):
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait() == 0


def ping_pong(tool: str, daemon: Daemon) -> float:
    """Microseconds for a round trip. Two threads, so that one pid selects both ends."""
    command = f"read go; exec perf bench -f simple sched pipe --threaded -l {ROUND_TRIPS}"
    with Processes() as processes:
        bench = processes.start("taskset", "-c", max(os.sched_getaffinity(0)), "sh", "-c", command,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        with tracing(tool, daemon, bench.pid):
            return float(bench.communicate("\n")[0].split()[-1]) * 1e6 / ROUND_TRIPS


def compare_ping_pong(daemon: Daemon, rounds: int) -> bool:
    tools = ["nothing", "offcpu", "wall", "offcpu, not selected", "offcputime"]
    times = [{tool: ping_pong(tool, daemon) for tool in tools} for _ in range(rounds)]
    slowdown = {}
    print(f"perf bench sched pipe on one CPU, medians of {rounds} rounds")
    for tool in tools:
        ratios = sorted(100 * (each[tool] / each["nothing"] - 1) for each in times)
        slowdown[tool] = statistics.median(ratios)
        print(f"  {tool:22} {statistics.median(each[tool] for each in times):5.2f} us"
              f" {slowdown[tool]:+6.1f}%  ({ratios[0]:+.0f} to {ratios[-1]:+.0f})")
    return slowdown["offcpu"] < min(15, slowdown["offcputime"])


def watch_crowd(daemon: Daemon, folder: Path, seconds: int) -> bool:
    with Processes() as processes:
        crowd = processes.start(Compiler(folder)("waits.c"), "crowd", CROWD, 1000,
                                stdout=subprocess.PIPE)
        crowd.stdout.readline()
        before = sum(map(cpu_seconds, daemon.pids))
        profile = daemon.capture(seconds, "--type", "wall", "-p", crowd.pid)
        share = 100 * (sum(map(cpu_seconds, daemon.pids)) - before) / seconds
    print(f"{seconds} s of wall on {CROWD} threads that each wake once a second\n"
          f"  emberd used {share:.2f}% of one CPU, and accounted for"
          f" {100 * profile.total / 1e6 / seconds / (CROWD + 1):.1f}% of their time")
    return share < 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        with Daemon(Path(name), *UNRECORDED) as daemon:
            met = [compare_ping_pong(daemon, options.rounds),
                   watch_crowd(daemon, Path(name), options.seconds)]
    print("both targets are met" if all(met) else "a target is missed")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())

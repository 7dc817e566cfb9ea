"""What the flight recorder costs: all of its parts on against all off."""
import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import usage
from harness import WORKLOADS, Compiler, Daemon, Processes, wait_until
from incidents import start_ready
from overhead import print_head, print_row, spread

ALL_OFF = "[recorder]\nwaits = false\nruns = false\nmemory = false\nevents = false\n"
SETTLING_SECONDS = 10
IDLE_THREADS = 10000
ROUND_TRIPS = 100000
PING_PONG_PAIRS = 20


@contextmanager
def started(is_on: bool) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory(prefix="ember-bench-") as name:
        folder = Path(name)
        (folder / "emberd.conf").write_text("" if is_on else ALL_OFF)
        with Daemon(folder, config=folder / "emberd.conf") as daemon:
            yield daemon


def meet_this_process() -> None:
    """A sweep does so at once. The other daemon would in mid-run, and hide part of the cost."""
    end = time.process_time() + 1
    while time.process_time() < end:
        Path("/proc/self/stat").read_text()


@contextmanager
def off_and_on() -> Iterator[list[Daemon]]:
    """Side by side, since a host's speed changes by more between runs than the recorder costs."""
    with started(False) as off, started(True) as on:
        meet_this_process()
        time.sleep(SETTLING_SECONDS)
        yield [off, on]


def shares_of_a_cpu(daemons: list[Daemon], wait: Callable[[], object]) -> list[float]:
    with usage.bpf_run_times():
        began, spent = time.monotonic(), [usage.cpu_seconds(each.pids) for each in daemons]
        wait()
        elapsed = time.monotonic() - began
        return [100 * (usage.cpu_seconds(each.pids) - before) / elapsed
                for each, before in zip(daemons, spent)]


def stored_bytes(daemon: Daemon) -> int:
    daemon.stop()
    return sum(path.stat().st_size for path in daemon.data.rglob("history*"))


def under_load(load: str, seconds: int) -> tuple[list[float], list[float]]:
    """Percent of the machine, and the bytes that history grew by in a second."""
    with off_and_on() as daemons:
        costs = shares_of_a_cpu(daemons, lambda: subprocess.run(
            [WORKLOADS / f"{load}-load", str(seconds)], cwd=daemons[0].folder, check=True,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        return ([cost / (os.cpu_count() or 1) for cost in costs],
                [stored_bytes(each) / seconds for each in daemons])


def among_idle_threads(build: Compiler, seconds: int) -> list[float]:
    with Processes() as processes:
        start_ready(processes.start, build("incidents.c"), "idlers", IDLE_THREADS - 200)
        processes.start(build("waits.c"), "crowd", 200, 1000, stdout=subprocess.DEVNULL)
        with off_and_on() as daemons:
            return shares_of_a_cpu(daemons, lambda: time.sleep(seconds))


def round_trip() -> float:
    command = f"taskset -c {max(os.sched_getaffinity(0))} perf bench -f simple sched pipe -l"
    return float(subprocess.check_output([*command.split(), str(ROUND_TRIPS)]).split()[-1])


def ping_pong_slowdowns() -> list[float]:
    """One daemon is switched on and off, so that the two of a pair are close in time."""
    slowdowns = []
    with started(False) as daemon:
        def timed(is_on: bool) -> float:
            (daemon.folder / "emberd.conf").write_text("" if is_on else ALL_OFF)
            daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda: daemon.status()["recorder"]["events"]["on"] == is_on, "the reload")
            return round_trip()

        for _ in range(PING_PONG_PAIRS):
            slowdowns.append(100 * (timed(True) / timed(False) - 1))
    return slowdowns


def main() -> None:
    parts = ["ping-pong", "steady", "mixed", "threads"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("Sampling needs root: run sudo make bench-recorder")

    def compare(title: str, pairs: list[list[float]], digits: int) -> None:
        columns = zip(*((off, on, on - off) for off, on in pairs))
        print_row(title, *(spread(list(column), 1, digits) for column in columns))

    print_head("", "Off", "On", "Difference")
    if "ping-pong" in options.parts:
        low, middle, high = statistics.quantiles(ping_pong_slowdowns())
        print_row("ping-pong, % slower", "", "",
                  f"{middle:.1f} (quartiles {low:.1f} and {high:.1f})")
    for load in (part for part in ["steady", "mixed"] if part in options.parts):
        runs = [under_load(load, options.seconds) for _ in range(options.rounds)]
        compare(f"{load} load, % of machine", [costs for costs, _ in runs], 3)
        compare(f"{load} load, history bytes/s", [sizes for _, sizes in runs], 0)
    if "threads" in options.parts:
        with tempfile.TemporaryDirectory(prefix="ember-bench-") as tools:
            build = Compiler(Path(tools))
            compare(f"{IDLE_THREADS:,} threads, % of one CPU",
                    [among_idle_threads(build, options.seconds) for _ in range(options.rounds)], 3)


if __name__ == "__main__":
    main()

"""Ember's cost beside its peers': the same loads, interleaved in one run."""
import argparse
import os
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import usage
from contenders import CONTENDERS, SLOWDOWN_CONTENDERS
from harness import WORKLOADS, Compiler, Daemon, Processes, unique_name, wait_until

MEGABYTE = 1024 * 1024
LOADS = {
    "steady": "{workloads}/steady-load {seconds}",
    "mixed": "{workloads}/mixed-load {seconds}",
    "runtimes": "node {workloads}/split.js {seconds} & "
                "java -cp {tools} Split {seconds}; wait",
    "starts": "{storm} 1000 {seconds}",
    "ruby": "ruby {workloads}/cart/cart.rb split {seconds}",
    "php": "php {workloads}/cart/cart.php split {seconds}",
    "go": "{tools}/gopher busy {seconds}",
    "threads": "timeout --foreground {seconds} {incidents} idlers 9800 & "
               "timeout --foreground {seconds} {waits} crowd 200 1000; wait",
    "switches": "{switches} 200000 {seconds}",
    "idle": "sleep {seconds}",
}
COLUMNS = [("busy", "Load, % of machine", 100, 0), ("samples", "Samples", 1, 0),
           ("cpu", "CPU, % of machine", 100, 3), ("later_cpu", "In the second half", 100, 3),
           ("start_cpu", "CPU to start, s", 1, 2), ("report_cpu", "CPU to draw, s", 1, 2),
           ("all_cpu", "CPU in all, s", 1, 2), ("memory", "Memory, MB", 1 / MEGABYTE, 1),
           ("report_memory", "Largest process to draw, MB", 1 / MEGABYTE, 1),
           ("complete", "Complete, %", 100, 1),
           ("disk", "Disk, KB", 1 / 1024, 0), ("to_svg", "To SVG, ms", 1000, 0),
           ("wake_ups", "Wake-ups/s", 1, 1), ("lost", "Lost", 1, 0)]


@contextmanager
def held_load(folder, script):
    """A shell in a cgroup of its own, which runs the script when sent a line, then sends one."""
    mount = next(line.split()[1] for line in open("/proc/mounts") if " cgroup2 " in line)
    cgroup = Path(mount, unique_name("ember-bench-"))
    cgroup.mkdir()
    try:
        with Processes() as processes:
            load = processes.start("sh", "-c", f"read go; ({script}) > /dev/null; echo; read end",
                                   cwd=folder, stdin=subprocess.PIPE, bufsize=0,
                                   stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            (cgroup / "cgroup.procs").write_text(str(load.pid))
            load.cgroup, load.members = cgroup, set()
            yield load
    finally:
        wait_until(lambda: not (cgroup / "cgroup.procs").read_text(), "the load to end")
        cgroup.rmdir()
        for pid in load.members:
            Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def measure(contender, script, frequency, pause):
    """Reading the memory takes about 10 ms of CPU. With a `pause` of None it waits for the end."""
    with tempfile.TemporaryDirectory(prefix="ember-bench-") as name:
        folder = Path(name)
        with held_load(folder, script) as load:
            profiler = contender(folder, load, frequency)
            time.sleep(0.3)
            pids = profiler.pids
            started, cpu, woken = time.monotonic(), usage.cpu_seconds(pids), usage.wake_ups(pids)
            load.stdin.write(b"go\n")
            memory, readings = 0, [(started, cpu)]
            while not select.select([load.stdout], [], [], pause)[0]:
                memory = max(memory, usage.memory_bytes(pids))
                load.members.update((load.cgroup / "cgroup.procs").read_text().split())
                readings.append((time.monotonic(), usage.cpu_seconds(pids)))
            (middle, half), ended = readings[len(readings) // 2], time.monotonic()
            elapsed, whole = ended - started, usage.cpu_seconds(pids)
            start_cpu, cpu = cpu, whole - cpu
            figures = {"cpu": cpu / elapsed / os.cpu_count(), "start_cpu": start_cpu,
                       "later_cpu": (whole - half) / (ended - middle) / os.cpu_count(),
                       "wake_ups": (usage.wake_ups(pids) - woken) / elapsed,
                       "busy": usage.cgroup_seconds(load.cgroup) / elapsed / os.cpu_count(),
                       "memory": max(memory, usage.memory_bytes(pids)), **profiler.finish()}
        if (folder / "work").exists():
            figures["work"] = float((folder / "work").read_text())
    return {**figures, "all_cpu": cpu + figures.get("report_cpu", 0)}


def spread(values, scale=1, digits=0):
    values = [value * scale for value in values if value is not None]
    if not values:
        return "-"
    low, middle, high = (f"{value:,.{digits}f}" for value in
                         (min(values), statistics.median(values), max(values)))
    return middle if low == high else f"{middle} ({low}-{high})"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def interleave(contenders, script, frequency, rounds, pause=None):
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            results[name].append(measure(contender, script, frequency, pause))
    return results


def compare_costs(options, places):
    contenders = {name: CONTENDERS[name] for name in options.profilers}
    print_head("Load", "Profiler", *[title for _, title, _, _ in COLUMNS])
    for load in options.loads:
        script = LOADS[load].format(seconds=options.seconds, **places)
        pause = None if load == "idle" else 0.5
        for name, runs in interleave(contenders, script, 49, options.rounds, pause).items():
            print_row(load, name, *[spread([run.get(key) for run in runs], scale, digits)
                                    for key, _, scale, digits in COLUMNS])


def compare_slowdowns(options, places):
    results = interleave(SLOWDOWN_CONTENDERS, f"{places['fixed_work']} > work", 999, options.rounds)
    alone = statistics.median(run["work"] for run in results.pop("nothing"))
    print_head("At 999 Hz", "Slowdown of fixed work, %", "Samples", "Lost")
    for name, runs in results.items():
        print_row(name, spread([run["work"] / alone - 1 for run in runs], 100, 1),
                  *[spread([run.get(key) for run in runs]) for key in ("samples", "lost")])


def time_to_first_sample(folder, busy_program):
    """From emberd's launch to its first sample of a program that keeps every CPU busy."""
    with Processes() as processes:
        busy = processes.start(busy_program, stdout=subprocess.DEVNULL)
        launched = time.time()
        with Daemon(folder) as daemon:
            script = wait_until(lambda: daemon.ctl("dump", "-p", busy.pid, "--format",
                                                   "perf-script", status=None).stdout, "a sample")
    return min(map(float, re.findall(r" (\d+\.\d+): ", script))) - launched


def time_to_flame_graph(folder):
    with Daemon(folder) as daemon:
        ended = daemon.ctl("capture", "-q", "-o", folder / "out.svg", "--", "sh", "-c",
                           f"{WORKLOADS}/mixed-load 30; date +%s.%N").stdout
        return time.time() - float(ended)


def measure_delays(options, places):
    def rounds(timer, *arguments):
        return spread([timer(Path(tempfile.mkdtemp(dir=places["tools"])), *arguments)
                       for _ in range(options.rounds)], 1000)

    print_head("Ember", "ms")
    print_row("start to first sample", rounds(time_to_first_sample, places["fixed_work"]))
    print_row("end of a 30 s capture to its SVG", rounds(time_to_flame_graph))


def main():
    if "EMBER_OTEL_PROFILER" in os.environ:
        from otel_profiler import OtelProfiler
        CONTENDERS["OpenTelemetry"] = OtelProfiler
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--loads", nargs="*", choices=LOADS, default=list(LOADS))
    parser.add_argument("--profilers", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--parts", nargs="+", choices=["cost", "slowdown", "latency"],
                        default=["cost", "slowdown", "latency"])
    options = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("Sampling needs root: run sudo make bench")
    with tempfile.TemporaryDirectory(prefix="ember-bench-") as tools, usage.bpf_run_times():
        build = Compiler(Path(tools))
        places = {"workloads": WORKLOADS, "tools": tools, "storm": build("spawn_storm.c"),
                  "fixed_work": build("fixed_work.c"), "incidents": build("incidents.c"),
                  "waits": build("waits.c"), "switches": build("switches.c")}
        if "cost" in options.parts:
            if "runtimes" in options.loads:
                subprocess.run(["javac", "-d", tools, WORKLOADS / "Split.java"], check=True)
            if "go" in options.loads:
                subprocess.run(["go", "build", "-o", tools, WORKLOADS / "gopher.go"], check=True)
            compare_costs(options, places)
        if "slowdown" in options.parts:
            compare_slowdowns(options, places)
        if "latency" in options.parts:
            measure_delays(options, places)


if __name__ == "__main__":
    main()

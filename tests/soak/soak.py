"""
Usage: soak.py [MINUTES]. Runs one daemon under process churn, runtimes, captures and queries.
Fails unless its memory, descriptors and mappings level off, and every sample is accounted for.
"""
import itertools
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from captures import Capture
from carts import Cart, releases
from expect import SIGMAS, Steal, with_user_stack
from harness import WORKLOADS, Compiler, Daemon, Folded, Processes, unique_name, wait_until
from large import MB, Cost, Watch, copies, highest
from serving import ask, connect, reload

FREQUENCY = 49
CAPTURE_FREQUENCY = 499
STARTS_PER_SECOND = 60
PROGRAMS = 3000
ROUND_SECONDS = 2
TYPES = ["offcpu", "wall", "syscall", "faults", "spawn", "lock", "alloc", "inuse", "io", "rss",
         "io-time", "event"]
FORMATS = ["folded", "svg", "pprof", "json", "speedscope", "dot", "top", "perf-script", "ember",
           "trace", "groups"]
RUNTIME_SECONDS = 0.3
# How far the last third's median may lie above the middle third's. Dictionaries fill and are
# emptied by turns, so memory has a slow swing even when nothing leaks.
SLACK = Cost(memory=2 * MB, descriptors=20, mappings=20)


def runtime_commands(folder):
    subprocess.run(["javac", "-d", folder, WORKLOADS / "Split.java"], check=True)
    subprocess.run(["go", "build", "-o", folder, WORKLOADS / "gopher.go"], check=True)
    return [["java", "-cp", folder, "Split", RUNTIME_SECONDS],
            ["node", WORKLOADS / "split.js", RUNTIME_SECONDS],
            [folder / "gopher", "busy", RUNTIME_SECONDS],
            ["/usr/bin/python3", WORKLOADS / "busy_python.py", RUNTIME_SECONDS, folder / "done"],
            *(Cart(name).command("split", RUNTIME_SECONDS)
              for name in ("ruby", "php", "perl", "erlang", *releases("dotnet")[-1:]))]


class Soak:
    def __init__(self, folder, minutes):
        self.seconds = minutes * 60
        self.build = Compiler(folder)
        self.name = unique_name()
        self.maze = self.build("maze.c", name=f"{self.name}m")
        self.crowd = self.build("crowd.c", name=f"{self.name}c")
        self.prefix = copies(self.crowd, folder, PROGRAMS)
        self.runtimes = runtime_commands(folder)
        self.config = folder / "emberd.conf"
        # Short ages, so that both steps of the roll-up run within the soak.
        self.config.write_text(f"[sampling]\nfrequency = {FREQUENCY}\n[history]\n"
                               f"exact_age = {self.seconds / 10}\nfine_age = {self.seconds / 3}\n")
        self.daemon = Daemon(folder, config=self.config)
        self.counts = Counter()
        self.failures = []

    def check(self, holds, claim):
        print("ok    " if holds else "FAILED", claim)
        if not holds:
            self.failures.append(claim)

    def get(self, path):
        answer = ask(self.daemon, path)
        assert answer.status == 200, (path, answer)
        self.counts["queries"] += 1
        return answer.body

    def capture(self, kind, processes):
        """One of CPU time and one of another type, over a process with stacks never seen before."""
        maze = processes.start("sh", "-c", f"read _; exec {self.maze} 0.1 12",
                               stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        cpu = Capture(self.daemon, frequency=CAPTURE_FREQUENCY, comm=self.maze.name)
        asked = {"event": f"uprobe:{self.maze}:main"} if kind == "event" else {"type": kind}
        other = Capture(self.daemon, **asked, pid=maze.pid)
        self.counts["maze seconds"] += float(maze.communicate(b"\n")[0])
        self.counts["captured"] += cpu.folded().total
        other.stop(format="json")
        self.counts["captures"] += 2

    def query(self, form):
        recent = f"last={self.seconds / 30}&comm={self.name}"
        self.get(f"/v1/profile?{recent}&format={form}")
        self.get(f"/v1/timeline?{recent}")
        self.get(f"/v1/doctor?{recent}")
        for route in "stalls", "events", "threads":
            self.get(f"/v1/{route}?{recent}")
        self.get(f"/v1/explain?last={self.seconds / 30}")
        self.get("/metrics")

    def walk_away(self):
        """A client that leaves in the middle of its capture."""
        with connect(self.daemon) as client:
            client.sendall(f"GET /v1/capture?seconds=60&comm={self.name} HTTP/1.1\r\n"
                           "Host: localhost\r\n\r\n".encode())
            wait_until(lambda: json.loads(self.get("/v1/status"))["captures"], "the capture")
        self.counts["captures"] += 1

    def load(self):
        self.counts["processes"] = int(self.seconds * STARTS_PER_SECOND)
        with Processes() as processes:
            crowd = processes.start(self.crowd, self.counts["processes"], STARTS_PER_SECOND,
                                    self.prefix, PROGRAMS, stdout=subprocess.PIPE)
            for number in itertools.takewhile(lambda _: crowd.poll() is None, itertools.count()):
                end = time.monotonic() + ROUND_SECONDS
                runtime = processes.start(*self.runtimes[number % len(self.runtimes)],
                                          stdout=subprocess.DEVNULL)
                self.capture(TYPES[number % len(TYPES)], processes)
                self.query(FORMATS[number % len(FORMATS)])
                assert runtime.wait() == 0, runtime.args
                if number % 10 == 9:
                    self.walk_away()
                time.sleep(max(end - time.monotonic(), 0))
            self.counts["crowd seconds"] = float(crowd.communicate()[0])

    def check_levels(self, costs):
        third = len(costs) // 3
        parts = [Cost(*map(statistics.median, zip(*costs[start:start + third])))
                 for start in (0, third, len(costs) - third)]
        for field, unit in zip(Cost._fields, (MB, 1, 1)):
            first, middle, last, peak, slack = (
                getattr(each, field) / unit for each in (*parts, highest(costs), SLACK))
            self.check(last <= middle + slack,
                       f"{field}: medians of {first:.1f}, {middle:.1f} and {last:.1f} by thirds, "
                       f"and a peak of {peak:.1f}")

    def check_count(self, what, samples, seconds, frequency, stolen):
        expected = seconds * frequency
        error = SIGMAS * math.sqrt(expected)
        self.check(expected - error <= samples <= expected + error + stolen * frequency,
                   f"{what}: {samples:.0f} samples, for CPU time that is worth {expected:.0f}")

    def check_accounts(self, stolen_share):
        whole = f"last={self.seconds + 3600}"
        for what, program in ("crowd", self.crowd), ("maze", self.maze):
            profile = Folded(self.get(f"/v1/profile?{whole}&comm={program.name}").decode())
            seconds = self.counts[f"{what} seconds"]
            self.check_count(f"history of the {what}", profile.total, seconds, FREQUENCY,
                             seconds * stolen_share)
        seconds = self.counts["maze seconds"]
        self.check_count("captures of the maze", self.counts["captured"], seconds,
                         CAPTURE_FREQUENCY, seconds * stolen_share)

        spinner = with_user_stack(self.daemon.run(self.build("spinner.c"), 0.3))
        self.check(spinner.share("main", "outer", "hot") > 0.9, "a new program is still named")

        # With sampling stopped, the counters and the history must agree to the sample.
        self.config.write_text(self.config.read_text() + "[sampling]\nalways_on = false\n")
        reload(self.daemon)
        wait_until(lambda: self.daemon.status()["frequency"] == 0, "sampling to stop")
        status = self.daemon.status()
        kept = json.loads(self.get(f"/v1/doctor?{whole}"))["quality"]
        self.check((kept["samples"], kept["samples_lost"])
                   == (status["samples"], status["samples_lost"]),
                   f"the history holds {kept['samples']} samples and {kept['samples_lost']} lost; "
                   f"the daemon counted {status['samples']} and {status['samples_lost']}")
        self.check(status["captures"] == 0, "no capture is left running")

    def run(self):
        with self.daemon:
            with Watch(self.daemon, 1) as watch, Steal() as steal:
                self.load()
            print(", ".join(f"{self.counts[name]} {name}"
                            for name in ("processes", "captures", "queries")),
                  f"in {self.seconds / 60:g} minutes, with {steal.seconds:.1f} s stolen")
            self.check_levels(watch.costs)
            self.check_accounts(self.daemon.status()["steal_percent"] / 100)
        self.check(self.daemon.process.returncode == 0, "the daemon stops cleanly")
        return not self.failures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ember-soak-") as scratch:
        Path(scratch).chmod(0o755)
        sys.exit(not Soak(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 30).run())

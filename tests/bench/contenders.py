"""Each profiler, from its start to a flame graph. Only the load's own samples are drawn."""
import atexit
import json
import os
import re
import signal
import subprocess
import time

import usage
from harness import EMBERCTL, Daemon, Folded, wait_until, words
from serving import child_named

ENTRY = re.compile(r"_start$|_dl_start|__libc_start_|start_thread|clone3?$")
# Ember and OpenTelemetry's profiler go on loading after they have begun to sample.
SETTLING_SECONDS = 6
NO_USER_STACK = re.compile(r"do_exit|sys_execve")


def run_measured(command, folder):
    """Runs a pipeline. Gives its CPU seconds, and the memory of its largest process."""
    # A child of our own would start with this process's peak as its own.
    process = subprocess.Popen(["/usr/bin/time", "-f", "%M", "-o", "peak", "sh", "-c", command],
                               cwd=folder, stderr=subprocess.DEVNULL,
                               env={**os.environ, "DEBUGINFOD_URLS": ""})
    _, status, spent = os.wait4(process.pid, 0)
    assert status == 0, command
    return spent.ru_utime + spent.ru_stime, int((folder / "peak").read_text()) * 1024


def complete_share(profile):
    """This favours the peers: a stack counts if it holds any entry code, gaps or not."""
    samples = profile.where(lambda stack: not any(map(NO_USER_STACK.search, stack)))
    whole = samples.where(lambda stack: any(map(ENTRY.search, stack)))
    return whole.total / samples.total if samples.total else None


class Nothing:
    """The load alone."""

    pids = []

    def __init__(self, folder, load, frequency):
        self.folder = folder

    def finish(self):
        return {}


class BareTimer(Nothing):
    """The timer interrupt that every sampler pays for, with nothing done in it."""

    def __init__(self, folder, load, frequency):
        self.process = subprocess.Popen(["bpftrace", "-e", f"profile:hz:{frequency} {{ }}"],
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: usage.bpf_objects(self.process.pid, "prog"), "bpftrace")

    def finish(self):
        self.process.terminate()
        self.process.wait()
        return {}


class Ember:
    """Samples the whole host with history on, as it would in production."""

    def __init__(self, folder, load, frequency):
        self.folder, self.load, self.born = folder, load, int(time.time())
        self.daemon = Daemon(folder, "--frequency", frequency)
        atexit.register(self.daemon.kill)  # An interrupt does not reach its process group.
        time.sleep(SETTLING_SECONDS)
        self.pids = self.daemon.pids

    def finish(self):
        with self.daemon:
            started, before = time.monotonic(), usage.cpu_seconds(self.pids)
            cpu, memory = run_measured(
                f"{EMBERCTL} --socket {self.daemon.socket} dump --from {self.born} --cgroup "
                f"{self.load.cgroup.name} --summary summary -o out.svg", self.folder)
            figures = {"to_svg": time.monotonic() - started,
                       "report_cpu": cpu + usage.cpu_seconds(self.pids) - before,
                       "report_memory": max(memory, usage.highest_resident_bytes(
                           child_named(self.daemon, "emberd-server"))),
                       "lost": self.daemon.status()["samples_lost"]}
        summary = json.loads((self.folder / "summary").read_text())
        summary = summary["hosts"][0] if isinstance(summary, dict) else summary[0]
        walked = summary["stacks_complete"] + summary["stacks_truncated"]
        return {**figures, "samples": summary["samples"],
                "complete": summary["stacks_complete"] / walked if walked else None,
                "disk": sum(f.stat().st_size for f in self.daemon.data.rglob("*") if f.is_file())}


class Peer:
    """Records, and is then turned into a flame graph by `report`."""

    def stop(self, recording, report):
        started = time.monotonic()
        self.process.send_signal(signal.SIGINT)
        self.process.wait()
        # emberctl draws for them: it is many times faster than the Perl scripts.
        cpu, memory = run_measured(
            f"{report} | {EMBERCTL} render - > folded; {EMBERCTL} render folded -o out.svg; true",
            self.folder)
        to_svg = time.monotonic() - started
        profile = Folded((self.folder / "folded").read_text())
        return {"to_svg": to_svg, "report_cpu": cpu, "report_memory": memory,
                "samples": profile.total, "complete": complete_share(profile),
                "disk": (self.folder / recording).stat().st_size}


class Perf(Peer):
    call_graph = "fp"

    def __init__(self, folder, load, frequency):
        self.folder = folder
        os.mkfifo(folder / "control")
        os.mkfifo(folder / "answer")
        self.process = subprocess.Popen(
            words(["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", frequency, "--call-graph",
                   self.call_graph, "-p", load.pid, "-o", "perf.data",
                   "--control", "fifo:control,answer"]),
            cwd=folder, stderr=subprocess.DEVNULL)
        self.pids = [self.process.pid]
        (folder / "control").write_text("ping\n")
        with (folder / "answer").open() as answer:
            answer.readline()

    def finish(self):
        return self.stop("perf.data", "perf script -i perf.data --no-inline")


class PerfDwarf(Perf):
    call_graph = "dwarf,65528"


class Bpftrace(Peer):
    FOLD = r"""awk '/^@\[/ { n = 0; next }
        /^ / { sub(/^ +/, ""); sub(/\+[0-9]+$/, ""); f[n++] = $0 }
        /\]: [0-9]+$/ { s = "all"; while (n) s = s ";" f[--n]; print s, $NF }' stacks"""

    def __init__(self, folder, load, frequency):
        self.folder = folder
        script = (f'profile:hz:{frequency} /cgroup == cgroupid("{load.cgroup}")/ '
                  "{ @[kstack, ustack] = count(); }")
        self.process = subprocess.Popen(["bpftrace", "-o", "stacks", "-e", script], cwd=folder,
                                        stderr=subprocess.DEVNULL)
        self.pids = [self.process.pid]
        wait_until(lambda: usage.bpf_objects(self.process.pid, "prog"), "bpftrace")

    def finish(self):
        return self.stop("stacks", self.FOLD)


CONTENDERS = {"Ember": Ember, "perf -g": Perf, "perf dwarf": PerfDwarf, "bpftrace": Bpftrace}
SLOWDOWN_CONTENDERS = {"nothing": Nothing, "bare timer": BareTimer, **CONTENDERS}

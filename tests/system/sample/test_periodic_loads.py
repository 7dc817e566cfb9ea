"""No timer stays in step with a load, and a sample still weighs the stated period."""
import math
import os
import re
import statistics
import subprocess

import pytest

from captures import Capture
from conftest import folder_in
from expect import SIGMAS, Steal
from harness import Daemon, Folded, Processes, unique_name

NAME = unique_name()
SECONDS = 20
PHASES = [f"phase{number}" for number in range(4)]
# The period and the busy part of it, in milliseconds.
LOADS = {"10 ms": (10, 1.5), "100 ms": (100, 10), "1 s": (1000, 20), "1/49 s": (1000 / 49, 4),
         "1/99 s": (1000 / 99, 1.5)}
RATES = {"bpf history": 49, "perf history": 49, "bpf capture": 99, "perf capture": 99,
         "thinned capture": 99}
ON_ONE_CPU = "taskset", "-c", min(os.sched_getaffinity(0))


def start_load(start, build, period, busy, seconds, prefix=()):
    # Other work would push the phases out of place. The rarest loads can least afford that.
    return start(*prefix, "chrt", "--fifo", round(math.log2(period)),
                 build("periodic.c", name=NAME), round(period * 1e6), round(busy * 1e6), seconds,
                 stdout=subprocess.PIPE)


def seconds_in_phases(load):
    return [float(word) for word in load.communicate()[0].split()]


@pytest.fixture(scope="module")
def run(root, scratch, build):
    """All loads at once, under all timers. Gives CPU times, profiles and the time stolen."""
    with Daemon(folder_in(scratch)) as bpf, Daemon(folder_in(scratch)) as crowded, \
            Daemon(folder_in(scratch), "--sampler", "perf") as perf, Processes() as processes:
        Capture(crowded, frequency=990, pid=os.getpid())
        captures = {name: Capture(daemon, frequency=99, type=kind, comm=NAME)
                    for name, daemon, kind in [
                        ("bpf capture", bpf, "cpu"), ("perf capture", perf, "cpu"),
                        ("thinned capture", crowded, "cpu"), ("wall", bpf, "wall")]}
        with Steal() as steal:
            loads = {name: start_load(processes.start, build, *load, SECONDS)
                     for name, load in LOADS.items()}
            times = {name: seconds_in_phases(load) for name, load in loads.items()}
        whole = {name: capture.folded(by="pid") for name, capture in captures.items()}
        for name, daemon in ("bpf history", bpf), ("perf history", perf):
            whole[name] = daemon.dump("--comm", NAME, "--by", "pid")
    profiles = {(timer, name): profile.where(lambda s: re.search(rf"\b{load.pid}\b", s[0]))
                for timer, profile in whole.items() for name, load in loads.items()}
    return times, profiles, steal.seconds


@pytest.mark.parametrize("load", LOADS)
@pytest.mark.parametrize("timer", RATES)
def test_each_phase_has_the_samples_that_its_cpu_time_earns(run, timer, load):
    times, profiles, stolen = run
    counts = [profiles[timer, load].through(phase).total for phase in PHASES]
    earned = [seconds * RATES[timer] for seconds in times[load]]
    period, busy = LOADS[load]
    for count, expected in [*zip(counts, earned), (sum(counts), sum(earned))]:
        # Ticks that sweep a load slowly meet a phase many times in one turn, and not in the next.
        error = SIGMAS * math.sqrt(expected * max(expected / SECONDS, 1)) + 2
        extra = stolen * RATES[timer] * busy / period
        assert expected - error <= count <= expected + error + extra, (counts, earned)
    assert sum(count > 0 for count in counts) >= 3, counts
    assert all(count == round(count) for count in counts)


def test_running_time_in_a_wall_profile_shows_every_phase(run):
    running = run[1]["wall", "1/99 s"].where(lambda stack: "[runnable]" not in stack)
    times = [running.through(phase).total for phase in PHASES]
    assert min(times) > 0 and max(times) < 0.6 * sum(times), times


def test_a_load_with_the_timer_s_own_period_is_swept_too(each_sampler, build, spawn):
    keeps_the_timer = Capture(each_sampler, frequency=499, pid=os.getpid())
    records = each_sampler.ctl("capture", "-F", 499, "--format", "perf-script", "--",
                               *ON_ONE_CPU, "chrt", "--fifo", 1, build("spinner.c"), 0.3).stdout
    instants = [float(time) for time in re.findall(r"^spinner .* (\d+\.\d+):", records, re.M)]
    gaps = [later - earlier for earlier, later in zip(instants, instants[1:])
            if abs((later - earlier) * 499 - 1) < 0.02]
    usual = statistics.median_low(gaps)
    period = 1000 * statistics.mean(gap for gap in gaps if abs(gap - usual) < 0.005 * usual)

    load = start_load(spawn, build, period, period / 4, 5, ON_ONE_CPU)
    capture = Capture(each_sampler, frequency=499, pid=load.pid)
    load.communicate()
    profile = Folded(capture.stop())
    keeps_the_timer.stop()
    assert all(profile.through(phase).total > 5 for phase in PHASES), profile

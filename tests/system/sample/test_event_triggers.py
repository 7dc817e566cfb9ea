"""--type faults, spawn and syscall, on programs whose events are known."""
import os
import platform
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from pytest import approx

from captures import Capture, start_waiting
from harness import Folded, emberctl, unique_name


@pytest.fixture
def events(build):
    return build("events.c")


def run(daemon, kind, *command, options=()):
    return daemon.ctl("capture", "--type", kind, *options, "--", *command)


def table(daemon, kind, *command):
    return run(daemon, kind, *command, options=["--format", "top", "--limit", 0]).stdout


def calls_in(text):
    """From a syscall table: name -> (calls, errors)."""
    rows = [line.split() for line in text.splitlines()[2:]]
    return {row[6]: (int(row[1]), int(row[2])) for row in rows}


def spawns_in(text):
    rows = [line.split() for line in text.splitlines()[2:]]
    return {(name, parent): int(count) for count, name, parent in rows}


def test_faults_agree_with_getrusage(daemon, events):
    result = run(daemon, "faults", events, "faults", 10000)
    profile = Folded(result.stdout)
    assert profile.total == approx(int(re.search(r"faults (\d+)", result.stderr)[1]), rel=0.1)
    assert profile.through("_start").through("touch_three_parts").total == approx(
        30000, rel=0.1)
    assert profile.through("start_thread", "touch_one_part").total == approx(10000, rel=0.1)


def test_spawn_stacks_and_counts_are_exact(daemon, events, folder):
    saved = folder / "spawn.ember"
    run(daemon, "spawn", events, "spawn", 40, options=["-o", saved])
    profile = Folded(emberctl("render", saved).stdout)
    assert profile.total == 200
    assert profile.through("run_thread", "pthread_create").through("[thread]").total == 120
    assert profile.through("run_process", "fork").through("[process]").total == 80
    assert spawns_in(emberctl("render", saved, "--format", "top").stdout) == {
        ("[thread]", "events"): 120, ("[process]", "events"): 80, ("/bin/true", "events"): 20,
        (str(events), "emberctl"): 1}


@pytest.mark.parametrize("kind, work", [("spawn", "spawn"), ("syscall", "calls")])
def test_nothing_counts_after_the_end_though_the_daemon_is_late(start_daemon, events, spawn, kind,
                                                                work):
    daemon = start_daemon()
    process = start_waiting(spawn, events, work, 10)
    capture = Capture(daemon, seconds=2, type=kind, pid=process.pid)
    os.killpg(daemon.process.pid, signal.SIGSTOP)
    time.sleep(2)
    process.communicate()
    os.killpg(daemon.process.pid, signal.SIGCONT)
    assert not re.search(r"getppid|\[thread]|/bin/true", capture.stop(format="top"))


def test_spawn_of_one_process_has_its_programs_and_no_arguments(daemon, events, spawn):
    chosen, other = (start_waiting(spawn, events, "spawn", count) for count in (10, 6))
    capture = Capture(daemon, type="spawn", pid=chosen.pid)
    other.communicate()
    chosen.communicate()
    text = capture.stop(format="top")
    assert spawns_in(text) == {
        ("[thread]", "events"): 30, ("[process]", "events"): 20, ("/bin/true", "events"): 5}
    assert "hunter2" not in text


def test_a_long_path_keeps_its_end(daemon, folder):
    program = shutil.copy("/bin/true", folder / ("long" * 20 + "-end"))
    [(name, _)] = spawns_in(table(daemon, "spawn", program))
    assert name.startswith("...") and str(program).endswith(name[3:]) and len(name) > 40


def test_syscall_counts_equal_those_of_strace(daemon, events, folder):
    command = [events, "calls", "1000"]
    subprocess.run(["strace", "-f", "-c", "-U", "name,calls,errors", "-o", folder / "counts",
                    *command], check=True)
    rows = [line.split() + ["0"] for line in (folder / "counts").read_text().splitlines()[1:]]
    expected = {row[0]: (int(row[1]), int(row[2])) for row in rows if row[0][0] != "-"}
    assert expected["getppid"] == (2000, 0) and expected["close"][1] == 500
    assert calls_in(table(daemon, "syscall", *command)) == expected


def test_syscall_stacks_end_in_the_call_and_add_up_to_its_time(daemon, events, folder):
    saved = folder / "calls.ember"
    run(daemon, "syscall", events, "calls", 20000, options=["-F", 999, "-o", saved])
    profile = Folded(emberctl("render", saved).stdout)
    rows = [line.split() for line in
            emberctl("render", saved, "--format", "top").stdout.splitlines()[2:]]
    total, mean, longest = ({row[6]: float(row[column]) for row in rows} for column in (3, 4, 5))
    assert 100000 <= longest["clock_nanosleep"] == mean["clock_nanosleep"]
    assert mean["openat"] < longest["openat"]

    by_leaf = Counter()
    for stack, microseconds in profile.through("_start").through("main").stacks.items():
        by_leaf[stack[-1]] += microseconds
    assert by_leaf["clock_nanosleep"] == approx(total["clock_nanosleep"] * 1000, rel=0.001)
    assert by_leaf["openat"] == approx(total["openat"] * 1000, rel=0.3)
    assert "cum%" in emberctl("render", saved, "--format", "top", "--focus", "nap").stdout


def test_exact_counts_merge_and_can_be_selected(daemon, events, folder):
    files = [folder / "first.ember", folder / "second.ember"]
    other = shutil.copy(events, folder / "other")
    run(daemon, "syscall", events, "calls", 100, options=["-o", files[0]])
    run(daemon, "syscall", other, "calls", 40, options=["--lines", "-o", files[1]])
    emberctl("render", *files, "-o", folder / "both.ember")

    def counted(*options):
        return emberctl("render", folder / "both.ember", "--format", "top", *options).stdout

    assert calls_in(counted())["getppid"] == (280, 0)
    assert calls_in(counted("--comm", "other"))["getppid"] == (80, 0)
    assert re.search(rf" 200 .* getppid +{platform.node()} events\n", counted("--by", "host,comm"))


def test_overlapping_captures_keep_their_own_counts(daemon, events, spawn, folder):
    named = shutil.copy(events, folder / unique_name())
    first = start_waiting(spawn, events, "calls", 30)
    second = start_waiting(spawn, named, "calls", 7)
    lasting = Capture(daemon, type="syscall", pid=f"{first.pid},{second.pid}")
    early = Capture(daemon, type="syscall", pid=first.pid)
    first.communicate()
    assert calls_in(early.stop(format="top"))["getppid"] == (30, 0)
    # This one gets the stream that the last has left.
    by_name = Capture(daemon, type="syscall", comm=f"^{named.name}$")
    second.communicate()
    assert calls_in(by_name.stop(format="top"))["getppid"] == (14, 0)
    assert calls_in(lasting.stop(format="top"))["getppid"] == (37, 0)


@pytest.mark.parametrize("number", ["calls32"] if platform.machine() == "x86_64" else [])
def test_32_bit_calls_are_named_from_their_own_table(daemon, events, number):
    counted = calls_in(table(daemon, "syscall", events, number, 50))
    assert counted["getpid"] == (50, 0) and "writev" not in counted


def test_probes_lists_the_functions_that_match(daemon, events):
    listed = daemon.ctl("probes", f"uprobe:{events}:touch_*_part*").stdout.splitlines()
    assert sorted(line.rsplit(":", 1)[1] for line in listed) == [
        "touch_one_part", "touch_three_parts"]

"""History through the real daemon: finding the past, and surviving stops and bad disks."""
import json
import os
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from expect import Steal, assert_total
from harness import EMBERD, Folded, emberctl, unique_name, wait_until, words
from serving import ask, child_named

FREQUENCY = 499
# Sample times are floored to the millisecond, and come from another clock than time.time().
MARGIN = 0.01


@pytest.fixture
def program(build, folder):
    """A spinner with a name of its own."""
    return shutil.copy(build("spinner.c"), folder / unique_name())


def between(start, end):
    return "--from", f"{start:.3f}", "--to", f"{end:.3f}"


def timeline(daemon, *arguments):
    return json.loads(daemon.ctl("timeline", "--json", *arguments).stdout)


def history(daemon):
    return daemon.status()["history"]


def test_a_burst_is_found_after_its_binary_and_the_daemon_are_gone(start_daemon, program):
    daemon = start_daemon("--frequency", FREQUENCY)
    only = "--comm", program.name
    time.sleep(0.3)
    with Steal() as stolen:
        start = time.time() - MARGIN
        subprocess.run([program, "0.3"], check=True)
        end = time.time() + MARGIN
    program.unlink()
    time.sleep(0.3)
    assert daemon.stop() == 0
    time.sleep(0.2)
    daemon = start_daemon(folder=daemon.folder)

    burst = daemon.dump(*only, *between(start, end))
    assert_total(burst, 0.3, FREQUENCY, stolen.seconds)
    assert burst.share("main", "outer", "hot") > 0.9
    for beside in between(start - 60, start), between(end, end + 60):
        assert daemon.dump(*only, *beside).through("hot").total == 0

    said = daemon.ctl("dump", *only, "--last", "1m").stderr
    assert "the answer covers" in said and "the daemon was not running\n" in said
    assert "history has nothing for this range" in daemon.ctl("dump", "-2h..-1h").stderr

    chart = timeline(daemon, *only, "--last", "1m", "--step", "20ms")
    busy = [b for b in chart["buckets"] if any(g["name"] == program.name for g in b["top"])]
    assert start - 0.02 <= busy[0]["time"] and busy[-1]["time"] < end
    assert chart["top"][0]["seconds"] == pytest.approx(burst.total / FREQUENCY, rel=0.01)
    assert sum(b["seconds"] for b in chart["buckets"]) == pytest.approx(chart["seconds"], abs=1e-3)
    assert len(chart["gaps"]) == 2 and chart["buckets"][0]["sampled_seconds"] == 0

    # The command that timeline suggests finds the burst, and nothing else.
    shown = daemon.ctl("timeline", "--comm", f"^({program.name}|it's not)$", "--last", "1m",
                       "--step", "100ms")
    assert f"{program.name} 100%" in shown.stdout and "no history for" in shown.stdout
    suggested = shlex.split(shown.stderr.split("emberctl ")[-1])
    assert " hot" in emberctl(*suggested).stdout
    assert f"--comm=^({program.name}|it's not)$" in suggested


def test_sigterm_loses_nothing_and_sigkill_ten_seconds_at_most(start_daemon, spawn, program):
    daemon = start_daemon("--set", "history.save_interval=1h")
    spawn(program, 60)
    wait_until(lambda: daemon.dump("--comm", program.name).total > 10, "samples")
    stopping = time.time()
    before = daemon.dump("--comm", program.name, *between(0, stopping - MARGIN))
    time.sleep(0.3)
    assert daemon.stop() == 0

    daemon = start_daemon(folder=daemon.folder)
    restarted = time.time()
    after = daemon.dump("--comm", program.name, *between(0, stopping - MARGIN))
    assert after.stacks == before.stacks
    assert timeline(daemon, "--from", stopping - 0.1)["gaps"][0]["from"] >= stopping + 0.3 - MARGIN

    # No query meanwhile, since each would hurry the samples along.
    time.sleep(11)
    killed = time.time()
    daemon.kill()
    daemon = start_daemon(folder=daemon.folder)
    assert timeline(daemon, "--from", restarted)["gaps"][-1]["from"] >= killed - 10


def test_a_saved_range_keeps_times_threads_and_stacks(daemon, program, folder):
    start = time.time()
    subprocess.run([program, "0.5"], check=True)
    chosen = "--comm", program.name, *between(start, time.time())
    daemon.ctl("dump", *chosen, "-o", folder / "incident.ember")
    for output in ["--by", "pid,tid,cpu"], ["--format", "perf-script"]:
        rendered = emberctl("render", folder / "incident.ember", *output).stdout
        assert "hot" in rendered
        assert sorted(rendered.splitlines()) == sorted(
            daemon.ctl("dump", *chosen, *output).stdout.splitlines())


def test_a_client_can_do_without_the_addresses_of_named_frames(daemon, build, folder):
    named, stripped = (build("spinner.c", *flags, name=unique_name()) for flags in [[], ["-s"]])
    for program in named, stripped:
        subprocess.run([program, "0.5"], check=True)
    query = f"/v1/profile?format=ember&comm={named.name}|{stripped.name}"
    whole, summed = folder / "whole.ember", folder / "summed.ember"
    whole.write_bytes(ask(daemon, query).body)
    summed.write_bytes(ask(daemon, query, headers={"Prefer": "sum-addresses"}).body)

    def addresses(path, name):
        script = emberctl("render", path, "--format", "perf-script").stdout
        return set(re.findall(rf"^\s+([0-9a-f]+) {name}", script, re.MULTILINE))

    assert "0" not in addresses(whole, "hot") and addresses(summed, "hot") == {"0"}
    assert addresses(summed, stripped.name) == addresses(whole, stripped.name) != set()
    assert emberctl("render", summed).stdout == emberctl("render", whole).stdout
    daemon.ctl("dump", "--comm", named.name, "-o", summed)
    assert addresses(summed, "hot") == addresses(whole, "hot")


@pytest.mark.parametrize("arguments, message", [
    (["dump", "--from", "-1m", "--to", "-2m"], "is empty"),
    (["dump", "--from", "2025-10-26 02:30"], "is ambiguous"),
    (["timeline", "--from", "teatime"], "is not a time"),
    (["timeline", "--last", "1d", "--step", "20ms"], "give a step of 2s or more"),
])
def test_wrong_ranges_are_explained(daemon, arguments, message):
    result = daemon.ctl(*arguments, status=2, env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
    assert message in result.stderr


@pytest.mark.parametrize("kind, message", [("alloc", "use emberctl capture --type alloc"),
                                           ("wall", "that part of the recorder was off")])
def test_a_type_that_history_does_not_keep_is_explained(perf_daemon, kind, message):
    assert message in perf_daemon.ctl("dump", "--type", kind, "-p", os.getpid()).stderr


def test_a_timeline_says_that_the_collector_is_stuck(start_daemon):
    daemon = start_daemon()
    collector = child_named(daemon, "emberd-collect")
    os.kill(collector, signal.SIGSTOP)
    try:
        said = daemon.ctl("timeline", "-p", collector).stderr
    finally:
        os.kill(collector, signal.SIGCONT)
    assert "the collector is not answering" in said
    assert timeline(daemon, "-p", collector)["notes"] == []


def test_samples_expire_while_nothing_is_sampled(start_daemon, program):
    daemon = start_daemon("--frequency", FREQUENCY)
    subprocess.run([program, "0.1"], check=True)
    assert daemon.dump("--comm", program.name).total > 0
    assert daemon.stop() == 0

    daemon = start_daemon("--set", "sampling.always_on=false", "--set", "history.max_age=1s",
                          "--set", "history.save_interval=1s", folder=daemon.folder)
    wait_until(lambda: history(daemon)["from"] is None, "the samples to expire", timeout=20)
    assert daemon.dump("--comm", program.name).total == 0


def test_a_long_wait_is_in_every_range_that_it_runs_through(start_daemon, spawn, folder):
    sleeper = shutil.copy(shutil.which("sleep"), folder / unique_name())
    only = "--type", "wall", "-p", spawn(sleeper, 600).pid
    daemon = start_daemon("--set", f"wall.comm=^{sleeper.name}$")
    wait_until(lambda: daemon.dump(*only).total > 0, "the wall profile to start")
    # No query meanwhile, so that the wait comes as one.
    start = int(time.time()) + 1
    time.sleep(start + 3 - time.time())

    assert 1.4e6 < daemon.dump(*only, "--last", "2s").total < 3e6
    chart = timeline(daemon, *only, *between(start, start + 2), "--step", "1s")
    assert [bucket["seconds"] for bucket in chart["buckets"]] == pytest.approx([1, 1], abs=0.01)


@pytest.fixture
def small_disk(root, folder):
    """Comes before start_daemon among a test's fixtures, so that it is unmounted last."""
    (folder / "data").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m,mode=755", "none", folder / "data"],
                   check=True)
    yield folder / "data"
    subprocess.run(["umount", "--lazy", folder / "data"], check=True)


def fill(disk):
    with pytest.raises(OSError), open(disk / "ballast", "wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(4096))


def remount(disk, mode):
    subprocess.run(["mount", "-o", f"remount,{mode}", disk], check=True)


@pytest.mark.parametrize("trouble, reason", [("full", "No space"), ("read-only", "Read-only")])
def test_a_bad_disk_is_reported_and_costs_no_samples(small_disk, start_daemon, folder, program,
                                                     trouble, reason):
    def start():
        return start_daemon("--set", "history.save_interval=100ms", folder=folder)

    daemon = start()
    subprocess.run([program, "0.3"], check=True)
    old = daemon.dump("--comm", program.name).total
    if trouble == "full":
        fill(small_disk)
    else:
        assert daemon.stop() == 0
        remount(small_disk, "ro")
        daemon = start()
    wait_until(lambda: not history(daemon)["saving"], "saving to fail")
    assert reason in daemon.ctl("status").stdout
    wait_until(lambda: reason in daemon.log, "the log to tell")

    assert daemon.run(program, 0.2).share("hot") > 0.9
    everything = daemon.dump("--comm", program.name)
    assert everything.total > old > 0

    if trouble == "full":
        (small_disk / "ballast").unlink()
    else:
        remount(small_disk, "rw")
    wait_until(lambda: "being saved again" in daemon.log, "saving to resume")
    daemon.kill()
    assert start().dump("--comm", program.name).stacks == everything.stacks


def change_store(daemon, sql):
    with closing(sqlite3.connect(daemon.data / "history" / "history.db")) as store, store:
        store.execute(sql)


def test_a_damaged_block_is_reported_and_a_newer_store_refused(start_daemon, program):
    daemon = start_daemon()
    assert daemon.stop() == 0
    daemon = start_daemon(folder=daemon.folder)
    subprocess.run([program, "0.3"], check=True)
    assert daemon.stop() == 0
    change_store(daemon, "UPDATE blocks SET bytes = zeroblob(40) WHERE run = 1")

    daemon = start_daemon(folder=daemon.folder)
    result = daemon.ctl("dump", "--comm", program.name)
    assert Folded(result.stdout).through("hot").total > 0 and "are damaged" in result.stderr
    assert "damaged parts of history" in daemon.ctl("status").stdout
    assert "damaged block" in daemon.log
    assert daemon.stop() == 0

    change_store(daemon, "PRAGMA user_version = 99")
    result = subprocess.run(words([EMBERD, "--config", "/dev/null", "--socket", daemon.socket,
                                   "--data-dir", daemon.data]),
                            capture_output=True, text=True, timeout=60)
    assert result.returncode == 1 and "upgrade Ember" in result.stderr

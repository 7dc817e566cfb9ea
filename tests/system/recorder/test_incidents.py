"""Incidents are planted under default settings, and explained after their processes have gone."""
import os
import re
import signal
import subprocess
import time

import pytest

import jdk
from harness import BUILD, WORKLOADS, unique_name, wait_until
from incidents import (Postgres, Redis, Window, ask, go_on, limited, service, start_ready,
                       start_upstream, waited, within)


@pytest.fixture
def daemon(start_daemon):
    """Other tests' storms would have spent a shared one's budgets."""
    return start_daemon()


@pytest.fixture
def unit():
    with service() as group:
        yield group


def test_row_locks_in_postgresql(daemon, unit, spawn, folder):
    server = Postgres(spawn, folder, within(unit))
    load = server.command("pgbench", "-c", 6, "-R", 200, "-T", 3)
    with Window() as calm:
        subprocess.run(load, check=True, capture_output=True)
    with Window() as storm:
        clients = spawn(*load, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while clients.poll() is None:
            server.hold_branch(0.3)
    server.stop()

    select = ["--unit", unit.name]
    assert waited(daemon, storm, *select)[0][0] == "ProcSleep"
    assert waited(daemon, storm, *select, "--state", "lock", "--min-block", "100ms")[0][1] > 5
    changes = daemon.ctl("diff", calm, storm, "--type", "offcpu", *select).stdout
    assert changes.partition("function\n")[2].splitlines()[0].endswith("  ProcSleep"), changes
    longest = ask(daemon, "stalls", storm, *select, "--state", "lock")["stalls"][0]
    assert "ProcSleep" in longest["stack"] and longest["seconds"] > 0.25

    def threads_waiting(window):
        timeline = ask(daemon, "timeline", window, "--type", "wall", "--by", "state",
                       "--focus", "ProcSleep", *select)
        assert {group["name"] for group in timeline["top"]} <= {"lock", "runnable", "user",
                                                                "kernel"}
        return timeline["seconds"] / window.seconds
    assert threads_waiting(storm) > threads_waiting(calm) + 1


def test_slow_fsync(daemon, build, spawn):
    with Window() as window:
        process = spawn(build("incidents.c"), "syncs", BUILD / unique_name("disk"), 3)
        assert process.wait() == 0
    assert waited(daemon, window, "-p", process.pid, "--state", "disk")[0][0] == "save_order"
    states = daemon.dump(window, "-p", process.pid, "--type", "offcpu", "--by", "state",
                         "--state", "!runnable")
    assert states.share("disk") > 0.8, states


def test_one_stall_of_redis_among_100000_requests(daemon, spawn, folder):
    server = Redis(spawn, folder)
    server.call("debug", "populate", 1500000)
    with Window() as window:
        subprocess.run(server.benchmark("-n", 50000), check=True, capture_output=True)
        with Window() as keys:
            server.call("keys", "*nothing*")
        subprocess.run(server.benchmark("-n", 50000), check=True, capture_output=True)
    microseconds = int(server.call("slowlog", "get", 1).splitlines()[2])
    server.stop()

    stalls = ask(daemon, "stalls", window, "-p", server.process.pid, "--state", "running")
    # Filling the database has ended within a sample of the window.
    longest = next(stall for stall in stalls["stalls"] if stall["time"] > window.start)
    assert "keysCommand" in longest["stack"], stalls
    assert longest["seconds"] == pytest.approx(microseconds / 1e6, abs=0.1, rel=0.3)
    assert keys.start - 0.1 < longest["time"] < keys.end


def test_one_wait_of_redis_while_the_hook_has_backed_off(daemon, spawn, folder):
    server = Redis(spawn, folder)
    spawn(*server.benchmark("-l", "-c", 1), stdout=subprocess.DEVNULL)

    def stall_once():
        wait_until(lambda: daemon.status()["recorder"]["waits"]["backed_off"], "the storm")
        time.sleep(0.3)
        with Window() as window:
            server.call("debug", "sleep", 0.15)
        return ask(daemon, "stalls", window, "-p", server.process.pid, "--state",
                   "sleeping")["stalls"]

    # Sweeps alone would catch one in thirteen, and not know its length.
    whole = [stall for _ in range(6) for stall in stall_once() if stall["ended"]]
    assert len(whole) >= 4, whole
    assert all("debugCommand" in stall["stack"] and stall["seconds"] > 0.14 for stall in whole)


def test_a_cpu_limit(daemon, build, spawn):
    with limited("cpu", 20000) as group, Window() as window:
        process = start_ready(spawn, *within(group), build("incidents.c"), "compute", 0.5)
        go_on(process)
        process.wait()
    name, seconds = waited(daemon, window, "-p", process.pid)[0]
    assert name == "[throttled]" and seconds > 1
    stalls = ask(daemon, "stalls", window, "-p", process.pid, "--state", "runnable")["stalls"]
    assert sum(stall["stack"][-1] == "[throttled]" and "compute" in stall["stack"]
               for stall in stalls) >= 10, stalls
    thread, = ask(daemon, "threads", window, "-p", process.pid)["threads"]
    assert thread["throttled_percent"] > 40 and thread["percent"]["user"] > 3


def test_a_noisy_neighbour(daemon, build, spawn):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    name = unique_name("hog")
    hogs = [start_ready(spawn, *pinned, build("incidents.c", name=name), "compute", 60)
            for _ in range(8)]
    victim = start_ready(spawn, *pinned, build("incidents.c"), "compute", 0.7)
    with Window() as window:
        for hog in hogs:
            hog.stdin.write(b"\n")
        go_on(victim)
    for hog in hogs:
        hog.kill()
    assert waited(daemon, window, "-p", victim.pid)[0][0] == f"[behind {name}]"


@pytest.mark.parametrize("language", ["python", "java"])
def test_a_slow_upstream(daemon, spawn, folder, language):
    if language == "java":
        command = [jdk.tool(jdk.SYSTEM, "java"), "-cp", jdk.compile_programs(folder), "Checkout"]
    else:
        command = ["/usr/bin/python3", WORKLOADS / "upstream.py"]
    with Window() as window:
        process = spawn(*command, start_upstream(spawn), 0.2, 15)
        assert process.wait() == 0
    name, seconds = waited(daemon, window, "-p", process.pid, "--state", "network")[0]
    assert name == {"python": "fetch_prices (upstream.py)",
                    "java": "Checkout.fetchPrices"}[language]
    assert 2 < seconds < window.seconds


def test_a_deadlock_is_listed_while_it_lasts_and_afterwards(daemon, build, spawn):
    process = spawn(build("waits.c"), "stuck", stdout=subprocess.DEVNULL)

    def stuck(*when):
        stalls = ask(daemon, "stalls", *when, "-p", process.pid, "--state", "lock")["stalls"]
        return {stall["thread"]: stall for stall in stalls if stall["seconds"] > 1}

    wait_until(lambda: {"forwards", "backwards"} <= set(stuck()), "the deadlock")
    assert not stuck()["forwards"]["ended"]
    with Window() as later:
        time.sleep(1)
    process.kill()
    process.wait()
    stall = stuck(later)["forwards"]
    assert stall["time"] < later.start - 1 and stall["where"][0].startswith("lock_")
    assert len(ask(daemon, "stalls", "-p", process.pid, "--thread", "forwards", "--state",
                   "lock")["stalls"]) == 1
    assert waited(daemon, later, "-p", process.pid, "--thread", "forwards")[0][1] == (
        pytest.approx(later.seconds, abs=1))


def test_a_leak_that_ends_in_an_oom_kill(daemon, build, spawn):
    with limited("memory", 200 << 20) as group, Window() as window:
        process = start_ready(spawn, *within(group), build("incidents.c"), "runaway")
        go_on(process)
        assert process.wait() == -signal.SIGKILL
    event, = ask(daemon, "events", window, "-p", process.pid, "--kind", "oom_kill")["events"]
    assert event["comm"] == "incidents" and 150 << 20 < event["resident_bytes"] < 220 << 20
    growth = daemon.dump("--type", "rss", "--comm", "^incidents$", "-p", process.pid)
    assert growth.share("leak_by_mmap") > 0.9 and 100 << 20 < growth.total < 300 << 20, growth


def test_a_segfault(daemon, build, spawn, folder):
    process = spawn("prlimit", "--core=0", build("incidents.c"), "crash", cwd=folder)
    assert process.wait() == -signal.SIGSEGV
    event, = ask(daemon, "events", "-p", process.pid, "--kind", "crash")["events"]
    assert event["signal"] == "SIGSEGV" and event["stack"][0] == "_start"
    assert event["stack"][-2:] == ["parse_order", "follow_null"]
    assert re.search(r"crash +\d+ +incidents .*SIGSEGV in follow_null < parse_order",
                     daemon.ctl("events", "-p", process.pid).stdout)


def test_starts_and_new_builds_of_a_unit(daemon, build, unit, spawn, folder):
    program = folder / "api"
    for flags in [(), (), ("-O1",)]:
        program.unlink(missing_ok=True)
        program.hardlink_to(build("incidents.c", *flags))
        process = start_ready(spawn, *within(unit), program, "compute", 0)
        wait_until(lambda: ask(daemon, "events", "-p", process.pid)["events"], "the start")
        process.kill()
        process.wait()
    events = ask(daemon, "events", "--unit", unit.name)["events"]
    assert [(event["kind"], event["path"]) for event in events] == [
        ("start", str(program)), ("start", str(program)), ("new_build", str(program))]
    assert events[2]["earlier_build_id"] == events[0]["build_id"] != events[2]["build_id"]


def test_a_crowd_of_pollers_has_its_whole_time_although_few_waits_are_examined(
        start_daemon, build, spawn):
    daemon = start_daemon()
    process = start_ready(spawn, build("waits.c"), "crowd", 100, 200)
    time.sleep(3)
    with Window() as window:
        time.sleep(8)
    time.sleep(1)
    waited = daemon.dump(window, "--type", "offcpu", "-p", process.pid).through("doze").total / 1e6
    # It rests on some 20 samples. Unscaled, it would be an eighth.
    assert 0.4 < waited / (100 * window.seconds) < 2


def test_a_stall_is_kept_although_an_earlier_incident_passed_the_rate(daemon, build, spawn):
    process = start_ready(spawn, build("waits.c"), "relapse", 20)
    time.sleep(4)
    go_on(process)
    time.sleep(13)  # A call path's stalls are forgotten after 11 s.
    with Window() as window:
        go_on(process)
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) == 1, "the last calls")
    stalls = ask(daemon, "stalls", window, "-p", process.pid, "--state", "sleeping")["stalls"]
    # If they were still taken for pollers, it would be one in eight.
    assert len({stall["tid"] for stall in stalls}) >= 15

"""The recorder's answers on memory and waits, its settings, and its budgets."""
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from captures import Capture
from harness import Folded, emberctl, wait_until
from incidents import Window, ask, go_on, service, start_ready, within
from serving import child_named

ROUNDS = 2000
LEAKS = {"leak_by_malloc": 20, "leak_by_mmap": 64, "leak_by_populate": 128}
LEAKED = ROUNDS * sum(LEAKS.values()) << 10
CAPPED = ["prlimit", f"--as={2 * LEAKED}"]
RESIDENT_STEP = 5
PARTS = ["waits", "runs", "memory", "events"]


def assert_leaks(growth):
    for function, size in LEAKS.items():
        assert growth.share(function) == pytest.approx(size / sum(LEAKS.values()), abs=0.1), growth
    assert growth.share("touch_and_free") < 0.05, growth
    assert growth.total == pytest.approx(LEAKED, rel=0.25)


def configured(start_daemon, folder, text):
    (folder / "emberd.conf").write_text(text)
    return start_daemon(config=folder / "emberd.conf")


def test_growth_is_what_stayed_resident(start_daemon, build, spawn):
    daemon = start_daemon()
    process = start_ready(spawn, *CAPPED, build("incidents.c"), "leaks", ROUNDS)
    capture = Capture(daemon, type="rss", pid=process.pid)
    with Window() as window:
        go_on(process)
    assert_leaks(capture.folded())

    def sizes():
        timeline = ask(daemon, "timeline", "--last", "1m", "--type", "rss", "-p", process.pid)
        return [bucket["bytes"] for bucket in timeline["buckets"]]
    wait_until(lambda: max(sizes()) > LEAKED, "the resident size")
    assert max(sizes()) < 1.05 * LEAKED
    process.kill()
    process.wait()
    assert_leaks(daemon.dump(window, "--type", "rss", "-p", process.pid))


def test_resident_sizes_do_not_date_the_history_before_sampling(start_daemon, build, spawn, folder):
    process = start_ready(spawn, *CAPPED, build("incidents.c"), "leaks", ROUNDS // 4)
    born = time.time()
    daemon = start_daemon(folder=folder)
    go_on(process)
    wait_until(lambda: any(bucket["bytes"] for bucket in ask(
        daemon, "timeline", "--last", "1m", "--type", "rss", "-p", process.pid)["buckets"]),
        "the resident size")
    assert daemon.status()["history"]["from"] > born
    daemon.stop()
    assert start_daemon(folder=folder).status()["history"]["from"] > born


def test_a_late_sweep_gives_no_size_from_before_a_process_began(start_daemon, build, spawn):
    def times_with_a_size(pid):
        timeline = ask(daemon, "timeline", "--last", "2m", "--type", "rss", "-p", pid)
        return [bucket["time"] for bucket in timeline["buckets"] if bucket["bytes"]]

    program = build("incidents.c")
    daemon = start_daemon()
    wait_until(lambda: times_with_a_size(os.getpid()), "the first sweep")
    collector = child_named(daemon, "emberd-collect")
    os.kill(collector, signal.SIGSTOP)
    time.sleep(3 * RESIDENT_STEP)
    born = time.time()
    process = start_ready(spawn, *CAPPED, program, "leaks", 1)
    os.kill(collector, signal.SIGCONT)
    assert min(wait_until(lambda: times_with_a_size(process.pid), "a size")) > born - RESIDENT_STEP


@pytest.mark.parametrize("sibling", [False, True])
def test_a_crash_read_late_is_still_of_its_unit(start_daemon, build, spawn, folder, sibling):
    crash = ["prlimit", "--core=0", build("incidents.c"), "crash"]
    daemon = start_daemon()
    collector = child_named(daemon, "emberd-collect")

    def crash_is_kept():
        """A busy host may fill the ring meanwhile."""
        os.kill(collector, signal.SIGSTOP)
        with service() as unit:
            if sibling:
                other = spawn(*within(unit), "cat", stdin=subprocess.PIPE)
                wait_until((unit / "cgroup.procs").read_text, "the sibling")
            process = spawn(*within(unit), *crash, cwd=folder)
            process.wait()
            if sibling:
                other.communicate()
        os.kill(collector, signal.SIGCONT)
        events = ask(daemon, "events", "--kind", "crash", "-p", process.pid)["events"]
        assert all(event.get("unit") == unit.name for event in events), events
        return events

    for _ in range(5):
        wait_until(crash_is_kept, "a crash")


def test_inuse_says_how_much_of_the_growth_it_explains(daemon, build, spawn):
    process = start_ready(spawn, *CAPPED, build("incidents.c"), "leaks", ROUNDS // 4)
    capture = Capture(daemon, type="inuse", pid=process.pid)
    go_on(process)
    assert re.search(r"grew by .*--type rss", capture.stop(format="json"))


def test_explain_finds_the_crash_of_a_selected_process(start_daemon, spawn):
    daemon = start_daemon()
    with Window() as baseline:
        time.sleep(2)
    with Window() as window:
        process = spawn("prlimit", "--core=0", "sh", "-c", "kill -SEGV $$")
        wait_until(lambda: "SIGSEGV" in daemon.ctl("events", "-p", process.pid).stdout, "the crash")
        time.sleep(2)
    answer = ask(daemon, "explain", window, "--baseline", baseline, "-p", process.pid)
    assert "crash" in {finding.get("event") for finding in answer["findings"]}, answer


def test_wakers_blame_the_holder_and_not_its_victims(daemon, build, spawn):
    process = spawn(build("incidents.c"), "convoy")
    profile = daemon.capture(3, "--type", "offcpu", "--wakers", "--state", "lock",
                             "-p", process.pid).through("--")
    blamed = profile.where(lambda stack: "hold_for_long" in stack[stack.index("--"):])
    assert blamed.total > 0.8 * profile.total, profile


def test_users_can_add_to_the_known_frames(start_daemon, folder, build, spawn):
    plain = start_daemon()
    told = configured(start_daemon, folder, "[States]\r\nlock = other, await_tick*\r\n")
    process = spawn(build("incidents.c"), "ticket")

    def states(daemon):
        return {stall["state"] for stall in ask(daemon, "stalls", "-p", process.pid)["stalls"]
                if "await_ticket" in stall["stack"]} - {"runnable"}
    assert wait_until(lambda: states(told), "the stall") == {"lock"}
    assert not states(plain)


POOL_THEN_LOCK = """
import queue, threading, time
work, held = queue.Queue(), threading.Lock()
def reserve():
    held.acquire()
    time.sleep(0.06)
    held.release()
def serve():
    while True:
        work.get()()
for _ in range(4):
    threading.Thread(target=serve).start()
for _ in range(20):
    time.sleep(0.1)
    work.put(int)
print("ready", flush=True)
for _ in range(10000):
    work.put(reserve)
"""


def test_a_python_lock_is_told_from_the_queue_that_it_looks_like(start_daemon, spawn):
    daemon = start_daemon()
    process = start_ready(spawn, "/usr/bin/python3", "-c", POOL_THEN_LOCK)
    wait_until(lambda: sum("reserve (<string>)" in stall["stack"] for stall in ask(
        daemon, "stalls", "-p", process.pid, "--state", "lock")["stalls"]) > 20, "its stalls", 30)


def test_states_and_lengths_select_in_files_too(daemon, build, spawn, folder):
    with Window() as window:
        process = spawn(build("incidents.c"), "convoy")
        wait_until(lambda: all(
            ask(daemon, "stalls", "-p", process.pid, "--state", state)["found"] > least
            for state, least in [("lock", 50), ("sleeping", 5)]), "stalls")
    process.kill()
    path = folder / "waits.ember"
    daemon.ctl("dump", window, "--type", "offcpu", "-p", process.pid, "-o", path)
    chosen = ["--state", "sleeping", "--min-block", "50ms", "--by", "state"]
    profile = Folded(emberctl("render", path, *chosen).stdout)
    assert profile.share("sleeping") == 1 and profile.share("hold_for_long") > 0.9, profile
    assert profile.total == pytest.approx(
        daemon.dump(window, "--type", "offcpu", "-p", process.pid, *chosen).total, rel=0.3)
    assert daemon.dump(window, "--type", "lock", "-p", process.pid).share("hold_briefly") > 0.9

    emberctl("render", path, "-o", folder / "waits.folded")
    assert "--state" in emberctl("render", folder / "waits.folded", "--state", "lock",
                                 status=None).stderr
    table = emberctl("render", path, "--format", "top", "--state", "lock").stdout
    assert re.search(r"function\n +[\d.]+ s .*  hold_briefly\n", table), table
    assert "schedule" in emberctl("render", path, "--format", "top", "--all-frames").stdout
    assert "schedule" not in table


@pytest.mark.parametrize("part", PARTS)
def test_one_key_turns_each_part_off_and_on(start_daemon, folder, part):
    daemon = configured(start_daemon, folder, f"[recorder]\n{part} = false\n")
    parts = daemon.status()["recorder"]
    assert [name for name in PARTS if not parts[name]["on"]] == [part]
    assert f"no {part}: {part} is false in [recorder]" in daemon.ctl("status").stdout
    (folder / "emberd.conf").write_text("")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.status()["recorder"][part]["on"], "the reload")


def test_the_perf_sampler_says_why_it_records_nothing(perf_daemon):
    assert "no waits: it needs the bpf sampler" in perf_daemon.ctl("status").stdout
    assert "no stalls were recorded" in perf_daemon.ctl("stalls").stderr


def test_a_storm_of_switches_makes_the_hook_back_off(start_daemon, build, spawn):
    daemon = start_daemon()
    storm = spawn("taskset", "-c", 0, build("waits.c"), "round-trips", 10 ** 9,
                  stdout=subprocess.DEVNULL)
    wait_until(lambda: daemon.status()["recorder"]["waits"]["backed_off"], "the hook to back off")
    stuck = spawn(build("waits.c"), "stuck", stdout=subprocess.DEVNULL)
    wait_until(lambda: "forwards" in daemon.ctl("stalls", "-p", stuck.pid).stdout, "a sweep")
    assert "switched too often" in daemon.ctl("stalls").stderr
    storm.kill()
    wait_until(lambda: not daemon.status()["recorder"]["waits"]["backed_off"], "its return", 300)


def test_a_storm_of_pages_makes_their_hooks_back_off(start_daemon, spawn):
    daemon = start_daemon()
    spawn(*CAPPED, sys.executable, "-c",
          "from mmap import *\nwhile True: mmap(-1, 1 << 20, MAP_PRIVATE | MAP_POPULATE)")
    wait_until(lambda: daemon.status()["recorder"]["memory"]["backed_off"], "the hooks to back off")
    wait_until(lambda: "growth is missing" in daemon.ctl("dump", "--type", "rss").stderr, "a note")


@pytest.mark.parametrize("words, complaint", [
    ("dump --state lock", "use --type offcpu or wall"),
    ("dump --type offcpu --min-block 2s --max-block 1s", "swap them"),
    ("timeline --by state", "has no states"),
    ("timeline --type rss --focus main", "dump --type rss"),
    ("stalls --min 1ms", "50ms"),
    ("stalls --state asleep", "choose from"),
    ("events --kind reboot", "oom_kill"),
    ("threads --last 1m --stacks", "stalls --stacks"),
    ("threads --last 1m --seconds 3", "leave them out"),
])
def test_options_that_cannot_work_are_refused(daemon, words, complaint):
    assert complaint in daemon.ctl(*words.split(), status=2).stderr

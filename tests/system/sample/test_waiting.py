"""Off-CPU, wall-clock and lock profiles, and emberctl threads, on programs that time themselves."""
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from expect import complete_share
from harness import BUILD, Folded, unique_name, wait_until

SECOND = 1e6
BLOCKED_AS = {"nap": "sleeping", "meet_holder": "idle", "contend": "lock", "receive": "network",
              "store": "disk"}
STUCK_AS = {"forwards": "lock", "backwards": "lock", "file": "lock", "reply": "network",
            "events": "idle", "pool": "idle"}


def thread_states(pid):
    return [path.read_text().rpartition(")")[2].split()[0]
            for path in Path(f"/proc/{pid}/task").glob("*/stat")]


@pytest.fixture
def play(build, spawn, folder):
    """Starts a scene of waits.c, and returns once its threads are in place."""
    def start(*scene, name=None, prefix=()):
        output = folder / unique_name()
        with output.open("w") as file:
            process = spawn(*prefix, build("waits.c", name=name), *scene, stdout=file)
        wait_until(lambda: "ready" in output.read_text(), "the scene")
        if scene[0] == "stuck":
            wait_until(lambda: thread_states(process.pid).count("S") == 9, "threads to block")
        process.output = output
        return process
    return start


@pytest.fixture
def mixed(play):
    # Not in the scratch folder, which may be in memory.
    path = BUILD / unique_name("disk")
    yield play("mixed", path)
    path.unlink(missing_ok=True)


def threads(daemon, *arguments):
    return json.loads(daemon.ctl("threads", "--json", *arguments).stdout)


def measured_shares(process, start, seconds):
    """What the worker itself measured in that time, in percent, by state."""
    start -= time.time() - time.monotonic()

    def steps():
        lines = process.output.read_text().split("\n")[1:-1]
        return [(name, *map(float, times)) for name, *times in map(str.split, lines)]

    wait_until(lambda: steps()[-1][1] > start + seconds, "the last step to end")
    shares = Counter()
    for name, begun, length, running, queued in steps():
        overlap = max(min(begun + length, start + seconds) - max(begun, start), 0)
        scale = 100 * overlap / length / seconds if overlap else 0
        shares["running"] += scale * running
        shares["runnable"] += scale * queued
        # In a step that never blocks, the rest was stolen by a hypervisor while it ran.
        shares[BLOCKED_AS.get(name, "running")] += scale * (length - running - queued)
    return shares


def test_each_state_is_within_five_points(daemon, mixed):
    report = threads(daemon, "-p", mixed.pid, "--seconds", 4)
    expected = measured_shares(mixed, report["from"], report["seconds"])
    shares = next(t for t in report["threads"] if t["thread"] == "worker")["percent"]
    shares["running"] = shares.pop("user") + shares.pop("kernel")
    for state in ["running", "runnable", "sleeping", "lock", "network", "disk"]:
        assert shares[state] > 1, shares
    for state, share in shares.items():
        assert abs(share - expected[state]) < 5, (state, shares, expected)
    assert len(report["threads"]) == 5
    for thread in report["threads"]:
        assert thread["seconds"] == pytest.approx(report["seconds"], rel=0.03), thread


def test_wall_adds_up_to_elapsed_with_whole_stacks(daemon, mixed):
    profile = daemon.capture(3, "--type", "wall", "-p", mixed.pid, "--by", "thread,state")
    totals = Counter()
    for stack, weight in profile.stacks.items():
        totals[stack[0]] += weight
    assert len(totals) == 5
    assert all(total == pytest.approx(3 * SECOND, rel=0.03) for total in totals.values()), totals
    assert complete_share(profile) >= 0.99, profile
    for step, state in {**BLOCKED_AS, "compute": "user", "share_cpu": "runnable"}.items():
        if step != "meet_holder":
            assert profile.through("work", step).through(state).total > 0, (step, profile)


def test_a_deadlock_from_before_the_capture_shows_both_stacks(daemon, play):
    profile = daemon.capture(0.5, "--type", "lock", "--state", "lock", "-p", play("stuck").pid)
    for waiter in ["lock_forwards", "lock_backwards", "await_file"]:
        assert profile.through(waiter).total == pytest.approx(SECOND / 2, rel=0.03), profile
    assert profile.total == pytest.approx(3 * SECOND / 2, rel=0.03), profile
    assert complete_share(profile) == 1


def test_lock_holds_every_futex_and_nothing_else(daemon, play):
    profile = daemon.capture(0.1, "--type", "lock", "-p", play("stuck", "spin").pid)
    assert {"await_work", "lock_forwards", "await_file"} <= profile.frames
    assert not {"await_events", "await_reply", "main", "spin"} & profile.frames


def test_state_leaves_out_idle_waiters(daemon, play):
    profile = daemon.capture(0.1, "--type", "offcpu", "--state", "!idle", "-p", play("stuck").pid,
                             "--by", "state")
    assert {stack[0] for stack in profile.stacks} == {"lock", "network", "sleeping"}


def round_trips(daemon, build, *options):
    result = daemon.ctl("capture", "--type", "offcpu", "--by", "thread", *options, "--",
                        build("waits.c"), "round-trips", 100000)
    stall, rest = re.search(r"^([\d.]+) ([\d.]+)$", result.stderr, re.MULTILINE).groups()
    return Folded(result.stdout), float(stall) * SECOND, float(rest) * SECOND


def test_one_stall_is_found_among_short_waits_which_add_up(daemon, build):
    profile, stall, rest = round_trips(daemon, build, "-F", 499)
    assert 0.199 * SECOND < profile.through("stall", "read").total < stall + 5000, profile
    assert profile.through("short_wait").total == pytest.approx(rest, rel=0.2), profile


def test_a_loop_in_step_with_the_period_shows_both_its_waits(daemon, play):
    profile = daemon.capture(4, "--type", "offcpu", "--state", "sleeping", "--by", "thread",
                             "-p", play("turns").pid)
    shares = [profile.through(f"turns{number}").share("first_turn") for number in range(8)]
    assert shares == pytest.approx([0.5] * 8, abs=0.2)


def test_the_first_wait_of_a_new_thread_counts(daemon, build):
    result = daemon.ctl("capture", "--type", "offcpu", "--state", "runnable", "-F", 499, "--",
                        build("waits.c"), "newcomers")
    queued = float(re.search(r"queued (\S+)", result.stderr)[1]) * SECOND
    profile = Folded(result.stdout).where(lambda stack: "do_exit" not in stack)
    assert profile.total == pytest.approx(queued, rel=0.2), profile
    assert profile.share("[truncated]") < 0.05, profile


def test_min_block_keeps_only_the_stall(daemon, build):
    profile, stall, _ = round_trips(daemon, build, "--min-block", "190ms", "--state", "!runnable")
    assert profile.through("stall").total > 0.199 * SECOND
    assert profile.through("short_wait").total == 0, profile


def test_max_block_drops_long_waits(daemon, mixed):
    profile = daemon.capture(1, "--type", "offcpu", "--max-block", "15ms", "--state", "!runnable",
                             "-F", 499, "-p", mixed.pid)
    assert profile.through("store").total > 0
    assert profile.through("main").total == 0, profile
    # Only the waits that the capture's two ends cut short can have seemed short enough.
    assert profile.through("nap").total < 30000, profile


def test_wakers_name_the_culprit(daemon, mixed):
    profile = daemon.capture(1.5, "--type", "offcpu", "--wakers", "--state", "!runnable",
                             "-p", mixed.pid).through("--")
    contended = profile.through("work", "contend")
    assert contended.share("release_mutex", "hold_mutex") > 0.9, contended
    assert contended.where(lambda stack: stack[-1] == "holder").total > 0.9 * contended.total
    assert profile.through("nap").share("[interrupt]") > 0.9, profile.through("nap")


def test_a_sleeper_moved_between_cpus_never_exceeds_wall_time(daemon, play, spawn):
    process = play("crowd", 4, 7)
    spawn("sh", "-c", f"while :; do for cpu in {' '.join(map(str, os.sched_getaffinity(0)))}; do"
          f" taskset -apc $cpu {process.pid}; done; done", stdout=subprocess.DEVNULL)
    report = threads(daemon, "-p", process.pid, "--seconds", 1)
    assert len(report["threads"]) == 5
    for thread in report["threads"]:
        assert thread["seconds"] == pytest.approx(report["seconds"], rel=0.03), thread


def test_a_crowd_is_thinned_but_each_thread_still_adds_up(daemon, play):
    process = play("crowd", 300, 20)
    result = daemon.ctl("capture", 2, "--type", "wall", "-p", process.pid, "--thread", "dozer")
    # Thousands of samples leave no error that is worth a note.
    assert "note:" not in result.stderr and " 0 lost" in result.stderr
    assert int(re.search(r"([\d,]+) samples", result.stderr)[1].replace(",", "")) < 300 * 100 / 2
    profile = Folded(result.stdout)
    assert profile.total == pytest.approx(300 * 2 * SECOND, rel=0.03)
    assert profile.share("doze") > 0.9, profile


def test_a_note_gives_the_sampling_error_where_it_matters(daemon, play):
    process = play("crowd", 1, 1)
    capture = ["capture", 0.5, "--type", "offcpu", "-p", process.pid, "--thread"]
    assert re.search(r"may be off by up to \d+ points", daemon.ctl(*capture, "dozer").stderr)
    # The main thread has one long wait, and the other thread's samples do not count.
    assert "may be off" not in daemon.ctl(*capture, "^waits$").stderr


def test_stacks_are_grouped_and_include_a_running_thread(daemon, play):
    process = play("stuck", "spin")
    places = threads(daemon, "--stacks", "-p", process.pid)["stacks"]
    by_name = {place["threads"][0]["thread"]: place for place in places}
    assert sum(len(place["threads"]) for place in places) == 10
    assert {name: by_name[name]["state"] for name in STUCK_AS} == STUCK_AS
    assert len(by_name["pool"]["threads"]) == 3 and "await_work" in by_name["pool"]["frames"]
    assert "spin" in by_name["spinner"]["frames"]
    text = daemon.ctl("threads", "--stacks", "-p", process.pid).stdout
    assert f"3 threads of waits (pid {process.pid}), state idle" in text
    assert "\n    lock_backwards\n" in text


BLOCKED_PYTHON = """
import queue, threading
held = threading.Lock()
held.acquire()
def want_lock(): held.acquire()
def want_work(): queue.Queue().get()
threading.Thread(target=want_work).start()
want_lock()
"""


def test_blocked_python_threads_show_their_functions(daemon, spawn):
    process = spawn("/usr/bin/python3", "-c", BLOCKED_PYTHON)

    def in_futexes():
        paths = Path(f"/proc/{process.pid}/task").glob("*/wchan")
        return sum("futex" in path.read_text() for path in paths) == 2

    wait_until(in_futexes, "both threads to block")
    profile = daemon.capture(0.3, "--type", "offcpu", "-p", process.pid, "--by", "state")
    assert profile.through("idle").share("want_work (<string>)", "Queue.get (queue.py)") > 0.5
    assert profile.share("<module> (<string>)", "want_lock (<string>)") > 0.3, profile


def test_interval_repeats_the_table(daemon, play):
    text = daemon.ctl("threads", "-p", play("stuck").pid, "--interval", "0.2", "--seconds", "0.4")
    rows = [line.split() for line in text.stdout.splitlines() if line.endswith("forwards")]
    assert [row[2:-1] for row in rows] == [["-"] * 7 + ["100.0", "-", "-"]] * 2, text.stdout


@pytest.fixture
def limited_cgroup():
    """A cgroup that may run for a fifth of the time."""
    version_1 = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
    group = Path("/sys/fs/cgroup/cpu" if version_1 else "/sys/fs/cgroup", unique_name("ember"))
    group.mkdir()
    try:
        (group / ("cpu.cfs_quota_us" if version_1 else "cpu.max")).write_text("20000")
        yield group
    finally:
        group.rmdir()


def throttled_seconds(group):
    counts = dict(map(str.split, (group / "cpu.stat").read_text().splitlines()))
    return int(counts.get("throttled_time", 0)) / 1e9 + int(counts.get("throttled_usec", 0)) / 1e6


def test_throttled_time_agrees_with_the_cgroup(limited_cgroup, daemon, play):
    process = play("stuck", "spin", prefix=["taskset", "-c", min(os.sched_getaffinity(0))])
    (limited_cgroup / "cgroup.procs").write_text(str(process.pid))
    before, begun = throttled_seconds(limited_cgroup), time.monotonic()
    report = threads(daemon, "-p", process.pid, "--seconds", 2)
    expected = 100 * (throttled_seconds(limited_cgroup) - before) / (time.monotonic() - begun)
    spinner = next(thread for thread in report["threads"] if thread["thread"] == "spinner")
    assert spinner["throttled_percent"] == pytest.approx(expected, abs=15)
    assert spinner["percent"]["runnable"] >= spinner["throttled_percent"]
    assert all(t["throttled_percent"] == 0 for t in report["threads"] if t is not spinner)


def test_the_first_wait_of_a_command_counts_on_a_host_that_switches_often(daemon, spawn):
    for _ in range(3):
        spawn("sh", "-c", "while :; do /bin/true; done")
    for _ in range(8):
        assert daemon.run("sleep", 0.1, options=["--type", "offcpu"]).total > 0.09 * SECOND


def bpf_links(daemon):
    count = 0
    for pid in daemon.pids:
        for fd in Path(f"/proc/{pid}/fd").iterdir():
            try:
                count += "bpf_link" in os.readlink(fd)
            except FileNotFoundError:
                pass
    return count


def test_history_keeps_chosen_processes_and_nothing_stays_attached(start_daemon, play, folder):
    name = unique_name()
    chosen, other = play("stuck", name=name), play("stuck")
    config = folder / "emberd.conf"
    unrecorded = "[recorder]\nwaits = false\nmemory = false\nevents = false\n"
    config.write_text(f"{unrecorded}[wall]\ncomm = ^{name}$\nunits = no-such-unit, nor-this\n")
    daemon = start_daemon(config=config)

    def waited():
        return daemon.dump("--type", "wall", "-p", chosen.pid).through("lock_forwards").total

    wait_until(lambda: waited() > SECOND / 2, "the deadlock to reach the history")
    assert waited() < daemon.status()["uptime_seconds"] * SECOND + SECOND
    assert daemon.dump("--type", "wall", "-p", other.pid).total == 0
    assert bpf_links(daemon) > 0
    config.write_text(unrecorded)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: bpf_links(daemon) == 0, "the hooks to go")
    assert daemon.capture(0.1, "--type", "offcpu", "--wakers", "-p", other.pid).total > 0
    assert bpf_links(daemon) == 0
    assert waited() > SECOND / 2


def test_the_perf_sampler_refuses_with_the_reason(perf_daemon):
    result = perf_daemon.ctl("capture", 1, "--type", "offcpu", "-p", os.getpid(), status=1)
    assert "needs the bpf sampler" in result.stderr


@pytest.mark.parametrize("options, complaint", [
    ("--type offcpu --state asleep", "choose from user, kernel, runnable"),
    ("--type offcpu --state user", "use --type wall"),
    ("--type wall --state idle,!idle", "leaves no state"),
    ("--type offcpu --min-block 2s --max-block 1s", "no wait could match"),
    ("--wakers", "does not apply to --type cpu"),
])
def test_options_that_cannot_work_are_refused(daemon, options, complaint):
    assert complaint in daemon.ctl("capture", 1, *options.split(), status=2).stderr

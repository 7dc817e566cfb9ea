"""Perf maps and jitdump files, as a program that generates code writes them, well and badly."""
import os
import subprocess
import time
from pathlib import Path

import pytest

from harness import cpu_seconds, unique_name, wait_until
from runtimes import findings

SLOTS = ["10000000 100", "10000100 100", "10000200 100"]
NOBODY = 65534


def line(slot, name):
    return f"{SLOTS[slot]} {name}\n"


@pytest.fixture(scope="module")
def jit(build, daemon):
    """Once the daemon has read one map of a program, it looks early at each new process of it."""
    program = build("fake_jit.c")
    wait_until(lambda: "hot" in names_in_run(daemon, program, "append", line(0, "hot"),
                                             "run", 0, 1.1), "a first name")
    return program


@pytest.fixture
def start(spawn, jit):
    """Starts the program, which has reached its first `wait` when this returns."""
    def start_it(*steps):
        process = spawn(jit, *steps, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        process.stdout.readline()
        process.map = Path(f"/proc/{process.pid}/root/tmp/perf-{process.pid}.map")
        return process
    return start_it


def go_on(process):
    """Lets it run to its next `wait`, or to its end."""
    process.stdin.write(b"\n")
    process.stdout.readline()


def generated(profile):
    """The samples in generated code, by the name that it got."""
    counts = {}
    for stack, count in profile.stacks.items():
        name = stack[stack.index("run") + 1:][:1] if "run" in stack else ()
        if name and name[0].endswith("_[j]"):
            counts[name[0][:-4]] = counts.get(name[0][:-4], 0) + count
    return counts


def names_in_run(daemon, jit, *steps):
    return generated(daemon.run(jit, *steps, options=["--annotate"]))


def names_in_history(daemon, pid):
    return set(generated(daemon.dump("--pid", pid, "--annotate")))


def assert_periods(counts, expected):
    """Shares of equal CPU time. Stolen time, and a late mark, move a few samples."""
    assert set(counts) == set(expected), counts
    for name, share in expected.items():
        assert abs(counts[name] / sum(counts.values()) - share) < 0.12, counts


@pytest.mark.parametrize("memory", ["anonymous", "shared", "memfd", "file"])
def test_code_is_named_in_any_kind_of_mapping(daemon, jit, memory):
    profile = daemon.run(jit, "memory", memory, "append", line(0, "hot"), "run", 0, 0.2)
    assert profile.through("_start").share("main", "step", "run", "hot") > 0.85, profile


def test_the_perf_sampler_names_it_too(perf_daemon, start):
    process = start("append", line(0, "hot"), "run", 0, 0.3, "wait")
    assert names_in_history(perf_daemon, process.pid) == {"hot"}


def test_each_container_has_its_own_names(daemon, jit, spawn):
    tag = unique_name()
    pair = " & ".join(f"unshare --pid --fork {jit} append '{line(0, tag + side)}' run 0 {seconds}"
                      for side, seconds in [("left", 0.2), ("right", 0.6)])
    counts = generated(daemon.run("sh", "-c", pair + "; wait", options=["--annotate"]))
    assert_periods(counts, {tag + "left": 0.25, tag + "right": 0.75})


def test_every_spelling_is_read(daemon, jit):
    text = ("\ufeff0x0000000010000000 0X0000000000000100 long app.Cart.total(int, long)\r\n"
            "\nnot a line\nffffffffffffffff ffff wraps\n10000000 0 empty\n"
            "0x10000100\t100  $lists:map/2 \n"
            "10000200 100 a;b \x1b[1m\n")
    counts = names_in_run(daemon, jit, "append", text, "run", 0, 0.1, "run", 1, 0.1, "run", 2, 0.1)
    assert set(counts) == {"app.Cart.total", "$lists:map/2", "a:b ?[1m"}


def test_a_half_written_line_waits_for_its_end(daemon, start):
    process = start("append", SLOTS[0] + " ha", "run", 0, 0.3, "wait", "append", "lf\n", "wait")
    assert names_in_history(daemon, process.pid) == {"[unknown]"}
    go_on(process)
    assert names_in_history(daemon, process.pid) == {"half"}


BURST = "".join(f"{0x20000000 + 16 * number:x} 10 other\n" for number in range(200))


@pytest.mark.parametrize("first, second, third", [
    (["append", line(0, "one")], ["append", line(0, "two") + BURST],
     ["append", line(0, "three") + BURST]),
    (["load", 0, "one"], ["load", 0, "two"], ["load", 0, "three"]),
], ids=["perf map", "jitdump"])
def test_a_reused_address_has_each_periods_name(daemon, jit, first, second, third):
    """The later periods are shorter than the time for which samples wait in the rings."""
    counts = names_in_run(daemon, jit, *first, "run", 0, 0.6, *second, "run", 0, 0.3, *third,
                          "run", 0, 0.3)
    assert_periods(counts, {"one": 0.5, "two": 0.25, "three": 0.25})


def test_a_map_rewritten_in_place_has_each_periods_name(daemon, jit):
    counts = names_in_run(daemon, jit, "write", line(0, "old"), "run", 0, 0.6,
                          "write", line(0, "new"), "run", 0, 0.2)
    assert_periods(counts, {"old": 0.75, "new": 0.25})


def test_moved_code_keeps_its_name(daemon, jit):
    assert set(names_in_run(daemon, jit, "load", 0, "moved", "move", 0, 1, "run", 1, 0.2)) == {
        "moved"}


def test_a_map_that_comes_late_names_the_history(daemon, start):
    process = start("run", 0, 0.3, "wait", "append", line(0, "late"), "wait")
    assert names_in_history(daemon, process.pid) == {"[unknown]"}
    assert "jit_no_map" in findings(daemon, process.pid)
    go_on(process)
    assert names_in_history(daemon, process.pid) == {"late"}


def test_a_map_written_at_exit_is_read_after_its_container_has_gone(daemon, jit):
    counts = names_in_run(daemon, "unshare", "--pid", "--fork", jit, "run", 0, 0.3,
                          "append", line(0, "at_exit"))
    assert set(counts) == {"at_exit"}


def held_files(daemon):
    links = []
    for descriptor in (path for pid in daemon.pids for path in Path(f"/proc/{pid}/fd").iterdir()):
        try:
            links.append(os.readlink(descriptor))
        except FileNotFoundError:
            pass
    return links


def test_a_map_is_read_at_exit_and_let_go_unasked(daemon, start):
    process = start("append", "\n", "run", 0, 0.3, "wait", "append", line(0, "at_exit"))
    name = f"/tmp/perf-{process.pid}.map"
    wait_until(lambda: name in held_files(daemon), "the map to be opened")
    go_on(process)
    process.wait()
    wait_until(lambda: name not in held_files(daemon), "the map to be let go")
    assert names_in_history(daemon, process.pid) == {"at_exit"}


def make_stale(path, secret):
    path.write_text(secret.read_text())
    os.utime(path, (time.time() - 60,) * 2)


def make_foreign(path, secret):
    path.write_text(secret.read_text())
    os.chown(path, NOBODY - 1, NOBODY - 1)


@pytest.mark.parametrize("make, reason", [
    (make_stale, "jit_map_stale"),
    (make_foreign, "jit_map_wrong_owner"),
    (lambda path, secret: os.mkfifo(path), "jit_map_not_a_file"),
    (lambda path, secret: path.symlink_to("/tmp/secret"), "jit_map_not_a_file"),
    (lambda path, secret: os.link(secret, path), "jit_map_not_a_file"),
], ids=["stale", "foreign", "fifo", "symlink", "hard link"])
def test_a_map_that_is_not_its_own_is_ignored(daemon, start, make, reason):
    process = start("user", NOBODY, "wait", "run", 0, 0.3, "wait")
    secret = process.map.with_name("secret")
    secret.write_text(line(0, "not_its_own"))
    make(process.map, secret)
    go_on(process)
    assert names_in_history(daemon, process.pid) == {"[unknown]"}
    assert reason in findings(daemon, process.pid)


def test_lines_added_to_a_stale_map_count_and_the_old_ones_do_not(daemon, start):
    process = start("wait", "run", 0, 0.3, "wait", "append", line(1, "own"), "run", 1, 0.3, "wait")
    process.map.write_text(line(0, "inherited"))
    os.utime(process.map, (time.time() - 60,) * 2)
    go_on(process)
    assert names_in_history(daemon, process.pid) == {"[unknown]"}
    go_on(process)
    assert names_in_history(daemon, process.pid) == {"[unknown]", "own"}


def test_an_unprivileged_process_has_its_own_map_read(daemon, jit):
    assert set(names_in_run(daemon, jit, "user", NOBODY, "append", line(0, "hot"),
                            "run", 0, 0.2)) == {"hot"}


def peak_memory(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def test_a_huge_growing_map_takes_bounded_memory_and_time(start_daemon, start):
    """All but the last 32 MB of the gigabyte is a hole, so that the test needs no such room."""
    daemon = start_daemon()
    process = start("wait", "append", line(0, "newer"), "grow", 1.5,
                    "append", line(1, "newest"), "run", 1, 0.3, "wait")
    with process.map.open("w") as file:
        file.seek(2**30 - 2**25)
        file.writelines(f"{0x30000000 + number * 7919 % 2**20 * 64:x} 40 function_{number:010}\n"
                        for number in range(2**20))
    daemon.dump("--pid", process.pid)
    memory, spent = sum(map(peak_memory, daemon.pids)), sum(map(cpu_seconds, daemon.pids))
    go_on(process)
    assert names_in_history(daemon, process.pid) == {"newer", "newest"}
    assert sum(map(peak_memory, daemon.pids)) - memory < 40 * 2**20
    assert sum(map(cpu_seconds, daemon.pids)) - spent < 2

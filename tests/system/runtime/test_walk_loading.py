"""A runtime's walk is loaded only once it runs, and joins the programs that are at work by then."""
import ctypes
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from carts import Cart
from expect import Steal, assert_total
from harness import EMBERCTL, WORKLOADS, Folded, cpu_seconds, emberctl, wait_until, words
from runtimes import SYSTEM_PYTHON

LIBBPF = ctypes.CDLL("libbpf.so.1")
PROGRAM_ARRAY = "3"
TYPES = ["cpu", "wall", "offcpu", "syscall", "faults", "spawn", "alloc", "inuse", "rss", "io-time"]


@pytest.fixture
def alone(start_daemon):
    """A daemon with a pid namespace of its own, so that it sees no runtime but a test's."""
    daemon = start_daemon("--frequency", 499,
                          prefix=["unshare", "--pid", "--mount-proc", "--kill-child"])
    daemon.inside = ["nsenter", "--target", daemon.pids[1], "--pid", "--mount"]
    daemon.capturing = [*daemon.inside, EMBERCTL, "--socket", daemon.socket, "capture"]
    daemon.collector = next(pid for pid in daemon.pids
                            if Path(f"/proc/{pid}/comm").read_text() == "emberd-collect\n")
    yield daemon
    daemon.kill()


def fields_of(path):
    try:
        return dict(re.findall(r"^(\w+):\s+(\S+)$", path.read_text(), re.MULTILINE))
    except FileNotFoundError:
        return {}


def successor_in(map_id):
    """The number of instructions that the verifier went through for it, or 0."""
    program_id = ctypes.c_uint32()
    opened = [LIBBPF.bpf_map_get_fd_by_id(int(map_id))]
    LIBBPF.bpf_map_lookup_elem(opened[0], ctypes.byref(ctypes.c_uint32(0)),
                               ctypes.byref(program_id))
    opened.append(LIBBPF.bpf_prog_get_fd_by_id(program_id))
    verified = fields_of(Path(f"/proc/self/fdinfo/{opened[1]}")).get("verified_insns", 0)
    for fd in opened:
        if fd >= 0:
            os.close(fd)
    return int(verified)


def timer_program(daemon):
    """The verifier's work on the timer's first program, and on its successor."""
    objects = [fields_of(path) for path in Path(f"/proc/{daemon.collector}/fdinfo").iterdir()]
    first = min((each for each in objects if "prog_id" in each and "prog_type" in each),
                key=lambda each: int(each["prog_id"]))
    array = min(int(each["map_id"]) for each in objects if each.get("map_type") == PROGRAM_ARRAY)
    return int(first["verified_insns"]), successor_in(array)


def capture_inside(daemon, *arguments):
    return Folded(subprocess.check_output(words([*daemon.capturing, *arguments]), text=True))


def test_each_walk_is_verified_only_once_its_runtime_runs(alone):
    spin = "import time\ndef spin():\n while time.process_time() < 0.3: pass\nspin()"
    assert capture_inside(alone, "--", SYSTEM_PYTHON, "-c", spin).through("spin (<string>)").total
    verified, successor = timer_program(alone)
    assert not successor
    for runtime in ["perl", "php", "ruby"]:
        cart = Cart(f"{runtime}-")
        profile = capture_inside(alone, "-F", 999, "--", *cart.command("split", 1))
        # The command's name told of its runtime, so it did not have to wait.
        unread = profile.through(f"[{cart.language.name} frames missing]").total
        assert profile.through(*cart.language.chain).total > max(50, 4 * unread), profile
        before, verified = verified, timer_program(alone)[1]
        assert verified > before + 500


def test_no_tick_is_lost_or_doubled_and_the_gap_is_marked(alone, spawn):
    cart = Cart("perl-")
    with Steal() as steal:
        parent = spawn(*alone.inside, *cart.command("split", 1000)).pid
        wait_until(lambda: alone.dump("--comm", "^perl$").through(*cart.language.chain).total > 400,
                   "Perl's frames")
        pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        os.kill(pid, signal.SIGSTOP)
    profile = alone.dump("--comm", "^perl$")
    assert_total(profile, cpu_seconds(pid), 499, steal.seconds)
    unread = profile.through("perl_run").where(lambda stack: "{main} (cart.pl)" not in stack)
    assert unread.share("[Perl frames missing]") > 0.8, unread
    answer = json.loads(alone.ctl("dump", "--comm", "^perl$", "--format", "json").stdout)
    assert list(answer["quality"]["missing_reasons"]) == ["runtime_not_read"]


@pytest.mark.parametrize("kind", TYPES)
def test_a_running_capture_gains_the_walk(alone, spawn, folder, kind):
    saved, go = folder / "saved.ember", folder / "go"
    capture = spawn(*alone.capturing, "--type", kind, "-o", saved, "--", "env", "perl",
                    WORKLOADS / "everything.pl", go, stdout=subprocess.PIPE)
    wait_until(lambda: timer_program(alone)[1], "the timer's successor")
    # The collector answers once it has given the triggers theirs.
    alone.capture("--comm", "^nothing$", "0.01", status=None)
    go.touch()
    calls = int(capture.communicate()[0])
    profile = Folded(emberctl("render", saved, "--format", "folded").stdout)
    assert profile.through("main::after (everything.pl)").total, profile
    if kind == "syscall":
        table = emberctl("render", saved, "--format", "top").stdout
        assert re.search(rf" {calls} .* getppid\n", table), table


def test_the_recorder_gains_the_walk(alone, spawn):
    spawn(*alone.inside, *Cart("perl-").command("split", 1000))
    wait_until(lambda: timer_program(alone)[1], "the timer's successor")
    alone.capture("--comm", "^nothing$", "0.01", status=None)
    spawn(*alone.inside, "perl", "-e", "sub grow { $kept = 'x' x shift; sleep } grow(64 << 20)")
    wait_until(lambda: alone.dump("--type", "rss").through("main::grow (-e)").total, "its growth")

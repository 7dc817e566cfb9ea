"""--type io and --syscall, on programs whose I/O is known."""
import json
import platform
import subprocess
from collections import Counter

import pytest
from pytest import approx

from captures import Capture, introduce_python, start_waiting
from harness import WORKLOADS, Folded, emberctl

PYTHON = "/usr/bin/python3"


@pytest.fixture
def ready(spawn, folder):
    """Starts a scene, with a network of its own. communicate() plays it."""
    def start(scene):
        return start_waiting(spawn, "unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"',
                             "sh", PYTHON, WORKLOADS / "transfers.py", scene, folder,
                             stdout=subprocess.PIPE)
    return start


def play(daemon, process, *requests):
    captures = [Capture(daemon, pid=process.pid, frequency=400, **request) for request in requests]
    process.output = process.communicate()[0]
    assert process.returncode == 0
    return captures


def by_end(profile, frames=1):
    sums = Counter()
    for stack, number in profile.stacks.items():
        sums[" ".join(stack[-frames:])] += number
    return sums


def test_bytes_and_calls_by_stack_and_file(daemon, ready, folder):
    everything, syncs = play(daemon, ready("files"), {"type": "io"},
                             {"type": "io", "syscall": "fsync,pread64"})
    profile = everything.folded()
    assert by_end(profile, 2) == {
        f"write {folder}/orders": 3000, f"write {folder}/log": 700,
        f"pread64 {folder}/orders": 3000, f"copy_file_range {folder}/copy": 123}
    assert profile.through("_start").total == profile.total
    assert by_end(syncs.folded(value="count"), 2) == {
        f"fsync {folder}/orders": 10, f"pread64 {folder}/orders": 1}


def test_by_file_from_a_saved_capture(daemon, folder):
    saved = folder / "io.ember"
    daemon.ctl("capture", "--type", "io", "-o", saved, "--", "dd", "if=/dev/zero",
               f"of={folder}/out", "bs=1000", "count=7", "status=none")
    roots = Counter()
    for stack, size in Folded(emberctl("render", saved, "--by", "file").stdout).stacks.items():
        assert stack[0] == stack[-1]
        roots[stack[0]] += size
    assert roots["/dev/zero"] == roots[f"{folder}/out"] == 7000
    assert Folded(emberctl("render", saved, "--label", "file=/dev/zero").stdout).total == 7000
    assert "--type io-time" in emberctl("render", saved, "--value", "time", status=2).stderr


def test_which_python_function_causes_fsync(daemon, folder):
    introduce_python(daemon)
    profile = Folded(daemon.ctl("capture", "--type", "io", "--syscall", "fsync,fdatasync",
                                "--value", "time", "--", PYTHON, WORKLOADS / "transfers.py",
                                "files", folder, input="").stdout)
    assert profile.share("save_order (transfers.py)") == 1, profile
    assert set(by_end(profile, 2)) == {f"fsync {folder}/orders"}


def test_the_sizes_of_a_servers_reads(daemon, ready):
    capture, = play(daemon, ready("server"), {"type": "io", "syscall": "read,recvfrom"})
    sizes = json.loads(capture.stop(format="hist", json="true"))
    assert (sizes["p50"], sizes["p99"], sizes["max"]) == (100, 20000, 20000)
    # The read that ends its input began before the capture.
    assert {bucket["mean"]: bucket["count"] for bucket in sizes["buckets"]} == {100: 45, 20000: 5}


def test_time_is_that_of_the_call(daemon, ready):
    process = ready("slow")
    capture, = play(daemon, process, {"type": "io-time"})
    waited = capture.folded().through("read", "[pipe]").total / 1e6
    assert 0.5 * float(process.output) < waited <= float(process.output)


def test_names_of_files_stay_text(daemon, ready, folder):
    capture, = play(daemon, ready("names"), {"type": "io", "syscall": "write"})
    sizes = {size: name for name, size in by_end(capture.folded()).items()}
    assert sizes.pop(1) == f"{folder}/a:b??[1m?&=<x>"
    assert sizes == {2: ".../" + "/".join(["d" * 200] * 3) + "/end", 3: "/dev/null", 4: "[pipe]",
                     5: "memfd:cache", 6: "/jailed", 8: "[eventfd]"}


def test_sockets_are_named_by_their_peers(daemon, ready):
    capture, = play(daemon, ready("peers"), {"type": "io", "syscall": "sendto,sendmmsg,recvfrom"})
    assert by_end(capture.folded()) == {
        "tcp 127.0.0.1:5432": 1, "tcp [::1]:6379": 2, "unix app.sock": 3, "unix @hidden": 4,
        "udp 127.0.0.1:53": 70, "udp on 127.0.0.1:53": 30}


def test_a_flood_is_sampled_without_bias_in_bytes_or_calls(daemon, ready):
    first, second = play(daemon, ready("flood"), {"type": "io"}, {"type": "io"})
    sizes, calls = by_end(first.folded()), by_end(second.folded(value="count"))
    assert (sizes["/dev/zero"], sizes["/dev/null"]) == approx((250e6, 300e3), rel=0.15)
    assert (calls["/dev/zero"], calls["/dev/null"]) == approx((5000, 300e3), rel=0.15)


def test_each_syscall_capture_has_its_own_list(daemon, build, spawn):
    process = start_waiting(spawn, build("events.c"), "calls", 30)
    one, two, every = play(daemon, process, {"type": "syscall", "syscall": "getppid"},
                           {"type": "syscall", "syscall": "openat,close"}, {"type": "syscall"})
    table = [line.split() for line in one.stop(format="top").splitlines()[2:]]
    assert [(row[6], row[1]) for row in table] == [("getppid", "30"), ("total", "30")]
    assert set(by_end(two.folded())) == {"openat", "close"}
    assert "clock_nanosleep" in every.stop(format="top")


@pytest.mark.parametrize("scene", ["calls32"] if platform.machine() == "x86_64" else [])
def test_a_list_covers_the_32_bit_table(daemon, build, scene):
    def calls(name):
        return Folded(daemon.ctl("capture", "--type", "syscall", "--syscall", name, "--value",
                                 "count", "--", build("events.c"), scene, 50).stdout).total

    # The two have the same number.
    assert calls("getpid") > 0 and calls("writev") == 0


@pytest.mark.parametrize("options, message", [
    ("--type io --syscall raed", "'raed' is not a system call"),
    ("--type io --syscall read,", "'' is not a system call"),
    ("--type io --syscall read,openat", "openat is no read, write, send, receive or sync"),
    ("--syscall read", "use --type syscall or io")])
def test_a_wrong_list_is_explained(options, message):
    assert message in emberctl("capture", *options.split(), status=2).stderr

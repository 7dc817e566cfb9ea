"""--type lock --holders, on programs whose locks are known."""
import re
import subprocess

import pytest
from pytest import approx

from captures import Capture, introduce_python
from harness import Folded, emberctl, wait_until


def test_who_holds_a_contended_mutex_longest(daemon, build, folder):
    saved = folder / "holders.ember"
    result = daemon.ctl("capture", "--type", "lock", "--holders", "-o", saved, "--",
                        build("holders.c"), 20)
    profile = Folded(emberctl("render", saved, "--by", "lock").stdout)
    locks = {}
    for name, address, waited in re.findall(r"^(\w+) (0x\w+) (\d+)$", result.stderr, re.M):
        locks[name] = profile.through(f"futex {address}")
        # The program's own figure includes the wait for a CPU.
        assert 0.6 * int(waited) < locks[name].total < 1.05 * int(waited), profile
    assert locks["table"].total + locks["journal"].total == approx(profile.total, rel=0.02)
    assert locks["table"].share("main", "rebuild_table") == approx(0.75, abs=0.15), profile
    assert locks["table"].share("main", "update_table") == approx(0.25, abs=0.15), profile
    assert locks["journal"].share("main", "flush_journal") > 0.75, profile
    assert profile.through("rebuild_table").share("_start") == 1
    top = emberctl("render", saved, "--by", "lock", "--format", "top", "--limit", 1).stdout
    assert top.split()[-1] == "rebuild_table", top


def test_a_holder_that_waits_for_another_mutex_is_still_the_holder(daemon, build):
    result = daemon.ctl("capture", "--type", "lock", "--holders", "--by", "lock", "--",
                        build("holders.c"), 10, "nested")
    profile = Folded(result.stdout)
    for lock, holder in ("table", "rebuild_table"), ("journal", "journal_table"):
        address = re.search(rf"^{lock} (0x\w+)", result.stderr, re.M)[1]
        assert profile.through(f"futex {address}").share(holder) > 0.8, profile


def blocked_on_file(spawn, path):
    process = spawn("flock", path, "true")
    wait_until(lambda: re.search(rf"-> FLOCK .* {process.pid} ", open("/proc/locks").read()),
               "the wait for the lock")
    return process


def test_a_holder_in_another_process_and_one_that_never_lets_go(daemon, spawn, folder):
    script = """
import fcntl, sys
def release_first(file):
    fcntl.flock(file, fcntl.LOCK_UN)
files = [open(path, "w") for path in sys.argv[1:]]
for file in files:
    fcntl.flock(file, fcntl.LOCK_EX)
print(flush=True)
input()
release_first(files[0])
input()
"""
    introduce_python(daemon)
    paths = [folder / "first", folder / "second"]
    holder = spawn("/usr/bin/python3", "-c", script, *paths, stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE)
    holder.stdout.readline()
    first, second = (blocked_on_file(spawn, path) for path in paths)
    capture = Capture(daemon, type="lock", holders="true", frequency=999,
                      pid=f"{first.pid},{second.pid}")
    # So that the first wait is long enough to be sampled.
    daemon.ctl("capture", "50ms", "-p", first.pid, status=None)
    holder.stdin.write(b"\n")
    holder.stdin.flush()
    first.wait()
    profile = capture.folded(by="pid,lock")
    released = profile.through(f"flock-{first.pid}", "file lock on fd 3")
    assert released.share("release_first (<string>)") == 1, profile
    assert set(profile.through(f"flock-{second.pid}").stacks) == {
        (f"flock-{second.pid}", "file lock on fd 3", "[still held]")}


@pytest.mark.parametrize("options, message", [
    ("--type wall --holders", "use --type lock"),
    ("--type lock --holders --wakers", "give one of them"),
    ("--type lock --holders --state idle", "leave out --state")])
def test_what_does_not_go_with_holders_is_explained(options, message):
    assert message in emberctl("capture", *options.split(), status=2).stderr

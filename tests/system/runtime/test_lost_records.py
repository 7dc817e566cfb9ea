"""Frames stay right when records are lost, and /proc is read in their place."""
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

from carts import Cart
from harness import cpu_seconds, wait_until
from runtimes import NAMED, whole_share
from serving import child_named

ON_ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]


@contextmanager
def records_lost(daemon):
    """Those of one CPU, whose ring is full for the time of the block."""
    collector = child_named(daemon, "emberd-collect")
    os.kill(collector, signal.SIGSTOP)
    subprocess.run([*ON_ONE_CPU, "sh", "-c", "for i in $(seq 1500); do /bin/true; done"],
                   check=True)
    yield
    os.kill(collector, signal.SIGCONT)
    daemon.capture("--comm", "^nothing$", "0.01", status=None)
    # The kernel tells of a loss only with the ring's next record.
    subprocess.run([*ON_ONE_CPU, "true"], check=True)


def at_work(daemon, cart, pid, *options):
    def capture():
        profile = daemon.capture("-p", pid, "-F", 999, *options, "0.3")
        return profile.through(cart.language.taxes).total > 25 and profile
    return wait_until(capture, "its frames")


def test_compiled_php_stays_whole(start_daemon, spawn, folder):
    daemon, cart = start_daemon(), Cart("php-")
    pid = spawn(*cart.command("split", 1000, *cart.jit_options), cwd=folder).pid
    at_work(daemon, cart, pid)
    with records_lost(daemon):
        pass
    assert whole_share(at_work(daemon, cart, pid)) >= NAMED


def test_a_lost_exec_is_found_although_the_name_stays(start_daemon, spawn, folder):
    daemon, cart = start_daemon(), Cart("perl-")
    perl, *arguments = cart.command("split", 1000)
    (folder / "sh").symlink_to(shutil.which(perl))
    process = spawn(*ON_ONE_CPU, "sh", "-c", 'echo; read go; exec ./sh "$@"', "sh", *arguments,
                    cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    with records_lost(daemon):
        process.stdin.close()
        wait_until(lambda: cpu_seconds(process.pid) > 0.1, "the exec")
    profile = at_work(daemon, cart, process.pid, "--by", "exe")
    assert {stack[0] for stack in profile.stacks} == {"perl"}

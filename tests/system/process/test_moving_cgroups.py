"""By the time that a sample is read, /proc may show its process in another cgroup."""
import os
import signal
from contextlib import contextmanager

import pytest

from harness import Processes, cpu_seconds, wait_until
from incidents import service, within
from serving import child_named


@contextmanager
def read_late(daemon):
    collector = child_named(daemon, "emberd-collect")
    os.kill(collector, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(collector, signal.SIGCONT)


def units_of(daemon, process):
    profile = daemon.dump("-p", process.pid, "--by", "unit")
    return {stack[0] for stack in profile.through("hot").stacks}


def let_run(process):
    enough = cpu_seconds(process.pid) + 0.2
    wait_until(lambda: cpu_seconds(process.pid) >= enough, "it to run")


@pytest.mark.parametrize("is_known", [False, True], ids=["new-unit", "known-unit"])
def test_a_process_that_moved_does_not_mislabel_a_short_one(start_daemon, build, is_known):
    spinner = build("spinner.c")
    daemon = start_daemon("--frequency", 99)
    with service() as first, service() as second, Processes() as processes:
        if is_known:
            resident = processes.start(*within(first), spinner, 1000)
            wait_until(lambda: units_of(daemon, resident) == {first.name}, "its unit")
        with read_late(daemon):
            # Until it is reaped, it keeps the kernel's structure that tokens are made from.
            processes.start(*within(first), "true")
            mover = processes.start(*within(first), spinner, 1000)
            let_run(mover)
            (second / "cgroup.procs").write_text(str(mover.pid))
            if is_known:
                mover.send_signal(signal.SIGSTOP)
            else:
                let_run(mover)
        wait_until(lambda: units_of(daemon, mover), "its samples")
        with read_late(daemon):
            short = processes.start(*within(first), build("spinner.c", name="short"), 0.2)
            short.wait()
        assert wait_until(lambda: units_of(daemon, short), "its samples") == {first.name}

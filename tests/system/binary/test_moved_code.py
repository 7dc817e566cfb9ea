"""Code that a program has copied to anonymous memory keeps its names; other code gets none."""
import subprocess

import pytest

from harness import cpu_seconds, unique_name, wait_until
from native import SPIN, profile

WAYS = ["mmap", "mremap", "memfd"]
OPTIONS = ["--user-only", "--by", "none"]


def without_losses(stacks):
    return stacks.where(lambda s: s != ("[lost]",))


def assert_named(stacks):
    stacks = without_losses(stacks)
    whole = stacks.where(lambda s: s[0] == "_start")
    assert whole.through("main", "outer", "hot").total > 0.85 * stacks.total > 0, stacks


def assert_unnamed(stacks):
    stacks = without_losses(stacks)
    assert "hot" not in stacks.frames, stacks
    assert stacks.where(lambda s: s[-1] == "[unknown]").total > 0.85 * stacks.total > 0, stacks


CHECKS = {"same": assert_named, "other": assert_unnamed}


@pytest.mark.parametrize("code", CHECKS)
@pytest.mark.parametrize("how", WAYS)
def test_only_a_true_copy_has_the_files_names(each_sampler, build, how, code):
    CHECKS[code](profile(each_sampler, build("moved_code.c"), how, code, SPIN, options=OPTIONS))


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_code_that_moved_before_the_daemon_came(start_daemon, spawn, build, sampler):
    builds = [["-fuse-ld=bfd"], ["-fuse-ld=lld"], ["-no-pie", "-Wl,-z,noseparate-code"]]
    cases = [(flags, how, "same") for flags, how in zip(builds, WAYS)]
    processes = {spawn(build("moved_code.c", *flags), how, code, 60): code
                 for flags, how, code in [*cases, (builds[0], "mremap", "other")]}
    wait_until(lambda: all(cpu_seconds(p.pid) > 0.03 for p in processes), "the code to move")
    daemon = start_daemon("--sampler", sampler)
    for process, code in processes.items():
        CHECKS[code](daemon.capture("--seconds", "400ms", "-F", 999, "--pid", process.pid,
                                    *OPTIONS))
        process.kill()


def start_parent(spawn, program, *arguments):
    """Gives the process, once its code has moved, and a name that only its children share."""
    name = unique_name()
    parent = spawn("sh", "-c", 'ln -s "$0" "$1" && exec "$@"', program, program.with_name(name),
                   *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert parent.stdout.readline() == b"moved\n"
    return parent, name


def run_children(daemon, parent, name):
    parent.stdin.write(b"\n")
    assert parent.stdout.readline() == b"done\n"
    return daemon.dump("--comm", name, *OPTIONS)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_short_children_share_what_their_parent_moved(start_daemon, spawn, build, sampler):
    def start_parents():
        for how, code in ("mmap", "same"), ("mremap", "same"), ("mremap", "other"):
            yield *start_parent(spawn, program, how, code, 0.005, 40), code

    program = build("moved_code.c")
    earlier = list(start_parents())
    daemon = start_daemon("--sampler", sampler, "--frequency", 499)
    for parent, name, code in [*earlier, *start_parents()]:
        stacks = run_children(daemon, parent, name)
        # Forks and exits take much of the time of children that are so short.
        CHECKS[code](stacks.where(lambda s: s[-1] in ("hot", "[unknown]")))


def test_a_child_that_ends_while_its_code_is_compared_costs_no_names(start_daemon, spawn, build):
    """The code is large, so that comparing it takes about as long as a child lives."""
    program = build("moved_code.c", f"-DALIGNMENT={2 << 20}")
    daemon = start_daemon("--sampler", "perf", "--frequency", 499)
    named = 0
    for _ in range(12):
        parent, name = start_parent(spawn, program, "mmap", "same", 0.002, 50)
        stacks = run_children(daemon, parent, name)
        assert stacks.through("[unknown]", "hot").total == 0, stacks
        named += stacks.through("outer", "hot").total
        parent.kill()
    assert named > 0

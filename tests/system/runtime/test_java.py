"""HotSpot with default options, read from its memory. Only our own JVMs."""
import os
import signal
import time
from pathlib import Path

import pytest

import jdk
from captures import Capture
from expect import Steal, assert_share
from harness import Folded, cpu_seconds, wait_until
from jdk import NOBODY, SYSTEM, java_frames, render, tool, versions
from runtimes import advice, whole_share
from serving import child_named

CHAIN = ("Shop.serve", "Shop.route", "Shop.checkout", "Shop.totals")
WAITER = "a-thread-that-waits-"
INTRINSICS = ["sortWords", "sortNumbers", "search", "encode", "digest", "encrypt", "multiply",
              "compute", "classify"]


@pytest.fixture(scope="module")
def classes(scratch):
    (scratch / "java").mkdir()
    return jdk.compile_programs(scratch / "java")


@pytest.fixture
def java(spawn, classes, folder):
    def start(version, *arguments, prefix=()):
        return jdk.start_warm(spawn, folder / "output", *prefix, tool(version, "java"),
                              "-XX:+PerfDisableSharedMem", "-cp", classes, *arguments).pid

    return start


def gather(daemon, pid, samples, *options):
    """Captures until there are enough samples, however little CPU time the JVM gets."""
    profile = Folded()

    def has_enough():
        profile.stacks += daemon.capture("--pid", pid, "-F", 999, "0.5", *options).stacks
        return profile.total >= samples

    wait_until(has_enough, "samples")
    return profile


def assert_shop(daemon, pid):
    with Steal() as steal:
        profile = gather(daemon, pid, 400, "--thread", "^java$")
    assert whole_share(profile) >= 0.99, profile
    assert profile.share("call_stub", "Shop.main", *CHAIN) >= 0.95, profile
    assert profile.share("JavaMain") >= 0.99, profile
    assert_share(profile.through(*CHAIN), ["Shop.totals", "Shop.price"], 0.75, steal.seconds * 999)
    assert_share(profile.through(*CHAIN), ["Shop.totals", "Shop.tax"], 0.25, steal.seconds * 999)


@pytest.mark.parametrize("version", versions())
def test_inlined_methods_have_their_frames(daemon, java, version):
    assert_shop(daemon, java(version, "Shop", 1000))


def test_the_perf_sampler_reads_a_jvm_that_is_older_than_it(start_daemon, java):
    pid = java(SYSTEM, "Shop", 1000)
    assert_shop(start_daemon("--sampler", "perf"), pid)


def test_the_history_has_methods_and_nothing_is_asked_or_advised(daemon, java):
    pid = java(SYSTEM, "Shop", 1000)
    daemon.capture("--jvm-perfmap", "--pid", pid, "0.3")
    wait_until(lambda: daemon.dump("--pid", pid).through(*CHAIN).total, "Java names")
    assert advice(daemon, pid) == {}
    assert not Path(f"/tmp/perf-{pid}.map").exists() and not Path(f"/tmp/.java_pid{pid}").exists()


@pytest.mark.parametrize("version, mode", [*((each, "-Xmixed") for each in versions()),
                                           *((each, "-Xint") for each in versions()[:2])])
def test_stacks_pass_through_jni_lambdas_and_stubs(daemon, java, classes, version, mode):
    pid = java(version, mode, "Calls", classes / "libcalls.so", "jni", "lambda", "dispatch", "copy",
               "allocate")
    jdk.check_calls(gather(daemon, pid, 1000, "--by", "thread"))


@pytest.mark.parametrize("version", versions())
def test_stacks_pass_through_intrinsics_that_move_the_stack_pointer(daemon, java, version):
    pid = java(version, "-Xmx256m", "-Xbatch", "Intrinsics")
    wait_until(lambda: cpu_seconds(pid) > 6, "the compilers")
    profile = Folded()

    def by_thread():
        return [profile.where(lambda stack: stack[0] == thread) for thread in INTRINSICS]

    # A thread gets no samples while it waits for a compiler.
    while min(own.total for own in by_thread()) < 150:
        profile.stacks += gather(daemon, pid, 1000, "--by", "thread").stacks
        assert profile.total < 100_000, profile
    for own in by_thread():
        assert own.share("call_stub", "java.lang.Thread.run") >= 0.9, own


def waits_of(daemon, pid, path):
    """Each waiting thread's state and stack, once all of them have begun to wait."""
    def capture():
        daemon.ctl("capture", "--type", "offcpu", "--pid", pid, "--thread", WAITER, "0.2",
                   "-o", path)
        stacks = render(daemon, path, "--by", "thread,state", "--lines").stacks
        waits = {stack[0].removeprefix(WAITER): stack[1:] for stack in stacks}
        return len(stacks) == len(waits) == 8 and waits["compiled"][0] == "lock" and waits

    return wait_until(capture, "the threads to wait")


@pytest.mark.parametrize("version", versions())
def test_waiting_threads_have_whole_names_states_and_the_frames_of_jstack(daemon, java, folder,
                                                                          version):
    pid = java(version, "-Dfile.encoding=UTF-8", "Waits")
    waits = waits_of(daemon, pid, folder / "waits.ember")
    assert {name: stack[0] for name, stack in waits.items()} == {
        "monitor": "lock", "compiled": "lock", "lock": "lock", "reader": "lock", "latch": "idle",
        "signal": "idle", "pool": "idle", "sleep-é世": "sleeping"}
    expected = jdk.jstack(version if tool(version, "jstack").exists() else SYSTEM, pid)
    Path(f"/tmp/.java_pid{pid}").unlink()
    for name in waits.keys() - {"sleep-é世"}:
        assert java_frames(waits[name]) == expected[WAITER + name]


@pytest.mark.parametrize("options", ["-XX:+UseZGC", "-XX:-UseCompressedOops"])
def test_thread_names_are_whole_with_other_references(daemon, java, folder, options):
    assert "pool" in waits_of(daemon, java(versions()[-1], options, "Waits"), folder / "w.ember")


def test_another_users_jvm_in_a_container(daemon, java, classes, folder):
    parent = java(SYSTEM, "-cp", "/tmp", "Waits", prefix=[
        "unshare", "--pid", "--mount-proc", "--fork", *jdk.with_own_tmp(classes), *NOBODY])
    pid = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
    assert java_frames(waits_of(daemon, pid, folder / "w.ember")["monitor"])[-1].startswith(
        "Waits.enter (Waits.java:")


@pytest.mark.parametrize("version", versions(oldest=21))
def test_virtual_threads_lie_on_their_carriers(daemon, java, version):
    profile = gather(daemon, java(version, "Virtual"), 800).through("Virtual.spin")
    assert whole_share(profile) >= 0.98, profile
    assert profile.share("java.util.concurrent.ForkJoinWorkerThread.run") >= 0.98, profile
    steady, yielding = profile.through("Virtual.steady"), profile.through("Virtual.yielding")
    assert steady.share("jdk.internal.vm.Continuation.enter") >= 0.98, steady
    # Each stack has all its frames, or says that it does not.
    assert yielding.total and not yielding.where(
        lambda stack: "[truncated]" not in stack and "[Java frames missing]" not in stack
        and stack.count("Virtual.yielding") != 21).total, yielding


def test_a_jvm_that_lives_for_two_seconds_is_named_in_the_history(each_sampler, spawn, classes):
    process = spawn(tool(SYSTEM, "java"), "-cp", classes, "Shop", 2)
    process.wait()
    profile = each_sampler.dump("--pid", process.pid, "--thread", "^java$")
    assert profile.share("Shop.main") >= 0.6, profile
    assert profile.through("[unknown]").total <= 2 + 0.05 * profile.total, profile


@pytest.mark.parametrize("mode", ["unload", "keep"])
@pytest.mark.parametrize("version", [SYSTEM, versions()[-1]])
def test_code_that_is_replaced_gets_no_wrong_name(daemon, java, classes, version, mode):
    profile = gather(daemon, java(version, *jdk.churn(classes, mode)), 2000, "--by", "thread")
    named, wrong, twins = jdk.twin_verdicts(profile)
    assert not wrong.total, wrong
    # Most classes that are unloaded have gone by the time that their samples are read.
    assert named.total > {"keep": 0.7, "unload": 0.03}[mode] * twins.total, profile


@pytest.mark.parametrize("mode", ["unload", "keep"])
@pytest.mark.parametrize("version", [SYSTEM, versions()[-1]])
def test_nor_does_it_when_samples_are_read_late(start_daemon, java, classes, version, mode):
    daemon = start_daemon()
    collector = child_named(daemon, "emberd-collect")
    capture = Capture(daemon, pid=java(version, *jdk.churn(classes, mode)), frequency=999)
    for tenths in [1, 3, 2] * 4:
        os.kill(collector, signal.SIGSTOP)
        time.sleep(tenths / 10)
        os.kill(collector, signal.SIGCONT)
        time.sleep(0.03)
    _, wrong, twins = jdk.twin_verdicts(capture.folded(by="thread"))
    assert twins.total and not wrong.total, wrong


@pytest.mark.parametrize("version", versions())
def test_allocations_end_in_their_class(daemon, java, version):
    pid = java(version, "-Xmx128m", "Garbage")
    jdk.check_garbage(daemon.capture("--type", "alloc", "--pid", pid, "1"))

"""A new runtime is one folder and one line, and one that the verifier refuses costs no other."""
import shutil
import subprocess

import pytest

from harness import BUILD, REPOSITORY, Daemon, wait_until
from runtimes import SYSTEM_PYTHON, findings, missing_share, warmed_up

TOY = REPOSITORY / "tests" / "system" / "runtime" / "toy"
INTERPRETED = ("main", "outer", "inner", "helper")
WHOLE = (*INTERPRETED, "compiled", "count")


def add_runtime(tree, name, change=lambda text: text):
    folder = tree / "daemon" / "runtime" / name
    folder.mkdir()
    for path in TOY.iterdir():
        text = change(path.read_text()).replace("toy", name).replace("Toy", name.title())
        (folder / path.name.replace("toy", name)).write_text(text)
    table = tree / "include" / "ember" / "runtime_table.h"
    table.write_text(table.read_text().replace("/* The end", f"WITH_BPF({name}) \\\n/* The end"))


def with_unchecked_index(text):
    return text.replace("&walk->own[8]", "&walk->own[walk->thread_pointer]")


@pytest.fixture(scope="module")
def emberd(root, scratch):
    """Built with the toy, a copy of it that reads slots, and one whose BPF code is unsafe."""
    tree = scratch / "toy-tree"
    for name in ["cli", "conf", "daemon", "include", "tests"]:
        shutil.copytree(REPOSITORY / name, tree / name)
    shutil.copy2(REPOSITORY / "Makefile", tree)
    # With their times, so that only what the table reaches is compiled again.
    for name in ["objects", "generated"]:
        shutil.copytree(BUILD / name, tree / "build" / name)
    shutil.copy2(BUILD / "target", tree / "build")
    add_runtime(tree, "toy")
    add_runtime(tree, "stacked", lambda text: text.replace("SLOTS false", "SLOTS true"))
    add_runtime(tree, "unsafe", with_unchecked_index)
    subprocess.run(["make", "-s", "-j2", "-C", tree, "CFLAGS=-O0", "build/emberd"], check=True)
    return tree / "build" / "emberd"


def daemon_fixture(sampler):
    @pytest.fixture(scope="module")
    def fixture(emberd):
        folder = emberd.parents[1] / sampler
        folder.mkdir()
        with Daemon(folder, "--sampler", sampler, program=emberd) as daemon:
            yield daemon
    return fixture


with_bpf, with_perf = daemon_fixture("bpf"), daemon_fixture("perf")


@pytest.fixture
def busy(spawn):
    with warmed_up(spawn) as start:
        yield start


@pytest.fixture
def toy(build):
    return build("toy.c", "-fno-omit-frame-pointer")


def second_capture(daemon, pid, *options):
    """The first shows the daemon what the executable is."""
    daemon.capture("--pid", pid, "-F", 499, "0.3")
    return daemon.capture("--pid", pid, "-F", 499, *options, "0.5")


def test_frames_come_from_a_snapshot(with_bpf, busy, toy):
    assert second_capture(with_bpf, busy(toy, "hidden")).share(*WHOLE) > 0.95


def test_frames_come_from_the_copy_without_bpf(with_perf, busy, build):
    toy = build("toy.c", "-fno-omit-frame-pointer", "-DLOOP=stacked_eval",
                "-Dtoy_version=stacked_version", name="stacked")
    assert second_capture(with_perf, busy(toy)).share(*WHOLE) > 0.95
    assert missing_share(with_perf, busy(toy, "hidden")) > 0.95


def test_a_sleeping_thread_is_walked_from_outside(with_bpf, spawn, toy):
    pid = spawn(toy, "asleep").pid
    wait_until(lambda: with_bpf.capture("--type", "wall", "--pid", pid, "0.3")
               .through(*INTERPRETED, "pause").total, "the sleeping thread's frames", timeout=20)


def test_a_refusal_loses_only_that_runtime(with_bpf, busy, build):
    program = build("toy.c", "-fno-omit-frame-pointer", "-DLOOP=unsafe_eval",
                    "-Dtoy_version=unsafe_version", name="unsafe")
    pid = busy(program, "hidden")
    second_capture(with_bpf, pid)
    assert "did not accept the BPF code for unsafe" in with_bpf.log
    assert "for toy" not in with_bpf.log and "for python" not in with_bpf.log
    assert missing_share(with_bpf, pid, "runtime_bpf_refused") > 0.95
    finding = wait_until(lambda: findings(with_bpf, pid).get("runtime_bpf_refused"), "a finding")
    assert finding["runtime"] == "Unsafe" and "EMBER_DEBUG_BPF" in finding["fix"]

    pid = busy(SYSTEM_PYTHON, "-c", "def spin():\n while True: pass\nspin()")
    assert second_capture(with_bpf, pid).share("spin (<string>)") > 0.95

"""The cross-built daemon on Debian's arm64 kernel, with pointer authentication on."""
import json
import re

import pytest

import capture_checks
import go
from arm64 import CROSS_COMPILE, Arm64, CrossCompiler
from guest import run_in_guest
from harness import REPOSITORY, WORKLOADS, Folded
from native import build_go, build_id, is_whole

GCC = f"{CROSS_COMPILE}gcc"
CLANG_FLAGS = ["--target=aarch64-linux-gnu", "-mbranch-protection=standard"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
BUILDS = {
    "plain": [],
    "pac-ret": ["-mbranch-protection=pac-ret"],
    "standard": ["-mbranch-protection=standard", "-fno-omit-frame-pointer"],
    "b-key": ["-mbranch-protection=pac-ret+leaf+b-key"],
    "no-tables": ["-mbranch-protection=pac-ret", *NO_TABLES],
}
# Without the loader's work, these are short enough to be followed instruction by instruction.
STATIC_BUILDS = {
    "static": (GCC, []),
    "static-b-key": (GCC, ["-mbranch-protection=pac-ret+leaf+b-key"]),
    "static-no-tables": (GCC, ["-mbranch-protection=pac-ret", *NO_TABLES]),
    "static-clang-no-tables": ("clang", [*CLANG_FLAGS, *NO_TABLES]),
}
MAIN = "_start;__libc_start_main;__libc_start_call_main;main;run"
# Every stack that ends in `hot`, which keeps its return address in the link register.
HOT = {
    f"{MAIN};recursion;descend;descend;descend;hot",
    f"{MAIN};realigned;hot",
    f"{MAIN};signalled;interrupted;raise;__pthread_kill_implementation;__kernel_rt_sigreturn;"
    "handler;hot",
    "thread_start;start_thread;in_thread;run;page_frames;" + "page_frame;" * 10 + "hot",
}
HUGE = f"{MAIN};huge_frame;hot"
# Each of these has to be seen, and its last function in no other way.
IN_LIBRARIES = {
    "compare": f"{MAIN};sorting;qsort_r;(msort_with_tmp;)+compare",
    "pthread_getconcurrency": f"{MAIN};through_stub;pthread_getconcurrency",
    "__kernel_clock_gettime": "(_start|thread_start);.*;run;(timing;)?clock_gettime;__kernel_clock",
}
SAMPLERS = {"bpf": "auto", "perf": "perf"}


@pytest.fixture(scope="module")
def machine(root):
    return Arm64()


@pytest.fixture(scope="module")
def cross_build(tmp_path_factory):
    return CrossCompiler(tmp_path_factory.mktemp("built"))


@pytest.fixture(scope="module")
def run(machine, cross_build):
    """Boots a guest that holds each of BUILDS, and the debug files of the C library."""
    builds = [cross_build("stacks.c", *flags, name=f"stacks-{name}")
              for name, flags in BUILDS.items()]
    ids = [build_id(machine.find(name)) for name in ["libc.so.6", "ld-linux-aarch64.so.1"]]
    files = [f"usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug" for id in ids]
    return lambda folder, script, programs, **options: run_in_guest(
        folder, script, builds + programs, machine=machine, files=files, timeout=1800, **options)


@pytest.fixture(scope="module")
def guest(machine, cross_build, run, tmp_path_factory):
    programs = capture_checks.programs(cross_build, machine.root / "usr/bin/python3",
                                       machine.root / "usr/bin/perl")
    programs.append(build_go(cross_build, cgo=False, GOARCH="arm64"))
    programs += [go.built(cross_build.folder, go.OWN, name, GOARCH="arm64")
                 for name in ("plain", "requests")]
    # The guest's clock counts its instructions, so that a busy host does not cost it samples.
    return run(tmp_path_factory.mktemp("arm64"), REPOSITORY / "tests/vm/arm64.sh", programs,
               cpus=2, options=["-icount", "shift=3,sleep=off"])


def test_the_unwinders_unit_tests_pass(machine, cross_build, run, tmp_path):
    builds = [cross_build("stacks.c", WORKLOADS / "arm64_atomics.s", "-static", *flags,
                          compiler=compiler, name=f"stacks-{name}")
              for name, (compiler, flags) in STATIC_BUILDS.items()]
    script = tmp_path / "script"
    script.write_text("section log; CK_LOG_FILE_NAME=- CK_TIMEOUT_MULTIPLIER=10 arm64_unwind\n"
                      "status=$?; section status; echo $status; section end")
    seen = run(tmp_path, script, [*builds, machine.unwind_test])
    assert seen["status"] == "0\n", seen["log"]


def workload_stacks(guest, sampler, build):
    stacks = Folded()
    for stack, count in Folded(guest[f"{SAMPLERS[sampler]} {build}"]).stacks.items():
        if stack[0].startswith("stacks-"):
            stacks.stacks[stack[1:]] += count
    return stacks


def test_the_cpu_signs_pointers(guest):
    assert {"paca", "bti"} <= set(guest["features"].split())


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_sampler_is_chosen_and_sees_the_kernel(guest, sampler):
    status = json.loads(guest[f"{SAMPLERS[sampler]} status"])
    assert status["sampler"] == sampler, status["sampler_reason"]
    capture_checks.cpu({"cpu": guest[f"{SAMPLERS[sampler]} kernel"]})


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_stacks_are_right_frame_for_frame(guest, sampler, build):
    stacks = workload_stacks(guest, sampler, build)
    usual = stacks.where(lambda stack: "huge_frame" not in stack)
    assert {";".join(stack) for stack in usual.through("hot").stacks} == HOT
    for function, pattern in IN_LIBRARIES.items():
        found = [";".join(stack) for stack in usual.through(function).stacks]
        assert found and all(re.match(pattern, stack) for stack in found), found
    cut = usual.where(lambda stack: not is_whole(stack))
    assert cut.total < 0.02 * usual.total, cut

    # The perf sampler's copy ends inside a frame of a megabyte. A crowded ring takes no copy.
    expected = HUGE if sampler == "bpf" else "[truncated];run;huge_frame;hot"
    huge = stacks.through("huge_frame", "hot")
    assert huge.share(*expected.split(";")) > 0.5 or huge.share(*HUGE.split(";")) > 0.5, huge
    assert {";".join(stack) for stack in huge.stacks} <= {HUGE, expected,
                                                          "[truncated];huge_frame;hot"}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_stripped_go_is_whole(guest, sampler):
    stacks = Folded(guest[f"{SAMPLERS[sampler]} go"]).through("gopher")
    assert stacks.through("main.hot").share("runtime.goexit", "runtime.main", "main.main",
                                            "main.outer", "main.hot") > 0.95, stacks
    assert stacks.through("main.grow").share("runtime.goexit", "main.busy.func1") > 0.95, stacks
    cut = stacks.where(lambda stack: not is_whole(stack))
    assert cut.total < 0.05 * stacks.total, cut


@pytest.mark.parametrize("check", capture_checks.ALL)
def test_each_type_of_capture_has_its_stacks(guest, check):
    check(guest)


def test_emulated_hardware_counters_have_stacks(guest):
    reads = capture_checks.rooted(guest["cycles"], "read_forever", capture_checks.MAIN)
    # QEMU counts 1,000 million in the program's second, less the time that its samples take.
    assert 1e8 < reads.total < 1.2e9, reads


def test_go_has_its_labels_goroutines_and_allocations(guest):
    tenants = Folded(guest["go labels"]).through("runtime/pprof.Do", "main.labelled.func1")
    assert tenants.share("a") > tenants.share("b") > 0 == tenants.share("[no tenant]"), tenants
    goroutines = Folded(guest["goroutines"])
    assert goroutines.through("main.onChannel").through("[chan receive]").total == 60, goroutines
    assert goroutines.through(*["main.descend"] * 201).total == 1
    assert goroutines.share("[truncated]") == 0, goroutines
    assert 0.35 < Folded(guest["go alloc"]).share("main.allocate", "main.small") < 0.65

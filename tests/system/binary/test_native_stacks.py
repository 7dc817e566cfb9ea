"""Native stacks reach the thread's entry frame for frame, or say that they do not."""
import os
import platform

import pytest

from harness import cpu_seconds, stolen_seconds, wait_until
from native import SPIN, build_go, is_whole, profile, without_section_headers

POINTERS = {"omitted": [], "kept": ["-fno-omit-frame-pointer"]}
MAIN = ("_start", "__libc_start_main", "__libc_start_call_main", "main", "run")


def user_stacks(daemon, program, *arguments, **options):
    return profile(daemon, program, *arguments, options=["--user-only", "--by", "none"], **options)


def assert_rooted(stacks, chain):
    """Every stack that holds the chain's last frame begins with the whole chain."""
    inside = stacks.through(chain[-1])
    assert inside.total > 0.7 * stacks.total, stacks
    wrong = inside.where(lambda s: s[:len(chain)] != chain)
    assert wrong.total == 0, wrong


def assert_interrupted(stacks):
    handling = stacks.through("handler", "hot")
    assert handling.total > 0.7 * stacks.total, stacks
    whole = handling.where(is_whole).through("run", "signalled", "interrupted", "raise")
    assert whole.total == handling.total, handling


@pytest.mark.parametrize("thread", ["main", "other"])
@pytest.mark.parametrize("pointers", POINTERS)
@pytest.mark.parametrize("shape", ["sorting", "copying", "reading"])
def test_library_calls_lead_back_to_the_entry(daemon, build, shape, pointers, thread):
    environment = {**os.environ, "THREAD": "1"} if thread == "other" else None
    stacks = user_stacks(daemon, build("stacks.c", *POINTERS[pointers]), shape, SPIN,
                         env=environment)
    entry = MAIN
    if thread == "other":
        entry = (stacks.stacks.most_common(1)[0][0][0], "start_thread", "in_thread", "run")
        assert "clone" in entry[0] or entry[0] == "thread_start", stacks
    assert_rooted(stacks, (*entry, shape))
    assert stacks.where(is_whole).total >= 0.98 * stacks.total, stacks
    if shape == "sorting":
        assert stacks.through("compare").share("sorting", "qsort_r") == 1, stacks


@pytest.mark.parametrize("depth", [100, 300])
def test_recursion_is_whole(each_sampler, build, depth):
    stacks = user_stacks(each_sampler, build("stacks.c"), "recursion", SPIN, depth)
    assert_rooted(stacks, (*MAIN, "recursion", *["descend"] * depth, "hot"))


@pytest.mark.parametrize("pointers", POINTERS)
def test_recursion_past_the_limit_is_marked(each_sampler, build, pointers):
    stacks = user_stacks(each_sampler, build("stacks.c", *POINTERS[pointers]), "recursion", SPIN,
                         2000).through("hot")
    assert stacks.share("[truncated]", "descend") == 1, stacks
    assert stacks.frames == {"[truncated]", "descend", "hot"}


def test_large_frames_are_whole(each_sampler, build):
    stacks = user_stacks(each_sampler, build("stacks.c"), "page_frames", SPIN)
    assert_rooted(stacks, (*MAIN, "page_frames", *["page_frame"] * 10, "hot"))


@pytest.mark.parametrize("pointers", POINTERS)
def test_a_huge_frame_never_gives_a_wrong_root(each_sampler, build, pointers):
    stacks = user_stacks(each_sampler, build("stacks.c", *POINTERS[pointers]), "huge_frame", SPIN)
    truth = (*MAIN, "huge_frame", "hot")
    assert stacks.share("hot") > 0.7, stacks
    for stack in stacks.through("hot").stacks:
        assert stack == truth or stack == ("[truncated]", *truth[1 - len(stack):]), stack
    if pointers == "kept":
        assert stacks.share("main", "run", "huge_frame", "hot") > 0.7, stacks


@pytest.mark.parametrize("thread", [{}, {"THREAD": "1"}], ids=["main", "other"])
def test_the_bpf_sampler_steps_over_a_huge_frame(daemon, build, thread):
    stacks = user_stacks(daemon, build("stacks.c"), "huge_frame", SPIN,
                         env={**os.environ, **thread}).through("hot")
    assert stacks.where(is_whole).through("run", "huge_frame", "hot").total == stacks.total, stacks


def test_a_realigned_stack_is_whole(each_sampler, build):
    stacks = user_stacks(each_sampler, build("stacks.c"), "realigned", SPIN)
    assert_rooted(stacks, (*MAIN, "realigned", "hot"))


def test_a_handler_shows_what_it_interrupted(each_sampler, build):
    stacks = user_stacks(each_sampler, build("stacks.c"), "signalled", SPIN)
    assert stacks.share("handler", "hot") > 0.7, stacks
    assert stacks.through("handler").share(*MAIN, "signalled", "interrupted", "raise") == 1


@pytest.mark.parametrize("thread", [{}, {"THREAD": "1"}], ids=["main", "other"])
@pytest.mark.parametrize("kind", [1, 7], ids=["static", "local"])
def test_a_handler_on_its_own_stack_is_whole(daemon, build, kind, thread):
    assert_interrupted(user_stacks(daemon, build("stacks.c"), "signalled", SPIN, kind,
                                   env={**os.environ, **thread}))


def test_without_bpf_a_handler_on_its_own_stack_is_whole_or_marked(perf_daemon, build):
    stacks = user_stacks(perf_daemon, build("stacks.c"), "signalled", SPIN, 1)
    assert stacks.share("handler", "hot") > 0.7, stacks
    for stack in stacks.through("handler").stacks:
        assert stack[0] == "[truncated]" or stack[:7] == (*MAIN, "signalled", "interrupted")


@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["shared", "static"])
@pytest.mark.parametrize("rounds", [1000000, 0], ids=["working", "switching"])
def test_a_boost_fiber_is_whole(each_sampler, build, rounds, linking):
    program = build("fibers.cpp", "-lboost_context", *linking, compiler="g++")
    stacks = user_stacks(each_sampler, program, SPIN, rounds)
    inside = stacks.through("in_fiber")
    assert inside.total > 0.15 * stacks.total, stacks
    assert {stack[0] for stack in inside.stacks} == {"make_fcontext"}, inside
    if rounds or platform.machine() == "x86_64":
        assert stacks.where(is_whole).total >= 0.98 * stacks.total, stacks


@pytest.mark.parametrize("algorithm", ["rsa2048", "ecdsap256", "-evp aes-128-gcm", "-evp sha256"])
def test_openssl_assembly_is_whole(daemon, spawn, algorithm):
    process = spawn("openssl", "speed", "-seconds", 60, "-bytes", 16384, *algorithm.split())
    stacks = daemon.capture("--seconds", "400ms", "-F", 999, "--pid", process.pid, "--by", "none")
    whole = stacks.where(is_whole)
    assert whole.total > 0.95 * stacks.total, stacks
    assert whole.share("__libc_start_main") > 0.8, stacks


def test_a_binary_without_section_headers_is_whole(daemon, build, folder):
    program = without_section_headers(build("spinner.c", "-rdynamic"), folder)
    assert_rooted(user_stacks(daemon, program, SPIN), MAIN[:4])


def test_code_without_unwind_tables_is_whole(daemon, build):
    program = build("stacks.c", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    stacks = user_stacks(daemon, program, "recursion", SPIN, 3)
    assert_rooted(stacks, (*MAIN, "recursion", *["descend"] * 3, "hot"))


if platform.machine() == "x86_64":
    @pytest.mark.parametrize("thread", [{}, {"THREAD": "1"}], ids=["main", "other"])
    def test_musl_is_whole_though_it_has_no_rules(daemon, build, thread):
        stacks = user_stacks(daemon, build("stacks.c", compiler="musl-gcc"), "sorting", SPIN,
                             env={**os.environ, **thread})
        assert stacks.where(is_whole).through("run", "sorting").total > 0.9 * stacks.total, stacks

    def test_a_32_bit_process_is_whole(each_sampler, build):
        program = build("bare32.c", "-m32", "-nostdlib", "-static", "-DROUNDS=400000000")
        assert_rooted(user_stacks(each_sampler, program), ("_start", "begin", "outer", "hot"))

    @pytest.mark.parametrize("shape, chain", [
        ("timing", ("timing", "clock_gettime")), ("reading", ("reading", "read")),
        ("through_stub", ("through_stub",))], ids=["vdso", "system-call", "stub"])
    def test_a_32_bit_process_is_whole_in_the_vdso_and_in_stubs(each_sampler, build, shape, chain):
        program = build("stacks.c", "-m32", "-fuse-ld=lld")
        stacks = user_stacks(each_sampler, program, shape, SPIN)
        assert stacks.where(is_whole).total >= 0.98 * stacks.total, stacks
        assert stacks.where(lambda s: s[0] == "_start").share("main", "run", *chain) > 0.7, stacks
        leaf = {"timing": "__vdso_clock_gettime", "reading": "__kernel_vsyscall",
                "through_stub": "pthread_getconcurrency@plt"}[shape]
        # A stub is one instruction, which a whole run's samples can miss.
        wait_until(lambda: user_stacks(each_sampler, program, shape, SPIN).where(
            lambda s: s[-1].startswith(leaf) and is_whole(s)).total, leaf)

    @pytest.mark.parametrize("kind", [0, 2], ids=["plain", "siginfo"])
    def test_a_32_bit_handler_shows_what_it_interrupted(each_sampler, build, kind):
        assert_interrupted(user_stacks(each_sampler, build("stacks.c", "-m32"), "signalled", SPIN,
                                       kind))

    @pytest.mark.parametrize("kind", [1, 3], ids=["plain", "siginfo"])
    def test_a_32_bit_handler_on_its_own_stack_is_whole(daemon, build, kind):
        assert_interrupted(user_stacks(daemon, build("stacks.c", "-m32"), "signalled", SPIN, kind))

    def test_a_32_bit_thread_with_a_deep_stack_is_whole(daemon, build):
        stacks = user_stacks(daemon, build("stacks.c", "-m32"), "page_frames", SPIN,
                             env={**os.environ, "THREAD": "1"}).through("hot")
        assert stacks.where(is_whole).through("in_thread", "run").total == stacks.total > 0, stacks

    def test_32_bit_go_is_whole(daemon, build):
        stacks = user_stacks(daemon, build_go(build, cgo=False, GOARCH="386"), "spin", 3 * SPIN)
        assert_rooted(stacks, ("runtime.goexit", "runtime.main", "main.main", "main.outer"))

    def test_a_32_bit_coroutine_is_whole(daemon, build):
        stacks = user_stacks(daemon, build("stacks.c", "-m32"), "switching", SPIN)
        assert_rooted(stacks, ("makecontext", "coroutine", "hot"))


def test_the_go_runtime_at_work_is_whole(daemon, build):
    stacks = user_stacks(daemon, build_go(build, cgo=False), "busy", 1.5)
    assert stacks.where(is_whole).total >= 0.98 * stacks.total, stacks.where(
        lambda s: not is_whole(s))
    assert stacks.share("runtime.systemstack") > 0
    assert stacks.through("main.grow").where(is_whole).share("runtime.goexit",
                                                             "main.busy.func1") == 1


def test_c_code_under_go_shows_its_go_callers(daemon, build):
    stacks = user_stacks(daemon, build_go(build, cgo=True), "c", 3 * SPIN)
    in_c = stacks.where(lambda s: "runtime.asmcgocall" in s[:-1])
    assert in_c.total > 0.6 * stacks.total, stacks
    assert in_c.share("runtime.goexit", "runtime.main", "main.main", "main.callC") > 0.9, in_c


def test_go_that_was_in_c_code_before_the_daemon_came(start_daemon, spawn, build):
    process = spawn(build_go(build, cgo=True), "c", 1000)
    wait_until(lambda: cpu_seconds(process.pid) > 2.1, "the program to be past its start")
    daemon = start_daemon()
    wait_until(lambda: daemon.dump("--pid", process.pid).through("runtime.asmcgocall").total,
               "a first sample")
    stacks = daemon.capture(0.5, "-F", 199, "--pid", process.pid).through("runtime.asmcgocall")
    assert stacks.share("runtime.goexit", "runtime.main", "main.main", "main.callC") > 0.9, stacks


def test_many_distinct_paths_leave_the_hot_one_intact(daemon, build):
    seconds = 2
    stolen = stolen_seconds()
    stacks = user_stacks(daemon, build("stacks.c"), "many_paths", seconds)
    stolen = stolen_seconds() - stolen
    assert 0.85 * seconds < stacks.total / 999 < 1.15 * seconds + stolen
    assert len(stacks.stacks) > 300
    assert stacks.share(*MAIN, "many_paths", "hot") > 0.25, stacks
    assert stacks.share(*MAIN, "many_paths") > 0.97, stacks

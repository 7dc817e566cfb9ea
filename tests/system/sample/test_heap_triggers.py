"""--type alloc and inuse, on a program whose allocations are known."""
import os
import re
import signal
import sys
from pathlib import Path
from subprocess import PIPE, check_output

import pytest
from pytest import approx

from captures import Capture, start_waiting, wait_until_reading
from harness import EMBERCTL, Folded, cpu_seconds, unique_name, wait_until

# Enough that each site spans dozens of samples. Calls are slower under inuse, so it needs fewer.
ROUNDS = 25000
INUSE_ROUNDS = 3000
BYTES_PER_ROUND = {"by_malloc": 4000, "by_calloc": 3000, "by_realloc": 5000, "by_alignment": 3072,
                   "leak": 3000, "leak_grown": 2000, "outgrown": 1500}
LEAKS = {"leak": 3000 * INUSE_ROUNDS, "leak_grown": 2000 * INUSE_ROUNDS,
         "leak_despite_failure": 4 << 20, "leak_each_kind": 7 << 20}
ALLOCATORS = {
    "glibc": ("g++",),
    "glibc static": ("g++", "-static"),
    "musl": ("musl-gcc",),
    "musl static": ("musl-gcc", "-static"),
    "jemalloc": ("g++", "-ljemalloc"),
    "jemalloc static": ("g++", "-l:libjemalloc_pic.a"),
    "tcmalloc": ("g++", "-ltcmalloc_minimal"),
    "tcmalloc static": ("g++", "-l:libtcmalloc_minimal.a"),
}


def build_with(build, allocator):
    compiler, *flags = ALLOCATORS[allocator]
    return build("allocations.c", *flags, compiler=compiler)


@pytest.fixture
def program(build):
    return build_with(build, "glibc")


def run(daemon, kind, *command, options=()):
    return daemon.ctl("capture", "--type", kind, "-F", 400, *options, "--", *command)


def bytes_by_site(profile, sites):
    return {site: profile.through("run_rounds", site).total for site in sites}


def allocated(rounds=ROUNDS, **more):
    return {site: size * rounds for site, size in {**BYTES_PER_ROUND, **more}.items()}


def breakpoints(pid, name="libc.so.6"):
    """A mapped file's path, and the offsets at which its code differs from the file."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        start, end, offset, path = re.search(rf"(\w+)-(\w+) r-xp (\w+) .* (\S+/{name})",
                                             Path(f"/proc/{pid}/maps").read_text()).groups()
        code = Path(path).read_bytes()[int(offset, 16):][:int(end, 16) - int(start, 16)]
        live = os.pread(memory.fileno(), len(code), int(start, 16))
    if live == code:
        return path, set()
    return path, {int(offset, 16) + i for i, byte in enumerate(code) if byte != live[i]}


def code_is_patched(pid, name="libc.so.6"):
    return bool(breakpoints(pid, name)[1])


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_bytes_allocated_by_each_site(daemon, build, allocator):
    result = run(daemon, "alloc", build_with(build, allocator), ROUNDS)
    profile = Folded(result.stdout)
    expected = allocated() if "musl" in allocator else allocated(by_new=3500)
    assert bytes_by_site(profile, expected) == approx(expected, rel=0.1), result.stderr
    assert profile.through("main", "freed_by_another_thread").total == 8 << 20
    assert "microsecond" in result.stderr and "garbage collector's own heap" in result.stderr
    assert "missing" not in result.stderr


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_leaks_lead_and_freed_memory_is_absent(daemon, build, allocator):
    result = run(daemon, "inuse", build_with(build, allocator), INUSE_ROUNDS)
    profile = Folded(result.stdout)
    assert "missing" not in result.stderr
    assert "leak" in profile.stacks.most_common(1)[0][0], profile
    assert bytes_by_site(profile, LEAKS) == approx(LEAKS, rel=0.1)
    # An allocator may keep what it set up for itself during a call.
    freed = profile.where(lambda stack: any(
        frame.startswith(("by_", "outgrown", "freed_")) for frame in stack[-3:]))
    assert freed.total == 0, freed


@pytest.mark.parametrize("allocator", [name for name in ALLOCATORS if "malloc" in name])
def test_an_exception_from_operator_new_is_caught_and_costs_no_block(daemon, build, allocator):
    compiler, *flags = ALLOCATORS[allocator]
    result = run(daemon, "inuse", build("out_of_memory.cpp", *flags, compiler=compiler))
    assert "survived 6 refusals" in result.stderr
    profile = Folded(result.stdout)
    for site in "leak_before", "leak_after":
        assert profile.through(site).total == approx(6 * (500 * 1024 + 2**20), rel=0.1)
    assert profile.through("is_refused").total < 2**20, profile


def own_allocator(build, form):
    if form == "LIBRARY":
        return build("own_allocator.c", "-fno-builtin", "-DLIBRARY", build(
            "own_allocator.c", "-DPOOL", "-shared", "-fPIC", name="libpool.so"))
    return build("own_allocator.c", "-fno-builtin", *f"-D{form}".split())


def own_sites(profile):
    return {site: profile.through(site).total
            for site in ("leak", "leak_more", "keep_and_free", "be_refused")}


# So few calls that each is sampled.
OWN_LEAKS = {"leak": 50 * 1000, "leak_more": 50 * 2000, "keep_and_free": 0, "be_refused": 0}


@pytest.mark.parametrize("form", [
    "FIBERS", "LONGJMP", "CALLER", "HEADER", "WRAPPER", "LIBRARY", "POINTER", "DATA", "DATA -DBARE",
    "SWITCH -fcf-protection=full", "HEADER -fno-asynchronous-unwind-tables"])
def test_a_programs_own_malloc_is_unharmed_and_its_leaks_are_found(daemon, build, form):
    result = run(daemon, "inuse", own_allocator(build, form))
    assert own_sites(Folded(result.stdout)) == OWN_LEAKS, result.stderr
    assert "missing" not in result.stderr


@pytest.mark.parametrize("form", ["FIBERS", "WRAPPER"])
def test_a_call_that_is_passed_on_to_another_malloc_counts_once(daemon, build, form):
    profile = Folded(run(daemon, "alloc", own_allocator(build, form)).stdout)
    assert own_sites(profile) == {**OWN_LEAKS, "keep_and_free": 50 * 3000}


def test_a_jump_that_only_the_running_program_knows_is_followed(daemon, build, spawn):
    program = own_allocator(build, "LATE_POINTER")
    process = start_waiting(spawn, program)
    capture = Capture(daemon, type="inuse", pid=process.pid, frequency=400)
    before = breakpoints(process.pid, program.name)
    process.stdin.write(b"!")
    process.stdin.flush()
    wait_until(lambda: breakpoints(process.pid, program.name) != before, "the target's probe")
    process.communicate()
    assert process.returncode == 0
    assert own_sites(capture.folded()) == OWN_LEAKS


def test_blocks_that_may_have_passed_before_such_a_probe_are_noted(daemon, build):
    result = run(daemon, "inuse", own_allocator(build, "LATE_POINTER"))
    assert "some blocks may be missing" in result.stderr


@pytest.mark.parametrize("allocator, name", [
    ("glibc", "libc.so.6"), ("musl", "libc.so"), ("jemalloc", "libjemalloc.so.2"),
    ("tcmalloc", r"libtcmalloc_minimal\S+")])
def test_breakpoints_are_only_at_entries_returns_and_jumps(daemon, build, spawn, allocator, name):
    process = start_waiting(spawn, build_with(build, allocator), 1)
    capture = Capture(daemon, type="inuse", pid=process.pid)
    path, offsets = breakpoints(process.pid, name)
    capture.stop()
    # These files are mapped at their offsets.
    listing = check_output(["objdump", "-d", "--no-show-raw-insn", path], text=True)
    exits = re.findall(r"^ *(\w+):\t(?:repz |bnd )?(?:ret|jmp)", listing, re.MULTILINE)
    entries = re.findall(r"^(\w+) [TW] ", check_output(["nm", "-D", path], text=True), re.MULTILINE)
    others = offsets - {int(address, 16) for address in entries}
    assert others and others <= {int(address, 16) for address in exits}


@pytest.mark.parametrize("kind", ["alloc", "inuse"])
def test_cpu_stacks_stay_whole_under_probes(daemon, program, spawn, kind):
    process = start_waiting(spawn, program, 10**9, word="clear")
    probes = Capture(daemon, type=kind, pid=process.pid)
    process.stdin.close()
    wait_until(lambda: cpu_seconds(process.pid) > 0.05, "the loop")
    capture = Capture(daemon, pid=process.pid, frequency=999)
    wait_until(lambda: cpu_seconds(process.pid) > 1.5, "enough samples")
    profile = capture.folded()
    probes.stop()
    assert profile.share("asm_exc_int3") > 0.02, profile
    cut = profile.where(lambda stack: stack[1] != "_start" or "clear" not in stack)
    assert cut.total <= 0.002 * profile.total, cut


def test_cpu_stacks_stay_whole_where_padding_looks_like_breakpoints(daemon, build, spawn):
    process = start_waiting(spawn, own_allocator(build, "HEADER -ffunction-sections -fuse-ld=lld"))
    probes = Capture(daemon, type="inuse", pid=process.pid)
    capture = Capture(daemon, pid=process.pid, frequency=999)
    while cpu_seconds(process.pid) < 1.5:
        process.stdin.write(bytes(1 << 14))
        process.stdin.flush()
    profile = capture.folded()
    probes.stop()
    assert profile.share("main", "malloc") > 0.3, profile
    cut = profile.where(lambda stack: stack[1] != "_start" or "main" not in stack)
    assert cut.total <= 0.002 * profile.total, cut


def test_calls_of_several_functions_from_one_site_all_count(daemon, build):
    program = build("out_of_memory.cpp", "-ljemalloc", compiler="g++")
    profile = Folded(run(daemon, "alloc", program).stdout)
    assert profile.through("leak_before").total == approx(6 * (500 * 1024 + 2**20), rel=0.1)


def test_sites_that_take_turns_get_their_own_bytes(daemon, program):
    result = run(daemon, "alloc", program, 1200, "alternate")
    profile, turns = Folded(result.stdout), int(re.search(r"turns (\d+)", result.stderr)[1])
    assert profile.through("by_malloc").total == approx(4000 * turns, rel=0.1)
    assert profile.through("by_calloc").total == approx(3000 * turns, rel=0.1)


def test_calls_are_estimated_too(daemon, program):
    profile = Folded(run(daemon, "alloc", program, ROUNDS, options=["--value", "count"]).stdout)
    assert bytes_by_site(profile, ["by_malloc", "by_alignment"]) == approx(
        {"by_malloc": ROUNDS, "by_alignment": 3 * ROUNDS}, rel=0.1)


def test_both_types_at_once_see_the_threads_of_one_process_alone(daemon, program, spawn):
    chosen, bystander = (start_waiting(spawn, program, INUSE_ROUNDS) for _ in range(2))
    alloc, again, inuse = (Capture(daemon, type=kind, pid=chosen.pid, frequency=400)
                           for kind in ("alloc", "alloc", "inuse"))
    assert code_is_patched(chosen.pid) and not code_is_patched(bystander.pid)
    again.stop()
    bystander.communicate()
    chosen.communicate()
    expected = allocated(INUSE_ROUNDS)
    assert bytes_by_site(alloc.folded(), expected) == approx(expected, rel=0.1)
    assert bytes_by_site(inuse.folded(), LEAKS) == approx(LEAKS, rel=0.1)


def test_probes_outlast_the_main_thread(daemon, program, spawn):
    process = start_waiting(spawn, program, ROUNDS, word="orphan")
    capture = Capture(daemon, type="alloc", pid=process.pid)
    process.stdin.write(b"!")
    process.stdin.flush()
    wait_until(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text(), "its end")
    # Requests are served in turn with the moving of the probes.
    Capture(daemon, type="alloc", pid=process.pid).stop()
    process.communicate()
    assert capture.folded().through("run_rounds").total > 0.9 * sum(allocated().values())


@pytest.fixture
def cgroup():
    """As a service or a login has, so that whoever adopts an orphan is outside it."""
    top = Path("/sys/fs/cgroup")
    group = (top / "pids" if (top / "pids").is_dir() else top) / unique_name("ember")
    group.mkdir()
    yield group
    wait_until(lambda: not (group / "cgroup.procs").read_text(), "its processes to end")
    group.rmdir()


@pytest.mark.parametrize("script", ["sh -c '{}'; true", "setsid -f sh -c '{}' | cat"],
                         ids=["child", "daemon"])
def test_the_descendants_of_a_command_are_probed(daemon, build, cgroup, spawn, script):
    program = build_with(build, "musl static")
    client = spawn("sh", "-c", f'echo $$ > {cgroup}/cgroup.procs; exec "$@"', "sh",
                   EMBERCTL, "--socket", daemon.socket, "capture", "--type", "alloc", "-F", 400,
                   "--", "sh", "-c", script.format(f"echo $$; exec {program} {ROUNDS} wait"),
                   stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True)
    pid = int(client.stderr.readline())
    wait_until_reading(pid)
    wait_until(lambda: code_is_patched(pid, program.name), "the first probe")
    # This is served once the rest are in place.
    Capture(daemon, type="alloc", pid=pid).stop()
    stacks, messages = client.communicate()
    expected = allocated()
    assert bytes_by_site(Folded(stacks), expected) == approx(expected, rel=0.1)
    assert "first allocations are missing" in messages and "confirmed" not in messages


def test_a_block_that_is_freed_after_its_stack_was_put_aside_is_absent(daemon, spawn):
    script = """
import ctypes, sys
libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
def kept(): return libc.malloc(3 << 20)
def dropped(): return libc.malloc(5 << 20)
sys.stdin.read(1)
blocks = kept(), dropped()
print(flush=True)
sys.stdin.read(1)
libc.free(blocks[1])
"""
    process = start_waiting(spawn, "/usr/bin/python3", "-c", script, stdout=PIPE)
    capture = Capture(daemon, type="inuse", pid=process.pid)
    process.stdin.write(b"!")
    process.stdin.flush()
    process.stdout.readline()
    daemon.dump("--last", "1s", "--pid", process.pid)
    process.communicate(b"!")
    assert capture.folded().through("ffi_call").total == 3 << 20


def test_an_allocator_that_is_loaded_late_is_probed(daemon, spawn):
    script = """
import ctypes, sys, time
sys.stdin.read(1)
time.sleep(2.5)
library = ctypes.CDLL("libtcmalloc_minimal.so.4")
print(flush=True)
sys.stdin.read(1)
library.malloc(3 << 20)
print(flush=True)
sys.stdin.read(1)
"""
    process = start_waiting(spawn, "/usr/bin/python3", "-c", script, stdout=PIPE)
    capture = Capture(daemon, type="alloc", pid=process.pid)
    process.stdin.write(b"!")
    process.stdin.flush()
    process.stdout.readline()
    wait_until(lambda: code_is_patched(process.pid, r"libtcmalloc\S+"), "the first probe")
    # This is served once the rest are in place.
    Capture(daemon, type="alloc", pid=process.pid).stop()
    process.stdin.write(b"!")
    process.stdin.flush()
    process.stdout.readline()
    profile = capture.folded()
    assert profile.through("ffi_call").total == approx(3 << 20, rel=0.01), profile


def test_probes_go_at_the_end_and_when_the_daemon_is_killed(start_daemon, program, spawn):
    daemon = start_daemon()
    process = start_waiting(spawn, program, 10)
    for end in (lambda capture: capture.stop(),
                lambda capture: os.kill(daemon.process.pid, signal.SIGKILL)):
        capture = Capture(daemon, type="alloc", pid=process.pid)
        assert code_is_patched(process.pid)
        end(capture)
        wait_until(lambda: not code_is_patched(process.pid), "the probes to go")
    process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize("kind", ["alloc", "inuse"])
def test_processes_must_be_named(daemon, kind):
    assert "--pid" in daemon.ctl("capture", "--type", kind, "1", status=2).stderr


def test_a_process_without_symbols_for_malloc_is_refused(daemon, build, spawn):
    process = start_waiting(spawn, build("allocations.c", "-static", "-s"), 1)
    result = daemon.ctl("capture", "--type", "alloc", "--pid", process.pid, "1", status=1)
    assert "no malloc was found" in result.stderr


def test_children_include_those_that_another_thread_has_forked(daemon, program, spawn):
    fork = ("import subprocess, sys, threading\n"
            "def run():\n child = subprocess.Popen(sys.argv[1:]); print(child.pid, flush=True); "
            "child.wait()\nthreading.Thread(target=run).start()")
    parent = spawn(sys.executable, "-c", fork, program, ROUNDS, "wait", stdin=PIPE, stdout=PIPE)
    wait_until_reading(int(parent.stdout.readline()))
    capture = Capture(daemon, type="alloc", pid=parent.pid, children="true", frequency=400)
    parent.communicate()
    assert capture.folded().through("run_rounds", "by_malloc").total > 0

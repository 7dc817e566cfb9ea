"""Stripped Go programs: inlined frames, goroutines, the heap, and profiles for the compiler."""
import subprocess

import pytest

import go
from captures import Capture, start_waiting
from expect import assert_share, complete_share
from harness import Folded, cpu_seconds, emberctl, wait_until
from runtimes import warmed_up

CHAIN = ("main.serve", "main.route", "main.checkout", "main.totals")
ROUND = 1.25 * 2**20  # What plain.go allocates in each.


@pytest.fixture(params=go.releases())
def release(request):
    return request.param


@pytest.fixture
def plain(build, release):
    return go.built(build.folder, release, "plain")


def line_of(source, mark):
    lines = (go.SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if mark in line)


def parked(spawn, program, count):
    process = spawn(program, "park", count, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def test_the_inlined_chain_and_its_split(each_sampler, plain):
    stacks = each_sampler.run(plain, "chain", 1, frequency=999).through("main.serve")
    assert stacks.share(*CHAIN) >= 0.95 and complete_share(stacks) >= 0.99, stacks
    assert_share(stacks.through(*CHAIN), (*CHAIN, "main.prices"), 0.75)


def test_the_history_has_inlined_frames_and_lines_after_the_file_has_gone(daemon, spawn, plain,
                                                                          folder):
    copy = folder / "plain"
    copy.hardlink_to(plain)
    with warmed_up(spawn) as start:
        pid = start(copy, "chain", 100)
        wait_until(lambda: daemon.dump("-p", pid).through(*CHAIN).total > 5, "samples")
    copy.unlink()
    assert daemon.dump("-p", pid, "--annotate").share("main.serve", "main.route_[i]") > 0.5
    checkout = f"main.checkout (plain.go:{line_of('plain.go', '// in checkout')})"
    assert daemon.dump("-p", pid, "--lines").share(checkout) > 0.5


def test_the_compiler_inlines_the_hot_call_by_the_history(daemon, spawn, build, folder):
    newest = go.releases()[-1]
    if newest in ("1.19", "1.20"):
        pytest.skip("profile-guided builds need Go 1.21")
    with warmed_up(spawn) as start:
        pid = start(go.built(build.folder, newest, "hot_call"))
        wait_until(lambda: daemon.dump("-p", pid).total > 30, "samples")
    daemon.ctl("dump", "-p", pid, "-o", folder / "default.pgo")

    def inlined_calls(profile):
        report = go.run_go(newest, "tool", "compile", "-p=main", "-m", "-o", folder / "main.o",
                           f"-importcfg={folder}/imports", *profile, "hot_call.go")
        return [int(line.split(":")[1]) for line in report.splitlines()
                if line.endswith("inlining call to large")]

    (folder / "imports").write_text(go.run_go(
        newest, "list", "-export", "-deps", "-f", "packagefile {{.ImportPath}}={{.Export}}", "time")
        .replace("packagefile unsafe=\n", ""))
    assert inlined_calls([]) == []
    # What `go build -pgo` does for this package, without building the runtime again.
    assert inlined_calls([f"-pgoprofile={folder}/default.pgo"]) == [
        line_of("hot_call.go", "// the hot call")]


@pytest.mark.parametrize("release, flags", [*((each, ()) for each in go.releases()),
                                            (go.OWN, ("-buildmode=pie",))])
def test_goroutines_by_stack_and_wait_reason(daemon, spawn, build, release, flags):
    process = parked(spawn, go.built(build.folder, release, "plain", *flags), 1000)
    result = daemon.ctl("capture", "--type", "goroutine", "-p", process.pid, "--seconds", 2)
    stacks = Folded(result.stdout)

    def count(function, *reasons):
        return stacks.through(function).where(lambda s: s[-1] in reasons).total

    assert stacks.total == 1004 and complete_share(stacks) == 1, stacks
    assert count("main.onChannel", "[chan receive]") == 600
    assert count("main.onMutex", "[sync.Mutex.Lock]", "[semacquire]") == 300
    assert count("main.onNetwork", "[IO wait]") == count("main.inSystemCall", "[syscall]") == 1
    assert stacks.through(*["main.descend"] * 201).total == 1
    assert abs(count("main.longer", "[sleep]", "[runnable]") - 75) < 10, stacks


def test_a_goroutine_capture_that_is_stopped_early_still_counts_each_once(daemon, spawn, plain):
    process = parked(spawn, plain, 100)
    capture = Capture(daemon, type="goroutine", pid=process.pid)
    assert capture.folded().through("main.onChannel").total == 60


def test_the_goroutines_of_a_command(daemon, build):
    program = go.built(build.folder, go.OWN, "plain")
    stacks = daemon.run("sh", "-c", f"sleep 1.5 | {program} park 100", frequency=99,
                        options=["--type", "goroutine"])
    assert 30 < stacks.through("main.onChannel").total <= 60, stacks


def test_goroutines_of_another_program_are_refused(daemon, spawn):
    result = daemon.ctl("capture", "--type", "goroutine", "-p", spawn("sleep", 100).pid, status=1)
    assert "Go program" in result.stderr and "--type wall" in result.stderr


def assert_allocated(stacks, points):
    for function, share in [("main.small", 0.5), ("main.medium", 0.3), ("main.large", 0.2)]:
        ends_there = stacks.where(lambda stack: stack[-2:] == ("main.allocate", function))
        assert abs(ends_there.total / stacks.total - share) < points / 100, stacks


def test_allocations_by_stack(daemon, spawn, plain):
    process = start_waiting(spawn, plain, "trickle", 30, stdout=subprocess.PIPE, bufsize=0)
    capture = Capture(daemon, type="alloc", pid=process.pid, frequency=399)
    process.stdin.write(b"\n")
    assert process.stdout.readline() == b"done\n"
    stacks = capture.folded()
    assert_allocated(stacks, 8)
    assert 0.9 < stacks.total / (30 * ROUND) < 1.1


def test_a_program_that_only_allocates_is_probed_for_a_part_of_the_time(daemon, spawn, build):
    process = spawn(go.built(build.folder, go.OWN, "plain"), "allocate", 10**9)
    wait_until(lambda: cpu_seconds(process.pid) > 0.1, "the program to start")
    result = daemon.ctl("capture", "--type", "alloc", "-p", process.pid, "--seconds", 6, "-F", 399)
    assert "only a part of the time" in result.stderr
    assert_allocated(Folded(result.stdout), 12)
    assert process.poll() is None


def test_bursts_that_end_in_a_pause_count_in_full(daemon, spawn, plain):
    process = start_waiting(spawn, plain, "bursts", 800)
    capture = Capture(daemon, type="alloc", pid=process.pid, frequency=399)
    process.communicate(b"\n")
    assert 0.9 < capture.folded().total / (3 * 800 * ROUND) < 1.1


def test_a_finalizer_that_is_stuck_is_shown(daemon, spawn, build, release):
    process = spawn(go.built(build.folder, release, "plain"), "finalize", 0, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    result = daemon.ctl("capture", "--type", "goroutine", "-p", process.pid, "--seconds", 0.5)
    assert Folded(result.stdout).through("main.onChannel").total == 1


def test_means_of_goroutines_merge_and_compare(daemon, spawn, plain, folder):
    for name, count, seconds in [("few", 1000, 1), ("again", 1000, 2), ("more", 1200, 2)]:
        daemon.ctl("capture", "--type", "goroutine", "-p", parked(spawn, plain, count).pid,
                   "--seconds", seconds, "-o", folder / f"{name}.ember")
    merged = Folded(emberctl("render", folder / "few.ember", folder / "again.ember").stdout)
    assert merged.through("main.onMutex").total == pytest.approx(300, abs=10)
    lines = emberctl("diff", folder / "few.ember", folder / "more.ember", "--format",
                     "folded").stdout.splitlines()
    before, after = next(line for line in lines if "main.onMutex" in line).split()[-2:]
    assert (float(before), float(after)) == (pytest.approx(300, abs=10), pytest.approx(360, abs=10))


def test_memory_in_use_is_what_the_runtime_says(daemon, spawn, build, release, folder):
    process = spawn(go.built(build.folder, release, "requests"), "heap", 0, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE)
    (folder / "heap.pprof").write_bytes(process.stdout.read())
    own = Folded(emberctl("render", folder / "heap.pprof", "--sample-index", "inuse_space").stdout)
    result = daemon.ctl("capture", "--type", "inuse", "-p", process.pid, "--seconds", 0.1)
    stacks = Folded(result.stdout)

    assert "last garbage collection" in result.stderr
    for chain in [("main.heap", "main.cache", "main.keep"), ("main.images", "main.keep")]:
        assert stacks.through(*chain).total == pytest.approx(own.through(*chain).total, rel=0.001)
        assert stacks.share(*chain) > 0.1
    assert stacks.share("main.garbage") < 0.05 and stacks.share("main.keep", "main.keep") == 0
    assert stacks.through("main.images").share("[truncated]") == 1
    assert stacks.through("main.cache").share("[truncated]") == 0


def test_without_records_memory_in_use_points_to_rss(daemon, spawn, plain):
    result = daemon.ctl("capture", "--type", "inuse", "-p", parked(spawn, plain, 10).pid, status=1)
    assert "keeps no records" in result.stderr and "--type rss" in result.stderr

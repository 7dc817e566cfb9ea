"""capture --event and emberctl probes, on programs whose events are known."""
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import go
from captures import Capture, start_waiting
from harness import EMBERCTL, Folded, emberctl, wait_until, words
from incidents import Postgres
from rights import NOBODY

PRICE = "uprobe:shop::price"
UNLIMITED = "--max-overhead", "100%"


@pytest.fixture
def probed(build):
    return build("probed.cpp", compiler="g++")


@pytest.fixture(scope="module", autouse=True)
def loaded_once(daemon):
    """Another capture keeps the BPF programs loaded, which takes longer than most tests."""
    other = Capture(daemon, seconds=3000, event="software:emulation-faults", pid=os.getpid())
    yield
    other.stop()


def run(daemon, event, *arguments, **options):
    return daemon.ctl("capture", "--event", event, *arguments, **options)


def hist(daemon, event, *arguments):
    result = run(daemon, event, "--format", "hist", "--json", *arguments)
    return json.loads(result.stdout), result.stderr


def test_who_calls_a_function_without_frame_pointers(daemon, probed):
    result = run(daemon, PRICE, *UNLIMITED, "--", probed, "calls", 20000)
    profile = Folded(result.stdout)
    assert profile.total == 80000 and re.search(r"(?<!about )80,000 events", result.stderr)
    assert profile.share("main", "from_cart", "shop::price") == approx(0.75, abs=0.1)
    assert profile.share("main", "from_search", "shop::price") == approx(0.25, abs=0.1)
    assert profile.share("_start") >= 0.99


def test_counts_equal_bpftraces(daemon, probed, folder):
    own = shutil.copy(probed, folder)
    script = f"uprobe:{own}:_ZN4shop5priceEl {{ @calls = count(); }}"
    traced = subprocess.run(["bpftrace", "-e", script, "-c", f"{own} calls 1234"], check=True,
                            capture_output=True, text=True).stdout
    answer, _ = hist(daemon, f"uprobe:{own}:shop::price", "--", own, "calls", 1234)
    assert answer["count"] == int(re.search(r"@calls: (\d+)", traced)[1]) == 4936


@pytest.mark.parametrize("weight, factor", [("arg0", 1), ("retval", 2)])
def test_arguments_and_results_as_weights(daemon, probed, weight, factor):
    answer, _ = hist(daemon, PRICE, "--weight", weight, "--", probed, "calls", 10)
    assert [(each["mean"], each["count"]) for each in answer["buckets"]] == [
        (7 * factor, 10), (100 * factor, 30)]
    assert (answer["unit"], answer["exact"]) == (weight, True)


def test_a_clones_arguments_are_refused_and_its_calls_are_not(daemon, probed):
    refusal = run(daemon, "uprobe:discount", "--weight", "arg0", "--", probed, "clones", 1,
                  status=1)
    assert "has cloned discount" in refusal.stderr and "--weight count" in refusal.stderr
    assert hist(daemon, "uprobe:discount", "--", probed, "clones", 7)[0]["count"] == 7


def test_two_modes_of_latency(daemon, probed):
    answer, said = hist(daemon, "uprobe:serve", "--weight", "latency", "--", probed, "modes", 200)
    took = sorted(map(float, re.findall(r"took (\S+)", said)))
    assert (answer["count"], answer["unit"]) == (200, "microseconds")
    assert answer["p50"] == approx(took[99], rel=0.1) == approx(1000, rel=0.1)
    assert answer["max"] >= took[-1] - 1
    # On a busy machine some calls really do take longer, and the program says which.
    slow = [each for each in answer["buckets"] if each["mean"] >= 19000]
    assert 20 <= sum(each["count"] for each in slow) <= sum(t >= 17000 for t in took) + 5
    assert any(each["mean"] == approx(took[-20], rel=0.1) for each in slow) and took[-20] >= 20000


@pytest.mark.parametrize("options, command, slow, fast", [
    (["--event", "uprobe:serve", "--weight", "latency"], ["modes", 100], "from_disk", "from_cache"),
    (["--type", "syscall"], ["naps", 200], "clock_nanosleep", "mmap")])
def test_min_block_keeps_the_slow_ones(daemon, probed, folder, options, command, slow, fast):
    least = 19000 if slow == "from_disk" else 1900
    saved = folder / "slow.ember"
    daemon.ctl("capture", *options, "--min-block", f"{least}us", "-o", saved, "--", probed,
               *command)
    calls = Folded(emberctl("render", saved, "--value", "count").stdout)
    assert calls.through(slow).total == approx(10 if slow == "from_disk" else 200, rel=0.1)
    assert calls.through(fast).total < 10
    answer = json.loads(emberctl("render", saved, "--format", "hist", "--json").stdout)
    assert answer["buckets"][0]["mean"] >= least


def test_a_tail_call_into_a_library_ends_the_latency(daemon, probed):
    answer, _ = hist(daemon, "uprobe:nap", "--weight", "latency", "--", probed, "naps", 20)
    assert answer["count"] == 20 and answer["p50"] >= 2000 * 0.93


def test_a_call_that_ends_in_memset_is_not_cut_short(daemon, probed):
    answer, notes = hist(daemon, "uprobe:wipe", "--weight", "latency", "--", probed, "wipes", 20)
    assert answer["count"] == 0 and "20 of 20 began and were not seen to end" in notes


def test_weights_of_zero_are_counted(daemon, probed):
    answer, _ = hist(daemon, "uprobe:nap", "--weight", "retval", "--", probed, "naps", 20)
    assert (answer["count"], answer["p50"]) == (20, 0)


def test_a_receivers_star_is_no_wildcard(daemon, folder):
    program = go.built(folder, go.OWN, "plain")
    listed = daemon.ctl("probes", f"uprobe:{program}:runtime.(*mcache).refil?").stdout
    assert listed.endswith(":runtime.(*mcache).refill\n")
    assert not daemon.ctl("probes", f"uprobe:{program}:runtime.(*cache).refill", status=None).stdout


def test_exceptions_and_fibers_work_under_latency_probes(daemon, probed):
    answer, said = hist(daemon, "uprobe:check", "--weight", "latency", "--", probed, "throws", 100)
    assert (answer["count"], said.count("caught")) == (75, 25)
    assert "25 of 100 began and were not seen to end" in said
    answer, said = hist(daemon, "uprobe:take_turn", "--weight", "latency", "--", probed,
                        "fibers", 50)
    assert answer["count"] == 100 and "turns 100" in said


def test_go_stacks_move_under_latency_probes(daemon, folder):
    program = go.built(folder, go.OWN, "growing")
    answer, said = hist(daemon, "uprobe:main.descend", "--weight", "latency", "--", program)
    assert answer["count"] == 2020 and "total 101000" in said and "not seen" not in said
    answer, _ = hist(daemon, "uprobe:main.descend", "--weight", "arg0", "--", program)
    assert (answer["count"], answer["sum"]) == (2020, 101000)


def test_the_latency_of_postgres_queries(daemon, spawn, folder):
    server = Postgres(spawn, folder)
    client = spawn(*server.command("psql", "-At"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    client.stdin.write(b"select pg_backend_pid();\n")
    client.stdin.flush()
    backend = int(client.stdout.readline())
    assert "usdt:" in daemon.ctl("probes", "query__start", "-p", backend).stdout
    selection = {"pid": server.process.pid, "children": "true"}
    start = "usdt:postgresql:query__start"
    timed = Capture(daemon, event=start, until="usdt:postgresql:query__done", **selection)
    weighed = Capture(daemon, event="usdt:postgresql:query__done", weight="arg0", **selection)
    client.communicate(b"select 1;\n" * 20 + b"select pg_sleep(0.3);\n")
    answer = json.loads(timed.stop(format="hist", json="true"))
    assert answer["count"] == 21 and answer["p50"] < 300_000 <= answer["max"]
    # The address of the query's text.
    assert json.loads(weighed.stop(format="hist", json="true"))["buckets"][0]["low"] > 65536
    server.stop()


def test_a_semaphore_is_raised(daemon):
    """Python passes this site only while it is."""
    answer, _ = hist(daemon, "usdt:python:gc__start", "--weight", "arg0", "--", sys.executable,
                     "-c", "import gc\nfor _ in range(500): gc.collect(1)")
    assert answer["p50"] == 1 and 500 <= answer["count"] < 600


def test_which_python_function_causes_fsync(daemon, spawn, folder):
    script = folder / "shop.py"
    script.write_text("import os, time\n"
                      "def save(file): os.fsync(file)\n"
                      "with open(__file__) as file:\n"
                      "    while True: save(file); time.sleep(0.005)\n")
    process = spawn(sys.executable, script)

    def saves():
        return daemon.capture(0.5, "-p", process.pid, "--event",
                              "tracepoint:syscalls:sys_enter_fsync")
    # The first samples of an interpreter come before its walk is loaded.
    wait_until(lambda: (seen := saves()).total and seen.share("save (shop.py)") > 0.99, "save")


def test_who_sends_a_signal(daemon, probed):
    event = "tracepoint:signal:signal_generate"
    profile = Folded(run(daemon, event, "--", probed, "signals", 30).stdout)
    assert profile.through("main", "notify", "kill").total == 30
    profile = Folded(run(daemon, event, "--weight", "sig", "--", probed, "signals", 3).stdout)
    assert profile.through("notify").total == 3 * signal.SIGWINCH


def test_two_captures_share_a_tracepoint(daemon, probed, spawn):
    process = start_waiting(spawn, probed, "signals", 30)
    captures = [Capture(daemon, event="tracepoint:signal:signal_generate", pid=process.pid)
                for _ in range(2)]
    process.communicate()
    assert [capture.folded().through("notify").total for capture in captures] == [30, 30]


def test_the_sizes_of_reads(daemon, probed, spawn):
    process = start_waiting(spawn, probed, "reads", 400)
    capture = Capture(daemon, event="tracepoint:syscalls:sys_exit_read", weight="ret",
                      pid=process.pid)
    process.communicate()
    answer = json.loads(capture.stop(format="hist", json="true", by="comm"))
    assert [(each["mean"], each["count"]) for each in answer["buckets"]] == [
        (0, 1), (100, 300), (5000, 100)]
    assert [(each["name"], each["p50"], each["p99"]) for each in answer["groups"]] == [
        ("probed", 100, 5000)]


def test_software_events(daemon, build):
    profile = Folded(run(daemon, "software:page-faults", "--", build("events.c"), "faults",
                         1000).stdout)
    assert profile.through("touch_three_parts").total == approx(3000, rel=0.1)


def test_a_hardware_event_counts_or_names_what_would(daemon, probed):
    result = run(daemon, "hardware:instructions", "--", probed, "modes", 20, status=None)
    if "hardware:instructions" in daemon.ctl("probes", "hardware:*").stdout:
        assert Folded(result.stdout).share("serve") > 0.5
    else:
        assert result.returncode == 1 and "software:cpu-clock" in result.stderr


def test_a_kernel_function_counts_or_the_kernels_refusal_is_passed_on(daemon, probed):
    """tests/vm has the same on a kernel that is known to allow it."""
    result = run(daemon, "kprobe:vfs_read", "--weight", "retval", "--focus", "^receive$", "--",
                 probed, "reads", 4, status=None)
    if daemon.ctl("probes", "kprobe:vfs_read", status=None).stdout:
        assert Folded(result.stdout).total == 5300, result.stderr
    else:
        assert result.returncode == 1 and "use a tracepoint" in result.stderr


def test_wildcards_debug_files_and_descendants(daemon, probed, folder):
    own = shutil.copy(probed, folder)
    for step in (["--only-keep-debug", own, f"{own}.debug"],
                 ["--strip-all", f"--add-gnu-debuglink={own}.debug", own]):
        subprocess.run(["objcopy", *step], check=True)
    profile = Folded(run(daemon, "uprobe:from_*", "--", own, "calls", 1).stdout)
    assert {stack[-1] for stack in profile.stacks} == {"from_cart", "from_search"}
    result = run(daemon, f"uprobe:{own}:nap", "--", "sh", "-c", f"{own} naps 1000; true")
    assert Folded(result.stdout).through("nap").total > 0 and "first events" in result.stderr


def test_a_brief_descendant_is_not_missed_in_silence(daemon, probed):
    event = f"uprobe:{probed}:nap"
    assert "first events" in run(daemon, event, "--", "sh", "-c", f"{probed} naps 1; true").stderr
    assert "first events" not in run(daemon, event, "--", probed, "naps", 1).stderr


def test_a_function_in_a_container(daemon, build, spawn, folder):
    shutil.copy(build("probed.cpp", "-static", compiler="g++"), folder / "server")
    process = start_waiting(spawn, "unshare", "-m", "chroot", folder, "/server", "calls", 5)
    assert daemon.ctl("probes", "*price", "-p", process.pid).stdout.endswith("server:shop::price\n")
    captures = [Capture(daemon, event=event, pid=process.pid)
                for event in (PRICE, "uprobe:/server:shop::price")]
    process.communicate()
    assert [capture.folded().total for capture in captures] == [20, 20]


def has_breakpoints(pid):
    """A probe gives the process a copy of its own of a page of code."""
    with open(f"/proc/{pid}/mem", "rb") as memory:
        line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                    if "r-xp" in line)
        start, end, offset = (int(part, 16)
                              for part in re.match(r"(\w+)-(\w+) \S+ (\w+)", line).groups())
        memory.seek(start)
        code = Path(line.split()[-1]).read_bytes()[offset:][:end - start]
        return memory.read(len(code)) != code


@pytest.mark.parametrize("selector, work", [("pid", "calls"), ("tid", "thread")])
def test_a_hot_probe_is_taken_off(daemon, probed, spawn, selector, work):
    """In the second, the thread that it slows is not the selected one."""
    process = start_waiting(spawn, probed, work, 10 ** 15)
    capture = Capture(daemon, event=PRICE, **{selector: process.pid})
    assert has_breakpoints(process.pid)
    process.stdin.close()
    wait_until(lambda: not has_breakpoints(process.pid), "the probe to be taken off")
    assert "raise --max-overhead" in capture.stop(format="json")


def test_probes_go_with_the_capture_and_with_the_daemon(start_daemon, probed, spawn):
    daemon = start_daemon()
    process = start_waiting(spawn, probed, "calls", 1)
    for end in lambda capture: capture.stop(), lambda capture: daemon.kill():
        capture = Capture(daemon, event=PRICE, weight="latency", pid=process.pid)
        assert has_breakpoints(process.pid)
        end(capture)
        wait_until(lambda: not has_breakpoints(process.pid), "the probes to go")
    process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize("is_granted", [False, True])
def test_the_group_needs_the_configs_leave(start_daemon, folder, is_granted):
    daemon = start_daemon("--set", f"capture.allow_sensitive={is_granted}")
    daemon.socket.chmod(0o666)
    program = shutil.copy(EMBERCTL, folder)
    for command in (["probes", "software:*"],
                    ["capture", 0.01, "--event", "software:faults", "-p", os.getpid()]):
        result = subprocess.run(words([program, "--socket", daemon.socket, *command]), text=True,
                                capture_output=True, **NOBODY)
        assert (result.returncode == 0) == is_granted, result.stderr
        assert ("allow_sensitive in [capture]" in result.stderr) != is_granted


def test_the_kernels_events_are_listed(daemon):
    answer = json.loads(daemon.ctl("probes", "tracepoint:signal:*", "--json").stdout)
    assert answer["probes"] == [f"tracepoint:signal:signal_{name}"
                                for name in ("deliver", "generate")]
    assert len(daemon.ctl("probes", "tracepoint:syscalls:*").stdout.splitlines()) > 400
    assert "software:page-faults\n" in daemon.ctl("probes", "*-faults").stdout


@pytest.mark.parametrize("arguments, remedy", [
    ("--event malloc", "uprobe:[PATH:]FUNCTION"),
    ("--event uprobe:main+4", "name a function"),
    ("--event uprobe:/bin/true:0x1000", "name a function"),
    ("--event uprobe:no_such_function", "emberctl probes"),
    ("--event uprobe:/no/such/file:main", "as the process sees it"),
    ("--event uprobe:libc:*", "over 128"),
    ("--event usdt:a:b --weight latency", "--until"),
    ("--event tracepoint:no:such", "emberctl probes"),
    ("--event tracepoint:signal:signal_generate --weight comm", "count, sig"),
    ("--event software:cpu-clock:10", "at least 1000000"),
    ("--event uprobe:main --min-block 1ms", "--weight latency"),
    ("--event uprobe:main --type syscall", "does not apply"),
    ("--weight latency", "give --event"),
    ("--min-block 1ms", "does not apply to --type cpu")])
def test_mistakes_are_explained(daemon, probed, arguments, remedy):
    result = daemon.ctl("capture", *arguments.split(), "--", probed, "calls", 1, status=None)
    assert result.returncode in (1, 2) and remedy in result.stderr, result.stderr


def test_user_probes_need_a_process(daemon):
    assert "--pid" in run(daemon, "uprobe:malloc", 1, status=None).stderr

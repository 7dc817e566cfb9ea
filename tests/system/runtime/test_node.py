"""Node.js with no flags. Those given here only hold a workload in one tier."""
import json
import shutil
from pathlib import Path

import pytest

from expect import Steal, assert_share
from harness import Folded, cpu_seconds, wait_until
from node import (CHAIN, CHURNED, LEAST_CHURNED_SHARE, PLAY, PRICES, SCRIPTS, TAXES, check_garbage,
                  churned_share, is_misnamed, node_of, own_release, releases)
from runtimes import NAMED, advice, missing_share, warmed_up, whole_share
from serving import run

MAIN, SPIN = "main (assorted.js:37)", "spin (assorted.js:7)"
TIERS = {"interpreter": ["--max-lazy", "--max-opt=0"], "baseline": ["--max-opt=1"],
         "maglev": ["--maglev", "--max-opt=2"]}


@pytest.fixture(params=releases())
def release(request):
    return request.param


@pytest.fixture
def start(spawn, folder):
    with warmed_up(spawn) as start:
        yield lambda *command: start(*command, cwd=folder)


@pytest.fixture
def assorted(start, release):
    return lambda way, *more: start(node_of(release), SCRIPTS / "assorted.js", way, 1000, *more)


def main_thread(daemon, pid, seconds=0.3):
    return daemon.capture("--tid", pid, "-F", 999, "--seconds", seconds)


def in_order(profile, *chain):
    """The share of samples with these frames, whatever lies between them."""
    return profile.where(lambda stack: all(frame in rest for rest in [iter(stack)]
                                           for frame in chain)).total / profile.total


def wait_for_last_tier(pid):
    """On a busy machine the compiler's threads fall behind, and a lower tier has other shares."""
    def others():
        return {path: path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")
                if path.parent.name != str(pid)}

    def compilers_rest():
        before, until = others(), cpu_seconds(pid) + 0.2
        wait_until(lambda: cpu_seconds(pid) > until, "the main thread to run")
        states = [(path.parent / "stat").read_text().rpartition(") ")[2][0] for path in before]
        return "R" not in states and others() == before

    wait_until(compilers_rest, "the compilers to rest")


def assert_chain(daemon, pid):
    wait_for_last_tier(pid)
    with Steal() as steal:
        profile = main_thread(daemon, pid, 0.6)
    assert whole_share(profile) >= NAMED and profile.share("_start") >= NAMED, profile
    assert profile.share(*CHAIN) >= 0.95, profile
    disturbed = steal.seconds * 999 + 0.05 * profile.total
    assert_share(profile, (*CHAIN, PRICES), 0.75, disturbed)
    assert_share(profile, (*CHAIN, TAXES), 0.25, disturbed)


def test_inlined_functions_show_with_their_shares(each_sampler, start, release):
    pid = start(node_of(release), SCRIPTS / "chain.js", 1000)
    assert_chain(each_sampler, pid)
    assert advice(each_sampler, pid) == {}
    assert {name for name in each_sampler.dump("--pid", pid).frames
            if name.startswith("prices")} == {PRICES}


@pytest.mark.parametrize("tier", TIERS)
def test_a_function_has_the_same_name_in_each_tier(daemon, start, release, tier):
    flags = TIERS[tier]
    if release == "18":
        flags = ["--no-opt", *(["--no-sparkplug"] if tier == "interpreter" else [])]
    profile = main_thread(daemon, start(node_of(release), *flags, SCRIPTS / "chain.js", 1000))
    assert whole_share(profile) >= NAMED, profile
    assert profile.share(*CHAIN, PRICES) > profile.share(*CHAIN, TAXES) > 0.1, profile


@pytest.mark.parametrize("way, chain", {
    "names": ["shop.inferred (assorted.js:20)", "get größe (assorted.js:14)", SPIN],
    "match": ["match (assorted.js:31)", "(regular expression)"],
    "sort": ["sort (assorted.js:30)", "compare (assorted.js:24)", SPIN],
}.items(), ids=["names", "match", "sort"])
def test_frames_of_other_kinds(daemon, assorted, way, chain):
    profile = main_thread(daemon, assorted(way))
    assert whole_share(profile) >= NAMED and in_order(profile, MAIN, *chain) > 0.7, profile
    if way == "sort":
        assert {"Builtins_ArrayPrototypeSort", "sort (built-in)"} & profile.frames


def test_lines_are_counted_as_v8_counts_them(daemon, start, release, folder):
    """In a module of two-byte characters, far into it, with every kind of line ending."""
    script = folder / "wide.mjs"
    script.write_bytes(("// 字\r\n// a\r// b\u2028// c\n" * 3000 + """function 𠮷() {
        writeFileSync("line", new Error().stack.match(/mjs:(\\d+)/)[1]); for (;;); }
        import { writeFileSync } from "fs"; 𠮷();""").encode())
    profile = main_thread(daemon, start(node_of(release), script))
    assert profile.share(f"𠮷 (wide.mjs:{int((folder / 'line').read_text()) - 1})") > 0.9, profile


def test_the_source_in_a_data_url_is_left_out(daemon, start):
    module = "data:text/javascript,function spin() { for (;;); } spin(); // secret"
    pid = start("node", "-e", f"import({module!r})")
    profile = main_thread(daemon, pid)
    assert profile.share("spin (data::1)") > 0.9, profile
    assert not [frame for frame in profile.frames if "secret" in frame]


def test_a_worker_thread(daemon, assorted):
    profile = daemon.capture("--pid", assorted("worker"), "-F", 999, "--seconds", 0.3)
    assert whole_share(profile) >= NAMED, profile
    assert profile.share(MAIN, "worker (assorted.js:34)", SPIN) > 0.8, profile


def test_an_addon_without_frame_pointers_that_calls_back(daemon, assorted, build):
    addon = build("node/addon.c", "-shared", "-fPIC", name="addon.node")
    profile = main_thread(daemon, assorted("addon", addon))
    assert whole_share(profile) >= NAMED, profile
    assert in_order(profile, MAIN, "addon (assorted.js:32)", "call_back") > 0.9, profile
    assert in_order(profile, "call_back", "(anonymous) (assorted.js:32)", SPIN) > 0.05, profile
    assert profile.where(lambda stack: stack[-1] == "call_back").total > 0, profile


@pytest.mark.parametrize("tier", ["--no-liftoff", "--liftoff-only"])
def test_a_wasm_function_has_the_same_name_in_each_tier(daemon, start, release, tier):
    profile = main_thread(daemon, start(node_of(release), tier, SCRIPTS / "wasm.js", 1000))
    assert in_order(profile, "main (wasm.js:23)", "run (wasm)") > 0.9, profile
    # From V8 13, TurboFan inlines the one into the other.
    if tier == "--liftoff-only" or int(release) < 24:
        assert profile.share("run (wasm)", "spin (wasm)") > 0.9, profile


def test_a_wasm_module_does_not_keep_the_names_of_one_that_was_freed(daemon):
    names = ["first", "other", "third"]
    profile = daemon.run("node", "--expose-gc", "--liftoff-only", SCRIPTS / "wasm.js", 1.5, *names)
    assert all(profile.share(f"{name} (wasm)") > 0.05 for name in names), profile


@pytest.mark.parametrize("milliseconds", [5, 1000000], ids=["waking", "asleep"])
def test_a_waiting_thread(daemon, spawn, start, milliseconds):
    # The chain makes the executable known, so that the wait is taken with a snapshot.
    main_thread(daemon, start("node", SCRIPTS / "chain.js", 0.8), 0.1)
    pid = spawn("node", SCRIPTS / "assorted.js", "wait", 1000, milliseconds).pid
    wait_until(lambda: in_order(daemon.capture("--tid", pid, "--type", "wall", "--seconds", 0.3),
                                MAIN, "wait (assorted.js:33)") > 0.9, "the wait to show", 30)


def test_a_process_that_is_older_than_the_daemon(start_daemon, start):
    pid = start("node", SCRIPTS / "chain.js", 1000)
    assert_chain(start_daemon(), pid)


def test_a_short_process_in_a_container(daemon):
    script = ('exec < "$0" && mount -t tmpfs none /tmp && cat > /tmp/chain.js && '
              "exec node /tmp/chain.js 0.7")
    profile = daemon.run("unshare", "--pid", "--mount", "--fork", "sh", "-c", script,
                         SCRIPTS / "chain.js")
    assert profile.share(*CHAIN) > 0.6 and whole_share(profile) > 0.9, profile


def test_a_stripped_build(daemon, start, folder):
    """As Debian's is: V8's built-in code then has neither names nor unwind data."""
    run("strip", "-o", folder / "node", shutil.which("node"))
    pid = start(folder / "node", "--no-opt", "--no-sparkplug", SCRIPTS / "chain.js", 1000)
    profile = main_thread(daemon, pid)
    assert whole_share(profile) >= NAMED and profile.share(*CHAIN, PRICES) > 0.5, profile
    assert missing_share(daemon, pid) < 0.02 and advice(daemon, pid) == {}
    sorting = main_thread(daemon, start(folder / "node", SCRIPTS / "assorted.js", "sort", 1000))
    assert in_order(sorting, "sort (built-in)", "compare (assorted.js:24)") > 0.7, sorting


@pytest.mark.parametrize("release", sorted({own_release(), releases()[-1]}))
@pytest.mark.parametrize("way", ["eval", "vm"])
def test_functions_that_come_and_go_are_never_misnamed(each_sampler, release, way):
    """`make bench-node` does this for five minutes."""
    profile = each_sampler.run(node_of(release), "--expose-gc", SCRIPTS / "churn.js", 3, way,
                               frequency=999)
    assert not profile.where(is_misnamed).stacks
    assert profile.share(PLAY) > 0.05, profile
    sampler = each_sampler.status()["sampler"]
    assert churned_share(profile) > LEAST_CHURNED_SHARE[sampler], profile
    if sampler == "bpf":
        assert len(set(filter(CHURNED.fullmatch, profile.frames))) > 5, profile


def check_heap(daemon, folder, *node):
    profile = daemon.run(*node, SCRIPTS / "garbage.js", 16000, folder / "made",
                         options=["--type", "alloc"], frequency=999)
    check_garbage(profile, json.loads((folder / "made").read_text()))


def test_the_heap_is_sampled_by_bytes(daemon, release, folder):
    check_heap(daemon, folder, node_of(release))


def test_maglev_allocates_in_the_inlined_function(daemon, folder):
    check_heap(daemon, folder, node_of("26"), *TIERS["maglev"])


@pytest.mark.parametrize("count, spin, is_estimate", [(250_000, 22, True), (500_000, 0, False)])
def test_frequent_probes_pause_unless_that_would_spoil_the_total(daemon, folder, count, spin,
                                                                 is_estimate):
    result = daemon.ctl("capture", "--type", "alloc", "-F", 999, "--", "node",
                        SCRIPTS / "buffers.js", count, spin, folder / "made")
    assert ("the pauses are estimated" in result.stderr) == is_estimate
    check_garbage(Folded(result.stdout), json.loads((folder / "made").read_text()))


def test_buffers_are_counted_as_the_heap_or_as_malloc(daemon, spawn):
    pid = spawn("node", "-e", "function fill() { return Buffer.alloc(1 << 20); }"
                "setInterval(fill, 2)").pid
    for options, leaf in [((), "NodeArrayBufferAllocator::Allocate"), (("--malloc",), "calloc")]:
        def is_counted_once():
            profile = daemon.capture("--type", "alloc", "--pid", pid, *options, "0.5", status=None)
            return profile.where(lambda stack: leaf in stack[-1] and any(
                frame.startswith("fill (") for frame in stack)).total > 0.9 * profile.total > 0
        wait_until(is_counted_once, f"buffers to be counted in {leaf}", timeout=20)

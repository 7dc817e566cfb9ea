"""Node.js: names, shares, and doctor's advice on its flags."""
import os
import shutil

import pytest

from expect import Steal, assert_share
from harness import WORKLOADS
from runtimes import NAMED, advice, missing_share, warmed_up, whole_share
from serving import run

SCRIPT = WORKLOADS / "split.js"
MAP, INTERPRETED = "--perf-basic-prof", "--interpreted-frames-native-stack"
MAIN, HEAVY, LIGHT, SPIN = ("main (split.js:19)", "heavy (split.js:11)", "light (split.js:15)",
                            "spin (split.js:5)")


@pytest.fixture
def node(spawn, folder):
    with warmed_up(spawn) as start:
        yield lambda *flags, options="", program="node": start(
            program, "--no-turbo-inlining", *flags, SCRIPT, 1000, cwd=folder,
            env={**os.environ, "NODE_OPTIONS": options})


def main_thread(daemon, pid):
    return daemon.capture("--tid", pid, "-F", 999, "--seconds", 1)


def test_javascript_functions_show_with_their_shares(each_sampler, node):
    pid = node(MAP, INTERPRETED)
    with Steal() as steal:
        profile = main_thread(each_sampler, pid)
    assert whole_share(profile) >= NAMED, profile
    assert profile.through("_start").share("node::Start") >= NAMED, profile
    assert_share(profile, (MAIN, HEAVY, SPIN), 0.7, steal.seconds * 999 + 0.02 * profile.total)
    assert_share(profile, (MAIN, LIGHT, SPIN), 0.3, steal.seconds * 999 + 0.02 * profile.total)
    assert advice(each_sampler, pid) == {}
    assert missing_share(each_sampler, pid) < 0.02


def test_a_jitdump_that_is_flushed_at_exit_serves_as_well(daemon, folder):
    profile = daemon.run("node", "--no-turbo-inlining", "--perf-prof", INTERPRETED, SCRIPT, 0.5,
                         cwd=folder)
    assert whole_share(profile.through(MAIN)) >= NAMED, profile
    assert profile.share(MAIN, HEAVY, SPIN) > profile.share(MAIN, LIGHT, SPIN) > 0.05, profile


def test_the_tiers_of_a_function_are_one_frame(daemon, node):
    pid = node(MAP, INTERPRETED)
    with open(f"/tmp/perf-{pid}.map") as lines:
        assert len({line.split()[2] for line in lines if "spin " in line}) > 1
    assert {name for name in daemon.dump("--pid", pid).frames if "spin " in name} == {SPIN}


def test_a_bytecode_handler_keeps_the_function_that_it_runs(daemon, node):
    profile = main_thread(daemon, node(MAP, INTERPRETED, "--no-opt", "--no-sparkplug"))
    assert profile.share(SPIN) > 0.9, profile


def test_a_stripped_node_has_whole_stacks_in_its_interpreter(daemon, node, folder):
    """As Debian's is: then only the map tells of V8's built-in code."""
    run("strip", "-o", folder / "node", shutil.which("node"))
    profile = main_thread(daemon, node(MAP, INTERPRETED, "--no-opt", "--no-sparkplug",
                                       program=folder / "node"))
    assert whole_share(profile) >= NAMED, profile
    assert profile.share(MAIN, HEAVY, SPIN) + profile.share(MAIN, LIGHT, SPIN) > 0.9, profile


@pytest.mark.parametrize("stripped", [False, True])
def test_interpreted_functions_count_as_missing_without_their_flag(daemon, node, folder, stripped):
    if stripped:
        run("strip", "-o", folder / "node", shutil.which("node"))
    pid = node(MAP, "--no-opt", "--no-sparkplug", program=folder / "node" if stripped else "node")
    assert missing_share(daemon, pid, "runtime_option", ["--tid", pid]) > 0.95


@pytest.mark.parametrize("flags, options, missing", [
    ([], "", {"node_no_map": MAP, "node_no_interpreted_frames": INTERPRETED}),
    ([MAP], "", {"node_no_interpreted_frames": INTERPRETED}),
    ([], f"{MAP} {INTERPRETED}", {}),
])
def test_doctor_prints_the_missing_flags(daemon, node, flags, options, missing):
    pid = node(*flags, options=options)
    assert advice(daemon, pid).keys() == missing.keys()
    text = daemon.ctl("doctor", "--pid", pid).stdout
    assert all(flag in text for flag in missing.values()), text

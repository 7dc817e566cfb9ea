"""A Node.js that is refused: its maps serve instead, and doctor advises its flags."""
import os
import re
import shutil
from pathlib import Path

import pytest

from expect import Steal, assert_share
from harness import WORKLOADS
from runtimes import NAMED, advice, missing_share, warmed_up, whole_share
from serving import run

SCRIPT = WORKLOADS / "split.js"
MAP, INTERPRETED = "--perf-basic-prof", "--interpreted-frames-native-stack"
MAIN, HEAVY, LIGHT, SPIN = ("main (split.js:19)", "heavy (split.js:11)", "light (split.js:15)",
                            "spin (split.js:5)")


def copy_to_refuse(folder, *strip):
    """Copies node and its library, and has them state that their pointers are compressed."""
    folder.mkdir()
    program = shutil.which("node")
    for path in map(Path, [program, *re.findall(r"/\S*/libnode\S*", run("ldd", program))]):
        run("objcopy", *strip, path, folder / path.name)
    address = re.search(r"(\w+) \w v8dbg_TaggedSize\b", run("nm", "-D", path))[1]
    offset = re.search(r"File Offset: 0x(\w+)", run(
        "objdump", "-DF", f"--start-address=0x{address}",
        f"--stop-address={int(address, 16) + 4}", folder / path.name))[1]
    with (folder / path.name).open("r+b") as file:
        file.seek(int(offset, 16))
        file.write(b"\4")
    return ["env", f"LD_LIBRARY_PATH={folder}", folder / "node"]


@pytest.fixture(scope="module")
def refused(scratch):
    return copy_to_refuse(scratch / "refused-node")


@pytest.fixture(scope="module")
def stripped(scratch):
    return copy_to_refuse(scratch / "stripped-node", "--strip-all")


@pytest.fixture
def node(spawn, folder, refused):
    with warmed_up(spawn) as start:
        yield lambda *flags, options="", program=refused: start(
            *program, "--no-turbo-inlining", *flags, SCRIPT, 1000, cwd=folder,
            env={**os.environ, "NODE_OPTIONS": options})


def main_thread(daemon, pid):
    return daemon.capture("--tid", pid, "-F", 999, "--seconds", 1)


@pytest.mark.parametrize("is_refused", [True, False])
def test_javascript_functions_show_with_their_shares(each_sampler, node, refused, is_refused):
    pid = node(MAP, INTERPRETED, program=refused if is_refused else ["node"])
    with Steal() as steal:
        profile = main_thread(each_sampler, pid)
    assert whole_share(profile) >= NAMED, profile
    assert profile.through("_start").share("node::Start") >= NAMED, profile
    assert_share(profile, (MAIN, HEAVY, SPIN), 0.7, steal.seconds * 999 + 0.02 * profile.total)
    assert_share(profile, (MAIN, LIGHT, SPIN), 0.3, steal.seconds * 999 + 0.02 * profile.total)
    assert advice(each_sampler, pid) == {}
    assert missing_share(each_sampler, pid) < 0.02


@pytest.mark.parametrize("is_refused", [True, False])
def test_a_jitdump_that_is_flushed_at_exit_serves_as_well(daemon, folder, refused, is_refused):
    profile = daemon.run(*(refused if is_refused else ["node"]), "--no-turbo-inlining",
                         "--perf-prof", INTERPRETED, SCRIPT, 0.5, cwd=folder)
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


def test_a_stripped_node_has_whole_stacks_in_its_interpreter(daemon, node, stripped):
    """As Debian's is: then only the map tells of V8's built-in code."""
    profile = main_thread(daemon, node(MAP, INTERPRETED, "--no-opt", "--no-sparkplug",
                                       program=stripped))
    assert whole_share(profile) >= NAMED, profile
    assert profile.share(MAIN, HEAVY, SPIN) + profile.share(MAIN, LIGHT, SPIN) > 0.9, profile


@pytest.mark.parametrize("build", ["refused", "stripped"])
def test_interpreted_functions_count_as_missing_without_their_flag(daemon, node, request, build):
    pid = node(MAP, "--no-opt", "--no-sparkplug", program=request.getfixturevalue(build))
    assert missing_share(daemon, pid, "runtime_version", ["--tid", pid]) > 0.95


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
    assert ("This is another" in text) == ("node_no_map" in missing), text

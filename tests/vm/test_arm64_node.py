"""Debian's Node.js in the arm64 guest."""
import json
import shutil

import pytest

from arm64 import Arm64
from guest import run_in_guest
from harness import REPOSITORY, Folded
from node import CHAIN, PRICES, SCRIPTS, TAXES, check_garbage
from runtimes import NAMED, whole_share


@pytest.fixture(scope="module")
def guest(root, tmp_path_factory):
    machine, folder = Arm64(), tmp_path_factory.mktemp("node")
    shutil.copytree(SCRIPTS, folder / "root/scripts")
    # Debian keeps some of Node's own modules outside the library.
    shutil.copytree(machine.root / "usr/share/nodejs", folder / "root/usr/share/nodejs",
                    symlinks=True)
    return run_in_guest(folder, REPOSITORY / "tests/vm/node.sh", [machine.root / "usr/bin/node"],
                        machine=machine, timeout=1800)


def test_the_verifier_accepts_the_walk(guest):
    assert "did not accept" not in guest["log"]


@pytest.mark.parametrize("tier", ["optimised", "interpreted"])
def test_each_function_has_its_frame(guest, tier):
    profile = Folded(guest[tier])
    assert whole_share(profile) >= NAMED and profile.share(*CHAIN) >= 0.9, profile
    assert profile.share(*CHAIN, PRICES) > profile.share(*CHAIN, TAXES) > 0.1, profile


def test_wasm(guest):
    profile = Folded(guest["wasm"])
    assert whole_share(profile) >= NAMED, profile
    # Under emulation, the JavaScript around it is still warming up.
    assert profile.share("run (wasm)", "spin (wasm)") > 0.3, profile


def test_the_heap_is_sampled_by_bytes(guest):
    check_garbage(Folded(guest["alloc"]), json.loads(guest["made"]))

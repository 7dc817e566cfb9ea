"""Debian's HotSpot in the arm64 guest."""
import shutil

import pytest

import jdk
from arm64 import CROSS_COMPILE, Arm64
from guest import run_in_guest
from harness import REPOSITORY, Folded
from runtimes import whole_share

NEEDED = ["bin/java", "lib/jvm.cfg-default", "lib/modules", "lib/tzdb.dat", "lib/server/libjvm.so",
          *(f"lib/lib{name}.so" for name in ["java", "jimage", "jli", "net", "nio", "zip"])]


@pytest.fixture(scope="module")
def guest(root, tmp_path_factory):
    machine, folder = Arm64(), tmp_path_factory.mktemp("java")
    home = next(machine.root.glob("usr/lib/jvm/*/lib/modules")).resolve().parents[1]
    files = [(home / name).relative_to(machine.root.resolve()) for name in NEEDED]
    files += machine.libraries(home / "lib/server/libjvm.so")
    shutil.copytree(jdk.compile_programs(tmp_path_factory.mktemp("classes"), f"{CROSS_COMPILE}gcc"),
                    folder / "root/classes")
    return run_in_guest(folder, REPOSITORY / "tests/vm/java.sh", machine=machine, files=files,
                        options=["-icount", "shift=2,sleep=off"], timeout=1800)


def test_inlined_methods_have_their_frames(guest):
    profile = Folded(guest["shop"])
    assert whole_share(profile) >= 0.98, profile
    assert profile.share("call_stub", "Shop.main", "Shop.serve", "Shop.route", "Shop.checkout",
                         "Shop.totals") >= 0.95, profile
    assert profile.share("Shop.price") > profile.share("Shop.tax") > 0.1, profile


@pytest.mark.parametrize("mode", ["mixed", "int"])
def test_stacks_pass_through_jni_lambdas_and_stubs(guest, mode):
    jdk.check_calls(Folded(guest[mode]))


def test_allocations_end_in_their_class(guest):
    jdk.check_garbage(Folded(guest["alloc"]))


def test_waiting_threads_have_whole_names_and_states(guest):
    assert {("a-thread-that-waits-monitor", "lock"), ("a-thread-that-waits-lock", "lock"),
            ("a-thread-that-waits-pool", "idle")} <= {stack[:2] for stack in
                                                      Folded(guest["waits"]).stacks}

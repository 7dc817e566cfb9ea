"""Every type of capture on the distribution's PREEMPT_RT kernel, whose locks may sleep."""
import re

import pytest

import capture_checks
from guest import RealTimeMachine, run_in_guest
from harness import REPOSITORY, Folded


@pytest.fixture(scope="module")
def guest(root, build, scratch):
    (scratch / "real-time").mkdir()
    return run_in_guest(scratch / "real-time", REPOSITORY / "tests/vm/real-time.sh",
                        capture_checks.programs(build), machine=RealTimeMachine(), timeout=1200)


def test_the_kernel_is_a_real_time_one(guest):
    assert "PREEMPT_RT" in guest["kernel"]


@pytest.mark.parametrize("check", capture_checks.ALL)
def test_each_type_of_capture_has_its_stacks(guest, check):
    check(guest)


def test_threads_that_start_during_a_capture_are_timed(guest):
    assert Folded(guest["new threads"]).through("spawn", "run_thread").total > 0


def test_the_kernel_has_no_complaint(guest):
    assert not re.search("BUG:|WARNING:", guest["kernel log"]), guest["kernel log"]

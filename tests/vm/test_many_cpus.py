"""Sixteen CPUs, of which two are offline at the start and one is taken off and brought back."""
import json

import pytest

from guest import run_in_guest
from harness import REPOSITORY, Folded

pytestmark = pytest.mark.parametrize("sampler", ["bpf", "perf"])


@pytest.fixture(scope="module")
def guest(root, build, scratch):
    (scratch / "many-cpus").mkdir()
    return run_in_guest(scratch / "many-cpus", REPOSITORY / "tests/vm/many-cpus.sh",
                        [build("spinner.c")], cpus=16, timeout=1200)


def cpus_spun_on(text):
    """Those with a whole stack. A busy host starves the guest's daemon into cutting some."""
    whole = Folded(text).through("_start").through("main", "outer", "hot")
    return {int(stack[0].removeprefix("cpu")) for stack in whole.stacks}


def test_the_status_counts_the_online_cpus(guest, sampler):
    for section, cpus in ("status", 14), ("last status", 16):
        status = json.loads(guest[f"{sampler} {section}"])
        assert (status["sampler"], status["cpus"]) == (sampler, cpus)


def test_each_cpu_that_is_online_at_the_start_is_sampled(guest, sampler):
    assert cpus_spun_on(guest[f"{sampler} at start"]) == set(range(16)) - {5, 15}


def test_cpus_that_come_later_are_sampled(guest, sampler):
    for cpu in 5, 9, 15:
        assert Folded(guest[f"{sampler} back {cpu}"]).total > 0, cpu


def test_a_running_capture_takes_them_in_too(guest, sampler):
    assert cpus_spun_on(guest[f"{sampler} during a capture"]) == {5, 9, 15}

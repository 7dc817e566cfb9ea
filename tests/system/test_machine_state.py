"""CPU hotplug, modules, sysctls and the clock, in a guest on the distribution's own kernel."""
import json

import pytest

import capture_checks
from guest import run_in_guest
from harness import REPOSITORY, Folded


@pytest.fixture(scope="module")
def guest(root, build, scratch):
    (scratch / "guest").mkdir()
    return run_in_guest(scratch / "guest", REPOSITORY / "tests/vm/machine-state.sh",
                        capture_checks.programs(build), ["brd"], cpus=2, arguments="maxcpus=1")


def test_bpf_is_chosen_on_the_distribution_kernel(guest):
    status = json.loads(guest["status"])
    assert (status["sampler"], status["cpus"]) == ("bpf", 1), status["sampler_reason"]


@pytest.mark.parametrize("check", capture_checks.ALL)
def test_each_type_of_capture_has_its_stacks(guest, check):
    check(guest)


def test_every_online_cpu_is_sampled(guest):
    assert Folded(guest["cpu added"]).total > 0
    assert Folded(guest["cpu back"]).total > 0


def test_a_module_loaded_after_the_daemon_is_named(guest):
    profile = Folded(guest["module"])
    assert profile.through("brd_submit_bio").total > 0, profile


def test_samples_stay_on_their_side_of_a_clock_step(guest):
    assert {stack[0] for stack in Folded(guest["clock step"]).stacks} == {"read_loop"}
    assert Folded(guest["before the step"]).through("hot").total > 10


def test_hidden_kernel_addresses_make_one_frame(guest):
    assert json.loads(guest["perf status"])["sampler"] == "perf"
    profile = Folded(guest["hidden kernel"]).through("main", "read_forever", "read")
    assert {stack[stack.index("read") + 1:] for stack in profile.stacks} - {()} == {("[kernel]",)}
    doctor = json.loads(guest["hidden doctor"])
    assert "kernel_symbols_hidden" in [finding["reason"] for finding in doctor["findings"]]
    assert "kptr_restrict" in [check["name"] for check in doctor["checks"]
                               if check["status"] == "warning"]

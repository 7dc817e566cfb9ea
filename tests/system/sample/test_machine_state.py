"""CPU hotplug, modules, sysctls, lockdown and the clock, in a guest on a stock kernel."""
import json
import re

import pytest

import capture_checks
from guest import run_in_guest
from harness import REPOSITORY, Folded

CAP_SYS_ADMIN, CAP_PERFMON = 1 << 21, 1 << 38


@pytest.fixture(scope="module")
def guest(root, build, scratch):
    (scratch / "guest").mkdir()
    return run_in_guest(scratch / "guest", REPOSITORY / "tests/vm/machine-state.sh",
                        capture_checks.programs(build), ["brd"], cpus=2, arguments="maxcpus=1",
                        timeout=900)


def test_bpf_is_chosen_on_the_distribution_kernel(guest):
    status = json.loads(guest["status"])
    assert (status["sampler"], status["cpus"]) == ("bpf", 1), status["sampler_reason"]


def test_fentry_stands_in_for_kprobes(guest):
    chain = f"{capture_checks.MAIN};nap;{capture_checks.SLEEP}"
    assert capture_checks.rooted(guest["fentry"], "nap", chain).total >= 1e5


def test_its_verifier_accepts_the_walk_of_every_runtime(guest):
    assert "refused fentry" not in guest["fentry"]
    assert "is sampling" in guest["log"] and "did not accept" not in guest["log"], guest["log"]


@pytest.mark.parametrize("check", capture_checks.ALL)
def test_each_type_of_capture_has_its_stacks(guest, check):
    check(guest)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_the_collector_lacks_cap_sys_admin_where_perf_events_take_it(guest, sampler):
    assert int(guest["paranoia"]) > 2
    held = int(guest[f"{sampler} capabilities"], 16)
    assert held & CAP_PERFMON and not held & CAP_SYS_ADMIN


def test_the_ring_grows_for_a_fast_capture(guest):
    before, during = map(int, re.findall(r"\d+", guest["rings"]))
    assert during > before


def test_lockdown_is_named_with_its_remedy_and_sampling_goes_on(guest):
    status = json.loads(guest["lockdown status"])
    check = next(each for each in json.loads(guest["lockdown doctor"])["checks"]
                 if each["name"] == "bpf")
    assert (status["sampler"], check["status"]) == ("perf", "warning")
    for message in [status["sampler_reason"], str(check), guest["lockdown refusal"],
                    guest["lockdown trigger"]]:
        assert re.search("lockdown is at confidentiality.*boot with lockdown=integrity", message)
        assert "5.15" not in message
    assert Folded(guest["lockdown capture"]).through("main", "outer", "hot").total > 10


def test_every_online_cpu_is_sampled(guest):
    assert Folded(guest["cpu added"]).total > 0
    assert Folded(guest["cpu back"]).total > 0


def test_a_module_loaded_after_the_daemon_is_named(guest):
    profile = Folded(guest["module"])
    assert profile.through("brd_submit_bio").total > 0, guest["module"]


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

"""CPU hotplug, modules, sysctls and the clock, in a guest on the distribution's own kernel."""
import encodings
import json
import sys
import zipfile

import pytest

from guest import run_in_guest
from harness import REPOSITORY, Folded


@pytest.fixture(scope="module")
def guest(root, build, scratch):
    (scratch / "guest").mkdir()
    with zipfile.PyZipFile(scratch / "encodings.zip", "w") as archive:
        archive.writepy(encodings.__path__[0])
    return run_in_guest(scratch / "guest", REPOSITORY / "tests/vm/machine-state.sh",
                        [build("spinner.c"), build("read_loop.c"), build("waits.c"), sys.executable,
                         build("events.c"), build("allocations.c"),
                         scratch / "encodings.zip"], ["brd"], arguments="maxcpus=1")


def test_bpf_is_chosen_on_the_distribution_kernel(guest):
    status = json.loads(guest["status"])
    assert (status["sampler"], status["cpus"]) == ("bpf", 1), status["sampler_reason"]
    profile = Folded(guest["stacks"])
    assert profile.through("_start").through("main", "read_forever").through("vfs_read").total > 10


def test_python_frames_are_read_on_the_distribution_kernel(guest):
    profile = Folded(guest["python"])
    assert profile.through("<module> (<string>)", "spin (<string>)").total > 10, profile


def test_waits_are_traced_by_a_kprobe_where_the_tracepoint_is_missing(guest):
    profile = Folded(guest["waiting"])
    # How long they sleep depends on how much CPU the guest gets.
    assert profile.through("sleeping").through("doze").share("--") > 0.5, profile
    assert profile.through("idle").through("pause").total > 0.9e6, profile


def test_events_are_captured_on_the_distribution_kernel(guest):
    assert Folded(guest["faults"]).through("_start").through("run_process").total > 0
    assert Folded(guest["spawn"]).through("_start").through("[thread]").total == 6
    assert Folded(guest["syscall"]).through("run_process").through("wait4").total > 0
    assert Folded(guest["alloc"]).through("by_realloc").total == 5 * 5000
    in_use = Folded(guest["inuse"])
    assert (in_use.through("leak").total, in_use.through("by_realloc").total) == (5 * 3000, 0)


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
    profile = Folded(guest["hidden kernel"]).through("main", "read_forever", "read")
    assert {stack[stack.index("read") + 1:] for stack in profile.stacks} - {()} == {("[kernel]",)}
    doctor = json.loads(guest["hidden doctor"])
    assert "kernel_symbols_hidden" in [finding["reason"] for finding in doctor["findings"]]
    assert "kptr_restrict" in [check["name"] for check in doctor["checks"]
                               if check["status"] == "warning"]

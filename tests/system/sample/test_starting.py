"""On a host that withholds something, emberd samples anyway, or says what to grant."""
import os
import re
import time
from pathlib import Path

import pytest

from captures import Capture
from harness import cpu_seconds, unique_name, wait_until
from rights import emberd, perf_needs_admin, process_status, without
from serving import assert_one_line, child_named

# All that the daemon's code or its unit mentions. Those without which it ends have their own test.
USED = ["bpf", "perfmon", "sys_ptrace", "dac_read_search", "dac_override", "checkpoint_restore",
        "syslog", "sys_admin", "ipc_lock", "sys_resource", "sys_nice", "setpcap", "kill",
        "net_admin", "net_bind_service"]
VITAL = ["setuid", "setgid", "chown"]
NAME = unique_name()


def hiding(*folders):
    script = "".join(f"! test -d {each} || mount -t tmpfs none {each}; " for each in folders)
    return "unshare", "--mount", "sh", "-ec", script + 'exec "$@"', "sh"


def assert_samples(daemon, build, frequency=499):
    """In a capture and in the history."""
    program = build("spinner.c", name=NAME)
    captured = daemon.run(program, 75 / frequency, frequency=frequency)
    assert captured.share("main", "outer", "hot") > 0.5
    assert daemon.dump("--comm", program.name).through("main", "outer", "hot").total > 0


def assert_falls_back(daemon, reason):
    assert re.search(f"Sampler +perf: .*{reason}", daemon.ctl("status").stdout)
    refusal = daemon.ctl("capture", 1, "--type", "offcpu", "--pid", os.getpid(), status=None)
    assert_one_line(refusal, 1, reason)


def test_a_large_host_has_a_ring_for_every_16_cpus(start_daemon, build, spawn, folder):
    """The list of CPUs is a stand-in. Neighbours among the real ones then use different rings."""
    (folder / "online").write_text("0-63\n")
    daemon = start_daemon(prefix=[
        "unshare", "--mount", "sh", "-ec",
        f'mount --bind {folder}/online /sys/devices/system/cpu/online; exec "$@"', "sh"])
    maps = Path(f"/proc/{child_named(daemon, 'emberd-collect')}/maps")

    def ring_sizes():
        spans = re.findall(r"^(\w+)-(\w+) r--s .*bpf-map$", maps.read_text(), re.MULTILINE)
        return [(int(end, 16) - int(start, 16)) // 2 >> 20 for start, end in spans]

    wait_until(lambda: len(ring_sizes()) == 4, "four rings")
    before = max(ring_sizes())
    spinners = [spawn("taskset", "-c", cpu, build("spinner.c", name=NAME), 1000)
                for cpu in sorted(os.sched_getaffinity(0))[:4]]
    capture = Capture(daemon, type="faults", pid=spinners[0].pid)
    wait_until(lambda: min(ring_sizes()) > before, "each ring to grow")
    capture.stop()
    grown = f"{time.time():.3f}"
    for spinner in spinners:
        wait_until(lambda: daemon.dump("--from", grown, "-p", spinner.pid).through(
            "main", "outer", "hot").total > 5, "the samples of each CPU")
    assert daemon.status()["samples_lost"] == 0


def test_bpf_refused_by_seccomp(start_daemon, build, folder):
    prefix = [build("without_bpf.c", "-lseccomp")]
    daemon = start_daemon("--frequency", 311, prefix=prefix)
    assert_samples(daemon, build)
    assert_falls_back(daemon, "allow the bpf system call")
    assert_one_line(emberd(folder, "--sampler", "bpf", prefix=prefix), 1, "--sampler perf")


def test_no_btf(start_daemon, build):
    # libbpf looks for a kernel image in the other three.
    prefix = hiding("/sys/kernel/btf", "/boot", "/lib/modules", "/usr/lib/debug")
    daemon = start_daemon("--frequency", 311, prefix=prefix)
    assert_samples(daemon, build)
    assert_falls_back(daemon, "no BTF in /sys/kernel/btf")


def test_no_tracefs(start_daemon, build):
    daemon = start_daemon("--frequency", 311,
                          prefix=hiding("/sys/kernel/tracing", "/sys/kernel/debug"))
    assert daemon.status()["sampler"] == "bpf"
    assert_samples(daemon, build)
    for kind in "offcpu", "syscall":
        assert daemon.run("sleep", 0.1, options=["--type", kind]).total > 0


# Such a perf ring holds only a few stacks: enough for the default rate on a crowded host.
@pytest.mark.parametrize("sampler, history, capture", [("auto", 311, 499), ("perf", 49, 49)])
def test_64_kb_of_locked_memory_and_no_right_to_more(start_daemon, build, sampler, history,
                                                     capture):
    # The kernel's allowance beyond the limit is for each user, and other daemons use up their own.
    daemon = start_daemon("--frequency", history, "--sampler", sampler, "--set", "daemon.user=bin",
                          prefix=["prlimit", "--memlock=65536", *without("sys_resource,ipc_lock")])
    assert daemon.status()["sampler"] == sampler.replace("auto", "bpf")
    assert_samples(daemon, build, capture)


@pytest.mark.parametrize("dropped", USED)
def test_without_each_capability_it_works_or_names_it(start_daemon, build, spawn, folder, dropped):
    kept = "".join(f",+{name}" for name in USED + VITAL if name != dropped)
    prefix = "setpriv", f"--bounding-set=-all{kept}"
    if dropped == "sys_admin" and perf_needs_admin():
        return assert_one_line(emberd(folder, prefix=prefix), 1, "CAP_SYS_ADMIN")
    # Another user's process, from before the daemon, takes the most to look into.
    spinner = spawn(build("spinner.c"), 1000)
    wait_until(lambda: cpu_seconds(spinner.pid) > 0, "it to spin")
    daemon = start_daemon("--frequency", 311, prefix=prefix)
    is_blind = dropped == "sys_ptrace"
    wanted = ["spinner"] if is_blind else ["main", "outer", "hot"]
    wait_until(lambda: daemon.dump("--pid", spinner.pid).through(*wanted).total > 5, "samples")
    assert re.findall(r"warning: .*grant (CAP_\w+)", daemon.log) == [
        "CAP_" + dropped.upper()] * (dropped in ("sys_ptrace", "checkpoint_restore"))
    assert daemon.stop() == 0


@pytest.mark.parametrize("capabilities, named", [
    ("bpf", "CAP_BPF"), ("perfmon", "CAP_PERFMON"),
    ("bpf,perfmon,checkpoint_restore", "CAP_BPF and CAP_PERFMON")])
def test_cap_sys_admin_never_stands_in_for_another(start_daemon, build, capabilities, named):
    daemon = start_daemon(prefix=without(capabilities))
    assert not int(process_status(child_named(daemon, "emberd-collect"))["CapPrm"], 16) >> 21 & 1
    assert daemon.run(build("spinner.c"), 0.1).share("main", "outer", "hot") > 0.5
    assert daemon.status()["sampler_reason"].endswith(f"grant {named}")


def test_it_works_without_what_has_a_stand_in(start_daemon, build):
    daemon = start_daemon(prefix=without("kill,sys_nice,ipc_lock,syslog"))
    assert daemon.run(build("spinner.c"), 0.1).share("main", "outer", "hot") > 0.5
    assert daemon.stop() == 0


@pytest.mark.parametrize("capabilities", [*VITAL, "perfmon,sys_admin"])
def test_a_missing_capability_is_named(root, folder, capabilities):
    assert_one_line(emberd(folder, prefix=without(capabilities)), 1,
                    "CAP_" + capabilities.split(",")[0].upper())


def test_capabilities_without_root_are_enough(start_daemon, folder, build):
    os.chown(folder, 65534, 65534)
    granted = ",".join(f"+{name}" for name in [
        "bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog",
        *["sys_admin"] * perf_needs_admin()])
    daemon = start_daemon(folder=folder, prefix=["setpriv", "--reuid=65534", "--regid=65534",
                                                 "--clear-groups", f"--inh-caps={granted}",
                                                 f"--ambient-caps={granted}"])
    assert daemon.run(build("spinner.c"), 0.1).share("main", "outer", "hot") > 0.5
    assert int(process_status(child_named(daemon, "emberd-server"))["CapPrm"], 16) == 0

"""Every selector and --by key, on processes in cgroups named as real runtimes name them."""
import os
import secrets
import subprocess
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import Daemon, Processes, cpu_seconds, unique_name, wait_until


def cgroup_mounts():
    """The unified hierarchy and one of version 1, as far as this host has them."""
    mounts = {}
    for line in Path("/proc/mounts").read_text().splitlines():
        _, path, kind, options = line.split()[:4]
        if kind == "cgroup2" or (kind == "cgroup" and "name=systemd" in options):
            mounts[kind] = Path(path)
    return mounts


@pytest.fixture(scope="module", params=[(kind, sampler) for kind in sorted(cgroup_mounts())
                                        for sampler in ["bpf", "perf"]], ids="-".join)
def host(request, root, build, scratch):
    """A service and a pod's container, which have both run and gone."""
    kind, sampler = request.param
    tag = unique_name("ember")
    facts = SimpleNamespace(container=secrets.token_hex(32), pod=str(uuid.uuid4()), tag=tag,
                            cpu=max(os.sched_getaffinity(0)))
    top = cgroup_mounts()[kind] / f"{tag}.slice"
    service = top / f"{tag}.service"
    container = (top / f"kubepods-burstable-pod{facts.pod.replace('-', '_')}.slice"
                 / f"cri-containerd-{facts.container}.scope")
    (scratch / tag).mkdir()
    with Daemon(scratch / tag, "--sampler", sampler, "--frequency", 499) as facts.daemon:
        try:
            with Processes() as processes:
                for role, group in [("service", service), ("contained", container)]:
                    group.mkdir(parents=True)
                    process = processes.start(
                        "sh", "-c", 'echo $$ > "$0/cgroup.procs"; exec taskset -c "$@"', group,
                        facts.cpu, build("spinner.c", f"-DHOT=in_{role}", name=role), 1000)
                    setattr(facts, role, process.pid)
                wait_until(lambda: min(map(cpu_seconds, [facts.service, facts.contained])) > 0.3,
                           "both to run")
                facts.captured = facts.daemon.capture("0.5", "--container", facts.container[:12])
            facts.both = ["--pid", f"{facts.service},{facts.contained}"]
            yield facts
        finally:
            subprocess.run(["find", top, "-depth", "-type", "d", "-delete"], check=True)


def spinning(profile):
    return {frame for frame in profile.frames if frame in ("in_service", "in_contained")}


def test_each_selector_picks_its_own_samples(host):
    service, contained, both = {"in_service"}, {"in_contained"}, {"in_service", "in_contained"}
    for selector, expected in [
        (["--tid", host.service], service),
        (["--comm", "^cont"], contained),
        (["--thread", "vice$"], service),
        (["--cpu", host.cpu], both),
        (["--cpu", host.cpu + 1], set()),
        (["--unit", host.tag], service),
        (["--unit", f"{host.tag}.service"], service),
        (["--container", host.container[:12].upper()], contained),
        (["--pod", host.pod], contained),
        (["--cgroup", f"/{host.tag}.slice"], both),
        (["--cgroup", f"/{host.tag}.slice/{host.tag}.service/"], service),
        (["--cgroup", f"/{host.tag}"], set()),
        (["--unit", host.tag, "--pod", host.pod], set()),
    ]:
        assert spinning(host.daemon.dump(*host.both, *selector)) == expected, selector


def test_a_capture_selects_by_container(host):
    assert spinning(host.captured) == {"in_contained"}
    assert {stack[0] for stack in host.captured.stacks} <= {"contained", "[lost]"}


def test_each_key_makes_the_root_frame(host):
    for key, hot, expected in [
        ("comm", "in_service", "service"),
        ("pid", "in_service", str(host.service)),
        ("thread", "in_contained", "contained"),
        ("unit", "in_service", f"{host.tag}.service"),
        ("container", "in_contained", host.container[:12]),
        ("pod", "in_contained", host.pod),
        ("cpu", "in_service", str(host.cpu)),
        ("host", "in_service", os.uname().nodename),
        ("none", "in_service", "_start"),
    ]:
        profile = host.daemon.dump(*host.both, "--by", key)
        roots = {stack[0] for stack in profile.through(hot).stacks}
        assert len(roots) == 1 and expected in roots.pop(), key

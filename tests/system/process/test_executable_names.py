"""--comm finds a process that has renamed itself, by the name of its executable."""
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from captures import Capture
from harness import REPOSITORY, Folded, Processes, cpu_seconds, emberctl, unique_name, wait_until


def copy_of_workload(build, folder):
    """Its name is longer than the kernel's 15 bytes, and only the end of it is unique."""
    return Path(shutil.copy(build("renamed.c"), folder / unique_name("renames_itself_")))


@pytest.fixture(scope="module")
def renamed(daemon, perf_daemon, build, scratch):
    program = copy_of_workload(build, scratch)
    with Processes() as processes:
        pid = processes.start(program).pid
        wait_until(lambda: cpu_seconds(pid) > 0.3, "the workload to run")
        yield SimpleNamespace(pid=pid, name=program.name, comm=["--comm", f"^{program.name}$"])


def test_the_history_has_it_and_its_forks(each_sampler, renamed):
    profile = each_sampler.dump(*renamed.comm, "--by", "exe,pid").through("work")
    assert {stack[0] for stack in profile.stacks} == {renamed.name}
    assert {f"MainThread-{renamed.pid}"} < {stack[1] for stack in profile.stacks}
    assert each_sampler.dump("--pid", renamed.pid, "--comm", "^MainThread$").share("work") > 0.5


@pytest.mark.parametrize("kind", ["cpu", "offcpu", "wall", "lock", "syscall", "faults", "spawn"])
def test_each_type_of_capture_has_it(daemon, renamed, kind):
    profile = daemon.capture("--type", kind, "0.5", *renamed.comm, "--by", "exe")
    assert {stack[0] for stack in profile.through("work").stacks} == {renamed.name}, profile


def test_threads_and_top_have_it(daemon, renamed):
    threads = json.loads(daemon.ctl("threads", "--json", "--seconds", "0.3", *renamed.comm).stdout)
    assert renamed.pid in {thread["pid"] for thread in threads["threads"]}
    assert " work\n" in daemon.ctl("top", "--last", "5m", *renamed.comm).stdout


@pytest.mark.parametrize("ending", ["ember", "pprof"])
def test_a_saved_file_has_it(daemon, renamed, folder, ending):
    daemon.ctl("dump", "--pid", renamed.pid, "-o", folder / f"saved.{ending}")
    assert Folded(emberctl("render", folder / f"saved.{ending}", *renamed.comm).stdout).total > 0


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_deleted_program_from_before_the_daemon(start_daemon, spawn, build, folder, sampler):
    program = copy_of_workload(build, folder)
    spawn(program)
    program.unlink()
    daemon = start_daemon("--sampler", sampler, "--set", f"wall.comm=^{program.name}$")
    for kind in ["cpu", "wall"] if sampler == "bpf" else ["cpu"]:
        wait_until(lambda: "work" in daemon.dump("--type", kind, "--comm", program.name).frames,
                   f"its {kind} samples")


def test_faults_during_the_exec_do_not_filter_the_program_out(daemon, spawn, build, folder):
    """Those come before the executable is mapped, under a name that the process then keeps."""
    program = copy_of_workload(build, folder)
    (folder / "MainThread").symlink_to(program)
    capture = Capture(daemon, type="faults", comm=program.name)
    pid = spawn(folder / "MainThread").pid
    wait_until(lambda: cpu_seconds(pid) > 0.6, "the filter to have had seconds to act")
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    assert capture.folded(by="pid").through(f"MainThread-{pid}").total > 0.7 * int(fields[7])


def test_a_file_from_before_executables_were_recorded_opens_whole():
    result = emberctl("render", REPOSITORY / "tests/unit/fixtures/profile-1.ember", "--comm",
                      "shop", "--by", "tid,cpu,unit,container,pod,host,state,exe")
    roots = "worker-11;cpu2;shop.service;c0ffee;pod-1;web1;user;[no exe]"
    assert result.stdout == f"{roots};[truncated];main;shop+0x1a40 3\n{roots};main 5\n"
    assert "a note" in result.stderr


def test_a_file_of_version_2_opens_whole():
    saved = REPOSITORY / "tests/unit/fixtures/profile-2.ember"
    assert emberctl("render", saved, "--comm", "shop-server", "--by", "exe").stdout == (
        "shop-server;main 5\nshop-server;main;[unknown] 3\n")
    shown = json.loads(emberctl("render", saved, "--format", "json").stdout)
    assert shown["runs"] == 1 and shown["quality"]["samples_lost_host_wide"] == 7
    assert shown["quality"]["missing_reasons"] == {"runtime_unsupported": 3}

"""Names belong to the code that really ran, however briefly and wherever it lived."""
import os
import shutil
import subprocess

import pytest

from expect import Steal, assert_total, complete_share, with_user_stack
from harness import cpu_seconds, unique_name, wait_until


def spinner(build, hot, *flags):
    return build("spinner.c", f"-DHOT={hot}", *flags, name=hot)


def plugin(build, hot):
    return build("plugin.c", f"-DHOT={hot}", "-shared", "-fPIC", "-Wl,-z,now", name=f"{hot}.so")


def install(source, target):
    shutil.copy(source, target)
    return target


def assert_spins_in(profile, hot):
    assert with_user_stack(profile).share("main", "outer", hot) > 0.9, profile


def in_mount_namespace(script, *arguments):
    return ["unshare", "--mount", "sh", "-ec", script, "sh", *arguments]


def wait_to_run(process):
    wait_until(lambda: cpu_seconds(process.pid) > 0.05, "the workload to run")


@pytest.mark.parametrize("place", ["host", "container"])
def test_2000_short_processes_are_named_after_the_last_has_gone(daemon, build, folder, place):
    name = unique_name()
    program = build("spinner.c", name=name)
    command = [build("lifetimes.c"), "many", "2000", program, "0.018"]
    if place == "container":
        command = ["unshare", "--pid", "--fork", *in_mount_namespace(
            'mount -t tmpfs none "$1"; cp "$2" "$1"; "$3" many 2000 "$1/$4" 0.018',
            folder, program, command[0], name)]
    with Steal() as steal:
        seconds = float(subprocess.check_output(command))
    profile = daemon.dump("--last", "30m", "--comm", name)
    assert complete_share(profile) >= 0.995, profile.through("[truncated]")
    assert_spins_in(profile, "hot")
    assert not [frame for frame in profile.frames if frame.startswith((name + "+", "[unknown]"))]
    assert_total(profile, seconds, 49, steal.seconds)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_binary_deleted_or_replaced_before_the_daemon_starts(start_daemon, spawn, build, folder,
                                                               sampler):
    deleted = spawn(install(spinner(build, "first"), folder / "deleted"), 1000)
    replaced = spawn(install(spinner(build, "second"), folder / "replaced"), 1000)
    (folder / "deleted").unlink()
    install(spinner(build, "first"), folder / "new").rename(folder / "replaced")
    daemon = start_daemon("--sampler", sampler)
    for process, hot in [(deleted, "first"), (replaced, "second")]:
        assert_spins_in(daemon.capture("0.5", "-F", 499, "--pid", process.pid), hot)


def test_a_binary_replaced_under_a_running_daemon(each_sampler, spawn, build, folder):
    old = spawn(install(spinner(build, "first"), folder / "server"), 1000)
    install(spinner(build, "second"), folder / "new").rename(folder / "server")
    new = spawn(folder / "server", 1000)
    (folder / "server").unlink()
    for process, hot in [(old, "first"), (new, "second")]:
        assert_spins_in(each_sampler.capture("0.5", "-F", 499, "--pid", process.pid), hot)


@pytest.mark.parametrize("how", ["cp", "cp -p", "cp --remove-destination"])
def test_a_binary_written_over_between_runs(daemon, build, folder, how):
    for hot in ["alpha", "omega", "alpha"]:
        os.utime(spinner(build, hot), (1e9, 1e9))
        subprocess.run([*how.split(), spinner(build, hot), folder / "program"], check=True)
        assert_spins_in(daemon.run(folder / "program", 0.2), hot)


def test_a_program_run_from_a_memfd(each_sampler, build, folder):
    program = install(spinner(build, "first"), folder / "program")
    assert_spins_in(each_sampler.run(build("lifetimes.c"), "memfd", program, 0.5), "first")


def test_paths_with_spaces_and_newlines(start_daemon, spawn, build, folder):
    (folder / "a b\nc").mkdir()
    process = spawn(install(spinner(build, "first"), folder / "a b\nc" / "x (deleted)"), 1000)
    assert_spins_in(start_daemon().capture("0.4", "-F", 499, "--pid", process.pid), "first")


def test_each_period_around_fork_and_exec_has_its_own_name(each_sampler, build):
    # Neither is position independent, so the same addresses mean different things.
    profile = each_sampler.run(build("lifetimes.c", "-no-pie"), "fork-then-exec",
                               spinner(build, "second", "-no-pie"), 0.25)
    for comm, leaf in [("lifetimes", "in_parent"), ("forked", "in_child"), ("second", "second")]:
        own = profile.where(lambda stack: stack[0] == comm)
        assert own.where(lambda stack: leaf in stack[1:]).total > max(50, 0.9 * own.total), profile
        assert complete_share(own) > 0.95


def test_exec_from_a_thread_that_is_not_the_main_one(each_sampler, build):
    profile = each_sampler.run(build("lifetimes.c"), "exec-from-thread", spinner(build, "second"),
                               0.25)
    assert profile.through("lifetimes").through("spin_then_exec", "in_thread").total > 50, profile
    assert_spins_in(profile.where(lambda stack: stack[0] == "second"), "second")


def test_a_reused_pid(each_sampler, build):
    programs = [spinner(build, hot, "-no-pie") for hot in ["first", "second"]]
    profile = each_sampler.run(build("lifetimes.c"), "reuse-pid", *programs,
                               options=["--by", "pid,comm"])
    spinning = profile.through("main", "outer")
    assert len({stack[0].rpartition("-")[2] for stack in spinning.stacks}) == 1, spinning
    for hot in ["first", "second"]:
        assert_spins_in(profile.where(lambda stack: stack[1] == hot), hot)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_threads_that_outlive_the_main_one(start_daemon, spawn, build, sampler):
    process = spawn(build("lifetimes.c"), "leave-thread", stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, bufsize=0)
    daemon = start_daemon("--sampler", sampler, "--frequency", 499)
    process.stdin.write(b"go\n")
    assert process.stdout.readline() == b"done\n"
    profile = daemon.dump("--pid", process.pid, "--thread", "worker 7")
    assert profile.through("lifetimes").share("spin_on_request", "in_thread") > 0.9, profile
    assert complete_share(profile) > 0.95


def test_a_library_loaded_where_another_was(each_sampler, build, folder):
    profile = each_sampler.run("sh", "-c", '"$@" > "$0"', folder / "addresses",
                               build("lifetimes.c"), "load-in-turn", plugin(build, "alpha"),
                               plugin(build, "omega"))
    assert len(set((folder / "addresses").read_text().split())) == 1
    for hot in ["alpha", "omega"]:
        assert profile.through("load_in_turn", "run", hot).total > 50, profile


def test_code_moved_by_mremap(each_sampler, spawn, build):
    process = spawn(build("lifetimes.c"), "move-code", plugin(build, "alpha"),
                    stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    profile = each_sampler.capture("0.8", "-F", 499, "--pid", process.pid)
    assert profile.share("move_code", "run", "alpha") > 0.9, profile


def test_the_same_path_holds_another_binary_in_a_mount_namespace(each_sampler, build, folder):
    program = install(spinner(build, "first"), folder / "program")
    assert_spins_in(each_sampler.run(program, 0.2), "first")
    for hot in ["second", "alpha"]:
        profile = each_sampler.run(*in_mount_namespace(
            'mount -t tmpfs none "$1"; cp "$2" "$1/program"; exec "$1/program" 0.4',
            folder, spinner(build, hot)))
        assert_spins_in(profile.through("program"), hot)


def test_short_processes_on_an_overlay(daemon, build, folder):
    for part in ["lower", "upper", "merged"]:
        (folder / part).mkdir()
    install(spinner(build, "second"), folder / "lower" / "program")
    profile = daemon.run(*in_mount_namespace(
        'cd "$1"; mount -t tmpfs none upper; mkdir upper/files upper/work;'
        'mount -t overlay none -o lowerdir=lower,upperdir=upper/files,workdir=upper/work merged;'
        '"$2" many 20 "$1/merged/program" 0.02', folder, build("lifetimes.c")))
    assert_spins_in(profile.through("program"), "second")


def test_a_short_process_whose_first_sample_is_in_the_loader(daemon, build, folder):
    preload = f"LD_PRELOAD={build('slow_start.c', '-shared', '-fPIC')}"
    # With the library known, nothing in that sample gives cause to look into the namespace.
    assert daemon.run("env", preload, "true").through("delay").total > 0
    for hot in ["first", "second", "alpha"]:
        profile = daemon.run(*in_mount_namespace(
            'mount -t tmpfs none "$1"; cp "$2" "$1/program"; exec env "$3" "$1/program" 0.15',
            folder, spinner(build, hot), preload))
        assert profile.through("program").share("main", "outer", hot) > 0.5, profile


def test_the_only_debug_file_is_inside_the_mount_namespace(daemon, build, folder):
    full = spinner(build, "omega", "-g")
    stripped = folder / "stripped"
    (folder / "inside").mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", full, folder / "kept.away"], check=True)
    shutil.copy(folder / "kept.away", folder / "program.debug")
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/program.debug", full,
                    stripped], check=True)
    (folder / "program.debug").unlink()
    profile = daemon.run(*in_mount_namespace(
        'cd "$1"; mount -t tmpfs none inside; cp stripped inside/program;'
        'cp kept.away inside/program.debug; exec inside/program 0.4', folder))
    assert_spins_in(profile.through("program"), "omega")


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_the_daemon_itself_in_a_pid_namespace(start_daemon, spawn, build, sampler):
    outside = spawn(spinner(build, "second"), 1000)
    daemon = start_daemon("--sampler", sampler, "--frequency", 499, prefix=[
        "unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c",
        '"$0" 1000 & exec "$@"', spinner(build, "first")])
    wait_to_run(outside)
    inside = wait_until(lambda: (found := daemon.dump("--pid", 2)).total > 100 and found, "samples")
    assert {stack[0] for stack in inside.through("main", "outer").stacks} == {"first"}
    assert_spins_in(inside, "first")
    assert daemon.dump("--comm", "^second$").total == 0
    daemon.kill()

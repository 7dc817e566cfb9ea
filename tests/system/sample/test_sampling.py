"""The main job: whole stacks in the right amounts, from programs without frame pointers."""
import json
import os
import signal
import subprocess
import time

import pytest

from expect import Steal, assert_share, assert_total, complete_share, with_user_stack
from harness import WORKLOADS, cpu_seconds, unique_name, wait_until
from serving import reload


def test_the_default_sampler_is_bpf(daemon, perf_daemon):
    assert (daemon.status()["sampler"], daemon.status()["frequency"]) == ("bpf", 49)
    assert daemon.status()["cpus"] == os.cpu_count()
    assert perf_daemon.status()["sampler"] == "perf"


@pytest.mark.parametrize("which, target", [("daemon", 0.99), ("perf_daemon", 0.97)])
def test_distribution_binaries_have_complete_stacks(request, which, target):
    profile = request.getfixturevalue(which).run(WORKLOADS / "mixed-load", 4, frequency=299)
    assert with_user_stack(profile).total > 300
    assert complete_share(profile) >= target, profile.through("[truncated]")
    assert profile.through("Py_BytesMain").total > 0
    assert profile.through("__libc_start_main").through("toplev::main").total > 0
    assert profile.through("lzma_code").total > 0


def test_three_paths_show_frame_for_frame_in_their_shares(each_sampler, build, folder):
    with Steal() as steal:
        profile = each_sampler.run("sh", "-c", 'exec "$0" 2.5 > "$1"', build("three_paths.c"),
                                   folder / "times", frequency=299)
    times = [float(word) for word in (folder / "times").read_text().split()]
    paths = [("main", "parse", "tokenize", "crunch"), ("main", "plan", "crunch"),
             ("main", "store", "flush")]
    for path, seconds in zip(paths, times):
        assert_share(profile, path, seconds / sum(times), steal.seconds * 299)
    assert_total(profile, sum(times), 299, steal.seconds)
    for stack in profile.where(lambda s: s[-1] in ("crunch", "flush")).stacks:
        assert stack[:3] == ("three_paths", "_start", "__libc_start_main")
        assert stack[4:] in paths


def test_the_always_on_samples_match_cpu_time(each_sampler, build):
    name = unique_name()
    program = build("spinner.c", name=name)
    with Steal() as steal:
        subprocess.run([program, "2"], check=True)
    profile = each_sampler.dump("--last", "5m", "--comm", name)
    assert_total(profile, 2, 49, steal.seconds)
    assert profile.share("main", "outer", "hot") > 0.95


def sampled_seconds(daemon, pid):
    profile = json.loads(daemon.ctl("dump", "--format", "json", "--pid", pid).stdout)
    return profile["total"] / profile["frequency"]


def test_a_change_of_rate_leaves_cpu_seconds_right(start_daemon, folder, spawn, build):
    def run_until(seconds):
        spinner.send_signal(signal.SIGCONT)
        wait_until(lambda: cpu_seconds(spinner.pid) >= seconds, "the spinner to run")
        spinner.send_signal(signal.SIGSTOP)
        os.waitpid(spinner.pid, os.WUNTRACED)

    config = folder / "emberd.conf"
    config.write_text("[sampling]\nfrequency = 49\n")
    daemon = start_daemon(config=config)
    spinner = spawn(build("spinner.c"), 1000)
    with Steal() as steal:
        run_until(1.5)
        config.write_text("[sampling]\nfrequency = 99\n")
        slow = daemon.dump("--pid", spinner.pid)
        reload(daemon)
        wait_until(lambda: daemon.status()["frequency"] == 99, "the new rate")
        changed, early = time.time(), cpu_seconds(spinner.pid)
        run_until(2.5)
    fast = daemon.dump("--pid", spinner.pid, "--from", f"{changed - 0.002:.3f}")
    assert_total(slow, early, 49, steal.seconds)
    assert_total(fast, cpu_seconds(spinner.pid) - early, 99, steal.seconds)
    assert sampled_seconds(daemon, spinner.pid) == pytest.approx(slow.total / 49 + fast.total / 99,
                                                                 rel=0.02)


def test_a_load_at_a_tenth_of_the_time_matches_its_cpu_time(start_daemon, spawn, build):
    daemon = start_daemon("--frequency", 999)
    with Steal() as steal:
        load = spawn(build("light_duty.c"), 200, stdout=subprocess.PIPE)
        spent = float(load.communicate()[0])
    assert_total(daemon.dump("--pid", load.pid), spent, 999, steal.seconds)


def test_user_and_kernel_frames_are_one_stack(each_sampler, build):
    profile = each_sampler.run(build("read_loop.c"), 0.6, options=["--annotate"])
    reading = profile.through("main", "read_forever", "read").through("vfs_read_[k]")
    assert reading.total > 0.5 * profile.total, profile
    for stack in reading.stacks:
        in_kernel = [frame.endswith("_[k]") for frame in stack]
        assert in_kernel == sorted(in_kernel)
        assert stack[in_kernel.index(True) - 1] == "read"


def test_a_bpf_program_loaded_after_the_daemon_is_named(each_sampler, build):
    profile = each_sampler.run(build("run_bpf.c"), 0.6)
    assert profile.through("main", "syscall").through("bpf_prog_late_arrival").total > \
        0.5 * profile.total, profile


def test_idle_time_is_left_out(each_sampler):
    profile = each_sampler.capture("--seconds", "0.5", "-F", 499, "--comm", "^swapper")
    assert all(any("softirq" in frame for frame in stack) for stack in profile.stacks), profile


def test_a_rate_over_the_ceiling_is_lowered_and_reported(start_daemon, build):
    daemon = start_daemon("--set", f"sampling.max_samples_per_second={149 * os.cpu_count()}")
    result = daemon.ctl("capture", "-F", 999, "--", build("spinner.c"), 0.2)
    assert "lowered from 999 to 100 Hz" in result.stderr


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_stopped_daemon_reports_its_loss_and_names_what_started(start_daemon, spawn, build,
                                                                  sampler):
    daemon = start_daemon("--frequency", 999, "--sampler", sampler)
    name = unique_name()
    program = build("spinner.c", name=name)
    os.killpg(daemon.process.pid, signal.SIGSTOP)
    try:
        # Enough process records to overflow their rings as well.
        subprocess.run([build("lifetimes.c"), "many", "2500", "/bin/true"], check=True,
                       stdout=subprocess.DEVNULL)
        spinner = spawn(program, 1000)
        subprocess.run([build("spinner.c"), "2"], check=True)
    finally:
        os.killpg(daemon.process.pid, signal.SIGCONT)
    wait_until(lambda: daemon.status()["samples_lost"] > 0, "the loss to be reported")
    before = cpu_seconds(spinner.pid)
    wait_until(lambda: cpu_seconds(spinner.pid) > before + 0.3, "the spinner to run")
    profile = daemon.dump("--pid", spinner.pid)
    assert "lost host-wide" in daemon.ctl("dump", "--pid", spinner.pid).stderr
    assert "%  lost (" in daemon.ctl("doctor", "--pid", spinner.pid).stdout
    assert profile.through("main", "outer", "hot").through(name).total > 50, profile


def test_a_small_cache_keeps_totals_and_names(start_daemon, build):
    daemon = start_daemon("--set", "sampling.cache_size=2M")
    profile = daemon.run(WORKLOADS / "mixed-load", 2, frequency=999)
    assert "[over budget]" not in profile.frames
    assert complete_share(profile) >= 0.99
    assert profile.through("toplev::main").total > 0

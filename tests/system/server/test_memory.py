"""
The daemon stays small under large loads, and under max_memory whatever the load.
With EMBER_FULL_SIZE=1, the loads that take long have their full size.
"""
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from captures import Capture
from expect import Steal, assert_total, with_user_stack
from harness import EMBERD, Folded, cpu_seconds, unique_name, wait_until, words
from large import ENTRANCES, MB, Watch, copies, cost_of, giant, highest, least_ceiling
from pyroscope import Receiver
from serving import BEARER, ask, assert_one_line, connect, port_of, reload, secret

FULL_SIZE = bool(os.environ.get("EMBER_FULL_SIZE"))
FREQUENCY = 311


@pytest.fixture(scope="module")
def ceiling():
    return least_ceiling()


@pytest.fixture(scope="module")
def giant_program(build):
    return giant(build, build.folder, unique_name(), 1_000_000, 1024 * MB)


def assert_within(watch, ceiling):
    print(f"peak: {watch.peak.memory / MB:.1f} MB of {ceiling / MB:.0f}")
    assert watch.peak.memory <= ceiling


def with_losses(folded, line_on_quality):
    """The stacks, and as one more the samples that were lost host-wide beside them."""
    lost = re.search(r"([\d,]+)( lost)? host-wide", line_on_quality or "")
    return Folded(folded + (f"[lost] {lost[1].replace(',', '')}" if lost else ""))


def answer_with_losses(answer):
    return with_losses(answer.body.decode(), answer.headers["Ember-Warning"])


def assert_accounted(profile, name, seconds, frequency, steal):
    """Samples that were lost before their process was known may have been anyone's."""
    ownerless = profile.where(lambda stack: stack[0] != name).total
    assert_total(profile, seconds, frequency, steal.seconds + ownerless / frequency)


def share_through_entrances(profile):
    return sum(with_user_stack(profile).share("main", f"entrance_{number}", "hot")
               for number in range(ENTRANCES))


def stop_sampling(daemon):
    """Otherwise each query would be slower than the last, by all that the host has run since."""
    (daemon.folder / "emberd.conf").write_text("[sampling]\nalways_on = false\n")
    reload(daemon)


@pytest.fixture
def tight_daemon(start_daemon, folder, ceiling):
    (folder / "emberd.conf").touch()
    return start_daemon("--frequency", 999, "--max-memory", ceiling, folder=folder,
                        config=folder / "emberd.conf")


def finish(process):
    return float(process.communicate()[0].split()[-1])


def test_too_low_a_ceiling_is_refused_with_the_least_that_works(ceiling):
    def check(size):
        return subprocess.run(words([EMBERD, "-c", "/dev/null", "--check-config", "--max-memory",
                                     size]), capture_output=True, text=True)

    assert_one_line(check(ceiling - MB), 2, "max_memory", f"give {ceiling // MB}M or more")
    assert check(ceiling).returncode == 0


def test_status_and_metrics_show_the_use_and_the_ceiling(start_daemon, folder, ceiling):
    config = folder / "emberd.conf"
    config.write_text(f"[daemon]\nmax_memory = {ceiling}\n[capture]\nmax_memory = 20M\n")
    daemon = start_daemon(config=config)
    Capture(daemon, type="syscall", comm=unique_name())

    def agrees_with_the_kernel():
        return abs(daemon.status()["memory"]["used_bytes"] - cost_of(daemon.pids).memory) < MB / 2

    wait_until(agrees_with_the_kernel, "the daemon's figure to be the one measured from outside")
    assert f"used of {ceiling / MB:.1f} MB" in daemon.ctl("status").stdout
    assert f"\nember_memory_ceiling_bytes {ceiling}\n" in ask(daemon, "/metrics").body.decode()

    enough = re.search(r"max_memory in \[capture\] is held to .* to (\d+M)", daemon.log)[1]
    config.write_text(config.read_text().replace(str(ceiling), enough))
    assert "daemon.max_memory has changed, which takes a restart" in reload(daemon)
    assert daemon.status()["memory"]["ceiling_bytes"] == ceiling
    assert "is held to" not in start_daemon(config=config).log


def ceiling_of(daemon):
    return daemon.status()["memory"]["ceiling_bytes"]


def test_the_ceiling_is_on_unless_it_is_set_to_0(start_daemon, ceiling):
    ram = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    daemon = start_daemon()
    assert ceiling <= ceiling_of(daemon) <= ram / 2 + MB
    assert "is held to" not in daemon.log
    assert ceiling_of(start_daemon("--max-memory", 0)) is None


@pytest.fixture
def in_256_megabytes():
    """A command prefix."""
    version_1 = Path("/sys/fs/cgroup/memory/memory.limit_in_bytes").exists()
    group = Path("/sys/fs/cgroup/memory" if version_1 else "/sys/fs/cgroup", unique_name("ember"))
    group.mkdir()
    try:
        (group / ("memory.limit_in_bytes" if version_1 else "memory.max")).write_text("256M")
        yield "sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh"
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
        group.rmdir()


def test_the_default_follows_a_cgroup_and_grows_to_fit_the_config(in_256_megabytes, start_daemon,
                                                                  build, folder, ceiling):
    config = folder / "emberd.conf"
    config.touch()
    daemon = start_daemon(config=config, prefix=in_256_megabytes)
    assert max(ceiling, 192 * MB) <= ceiling_of(daemon) <= ceiling + 102 * MB
    assert with_user_stack(daemon.run(build("spinner.c"), 0.3)).share("outer", "hot") > 0.9

    config.write_text("[history]\nstorage = memory\nmax_memory = 100M\n"
                      "[sampling]\ncache_size = 64M\n")
    assert "restart emberd, which raises its ceiling" in reload(daemon)
    restarted = start_daemon(config=config, prefix=in_256_megabytes)
    assert restarted.status()["history"]["max_bytes"] == 100 * MB
    assert "is held to" not in restarted.log


def test_answers_at_once_lose_no_more_than_one_alone(start_daemon, build, folder, ceiling):
    name = unique_name()
    with start_daemon("--frequency", 999, folder=folder) as first:
        subprocess.run([build("maze.c", name=name), "3", "400"], check=True, capture_output=True)
        span = first.status()["history"]
    # The small rooms are too small for these stacks, and the large one is not.
    daemon = start_daemon("--set", "sampling.always_on=false", "--max-memory",
                          ceiling + 700 * MB, folder=folder)
    history = f"/v1/profile?from={span['from']}&to={span['to']}&comm={name}&format="
    paths = [history + form for form in ("json", "ember")]
    alone = {path: ask(daemon, path) for path in paths}
    with ThreadPoolExecutor(8) as pool:
        for path, answer in zip(paths * 4, pool.map(lambda path: ask(daemon, path), paths * 4)):
            assert answer.status == 200 and hash(answer.body) == hash(alone[path].body)
    given_up = daemon.status()["memory"]
    assert given_up["answers_coarsened"] == given_up["answers_refused"] == 0


def test_short_processes_from_thousands_of_binaries_level_off(start_daemon, build, folder):
    count, programs = (100_000, 4000) if FULL_SIZE else (10_000, 2000)
    crowd = build("crowd.c", name=unique_name())
    command = [crowd, count, 100_000, copies(crowd, folder, programs), programs]
    daemon = start_daemon("--frequency", 999)
    idle = cost_of(daemon.pids)
    with Watch(daemon, 0.1) as watch:
        subprocess.run(words(command), check=True, stdout=subprocess.DEVNULL)

    half = len(watch.costs) // 2
    early, late = highest(watch.costs[:half]), highest(watch.costs[half:])
    print(f"idle {idle}, first half {early}, second half {late}")
    # The daemon keeps 384 files open at most, which the first half may not have reached.
    assert late.descriptors < idle.descriptors + 600 and late.mappings < idle.mappings + 1000
    assert late.memory < early.memory + 16 * MB
    name = unique_name()
    subprocess.run([build("spinner.c", name=name), "0.3"], check=True)
    profile = daemon.dump("--last", "30m", "--comm", name)
    assert with_user_stack(profile).share("main", "outer", "hot") > 0.9, profile
    assert len(daemon.dump("--last", "30m", "--comm", crowd.name).through("errand").stacks) > 400
    wait_until(lambda: daemon.status()["processes"] < 1000
               and cost_of(daemon.pids).descriptors < idle.descriptors + 200, "the files to go")


@pytest.mark.parametrize("limited", [False, True], ids=["no-ceiling", "least"])
def test_a_giant_binary_and_60000_mappings(start_daemon, spawn, build, giant_program, ceiling,
                                           limited):
    name = unique_name()
    daemon = start_daemon("--frequency", 99, "--max-memory", ceiling if limited else 0)
    with Watch(daemon) as watch, Steal() as steal:
        runs = {name: spawn(build("patchwork.c", name=name), 60_000, 0, 1, stdout=subprocess.PIPE),
                giant_program.name: spawn(giant_program, 1, stdout=subprocess.PIPE)}
        seconds = {comm: finish(process) for comm, process in runs.items()}
        profiles = {comm: daemon.dump("--last", "30m", "--comm", comm) for comm in runs}

    # Without a ceiling the whole index is built, but the file itself must still stay out of memory.
    assert_within(watch, ceiling if limited else 256 * MB)
    assert giant_program.stat().st_size >= 1024 * MB
    for comm, profile in profiles.items():
        assert not {"[lost]", "[over budget]"} & profile.frames, profile
        assert_total(profile, seconds[comm], 99, steal.seconds)
    assert profiles[name].through("main", "hot").total > 50, profiles[name]
    assert len({f"entrance_{number}" for number in range(ENTRANCES)}
               & profiles[giant_program.name].frames) > ENTRANCES / 2, profiles[giant_program.name]
    # A busy host can crowd the queue of samples that wait for a file, so the share gets more tries.
    wait_until(lambda: share_through_entrances(daemon.run(giant_program, 0.2)) > 0.9, "its names")


def test_many_large_binaries_and_address_spaces(start_daemon, spawn, build, folder, ceiling):
    name = unique_name()
    program = giant(build, build.folder, name, 120_000, 0)
    copies(program, folder, 40)
    unnamed = {f"{name}{number}" for number in range(40)}
    daemon = start_daemon("--max-memory", ceiling)

    def run_the_unnamed():
        capture = Capture(daemon, frequency=FREQUENCY, comm=name)
        for each in unnamed:
            subprocess.run([folder / each, "0.03"], check=True, stdout=subprocess.DEVNULL)
        unnamed.difference_update(stack[0] for stack in capture.folded().stacks
                                  if any(frame.startswith("entrance_") for frame in stack))
        return not unnamed

    with Watch(daemon) as watch:
        # Each child needs a copy of its parent's mappings: 80 MB in all.
        spawn(build("patchwork.c"), 10_000, 200, 0, stdout=subprocess.PIPE).stdout.readline()
        wait_until(run_the_unnamed, "every program's names", timeout=180)

    assert_within(watch, ceiling)


def test_large_jit_maps_cost_names_and_no_samples(start_daemon, spawn, build, ceiling):
    program = build("fake_jit.c", name=unique_name())
    lines = "".join(f"{0x20000000 + 32 * number:x} 10 function_{number}\n"
                    for number in range(400_000))
    daemon = start_daemon("--frequency", 99, "--max-memory", ceiling)
    with Watch(daemon) as watch, Steal() as steal:
        jits = [spawn(program, "append", "10000000 100 first\n", "wait", "run", 0, 0.25, "wait",
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(6)]
        for jit in jits:
            jit.stdout.readline()
            next(Path(f"/proc/{jit.pid}/root/tmp").glob("perf-*.map")).write_text(lines)
        for jit in jits:
            jit.stdin.write(b"\n")
        seconds = sum(cpu_seconds(jit.pid) for jit in jits if jit.stdout.readline())
        result = daemon.ctl("dump", "--last", "30m", "--comm", program.name)

    assert_within(watch, ceiling)
    assert daemon.status()["memory"]["cache_evictions"] > 0
    assert_accounted(with_losses(result.stdout, result.stderr), program.name, seconds, 99, steal)


def fetch(target, path, headers={}):
    answer = ask(target, path, headers=headers)
    if answer.status != 200:
        assert answer.status in (422, 503) and b"max_memory in [daemon]" in answer.body, answer
    return answer


def test_countless_stacks_with_many_captures_and_queries_at_once(tight_daemon, spawn, build,
                                                                 ceiling):
    name = unique_name()
    program = build("maze.c", name=name)
    daemon = tight_daemon
    history = f"/v1/profile?last=30m&comm={name}&format="
    formats = ["folded", "svg", "pprof", "json", "speedscope", "dot", "top", "perf-script", "ember"]
    with Watch(daemon) as watch, Steal() as steal, ThreadPoolExecutor(16) as pool:
        captures = [Capture(daemon, frequency=FREQUENCY, comm=name) for _ in range(11)]
        others = [Capture(daemon, type=kind, comm=name)
                  for kind in ("wall", "offcpu", "syscall", "faults", "spawn")]
        mazes = [spawn(program, 20 if FULL_SIZE else 2, 400, stdout=subprocess.PIPE)
                 for _ in range(2)]
        seconds = sum(map(finish, mazes))
        stop_sampling(daemon)
        for capture in captures + others:
            capture.post(f"/v1/captures/{capture.id}/finish")
        answers = [pool.submit(fetch, daemon, history + form) for form in formats * 2]
        captured = list(pool.map(lambda each: with_losses(each.stop(), each.warning), captures))
        list(pool.map(Capture.stop, others))
        answers = dict(zip(formats * 2, (answer.result() for answer in answers)))

    assert_within(watch, ceiling)
    whole = answer_with_losses(answers["folded"])
    assert "[over budget]" in whole.frames and len(whole.stacks) > 20
    assert b"max_memory in [daemon]" in answers["json"].body and json.loads(answers["json"].body)
    assert_accounted(whole, name, seconds, 999, steal)
    for profile in captured:
        assert_accounted(profile, name, seconds, FREQUENCY, steal)
    given_up = daemon.status()["memory"]
    assert given_up["captures_coarsened"] >= len(captures) and given_up["answers_coarsened"] > 0


def test_the_perf_sampler_with_remote_clients_and_a_push(start_daemon, spawn, build, folder):
    name = unique_name()
    program = build("maze.c", name=name)
    remote = "--listen", "127.0.0.1:0", "--token-file", secret(folder / "token")
    ceiling = least_ceiling(*remote)
    with Receiver() as receiver:
        daemon = start_daemon("--sampler", "perf", "--frequency", FREQUENCY, *remote,
                              "--max-memory", ceiling, "--set", f"push.url={receiver.url}",
                              "--set", "push.interval=1s")
        history = f"/v1/profile?last=30m&comm={name}&format="

        def pushed():
            return sum(count for profile in list(receiver.accepted)
                       for stack, count in profile.stacks.items()
                       if stack[0] in (name, "[over budget]", "[lost]"))

        with Watch(daemon) as watch, Steal() as steal, ThreadPoolExecutor(8) as pool:
            mazes = [spawn(program, 1.5, 400, stdout=subprocess.PIPE) for _ in range(2)]
            seconds = sum(map(finish, mazes))
            whole = answer_with_losses(fetch(port_of(daemon), history + "folded", BEARER))
            list(pool.map(lambda form: fetch(port_of(daemon), history + form, BEARER),
                          ["folded", "svg", "pprof", "json"] * 2))
            wait_until(lambda: pushed() >= whole.through(name).total, "the push")

    assert_within(watch, ceiling)
    assert_accounted(whole, name, seconds, FREQUENCY, steal)
    assert receiver.folded(name).total > 0 and receiver.invalid == []


def test_answers_that_nobody_reads_hold_no_more_than_their_share(tight_daemon, build, ceiling):
    name = unique_name()
    daemon = tight_daemon
    subprocess.run([build("maze.c", name=name), "0.3", "400"], check=True, capture_output=True)
    stop_sampling(daemon)
    path = f"/v1/profile?last=30m&comm={name}"
    with Watch(daemon) as watch:
        clients = []
        while not clients or clients[-1].recv(12).endswith(b"200"):
            assert len(clients) < 100, "none was refused"
            clients.append(connect(daemon))
            clients[-1].sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert b"max_memory in [daemon]" in clients[-1].recv(4096)
        assert daemon.status()["memory"]["answers_refused"] == 1
        assert Capture(daemon, comm=name).stop(format="json"), "a capture is never refused"

    assert_within(watch, ceiling)
    for client in clients:
        client.close()
    wait_until(lambda: ask(daemon, path).status == 200, "the memory to come free")

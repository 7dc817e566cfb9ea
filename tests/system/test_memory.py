"""The daemon stays small under large loads, and under max_memory whatever the load."""
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from captures import Capture
from expect import Steal, assert_total, with_user_stack
from harness import EMBERD, Folded, unique_name, wait_until, words
from large import ENTRANCES, MB, Watch, copies, cost_of, giant, highest, least_ceiling
from serving import ask, assert_one_line, connect, reload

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


def test_short_processes_from_thousands_of_binaries_level_off(start_daemon, build, folder):
    count, programs = (100_000, 4000) if FULL_SIZE else (12_000, 2000)
    crowd = build("crowd.c")
    command = [crowd, count, 100_000, copies(crowd, folder / "programs", programs), programs]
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
    assert len(daemon.dump("--last", "30m", "--comm", "^[0-9]+$").through("errand").stacks) > 400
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

    assert_within(watch, ceiling)
    assert giant_program.stat().st_size >= 1024 * MB
    for comm, profile in profiles.items():
        assert not {"[lost]", "[over budget]"} & profile.frames, profile
        assert_total(profile, seconds[comm], 99, steal.seconds)
    assert profiles[name].through("hot").share("main", "hot") > 0.9, profiles[name]
    assert profiles[name].through("hot").total > 50, profiles[name]
    assert sum(profiles[giant_program.name].share("main", f"entrance_{number}", "hot")
               for number in range(ENTRANCES)) > 0.9, profiles[giant_program.name]


def test_many_large_binaries_and_address_spaces(start_daemon, spawn, build, ceiling):
    name = unique_name()
    program = giant(build, build.folder, name, 120_000, 0)
    programs = copies(program, program.parent / "copies", 40)
    daemon = start_daemon("--frequency", FREQUENCY, "--max-memory", ceiling)
    with Watch(daemon) as watch:
        # Each child needs a copy of its parent's mappings: 80 MB in all.
        spawn(build("patchwork.c"), 10_000, 200, 0, stdout=subprocess.PIPE).stdout.readline()
        capture = Capture(daemon, frequency=FREQUENCY, comm="^[0-9]+$")
        for path in programs.iterdir():
            subprocess.run([path, "0.04"], check=True, stdout=subprocess.DEVNULL)
        profile = capture.folded()

    assert_within(watch, ceiling)
    named = profile.where(lambda stack: any(frame.startswith("entrance_") for frame in stack))
    assert len({stack[0] for stack in named.stacks}) >= 36, profile


def fetch(daemon, path):
    answer = ask(daemon, path)
    if answer.status != 200:
        assert answer.status in (422, 503) and b"max_memory in [daemon]" in answer.body, answer
    return answer


def test_countless_stacks_with_many_captures_and_queries_at_once(start_daemon, spawn, build,
                                                                 ceiling):
    name = unique_name()
    program = build("maze.c", name=name)
    daemon = start_daemon("--frequency", 999, "--max-memory", ceiling)
    history = f"/v1/profile?last=30m&comm={name}&format="
    formats = ["folded", "svg", "pprof", "json", "speedscope", "dot", "top", "perf-script", "ember"]
    with Watch(daemon) as watch, Steal() as steal, ThreadPoolExecutor(16) as pool:
        captures = [Capture(daemon, frequency=FREQUENCY, comm=name) for _ in range(11)]
        others = [Capture(daemon, type=kind, comm=name)
                  for kind in ("wall", "offcpu", "syscall", "faults", "spawn")]
        mazes = [spawn(program, 20 if FULL_SIZE else 2, 400, stdout=subprocess.PIPE)
                 for _ in range(2)]
        seconds = sum(map(finish, mazes))
        answers = [pool.submit(fetch, daemon, history + form) for form in formats * 2]
        captured = list(pool.map(Capture.folded, captures))
        list(pool.map(Capture.stop, others))
        answers = dict(zip(formats * 2, (answer.result() for answer in answers)))

    assert_within(watch, ceiling)
    whole = Folded(answers["folded"].body.decode())
    assert "[over budget]" in whole.frames and len(whole.stacks) > 20
    assert b"max_memory in [daemon]" in answers["json"].body and json.loads(answers["json"].body)
    # Samples that were lost before their process was known stay in every selection.
    for profile, frequency in [(whole, 999), *((each, FREQUENCY) for each in captured)]:
        ownerless = profile.where(lambda stack: stack[0] != name).total
        assert_total(profile, seconds, frequency, steal.seconds + ownerless / frequency)


def test_answers_that_nobody_reads_hold_no_more_than_their_share(start_daemon, build, ceiling):
    name = unique_name()
    daemon = start_daemon("--frequency", 999, "--max-memory", ceiling)
    subprocess.run([build("maze.c", name=name), "0.3", "400"], check=True, capture_output=True)
    path = f"/v1/profile?last=30m&comm={name}"
    with Watch(daemon) as watch:
        clients = []
        while not clients or clients[-1].recv(12).endswith(b"200"):
            assert len(clients) < 100, "none was refused"
            clients.append(connect(daemon))
            clients[-1].sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert b"max_memory in [daemon]" in clients[-1].recv(4096)
        assert daemon.status()["sampling"]

    assert_within(watch, ceiling)
    for client in clients:
        client.close()
    wait_until(lambda: ask(daemon, path).status == 200, "the memory to come free")

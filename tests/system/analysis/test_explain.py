"""emberctl explain on small planted incidents. make bench-explain has those in real servers."""
import re
import shlex
import signal
import time

import pytest

from harness import emberctl, unique_name, wait_until
from incidents import Window, ask, go_on, limited, service, start_ready, within

SECONDS = 3


@pytest.fixture
def daemon(start_daemon):
    """Other tests' storms would have spent a shared one's budgets."""
    daemon = start_daemon()
    time.sleep(1)
    return daemon


def explain(daemon, window, *selection):
    answer = ask(daemon, "explain", window, *selection)
    assert bool(answer["findings"]) != ("summary" in answer), answer
    return answer["findings"]


def follow(daemon, finding):
    program, *words = shlex.split(finding["command"])
    assert program == "emberctl"
    return daemon.ctl(*words).stdout


def test_a_steady_program_gives_no_finding_and_says_what_would_have_shown(daemon, build, spawn):
    process = spawn(build("waits.c"), "crowd", 4, 20)
    time.sleep(SECONDS + 1)
    with Window() as window:
        time.sleep(SECONDS)
    # Others on the host may crowd the CPUs at any moment, which is a finding.
    answer = ask(daemon, "explain", window, "-p", process.pid)
    assert {finding["kind"] for finding in answer["findings"]} <= {"runnable"}
    assert 0 < answer["smallest_change"]["cpu_seconds"] < SECONDS
    assert answer["baseline"]["to"] == answer["from"]
    assert re.match(r"Nothing was unusual\. .* rise of [\d.]+ m?s", daemon.ctl(
        "explain", window, "-p", process.pid, "--baseline", window).stdout)


def test_a_selection_of_nothing_is_not_called_usual(daemon, spawn):
    time.sleep(SECONDS + 1)
    with Window() as window:
        spawn("true").wait()
        time.sleep(SECONDS)
    for when in [[window], []]:
        answer = daemon.ctl("explain", *when, "--unit", unique_name("none")).stdout
        assert answer.startswith("Nothing that is selected ran or waited")


def test_many_callers_of_one_lock_are_one_finding(daemon, build, spawn):
    with Window() as window:
        process = spawn(build("incidents.c"), "convoy")
        time.sleep(SECONDS)
    process.kill()
    finding, = explain(daemon, window, "-p", process.pid)
    assert (finding["kind"], finding["function"]) == ("wait", "hold_briefly")
    assert re.match(r"incidents.* waited [\d.]+ s on locks in hold_briefly, under be_victim, "
                    "against none before", finding["summary"])
    assert "hold_briefly" in follow(daemon, finding)


def test_names_stay_text_in_the_command(daemon, build, spawn):
    name = unique_name("a")[:6] + "'$(x) *"
    processes = [start_ready(spawn, build("incidents.c", name=name), "compute", 1)
                 for _ in range(2)]
    with Window() as window:
        for process in processes:
            go_on(process)
    finding, = explain(daemon, window, "-p", ",".join(str(each.pid) for each in processes))
    assert finding["kind"] in ["cpu", "runnable"] and "compute" in finding["summary"]
    assert re.search(r"compute|\[behind|\[runnable", follow(daemon, finding))


def test_a_cpu_limit_is_the_cause(daemon, build, spawn):
    with limited("cpu", 5000) as group, Window() as window:
        process = start_ready(spawn, *within(group), build("incidents.c"), "compute", 0.2)
        go_on(process)
        process.wait()
    finding, = explain(daemon, window, "-p", process.pid)
    assert finding["kind"] == "throttled" and "[throttled]" in follow(daemon, finding)


def test_an_oom_kill_and_its_leak_are_one_finding(daemon, build, spawn):
    with limited("memory", 200 << 20) as group, Window() as window:
        process = start_ready(spawn, *within(group), build("incidents.c"), "runaway")
        go_on(process)
        assert process.wait() == -signal.SIGKILL
        time.sleep(0.5)
    finding, = explain(daemon, window, "-p", process.pid)
    assert finding["kind"] == "event" and "oom_kill" in follow(daemon, finding)
    assert re.search("killed for lack of memory.* It also grew .* leak_by_mmap", finding["summary"])


def test_without_a_range_it_finds_the_moment(daemon, build, spawn, folder):
    with service() as unit:
        wait_until(lambda: daemon.status()["uptime_seconds"] > 9, "a baseline")
        with Window() as window:
            spawn(*within(unit), "prlimit", "--core=0", build("incidents.c"), "crash",
                  cwd=folder).wait()
    time.sleep(1)
    finding, = ask(daemon, "explain", "--unit", unit.name)["findings"]
    assert finding["function"] == "follow_null"
    assert finding["from"] <= window.end and window.start <= finding["to"]
    assert re.match(r"[\d :.-]+, for \d+s: .* crashed with SIGSEGV in follow_null",
                    daemon.ctl("explain", "--last", "1h", "--unit", unit.name).stdout)


def test_a_crash_in_the_first_seconds_of_the_history_is_found(daemon, build, spawn, folder):
    process = spawn("prlimit", "--core=0", build("incidents.c"), "crash", cwd=folder)
    process.wait()
    answer = ask(daemon, "explain", "-p", process.pid)
    assert "crash" in {finding.get("event") for finding in answer["findings"]}, answer


def test_ranges_that_cannot_be_compared_are_refused(daemon):
    assert "holds nothing of" in daemon.ctl("explain", "-2h..-1h", status=1).stderr
    assert "--baseline" in daemon.ctl("explain", "-1h..now", status=1).stderr
    assert "a second or more" in daemon.ctl("explain", "-200ms..now", status=2).stderr
    assert "yesterday" in emberctl("explain", "--baseline", "yesterday", status=2).stderr

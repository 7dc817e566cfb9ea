"""--format hist, on events whose sizes are known."""
import json

from pytest import approx

from harness import emberctl


def test_the_sizes_of_allocations(daemon, build, folder):
    saved = folder / "alloc.ember"
    daemon.ctl("capture", "--type", "alloc", "-o", saved, "--", build("allocations.c"), 5)
    options = "render", saved, "--format", "hist", "--focus", "^leak$"
    answer = json.loads(emberctl(*options, "--json", "--by", "comm").stdout)
    assert (answer["unit"], answer["exact"]) == ("bytes", False)
    assert [answer[key] for key in ("count", "p50", "p99", "max")] == [5, 3000, 3000, 3000]
    assert answer["buckets"] == [{"low": 2816, "high": 3072, "mean": 3000, "count": 5}]
    assert [(group["name"], group["count"]) for group in answer["groups"]] == [("allocations", 5)]
    text = emberctl(*options).stdout.splitlines()
    assert text[1] == "count 5, p50 3000, p99 3000, max 3000 bytes"
    assert text[3].split() == ["2048", "4096", "3000", "5", "#" * 40]


def test_the_times_of_system_calls(daemon):
    answer = json.loads(daemon.ctl("capture", "--type", "syscall", "--format", "hist", "--json",
                                   "--focus", "^clock_nanosleep$", "--", "sleep", 0.3).stdout)
    assert (answer["unit"], answer["count"]) == ("microseconds", 1)
    assert 300_000 <= answer["p50"] == approx(answer["max"])


def test_a_long_wait_in_the_history_is_not_taken_for_its_parts(daemon, spawn):
    sleeper = spawn("sh", "-c", "sleep 2.2; sleep 2.2; sleep 2.2")
    sleeper.wait()
    answer = json.loads(daemon.ctl("dump", "--type", "offcpu", "--format", "hist", "--json", "-p",
                                   sleeper.pid, "--children", "--comm", "sleep").stdout)
    assert answer["max"] >= 2_000_000
    assert "add --pid" in daemon.ctl("dump", "--children", status=2).stderr


def test_what_has_no_histogram_is_refused_before_the_capture():
    assert "no histogram" in emberctl("capture", "--format", "hist", status=2).stderr
    assert "--format hist" in emberctl("capture", "--json", status=2).stderr

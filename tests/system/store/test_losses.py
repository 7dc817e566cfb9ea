"""Samples that were lost host-wide are shown beside a selection, and never as its time."""
import json
import os
import signal
import subprocess
import time

import pytest

from harness import (EMBERCTL, Daemon, Folded, Processes, cpu_seconds, emberctl, unique_name,
                     wait_until)
from reports import saved
from serving import ask

FREQUENCY = 999


@pytest.fixture(scope="module")
def stalled(root, build, tmp_path_factory):
    """A daemon that was stopped while one process spun, and a quiet one that it had sampled."""
    name = unique_name()
    with Processes() as processes, Daemon(tmp_path_factory.mktemp("stalled"), "--frequency",
                                          FREQUENCY) as daemon:
        start = time.time()
        quiet = processes.start(build("spinner.c", name=name), 1000)
        wait_until(lambda: cpu_seconds(quiet.pid) > 0.2, "the spinner to run")
        quiet.send_signal(signal.SIGSTOP)
        before = f"{start:.3f}..{time.time():.3f}"
        capture = processes.start(EMBERCTL, "--socket", daemon.socket, "capture", 600,
                                  "-F", FREQUENCY,
                                  "--comm", name, "-o", daemon.folder / "capture.json")
        wait_until(lambda: daemon.status()["captures"] == 1, "the capture to start")
        while daemon.status()["samples_lost"] < FREQUENCY:
            os.killpg(daemon.process.pid, signal.SIGSTOP)
            try:
                subprocess.run([build("spinner.c"), "4"], check=True)
            finally:
                os.killpg(daemon.process.pid, signal.SIGCONT)
            daemon.dump("--pid", quiet.pid)
        capture.send_signal(signal.SIGINT)
        assert capture.wait() == 0
        daemon.quiet, daemon.name, daemon.before = quiet, name, before
        daemon.whole = f"{start:.3f}..{time.time():.3f}"
        yield daemon


def as_json(daemon, *arguments):
    return json.loads(daemon.ctl(*arguments).stdout)


def test_a_timeline_gives_a_selection_only_its_own_time(stalled):
    own = stalled.dump(stalled.whole, "-p", stalled.quiet.pid).through("hot").total / FREQUENCY
    for selection in ("-p", stalled.quiet.pid), ("-t", stalled.quiet.pid), ("--comm", stalled.name):
        chart = as_json(stalled, "timeline", stalled.whole, *selection, "--json")
        assert chart["seconds"] == pytest.approx(own, abs=0.1)
        assert "[lost]" not in [group["name"] for group in chart["top"]]
        lost = sum(bucket.get("lost_host_wide_seconds", 0) for bucket in chart["buckets"])
        assert lost == pytest.approx(chart["lost_host_wide_seconds"], abs=1e-3) and lost > 0.9
    assert "lost host-wide" in stalled.ctl("timeline", stalled.whole, *selection).stdout


@pytest.mark.parametrize("form", ["folded", "top", "svg", "dot", "speedscope", "perf-script"])
def test_no_format_counts_them_in(stalled, form):
    result = stalled.ctl("dump", stalled.whole, "-p", stalled.quiet.pid, "--format", form)
    assert "[lost]" not in result.stdout.partition("<script>")[0] and "hot" in result.stdout
    assert "lost host-wide" in result.stderr
    assert "lost host-wide" in result.stdout or form == "folded"


@pytest.mark.parametrize("ending", ["ember", "pprof", "perf", "speedscope.json"])
def test_a_saved_selection_remembers_them(stalled, folder, ending):
    chosen = "dump", stalled.whole, "-p", stalled.quiet.pid
    direct = as_json(stalled, *chosen, "--format", "json")
    stalled.ctl(*chosen, "-o", folder / f"a.{ending}")
    again = json.loads(emberctl("render", *[folder / f"a.{ending}"] * 2, "--format", "json").stdout)
    lost = direct["quality"]["samples_lost_host_wide"]
    assert direct["total"] == direct["quality"]["samples"] and lost >= FREQUENCY
    assert again["total"] == 2 * direct["total"]
    assert again["quality"]["samples_lost_host_wide"] == 2 * lost


def test_a_diff_does_not_take_them_for_growth(stalled):
    result = as_json(stalled, "diff", stalled.before, stalled.whole, "-p", stalled.quiet.pid,
                     "--normalize", "none", "--format", "json")
    assert not result["total_change"]["significant"]
    assert not any(change["significant"] for change in result["changes"])
    assert "lost host-wide" in result["summary"][-1]


def test_a_capture_and_top_keep_them_beside(stalled):
    capture = json.loads((stalled.folder / "capture.json").read_text())
    assert capture["total"] == capture["quality"]["samples"] < 50
    result = stalled.ctl("top", "--last", "10m", "-p", stalled.quiet.pid)
    assert "[lost]" not in result.stdout and "lost host-wide" in result.stdout


def test_a_route_says_in_a_header_what_folded_text_cannot(stalled):
    answer = ask(stalled, f"/v1/profile?range={stalled.whole}&pid={stalled.quiet.pid}")
    assert b"[lost]" not in answer.body and "lost host-wide" in answer.headers["Ember-Warning"]


def test_without_a_selection_they_are_part_of_the_total(stalled):
    chart = as_json(stalled, "timeline", stalled.whole, "--limit", 100, "--json")
    assert "[lost]" in [group["name"] for group in chart["top"]]
    assert chart["lost_host_wide_seconds"] == 0


def test_selecting_from_a_file_sets_them_aside(folder):
    path = saved(folder, "in", "app;main 5\nother;main 7\n[lost] 100\n")
    result = emberctl("render", path, "--comm", "app")
    assert Folded(result.stdout).total == 5 and "100 lost host-wide" in result.stderr

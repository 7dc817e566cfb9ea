"""A selector that finds nothing lists the names that it may have meant."""
import json
import signal
import subprocess

import pytest

from harness import EMBERCTL, emberctl, unique_name, wait_until
from protobuf import protobuf
from reports import saved

PROCESSES = [
    {"comm": "postgres", "thread": "walwriter", "unit": "postgresql.service",
     "cgroup": "/system.slice/postgresql.service"},
    {"comm": "nginx", "thread": "nginx", "unit": "postgresql@15-main.service",
     "container": "4f2a9c01d7e3", "pod": "0b1c2d3e-aaaa", "cgroup": "/kubepods/pod0b1c"},
]


@pytest.fixture
def profile(folder):
    strings = ["", "samples", "count", "main",
               *{text for labels in PROCESSES for pair in labels.items() for text in pair}]
    samples = [protobuf((1, 1), (2, 5), *((3, protobuf((1, strings.index(key)),
                                                       (2, strings.index(value))))
                                          for key, value in labels.items()))
               for labels in PROCESSES]
    return saved(folder, "in", protobuf(
        (1, protobuf((1, 1), (2, 2))), *((2, sample) for sample in samples),
        (4, protobuf((1, 1), (4, protobuf((1, 1))))), (5, protobuf((1, 1), (2, 3))),
        *((6, text.encode()) for text in strings)))


@pytest.mark.parametrize("option, given, names", [
    ("--unit", "postgres", "names are postgresql.service, postgresql@15-main.service"),
    ("--unit", "postgrseql.service", "names are postgresql.service, postgresql@15-main.service"),
    ("--comm", "postgresql", "name is postgres"),
    ("--comm", "^Ngnix$", "name is nginx"),
    ("--thread", "wal_writer", "name is walwriter"),
    ("--container", "4f2a9c10", "name is 4f2a9c01d7e3"),
    ("--pod", "0b1c2d3f", "name is 0b1c2d3e-aaaa"),
    ("--cgroup", "postgresql.service", "name is /system.slice/postgresql.service"),
])
def test_each_selector_by_name_lists_the_near_names(profile, option, given, names):
    said = emberctl("render", profile, option, given).stderr
    assert f"nothing matches {option} {given}: the nearest {names}\n" in said


@pytest.mark.parametrize("selection", [["--unit", "cron"], ["--unit", "postgresql"],
                                       ["--unit", "postgresql", "--comm", "nginx"]])
def test_a_name_that_is_right_or_far_from_all_lists_none(profile, selection):
    assert "nearest" not in emberctl("render", profile, *selection).stderr


def test_the_history_and_captures_list_them(daemon, build, spawn):
    name = unique_name()
    program = build("spinner.c", name=name)
    subprocess.run([program, "0.3"], check=True)
    spawn(program, 60)
    typo = "--comm", name[:-1] + "_"
    for command in ["dump"], ["timeline"], ["top"], ["capture", "0.5", "-F", 499]:
        assert name in daemon.ctl(*command, *typo).stderr.partition("the nearest")[2], command
    assert name in json.loads(daemon.ctl("dump", *typo, "--format", "json").stdout)["notes"][0]


def test_a_capture_lists_a_name_that_has_since_left_the_cache(start_daemon, build, spawn):
    name = unique_name()
    program, maze = build("spinner.c", name=name), build("maze.c")
    daemon = start_daemon("--set", "sampling.cache_size=2M", "--frequency", 999)
    client = spawn(EMBERCTL, "--socket", daemon.socket, "capture", "10m", "--comm", name[:-1] + "_",
                   stderr=subprocess.PIPE, text=True)
    wait_until(lambda: daemon.status()["captures_started"], "the capture to be armed")
    subprocess.run([program, "0.3"], check=True)
    subprocess.run([maze, "3", "400"], check=True, capture_output=True)
    client.send_signal(signal.SIGINT)
    assert name in client.communicate(timeout=60)[1].partition("the nearest")[2]

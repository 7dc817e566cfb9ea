"""diff --fail-above, capture --exit-status, and the formats groups and tree."""
import re

import pytest

from harness import emberctl


@pytest.fixture
def gate(folder):
    def run(before, after, *options):
        for name, counts in [("before", before), ("after", after)]:
            (folder / f"{name}.folded").write_text(f"app;main;parse {counts[0]}\n"
                                                   f"app;main;draw {counts[1]}\n")
        return emberctl("diff", folder / "before.folded", folder / "after.folded", *options,
                        status=None)
    return run


@pytest.mark.parametrize("before, after, options, status, words", [
    ((5001, 5002), (6003, 5002), [], 4, "+10.0%"),
    ((5001, 5002), (5403, 5002), [], 0, "within the 5% allowed"),
    ((51, 52), (63, 52), [], 0, "may be noise"),
    ((5001, 5002), (3003, 5002), [], 0, "-20.0%"),
    ((5001, 5002), (6003, 4000), ["--focus", "parse"], 4, "what the filters keep"),
    ((5001, 5002), (6003, 5002), ["--focus", "draw"], 0, "+0.0%"),
    ((5001, 5002), (6003, 5002), ["--focus", "renamed"], 1, "no samples matched"),
])
def test_the_gate(gate, before, after, options, status, words):
    result = gate(before, after, "--fail-above", "5%", *options)
    assert result.returncode == status and words in result.stderr, result.stderr


@pytest.mark.parametrize("text", ["five", "-5%", "5%%", "nan"])
def test_a_wrong_percentage_is_refused(gate, text):
    result = gate((1, 2), (1, 2), f"--fail-above={text}")
    assert result.returncode == 2 and "like 5%" in result.stderr


def test_a_slower_command_fails_the_gate(daemon, build, folder):
    for name, seconds in [("base", 1), ("slower", 2)]:
        daemon.ctl("capture", "-o", folder / f"{name}.ember", "--", build("spinner.c"), seconds)
    emberctl("diff", folder / "base.ember", folder / "slower.ember", "--fail-above", 30, status=4)
    emberctl("diff", folder / "slower.ember", folder / "base.ember", "--fail-above", 30)


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 143)])
def test_exit_status_is_the_commands_and_the_profile_is_written(daemon, folder, script, status):
    daemon.ctl("capture", "--exit-status", "-o", folder / "out.ember", "--", "sh", "-c", script,
               status=status)
    emberctl("render", folder / "out.ember")
    assert "after --" in daemon.ctl("capture", 1, "--exit-status", status=2).stderr


def test_tree_and_groups_show_which_step_was_slow(daemon, build, folder):
    (folder / "Makefile").write_text(
        f"all: busy idle\nbusy:\n\t{build('spinner.c')} 0.6; true\nidle:\n\tsleep 1.5\n")
    path = folder / "make.ember"
    daemon.ctl("capture", "-F", 499, "-o", path, "--", "make", "-j2", "-C", folder)

    def seconds(text):
        return float(text.split()[0]) / (1000 if text.endswith("ms") else 1)
    tree = emberctl("render", path, "--format", "tree").stdout
    time = r"(0|[\d.]+ m?s)"
    rows = {name: (len(indent) // 2, *map(seconds, figures)) for *figures, indent, name in
            re.findall(rf"{time} +{time} +{time} +\d+  ( *)(\S+)$", tree, re.MULTILINE)}
    assert {name: row[0] for name, row in rows.items()} == {
        "make": 0, "sh": 1, "spinner": 2, "sleep": 1}, tree
    assert rows["make"][1] >= rows["sleep"][1] >= 1.5 and rows["sleep"][2] < 0.1
    assert rows["make"][3] >= rows["spinner"][2] > 0.4

    groups = emberctl("render", path, "--format", "groups", "--by", "comm,pid").stdout
    assert re.search(r"comm +pid\n +\d+ +\d+\.\d+%  spinner +spinner-\d+\n", groups), groups
    assert "groups --by pid" in daemon.ctl("dump", "--format", "tree", status=2).stderr

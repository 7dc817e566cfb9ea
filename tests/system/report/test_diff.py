"""emberctl diff, on files and on ranges of the history."""
import json
import random
import re
from collections import Counter

import pytest

from harness import emberctl, unique_name
from incidents import Window
from protobuf import protobuf
from reports import flamegraph_pl, perf_script, render, saved, svg_box, svg_boxes

LOAD = {"main;parse;tokenize": 0.30, "main;parse;checksum": 0.10, "main;old_cache": 0.10,
        **{f"main;handler{i}": 0.01 for i in range(20)}}
CHANGED_LOAD = {**LOAD, "main;parse;checksum": 0.30, "main;old_cache": 0}


def window(folder, name, load, seconds, frequency, seed):
    """Samples of a load, given as the CPUs that each stack keeps busy."""
    ticks = seconds * frequency
    weights = [*load.values(), 1 - sum(load.values())]
    samples = Counter(random.Random(seed).choices([*load, None], weights, k=ticks))
    del samples[None]
    last = perf_script({"main": 1}, frequency, start=1000 + (ticks - 1) / frequency)
    return saved(folder, name, perf_script(samples, frequency) + last)


def diff(*arguments, **options):
    return emberctl("diff", *arguments, **options).stdout


def significant(*arguments):
    changes = json.loads(diff(*arguments, "--format", "json"))["changes"]
    return {change["name"]: change for change in changes if change["significant"]}


@pytest.fixture
def unequal(folder):
    return (window(folder, "before", LOAD, seconds=120, frequency=49, seed=1),
            window(folder, "after", CHANGED_LOAD, seconds=30, frequency=99, seed=2))


def test_a_callee_that_triples_and_one_that_vanishes_both_show(unequal):
    signal, noise = diff(*unequal).split("Within sampling noise")
    rows = [row.split() for row in signal.splitlines() if re.match(r" +\d", row)]
    assert [row[-1] for row in rows[:2]] == ["checksum", "old_cache"]
    assert int(rows[0][3].rstrip("%")) == pytest.approx(200, abs=40)
    assert rows[1][3] == "gone"
    assert {row[-1] for row in rows[2:]} <= {"main", "parse"}
    assert "function" in noise and "same duration and rate" in signal


@pytest.mark.parametrize("seed", range(8))
def test_the_same_load_twice_shows_nothing(folder, seed):
    before = window(folder, "before", LOAD, 3 if seed % 2 else 120, 49, seed)
    after = window(folder, "after", LOAD, 30, 99, seed + 100)
    assert diff(before, after).endswith("Nothing changed by more than sampling noise explains.\n")
    assert len({box["fill"] for _, box in svg_boxes(diff(before, after, "--format", "svg"))}) == 1


def test_the_svg_is_red_and_blue_by_inclusive_change_and_shows_what_vanished(unequal):
    text = diff(*unequal, "--format", "svg")

    def redness(name):
        red, _, blue = bytes.fromhex(svg_box(text, name)[1]["fill"][1:])
        return red - blue

    assert redness("checksum") > redness("parse") > 20 > abs(redness("tokenize"))
    title, box = svg_box(text, "old_cache")
    assert redness("old_cache") < -100 and "vanished" in title and float(box["width"]) > 50


def test_folded_has_the_two_columns_that_flamegraph_pl_reads(folder):
    before = saved(folder, "before", "a;b 10\na;gone 30\na;worker 7 10\n")
    after = saved(folder, "after", "a;b 80\na;new 20\n")
    text = diff(before, after, "--format", "folded")
    assert text == "a;b 20 80\na;gone 60 0\na;new 0 20\na;worker_7 20 0\n"
    assert "b (80 samples, 80.00%; +60.00%)" in flamegraph_pl(text)
    assert "a;b 10 80\n" in diff(before, after, "--format", "folded", "--normalize", "none")
    assert "two numbers" in emberctl("render", "-", input=text, status=1).stderr


def test_twice_the_work_shows_by_duration_but_not_by_total(folder):
    half = {stack: share / 2 for stack, share in LOAD.items()}
    files = window(folder, "before", half, 60, 99, 1), window(folder, "after", LOAD, 30, 99, 2)
    main = significant(*files)["main"]
    assert main["cum_after"] / main["cum_before"] == pytest.approx(2, rel=0.1)
    assert significant(*files, "--normalize", "total") == {}


def as_json(*arguments):
    return json.loads(diff(*arguments, "--format", "json"))


@pytest.mark.parametrize("ending", ["ember", "pprof", "perf", "speedscope.json"])
def test_runs_of_a_command_are_compared_per_run(daemon, build, folder, ending):
    fast, slow = folder / f"fast.{ending}", folder / f"slow.{ending}"
    for path, seconds in (fast, 0.4), (slow, 0.8):
        daemon.ctl("capture", "-F", 499, "-o", path, "--", build("spinner.c"), seconds)
    result = as_json(fast, slow)
    assert (result["normalize"], result["scale"], result["runs"]) == ("run", 1, 1)
    assert result["total_change"]["significant"] and "hot" in significant(fast, slow)
    assert result["total_change"]["relative"] == pytest.approx(1, abs=0.5)
    assert "compared per run" in diff(fast, slow)

    emberctl("render", fast, fast, "-o", folder / "twice.ember")
    twice = as_json(folder / "twice.ember", fast)
    assert (twice["scale"], twice["before"]["runs"]) == (0.5, 2)
    assert twice["total_change"]["relative"] == 0


def test_a_run_against_a_file_that_does_not_count_runs_says_how_to_compare(daemon, build, folder):
    run = folder / "run.ember"
    daemon.ctl("capture", "-o", run, "--", build("spinner.c"), 0.2)
    assert "--normalize run" in diff(window(folder, "timed", LOAD, 30, 99, 1), run)
    assert "--normalize run" not in diff(run, run)


def test_a_command_that_is_cut_short_or_only_times_the_capture_is_no_run(daemon, build):
    for arguments in ["0.1"], ["--comm", unique_name()]:
        result = daemon.ctl("capture", *arguments, "--format", "json",
                            "--", build("spinner.c"), 0.3)
        assert json.loads(result.stdout)["runs"] is None


def test_the_change_in_the_total_is_stated_however_the_sides_are_scaled(folder):
    files = saved(folder, "a", "x 449\ny 449\n"), saved(folder, "b", "x 670\ny 669\n")
    sentence = "The total went from 898 samples to 1,339 samples: +49.1%, which is more than"
    text = diff(*files)
    assert sentence in text and "Nothing changed" not in text and "--normalize run" in text
    assert sentence in diff(*files, "--format", "svg")
    assert sentence in emberctl("diff", *files, "--format", "folded").stderr
    assert as_json(*files)["total_change"]["relative"] == pytest.approx(441 / 898, abs=1e-6)
    assert set(significant(*files, "--normalize", "run")) == {"x", "y"}

    longer = window(folder, "short", LOAD, 30, 99, 1), window(folder, "long", LOAD, 60, 99, 2)
    assert re.search(r": \+\d{2,3}\.\d%, or [-+]\d\.\d% per second, which is within", diff(*longer))


@pytest.mark.parametrize("samples", [30, 1000, 100000])
def test_the_smallest_change_that_is_stated_shows_and_a_smaller_one_does_not(folder, samples):
    def compared(old, new):
        return as_json(saved(folder, "a", f"main;old {samples}\nmain;new 0.000001\n"),
                       saved(folder, "b", f"main;old {samples + old}\nmain;new {new}\n"),
                       "--normalize", "none")

    smallest = compared(0, 1)["smallest_change"]
    assert smallest["total_relative"] == pytest.approx(smallest["total"] / samples, rel=1e-3)
    for factor, shows in (1.02, True), (0.98, False):
        assert compared(smallest["total"] * factor, 0)["total_change"]["significant"] == shows
    for extra, shows in (1, True), (-1, False):
        changes = compared(0, round(smallest["function"]) + extra)["changes"]
        assert any(change["significant"] for change in changes) == shows
    assert "The smallest change that these samples could show is" in compared(0, 1)["summary"][1]


def summed(folder, name, load, worth, seed):
    """Folded text of 3,000 samples, each of which stands for about `worth` units."""
    chance = random.Random(seed)
    sums = Counter()
    for stack in chance.choices(list(load), load.values(), k=3000):
        sums[stack] += round(worth * chance.uniform(0.8, 1.2))
    return saved(folder, name, "".join(f"{stack} {value}\n" for stack, value in sums.items()))


@pytest.mark.parametrize("worth", [101, 10101, 524288])
def test_microseconds_and_bytes_are_not_taken_for_samples(folder, worth):
    before = summed(folder, "before", LOAD, worth, 0)
    for seed in range(1, 9):
        assert significant(before, summed(folder, "after", LOAD, worth, seed)) == {}
    changed = summed(folder, "after", CHANGED_LOAD, worth, 9)
    assert {"checksum", "old_cache"} <= set(significant(before, changed))
    assert "scatter like sums" in emberctl("diff", before, changed).stderr


def test_folded_microseconds_take_the_noise_of_the_other_side(daemon, spawn, build, folder):
    only = "--type", "wall", "-p", spawn(build("spinner.c"), 60).pid, "-F", 99
    daemon.ctl("capture", 0.5, *only, "-o", folder / "wall.ember")
    emberctl("render", folder / "wall.ember", "-o", folder / "wall.folded")
    alike = as_json(folder / "wall.ember", folder / "wall.ember")["smallest_change"]
    mixed = as_json(folder / "wall.folded", folder / "wall.ember")["smallest_change"]
    assert mixed["total"] >= 0.9 * alike["total"]


def test_summed_periods_are_not_taken_for_millions_of_samples(folder):
    before = saved(folder, "before", f"a {50 * 10101010}\nb {47 * 10101010}\n")
    after = saved(folder, "after", f"a {45 * 10101010}\nb {52 * 10101010}\n")
    assert significant(before, after) == {}
    assert "multiple of 10,101,010" in emberctl("diff", before, after).stderr
    assert set(significant(before, after, "--value", "samples")) == {"a", "b"}


def test_round_counts_are_not_taken_for_summed_periods(folder):
    before = saved(folder, "before", "a 5000\nb 3000\ngone 2000\n")
    assert "gone" in significant(before, saved(folder, "after", "a 15000\nb 3000\n"))


def test_a_profile_does_not_differ_from_its_own_folded_text(folder):
    script = window(folder, "script", LOAD, 30, 99, 1)
    folded = saved(folder, "folded", render(script))
    for sides in (script, folded), (folded, script):
        assert "Nothing changed" in diff(*sides)
        assert significant(*sides) == {}


def heap_profile(folder, samples):
    """As Go writes it: each sample is scaled up to 512 KB of objects, here of 16 bytes."""
    strings = [b"", b"inuse_objects", b"count", b"inuse_space", b"bytes", b"grow"]
    space = protobuf((1, 3), (2, 4))
    return saved(folder, f"heap{samples}", protobuf(
        (1, protobuf((1, 1), (2, 2))), (1, space), (11, space), (12, 1 << 19),
        (2, protobuf((1, 1), (2, samples << 15), (2, samples << 19))),
        (4, protobuf((1, 1), (4, protobuf((1, 1))))), (5, protobuf((1, 1), (2, 5))),
        *((6, text) for text in strings)))


def test_the_noise_of_a_heap_profile_is_that_of_its_samples_not_its_objects(folder):
    before = heap_profile(folder, 20)
    assert significant(before, heap_profile(folder, 24)) == {}
    assert set(significant(before, heap_profile(folder, 80))) == {"grow"}


def test_unnamed_frames_merge_only_where_their_offsets_moved(folder):
    before = saved(folder, "before", "a;libz.so.1.2+0x10;libz.so.1.2+0x50 500\n"
                                     "a;libc.so+0x10 400\na;libc.so+0x20 100\n")
    after = saved(folder, "after", "a;libz.so.1.3+0x18 500\n"
                                   "a;libc.so+0x10 100\na;libc.so+0x20 400\n")
    assert diff(before, after, "--format", "folded") == (
        "a;[libz.so] 500 500\na;libc.so+0x10 400 100\na;libc.so+0x20 100 400\n")


def test_unnamed_frames_of_two_real_builds_merge(daemon, build, folder):
    builds = [build("call_tree.c", "-s"), build("call_tree.c", "-s", "-falign-functions=512")]
    for index, program in enumerate(builds):
        daemon.ctl("capture", "-o", folder / f"{index}.ember", "--", program, 0.3)
    across = diff(folder / "0.ember", folder / "1.ember", "--format", "folded")
    assert "[call_tree]" in across and "call_tree+0x" not in across
    assert "call_tree+0x" in diff(folder / "0.ember", folder / "0.ember", "--format", "folded")


@pytest.mark.parametrize("arguments, complaint", [
    (["--normalize", "duration"], "how long it ran"),
    (["-o", "out.pprof"], "folded, svg, json, top"),
    (["--peek", "a"], "--focus"),
])
def test_wrong_usage_names_the_remedy(folder, arguments, complaint):
    path = saved(folder, "in", "a 1\n")
    assert complaint in emberctl("diff", path, path, *arguments, status=2, cwd=folder).stderr


def test_two_ranges_of_the_history_and_a_range_against_a_file(daemon, build, spawn, folder):
    name = unique_name()
    ranges = []
    for function in "first_way", "second_way":
        program = build("spinner.c", f"-DHOT={function}", name=name)
        with Window() as window:
            spawn(program, 1).wait()
        ranges.append(window)
    options = ["--socket", daemon.socket, "--comm", name]
    changes = significant(*ranges, *options)
    assert changes["first_way"]["cum_after"] == changes["second_way"]["cum_before"] == 0
    daemon.ctl("dump", ranges[0], "--comm", name, "-o", folder / "before.folded")
    assert set(significant(folder / "before.folded", ranges[1], *options)) == {
        "first_way", "second_way"}
    result = emberctl("diff", "-9h..-8h", ranges[1], *options, status=1)
    assert "holds nothing" in result.stderr
    emberctl("diff", *ranges, *options, "-o", folder / "diff-{host}.svg")
    written, = folder.glob("diff-*.svg")
    assert "{" not in written.name and "second_way" in written.read_text()

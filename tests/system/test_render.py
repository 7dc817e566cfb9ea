"""emberctl render on saved files: no daemon and no privileges."""
import gzip
import json
import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import EMBERCTL, Folded, emberctl, words
from reports import (flamegraph_pl, perf_script, render, saved, svg_box, svg_boxes, tool,
                     top_rows)

CLEAN = "app;main;load 30\napp;main;parse;checksum 50\napp;main;parse;my function 20\n"
SAMPLES = {"main;load": 30, "main;parse;checksum": 50, "main;parse": 20}


@pytest.mark.parametrize("content", [
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    "\ufeff" + CLEAN,
    "# made by hand 12\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    CLEAN.rstrip(),
    CLEAN.replace("0\n", "0.0 \n").replace(" 3", "\t3"),
    CLEAN.replace("30", "29.5") + "app;main;load 0.5\napp;idle 0\n",
    CLEAN.replace("30", "300e-1").replace("50", "5E+1"),
    "".join(reversed(CLEAN.splitlines(keepends=True))),
    gzip.compress(CLEAN.encode()),
    gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
], ids="crlf cr bom comments no-newline blanks fractions exponents order gzip gzips".split())
def test_untidy_folded_text_reads_like_clean(folder, content):
    result = emberctl("render", saved(folder, "in", content), "-q")
    assert (result.stdout, result.stderr) == (CLEAN, "")


def test_a_line_that_cannot_be_read_is_reported_with_its_number(folder):
    path = saved(folder, "in.folded", "a;b 1\nno count\n\na;b -3\na;b 1,200\na;b nan\na;c 2\n")
    result = emberctl("render", path, "-q")
    assert result.stdout == "a;b 1\na;c 2\n"
    assert re.findall(r"in\.folded:(\d+):", result.stderr) == ["2", "4", "5", "6"]
    assert "4 lines of in.folded could not be read" in render(path, "--format", "svg")


@pytest.mark.parametrize("content, complaint", [
    ("just some words\n", "no line of"),
    (gzip.compress(os.urandom(5000).hex().encode())[:-900], "cut short"),
    (b"PERFILE2" + bytes(100), "perf script"),
    (CLEAN.encode("utf-16"), "UTF-8"),
    (b"\x7fELF\x02\x01\x01" + bytes(100), "not a profile"),
    (b"EMBR\x01junk", "damaged"),
    ("a" * 9_000_000, "over 8 MB"),
    ('{\n "total": 1\n}\n', "is JSON"),
    ("Attaching 1 probe...\n\n@[\n    work+12\n    main+3\n]: 5\n", "stackcollapse-bpftrace"),
], ids=["prose", "cut-gzip", "perf-data", "utf-16", "elf", "cut-ember", "long-line", "json",
        "bpftrace"])
def test_what_is_not_a_profile_is_refused_and_the_old_output_kept(folder, content, complaint):
    output = saved(folder, "out.svg", "old")
    result = emberctl("render", saved(folder, "in", content), "-o", output, status=1)
    assert complaint in result.stderr.splitlines()[-1]
    assert output.read_text() == "old"


@pytest.mark.parametrize("arguments, complaint", [
    (["-o", "out.png"], "--format"),
    (["--format", "png"], "speedscope"),
    (["--by", "colour"], "container"),
    (["--value", "bytes"], "counts samples"),
    (["-U", "-K"], "one of them"),
    (["--peek", "a", "--format", "svg"], "--focus"),
    (["--focus", "("], "regular expression"),
    (["--focus", r"worker\d+"], "[0-9]"),
    (["--format", "perf-script"], "time of each sample"),
])
def test_wrong_usage_names_the_remedy(folder, arguments, complaint):
    result = emberctl("render", saved(folder, "in", CLEAN), *arguments, status=2, cwd=folder)
    assert complaint in result.stderr and result.stderr.count("\n") == 1


def test_it_needs_no_privileges_and_reads_stdin(root, folder):
    program = shutil.copy(EMBERCTL, folder)
    result = subprocess.run([program, "render", "-"], input=CLEAN, text=True, check=True,
                            capture_output=True, user=65534, group=65534)
    assert result.stdout == CLEAN


def test_bcc_and_async_profiler_say_which_frames_are_of_what_kind(folder):
    text = ("dd;[unknown];read;-;vfs_read 4\ndd;[Missed User Stack];-;vfs_read 1\n"
            "java/lang/Thread.run_[0];App.work_[j];App.tiny_[i];write;sys_write_[k] 7\n")
    path = saved(folder, "in", text)
    kinds = {frame["name"]: frame["kind"]
             for frame in json.loads(render(path, "--format", "json"))["frames"]}
    assert kinds == {"dd": "native", "[unknown]": "unnamed", "read": "native", "-": "marker",
                     "vfs_read": "kernel", "[Missed User Stack]": "marker", "write": "native",
                     "java/lang/Thread.run": "interpreted", "App.work": "jit",
                     "App.tiny": "inlined", "sys_write": "kernel"}
    assert render(path, "--kernel-only", "--annotate") == "sys_write_[k] 7\nvfs_read_[k] 5\n"
    assert "dd;[unknown];read 4\n" in render(path, "--user-only")


@pytest.mark.parametrize("vague, exact, option, remedy", [
    (CLEAN, CLEAN.replace("load", "load_[k]"), "--user-only", "--annotate"),
    (perf_script(SAMPLES).replace("10/11", "10"), perf_script(SAMPLES), "--pid=10", "-F +pid"),
    (perf_script(SAMPLES).replace("10/11", "10"), perf_script(SAMPLES), "--by=pid", "-F +pid"),
], ids=["kernel", "pid", "by-pid"])
def test_an_option_that_the_text_cannot_answer_gets_a_warning(vague, exact, option, remedy):
    assert remedy in emberctl("render", "-", "-q", option, input=vague).stderr
    assert emberctl("render", "-", "-q", input=vague).stderr == ""
    assert emberctl("render", "-", "-q", option, input=exact).stderr == ""


def test_files_of_every_format_merge(folder):
    script = saved(folder, "perf.txt", perf_script(SAMPLES))
    for name in "a.ember", "a.pprof", "a.folded":
        render(script, "-o", folder / name)
    merged = Folded(render(folder / "a.folded", script, folder / "a.ember", folder / "a.pprof"))
    assert merged.stacks == {("app", *stack.split(";")): 4 * n for stack, n in SAMPLES.items()}
    table = render(folder / "a.folded", folder / "a.ember", "--format", "top")
    assert top_rows(table) == top_rows(render(script, script, "--format", "top"))


def test_profiles_of_different_types_do_not_merge(folder):
    cpu = saved(folder, "cpu", perf_script(SAMPLES))
    faults = saved(folder, "faults", perf_script(SAMPLES).replace("cpu-clock", "page-faults"))
    assert "does not merge" in emberctl("render", cpu, faults, status=1).stderr


def test_samples_at_different_rates_are_scaled_to_the_highest(folder):
    slow = saved(folder, "slow", perf_script({f"slow{i}": 1 for i in range(49)}, frequency=49))
    fast = saved(folder, "fast", perf_script({"fast": 120}, frequency=120))
    text = render(slow, fast)
    assert "." not in text
    assert (Folded(text).total, Folded(text).share("fast")) == (240, 0.5)
    assert Folded(render(slow, fast, "--value", "count")).total == 169
    assert Folded(render(slow, fast, "--value", "time")).total == 2_000_000
    assert "at 120 Hz" in render(slow, fast, "--format", "top")


@pytest.mark.parametrize("keys, roots", [
    ("none", ""), ("pid", "app-10;"), ("tid,cpu", "app-11;cpu1;"), ("unit,comm", "[no unit];app;")])
def test_by_chooses_the_root_frames(folder, keys, roots):
    assert render(saved(folder, "in", perf_script({"f": 2})), "--by", keys) == f"{roots}f 2\n"


def test_selecting_needs_a_file_that_has_the_label(folder):
    path = saved(folder, "in", CLEAN + "other;main 5\n[lost] 1\n")
    assert render(path, "--comm", "^app$") == "[lost] 1\n" + CLEAN
    assert render(path, "--by", "comm") == render(path)
    render(path, "--by", "comm", "-o", folder / "out.pprof")
    assert render(folder / "out.pprof") == render(path)
    assert "which pid" in emberctl("render", path, "--pid", 1, status=1).stderr
    both = saved(folder, "both", perf_script({"f": 2}) + perf_script({"g": 3}, comm="other"))
    assert render(both, "--comm", "oth", "--pid", 10) == "other;g 3\n"


def test_nothing_left_is_said_and_still_valid(folder):
    path = saved(folder, "in", CLEAN)
    result = emberctl("render", path, "--focus", "absent", "--format", "svg")
    assert "no samples matched" in result.stderr and svg_boxes(result.stdout) == []
    assert json.loads(render(saved(folder, "empty", ""), "--format", "json"))["stacks"] == []
    emberctl("render", path, "--focus", "absent", "--fail-empty", status=1)


def test_limit_keeps_the_heaviest_stacks_and_the_total(folder):
    path = saved(folder, "in", CLEAN)
    assert render(path, "--limit", 1) == "[other] 50\napp;main;parse;checksum 50\n"
    table = render(path, "--format", "top", "--sort", "cum", "--limit", 3)
    assert list(top_rows(table)) == ["app", "main", "parse"] and "3 of 6" in table


def test_a_stack_past_the_limit_is_marked_where_it_is_cut(folder):
    frames = ["app", *(f"f{i}" for i in range(5000))]
    [stack] = Folded(render(saved(folder, "in", ";".join(frames) + " 1\n"))).stacks
    assert stack == ("app", "[truncated]", *frames[-1024:])


def test_json_and_speedscope_hold_the_same_stacks_as_folded(folder):
    path = saved(folder, "in", perf_script(SAMPLES, start=1_700_000_000))
    expected = Folded(render(path)).stacks

    def stacks(frames, paths, values):
        return {tuple(frames[i]["name"] for i in p): v for p, v in zip(paths, values, strict=True)}

    ours = json.loads(render(path, "--format", "json"))
    assert stacks(ours["frames"], ours["stacks"], ours["values"]) == expected
    assert {"name": "load", "kind": "native", "module": "/bin/app"} in ours["frames"]
    assert (ours["type"], ours["unit"], ours["total"], ours["frequency"]) == (
        "cpu", "samples", 100, 100)
    assert [ours["range"]] == ours["coverage"] == [{"start": 1_700_000_000, "end": 1_700_000_001}]
    render(path, "-o", folder / "out.speedscope.json")
    theirs = json.loads((folder / "out.speedscope.json").read_text())
    [profile] = theirs["profiles"]
    assert stacks(theirs["shared"]["frames"], profile["samples"], profile["weights"]) == expected
    assert (profile["type"], profile["unit"], profile["endValue"]) == ("sampled", "none", 100)


def test_the_svg_has_the_boxes_that_flamegraph_pl_draws(folder):
    path = saved(folder, "in", CLEAN)
    theirs = re.findall(r"<title>(.*?) \((\d+) samples, ([\d.]+)%", flamegraph_pl(CLEAN))
    ours = [title for title, _ in svg_boxes(render(path, "--format", "svg"))]
    assert sorted(ours) == sorted(f"{name} ({count} samples, {float(share):.2f}%)"
                                  for name, count, share in theirs)


def test_svg_options_change_the_shape(folder):
    path = saved(folder, "in", CLEAN)

    def rises(*options):
        text = render(path, "--format", "svg", *options)
        return float(svg_box(text, "checksum")[1]["y"]) < float(svg_box(text, "all")[1]["y"])

    assert rises() and not rises("--inverted")
    text = render(path, "--format", "svg", "--reverse", "--width", 632, "--title", "a <b> & c")
    titles = [title for title, _ in svg_boxes(text)]
    assert titles[1:3] == ["checksum (50 samples, 50.00%)", "parse (50 samples, 50.00%)"]
    assert float(svg_box(text, "checksum")[1]["width"]) == pytest.approx(300, abs=1)
    assert "a &lt;b&gt; &amp; c" in text


def test_colours_depend_on_kind_and_name_alone_and_waiting_has_its_own(folder):
    def colour(content, name):
        return svg_box(render(saved(folder, "in", content), "--format", "svg"), name)[1]["fill"]

    assert colour(CLEAN, "load") == colour("other;stack;load 1\n", "load")
    assert colour(CLEAN, "load") != colour("load_[k] 1\n", "load")
    waiting = perf_script(SAMPLES).replace("cpu-clock", "offcpu")
    red, _, blue = bytes.fromhex(colour(waiting, "load")[1:])
    assert blue > red
    assert "load (300.0 ms, 30.00%)" in render(folder / "in", "--format", "svg")
    assert "app;main;load 300000\n" in render(folder / "in")


HOSTILE = [b"a<b>&amp;\"c'", b"]]></script><script>alert(1)</script>", b"\x1b[31mred\x07",
           b"cut \xe2\x82", b"back\\slash\\", b"worker 7", b"pi 3.14", "函数".encode()]
SHOWN = ["a<b>&amp;\"c'", "]]></script><script>alert(1)</script>", "?[31mred?", "cut ??",
         "back\\slash\\", "worker 7", "pi 3.14", "函数", "x;y"]


@pytest.fixture
def hostile(folder):
    """A process named "worker 7", with one sample in each awkward name and one in no frame."""
    header = b"worker 7 10/11 [001] 5.000000: 1000 cpu-clock:\n"
    return saved(folder, "hostile", b"".join(
        header + b"\t10 " + name + b" (/bin/x)\n\n" for name in [*HOSTILE, b"x;y"]) + header)


def test_awkward_names_give_one_valid_folded_line_for_each_stack(hostile):
    text = render(hostile)
    assert text.splitlines() == sorted(text.splitlines(), key=str.encode)
    assert len(Folded(text).stacks) == Folded(text).total == 10
    assert {"worker_7 1", "worker 7;worker_7 1", "worker 7;x:y 1"} <= set(text.splitlines())
    assert "all (10 samples" in flamegraph_pl(text)


def test_awkward_names_stay_text_in_every_format(hostile, folder):
    titles = [title for title, _ in svg_boxes(render(hostile, "--format", "svg"))]
    assert {f"{name} (1 samples, 10.00%)" for name in SHOWN} <= set(titles)
    frames = json.loads(render(hostile, "--format", "json"))["frames"]
    assert {frame["name"] for frame in frames} == set(SHOWN)
    frames = json.loads(render(hostile, "--format", "speedscope"))["shared"]["frames"]
    assert {frame["name"] for frame in frames} == set(SHOWN)
    assert set(top_rows(render(hostile, "--format", "top"))) == {*SHOWN, "[no stack]"}

    drawn = json.loads(tool("dot", "-Tjson", input=render(hostile, "--format", "dot")))
    labels = {next(step["text"] for step in node["_ldraw_"] if step["op"] == "T")
              for node in drawn["objects"]}
    assert labels == {*SHOWN, "[no stack]"}

    render(hostile, "-o", folder / "out.pprof")
    assert set(top_rows(tool("go", "tool", "pprof", "-top", folder / "out.pprof"))) == set(SHOWN)
    script = render(hostile, "--format", "perf-script")
    assert script.count("worker_7 10/11 ") == 10
    assert set(top_rows(render("-", "--format", "top", input=script))) == {*SHOWN, "[no stack]"}


def test_untidy_perf_script_text_reads_like_clean(folder):
    clean = perf_script(SAMPLES)
    for text in (clean.replace("\n", "\r\n"), "# ========\n# cmdline : perf 1 2.0: x\n" + clean,
                 clean.replace("\n\n", "\n"), clean.replace("\t", "    "), clean.rstrip(),
                 clean.replace("[001]", "[001] K     "),
                 clean.replace("[001]", "[001] U 2026-12-25 14:05:00.123456"),
                 clean.replace("\n", "\n\n"), clean.replace(" (/bin/app)", "+0x1f (/a (deleted))")):
        result = emberctl("render", saved(folder, "in", text), "-q")
        assert (result.stdout, result.stderr) == (render("-", input=clean), "")
    result = emberctl("render", saved(folder, "in", clean.replace("\t4010", "\t!!", 1)))
    assert "in:2: left out" in result.stderr


def perf(*arguments):
    return subprocess.run(words(["perf", *arguments]), check=True, capture_output=True,
                          text=True).stdout


def perf_counts(data):
    """The samples of each event in each named function, by `perf report`."""
    counts = {}
    for line in perf("report", "-i", data, "--stdio", "-n", "--no-children", "-g", "none",
                     "--sort", "sym").splitlines():
        if event := re.match(r"# Samples: .* of event '([\w-]+)", line):
            functions = counts[event[1]] = Counter()
        elif row := re.match(r" *[\d.]+% +(\d+) +\[.\] (\S+)", line):
            functions["unnamed" if row[2].startswith("0x") else row[2]] += int(row[1])
    return counts


@pytest.mark.parametrize("recording, printings", [
    (["-g"], [[], ["--header", "--ns"], ["-F", "+pid,+cpu,-period"], ["--show-mmap-events"],
              ["--show-task-events"], ["-F", "comm,tid,event,ip,sym,dso"]]),
    (["--call-graph", "dwarf,2048"], [["--no-inline"]]),
    ([], [[]]),
], ids=["frame-pointers", "dwarf", "no-stacks"])
def test_real_perf_script_output_gives_the_counts_of_perf_report(root, build, folder, recording,
                                                                 printings):
    program = build("call_tree.c", "-fno-omit-frame-pointer")
    data = folder / "perf.data"
    perf("record", "-N", "-e", "cpu-clock,page-faults", "--sample-cpu", "-F", 999, *recording,
         "-o", data, program, 0.4)
    expected = perf_counts(data)
    assert expected["cpu-clock"]["checksum"] > 100
    for printing in printings:
        script = saved(folder, "script", perf("script", "-i", data, *printing))
        for event, counts in expected.items():
            result = emberctl("render", script, "--sample-index", event, "--value", "samples",
                              "--by", "none", "-q")
            ours = Counter()
            for stack, count in Folded(result.stdout).stacks.items():
                ours["unnamed" if stack[-1].startswith("[") else stack[-1]] += count
            # Where its unwinder fails at once, as in the loader, perf prints no frame at all.
            frameless = len(re.findall(rf" {event}\S*: *\n\n", script.read_text()))
            ours["unnamed"] -= frameless
            assert (ours - counts, (counts - ours).total(), result.stderr) == ({}, frameless, "")
    assert "--sample-index" in emberctl("render", script).stderr
    if recording:
        stacks = Folded(render(script, "--sample-index", "cpu-clock", "--annotate"))
        assert stacks.share("main", "parse", "descend", "descend") > 0.1
        assert stacks.where(lambda stack: stack[-1].endswith("_[k]")).total > 0


def test_a_bpf_program_is_one_function_though_perf_names_its_module_alike():
    text = "".join(f"tool 7 1.0: cpu-clock:\n\tffffffffc0001{offset} bpf_prog_a+0x{offset} "
                   "(bpf_prog_a)\n\n" for offset in [100, 200])
    assert render("-", input=text) == "tool;bpf_prog_a 2\n"

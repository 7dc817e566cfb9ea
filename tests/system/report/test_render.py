"""emberctl render on saved files: no daemon and no privileges."""
import gzip
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import EMBERCTL, Folded, emberctl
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
    path = saved(folder, "in.folded",
                 "a;b 1\nno count\n\na;b -3\na;b 1,200\na;b nan\n" + "a;c 2\n" * 4)
    result = emberctl("render", path, "-q")
    assert result.stdout == "a;b 1\na;c 8\n"
    assert re.findall(r"in\.folded:(\d+):", result.stderr) == ["2", "4", "5", "6"]
    assert "4 lines of in.folded could not be read" in render(path, "--format", "svg")


def test_a_title_or_total_is_no_stack_but_a_thread_without_frames_is():
    result = emberctl("render", "-", input=f"Profile of host 12\n{CLEAN}Total samples: 100\n")
    assert result.stdout == CLEAN and re.findall(r"stdin:(\d+):", result.stderr) == ["1", "5"]
    threads = "Web Content 2\nWeb Content;main 3\n"
    assert render("-", input=threads) == threads
    assert render("-", input="#1 job;main 3\n") == "_1 job;main 3\n"


def test_stacks_of_one_frame_are_read_if_they_look_like_functions_or_the_file_says_so(folder):
    functions = "A::operator new 1\n[over budget] 2\nf (a.py) 3\nmain 4\n"
    assert render("-", input=functions) == functions
    assert render(saved(folder, "a.folded", "my app 1\nmy app 2\n")) == "my app 3\n"


@pytest.mark.parametrize("theirs, ours", [
    ("_ZN6shapes4GridIdE4fillEdPKc", "shapes::Grid<double>::fill"),
    ("shapes::Grid<double>::fill(double, char const*) const", "shapes::Grid<double>::fill"),
    ("Grid::operator()(int) const &", "Grid::operator()"),
    ("std::pair<int, int> twice<int>(int)", "twice<int>"),
    ("bool operator< <Grid>(Grid, Grid)", "operator< <Grid>"),
    ("outer(int)::{lambda(int)#1}::operator()(int) const",
     "outer(int)::{lambda(int)#1}::operator()"),
    ("parse(char*) [clone .cold]", "parse"),
    ("java.lang.String[] com.part.Shop.buy(int, java.util.List)", "com.part.Shop.buy"),
    ("_Znwm@plt", "operator new@plt"),
    ("memcpy@@GLIBC_2.14", "memcpy"),
    ("parse.isra.0", "parse"),
    ("_ZN4crab5churn17h0123456789abcdefE", "crab::churn"),
    ("_RNvCs1234_4crab5churn", "crab::churn"),
    ("_$LT$crab..Table$u20$as$u20$crab..Fill$GT$::fill::h0123456789abcdef",
     "<crab::Table as crab::Fill>::fill"),
    *((name, name) for name in [
        "Grid::operator()", "(anonymous namespace)::f", "net/http.(*conn).serve", "main.cold",
        "main.part.func1", "com.part.Shop.buy", "total (cart.js:12)", "(garbage collector)",
        "getty@tty1.service", "block in <main>"]),
])
def test_names_from_other_tools_are_spelt_as_ours(theirs, ours):
    assert render("-", input=f"app;{theirs} 1\n") == f"app;{ours} 1\n"
    assert render("-", input=perf_script({theirs: 1})) == f"app;{ours} 1\n"


def test_a_process_may_be_named_like_a_magic_number():
    text = perf_script({"work": 1}).replace("app", "PERFILE2", 1)
    assert render("-", input=text) == "PERFILE2;work 1\n"


@pytest.mark.parametrize("content, complaint", [
    ("just some words\n", "no line of"),
    (gzip.compress(os.urandom(5000).hex().encode())[:-900], "cut short"),
    (b"PERFILE2" + bytes(100), "perf script"),
    (CLEAN.encode("utf-16"), "UTF-8"),
    (b"\x7fELF\x02\x01\x01" + bytes(100), "not a profile"),
    (b"EMBR\x01junk", "damaged"),
    ("a" * 9_000_000, "over 8 MB"),
    ('{\n "total": 1\n}\n', "is JSON"),
    ('{"nodes": [', "cut short"),
    ("nr_free_pages 2012\nnr_mlock 0\nnr_dirty 41\n", "has no stack"),
    ("       app 812\n       app 812\n       app 813\n", "has no stack"),
    ("10:00:01 request took 12\n10:00:02 request took 40\n", "has no stack"),
    ("1 200\n2 300\n", "has no stack"),
    ("MemTotal:       16384000 kB\nMemFree:          812000 kB\n", "no line of"),
    ("login failed; port 22\nlogin failed; port 2222\n", "has no stack"),
    ("start;version 2\n" + "".join(f"step {i} took 5\n" for i in range(9)), "9 of the 10 lines"),
    (CLEAN * 10 + "and some words\n" * 6, "6 of the 36 lines of"),
    ("a;b 1 2\na;c 3 4\n", "two numbers"),
], ids="prose cut-gzip perf-data utf-16 elf cut-ember long-line json cut-json counters ids log "
       "numbers table sentences log-with-semicolon much-prose diff".split())
def test_what_is_not_a_profile_is_refused_and_the_old_output_kept(folder, content, complaint):
    output = saved(folder, "out.svg", "old")
    result = emberctl("render", saved(folder, "in", content), "-o", output, status=1)
    assert complaint in result.stderr and result.stderr.count("\n") == 1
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
    assert render(path, "--comm", "^app$") == CLEAN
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

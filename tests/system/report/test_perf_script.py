"""Reading the text of perf script, mostly that of real recordings."""
import itertools
import json
import re
import subprocess
from collections import Counter

import pytest

from conftest import folder_in
from harness import WORKLOADS, Folded, emberctl, words
from reports import perf_script, render, saved

SAMPLES = {"main;load": 30, "main;parse;checksum": 50, "main;parse": 20}


def test_untidy_perf_script_text_reads_like_clean(folder):
    clean = perf_script(SAMPLES)
    for text in (clean.replace("\n", "\r\n"), "# ========\n# cmdline : perf 1 2.0: x\n" + clean,
                 clean.replace("\n\n", "\n"), clean.replace("\t", "    "), clean.rstrip(),
                 clean.replace("[001]", "[001] K     "), clean.replace("\t", ""),
                 clean.replace("\t", "").replace("\n\n", "\n"),
                 clean.replace("[001]", "[001] U 2026-12-25 14:05:00.123456"),
                 clean.replace("\n", "\n\n"), clean.replace(" (/bin/app)", "+0x1f (/a (deleted))")):
        result = emberctl("render", saved(folder, "in", text), "-q")
        assert (result.stdout, result.stderr) == (render("-", input=clean), "")
    result = emberctl("render", saved(folder, "in", clean.replace("\t4010", "\t!!", 1)))
    assert "in:2: left out" in result.stderr


def perf(*arguments):
    # SIGPIPE stays ignored: perf writes to an addr2line that has left, for a frame with no file.
    return subprocess.run(words(["perf", *arguments]), check=True, capture_output=True,
                          text=True, restore_signals=False).stdout


def perf_counts(data):
    """The samples of each event in each named function, by `perf report`."""
    counts = {}
    for line in perf("report", "-i", data, "--stdio", "-n", "--no-children", "-g", "none",
                     "--sort", "sym").splitlines():
        if event := re.match(r"# Samples: .* of event '([\w-]+)", line):
            functions = counts[event[1]] = Counter()
        elif row := re.match(r" *[\d.]+% +(\d+) +\[.\] (\S+)", line):
            symbol = re.sub(r"@+[A-Z].*|\.(isra|part|constprop|cold).*", "", row[2])
            functions["unnamed" if symbol.startswith("0x") else symbol] += int(row[1])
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


@pytest.fixture(scope="module")
def cpp_program(build):
    return build("awkward_names.cpp", "-O1", "-fno-omit-frame-pointer", compiler="g++", name="dd")


@pytest.fixture(scope="module", params=[["-g"], []], ids=["stacks", "no-stacks"])
def faults(root, cpp_program, scratch, request):
    """Every field that a software event can have, from threads with awkward names."""
    data = folder_in(scratch) / "perf.data"
    perf("record", "-N", "-e", "page-faults", "-c", 3, "--sample-cpu", "--data", "--weight",
         "--phys-data", "--data-page-size", "--code-page-size", "--user-regs=ax,sp", "-k", "mono",
         *request.param, "-o", data, cpp_program, 0)
    return data


def printed(data, *options):
    """Without the kernel's names, which take perf most of its time to load."""
    return perf("script", "-i", data, "--kallsyms", "/dev/null", *options)


def stacks_of(text, *options):
    result = emberctl("render", "-", "-q", "--value", "samples", *options, input=text)
    assert result.stderr == ""
    return Folded(result.stdout).stacks


def test_further_fields_change_nothing(faults):
    expected = stacks_of(printed(faults))
    assert {stack[0] for stack in expected} == {"dd", "_1 job", "worker 7", "tmux: server"}
    fields = ["+pid", "+misc", "+tod", "+flags", "+addr", "+data_src", "+weight", "+ins_lat",
              "+uregs", "+insn,+insnlen", "+phys_addr", "+data_page_size,+code_page_size"]
    for added in [*fields, ",".join(fields), "+addr,+weight", "+phys_addr,+code_page_size",
                  "+srcline", "+srccode"]:
        assert stacks_of(printed(faults, "-F", added)) == expected, added


def test_every_choice_of_header_fields_is_read_rightly_or_refused(faults):
    plain = printed(faults)
    samples = plain.count("page-faults:")
    optional = ["comm", "tid", "cpu", "time", "period", "event"]
    expected = {by: stacks_of(plain, "--by", by) for by in ["none", "comm"]}
    for choice in itertools.product([True, False], repeat=len(optional)):
        fields = list(itertools.compress(optional, choice))
        text = printed(faults, "-F", ",".join([*fields, "ip,sym,dso"]))
        if not fields:
            assert "no header" in emberctl("render", "-", input=text, status=1).stderr
            continue
        by = "comm" if "comm" in fields else "none"
        assert stacks_of(text, "--by", by) == expected[by], fields
        assert Folded(render("-", input=text)).total == samples * (3 if "period" in fields else 1)


@pytest.mark.parametrize("event", ["", "cycles: "])
@pytest.mark.parametrize("name", ["pool [2]", "worker 1/4"])
def test_a_thread_id_is_no_period_though_the_name_ends_like_a_field(name, event):
    text = f"{name} {9193:5} {event}\n\t{'1139':>16} work (/bin/app)\n\n" * 3
    assert render("-", input=text) == f"{name};work 3\n"


def test_a_data_address_is_never_taken_for_the_sampled_code(faults):
    stacks = stacks_of(printed(faults, "-F", "comm,tid,time,addr,sym,dso"))
    assert stacks and all(len(stack) == 1 for stack in stacks)


def test_ids_alone_are_refused(faults):
    text = printed(faults, "-F", "comm,tid")
    assert "has no stack" in emberctl("render", "-", input=text, status=1).stderr


def test_sampled_faults_are_multiplied_by_their_period():
    text = "app 7 1.0: 100 page-faults:\n\t10 f (/app)\n\n" * 20
    result = emberctl("render", "-", input=text)
    assert result.stdout == "app;f 2000\n" and "about 2,000 faults" in result.stderr
    assert "20 samples" in emberctl("render", "-", input=text.replace(" 100 ", " ")).stderr


@pytest.mark.parametrize("big, small", [
    ("cpu_core/cycles/", "cpu_atom/cycles/"), ("cpu_core/cycles/P", "cpu_atom/cycles/P"),
    ("cpu_core/cycles:Pu/", "cpu_atom/cycles:Pu/"),
    ("armv8_cortex_a72/cycles/", "armv8_cortex_a53/cycles/")])
def test_the_kinds_of_core_of_a_hybrid_cpu_are_one_event(big, small):
    """The text is made up, since few hosts have such a CPU."""
    text = "".join(f"app 7 1.000000: {period} {event}:\n\t10 {name} (/app)\n\n"
                   for period, event, name in [(300, big, "big"), (200, small, "small")])
    result = emberctl("render", "-", "-q", input=text)
    assert (result.stdout, result.stderr) == ("app;big 300\napp;small 200\n", "")
    text += "app 7 2.000000: 50 cpu_core/instructions/:\n\t10 other (/app)\n\n"
    assert render("-", "--sample-index", "cycles", input=text) == result.stdout
    assert render("-", "--sample-index", small, input=text) == "app;small 200\n"


def test_an_event_that_was_also_recorded_for_one_mode_is_not_counted_twice():
    text = "".join(f"app 7 1.0: 100 {event}:\n\t10 f (/app)\n\n"
                   for event in ["cycles", "cycles:u"])
    result = emberctl("render", "-", input=text)
    assert result.stdout == "app;f 100\n" and "cycles:u" in result.stderr


def collapse(script):
    """A stand-in for stackcollapse-perf.pl, which Debian lacks, with what that does to names."""
    sums = Counter()
    for record in script.strip().split("\n\n"):
        header, *lines = record.splitlines()
        if header.startswith("#"):
            continue
        stack = [re.split(r" +\d+[ /]", header)[0].replace(" ", "_")]
        for line in reversed(lines):
            name, module = re.fullmatch(r"\s*\w+ (.*?)(?:\+0x\w+)? \(([^()]*)\)", line).groups()
            if name == "[unknown]" and module != "[unknown]":
                name = f"[{module.rpartition('/')[2]}]"
            if not name.startswith("("):
                name = re.sub(r"\((?!anonymous namespace).*|->$", "", name)
                stack.append(name.replace(";", ":").replace("'", "").replace("Ljava/", "java/"))
        sums[";".join(stack)] += int(period) if (period := header.split()[-2]).isdigit() else 1
    return "".join(f"{stack} {total}\n" for stack, total in sums.items())


@pytest.fixture(scope="module", params=["c++", "rust"])
def recording(root, cpp_program, scratch, request):
    folder = folder_in(scratch)
    program = cpp_program
    if request.param == "rust":
        program = folder / "crab"
        subprocess.run(["rustc", "-O", "-C", "force-frame-pointers=yes", WORKLOADS / "crab.rs",
                        "-o", program], check=True)
    perf("record", "-N", "-e", "cpu-clock", "-F", 999, "-g", "-o", folder / "perf.data", program,
         0.3)
    return folder / "perf.data"


@pytest.mark.parametrize("options", [[], ["--no-demangle"]], ids=["demangled", "mangled"])
def test_a_recording_does_not_differ_from_its_collapsed_form(recording, folder, options):
    text = perf("script", "-i", recording, *options)
    script, folded = saved(folder, "script", text), saved(folder, "folded", collapse(text))
    for files in (script, folded), (folded, script):
        changes = json.loads(emberctl("diff", *files, "--format", "json", "--normalize",
                                      "none").stdout)
        assert changes["values"] == changes["before_values"], emberctl(
            "diff", *files, "--format", "folded", "--normalize", "none").stdout
        assert changes["total"] == text.count("cpu-clock:") - text.count("#1 job ")
    merged = Folded(render(script, folded))
    assert merged.total == changes["total"] + text.count("cpu-clock:")
    assert len(merged.where(lambda stack: stack[0] != "_1 job").stacks) == len(changes["stacks"])


def test_java_signatures_in_text_without_periods_do_not_differ_either(folder):
    text = perf_script({"int App.main(long);SIGNATURE": 50}, comm="java")
    text = text.replace("SIGNATURE", "Ljava/util/Map;.get(Ljava/lang/Object;)I")
    text = text.replace(" 10000000 ", " ")
    assert render("-", input=text) == "java;App.main;Ljava/util/Map:.get 50\n"
    folded = saved(folder, "folded", collapse(text))
    for ours in text, render("-", input=text):
        assert emberctl("diff", saved(folder, "ours", ours), folded, "--format",
                        "folded").stdout == "java;int App.main;java/util/Map:.get 50 50\n"


def test_mangled_names_read_as_perfs_demangled_ones(recording):
    mangled = perf("script", "-i", recording, "--no-demangle")
    assert " _Z" in mangled
    # Where several symbols name the same code, perf's choice among them depends on their spelling.
    ours, theirs = (Folded(render("-", input=text))
                    for text in [mangled, perf("script", "-i", recording)])
    assert not [name for name in ours.frames if name.startswith(("_Z", "_R"))]
    own = {name for name in theirs.frames if re.match("crab::|Cursor::|twice<|outer", name)}
    assert len(own) >= 3 and all(ours.share(name) == theirs.share(name) for name in own)


def test_a_function_that_is_gone_from_our_own_folded_text_is_still_gone(folder):
    before = perf_script({"main;(anonymous namespace)::gone": 50, "main;Grid::operator()": 50})
    after = saved(folder, "after", "app;main 50\napp;main;Grid::operator() 50\n")
    text = emberctl("diff", saved(folder, "before", before), after, "--format", "folded").stdout
    assert "app;main;(anonymous namespace)::gone 50 0\n" in text

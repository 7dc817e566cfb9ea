"""Files of other profilers, made by the real tools: read rightly, or named with a converter."""
import json
import os
import re
import subprocess
from collections import Counter

import pytest

from conftest import folder_in
from harness import WORKLOADS, Folded, emberctl, words
from reports import perf_script, render, saved, top_rows


def run(*command, **options):
    return subprocess.run(words(command), check=True, capture_output=True, text=True, timeout=120,
                          **options).stdout


def read_quietly(text, *options):
    result = emberctl("render", "-", "-q", *options, input=text)
    assert result.stderr == ""
    return result.stdout


def refusal(path):
    return emberctl("render", path, status=1).stderr


def untidy(text):
    return [text.replace("\n", "\r\n"), "\ufeff" + text, text.replace("\n", "\n\n"),
            text.replace("\n\n", "\n"), text.rstrip()]


@pytest.fixture(scope="module")
def node_profiles(scratch):
    folder = folder_in(scratch)
    run("node", "--no-opt", "--cpu-prof", "--cpu-prof-name=cpu", "--heap-prof",
        "--heap-prof-name=heap", "--heap-prof-interval=512", WORKLOADS / "split.js", 0.4,
        cwd=folder)
    return folder


def test_a_cpuprofile_has_each_sample_under_its_callers(node_profiles):
    theirs = json.loads((node_profiles / "cpu").read_text())
    names = {node["id"]: node["callFrame"]["functionName"] for node in theirs["nodes"]}
    hits = Counter(names[sample] for sample in theirs["samples"])
    ours = Folded(render(node_profiles / "cpu"))
    assert ours.total == hits.total() - hits["(idle)"]
    assert ours.where(lambda stack: stack[-1] == "spin (split.js:5)").total == hits["spin"] > 20
    assert ours.share("main (split.js:19)", "heavy (split.js:11)", "spin (split.js:5)") > 0.2
    assert Folded(render(node_profiles / "cpu", "--value", "time")).total == pytest.approx(
        (theirs["endTime"] - theirs["startTime"]) * ours.total / hits.total(), rel=0.001)
    assert Folded(read_quietly("\ufeff" + json.dumps(theirs, indent=2))).stacks == ours.stacks


def test_a_heapprofile_has_the_bytes_of_its_nodes(node_profiles):
    sizes = re.findall(r'"selfSize":(\d+)', (node_profiles / "heap").read_text())
    ours = json.loads(render(node_profiles / "heap", "--format", "json"))
    assert (ours["type"], ours["total"]) == ("inuse", sum(map(int, sizes))) and ours["total"] > 0


def cpuprofile(nodes, samples=None):
    """Each node is a name, and any further fields."""
    return json.dumps({
        "nodes": [{"id": index + 1, "callFrame": {"functionName": name}, **fields}
                  for index, (name, fields) in enumerate(nodes)],
        "startTime": 1000, "endTime": 5000, **({"samples": samples} if samples else {})})


def test_idle_time_in_a_cpuprofile_is_no_cpu_time():
    nodes = [("(root)", {"children": [2, 3]}), ("(idle)", {"hitCount": 3}), ("f", {"hitCount": 1})]
    for text in cpuprofile(nodes, [2, 3, 2, 2]), cpuprofile(nodes):
        result = emberctl("render", "-", "--value", "time", input=text)
        assert result.stdout == "f 1000\n" and "idle are left out: 3" in result.stderr


def test_a_long_chain_of_nodes_is_cut_as_any_stack_is():
    nodes = [("(root)", {}), *((f"f{i}", {"parent": i + 1}) for i in range(5000))]
    [stack] = Folded(read_quietly(cpuprofile(nodes, [5001]))).stacks
    assert stack == ("f0", "[truncated]", *(f"f{i}" for i in range(5000 - 1024, 5000)))


def speedscope(*profiles):
    frames = [{"name": "main"}, {"name": "work", "file": "/srv/app.py", "line": 7}]
    return json.dumps({"shared": {"frames": frames}, "profiles": profiles})


def evented(*events):
    return {"type": "evented", "name": "events", "unit": "milliseconds",
            "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]}


def sampled(samples, weights, unit="seconds"):
    return {"type": "sampled", "name": unit, "unit": unit, "samples": samples, "weights": weights}


def test_speedscope_profiles_are_threads_if_their_units_agree():
    text = speedscope(evented(("O", 0, 0), ("O", 1, 2), ("C", 1, 5), ("C", 0, 6), ("O", 1, 9),
                              ("C", 1, 9.5)),
                      sampled([[0, 1], [0, 1]], [0.01, 0.02]), sampled([[0]], [64], "bytes"))
    result = emberctl("render", "-", input=text)
    assert Folded(result.stdout).stacks == {
        ("events", "main"): 3000, ("events", "main", "work (app.py)"): 3000,
        ("events", "work (app.py)"): 500, ("seconds", "main", "work (app.py)"): 30000}
    assert "1 of its 3 profiles" in result.stderr
    assert read_quietly(text, "--sample-index", "bytes") == "bytes;main 64\n"
    assert read_quietly(text, "--sample-index", 1, "--by=none", "--lines") == (
        "main;work (app.py:7) 30000\n")


@pytest.mark.parametrize("event", ["cpu-clock", "offcpu", "alloc"])
def test_our_speedscope_files_read_back(event):
    text = perf_script({"main;load": 3, "main;f (a.py)": 5}).replace("cpu-clock", event)
    assert read_quietly(read_quietly(text, "--format", "speedscope")) == read_quietly(text)


@pytest.mark.parametrize("text, complaint", [
    (cpuprofile([("f", {})], [2]), "has no node"),
    (cpuprofile([("f", {"children": [2]}), ("g", {"children": [1]})], [1]), "its own caller"),
    (cpuprofile([("f", {})], [1]) * 2, "a file of its own"),
    (speedscope(sampled([[2]], [1])), "a frame that it lacks"),
    (speedscope(sampled([[0]], [-1])), "a weight"),
    (speedscope(sampled([[0]], [])), "differ in number"),
    (speedscope(sampled([[0]], [1], "fortnights")), "no known unit"),
    (speedscope(evented(("O", 0, 5), ("C", 0, 4))), "out of order"),
    (speedscope(evented(("O", 0, 0), ("C", 1, 4))), "not open"),
    (speedscope(evented(("O", 0, 0))), "never closed"),
], ids="node loop two frame weight weights unit order close open".split())
def test_json_that_contradicts_itself_is_refused(folder, text, complaint):
    assert complaint in refusal(saved(folder, "in", text))


@pytest.fixture
def read_loop(root, build):
    return build("read_loop.c", "-fno-omit-frame-pointer")


def test_bpftrace_maps_give_the_same_stacks_however_their_keys_are_arranged(read_loop, spawn):
    pid = spawn(read_loop, 100).pid
    text = run("bpftrace", "-e", f"""profile:hz:499 /pid == {pid}/ {{
        if (@total < 200) {{
            @total = @total + 1;
            @a[kstack, ustack, comm] = count();
            @b[comm, ustack(perf), kstack(perf)] = count();
            @user[ustack] = count();
            @histogram[ustack] = hist(1);
        }} else {{ exit(); }} }}""")
    result = emberctl("render", "-", "--annotate", input=text)
    assert "@a, @b, @user is read" in result.stderr
    stacks = Folded(result.stdout)
    assert stacks.total == 200 and stacks.share("main", "read") > 0.5
    assert {stack[0] for stack in stacks.stacks} == {"read_loop"}
    assert "vfs_read_[k]" in stacks.through("main", "read").frames
    assert read_quietly(text, "--annotate", "--sample-index", "@b") == result.stdout
    assert read_quietly(text, "--sample-index", "user") == read_quietly(
        text, "--sample-index", "a", "--user-only", "--by", "none")
    for variant in untidy(text):
        assert read_quietly(variant, "--annotate", "--sample-index", "a") == result.stdout


def test_a_kernel_stack_that_lacks_its_entry_point_is_known_by_its_place_among_the_keys():
    def stack(names):
        return "".join(f"\n    {name}+1" for name in names.split()) + "\n" * bool(names)

    entries = [("thunk", "read main"), ("", "main"), ("vfs_read entry_SYSCALL_64", "read main"),
               ("entry_SYSCALL_64", "read main")]
    for keys in ["{0}, {1}, app", "app, {1}, {0}"]:
        text = "Attaching 1 probe...\n" + "".join(
            f"@[{keys.format(*map(stack, entry))}]: 1\n" for entry in entries)
        assert set(Folded(read_quietly(text, "--annotate")).stacks) == {
            ("app", "main"), ("app", "main", "read", "thunk_[k]"),
            ("app", "main", "read", "entry_SYSCALL_64_[k]"),
            ("app", "main", "read", "entry_SYSCALL_64_[k]", "vfs_read_[k]")}


def test_a_map_that_is_printed_again_and_again_counts_each_sample_once(read_loop, spawn):
    text = run("bpftrace", "-e", f"""
        profile:hz:999 /pid == {spawn(read_loop, 100).pid} && @total < 300/ {{
            @total = @total + 1;
            @grows[kstack] = count();
        }}
        interval:ms:100 {{ print(@grows); if (@total >= 300) {{ exit(); }} }}""")
    assert sum(map(int, re.findall(r"\]: (\d+)", text))) > 300
    assert Folded(read_quietly(text)).total == 300
    cleared = "".join(f"@[\n    {name}+1\n]: {count}\n" for name, count in ["a2", "b5", "a3", "b4"])
    assert read_quietly(cleared) == "a 5\nb 9\n"


def test_bpftrace_output_that_is_cut_or_without_stacks_is_said_to_be(folder):
    text = "@[]: 1\n@[\n    work+12\n    main+3\n]: 5\n@[\n    work+1\n"
    result = emberctl("render", "-", input=text)
    assert Folded(result.stdout).total == 6 and "stdin:6: left out" in result.stderr
    assert "count()" in refusal(saved(folder, "in", "Attaching 1 probe...\n\n@[app]: 5\n"))


def test_offcputime_of_libbpf_tools(read_loop, spawn):
    # On one CPU they take turns, so that there is time off it.
    cpu = min(os.sched_getaffinity(0))
    pid, _ = (spawn("taskset", "-c", cpu, read_loop, 100).pid for _ in range(2))
    text = run("offcputime", "-p", pid, 1)
    stacks = Folded(read_quietly(text, "--annotate", "--by", "pid"))
    assert stacks.total == sum(map(int, re.findall(r"^ +(\d+)$", text, re.MULTILINE))) > 0
    assert {stack[0] for stack in stacks.stacks} == {f"read_loop-{pid}"}
    assert stacks.share("main") > 0.5 and stacks.share("__schedule_[k]") > 0.5
    for variant in untidy(text):
        assert Folded(read_quietly(variant, "--annotate", "--by", "pid")).stacks == stacks.stacks


def indented(*lines):
    return "".join(f"    {line}\n" for line in lines) + "\n"


@pytest.mark.parametrize("text, kind, folded", [
    ("Sampling at 49 Hertz of all threads by user + kernel stack... Hit Ctrl-C to end.\n^C\n"
     + indented("vfs_read", "entry_SYSCALL_64_after_hwframe", "--", "Table::fill(int)", "main",
                "-                worker 7 (812)", "    3"),
     "cpu", "worker 7;main;Table::fill;-;entry_SYSCALL_64_after_hwframe_[k];vfs_read_[k] 3"),
    ("Tracing off-CPU time (us) of all threads by user + kernel stack for 1 secs.\n\n"
     + indented("#0  0xffffffff81000010 schedule+0x10", "#1  0x00007f0000001000 read+0x1f "
                "(/lib/libc.so.6+0x1000)", "-                app (812)", "    900"),
     "offcpu", "app;read;schedule_[k] 900"),
    ("Tracing blocked time (us) by user + kernel off-CPU and waker stack for 1 secs.\n\n"
     + indented("waker:           cat 5", "write", "entry_SYSCALL_64", "wake_up",
                "--               --", "schedule", "entry_SYSCALL_64", "read",
                "target:          app 812", "    40"),
     "offcpu", "app;read;entry_SYSCALL_64_[k];schedule_[k];--;wake_up_[k];entry_SYSCALL_64_[k];"
     "write;cat 40"),
    ('Tracing 1 functions for "c:malloc"... Hit Ctrl-C to end.\n'
     + indented("malloc+0x0", "main+0x1f", "app [812]", "7") + "Detaching...\n",
     "other", "app;main;malloc 7"),
    ("Attaching to pid 812, Ctrl+C to quit.\n" + "".join(
        f"[10:00:0{i}] Top 10 stacks with outstanding allocations:\n"
        f"\t{i * 64} bytes in {i} allocations from stack\n"
        "\t\t0x0000559b4789639f\tgrow+0x2f [app]\n\t\t0x0000559b478700b7\tmain+0x4a7 [app]\n"
        for i in [1, 2]), "inuse", "main;grow 128"),
], ids="profile offcputime offwaketime stackcount memleak".split())
def test_layouts_of_bcc(text, kind, folded):
    """Made up after BCC's print statements, since its tools need the running kernel's headers."""
    assert read_quietly(text, "--annotate") == folded + "\n"
    assert json.loads(read_quietly(text, "--format", "json"))["type"] == kind


def test_gperftools_is_named_with_a_command_that_converts_it(build, folder):
    program = build("call_tree.c", "-g")
    run(program, 0.3, env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu.prof"}, cwd=folder)
    command = re.search(r"gperftools: convert it with (.*)", refusal(folder / "cpu.prof"))[1]
    run(*({"PROGRAM": program, "FILE": "cpu.prof"}.get(word, word) for word in command.split()),
        cwd=folder)
    assert "descend" in top_rows(render(folder / "out.pprof", "--format", "top"))


@pytest.mark.parametrize("command, complaint", [
    ("java -XX:StartFlightRecording=filename=out -version", "jfrconv"),
    ("valgrind --tool=callgrind --callgrind-out-file=out true", "callgrind's format"),
    ("valgrind --tool=cachegrind --cachegrind-out-file=out true", "cg_annotate"),
    ("valgrind --tool=massif --massif-out-file=out true", "ms_print"),
    ("node --prof --no-logfile-per-isolate --logfile=out -e 1", "--cpu-prof"),
    ("/usr/bin/python3 -m cProfile -o out -m this", "cProfile"),
], ids="jfr callgrind cachegrind massif v8-log cprofile".split())
def test_other_formats_are_named(folder, command, complaint):
    run(*command.split(), cwd=folder)
    assert complaint in refusal(folder / "out")

"""Our numbers against those of the real `go tool pprof`, on Go's profiles and on our own."""
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import pytest

from conftest import folder_in
from harness import Folded, emberctl, wait_until
from reports import build_go, render, saved, tool, top_rows

FILTERS = [
    {},
    {"focus": "descend"},
    {"ignore": "descend"},
    {"hide": "checksum|descend"},
    {"show-from": "parse|checksum"},
    {"focus": "self_profile|call_tree$"},
    {"hide": "/runtime/|libc"},
    {"focus": "checksum", "ignore": "load$", "hide": "parse", "show-from": "parse|descend"},
]
PEEK_CALL = re.compile(r" +(\S+) +(\S+)% \|   (.+)")
PEEK_FUNCTION = re.compile(r" *(\S+) +\S+% +\S+% +(\S+) +\S+% +\| (.+)")


def pprof(path, *options):
    return tool("go", "tool", "pprof", "-nodefraction=0", "-edgefraction=0", *options, path)


def number(text):
    """pprof is told to print nanoseconds, where we print microseconds."""
    if text.endswith("ns"):
        return pytest.approx(int(text[:-2]) / 1000, abs=0.501)
    return int(text.rstrip("B"))


def name_of(text):
    return re.sub(r" \((partial-)?inline\)$", "", text)


def assert_same_top(ours, theirs):
    ours = top_rows(ours)
    theirs = {name_of(name): row for name, row in top_rows(theirs).items()}
    assert ours.keys() == theirs.keys()
    for name, (flat, flat_share, cum, cum_share) in theirs.items():
        assert (int(ours[name][0]), int(ours[name][2])) == (number(flat), number(cum)), name
        # pprof prints 100% from 99.95% up, and small shares with two digits.
        assert [float(ours[name][1]), float(ours[name][3])] == pytest.approx(
            [float(flat_share), float(cum_share)], abs=0.051)


def peeked(text):
    """For each function its flat and cum, its callers, and its callees."""
    result = {}
    for block in re.split(r"-+\+-+\n", text)[1:]:
        calls = {}
        for line in block.splitlines():
            if call := PEEK_CALL.fullmatch(line):
                calls[name_of(call[3])] = number(call[1])
            elif function := PEEK_FUNCTION.fullmatch(line):
                callers, calls = calls, {}
                result[function[3]] = (number(function[1]), number(function[2]), callers, calls)
    return result


def assert_same_reports(source, path, our_options, their_options, filters):
    ours = [*our_options, *(f"--{name}={value}" for name, value in filters.items())]
    theirs = [*their_options,
              *(f"-{name.replace('-', '_')}={value}" for name, value in filters.items())]
    table = render(source, "--format", "top", "--limit", 0, *ours)
    assert top_rows(table)
    assert_same_top(table, pprof(path, "-top", *theirs))
    assert peeked(render(source, "--peek", ".", *ours)) == peeked(pprof(path, "-peek=.", *theirs))


@pytest.fixture(scope="module")
def go_profiles(scratch):
    program = build_go(scratch, "self_profile")
    subprocess.run([program, program.parent], check=True)
    return program.parent


@pytest.fixture(scope="module")
def go_server(scratch):
    return build_go(scratch, "serve_profiles")


@pytest.fixture
def fetch(go_server, spawn):
    """Asks a Go program that has just been started."""
    address = spawn(go_server, stdout=subprocess.PIPE, text=True).stdout.readline().strip()
    return lambda path: build_opener(ProxyHandler({})).open(f"http://{address}{path}").read()


@pytest.fixture(scope="module")
def our_profile(daemon, build, scratch):
    path = folder_in(scratch) / "call_tree.ember"
    daemon.ctl("capture", "-F", 999, "--lines", "-o", path, "--", build("call_tree.c", "-g"), 1)
    return path


@pytest.mark.parametrize("filters", FILTERS, ids=lambda filters: ",".join(filters) or "none")
def test_go_cpu_profile_under_each_filter(go_profiles, filters):
    path = go_profiles / "cpu.pprof"
    assert_same_reports(path, path, [], ["-sample_index=samples"], filters)


@pytest.mark.parametrize("name, index, unit", [
    ("cpu", "cpu", "ns"), ("heap", None, "B"), ("heap", "alloc_space", "B"),
    ("heap", "inuse_objects", None), ("heap", "0", None), ("block", None, "ns"),
    ("block", "contentions", None), ("mutex", "delay", "ns"), ("goroutine", None, None)])
def test_each_kind_of_go_profile(go_profiles, folder, name, index, unit):
    path = go_profiles / f"{name}.pprof"
    ours = ["--sample-index", index] if index else []
    value = ["--value", "time"] if unit == "ns" else []
    units = [f"-unit={unit}"] if unit else []
    theirs = [*units, *([f"-sample_index={index}"] if index else [])]
    assert_same_reports(path, path, ours + value, theirs, {})
    render(path, *ours, "-o", folder / "again.pprof")
    assert top_rows(pprof(folder / "again.pprof", "-top", *units)) == top_rows(
        pprof(path, "-top", *theirs))


def test_a_heap_delta_shows_what_grew_and_tells_what_shrank(fetch, folder):
    with ThreadPoolExecutor() as pool:
        delta = pool.submit(fetch, "/debug/pprof/heap?seconds=3")
        wait_until(lambda: re.search(rb"\[select\]:\nnet/http/pprof.*Delta",
                                     fetch("/debug/pprof/goroutine?debug=2")), "the first snapshot")
        fetch("/swap")
    path = saved(folder, "delta", delta.result())
    theirs = top_rows(pprof(path, "-top", "-unit=B"))
    assert number(theirs["main.shrink"][0]) <= -30 << 16
    result = emberctl("render", path, "--format", "top", "--limit", 0)
    ours = top_rows(result.stdout)
    assert int(ours["main.grow"][0]) == number(theirs["main.grow"][0]) >= 50 << 16
    assert "main.shrink" not in ours
    assert "shrank by 1.9 MB, most of all in main.shrink" in result.stderr


def test_pprofs_own_difference_of_two_profiles_is_refused(go_profiles, folder):
    path = go_profiles / "heap.pprof"
    subprocess.run(["go", "tool", "pprof", "-proto", "-output", folder / "diff", "-diff_base", path,
                    path], check=True, capture_output=True)
    assert "emberctl diff" in emberctl("render", folder / "diff", status=1).stderr


def test_gos_text_of_goroutines_reads_as_its_pprof_form(fetch, folder):
    text = fetch("/debug/pprof/goroutine?debug=1")
    options = ["--lines", "--focus", r"main\.wait"]
    [(stack, count)] = Folded(render(saved(folder, "text", text), *options)).stacks.items()
    binary = Folded(render(saved(folder, "binary", fetch("/debug/pprof/goroutine")), *options))
    # The text leaves out the runtime's frames at the leaf.
    assert len(stack) > 2 and binary.where(lambda whole: whole[:len(stack)] == stack).total == 7
    assert count == 7
    cut = saved(folder, "cut", text.split(b"\n\n")[0])
    assert "add up to 7" in emberctl("render", cut, status=1).stderr


@pytest.mark.parametrize("query, remedy", [
    ("heap?debug=1", "pprof -proto"), ("block?debug=1", "pprof -proto"),
    ("mutex?debug=1", "pprof -proto"), ("goroutine?debug=2", "debug=1"),
    ("trace?seconds=0.01", "go tool trace")])
def test_gos_other_answers_are_named(fetch, folder, query, remedy):
    path = saved(folder, "answer", fetch(f"/debug/pprof/{query}"))
    assert remedy in emberctl("render", path, status=1).stderr


def test_an_unknown_sample_index_lists_the_choices(go_profiles):
    result = emberctl("render", go_profiles / "heap.pprof", "--sample-index", "size", status=2)
    assert "alloc_objects, alloc_space, inuse_objects, inuse_space" in result.stderr


@pytest.mark.parametrize("filters", FILTERS, ids=lambda filters: ",".join(filters) or "none")
def test_our_profile_under_each_filter(our_profile, folder, filters):
    render(our_profile, "-o", folder / "out.pprof")
    assert_same_reports(our_profile, folder / "out.pprof", [], ["-sample_index=samples"], filters)


def test_our_pprof_has_mappings_build_ids_labels_and_lines(our_profile, build, folder):
    program = build("call_tree.c", "-g")
    render(our_profile, "--lines", "-o", folder / "out.pb.gz")
    raw = pprof(folder / "out.pb.gz", "-raw")
    [build_id] = re.findall(r"Build ID: (\w+)", tool("readelf", "-n", program))
    assert re.search(rf"^1: \S+ {program} {build_id} \[FN\]", raw, re.MULTILINE)
    assert "Period: 100100" in raw and "samples/count cpu/nanoseconds" in raw
    assert "comm:[call_tree]" in raw and "pid:[" in raw
    assert re.search(r"burn \S+/burn.h:\d+.*\n +checksum \S+/call_tree.c:12\b", raw)
    assert Folded(render(folder / "out.pb.gz", "--lines")).stacks == Folded(
        render(our_profile, "--lines")).stacks


def listed(text):
    """Flat, cum and source for each line that has samples."""
    rows = re.findall(r"^ +(\d+|\.) +(\d+) +(\d+): ?(.*)$", text, re.MULTILINE)
    return {int(line): (flat, cum, source.strip()) for flat, cum, line, source in rows}


def test_list_shows_the_lines_that_pprof_shows(go_profiles):
    path = go_profiles / "cpu.pprof"
    functions = r"main\.(checksum|descend|mix)"
    ours = listed(render(path, "--list", functions))
    assert ours == listed(pprof(path, "-sample_index=samples", f"-list={functions}"))
    assert "checksum(300000)" in [source for _, _, source in ours.values()]


def test_list_looks_for_moved_sources_along_the_source_path(our_profile, folder):
    assert "the hot line" in listed(render(our_profile, "--list", "^checksum$"))[12][2]
    (folder / "workloads").mkdir()
    (folder / "workloads" / "call_tree.c").write_text("\r\n" * 11 + "\tmoved \x1b[2J\r\n")
    text = render(our_profile, "--list", "^checksum$", "--source-path", f"/absent:{folder}")
    assert listed(text)[12][2] == "moved ?[2J"


def graph_of(text):
    """The calls of a dot file, with their weight, width and style, and each node's font size."""
    nodes = re.findall(r'^(N\d+) \[(?=.*tooltip="(.*?)(?: \(\d+\))?")(?=.*fontsize=(\d+))', text,
                       re.MULTILINE)
    names = {node: name for node, name, _ in nodes}
    calls = {}
    for caller, callee, rest in re.findall(r"^(N\d+) -> (N\d+) \[(.*)", text, re.MULTILINE):
        numbers = dict(re.findall(r'(label|weight|penwidth)="? ?(\d+)', rest))
        calls[names[caller], names[callee]] = (
            numbers["label"], numbers.get("weight", "1"), numbers.get("penwidth", "1"),
            "dotted" in rest)
    return {name: size for _, name, size in nodes}, calls


@pytest.mark.parametrize("limit", [80, 5])
def test_dot_is_pruned_and_weighted_as_pprof_does_it(folder, limit):
    stacks = ("main;a;b;c;leaf 4000\nmain;a;leaf 2500\nmain;d;e;other 1700\nmain;d;leaf 900\n"
              "main;rare;other 20\nmain;a;other 3\nmain;d 310\nmain;f;g;e 560\n")
    render("-", "-o", folder / "in.pprof", input=stacks)
    ours = render(folder / "in.pprof", "--format", "dot", "--limit", limit)
    theirs = tool("go", "tool", "pprof", "-dot", f"-nodecount={limit}", folder / "in.pprof")
    assert graph_of(ours) == graph_of(theirs)
    assert "rare" not in ours and len(graph_of(ours)[1]) >= 4
    tool("dot", "-Tsvg", input=ours)

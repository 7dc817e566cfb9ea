"""An incident in a unit and a container, as the viewer tells it: rows, marks, findings, threads."""
import json
import math
import os
import secrets
import shutil
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from chromium import start_browser
from harness import Daemon, Processes, unique_name, wait_until
from incidents import Window, ask, start_ready
from managed import bare_bundle, containers, running_unit
from serving import ask as ask_route
from viewer import Page, start_web

WORKERS = 4


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture(scope="module")
def scene(root, build, scratch):
    """In a unit, a rebuild holds a lock and grows. Then a program in a container crashes."""
    folder = scratch / unique_name()
    folder.mkdir()
    bundle = bare_bundle(folder / "bundle", build("incidents.c", "-static", name="incidents"),
                         shutil.which("busybox"))
    storefront, container = build("storefront.c"), secrets.token_hex(32)
    with Daemon(folder) as daemon, running_unit(folder, storefront, WORKERS) as store, \
            Processes() as processes, containers(processes.start, folder) as start_container:
        start = math.ceil(time.time())
        wait_until(lambda: time.time() > start + 2, "a baseline")
        with Window() as incident:
            store.stdin.write(b"1.5\n")
            store.stdout.readline()
        crasher = start_container(
            bundle, ["busybox", "sh", "-c", "read go; ulimit -c 0; exec incidents crash"],
            name=container, stdin=subprocess.PIPE).runc
        # A process's cgroup can be read only while it is there.
        wait_until(lambda: ask(daemon, "events", "--container", container)["events"], "its start")
        crasher.stdin.close()
        assert crasher.wait() == 128 + signal.SIGSEGV
        # Sizes are read every 5 s.
        sizes = "timeline", "--type", "rss", "-p", store.pid
        wait_until(lambda: max(each["bytes"] for each in ask(daemon, *sizes)["buckets"]) > 8 << 20,
                   "its size")
        end = math.floor(time.time() * 1000) / 1000
        os.kill(store.pid, signal.SIGSTOP)
        _, url = start_web(processes.start, "--socket", daemon.socket)
        yield SimpleNamespace(daemon=daemon, url=url, pid=store.pid, unit=store.name,
                              crasher=int((bundle / "pid").read_text()), container=container,
                              incident=incident, window=(start, end))


@pytest.fixture
def visit(browser, scene):
    start, end = scene.window
    usual = {"pid": f"{scene.pid},{scene.crasher}", "from": start, "to": end}
    return lambda **state: Page(browser, scene.url, **{**usual, **state})


def across(scene, moment):
    start, end = scene.window
    return (moment - start) / (end - start)


def test_cpu_waiting_and_memory_share_one_axis(visit, scene):
    page = visit()
    places = {(rect["x"], rect["width"]) for rect in
              (page.find(row).rect for row in ("#chart", "#waits", "#memory", "#marks"))}
    assert len(places) == 1 and "lock" in page.text("#states")
    during = across(scene, scene.incident.start), across(scene, scene.incident.end)
    assert page.filled("#waits", "--state-lock", *during) > \
        page.filled("#waits", "--state-lock", 0, during[0] / 2)
    assert page.filled("#chart", "--series", *during) > 0
    assert page.filled("#memory", "--series") > 0 and "MB" in page.text("#memory-axis")

    page.drag((during[0], 0.5), (during[1], 0.5), over="#waits")
    assert page.state["type"] == "offcpu" and "read_price" in page.rows()
    page.drag((0.01, 0.5), (0.99, 0.5), over="#memory")
    assert page.state["type"] == "rss" and "grow_index" in page.rows()


@pytest.mark.parametrize("reverse", ["", "true"])
def test_the_table_charges_a_wait_to_the_programs_own_frame(visit, scene, reverse):
    locks = {"pid": scene.pid, "type": "offcpu", "state": "lock", "reverse": reverse}
    rows = visit(**locks, range=scene.incident).rows()
    assert next(iter(rows)) == "read_price"
    assert {self for name, (self, _) in rows.items() if "futex" in name} == {"–"}
    calm = f"{scene.window[0]}+1s"
    assert next(iter(visit(**locks, range=scene.incident, before=calm).rows())) == "read_price"


def test_findings_are_those_of_explain_and_open_their_flame_graphs(visit, scene):
    page = visit(pid=scene.pid, range=scene.incident)
    findings = ask(scene.daemon, "explain", scene.incident, "-p", scene.pid)["findings"]
    assert page.texts(".finding-link") == [each["summary"] for each in findings] != []
    page.click(".finding-link")
    # Which comes first depends on who else wants the CPUs.
    first = findings[0]
    assert page.state.get("type") == ("offcpu" if "state" in first else
                                      "rss" if first["kind"] == "memory" else None)
    assert page.rows() and f"pid {scene.pid}" in page.text("#source")
    assert page.state.get("function") == first.get("function")
    assert page.texts(".finding-link[aria-current=true]") == [first["summary"]]


def test_a_mark_opens_its_stall_or_its_crash(visit, scene, folder):
    page = visit()
    marks = page.browser.find_elements("css selector", "#stalls [aria-label$=lock]")
    page.run("arguments[0].focus()", marks[0])
    assert "read_price" in page.text("#tooltip")
    page.press(" ")
    assert page.state["type"] == "offcpu" and page.rows()["read_price"][1] != "–"
    assert "state lock" in page.text("#source")
    assert "state-lock" in page.download(folder, "folded").name
    page.choose("#type", "")
    assert "state" not in page.text("#source")

    page.click("#events .crash")
    assert page.rows()["follow_null"] == ["100.0%", "100.0%"]
    assert page.span()[1] > scene.incident.end
    page = visit(pid=scene.crasher, range=page.state["range"], before=scene.incident)
    page.click(".finding-link.event")
    assert page.text(".chosen .name") == "follow_null"


def test_a_state_is_claimed_only_where_it_is_applied(visit, scene, folder):
    page = visit(state="lock", type="offcpu", only=f"pid={scene.pid}&state=lock")
    assert not page.texts("#chips .idle")
    page.choose("#type", "")
    assert page.texts("#chips .idle .value") == ["lock"]
    assert "state" not in page.download(folder, "folded").name
    page.click("#show-threads")
    assert not page.texts("#chips .idle")


def test_marks_move_with_the_charts_while_an_answer_is_slow(visit, scene):
    page = visit()
    page.hold("v1/(timeline|stalls|events)")
    page.find("#chart").send_keys("[-")
    page.wait_until_held()
    chart = page.find("#waits").rect
    start, end = page.window
    during = [(each - start) / (end - start) for each in (scene.incident.start, scene.incident.end)]
    mark = page.find("#stalls [aria-label$=lock]").rect
    assert during[0] < (mark["x"] + mark["width"] / 2 - chart["x"]) / chart["width"] < during[1]
    assert page.filled("#waits", "--state-lock", *during) > \
        page.filled("#waits", "--state-lock", 0, during[0] / 2)
    page.release()


def test_units_and_containers(visit, scene):
    page = visit(by="unit")
    page.click("#series button", scene.unit)
    assert page.state["unit"] == scene.unit and page.box(scene.unit)["share"] > 0.95
    assert not page.texts("#events .crash")
    page = visit(pid="", container=scene.container[:12], type="crash")
    assert len(page.texts("#events .crash")) == 1 and "follow_null" in page.rows()
    assert "storefront" not in page.text("#series")


def test_labels_and_children_reach_the_daemon(visit, scene):
    page = visit(label="tenant=, route=", children="true", by="label:tenant")
    assert page.box("[no tenant]") and "By label:tenant" in page.text("#by")
    assert "No samples match" in visit(label="tenant=, route=/a").text("#profile-message")


def point_at_lane(page, row, x):
    lanes = page.find("#lanes").rect
    return lanes["x"] + 200 + x * (lanes["width"] - 200), lanes["y"] + 18 * row + 9


def test_threads_show_their_states_and_stacks(visit, scene):
    page = visit(pid=scene.pid, range=scene.incident)
    page.press("w")
    assert f"{WORKERS + 1} threads" in page.text("#lanes-legend")
    assert page.filled("#lanes", "--state-lock") > 0 < page.filled("#lanes", "--state-running")
    lanes = json.loads(ask_route(
        scene.daemon, f"/v1/profile?format=trace&lanes&type=wall&state=!idle&pid={scene.pid}"
                      f"&range={scene.incident}").body)
    row, lane = next((row, lane) for row, lane in enumerate(lanes["threads"])
                     if lane["thread"] == "worker")
    start, length, *_ = max((each for each in lane["slices"] if each[2] == "lock"),
                            key=lambda each: each[1])
    point = point_at_lane(page, row, (start + length / 2) / 1e6 / (lanes["to"] - lanes["from"]))
    page.pointer(point, presses=False)
    assert f"worker {lane['tid']}" in page.text("#tooltip") and "lock for" in page.text("#tooltip")
    assert "read_price" in page.texts("#tooltip .frame")
    page.pointer(point)
    assert f"tid {lane['tid']}" in page.text("#source") and "rebuild_index" not in page.rows()


# The names that one repaint draws, at the end of the list.
NAMES_PAINTED = """
const names = [], { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
const scroller = document.getElementById('lanes-scroller');
prototype.fillText = (text) => names.push(text);
scroller.scrollTop = scroller.scrollHeight;
scroller.dispatchEvent(new Event('scroll'));
prototype.fillText = fillText;
return names;
"""


def test_of_a_thousand_threads_only_those_in_sight_are_painted(visit, build, spawn):
    crowd = start_ready(spawn, build("incidents.c"), "idlers", 1000)
    page = visit(pid=crowd.pid, tab="threads")
    page.start_capture(1, "wall")
    page.wait_for("#lanes-legend", "1,001 threads")
    names = page.run(NAMES_PAINTED)
    last = max(int(each.name) for each in Path(f"/proc/{crowd.pid}/task").iterdir())
    assert 10 < len(names) < 50 and names[-1].endswith(f" {last}")
    page = visit(pid=crowd.pid, capture=page.state["capture"], state="disk")
    assert page.texts("#chips .idle .value") == ["disk"]


def test_a_mark_and_an_open_range_are_widened_after_roll_up(browser, start_daemon, build, spawn):
    """A preloaded library sets the first daemon's clock back, so that its samples are old."""
    first = start_daemon(env={**os.environ, "CLOCK_BEHIND": "1200",
                              "LD_PRELOAD": str(build("shifted_clock.c", "-shared", "-fPIC"))})
    store = start_ready(spawn, build("storefront.c"), WORKERS)
    store.stdin.write(b"1.5\n")
    store.stdout.readline()
    wait_until(lambda: any(each["state"] == "lock" for each in json.loads(
        ask_route(first, f"/v1/stalls?pid={store.pid}").body)["stalls"]), "the stall")
    store.kill()
    page = Page(browser, start_web(spawn, "--socket", first.socket)[1], pid=store.pid, last="1m")

    def open_stall():
        page.run("document.querySelector('#stalls [aria-label$=lock]').click()")
        page.settle()

    open_stall()
    start, end = page.span()
    assert end - start < 10
    first.stop()

    daemon = start_daemon("--set", "history.exact_age=1s", "--set", "history.save_interval=10ms",
                          folder=first.folder)
    route = f"/v1/timeline?range={page.state['range']}"
    wait_until(lambda: json.loads(ask_route(daemon, route).body)["resolution_seconds"] == 10,
               "the roll-up")
    for act in lambda: page.click("#reverse"), open_stall:
        act()
        assert page.span() == (start // 10 * 10, math.ceil(end / 10) * 10)
        assert "read_price" in page.rows() and "kept in steps of 10 s" in page.text("#notes")

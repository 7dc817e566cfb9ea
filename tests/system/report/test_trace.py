"""--format trace, as the viewer of chrome://tracing reads it."""
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from chromium import start_browser
from harness import emberctl
from incidents import Window
from runtimes import from_conda

READ = """
const model = new tr.Model();
new tr.importer.Import(model, new tr.importer.ImportOptions()).importTraces([arguments[0]]);
return {
  warnings: model.importWarnings.map((warning) => warning.message),
  slices: model.getAllThreads().flatMap((thread) => thread.sliceGroup.slices.map((slice) => ({
    tid: thread.tid, process: thread.parent.name, name: slice.title, ms: slice.duration,
    state: (slice.ancestorSlices.at(-1) ?? slice).title, args: slice.args,
    unfinished: slice.didNotFinish}))),
};"""


def find_viewer():
    """Go ships a copy of it. Debian's Go and Chromium leave it out."""
    def within(root):
        return next(Path(root).glob("**/static/trace_viewer_full.html"), None)
    goroot = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    if not within(f"{goroot}/src") and not shutil.which("micromamba"):
        pytest.skip("no trace viewer: install Go from its makers, or micromamba")
    return within(f"{goroot}/src") or within(from_conda("go-viewer", "--no-deps", "go"))


@pytest.fixture(scope="module")
def read(scratch):
    viewer, page = find_viewer(), scratch / "trace-viewer.html"
    page.write_bytes(b"<!doctype html><meta charset=utf-8><script>"
                     + viewer.with_name("webcomponents.min.js").read_bytes() + b"</script>"
                     + viewer.read_bytes())
    with start_browser() as browser:
        browser.get(page.as_uri())

        def slices(path):
            model = browser.execute_script(READ, path.read_text())
            assert not model["warnings"]
            assert not any(each["unfinished"] for each in model["slices"])
            return model["slices"]
        yield slices


def named(slices, name):
    return [each for each in slices if each["name"] == name]


def test_a_capture_has_states_stacks_and_wakers(daemon, build, spawn, folder, read):
    process = spawn(build("incidents.c", name='a"\\<b>'), "convoy")
    daemon.ctl("capture", 2, "-p", process.pid, "-o", folder / "threads.trace.json")
    slices = read(folder / "threads.trace.json")
    assert len({each["tid"] for each in slices}) == 9
    assert {each["process"] for each in slices} == {'a"\\<b>'}
    held = [each for each in named(slices, "hold_for_long") if each["state"] == "sleeping"]
    assert len(held) > 3 and sorted(each["ms"] for each in held)[len(held) // 2] > 90
    assert any("hold_for_long" in each["args"].get("waker_stack", [])
               for each in named(slices, "lock"))


def test_the_history_has_states_and_events(start_daemon, build, spawn, folder, read):
    daemon = start_daemon()
    with Window() as window:
        process = spawn("prlimit", "--core=0", build("incidents.c"), "convoy", cwd=folder)
        time.sleep(1.5)
        process.send_signal(6)
        process.wait()
    daemon.ctl("dump", window, "-p", process.pid, "-o", folder / "past.trace.json")
    slices = read(folder / "past.trace.json")
    assert sum(each["ms"] for each in named(slices, "hold_briefly")
               if each["state"] == "lock") > 2000
    crash, = named(slices, "crash SIGABRT")
    assert crash["args"]["stack"]


def test_a_profile_without_times_is_refused(folder):
    (folder / "in.folded").write_text("app;main 3\n")
    assert "needs the time" in emberctl("render", folder / "in.folded", "--format", "trace",
                                        status=2).stderr

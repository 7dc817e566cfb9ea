"""Captures in the viewer: following them through trouble, their list, and what they show."""
import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from chromium import start_browser
from harness import Daemon, Processes, cpu_seconds, unique_name, wait_until
from incidents import Window
from serving import ask, start_capture
from viewer import Page, start_web


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture(scope="module")
def own(root, scratch):
    """No other test's captures count among this daemon's."""
    folder = scratch / unique_name()
    folder.mkdir()
    with Daemon(folder, "--frequency", 499) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def shop(own, build):
    with Processes() as processes:
        yield processes.start(build("shop.c"), stdin=subprocess.PIPE)


@pytest.fixture
def visit(browser, own, shop, spawn):
    _, url = start_web(spawn, "--socket", own.socket)
    yield lambda **state: Page(browser, url, **{"pid": shop.pid, "last": "1m", **state})
    browser.execute_script("sessionStorage.clear()")


@contextmanager
def offline(browser):
    browser.set_network_conditions(offline=True, latency=0, throughput=1 << 30)
    try:
        yield
    finally:
        browser.delete_network_conditions()


def wait_for_renewal(page):
    page.run("performance.clearResourceTimings()")
    wait_until(lambda: page.run(
        "return performance.getEntriesByType('resource').some(({ name, responseStatus }) =>"
        "  name.endsWith(arguments[0]) && responseStatus === 200)", page.state["capture"]),
        "the page to ask after its capture")


def ask_about(daemon, page, route):
    return json.loads(ask(daemon, f"/v1/captures/{page.state['capture']}/{route}").body)


def stop(page):
    page.find("#progress .stop").click()
    wait_until(lambda: not page.texts("#progress .stop"), "the capture to end")
    page.settle()


def test_a_running_capture_outlasts_a_cut_network_and_another_view(visit, browser, own):
    page = visit()
    page.start_capture(600)
    page.wait_for("#progress", " sample")
    with offline(browser):
        page.wait_for("#progress", "Trying again")
        assert "Capturing" in page.text("#profile-message")
    wait_until(lambda: "Trying again" not in page.text("#progress"), "the next answer")

    page.drag((0.99, 0.5))
    assert "capture" not in page.state and "of 600 s" in page.text("#progress")
    page.click("#open-captures")
    assert re.fullmatch(r"cpu capture of pid \d+\n.* running", page.text("#capture-list"))
    page.click("#captures-dialog footer button")
    assert own.status()["captures"] == 1
    stop(page)
    assert own.status()["captures"] == 0

    page.browser.refresh()
    page.wait_for("#open-captures", "Captures (1)")
    page.click("#open-captures")
    assert "finished after" in page.text("#capture-list")
    page.click("#capture-list button")
    assert "Capture" in page.text("#source") and "handle_request" in page.rows()


def test_cancel_after_start_cancels(visit, own):
    page = visit()
    page.hold(r"v1/captures\?")
    page.start_capture(600)
    page.wait_until_held()
    assert own.status()["captures"] == 1
    page.click("#capture-dialog button", "Cancel")
    page.release()
    wait_until(lambda: own.status()["captures"] == 0, "the capture to end")
    assert "capture" not in page.state and not page.text("#progress")


def test_the_capture_on_screen_outlasts_a_missed_renewal_and_later_captures(visit, browser, own):
    page = visit()
    page.start_capture(600)
    page.wait_for("#progress", " sample")
    stop(page)
    page.errors()
    with offline(browser):
        wait_until(lambda: any("v1/captures" in each for each in page.errors()), "a missed renewal")
    for number in range(18):
        if number in (0, 12):
            wait_for_renewal(page)
        path = start_capture(own, "lease=10m")
        ask(own, f"{path}/finish", "POST")
        wait_until(lambda: json.loads(ask(own, path).body)["done"], "a later capture to end")
    assert "too many finished ones" in own.log
    page.click("#reverse")
    assert "handle_request" in page.rows()


def test_advice_is_about_the_samples_on_screen(visit, own, build, spawn, shop):
    stripped = build("shop.c", "-s", name="stripped")
    with Window() as before:
        process = spawn(stripped, stdin=subprocess.PIPE)
        wait_until(lambda: cpu_seconds(process.pid) > 0.1, "it to run")
    page = visit(pid=process.pid)
    page.start_capture(1, "offcpu")
    page.wait_for("#title", "Off-CPU")
    page.click("#quality.flawed")
    page.wait_for("#advice", str(stripped))
    findings = ask_about(own, page, "doctor")
    assert findings["quality"] == ask_about(own, page, "profile?format=json")["quality"]
    assert len(page.texts("#advice .finding")) == len(findings["findings"])

    process.communicate()
    with Window() as after:
        used = cpu_seconds(shop.pid)
        wait_until(lambda: cpu_seconds(shop.pid) > used + 0.05, "the shop to work")
    page = visit(pid=f"{process.pid},{shop.pid}", before=before, range=after)
    page.click("#quality.flawed")
    page.wait_for("#advice", "Advice on After")
    of_before, of_after = page.texts("#advice section")
    assert str(stripped) in of_before and str(stripped) not in of_after


def test_a_leak_capture_needs_processes_and_claims_no_count_while_it_runs(visit, shop):
    page = visit(comm="^shop$")
    page.start_capture(600, "inuse", pid="")
    page.wait_for("#capture-error", "give their process ids")
    assert "--" not in page.text("#capture-error")
    page.click("#capture-dialog button", "Cancel")
    page.start_capture(600, "inuse", pid=shop.pid)
    page.wait_for("#progress", "of 600 s")
    assert " 0 samples" not in page.text("#progress")
    stop(page)


def test_an_event_capture_and_its_histogram(visit, own):
    page = visit()
    assert not page.find("#show-histogram").is_enabled()
    page.start_capture(600, "event", event="uprobe:handle_request", **{"min-block": "5ms"})
    page.wait_for("#capture-error", "add “Weight” latency or “Until”")
    until, weight, shortest = (page.find(f"#capture-dialog [name={name}]")
                               for name in ("until", "weight", "min-block"))
    until.send_keys("uprobe:read_rows")
    weight.send_keys("arg0\n")
    page.wait_for("#capture-error", "“Until” measures a latency: leave out “Weight”")
    for field in until, weight, shortest:
        field.clear()
    weight.send_keys("latency\n")
    page.wait_for("#progress", " sample")
    stop(page)
    page.click("#show-histogram")
    truth = ask_about(own, page, "profile?format=hist&json")
    counts = page.texts("#histogram-rows td:nth-child(2)")
    assert sum(map(int, counts)) == truth["count"] > 0
    assert re.match(r"\d+ events? · median [\d.]+ m?s", page.text("#histogram-figures"))

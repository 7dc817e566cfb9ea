"""The viewer never shows the wrong time: windows, links, comparisons, roll-up and the keyboard."""
import json
import os
import re
import subprocess
import time
from urllib.parse import urlencode

import pytest
from selenium.webdriver import Keys

from chromium import start_browser
from harness import Daemon, Folded, cpu_seconds, wait_until
from serving import ask
from shop import drag_over, shop_scene, word
from viewer import Page, start_web


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "UTC"})
        yield driver


@pytest.fixture(scope="module")
def scene(root, build, scratch):
    """The daemon's zone is nine hours ahead of the browser's."""
    with shop_scene(build, scratch, env={**os.environ, "TZ": "JST-9"}) as made:
        yield made


def timeline(daemon, **query):
    return json.loads(ask(daemon, f"/v1/timeline?{urlencode(query)}").body)


def test_all_panels_keep_the_window_that_the_page_opened_with(browser, scene, build, spawn):
    spinner = spawn(build("spinner.c"), 600)
    wait_until(lambda: cpu_seconds(spinner.pid) > 0.1, "the spinner")
    page = Page(browser, scene.url, pid=spinner.pid, last="2s")
    spinner.kill()
    page.click("#functions .name", "hot")

    def view():
        return page.state, page.text("#source"), page.rows()["hot"]

    link, source, _ = first = view()
    assert "last" not in link and page.window[1] - page.window[0] == pytest.approx(2)
    wait_until(lambda: not scene.daemon.dump("--last", "2s", "-p", spinner.pid).total,
               "the last two seconds to be empty")
    page.click(".chosen button", "Focus")
    assert "hot" in page.rows() and page.text("#source") == source
    page.back()
    assert view() == first
    page = Page(browser, scene.url, **link)
    assert view() == first


def test_a_link_may_spell_times_as_dump_does(browser, scene):
    start = int(scene.spike[0])
    spelt = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(start))
    page = scene.open(browser, **{"from": spelt, "to": "", "range": f"{spelt}+1s"})
    assert page.window[0] == start and page.span() == (start, start + 1)


def test_following_the_present_until_a_range_is_chosen(browser, scene):
    page = scene.open(browser)
    page.click("#follow")
    first = page.window
    assert first[1] > scene.window[1]
    page.run("window.row = document.querySelector('#functions [title=handle_request]');"
             "row.focus()")
    wait_until(lambda: not page.run("return row.isConnected"), "the next table")
    assert page.run("return document.activeElement.title") == "handle_request"
    assert page.window[1] > first[1]
    assert page.window[1] - page.window[0] == pytest.approx(first[1] - first[0], abs=0.003)
    page.run("document.querySelector('#findings button').click()")
    assert "follow" not in page.state and "moments" in page.state
    page.click("#follow")
    page.press("p")
    assert "follow" not in page.state and "range" in page.state


def test_the_earlier_range_is_before_whichever_was_chosen_first(browser, scene):
    page = scene.open(browser, range=word(scene.calm))
    page.click("#compare")
    drag_over(page, scene, scene.spike)
    assert page.span("before") == pytest.approx(scene.calm, abs=0.001)
    assert page.span() == pytest.approx(scene.spike, abs=0.5)
    assert page.rows()["compare_prices"][0].startswith("+")


def test_a_side_that_was_not_all_sampled_is_named(browser, scene):
    page = scene.open(browser, before=word((scene.window[0], scene.calm[1])),
                      range=word(scene.spike))
    assert "of Before were not sampled" in page.text("#notes")
    assert "of After" not in page.text("#notes")
    sides = page.span("before"), page.span()
    page.click("#open-window")
    page.click("#window-dialog button", "Show")
    assert (page.span("before"), page.span()) == sides

    gap = scene.window[0], scene.window[0] + 2
    for good, bad in ("before", "range"), ("range", "before"):
        page = scene.open(browser, **{good: word(scene.spike), bad: word(gap)})
        local = " – ".join(time.strftime("%H:%M:%S", time.gmtime(end)) for end in gap)
        assert re.search(local.replace("– ", r"– (\w+ \d+, )?"), page.text("#profile-message"))
        page.click("#profile-message button", "Choose another range")
        assert page.span(good) == scene.spike and bad not in page.state


def test_a_download_is_of_the_range_on_screen_and_says_whose_it_is(browser, scene, folder):
    page = scene.open(browser, range=word(scene.calm))
    page.hold("v1/profile")
    drag_over(page, scene, scene.spike, settles=False)
    page.wait_until_held()
    assert not page.find("#open-download").is_enabled()
    page.release()
    truth = scene.daemon.dump("--range", page.state["range"], "-p", scene.pid)
    assert Folded(page.download(folder, "folded").read_text()).stacks == truth.stacks
    picture, host = page.download(folder, "svg"), os.uname().nodename
    assert host[:8] in picture.name and f"-pid-{scene.pid}-cpu-" in picture.name
    assert f"CPU time of {host}, pid {scene.pid}" in picture.read_text()


def test_errors_speak_of_the_page_and_offer_only_what_mends_them(browser, scene):
    page = scene.open(browser, range=word(scene.spike), by="nonsense")
    assert "Roots: 'nonsense'" in page.text("#profile-message")
    assert page.texts("#profile-message button") == ["Change the filters"]
    page = scene.open(browser, range=word(scene.spike), type="nonsense")
    page.click("#profile-message button", "Show CPU time")
    assert page.span() == scene.spike and "compare_prices" in page.rows()

    for times in {"last": "never"}, {"last": "30000d"}, {"from": 4e9, "to": 4e9 + 3600}:
        page = Page(browser, scene.url, pid=scene.pid, **times)
        assert "--" not in page.text("#profile-message")
        page.click("#profile-message button", "Show the latest")
        assert "read_rows" in page.rows()


def test_keys_reach_the_peak_and_the_ends(browser, scene):
    page = scene.open(browser)
    page.press("p")
    step = page.run("return new URL(performance.getEntriesByType('resource').find(({ name }) =>"
                    "  name.includes('v1/timeline')).name).searchParams.get('step')")
    buckets = timeline(scene.daemon, range=word(scene.window), pid=scene.pid, step=step)["buckets"]
    chosen = next(each for each in reversed(buckets) if each["time"] <= page.span()[0])
    assert chosen["seconds"] == max(each["seconds"] for each in buckets)

    page = scene.open(browser, range=word(scene.spike))
    length = pytest.approx(scene.spike[1] - scene.spike[0], abs=0.003)
    for keys, end in ([Keys.HOME, Keys.LEFT], 0), ([Keys.END, Keys.RIGHT, Keys.RIGHT], 1):
        page.find("#chart").send_keys(*keys)
        assert page.span()[end] == pytest.approx(scene.window[end], abs=0.003)
        assert page.span()[1] - page.span()[0] == length
    page.find("#chart").send_keys(Keys.PAGE_UP)
    assert scene.window[1] - page.span()[1] >= (scene.window[1] - scene.window[0]) / 10 - 0.003

    page = scene.open(browser)
    page.find("#functions td button").send_keys(Keys.END)
    page.press(Keys.ENTER)
    assert page.state["function"] == list(page.rows())[-1]


def test_no_press_is_lost_to_a_slow_answer_or_a_menu(browser, scene):
    page = scene.open(browser)
    start, end = scene.window
    page.hold("v1/timeline")
    page.find("#by").send_keys("[[[")
    assert page.window[0] == pytest.approx(start - 1.5 * (end - start), abs=0.01)
    page.release()


# Of each cell's middle: 0 where nothing is drawn.
OPACITIES = """
const [cells, columns] = arguments, chart = document.getElementById('chart');
const copy = new OffscreenCanvas(chart.width, chart.height).getContext('2d');
copy.drawImage(chart, 0, 0);
return cells.map((cell) => copy.getImageData((Math.floor(cell / 50) + 0.5) / columns * chart.width,
  (1 - (cell % 50 + 0.5) / 50) * chart.height, 1, 1).data[3]);
"""


def test_a_young_history_and_its_heat_map_at_49_hz(browser, start_daemon, build, spawn):
    daemon = start_daemon()
    _, url = start_web(spawn, "--socket", daemon.socket)
    page = Page(browser, url, comm="^no such process$", last="1h")
    assert "The daemon sampled for only" in page.text("#profile-message")
    page.click("#profile-message button", "Follow the present")
    assert page.state["follow"]

    spinners = [spawn(build("spinner.c"), 600) for _ in range(2)]
    start = int(time.time()) + 1
    both = ",".join(str(each.pid) for each in spinners)

    def lone_empty_cells():
        end = int(time.time()) + 0.5
        if not start + 1 < end < time.time():
            return None
        buckets = timeline(daemon, range=word((start, end)), pid=spinners[0].pid,
                           step="20ms")["buckets"]
        cells = [i for i in range(1, len(buckets) - 1) if not buckets[i]["samples"]
                 and buckets[i - 1]["samples"] and buckets[i + 1]["samples"]]
        return cells and (end, cells)

    end, cells = wait_until(lone_empty_cells, "a cell that the timer skipped")
    for each in spinners:
        each.kill()
    window = {"from": start, "to": end, "view": "heat"}
    page = Page(browser, url, pid=spinners[0].pid, **window)
    columns = int(end) + 1 - start
    assert set(page.run(OPACITIES, cells, columns)) == {255}
    # The second half of the last second is outside the window.
    assert all(page.run(OPACITIES, list(range(50 * columns - 22, 50 * columns - 2)), columns))
    assert "not sampled" in page.text("#series")
    page = Page(browser, url, pid=both, **window)
    assert 0 < float(re.search(r"([\d.]+) CPU", page.text("#series"))[1]) <= daemon.status()["cpus"]


def test_an_idle_host(browser, root, folder, spawn):
    """No host that runs tests is idle. This daemon has its own pids, and samples too seldom."""
    daemon = Daemon(folder, "--frequency", 1, prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    try:
        quiet = wait_until(lambda: [
            each["time"] for each in timeline(daemon, last="2s", step="20ms", limit=0)["buckets"]
            if each["sampled_seconds"] == 0.02 and not each["samples"]], "a moment without samples")
        _, url = start_web(spawn, "--socket", daemon.socket)
        page = Page(browser, url, **{"from": quiet[0], "to": round(quiet[0] + 0.02, 3)})
        assert "The host was idle" in page.text("#profile-message")
        assert not page.find("#time-message").is_displayed() and not page.errors()
    finally:
        daemon.kill()


def test_a_link_into_a_rolled_up_step_shows_that_step(browser, start_daemon, build, spawn):
    """A preloaded library sets the first daemon's clock back, so that its samples are old."""
    behind = 1200
    first = start_daemon(env={**os.environ, "CLOCK_BEHIND": str(behind),
                              "LD_PRELOAD": str(build("shifted_clock.c", "-shared", "-fPIC"))})
    spinner = spawn(build("spinner.c"), 0.5, stdout=subprocess.DEVNULL)
    spinner.wait()
    _, url = start_web(spawn, "--socket", first.socket)
    page = Page(browser, url, pid=spinner.pid, last="5m")
    assert "hot" in page.rows() and page.window[1] < time.time() - behind
    second = max(timeline(first, range=word(page.window), pid=spinner.pid, step="1s")["buckets"],
                 key=lambda bucket: bucket["samples"])["time"]
    inside, step = word((second, second + 1)), second // 10 * 10
    first.stop()

    daemon = start_daemon("--set", "history.exact_age=1s", "--set", "history.save_interval=10ms",
                          folder=first.folder)
    wait_until(lambda: timeline(daemon, range=inside, pid=spinner.pid)["resolution_seconds"] == 10,
               "the roll-up")
    for state in {"range": inside}, {"from": second, "to": second + 1}:
        page = Page(browser, url, pid=spinner.pid, **state)
        assert (page.span() if "range" in state else page.window) == (step, step + 10)
        assert "hot" in page.rows()
        assert "range" not in state or "kept in steps of 10 s" in page.text("#notes")
    page.click("#show-threads")
    assert "rolled up" in page.text("#threads-message")

"""The viewer in a real browser, on a real daemon's history of a service with a planted spike."""
import gzip
import json
import math
import subprocess
from xml.etree import ElementTree

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from chromium import start_browser
from harness import Folded, emberctl
from serving import ask
from shop import HOSTILE_PROCESS, across, drag_over, shop_scene, word
from viewer import Page, start_web

HOSTILE = "<script>alert(document.domain)</script>"


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture(scope="module")
def scene(root, build, scratch):
    with shop_scene(build, scratch) as made:
        yield made


@pytest.fixture
def visit(browser, scene):
    """Opens the page on our own service. Whatever a test does there, the console stays clean."""
    yield lambda **state: scene.open(browser, **state)
    assert browser.get_log("browser") == []


def dump(scene, span, *options):
    return scene.daemon.dump("--range", span, "--pid", scene.pid, *options)


def number(text):
    return float(text.partition("%")[0])


def assert_percent(text, share):
    assert number(text) == pytest.approx(100 * share, abs=0.051)


def test_a_drag_over_the_spike_names_the_guilty_function(visit, scene):
    page = visit()
    assert {"compare_prices", "read_rows"} <= set(page.rows())
    drag_over(page, scene, scene.spike)
    chosen = page.span()
    assert chosen == pytest.approx(scene.spike, abs=0.5)
    name, (self_share, _) = next(iter(page.rows().items()))
    truth = dump(scene, page.state["range"])
    assert name == "compare_prices"
    assert_percent(self_share, truth.where(lambda stack: stack[-1] == name).total / truth.total)
    assert abs(page.box("rebuild_index")["share"] - truth.share("rebuild_index")) < 0.01

    page.click("#functions tr.function")
    assert list(page.rows("#callers")) == ["sort_catalog"]
    page.click("#callers tr.function")
    assert list(page.rows("#callers")) == ["rebuild_index"]
    assert list(page.rows("#callees"))[0] == "compare_prices"


def test_the_timeline_draws_use_and_gaps(visit, scene):
    page = visit(pid=f"{scene.pid},{scene.other}")
    assert page.text("#series").splitlines()[:2] == ["shop", HOSTILE_PROCESS]
    assert "not sampled" in page.text("#series")
    gap, calm, spike = [page.filled("#chart", "--series", *(across(scene, end) for end in span))
                        for span in [(scene.window[0], scene.window[0] + 2.5), scene.calm,
                                     scene.spike]]
    assert gap == 0 < calm < spike
    page.drag((0.02, 0.5), (across(scene, scene.window[0] + 2), 0.5))
    assert "Nothing was sampled" in page.text("#profile-message")
    page.back()
    page.click("#series button", HOSTILE_PROCESS)
    assert page.box(HOSTILE_PROCESS)["share"] > 0.95 and "compare_prices" not in page.rows()
    assert "shop" not in page.text("#series")


def test_the_heat_map_chooses_parts_of_seconds(visit, scene):
    page = visit()
    page.click("#show-heat")
    first, columns = scene.window[0], math.ceil(scene.window[1]) - scene.window[0]
    start = scene.spike[0] + 0.2
    page.drag(*[((int(moment) - first + 0.5) / columns, 1 - (moment % 1 // 0.02 + 0.5) / 50)
                for moment in (start, start + 0.6)])
    chosen = page.span()
    assert chosen == pytest.approx((start, start + 0.6), abs=0.045)
    assert page.box("rebuild_index")["share"] > 0.9
    source = page.text("#source")
    page.click("#show-timeline")
    assert page.text("#source") == source


def test_zoom_hover_and_links(visit, scene):
    page = visit(range=word(scene.spike))
    truth = dump(scene, word(scene.spike))
    page.click_box("copy_items", presses=False)
    assert f"{100 * truth.share('copy_items'):.2f}%" in page.text("#tooltip")
    page.click_box("copy_items")
    assert page.box("copy_items")["share"] > 0.98 and not page.box("sort_catalog")
    link = page.state
    page.back()
    assert page.box("sort_catalog") and not page.find("#reset-zoom").is_displayed()
    page = visit(**link)
    assert page.box("copy_items")["share"] > 0.98 and page.text(".chosen .name") == "copy_items"
    page.click("#reset-zoom")
    assert page.box("sort_catalog")


def test_icicle_and_reversed(visit, scene):
    page = visit(range=word(scene.spike))
    table = page.rows()

    def leaf_is_above_main():
        return page.box("compare_prices")["y"] < page.box("main")["y"]

    assert leaf_is_above_main()
    page.click("#icicle")
    assert not leaf_is_above_main()
    page.click("#reverse")
    assert leaf_is_above_main() and page.rows() == table
    page.click("#functions tr.function")
    assert list(page.rows("#callers")) == ["sort_catalog"]


def test_search_counts_each_stack_once(visit, scene):
    page = visit()
    plain = page.box("sort_catalog")["color"]
    page.press("/", "^(sort_cat|compare_pr)")
    assert_percent(page.text("#matched"), dump(scene, word(scene.window)).share("sort_catalog"))
    assert set(page.rows()) == {"sort_catalog", "compare_prices"}
    match = page.box("sort_catalog")["color"]
    assert plain != match == page.box("compare_prices")["color"] != page.box("main")["color"]
    page.press("(")
    assert page.text("#matched") == "Not a valid regex"
    page.press("absent)")
    assert page.text("#matched") == "No match"


def test_the_table_sorts(visit):
    page = visit()
    page.click("#sort-total")
    totals = [number(total.lstrip("<")) for _, total in page.rows().values()]
    assert totals == sorted(totals, reverse=True) and totals[0] > totals[-1]
    page.click("#sort-name")
    assert list(page.rows()) == sorted(page.rows())
    page.click("#sort-name")
    assert list(page.rows()) == sorted(page.rows(), reverse=True)


def test_filters(visit, scene):
    page = visit(function="render_page")
    page.click(".chosen button", "Focus")
    assert "escape_html" in page.rows() and "read_rows" not in page.rows()
    page.click("#open-filters")
    page.find("[name=hide]").send_keys("^escape_", Keys.ENTER)
    page.settle()
    assert HOSTILE in page.rows() and "escape_html" not in page.rows()
    for key in ("unit", "container", "comm"):
        page = visit(**{key: "0123abcd"})
        assert "No samples match" in page.text("#profile-message")
        assert "shop" not in page.text("#series")
    page.click("#chips button")
    assert "comm" not in page.state and "shop" in page.text("#series") and page.rows()
    Select(page.find("#by")).select_by_value("pid")
    page.settle()
    assert f"shop-{scene.pid}" in page.text("#series") and page.box(f"shop-{scene.pid}")


def test_compare(visit, scene):
    page = visit(range=word(scene.spike))
    page.click("#compare")
    drag_over(page, scene, (scene.calm[0], scene.calm[1] - 0.3))
    name, (change, _) = next(iter(page.rows().items()))
    assert name == "compare_prices" and change.startswith("+")
    assert "The total went from" in page.text("#notes")
    assert "The smallest change that these samples could show" in page.text("#notes")
    red, _, blue, _ = page.box("sort_catalog")["color"]
    assert red > blue + 100
    red, _, blue, _ = page.box("handle_request")["color"]
    assert blue > red + 100
    page.click("#source button", "Swap")
    assert page.rows()["compare_prices"][0].startswith("−")

    page = visit(range=word(scene.calm), before=word(scene.calm))
    assert "Nothing changed by more than noise" in page.text("#functions")
    assert page.box("handle_request")["color"] == page.box("all")["color"]


def test_the_diff_route_agrees_with_emberctl(scene):
    before, after = word(scene.calm), word(scene.spike)
    route = f"/v1/diff?pid={scene.pid}&after={after}"
    printed = scene.daemon.ctl("diff", before, after, "-p", scene.pid, "--format", "folded").stdout
    assert "compare_prices" in printed
    assert ask(scene.daemon, f"{route}&before={before}&format=folded").body.decode() == printed
    for query, status, phrase in [("", 400, b"before is missing"), ("&before=x", 400, b"before: "),
                                  (f"&before={before}&format=pprof", 400, b"cannot be written"),
                                  ("&before=-2h..-1h", 422, b"holds nothing")]:
        answer = ask(scene.daemon, route + query)
        assert answer.status == status and phrase in answer.body


def test_downloads(visit, scene, folder):
    page = visit(range=word(scene.spike), ignore="copy_items")
    truth = dump(scene, word(scene.spike), "--ignore", "copy_items")
    files = {name: page.download(folder, name) for name in
             ["folded", "svg", "pprof", "speedscope", "json", "dot", "top", "perf-script", "ember",
              "trace", "otlp"]}
    assert len(page.browser.find_elements("css selector", "#formats button")) == len(files)
    assert Folded(files["folded"].read_text()).stacks == truth.stacks
    for name in ("ember", "pprof", "perf-script"):
        assert Folded(emberctl("render", files[name]).stdout).total == truth.total
    assert ElementTree.parse(files["svg"]).getroot().tag.endswith("svg")
    saved = json.loads(files["json"].read_text())
    assert {tuple(saved["frames"][frame]["name"] for frame in stack)
            for stack in saved["stacks"]} == set(truth.stacks)
    for name, path in files.items():
        content = gzip.decompress(path.read_bytes()) if name == "pprof" else path.read_bytes()
        assert name == "ember" or b"compare_prices" in content


def test_capture_with_progress_then_filter_and_download_it(visit, scene, folder):
    page = visit()
    page.start_capture(600)
    page.wait_for("#progress", "1 of 600 s")
    assert 0 < page.find("#progress progress").get_property("position") < 0.5
    page.browser.refresh()
    page.wait_for("#progress", "of 600 s")
    page.click("#progress .stop")
    assert scene.daemon.status()["captures"] == 0
    assert "read_rows" in page.rows() and "compare_prices" not in page.rows()
    captured = Folded(page.download(folder, "folded").read_text())
    assert {stack[0] for stack in captured.stacks} <= {"shop", "[lost]"}
    assert_percent(page.rows()["read_rows"][1], captured.share("read_rows"))
    page.click("#functions .name", "read_rows")
    page.click(".chosen button", "Ignore")
    assert "read_rows" not in page.rows() and "escape_html" in page.rows()
    page.click("#source button")
    assert "compare_prices" in page.rows()


def test_a_capture_of_another_type_ends_by_itself(visit):
    page = visit()
    page.start_capture(1, "syscall")
    page.wait_for("#title", "Time in system calls")
    page.settle()
    assert any("poll" in name for name in page.rows())
    page.click_box("main", presses=False)
    assert page.text("#tooltip").endswith((" ms", " s"))


def test_a_refused_capture_shows_the_reason(visit, scene):
    page = visit(tid="nonsense")
    page.start_capture(1)
    page.wait_for("#capture-error", "nonsense")
    assert "capture" not in page.state and all("400" in error for error in page.errors())


def test_names_stay_text(visit, scene):
    page = visit(pid=f"{scene.pid},{scene.other}", search=HOSTILE[:8], ignore="<b>")
    page.click("#functions .name", HOSTILE)
    assert page.text(".chosen .name") == HOSTILE
    page.click_box(HOSTILE, presses=False)
    assert page.text("#tooltip .name") == HOSTILE
    page.click(".chosen button", "Focus")
    assert page.box(HOSTILE)["share"] > 0.2 and "<script>alert" in page.text("#chips")
    assert page.browser.execute_script(
        "return [document.scripts.length, document.images.length]") == [1, 1]


def test_the_policy_refuses_markup_and_other_origins(visit):
    page = visit()
    assert page.browser.execute_script(
        "try { document.body.innerHTML = '<b></b>'; } catch ({ name }) { return name; }"
    ) == "TypeError"
    elsewhere = page.browser.current_url.replace("127.0.0.1", "localhost")
    assert page.browser.execute_async_script(
        "addEventListener('securitypolicyviolation', ({ violatedDirective: rule }) =>"
        "  rule === 'connect-src' && arguments[1](true));"
        "fetch(arguments[0], { mode: 'no-cors' }).then(() => arguments[1](false), () => {});",
        elsewhere)
    assert page.errors()


def test_quality_leads_to_advice(visit, build, spawn, scene):
    stripped = build("three_paths.c", "-s", name="stripped")
    process = spawn(stripped, 0.3, stdout=subprocess.DEVNULL)
    process.wait()
    page = visit(**{"pid": process.pid, "from": "", "to": "", "last": "5m"})
    assert "named" in page.text("#quality.flawed")
    page.click("#quality")
    page.wait_for("#advice", str(stripped))
    assert "debug" in page.text("#advice .fix")


def test_quality_tells_of_missing_runtime_frames(visit, spawn, scene):
    process = spawn("lua5.4", "-e", "repeat for i = 1, 1e5 do end until os.clock() > 0.5")
    process.wait()
    page = visit(**{"pid": process.pid, "from": "", "to": "", "last": "5m"})
    assert "% lack runtime frames" in page.text("#quality.flawed")
    page.click("#quality")
    page.wait_for("#advice", "missing Lua frames")
    assert "runtime unsupported" in page.text("#measures")


def test_the_keyboard_alone(visit, scene):
    page = visit(range=word(scene.spike))
    page.find("#chart").send_keys(Keys.LEFT)
    moved = page.span()
    assert moved[0] < scene.spike[0] and moved[1] < scene.spike[1]
    page.find("#chart").send_keys(Keys.SHIFT, Keys.RIGHT)
    assert page.span() == (moved[0], scene.spike[1])
    page.press("+")
    assert scene.window[0] < float(page.state["from"]) < moved[0]
    page.find("#flame").send_keys(Keys.UP, Keys.UP, Keys.ENTER)
    assert page.state["function"] == page.text("#tooltip .name") == "_start"
    zoom = page.state["zoom"]
    page.press(Keys.BACKSPACE)
    assert zoom != page.state["zoom"] and zoom.startswith(page.state["zoom"])
    page.press(Keys.ESCAPE, "i", "h")
    assert "zoom" not in page.state and page.state["icicle"] and page.state["view"] == "heat"
    page.find("#functions td button").send_keys(Keys.DOWN)
    page.press(Keys.ENTER)
    assert page.state["function"] == list(page.rows())[1]
    page.press("?")
    assert page.find("#help-dialog").is_displayed()


def test_dark_and_narrow(visit, browser, scene):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 375, "height": 800, "deviceScaleFactor": 2, "mobile": False})
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                            {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    try:
        page = visit(range=word(scene.spike), before=word(scene.calm), function=HOSTILE)
        assert browser.execute_script(
            "return document.documentElement.scrollWidth <= document.documentElement.clientWidth")
        assert max(page.box("all")["color"][:3]) < 100
        page.click("#theme")
        assert min(page.box("all")["color"][:3]) > 200
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
        browser.execute_script("localStorage.clear()")


def test_callers_and_callees_have_room_on_a_small_laptop(visit, browser):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                            {"width": 1366, "height": 650, "deviceScaleFactor": 1, "mobile": False})
    try:
        in_sight = visit(function="handle_request", **{"user-only": "true"}).run(
            "const { bottom } = document.getElementById('calls').getBoundingClientRect();"
            "return [...document.querySelectorAll('#calls .function .name')].filter((name) =>"
            "  name.getBoundingClientRect().bottom <= Math.min(bottom, innerHeight))"
            "  .map((name) => name.textContent);")
        assert {"main", "render_page", "read_rows", "parse_headers"} <= set(in_sight)
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_failures_say_what_to_do(visit, browser, spawn, scene):
    page = visit(focus="(")
    assert "not a regular expression" in page.text("#profile-message")
    page.click("#profile-message button", "Change the filters")
    assert page.find("[name=focus]").get_property("value") == "("
    page = visit(capture="0123")
    assert "expired" in page.text("#profile-message")

    web, url = start_web(spawn, "--socket", scene.daemon.socket)
    page = Page(browser, url, pid=scene.pid)
    assert page.rows() and "shop" in page.text("#series")
    web.terminate()
    assert web.wait() == 0
    page.click("#lengths button", "1h")
    assert all("still running" in page.text(f"#{panel}-message") for panel in ("time", "profile"))
    assert page.errors()

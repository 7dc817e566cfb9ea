"""emberctl web on saved profiles, with no daemon; and how names, searches and callers are shown."""
import os
import re
from urllib.parse import urlsplit

import pytest
from selenium.webdriver import ActionChains

from chromium import start_browser
from harness import WORKLOADS, Folded, emberctl, unique_name
from serving import ask, assert_one_line
from viewer import Page, start_web

BASKET = ("shop::Basket<std::map<std::basic_string<char, std::char_traits<char> >, "
          "std::vector<shop::Item> > >")
METHODS = ["add", "remove", "total", "operator[]"]
BEFORE = """\
app;main;fib (py.py);fib (py.py) 20
app;main;gone 30
app;main;[unknown] 7
app;main;work 43
"""
AFTER = "".join([
    "app;main;fib (py.py);fib (py.py);fib (py.py) 300\n", "app;main;[unknown] 70\n",
    *(f"app;main;{BASKET}::{method} 100\n" for method in METHODS),
    *(f"app;main;caller{i};fib (py.py) {10 * i}\n" for i in range(1, 5)), "app;main;work 130\n"])
NO_DAEMON = {**os.environ, "EMBER_SOCKET": "/nonexistent/emberd.sock"}


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture
def files(folder):
    (folder / "<b>before.folded").write_text(BEFORE)
    (folder / "after.folded").write_text(AFTER)
    return folder / "after.folded", folder / "<b>before.folded"


@pytest.fixture
def visit(browser, spawn, files):
    _, url = start_web(spawn, *files, env=NO_DAEMON)
    return lambda **state: Page(browser, url, **state)


def test_files_open_in_every_format_that_is_read(browser, spawn, files, folder):
    paths = [folder / f"profile.{ending}" for ending in ("pprof", "ember", "speedscope.json")]
    for path in paths:
        emberctl("render", files[0], "-o", path)
    with files[0].open() as piped:
        _, url = start_web(spawn, *paths, "-", stdin=piped, env=NO_DAEMON)
    page = Page(browser, url)
    assert not page.find("#time").is_displayed() and not page.find("#open-capture").is_displayed()
    for number in range(1, 5):
        page.choose("#file", number)
        assert page.rows()["work"] == ["13.0%", "13.0%"]
    page.click("#quality")
    page.wait_for("#advice", "Advice")
    assert not page.errors()


def test_files_are_compared_filtered_and_saved(visit, files, folder):
    page = visit()
    assert page.texts("#file option") == [str(path) for path in files]
    page.choose("#base", 2)
    assert page.rows()["gone"][0].startswith("−")
    page = visit(file=2, function="gone")
    page.click(".chosen button", "Ignore")
    saved = page.download(folder, "folded")
    kept = Folded(BEFORE).where(lambda stack: "gone" not in stack)
    assert "before.folded" in saved.name
    assert Folded(saved.read_text()).stacks == kept.stacks
    page = visit(unit="api")
    assert "does not say which unit" in page.text("#profile-message")
    page.click("#profile-message button", "Change the filters")


def test_what_cannot_be_opened_is_refused(spawn, files, folder):
    (folder / "empty.pprof").write_bytes(b"\x1f\x8b\x08")
    for path in folder / "absent", folder / "empty.pprof":
        assert_one_line(emberctl("web", files[0], path, status=None), 1, path)
    assert_one_line(emberctl("web", "--symfs", folder, status=None, env=NO_DAEMON), 2, "--symfs")
    url = urlsplit(start_web(spawn, files[0])[1])
    for route, status in [("saved/profile?file=2", 404), ("saved/profile?list=main", 400),
                          ("saved/profile?lanes", 400), ("timeline", 404)]:
        assert ask(url.port, f"{url.path}v1/{route}").status == status


@pytest.mark.parametrize("text, share", [("fib (py.py)", 40), ("operator[]", 10), ("[unknown]", 7)])
def test_a_search_for_a_name_as_it_is_shown(visit, browser, files, folder, text, share):
    page = visit()
    page.press("/", text)
    assert page.text("#matched") == f"{share}.00% matched" and len(page.rows()) == 1
    emberctl("render", files[0], "-o", folder / "flame.svg")
    browser.get((folder / "flame.svg").as_uri())
    ActionChains(browser).send_keys("/", text).perform()
    assert page.texts("#matched") == [f"{share}.00% matched"]


def test_a_search_in_a_comparison_counts_both_sides(visit):
    assert re.fullmatch(r"\d+ → 0 .*\(vanished\) matched",
                        visit(base=2, search="gone").text("#matched"))


# What is painted in the flame graph as the page is drawn anew.
LABELS = """
const labels = [], { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
prototype.fillText = (text) => labels.push(text);
document.getElementById('icicle').click();
prototype.fillText = fillText;
return labels;
"""

# The text of each name that is not cut off at all.
WHOLE_PARTS = """
return [...document.querySelectorAll('#functions .name > *')].filter((part) =>
  part.scrollWidth <= part.clientWidth &&
  part.getBoundingClientRect().right <= part.closest('td').getBoundingClientRect().right)
  .map((part) => part.textContent);
"""


def test_methods_of_one_template_keep_their_own_names(visit):
    page = visit(focus="Basket")
    assert {f"::{method}" for method in METHODS} <= set(page.run(WHOLE_PARTS))
    assert {f"shop::Basket<…>::{method}" for method in METHODS} <= set(page.run(LABELS))


# Calls a function of one of the page's modules with each list of arguments.
CALL = """
const [module, name, calls, done] = arguments;
import(new URL(module, document.querySelector('script[type=module]').src))
  .then((loaded) => done(calls.map((each) => loaded[name](...each))));
"""

SHORTENED = {
    ("com.example.shop.basket.BasketService.addItem", 26): "…BasketService.addItem",
    ("github.com/shop/basket.(*Basket).Add", 16): "…(*Basket).Add",
    (f"void {BASKET}::put<int>(int)", 16): "…put<int>(int)",
    ("std::pair<int, int> shop::split<int>(int)", 24): "shop::split<int>(int)",
    ("bool shop::Item::operator<(shop::Item)", 24): "…operator<(shop::Item)",
    ("shop::Basket::total(int) const", 20): "…total(int) const",
    ("operator new(unsigned long)", 14): "operator new(…",
    ("Basket.add_item (shop.py)", 20): "…add_item (shop.py)",
    ("fibonacci (py.py)", 12): "fibonacci (…",
    ("libstdc++.so.6+0x12", 14): "libstdc+…+0x12",
    ("tcp_sendmsg_locked.isra.0", 12): "tcp_sendmsg…",
    ("shop-checkout.service", 12): "shop-checko…",
}


def test_shortened_names_keep_what_tells_them_apart(visit):
    labels = visit().browser.execute_async_script(CALL, "flame_graph.js", "shorten", [*SHORTENED])
    assert dict(zip(SHORTENED, labels)) == SHORTENED


def test_a_note_on_memory_growth_points_to_the_memory_row(visit):
    """The daemon writes it only when the whole host uses pages too fast."""
    note = "growth is missing for part of this time: timeline --type rss has the whole"
    assert visit().browser.execute_async_script(CALL, "failures.js", "reword", [[note]]) == [
        "Growth is missing for part of this time: the Memory row has the whole."]


def test_callers_are_those_of_peek(visit, files):
    page = visit(function="fib (py.py)")
    printed = emberctl("render", files[0], "--peek", "^fib").stdout
    peeked = {name: [f"{float(share):.1f}%"]
              for share, name in re.findall(r"([\d.]+)% \|   (.+)", printed)}
    assert page.rows("#callers") == peeked and len(peeked) == 5 and not page.rows("#callees")
    assert page.texts("#callers th") == ["Callers", "Of its total"]


def test_lines_inlined_frames_and_threads_of_a_saved_capture(browser, daemon, spawn, build, folder):
    saved, name = folder / "inlined.ember", unique_name()
    daemon.ctl("capture", "-F", 499, "-o", saved, "--", build("inlined.c", "-g", name=name), 0.5)
    source = (WORKLOADS / "inlined.c").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if "/* in inner */" in text)
    for url, state in [(start_web(spawn, saved, env=NO_DAEMON)[1], {}),
                       (start_web(spawn, "--socket", daemon.socket)[1],
                        {"comm": name, "last": "5m"})]:
        page = Page(browser, url, function="host", **state)
        page.click(".chosen button", "Lines")
        own, middle, inner, *_ = page.texts("#lines td.name")
        assert own.startswith("inlined.c:") and middle.startswith("middle inlined.c:")
        assert inner == f"inner inlined.c:{line}"
        page.click("#show-threads")
        assert page.filled("#lanes", "--state-running") > 0 and not page.errors()

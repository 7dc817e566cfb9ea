"""The flame graph's interactions, in a real browser."""
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from chromium import start_browser
from harness import emberctl, wait_until
from reports import render, saved

STACKS = ("app;main;parse;tokenize 300000\napp;main;parse;parse;checksum 100000\n"
          "app;main;load;checksum 200000\napp;main;load;read;vfs_read_[k] 399000\n"
          "app;main;rare 999\napp;main;rare;needle 1\n")


@pytest.fixture(scope="module")
def browser():
    with start_browser() as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

    def box(self, name):
        """The rectangle of the first box of that name, or None."""
        return self.browser.execute_script(
            "const box = [...document.querySelectorAll('#frames > g')].find("
            "  (group) => group.firstChild.textContent.startsWith(arguments[0] + ' ('));"
            "return box && box.querySelector('rect');", name)

    def share(self, name):
        return self.box(name).rect["width"] / self.box("all").rect["width"]

    def text(self, selector):
        return [element.get_attribute("textContent")
                for element in self.browser.find_elements(By.CSS_SELECTOR, selector)]

    def is_in_window(self, element):
        return self.browser.execute_script(
            "const area = arguments[0].getBoundingClientRect();"
            "return area.top >= 0 && area.bottom <= innerHeight + 1;", element)

    def click(self, element):
        ActionChains(self.browser, duration=0).click(element).perform()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()


@pytest.fixture
def show(browser, folder):
    def open_page(stacks=STACKS, *options):
        render(saved(folder, "stacks.folded", stacks), "-o", folder / "flame.svg", *options)
        return Page(browser, folder / "flame.svg")

    yield open_page
    assert browser.get_log("browser") == []


def test_hover_gives_the_details(show, browser):
    page = show()
    ActionChains(browser, duration=0).move_to_element(page.box("vfs_read")).perform()
    assert page.text("#details span") == [
        "vfs_read", "39.90% · 399,000 samples", "self 399,000 samples  ·  kernel"]
    assert page.text("#legend tspan:not(.swatch)") == ["native", "kernel"]
    assert "1,000,000 samples" in page.text(".subtitle")[0]


def test_a_click_zooms_and_reset_undoes_it(show, browser):
    page = show()
    assert page.share("parse") == pytest.approx(0.4, abs=0.01)
    page.click(page.box("parse"))
    assert (page.share("parse"), page.share("main"), page.box("load")) == (1, 1, None)
    assert page.share("tokenize") == pytest.approx(0.75, abs=0.01)
    page.click(browser.find_element(By.ID, "reset"))
    assert page.share("parse") == pytest.approx(0.4, abs=0.01)


def test_search_counts_each_sample_once_and_finds_what_is_too_narrow_to_draw(show):
    page = show()
    page.press("/", "parse|checksum")
    assert page.text("#matched") == ["60.00% matched"]
    assert sorted(page.text(".match text")) == ["checksum", "checksum", "parse", "parse"]
    page.press(Keys.ESCAPE, "/", "((")
    assert page.text("#matched") == ["Not a valid regex"]
    page.press("absent))")
    assert page.text("#matched") == ["No match"]
    page.press(Keys.ESCAPE, "/", "needle")
    assert page.box("needle") is None and page.text(".trail title")[-1].startswith("rare (")
    page.press(Keys.ESCAPE, "/", "rare", Keys.ENTER, Keys.ENTER)
    assert page.share("rare") == 1 and page.box("needle")


@pytest.mark.parametrize("options, deeper", [([], Keys.UP), (["--inverted"], Keys.DOWN)])
def test_the_keyboard_moves_zooms_and_resets(show, options, deeper):
    page = show(STACKS, *options)
    page.press(*[deeper] * 4)
    assert page.text("#details .name") == ["load"]
    page.press(Keys.RIGHT, Keys.ENTER)
    assert page.share("parse") == 1
    page.press(Keys.BACKSPACE)
    assert page.box("load") and page.text(".caller text") == ["all", "app"]
    page.press(Keys.ESCAPE)
    assert page.text(".caller") == []


def test_a_tall_graph_opens_at_its_roots_with_its_controls_in_view(show, browser):
    page = show(";".join(f"level{i}" for i in range(200)) + " 1\n")
    for element in page.box("all"), *browser.find_elements(By.CSS_SELECTOR, "#search, #details"):
        wait_until(lambda: page.is_in_window(element), "the page to scroll", timeout=10)
    page.press("/", "level150", Keys.ENTER)
    assert page.is_in_window(page.box("level150"))


def test_it_fills_the_window_unless_given_a_width(show):
    assert show().box("all").rect["width"] > 1300
    assert show(STACKS, "--width", 500).box("all").rect["width"] == pytest.approx(468, abs=2)


def test_a_narrow_box_keeps_the_end_of_a_qualified_name(show):
    page = show("big 90\nengine::storage::btree::Cursor<a::b>::seek 10\n", "--width", 800)
    assert page.text("#frames text")[-1] == "…seek"


def test_a_narrow_box_keeps_the_offset_of_an_unnamed_frame(show):
    page = show("big 85\nlibverylongname.so.1+0x12ab 15\n", "--width", 800)
    assert page.text("#frames text")[-1] == "libvery…+0x12ab"


def test_narrow_neighbours_are_one_box_and_a_click_on_it_zooms(show):
    page = show("a;big 90000\n" + "".join(f"a;small{i} {1 + (i == 7)}\n" for i in range(9000)))
    page.click(page.box("9,000 narrow frames"))
    page.click(page.box("9,000 narrow frames"))
    assert page.share("small7") == 1


def test_search_takes_brackets_as_text_and_gives_the_share_of_the_zoom(show):
    page = show("a;[odd] 1\na;do 3\nb 4\n")
    page.click(page.box("a"))
    page.press("/", "[odd]")
    assert page.text("#matched") == ["25.00% of the zoom matched"]


def test_names_cannot_run_as_script(show, browser):
    names = ["</metadata><script>window.ran=1</script>", "]]><img src=x onerror='window.ran=1'>",
             '"+(window.ran=1)+"', "\\", "__proto__"]
    page = show("".join(f"{name} 1\n" for name in names), "--title", names[0])
    for name in names:
        page.click(page.box(name))
        assert page.text("#details .name") == [name]
        page.press(Keys.ESCAPE)
    assert browser.execute_script("return window.ran") is None
    assert len(page.text("script")) == 1 and page.text("#title") == [names[0]]


def test_a_diff_tells_both_sides(browser, folder):
    emberctl("diff", saved(folder, "before", "a;gone 500\na;b 100\n"),
             saved(folder, "after", "a;b 300\n"), "--normalize", "none", "-o", folder / "diff.svg")
    page = Page(browser, folder / "diff.svg")
    page.click(page.box("b"))
    assert page.text("#details .amount") == ["100 → 300 samples (+200.0%)"]
    page.press(Keys.ESCAPE)
    assert page.text(".vanished text") == ["gone"]

"""Driving the viewer as a user does."""
import subprocess
from urllib.parse import parse_qsl, urlencode, urlsplit

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By

from harness import EMBERCTL, wait_until

# The tables follow the graph by a frame and a task.
SETTLED = """
const done = arguments[0];
const isIdle = () => !document.querySelector('[aria-busy=true]:not([hidden])');
const check = () => requestAnimationFrame(() => setTimeout(isIdle() ? done : check));
check();
"""

# The graph is a canvas, so a box is found as a user finds it: by pointing and reading.
FIND_BOX = """
const flame = document.getElementById('flame'), tip = document.getElementById('tooltip');
const { left, right, top, bottom } = flame.getBoundingClientRect();
const outline = document.getElementById('flame-cursor'), scale = devicePixelRatio;
try {
  for (let y = Math.floor(bottom) - 9; y > top; y -= 18) {
    for (let x = Math.ceil(left); x < right; x += 8) {
      flame.dispatchEvent(new PointerEvent('pointermove', { clientX: x, clientY: y }));
      if (tip.hidden) continue;
      const box = outline.getBoundingClientRect(), middle = box.left + box.width / 2;
      x = Math.max(x, box.right);
      if (tip.firstChild.textContent !== arguments[0] || box.width < 8) continue;
      const copy = new OffscreenCanvas(flame.width, flame.height).getContext('2d');
      copy.drawImage(flame, 0, 0);
      const pixel = copy.getImageData((middle - left) * scale, (box.top - top + 2) * scale, 1, 1);
      return { x: middle, y, share: box.width / (right - left), color: [...pixel.data] };
    }
  }
  return null;
} finally {
  flame.dispatchEvent(new PointerEvent('pointerleave'));
}
"""

# The share of a canvas, from one place across to another, that has a colour of the style sheet.
FILLED = """
const [selector, property, left, right] = arguments, canvas = document.querySelector(selector);
const color = getComputedStyle(canvas).getPropertyValue(property).trim();
const wanted = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
copy.drawImage(canvas, 0, 0);
const { data } =
  copy.getImageData(left * canvas.width, 0, (right - left) * canvas.width, canvas.height);
return data.filter((_, i) => i % 4 === 0 &&
  wanted.every((value, part) => Math.abs(data[i + part] - value) < 8)).length / (data.length / 4);
"""

# Stands in for a slow network: answers to these requests arrive only at release().
HOLD = """
const [pattern] = arguments, plain = fetch;
const released = new Promise((resolve) => { window.release = resolve; });
window.held = 0;
window.fetch = async (url, options) => {
  const answer = await plain(url, options);
  if (new RegExp(pattern).test(url)) {
    window.held++;
    await released;
  }
  return answer;
};
"""


def start_web(spawn, *arguments, prefix=(), **options):
    """Runs `emberctl web`, and gives its process and its URL."""
    process = spawn(*prefix, EMBERCTL, "web", "-q", *arguments, stdout=subprocess.PIPE, text=True,
                    **options)
    with process.stdout:
        url = process.stdout.readline().strip()
    assert url.startswith("http://127.0.0.1:"), url
    return process, url


class Page:
    def __init__(self, browser, url, **state):
        self.browser = browser
        browser.get("about:blank")
        self.errors()
        browser.get(f"{url.partition('#')[0]}#{urlencode(state)}")
        self.settle()

    def settle(self):
        self.browser.execute_async_script(SETTLED)

    def errors(self):
        """What the console has gained since the last call."""
        return [entry["message"] for entry in self.browser.get_log("browser")]

    @property
    def state(self):
        return dict(parse_qsl(urlsplit(self.browser.current_url).fragment))

    def span(self, key="range"):
        return tuple(map(float, self.state[key].split("..")))

    @property
    def window(self):
        state = self.state
        return float(state["from"]), float(state["to"])

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map((each) => each.textContent)", selector)

    def filled(self, canvas, color, left=0, right=1):
        return self.run(FILLED, canvas, color, left, right)

    def hold(self, pattern):
        self.run(HOLD, pattern)

    def wait_until_held(self):
        wait_until(lambda: self.run("return held"), "an answer to be held")

    def release(self):
        self.run("release()")
        self.settle()

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).text

    def wait_for(self, selector, text):
        """The element may come and go meanwhile."""
        shown = "return document.querySelector(arguments[0])?.innerText ?? ''"
        wait_until(lambda: text in self.run(shown, selector), f"{text!r} in {selector}")

    def rows(self, table="#functions"):
        """The cells that follow each function's name, in the table's order."""
        return {name: cells for name, *cells in self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map("
            "  (row) => [...row.cells].map((cell) => cell.textContent));", f"{table} tr.function")}

    def click(self, selector, text=None):
        found = self.browser.find_elements(By.CSS_SELECTOR, selector)
        next(each for each in found if text in (None, each.text)).click()
        self.settle()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        self.settle()

    def back(self):
        old = self.browser.current_url
        self.browser.back()
        wait_until(lambda: self.browser.current_url != old, "the way back")
        self.settle()

    def pointer(self, *points, presses=True, settles=True):
        """Goes through these points of the viewport, by default with the button down."""
        actions = ActionBuilder(self.browser, duration=0)
        for i, (x, y) in enumerate(points):
            actions.pointer_action.move_to_location(round(x), round(y))
            if presses and i == 0:
                actions.pointer_action.pointer_down()
        if presses:
            actions.pointer_action.pointer_up()
        actions.perform()
        if settles:
            self.settle()

    def drag(self, *points, over="#chart", **options):
        """Points go from (0, 0), its top left, to (1, 1)."""
        chart = self.find(over).rect
        self.pointer(*[(chart["x"] + x * chart["width"], chart["y"] + y * chart["height"])
                       for x, y in points], **options)

    def box(self, name):
        """The lowest box of that name: a point in it, its share of the width, and its colour."""
        return self.browser.execute_script(FIND_BOX, name)

    def click_box(self, name, presses=True):
        box = self.box(name)
        self.pointer((box["x"], box["y"]), presses=presses)

    def choose(self, selector, value):
        self.click(f"{selector} option[value='{value}']")

    def download(self, folder, name):
        """Saves the profile in that format, and gives its path. For Chromium."""
        self.browser.execute_cdp_cmd("Page.setDownloadBehavior",
                                     {"behavior": "allow", "downloadPath": str(folder / name)})
        self.click("#open-download")
        self.click(f"#formats [value={name}]")
        return wait_until(lambda: [path for path in folder.glob(f"{name}/ember-*")
                                   if path.suffix != ".crdownload" and path.stat().st_size],
                          name)[0]

    def start_capture(self, seconds, kind="cpu", **fields):
        self.find("#open-capture").click()
        self.find(f"#types label:has([value={kind}])").click()
        for name, value in {"seconds": seconds, **fields}.items():
            self.find(f"#capture-dialog [name={name}]").clear()
            self.find(f"#capture-dialog [name={name}]").send_keys(value)
        self.find("[name=frequency]").clear()
        self.find("[name=frequency]").send_keys(999 if kind == "cpu" else "", Keys.ENTER)

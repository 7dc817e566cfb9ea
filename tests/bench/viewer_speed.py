"""How long the viewer takes to show 100,000 stacks from a real daemon, and to zoom in them."""
import json
import sys
import tempfile
from pathlib import Path
from statistics import median
from urllib.parse import urlencode
from urllib.request import urlopen

from chromium import start_browser
from harness import BUILD, Daemon, Processes
from serving import run
from viewer import Page, start_web

STACKS = 100_000
LOADS = 7
LOAD_TARGET = 1000
ZOOM_TARGET = 50

# A task that is set in an animation frame runs once that frame has been drawn.
STOPWATCH = """
const afterFrame = (then) => requestAnimationFrame(() => {
  const channel = new MessageChannel();
  channel.port1.onmessage = () => then(performance.now());
  channel.port2.postMessage(0);
});
window.zooms = [];
new MutationObserver((changes) => {
  const { target } = changes.find((change) => change.target.id === 'profile') || {};
  if (target && target.ariaBusy === 'false') afterFrame((now) => { window.shownAt = now; });
}).observe(document, { subtree: true, attributeFilter: ['aria-busy'] });
addEventListener('click', ({ timeStamp }) =>
  afterFrame((now) => zooms.push(now - timeStamp)), true);
"""


def report(what: str, times: list[float], target: float = 0) -> bool:
    is_met = median(times) <= target
    verdict = f"  {'within' if is_met else 'MISSES'} {target} ms" if target else ""
    print(f"{what:44} median {median(times):5.0f} ms, worst {max(times):5.0f} ms{verdict}")
    return is_met


def zoom_about(page: Page) -> list[float]:
    """Into a box on each of several rows, and out again to the whole."""
    flame = page.find("#flame").rect
    for row in range(1, 11):
        page.pointer((flame["x"] + flame["width"] * row / 12,
                      flame["y"] + flame["height"] - 9 - 18 * row))
        assert page.state["zoom"]
        page.click("#reset-zoom")
    return page.browser.execute_script("return zooms")


def main() -> int:
    with tempfile.TemporaryDirectory() as name, Processes() as processes:
        folder = Path(name)
        folder.chmod(0o755)
        history = folder / "data" / "history"
        history.mkdir(parents=True)
        start, end = run(BUILD / "bench/wide_history", history).split()
        run("chown", "-R", "nobody:", history)
        # The daemon did not run in that minute, so it holds nothing of this host.
        state = {"from": start, "to": end}
        with Daemon(folder, "--set", "daemon.user=nobody") as daemon, start_browser() as browser:
            _, url = start_web(processes.start, "--socket", daemon.socket)
            with urlopen(f"{url}v1/profile?format=json&{urlencode(state)}") as answer:
                stacks = json.load(answer)["stacks"]
            assert len(stacks) >= STACKS
            print(f"{len(stacks):,} stacks, {sum(map(len, stacks)) / len(stacks):.0f} frames deep")
            browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})
            loads, waits = [], []
            for _ in range(LOADS):
                page = Page(browser, url, **state)
                assert page.rows() and not page.errors()
                loads.append(browser.execute_script("return shownAt"))
                waits.append(browser.execute_script(
                    "return performance.getEntriesByType('resource')"
                    "  .find(({ name }) => name.includes('v1/profile')).duration"))
            zooms = zoom_about(page)
    met = [report("from opening the URL to the flame graph", loads, LOAD_TARGET)]
    report("  of which, waiting for the daemon", waits)
    met += [report("from a click to the zoomed graph", zooms[0::2], ZOOM_TARGET),
            report("from a click back to the whole", zooms[1::2], ZOOM_TARGET)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

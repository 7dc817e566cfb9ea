"""A real daemon's history of a service with a planted spike, for the viewer to show."""
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

from harness import Daemon, Processes, cpu_seconds, unique_name, wait_until
from viewer import Page, start_web

HOSTILE_PROCESS = "<img src=x>"


@contextmanager
def shop_scene(build, scratch, *arguments, **options):
    """A gap before the daemon starts, then calm, a spike, and calm again."""
    folder = scratch / unique_name()
    folder.mkdir()
    program = build("shop.c")
    start = int(time.time()) - 3
    with Daemon(folder, "--frequency", 499, *arguments, **options) as daemon, \
            Processes() as processes:
        shop, other = [processes.start(program, name, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                       text=True) for name in ("shop", HOSTILE_PROCESS)]

        def stay_calm(seconds):
            began, used = time.time(), cpu_seconds(shop.pid)
            wait_until(lambda: cpu_seconds(shop.pid) > used + seconds, "the shop to work")
            return began, time.time()

        calm = stay_calm(0.4)
        print(1, file=shop.stdin, flush=True)
        spike = tuple(map(float, shop.stdout.readline().split()))
        end = round(stay_calm(0.2)[1], 3)
        other.communicate()
        _, url = start_web(processes.start, "--socket", daemon.socket)

        def open_page(browser, url=url, **state):
            return Page(browser, url, **{"pid": shop.pid, "from": start, "to": end, **state})

        yield SimpleNamespace(daemon=daemon, url=url, pid=shop.pid, other=other.pid, calm=calm,
                              spike=spike, window=(start, end), open=open_page)
        shop.communicate()


def word(span):
    return "{:.3f}..{:.3f}".format(*span)


def across(scene, moment):
    start, end = scene.window
    return (moment - start) / (end - start)


def drag_over(page, scene, span, **options):
    page.drag(*[(across(scene, moment), 0.5) for moment in span], **options)

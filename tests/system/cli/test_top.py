"""emberctl top, driven in tmux as a user would."""
import os
import re
import shlex
import signal

import pytest

from harness import EMBERCTL, unique_name, wait_until, words
from reports import top_rows
from terminal import Terminal


class TopTerminal(Terminal):
    def top(self, daemon, *options):
        self.press(shlex.join(words([EMBERCTL, "--socket", daemon.socket, "top", "-d", "0.2",
                                     *options])), "Enter")
        self.expect("q quit")


@pytest.fixture
def terminal(folder):
    opened = TopTerminal(folder)
    yield opened
    opened.tmux("kill-server")


@pytest.fixture
def busy(build, spawn):
    """The start of the names of two processes, which spin in `apples` and in `pears`."""
    name = unique_name()
    for function in "apples", "pears":
        spawn(build("spinner.c", f"-DHOT={function}", name=name + function), 120)
    return name


def functions(screen):
    return re.findall(r"^ +[\d.]+% +[\d.]+% .* (\S+)$", screen.partition("module")[2], re.MULTILINE)


def test_it_sorts_filters_picks_and_pauses(daemon, terminal, busy):
    terminal.top(daemon, "--comm", busy)
    screen = terminal.expect(r"function\n(.* (apples|pears)\n){2}")
    assert set(functions(screen)[:2]) == {"apples", "pears"}
    assert len(re.findall(rf"% +\d+ +{busy}", screen)) == 2

    terminal.press("s")
    by_cum = functions(terminal.expect(r"\*cum"))
    assert by_cum.index("outer") < min(by_cum.index("apples"), by_cum.index("pears"))
    terminal.press("/", "PEARX", "BSpace", "Enter")
    assert functions(terminal.expect("containing PEAR\n")) == ["pears"]
    terminal.press("Escape")
    terminal.expect(" apples\n")
    terminal.press("c", "apples", "Enter")
    terminal.expect(" apples\n", absent="pears")
    terminal.press("Escape")
    terminal.expect(" pears\n")

    terminal.press("p", "Down")
    screen = terminal.expect("(?s)PAUSED.*of pid")
    assert {"apples", "pears"} & set(functions(screen)) == {re.search(rf">{busy}(\w+)", screen)[1]}
    samples = daemon.dump("--comm", busy).total
    wait_until(lambda: daemon.dump("--comm", busy).total > samples + 30, "more samples")
    assert terminal.screen == screen
    terminal.press("p")
    terminal.expect("samples", absent=screen.splitlines()[1])

    terminal.tmux("resize-window", "-x", 30, "-y", 4)
    terminal.tmux("resize-window", "-x", 120, "-y", 50)
    terminal.expect(r"\A(.*\n){49}q quit")


@pytest.mark.parametrize("way_out", ["q", "C-c", signal.SIGTERM])
def test_it_gives_the_terminal_back(daemon, terminal, way_out):
    terminal.top(daemon, "--comm", unique_name())
    assert not terminal.is_restored
    if isinstance(way_out, str):
        terminal.press(way_out)
    else:
        os.kill(terminal.job, way_out)
    wait_until(lambda: terminal.is_restored, "the terminal to be restored", timeout=30)


def test_it_can_be_suspended_and_outlives_its_daemon(start_daemon, terminal):
    daemon = start_daemon()
    terminal.top(daemon, "--comm", unique_name())
    terminal.press("C-z")
    wait_until(lambda: terminal.is_restored, "the terminal to be restored", timeout=30)
    terminal.press("fg", "Enter")
    terminal.expect("q quit")
    daemon.stop()
    terminal.expect("Not live")
    start_daemon(folder=daemon.folder)
    terminal.expect("q quit", absent="Not live")


def test_without_a_terminal_it_prints_one_table(daemon, busy):
    for function in "apples", "pears":
        wait_until(lambda: daemon.dump("--comm", busy).through(function).total > 20, "samples")
    text = daemon.ctl("top", "--comm", busy, "--limit", 2).stdout
    assert set(top_rows(text)) == {"apples", "pears"} and "\x1b" not in text

"""The test spoils the outer frames of a program of its own, which never returns to them."""
import array
import os
import re
import shutil
import signal
import struct
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from carts import RELEASES, Cart, releases
from harness import wait_until
from runtimes import warmed_up

WILD = 0xdead0000


class Memory:
    def __init__(self, pid):
        self.file = open(f"/proc/{pid}/mem", "r+b", buffering=0)
        self.maps = Path(f"/proc/{pid}/maps").read_text()

    def symbol(self, file, name):
        start, path = re.search(rf"^(\w+)-.* (\S*/{file}[^/\s]*)$", self.maps, re.M).groups()
        listing = subprocess.check_output(["nm", "-D", path], text=True)
        return int(start, 16) + int(re.search(rf"^(\w+) . {name}$", listing, re.M)[1], 16)

    def ranges(self, rights):
        return [(int(start, 16), int(end, 16))
                for start, end in re.findall(rf"^(\w+)-(\w+) {rights}", self.maps, re.M)]

    def follow(self, address, *offsets):
        for offset in offsets:
            self.file.seek(address + offset)
            (address,) = struct.unpack("<Q", self.file.read(8))
        return address

    def spoil(self, address):
        self.file.seek(address)
        self.file.write(struct.pack("<Q", WILD))


@contextmanager
def stopped(pid):
    """Holds a process still, so that its frames stay as they are read. Gives its threads."""
    os.kill(pid, signal.SIGSTOP)
    threads = list(Path(f"/proc/{pid}/task").iterdir())
    wait_until(lambda: all("\nState:\tT" in (each / "status").read_text() for each in threads),
               "it to stop")
    yield threads
    os.kill(pid, signal.SIGCONT)


# These offsets are those of the oldest releases.
def spoil_php(memory):
    frame = memory.follow(memory.symbol("php", "executor_globals"), 488)
    memory.spoil(memory.follow(frame, *[48] * 100) + 48)


def spoil_ruby(memory):
    stack = memory.follow(memory.symbol("libruby", "ruby_current_vm_ptr"), 0, 40, 40, 16)
    memory.spoil(stack + 100 * 64 + 32)


def spoil_perl(memory):
    contexts = memory.follow(memory.symbol("libperl", "PL_curinterp"), 0, 240, 8)
    memory.spoil(contexts + 100 * 104 + 72)


def spoil_return(memory, pid):
    """Of about the hundredth frame of the stopped thread that has the most."""
    code = memory.ranges("r.x")

    def is_code(word):
        return any(start <= word < end for start, end in code)

    def returns(thread):
        pointer = int((thread / "syscall").read_text().split()[-2], 16)
        end = next(end for start, end in memory.ranges("rw") if start <= pointer < end)
        memory.file.seek(pointer)
        words = array.array("Q", memory.file.read(min(end - pointer, 16384)))
        usual, _ = (Counter(filter(is_code, words)).most_common(1) or [(None, 0)])[0]
        return [pointer + 8 * place for place, word in enumerate(words) if word == usual]

    with stopped(pid) as threads:
        places = max(map(returns, threads), key=len)
        if len(places) >= 199:
            memory.spoil(places[100])
    return len(places) >= 199


@pytest.mark.parametrize("release", releases("dotnet", "erlang"))
def test_a_corrupt_return_address_is_marked(daemon, spawn, release):
    cart = Cart(release)
    with warmed_up(spawn) as start:
        pid = start(*cart.command("stay" if cart.runtime == "erlang" else "descend", 1000))

        def capture():
            return daemon.capture("--pid", pid, "-F", 499, "0.3").through(cart.language.descend)

        wait_until(lambda: capture().total, "its frames")
        memory = Memory(pid)
        with memory.file:
            wait_until(lambda: spoil_return(memory, pid), "a stop in its own code")
        profile = capture()
    assert profile.share("[truncated]") > 0.9, profile
    assert all(80 < stack.count(cart.language.descend) < 120 for stack in profile.stacks)


if shutil.which("micromamba"):
    @pytest.mark.parametrize("runtime, spoil", [("php", spoil_php), ("ruby", spoil_ruby),
                                                ("perl", spoil_perl)])
    def test_a_corrupt_chain_is_marked(daemon, spawn, runtime, spoil):
        cart = Cart(f"{runtime}-{RELEASES[runtime][0]}")
        with warmed_up(spawn) as start:
            pid = start(*cart.command("descend", 1000))

            def capture():
                return daemon.capture("--pid", pid, "-F", 499, "0.3").through(*cart.language.chain)

            wait_until(lambda: capture().total, "its frames")
            memory = Memory(pid)
            with memory.file, stopped(pid):
                spoil(memory)
            profile = capture()
        assert profile.share("[truncated]", cart.language.descend) > 0.95, profile
        assert all(80 < stack.count(cart.language.descend) < 120 for stack in profile.stacks)

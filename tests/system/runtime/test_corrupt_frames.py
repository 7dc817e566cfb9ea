"""The test spoils the outer frames of a program of its own, which never returns to them."""
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from carts import RELEASES, Cart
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

    def follow(self, address, *offsets):
        for offset in offsets:
            self.file.seek(address + offset)
            (address,) = struct.unpack("<Q", self.file.read(8))
        return address

    def spoil(self, address):
        self.file.seek(address)
        self.file.write(struct.pack("<Q", WILD))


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
            with memory.file:
                spoil(memory)
            profile = capture()
        assert profile.share("[truncated]", cart.language.descend) > 0.95, profile
        assert all(80 < stack.count(cart.language.descend) < 120 for stack in profile.stacks)

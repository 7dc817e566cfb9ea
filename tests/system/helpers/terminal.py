"""A real terminal to type in and read from."""
import os
import re
import subprocess
import termios
from pathlib import Path

from harness import wait_until, words


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, folder, shell="sh -i"):
        self.socket = folder / "tmux.sock"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 30, shell)

    def tmux(self, *arguments):
        return subprocess.run(words(["tmux", "-S", self.socket, *arguments]), check=True,
                              capture_output=True, text=True).stdout

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern, absent=None):
        def matches():
            screen = self.screen
            return re.search(pattern, screen) and not (absent and absent in screen) and screen

        try:
            return wait_until(matches, pattern, timeout=30)
        except AssertionError:
            print(self.screen)
            raise

    @property
    def is_restored(self):
        fd = os.open(self.ask("pane_tty"), os.O_RDONLY | os.O_NOCTTY)
        modes = termios.tcgetattr(fd)[3]
        os.close(fd)
        state = [self.ask(name) for name in ("alternate_on", "cursor_flag", "wrap_flag")]
        return state == ["0", "1", "1"] and modes & termios.ECHO and modes & termios.ICANON

    @property
    def job(self):
        shell = self.ask("pane_pid")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

"""Completions as `make install` leaves them, by pressing Tab in bash and in zsh."""
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import EMBERCTL, EMBERD, unique_name, wait_until
from package import make
from serving import run
from terminal import Terminal

# `received` writes down the words that the completed line would have passed to the program.
RECEIVED = 'received() { printf "%s\\0" "$@" > ../words.part; mv ../words.part ../words; }'
SHELLS = {
    "bash": ("bash --noprofile --norc", "XDG_DATA_DIRS={share}:/usr/share; "
             ". /usr/share/bash-completion/bash_completion"),
    "zsh": ("zsh -f", "bindkey -e; fpath=({share}/zsh/site-functions $fpath); "
            "autoload compinit; compinit -D -u"),
}


@pytest.fixture(scope="module")
def prefix(scratch):
    make("-o", "all", "install", f"DESTDIR={scratch}/completing", "PREFIX=/p")
    return scratch / "completing/p"


class Shell(Terminal):
    def __init__(self, name, prefix):
        self.home = prefix / name / "home"
        (self.home / "debug files").mkdir(parents=True)
        (self.home / "debug.txt").touch()
        (self.home / "my profile.ember").touch()
        command, setup = SHELLS[name]
        super().__init__(self.home.parent, shlex.join(
            ["env", "-i", f"--chdir={self.home}", f"HOME={self.home}", "TERM=xterm", "LANG=C.UTF-8",
             f"PATH={prefix}/bin:{prefix}/sbin:{os.environ['PATH']}", *command.split()]))
        self.press(f"{setup.format(share=prefix / 'share')}; {RECEIVED}; echo $((6*7))!", "Enter")
        self.expect("42!")

    def complete(self, line, then=""):
        """The words of `line` after a Tab, and after typing more."""
        words = self.home.parent / "words"
        self.press("-l", f"{line}\t{then}\x01received \r")
        try:
            wait_until(words.exists, "the line to run", timeout=30)
        except AssertionError:
            print(self.screen)
            self.press("C-c")
            raise
        received = words.read_text().split("\0")[:-1]
        words.unlink()
        return received


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, prefix):
    started = Shell(request.param, prefix)
    yield started
    started.tmux("kill-server")


@pytest.mark.parametrize("typed, expected", [
    ("emberctl tim", "emberctl timeline"),
    ("emberctl --timeout 5 -q help thr", "emberctl --timeout 5 -q help threads"),
    ("emberctl --socket top capture --jvm", "emberctl --socket top capture --jvm-perfmap"),
    ("emberctl dump --jvm", "emberctl dump --jvm"),
    ("emberctl capture --type off", "emberctl capture --type offcpu"),
    ("emberctl dump 13:00..13:30 --format=spe", "emberctl dump 13:00..13:30 --format=speedscope"),
    ("emberctl dump --by pid,un", "emberctl dump --by pid,unit"),
    ("emberctl capture --state '!id", "emberctl capture --state '!idle'"),
    ("emberctl capture --state disk,\\!id", "emberctl capture --state 'disk,!idle'"),
    ("emberctl diff --normalize to", "emberctl diff --normalize total"),
    ("emberctl render my", "emberctl render 'my profile.ember'"),
    ("emberctl dump -Uo my\\ p", "emberctl dump -Uo 'my profile.ember'"),
    ("emberctl dump --output=my", "emberctl dump '--output=my profile.ember'"),
    ("emberctl dump --focus my", "emberctl dump --focus my"),
    ("emberctl capture --type=cpu -- emberd --che",
     "emberctl capture --type=cpu -- emberd --check-config"),
    ("emberd --sampler b", "emberd --sampler bpf"),
    ("emberd --set history.storage=m", "emberd --set history.storage=memory"),
])
def test_tab_completes(shell, typed, expected):
    assert shell.complete(typed) == shlex.split(expected)


def test_a_folder_and_a_key_can_be_continued(shell):
    assert shell.complete("emberctl render --symfs deb", then="x")[-1] == "debug files/x"
    assert shell.complete("emberd --set history.max_a", then="2d")[-1] == "history.max_age=2d"


def test_a_process_name_stays_text(shell, spawn):
    start = unique_name()[:5]
    name = start + "$(>a)`>b`'"
    process = spawn("sh", "-c", 'printf %s "$0" > /proc/$$/comm; read x', name,
                    stdin=subprocess.PIPE)
    wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == name + "\n", "the name")

    assert shell.complete(f"emberctl dump --comm {start}")[-1] == start + r"\$\(>a\)`>b`'"
    assert shell.complete(f"emberctl --host web1 dump --comm {start}")[-1] == start
    assert offered(EMBERCTL, "dump", "-p", f"1,{process.pid}")[str(process.pid)] == name
    assert not {"a", "b"} & set(os.listdir(shell.home))


def offered(program, *words):
    lines = run(program, "--complete", *words).splitlines()
    return dict(line.split("\t")[2:] for line in lines)


def test_every_option_in_the_help_is_offered():
    commands = [[EMBERCTL, command] for command in offered(EMBERCTL, "")]
    assert len(commands) > 10
    for command in [[EMBERD], [EMBERCTL], *commands]:
        table = re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)(?:, (--[\w-]+))?",
                           run(*command, "--help"), re.M)
        assert set(offered(*command, "--")) == {name for row in table for name in row if name}

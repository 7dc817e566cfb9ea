"""A web application in each runtime, under load. Usage: runtimes_apps.py [RUNTIME]...

Ember profiles it with default flags. Another profiler then gives the share of each function, as
the innermost of the program's own.
"""
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from carts import compile_dotnet, program_of
from harness import WORKLOADS, Compiler, Daemon, Folded, Processes, emberctl, wait_until, words
from php_servers import QUIET, Fpm, answers, free_port
from runtimes import from_conda, remove_map

APPS = WORKLOADS / "apps"
SECONDS = 20  # With fewer, sampling error alone can reach the target.
HOT = 10
# The server has one to itself, since some of the others count the time that it waits for a CPU.
CPUS = sorted(os.sched_getaffinity(0))


@dataclass
class Server:
    pid: int
    request: Callable[[], object] | int  # Or a port.


@contextmanager
def loaded(server: Server, warm_up: float = 2) -> Iterator[None]:
    done = threading.Event()

    def load() -> None:
        while not done.is_set():
            server.request()

    with Processes() as processes:
        if isinstance(server.request, int):
            wait_until(lambda: answers(server.request), "the server")
            processes.start("wrk", "-t1", "-c16", "-d1h", f"http://127.0.0.1:{server.request}/",
                            **QUIET)
        else:
            threading.Thread(target=load, daemon=True).start()
        time.sleep(warm_up)
        yield
        done.set()
        time.sleep(0.2)


def apart(processes: Processes) -> Callable:
    return lambda *command, **options: processes.start("taskset", "-c", CPUS[0], *command,
                                                       **options)


def children(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def innermost(profile: Folded, spell: Callable[[str], str | None]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for stack, count in profile.stacks.items():
        if name := next(filter(None, map(spell, reversed(stack))), None):
            counts[name] += count
    return counts


def matching(pattern: str, form: str) -> Callable[[str], str | None]:
    return lambda frame: (found := re.fullmatch(pattern, frame)) and found.expand(form)


def run_peer(name: str, *arguments: object) -> None:
    subprocess.run(words([from_conda("peers", "rbspy", "py-spy") / "bin" / name, *arguments]),
                   check=True, **QUIET)


def by_perf(pid: int, folder: Path, spell: Callable[[str], str | None]) -> Counter[str]:
    """With the map that the runtime writes. It has leaves only."""
    subprocess.run(words(["perf", "record", "-e", "cpu-clock", "-F", 499, "-p", pid, "-o",
                          folder / "perf.data", "sleep", SECONDS]), check=True, **QUIET)
    lines = subprocess.check_output(["perf", "script", "-F", "ip,sym,dso", "-i",
                                     folder / "perf.data"], text=True).splitlines()
    remove_map(pid)
    Path(f"/tmp/perfinfo-{pid}.map").unlink(missing_ok=True)
    return Counter(filter(None, (spell(found[1]) for line in lines if (
        found := re.fullmatch(r" *\w+ (.*) \(/tmp/perf-\d+\.map\)", line)))))


class Django:
    peer = "py-spy"
    spell = staticmethod(matching(r"(?:.*\.)?([^. ]+) \((\S+\.py)\)", r"\1 \2"))

    def start(self, spawn: Callable, folder: Path, is_for_peer: bool) -> Server:
        port = free_port()
        return Server(spawn("gunicorn", "-b", f"127.0.0.1:{port}", "--chdir", APPS, "django_app",
                            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}, **QUIET).pid, port)

    def ask_peer(self, pid: int, folder: Path) -> Counter[str]:
        run_peer("py-spy", "record", "-p", children(pid)[0], "-d", SECONDS, "-r", 300, "-f", "raw",
                 "-o", folder / "peer")
        return innermost(Folded((folder / "peer").read_text()),
                         matching(r"(\S+) \((?:.*/)?(\S+\.py):\d+\)", r"\1 \2"))


class Sinatra:
    peer = "rbspy"
    options = ["--lines"]
    METHOD = r"(?:.* in )?(?:.*[#.])?([^#.]+?)[_\d]*"

    def spell(self, frame: str) -> str | None:
        """Ember gives a block of `define_method` its method's name, and rbspy its class body's."""
        found = re.fullmatch(self.METHOD + r" \((\S+\.r[bu])(:\d+)?\)", frame)
        # rbspy has no path for the rackup file.
        return found and self.class_bodies.get(
            ("unknown" if found[2].endswith(".ru") else found[2], found[3]), found[1])

    def start(self, spawn: Callable, folder: Path, is_for_peer: bool) -> Server:
        port = free_port()
        return Server(spawn("puma", "-q", "-t", "1:1", "-b", f"tcp://127.0.0.1:{port}",
                            APPS / "sinatra.ru", **QUIET).pid, port)

    def ask_peer(self, pid: int, folder: Path) -> Counter[str]:
        run_peer("rbspy", "record", "-p", pid, "-d", SECONDS, "-r", 300, "--on-cpu",
                 "--nonblocking", "--format", "collapsed", "--file", folder / "peer", "--raw-file",
                 folder / "raw", "-s")
        text = (folder / "peer").read_text()
        self.class_bodies = {(file, line): body for body, file, line in re.findall(
            r" in (<class:\w+>) - (?:\S*/)?([^/\s]+)(:\d+)", text)}
        return innermost(Folded(text),
                         matching(self.METHOD + r" - (\S+\.r[bu]|unknown):\d+", r"\1"))


class Symfony:
    peer = "a timer in the program"
    spell = staticmethod(lambda frame: (found := re.fullmatch(r"(\S+) \(.*\)", frame))
                         and ("{other}" if "{" in found[1] else found[1]))

    def start(self, spawn: Callable, folder: Path, is_for_peer: bool) -> Server:
        extensions = ["ctype", "tokenizer", "iconv", "mbstring"]
        if is_for_peer:
            includes = subprocess.check_output(["php-config", "--includes"], text=True).split()
            extensions.append(Compiler(folder)("apps/php_timer.c", "-shared", "-fPIC", *includes))
        server = Fpm(spawn, folder, ["-dzend_extension=opcache", f"-derror_log={folder}/peer",
                                     *(f"-dextension={name}" for name in extensions)])
        assert b"ITEM 3000" in server.get(APPS / "symfony.php")
        return Server(server.process.pid, lambda: server.get(APPS / "symfony.php"))

    def ask_peer(self, pid: int, folder: Path) -> Counter[str]:
        (folder / "peer").write_text("")
        time.sleep(SECONDS)
        return innermost(Folded((folder / "peer").read_text()),
                         lambda frame: "{other}" if "{" in frame else frame)


class Mojolicious:
    peer = "a timer in the program"
    spell = staticmethod(matching(r"(\S+::\S+) \(.*\)", r"\1"))

    def start(self, spawn: Callable, folder: Path, is_for_peer: bool) -> Server:
        port = free_port()
        return Server(spawn("env", f"SAMPLES={folder / 'peer' if is_for_peer else ''}", "perl",
                            APPS / "mojolicious.pl", "daemon", "-m", "production", "-l",
                            f"http://127.0.0.1:{port}", **QUIET).pid, port)

    def ask_peer(self, pid: int, folder: Path) -> Counter[str]:
        (folder / "peer").write_text("")
        time.sleep(SECONDS)
        return innermost(Folded((folder / "peer").read_text()), lambda frame: frame)


class AspNet:
    peer = "perf"
    is_by_leaf = True
    spell = staticmethod(matching(r"(?:Microsoft|System)\.(?:.*[.+])?([^.+]+?)(?:`\d)?\.(\.?\w+)",
                                  r"\1.\2"))

    def start(self, spawn: Callable, folder: Path, is_for_peer: bool) -> Server:
        port = free_port()
        flags = ["DOTNET_PerfMapEnabled=3", "DOTNET_EnableWriteXorExecute=0"] * is_for_peer
        program = compile_dotnet(APPS / "AspNet.cs", folder, "Microsoft.AspNetCore.App")
        return Server(spawn("env", *flags, program_of("dotnet", "10"), program, port, cwd=folder,
                            **QUIET).pid, port)

    def ask_peer(self, pid: int, folder: Path) -> Counter[str]:
        def spell(symbol: str) -> str | None:
            for _ in range(5):
                symbol = re.sub(r"\[[^][]*\]", "", symbol)
            found = re.search(r"(\S+)::([^(]+)\(", symbol)
            return found and self.spell(f"{found[1]}.{found[2]}")
        return by_perf(pid, folder, spell)


class Inets:
    peer = "perf"
    is_by_leaf = True
    spell = staticmethod(matching(r"\$?(\w+):'?([^']+)'?/(\d+)", r"\1:\2/\3"))

    def start(self, spawn: Callable, folder: Path, is_for_peer: bool) -> Server:
        port = free_port()
        subprocess.run(["erlc", "-o", folder, APPS / "shop.erl"], check=True)
        return Server(spawn(program_of("erlang", "29"), *["+JPperf", "map"] * is_for_peer,
                            "-noshell", "+S", 1, "-run", "shop", "main", port, cwd=folder,
                            stdin=subprocess.DEVNULL, **QUIET).pid, port)

    def ask_peer(self, pid: int, folder: Path) -> Counter[str]:
        return by_perf(pid, folder, self.spell)


RUNTIMES = {"python": Django, "ruby": Sinatra, "php": Symfony, "perl": Mojolicious,
            "dotnet": AspNet, "erlang": Inets}


def judge(daemon: Daemon, name: str, folder: Path) -> bool:
    app, saved = RUNTIMES[name](), folder / "saved.ember"
    warm_up = 10 if name == "dotnet" else 2
    with Processes() as processes, loaded(server := app.start(apart(processes), folder, False),
                                          warm_up):
        daemon.ctl("capture", "--pid", server.pid, "--children", "-F", 499, SECONDS, "-o", saved)
    with Processes() as processes, loaded(server := app.start(apart(processes), folder, True),
                                          warm_up):
        theirs = app.ask_peer(server.pid, folder)
    quality = json.loads(emberctl("render", saved, "--format", "json").stdout)["quality"]
    profile = Folded(emberctl("render", saved, "--format", "folded",
                              *getattr(app, "options", [])).stdout)
    if getattr(app, "is_by_leaf", False):
        leaves = Folded()
        for stack, count in profile.stacks.items():
            leaves.stacks[stack[-1:]] += count
        profile = leaves
    ours = innermost(profile, app.spell)
    hottest = {each for counts in [ours, theirs] for each, _ in counts.most_common(HOT)}
    gap, worst = max((abs(ours[each] / ours.total() - theirs[each] / theirs.total()), each)
                     for each in hottest)
    complete = 1 - quality["stacks_truncated"] / quality["samples"]
    print(f"{type(app).__name__}: {quality['samples']} samples, {complete:.1%} complete, "
          f"{quality['samples_missing_frames'] / quality['samples']:.1%} lack frames; the hottest "
          f"differ from {app.peer} by at most {100 * gap:.1f} points, in {worst}")
    for each in sorted(hottest, key=lambda each: -ours[each]):
        print(f"  {ours[each] / ours.total():6.1%} {theirs[each] / theirs.total():6.1%}  {each}")
    return complete >= 0.99 and gap <= 0.05


def main() -> None:
    os.sched_setaffinity(0, CPUS[-1:])
    with tempfile.TemporaryDirectory(prefix="ember-bench-") as name, Daemon(Path(name)) as daemon:
        verdicts = [judge(daemon, each, Path(tempfile.mkdtemp(dir=name)))
                    for each in sys.argv[1:] or RUNTIMES]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()

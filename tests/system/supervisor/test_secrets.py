"""Nothing that a profiled program keeps in its stack or its registers leaves the collector."""
import ctypes
import gzip
import json
import os
import random
import re
import sqlite3
import string
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from harness import REPOSITORY, Folded, cpu_seconds, unique_name, wait_until
from runtimes import SYSTEM_PYTHON
from serving import ask, child_named

FORMATS = ["folded", "svg", "pprof", "speedscope", "json", "dot", "top", "perf-script", "ember",
           "otlp"]
TYPES = {"bpf": ["cpu", "offcpu", "wall", "lock", "syscall", "alloc", "inuse", "faults", "spawn"],
         "perf": ["cpu"]}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_findFrameCompressedSize.restype = ZSTD.ZSTD_decompress.restype = ctypes.c_ssize_t
UNPACKED = ctypes.create_string_buffer(16 << 20)
SCRIPT = """
import sys, time
def {name}(text, *words):
    copies = [text.encode(), {{text: int(words[1], 16)}}]
    while copies:
        sum(range(100000)), time.sleep(0.01)
{name}(*sys.stdin.readline().split())
"""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def spellings(word):
    """All but the lowest byte of each, since a caller's frame has its address less one."""
    return [word.to_bytes(8, "little")[1:6], varint(word)[1:6], varint(2 * word)[1:6],
            b"%010x" % (word >> 8 & 2**40 - 1), b"%d" % word, b"%d" % (word - 1),
            b"%d" % (word - 2**64), b"%d" % (word - 2**64 - 1)]


def random_word(base, bits):
    return base | random.getrandbits(bits) & ~0xff | 0x50


class Planted:
    """Two things that a profile does show, a name and an address, prove that the search works."""

    def __init__(self):
        self.text = "".join(random.choices(string.ascii_letters, k=24))
        # A pointer to data, any number, a pointer to nothing, and one into the kernel's half.
        self.words = [random_word(1 << 45, 44), random_word(1 << 62, 62), random_word(1 << 44, 44),
                      random_word(0xffff << 48, 48)]
        self.code_address = random_word(1 << 46, 44)
        self.name = unique_name("shown_")

    @property
    def input(self):
        return " ".join([self.text, *(f"{word:x}" for word in [*self.words, self.code_address])])

    def secrets_in(self, data):
        pieces = [self.text[at:at + 8].encode() for at in (0, 8, 16)]
        words = self.words + [int.from_bytes(piece, "little") for piece in pieces]
        return [each for word in words for each in spellings(word) if each in data]

    def address_is_in(self, data):
        # Its return address is a few bytes in.
        return any(each in data for each in spellings(self.code_address))


def kernel_addresses_in(data):
    """Any in hexadecimal, and in other forms those of the kernel's own code."""
    start, end = KERNEL_CODE
    found = re.findall(rb"(?<![0-9a-f])ffff[89a-f][0-9a-f]{11}(?![0-9a-f])", data)
    numbers = [int(each) % 2**64 for each in re.findall(rb"-?\d{10,20}", data)]
    numbers += [sum((byte & 127) << 7 * i for i, byte in enumerate(each))
                for each in re.findall(rb"[\x80-\xff]{9}\x01", data)]
    numbers += [int.from_bytes(each, "little") for each in re.findall(
        b"(?s)(?=(.{4}%s))" % re.escape(start.to_bytes(8, "little")[4:]), data)]
    return found + [hex(number) for number in numbers if start <= number < end]


KERNEL_CODE = [int(line.split()[0], 16) for line in Path("/proc/kallsyms").read_text().splitlines()
               if line.endswith((" _stext", " _etext"))]


def zstd_frames(blob):
    size = ctypes.c_size_t
    for match in re.finditer(re.escape(ZSTD_MAGIC), blob):
        rest = blob[match.start():]
        packed = ZSTD.ZSTD_findFrameCompressedSize(rest, size(len(rest)))
        if packed > 0:
            length = ZSTD.ZSTD_decompress(UNPACKED, size(len(UNPACKED)), rest, size(packed))
            assert length >= 0
            yield UNPACKED[:length]


def stored(path):
    """Every value of every table, and what is compressed in them."""
    with closing(sqlite3.connect(path)) as store:
        tables = store.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        values = [value if isinstance(value, bytes) else str(value).encode() for table, in tables
                  for row in store.execute(f"SELECT * FROM {table}") for value in row]
    return b"\n".join(values + [frame for value in values for frame in zstd_frames(value)])


def written_memory(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", maps, re.M):
            # It may have been unmapped since.
            with suppress(OSError):
                yield os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))


class Replies(dict):
    """The headers and the decompressed body of each, by its request."""

    def ask(self, daemon, path, method="GET"):
        answer = ask(daemon, path, method)
        assert answer.status == 200, (path, answer.body)
        body = gzip.decompress(answer.body) if answer.body[:2] == b"\x1f\x8b" else answer.body
        self[path] = b"".join([answer.headers.as_bytes(), body, *zstd_frames(body)])
        return body

    def in_each_format(self, daemon, path):
        for name in FORMATS:
            self.ask(daemon, f"{path}&limit=0&format={name}")
        return Folded(self.ask(daemon, f"{path}&format=folded&lines&annotate").decode())


def capture_each_type(daemon, sampler, ours, replies, planted):
    paths = {}
    for kind in TYPES[sampler]:
        more = "&wakers" * (kind == "offcpu")
        started = replies.ask(
            daemon, f"/v1/captures?type={kind}&frequency=499&seconds=5m&{ours}{more}", "POST")
        paths[kind] = "/v1/captures/" + json.loads(started)["id"]
    for kind, path in paths.items():
        def has_met_each_path():
            profile = Folded(ask(daemon, f"{path}/profile").body.decode())
            return all(profile.through(*chain).total for chain in [
                ("main", planted.name), ("[truncated]", "with_a_false_return_address"),
                ("[unknown]", planted.name)])

        # It has no rows until it ends, and sees the calls that alloc does.
        if kind != "inuse":
            wait_until(has_met_each_path, f"{kind} samples, of whole walks and of those led astray")
    for path in paths.values():
        replies.ask(daemon, f"{path}/finish", "POST")
    for path in paths.values():
        replies.ask(daemon, path)
        replies.in_each_format(daemon, f"{path}/profile?by=pid,thread")
        replies.ask(daemon, f"{path}/stop?format=ember", "POST")
        assert planted.name.encode() in replies[f"{path}/stop?format=ember"]


def ask_other_routes(daemon, sampler, ours, replies):
    for path in ["/healthz", "/v1/status", "/metrics", f"/v1/doctor?{ours}",
                 f"/v1/timeline?last=1m&{ours}", f"/v1/capture?seconds=0.1&format=ember&{ours}",
                 f"/debug/pprof/profile?seconds=0.1&{ours}", f"/v1/stalls?{ours}",
                 f"/v1/events?{ours}", f"/v1/explain?from=-1m&baseline=-2m..now&{ours}",
                 *(f"/v1/diff?before=-1m..now&after=-2m..now&format={name}&{ours}"
                   for name in ["folded", "svg", "json", "top"])]:
        replies.ask(daemon, path)
    if sampler == "bpf":
        replies.ask(daemon, f"/v1/threads?seconds=0.1&{ours}")
        replies.ask(daemon, f"/v1/threads?stacks&{ours}")
        replies.ask(daemon, f"/v1/probes?{ours.partition(',')[0]}")
        assert replies.in_each_format(daemon, f"/v1/profile?type=wall&{ours}").total > 0


def routes_of(paths):
    return {re.sub(r"/v1/captures/.*", "/v1/captures/", path).partition("?")[0] for path in paths}


@pytest.mark.parametrize("sampler", TYPES)
def test_no_file_log_or_reply_has_a_secret_or_a_kernel_address(start_daemon, build, spawn, sampler):
    planted, replies = Planted(), Replies()
    program = build("secrets.c", "-g", f"-Dwork={planted.name}", name=unique_name())
    daemon = start_daemon("--sampler", sampler, "--frequency", 499,
                          *["--set", f"wall.comm={program.name}"] * (sampler == "bpf"))
    native, python = (spawn(*command, stdin=subprocess.PIPE) for command in [
        (program, -1), (SYSTEM_PYTHON, "-c", SCRIPT.format(name=planted.name))])
    for process in native, python:
        process.stdin.write(planted.input.encode() + b"\n")
        process.stdin.close()
    wait_until(lambda: min(cpu_seconds(native.pid), cpu_seconds(python.pid)) > 0.1, "both to run")
    stack = list(written_memory(native.pid))[-1]
    assert {spellings(word)[0] for word in planted.words} < set(planted.secrets_in(stack))

    ours = f"pid={native.pid},{python.pid}"
    capture_each_type(daemon, sampler, ours, replies, planted)
    ask_other_routes(daemon, sampler, ours, replies)
    native.kill()
    python.kill()
    server = b"".join(written_memory(child_named(daemon, "emberd-server")))
    assert daemon.stop() == 0
    places = {str(path): path.read_bytes() for path in daemon.folder.rglob("*") if path.is_file()}
    places["history"] = stored(daemon.data / "history" / "history.db")

    # Addresses are stored as differences, which another daemon adds up again.
    history = replies.in_each_format(start_daemon(folder=daemon.folder), f"/v1/profile?{ours}")
    assert any(frame.endswith("_[k]") for frame in history.frames)
    for name in FORMATS:
        reply = replies[f"/v1/profile?{ours}&limit=0&format={name}"]
        assert planted.name.encode() in reply, name
        assert planted.address_is_in(reply) or name not in ("pprof", "perf-script", "ember")
    if sampler == "bpf":
        assert any(frame.startswith(f"{planted.name} (<string>") for frame in history.frames)
        manual = (REPOSITORY / "docs/man/emberd.8.scd").read_text()
        assert routes_of(re.findall(r"\*(?:GET|POST) (/[^*]+)\*", manual)) <= routes_of(replies)
    assert planted.name.encode() in places["history"]
    assert planted.name.encode() in server and planted.address_is_in(server)

    leaks = {place: planted.secrets_in(data)
             for place, data in {**places, **replies, "the server's memory": server}.items()}
    assert not {place: found for place, found in leaks.items() if found}
    leaks = {place: kernel_addresses_in(data)
             for place, data in {**replies, "the log": daemon.log.encode()}.items()}
    assert not {place: found for place, found in leaks.items() if found}


def test_the_search_knows_each_form_of_a_kernel_address(root):
    address = KERNEL_CODE[0] + 0x1234
    for form in [b"%x" % address, b"%d" % address, b"%d" % (address - 2**64), varint(address),
                 address.to_bytes(8, "little")]:
        assert kernel_addresses_in(b"\x08 " + form + b" \x10")

"""A debug file names the samples from before it came, in every query."""
import http.server
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest

from captures import Capture, start_waiting
from harness import Daemon, Folded, emberctl, unique_name, wait_until
from native import by_build_id, stripped, tool, write_debug_file


def get(daemon, route):
    return tool("curl", "-sf", "--unix-socket", daemon.socket, f"http://localhost{route}")


def own_frames(profile, name):
    return {frame for frame in profile.frames if frame.startswith(f"{name}+0x")}


@pytest.fixture(scope="module")
def host(root, build, scratch):
    """A stripped program ran, then its debug file came, and then it ran again."""
    name = unique_name()
    folder = scratch / name
    folder.mkdir()
    full = build("spinner.c", "-g", "-DHOT=named_late", name=name)
    program = stripped(full, folder)
    with Daemon(folder, "--frequency", 499, "--set", f"sampling.debug_folders={folder}") as daemon:
        times = [time.time()]
        capture = Capture(daemon, comm=name)
        tool(program, 0.4)
        assert own_frames(daemon.dump("--comm", name), name)
        times.append(time.time())
        write_debug_file(full, by_build_id(folder, full))
        # The collector has not read this copy before, so it finds the debug file itself.
        os.replace(shutil.copy(program, folder / "copy"), program)
        tool(program, 0.4)
        times.append(time.time())
        yield SimpleNamespace(daemon=daemon, name=name, capture=capture,
                              before=f"{times[0]:.3f}..{times[1]:.3f}",
                              after=f"{times[1]:.3f}..{times[2]:.3f}")


def assert_named(profile, name):
    assert profile.share("main", "outer", "named_late") > 0.85, profile
    assert not own_frames(profile.through("main"), name), profile


def test_the_history_has_one_row_for_a_function(host):
    # The second answer has the names that the first one read.
    for _ in range(2):
        assert_named(host.daemon.dump(host.before, "--comm", host.name), host.name)
    table = host.daemon.ctl("dump", "--comm", host.name, "--format", "top").stdout
    assert table.count(" named_late\n") == 1, table
    assert_named(Folded(get(host.daemon, f"/v1/profile?comm={host.name}")), host.name)


def test_a_diff_across_that_moment_shows_nothing_new_or_gone(host):
    for answer in [
        host.daemon.ctl("diff", host.before, host.after, "--comm", host.name, "--format",
                        "json").stdout,
        get(host.daemon, f"/v1/diff?before={host.before}&after={host.after}&comm={host.name}"
            "&format=json"),
    ]:
        (hot,) = [each for each in json.loads(answer)["changes"] if each["name"] == "named_late"]
        assert hot["flat_before"] > 0 and hot["flat_after"] > 0


def test_a_running_capture_gets_the_names(host):
    assert_named(host.capture.folded(), host.name)


def test_threads_has_them(host, build, spawn):
    full = build("allocations.c", "-g", name=unique_name())
    pid = start_waiting(spawn, stripped(full, host.daemon.folder), 1).pid
    assert f"{full.name}+0x" in host.daemon.ctl("threads", "--stacks", "--pid", pid).stdout
    write_debug_file(full, by_build_id(host.daemon.folder, full))
    assert f"{full.name}+0x" not in host.daemon.ctl("threads", "--stacks", "--pid", pid).stdout


def test_a_saved_file_and_a_debug_link_and_a_file_of_another_build(daemon, build, folder):
    full = build("spinner.c", "-g", name=unique_name())
    program = stripped(full, folder)
    debug = write_debug_file(full, folder / "a.debug")
    tool("objcopy", f"--add-gnu-debuglink={debug}", program)
    debug.unlink()
    daemon.ctl("capture", "-F", 999, "-o", folder / "saved.ember", "--", program, 0.3)
    for source, is_named in [(build("spinner.c", "-g", "-DHOT=hut"), False), (full, True)]:
        write_debug_file(source, debug)
        for profile in [daemon.dump("--comm", full.name),
                        Folded(emberctl("render", folder / "saved.ember").stdout)]:
            assert ("hot" in profile.frames) == is_named and "hut" not in profile.frames


def test_a_file_that_stalls_costs_only_its_own_names(start_daemon, spawn, build, folder):
    daemon = start_daemon("--frequency", 499)
    tag = unique_name()
    full = build("spinner.c", "-g", "-DHOT=unharmed", name=f"{tag}b")
    (folder / "mnt").mkdir()
    mounter = spawn("unshare", "--mount", build("stalling_fs.c", "-lfuse3"), folder / "mnt",
                    build("spinner.c", "-s"), "nothing", stdout=subprocess.PIPE)
    assert mounter.stdout.readline() == b"mounted\n"
    tool("nsenter", f"--mount=/proc/{mounter.pid}/ns/mnt", folder / "mnt" / f"{tag}a", 0.2)
    tool(stripped(full, folder), 0.2)
    assert own_frames(daemon.dump("--comm", tag), f"{tag}b")
    os.replace(shutil.copy(full, folder / "copy"), folder / full.name)
    mounter.send_signal(signal.SIGSTOP)
    for _ in range(12):  # More than there can be helpers at once.
        result = daemon.ctl("dump", "--comm", tag)
        assert "unharmed" in Folded(result.stdout).frames
        assert f"{tag}a are slow or damaged" in result.stderr


class ReluctantServer(http.server.BaseHTTPRequestHandler):
    """It resets two requests for its file, and is slow to answer the third."""

    def do_GET(self):
        if self.server.build_id not in self.path:
            return self.send_error(404)
        self.server.requests += 1
        if self.server.requests < 3:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        time.sleep(11)
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.file)))
        self.end_headers()
        self.wfile.write(self.server.file)


def test_debuginfod_is_asked_again_and_waited_for(start_daemon, build, folder):
    full = build("spinner.c", "-g", "-DHOT=fetched", name=unique_name())
    debug = write_debug_file(full, by_build_id(folder, full))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), ReluctantServer) as server:
        server.build_id, server.file, server.requests = debug.stem, debug.read_bytes(), 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        daemon = start_daemon("--set", f"symbols.debuginfod=http://127.0.0.1:{server.server_port}",
                              env={"PATH": os.environ["PATH"]})
        tool(stripped(full, folder), 0.3)
        answers = []
        first = threading.Thread(target=lambda: answers.append(daemon.dump("--comm", full.name)))
        first.start()
        wait_until(lambda: server.requests == 3, "the third request")
        meanwhile = daemon.ctl("dump", "--comm", full.name)
        first.join()
        server.shutdown()
    assert "fetched" in answers[0].frames and server.requests == 3
    assert "fetched" in Folded(meanwhile.stdout).frames or "ask again later" in meanwhile.stderr

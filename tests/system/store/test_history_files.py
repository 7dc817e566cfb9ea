"""What happens to the data folder and its files, under the real daemon."""
import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import Folded, unique_name, wait_until


@pytest.fixture
def programs(build, folder):
    """Three spinners with names of their own."""
    return [shutil.copy(build("spinner.c"), folder / unique_name()) for _ in range(3)]


def sample(daemon, program):
    subprocess.run([program, "0.2"], check=True)
    stacks = daemon.dump("--comm", program.name).stacks
    assert stacks
    return stacks


def empty(folder):
    for path in folder.iterdir():
        path.unlink()


def replace_by_a_copy_of_roots(data):
    shutil.copytree(data, data.with_name("copy"))
    data.rename(data.with_name("old"))
    data.with_name("copy").rename(data)


@pytest.mark.parametrize("mishap, keeps_old", [
    (shutil.rmtree, False),
    (lambda data: shutil.rmtree(data / "history"), False),
    (lambda data: empty(data / "history"), False),
    (lambda data: data.rename(data.with_name("old")), False),
    (replace_by_a_copy_of_roots, True),
    (lambda data: os.truncate(data / "history/history.db-shm", 0), True),
], ids=["removed", "subfolder", "emptied", "renamed", "replaced", "log-index-truncated"])
@pytest.mark.parametrize("is_noticed", [True, False], ids=["query", "stop"])
def test_saving_resumes_and_what_waited_is_kept(start_daemon, programs, mishap, keeps_old,
                                                is_noticed):
    def start(**options):
        return start_daemon("--frequency", 499, "--set", "history.save_interval=1h", **options)

    saved, waiting, later = programs
    daemon = start()
    old = sample(daemon, saved)
    assert daemon.stop() == 0
    daemon = start(folder=daemon.folder)
    expected = {waiting: sample(daemon, waiting)}
    mishap(daemon.data)
    if is_noticed:
        expected[later] = sample(daemon, later)
        assert daemon.status()["history"]["saving"]
    assert daemon.stop() == 0

    daemon = start(folder=daemon.folder)
    for program, stacks in expected.items():
        assert daemon.dump("--comm", program.name).stacks == stacks
    result = daemon.ctl("dump", "--comm", saved.name)
    assert Folded(result.stdout).stacks == (old if keeps_old else {})
    assert ("damaged or removed" in result.stderr) != keeps_old
    doctor = daemon.ctl("doctor", "--comm", saved.name, status=None)
    assert ("damaged" in doctor.stdout) != keeps_old


def test_a_folder_that_cannot_be_made_again_is_explained_until_it_can(start_daemon, programs):
    daemon = start_daemon("--frequency", 499, "--set", "history.save_interval=100ms")
    daemon.process.send_signal(signal.SIGSTOP)
    daemon.data.rename(daemon.data.with_name("old"))
    daemon.data.write_text("in the way")
    daemon.process.send_signal(signal.SIGCONT)
    stacks = sample(daemon, programs[0])
    wait_until(lambda: "Not a directory" in (daemon.status()["history"]["error"] or ""),
               "the reason")

    daemon.data.unlink()
    wait_until(lambda: "being saved again" in daemon.log, "saving to resume")
    daemon.kill()
    assert start_daemon(folder=daemon.folder).dump("--comm", programs[0].name).stacks == stacks


def test_a_flipped_bit_in_the_index_hides_nothing(start_daemon, programs):
    daemon = start_daemon("--frequency", 499)
    stacks = sample(daemon, programs[0])
    assert daemon.stop() == 0
    path = daemon.data / "history/history.db"
    with closing(sqlite3.connect(path)) as store:
        (page,), = store.execute("SELECT rootpage FROM sqlite_master WHERE name = 'block_keys'")
        (start,), = store.execute("SELECT max(start) FROM blocks")
    content = bytearray(path.read_bytes())
    content[content.index(start.to_bytes(8, "big"), (page - 1) * 4096)] ^= 0x40
    path.write_bytes(content)

    daemon = start_daemon(folder=daemon.folder)
    assert daemon.dump("--comm", programs[0].name).stacks == stacks
    assert "rebuilt" in daemon.log


def test_a_pipe_in_place_of_the_manifest_stops_nothing(start_daemon, programs):
    daemon = start_daemon("--frequency", 499)
    stacks = sample(daemon, programs[0])
    assert daemon.stop() == 0
    manifest = daemon.data / "history/history.manifest"
    manifest.unlink()
    os.mkfifo(manifest)

    daemon = start_daemon(folder=daemon.folder)
    assert daemon.dump("--comm", programs[0].name).stacks == stacks
    assert daemon.stop() == 0

"""The daemon keeps no mount busy for long after the last process that used it."""
import shutil
import signal
import subprocess

import pytest

from expect import with_user_stack
from harness import cpu_seconds, unique_name, wait_until

UNLOADS = """
import _ctypes, ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.run(ctypes.c_double(1.5))
_ctypes.dlclose(library._handle)
print("unloaded", flush=True)
input()
"""


@pytest.fixture
def mount(root, folder):
    """Mounts something on a new folder."""
    made = []

    def mount_it(*what):
        made.append(folder / str(len(made)))
        made[-1].mkdir()
        subprocess.run(["mount", *what, made[-1]], check=True)
        return made[-1]

    yield mount_it
    for each in made:
        subprocess.run(["umount", "--lazy", each], capture_output=True)


def assert_unmounts(place, within=1):
    wait_until(lambda: subprocess.run(["umount", place], capture_output=True).returncode == 0,
               "the daemon to let go", timeout=within)


def assert_named(daemon, *selection):
    profile = with_user_stack(daemon.dump(*selection))
    assert profile.share("main", "outer", "hot") > 0.9, profile


def wait_to_be_named(daemon, process):
    wait_until(lambda: daemon.dump("--pid", process.pid).through("hot").total, "a named sample")


def test_after_short_processes(start_daemon, build, mount):
    daemon = start_daemon("--frequency", 199)
    place = mount("-t", "tmpfs", "none")
    name = unique_name()
    shutil.copy(build("spinner.c"), place / name)
    # The pauses are long enough for the daemon to let go between runs.
    subprocess.run(["sh", "-ec", '"$0" 0.1; sleep 0.7; "$0" 0.1; sleep 0.7; "$0" 0.1',
                    place / name], check=True)
    assert_unmounts(place)
    assert_named(daemon, "--comm", name)


@pytest.mark.parametrize("state", ["running", "asleep"])
def test_after_a_service_is_stopped(each_sampler, spawn, build, mount, state):
    place = mount("-t", "tmpfs", "none")
    service = spawn(shutil.copy(build("spinner.c"), place), 1000)
    wait_until(lambda: cpu_seconds(service.pid) > 1, "the workload to run")
    if state == "asleep":
        service.send_signal(signal.SIGSTOP)
        wait_to_be_named(each_sampler, service)
    service.kill()
    service.wait()
    assert_unmounts(place)
    assert_named(each_sampler, "--pid", service.pid)


def test_a_bind_mount_whose_file_still_runs_by_another_path(daemon, spawn, build, mount):
    place = mount("-t", "tmpfs", "none")
    shutil.copy(build("spinner.c"), place)
    bound = mount("--bind", place)
    first = spawn(bound / "spinner", 1000)
    wait_to_be_named(daemon, first)
    second = spawn(place / "spinner", 1000)
    wait_to_be_named(daemon, second)
    first.kill()
    first.wait()
    assert_unmounts(bound)
    assert daemon.capture("0.3", "-F", 499, "--pid", second.pid).share("outer", "hot") > 0.9


def test_the_root_and_the_perf_map_of_a_process(daemon, build, mount):
    place = mount("-t", "tmpfs", "none")
    (place / "tmp").mkdir()
    shutil.copy(build("fake_jit.c", "-static"), place)
    profile = daemon.run("chroot", place, "/fake_jit", "append", "10000000 100 generated\n", "run",
                         0, 1.2)
    assert_unmounts(place)
    assert profile.share("generated") > 0.9, profile


def test_a_library_that_a_living_process_has_unloaded(daemon, spawn, build, mount):
    place = mount("-t", "tmpfs", "none")
    library = shutil.copy(build("plugin.c", "-DHOT=hot", "-shared", "-fPIC"), place)
    host = spawn("python3", "-c", UNLOADS, library, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert host.stdout.readline() == b"unloaded\n"
    # Nothing tells of a dlclose, so it is found when the daemon next looks.
    assert_unmounts(place, within=10)
    assert daemon.dump("--pid", host.pid).through("hot").total > 20

"""Fixtures for tests that drive the real binaries on the real kernel."""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import Compiler, Daemon, Processes, unique_name

# A shell ignores it in a background job, and every workload would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def root():
    if os.geteuid() != 0:
        pytest.skip("sampling the whole host needs root: run sudo make test")


@pytest.fixture(scope="session")
def scratch():
    """A folder that other users may enter, with a path short enough for sockets."""
    path = Path(tempfile.mkdtemp(prefix="ember-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path, ignore_errors=True)


def folder_in(scratch):
    path = Path(tempfile.mkdtemp(dir=scratch))
    path.chmod(0o755)
    return path


@pytest.fixture
def folder(scratch):
    return folder_in(scratch)


@pytest.fixture(scope="session")
def build(scratch):
    return Compiler(folder_in(scratch))


@pytest.fixture
def spawn():
    with Processes() as processes:
        yield processes.start


@pytest.fixture
def spin(build, folder):
    """Burns CPU time under a new process name, and gives that name."""
    def run(seconds, name=None):
        program = folder / (name or unique_name())
        if not program.exists():
            program.symlink_to(build("spinner.c"))
        subprocess.run([program, str(seconds)], check=True)
        return program.name
    return run


@pytest.fixture
def start_daemon(root, scratch):
    """Starts daemons that belong to one test."""
    started = []

    def start(*arguments, folder=None, **options):
        started.append(Daemon(folder or folder_in(scratch), *arguments, **options))
        return started[-1]

    yield start
    for daemon in started:
        daemon.stop()


@pytest.fixture(scope="session")
def daemon(root, scratch):
    """One daemon on the default sampler, for tests that only ask questions."""
    with Daemon(folder_in(scratch)) as shared:
        yield shared


@pytest.fixture(scope="session")
def perf_daemon(root, scratch):
    with Daemon(folder_in(scratch), "--sampler", "perf") as shared:
        yield shared


@pytest.fixture(params=["daemon", "perf_daemon"], ids=["bpf", "perf"])
def each_sampler(request):
    return request.getfixturevalue(request.param)

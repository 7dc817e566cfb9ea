"""The tables of offsets are what the tool writes from the runtimes' own headers."""
import subprocess
import sys

from harness import REPOSITORY
from runtimes import SYSTEM_PYTHON


def assert_in_table(runtime, *flags):
    line = subprocess.check_output([sys.executable, REPOSITORY / "tests" / "layouts.py", runtime,
                                    *flags], text=True)
    table = REPOSITORY / "daemon" / "runtime" / runtime / f"{runtime}_releases.h"
    assert line.startswith("{") and line in table.read_text().splitlines(keepends=True)


def test_the_line_of_the_systems_python():
    assert_in_table("python", "-I" + subprocess.check_output(
        [SYSTEM_PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('include'), end='')"],
        text=True))


def test_the_line_of_the_systems_perl():
    assert_in_table("perl", subprocess.check_output(
        ["perl", "-MConfig", "-e", 'print "-I$Config{archlib}/CORE"'], text=True))

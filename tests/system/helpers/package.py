"""Building the Debian package as a user would."""
import os

from harness import BUILD, REPOSITORY
from serving import run


def make(*arguments):
    """Without the flags of the make that runs the tests."""
    return run("make", "-s", "-C", REPOSITORY, f"BUILD={os.path.relpath(BUILD, REPOSITORY)}",
               *arguments, env={"PATH": os.environ["PATH"]})


def make_deb():
    make("deb")
    [package] = BUILD.glob("ember-profiler_*.deb")
    return package

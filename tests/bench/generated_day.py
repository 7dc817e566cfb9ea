"""A daemon whose history is the generated day of a 64-CPU host."""
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Daemon

DAY_START, HOUR = 1767225600, 3600
END = DAY_START + 24 * HOUR
# Nothing is to age or be added meanwhile.
CONFIG = """[sampling]\nalways_on = false
[history]\nmax_age = 3650d\nexact_age = 3650d\nfine_age = 3650d\nmax_size = 100G\n"""


@contextmanager
def serving_day(store: str) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory(prefix="ember-bench-") as name:
        folder = Path(name)
        shutil.copytree(store, folder / "data" / "history")
        (folder / "emberd.conf").write_text(CONFIG)
        with Daemon(folder, config=folder / "emberd.conf") as daemon:
            yield daemon

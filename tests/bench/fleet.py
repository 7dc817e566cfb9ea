"""Real daemons, each with ten unsent minutes of a made-up host, meet a real Pyroscope at once."""
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from harness import BUILD, Daemon, wait_until
from peers import Pyroscope

HOSTS = 50
FREQUENCY = 49
OURS = '{service_name=~"app[0-9]+"}'
# What they sample themselves does not count, and in a pid namespace it is of no other process.
ALONE = "unshare", "--pid", "--fork", "--mount-proc", "--kill-child"
QUIET = ["--sampler", "perf", "--frequency", "1"]


def received_bytes(backend: Pyroscope, kind: str) -> float:
    metrics = urllib.request.urlopen(f"{backend.url}/metrics").read().decode()
    return sum(map(float, re.findall(
        rf"^pyroscope_distributor_received_{kind}_bytes_sum{{.*}} (\S+)$", metrics, re.M)))


def catch_up(program: str, protocol: str, folder: Path) -> bool:
    start = time.time() - 700
    (folder / "model/history").mkdir(parents=True)
    subprocess.run([BUILD / "bench/fleet_host", folder / "model/history"], check=True)
    with ExitStack() as running:
        backend = Pyroscope(program, folder)
        daemons = []
        for number in range(HOSTS):
            shutil.copytree(folder / "model", folder / f"{number}/data")
            daemons.append(Daemon(
                folder / str(number), *QUIET, "--set", f"push.url={backend.url}",
                "--set", f"push.protocol={protocol}", "--set", "push.types=cpu", prefix=ALONE,
                env={**os.environ, "EMBER_HOSTNAME": f"host{number}"}))
            running.callback(daemons[-1].kill)
        stored = daemons[0].dump("--last", "1h", "--comm", "^app").total * HOSTS
        running.enter_context(backend)
        began = time.monotonic()
        for daemon in daemons:
            while daemon.status()["push"]["lag_seconds"] > 60:
                time.sleep(2)
        took = time.monotonic() - began

        def owes_nothing_made_up() -> bool:
            return all(daemon.status()["push"]["lag_seconds"] < time.time() - start - 715
                       for daemon in daemons)
        wait_until(owes_nothing_made_up, "the last minute", 300)
        pushes = [daemon.status()["push"] for daemon in daemons]
        totals = {key: sum(push[key] for push in pushes) for key in [
            "requests", "requests_failed", "samples_rejected", "samples_expired"]}
        share = sum(backend.by_root(start, OURS).values()) * FREQUENCY / 1e9 / stored
        series = [each for each in backend.series(start) if each["service_name"].startswith("app")]
        seconds = HOSTS * 600
        print(f"{Path(program).name} by {protocol}: caught up in {took:.0f} s; it returns "
              f"{share:.4%} of {stored:,.0f} samples; {totals}; {len(series) / HOSTS:.0f} series, "
              f"{received_bytes(backend, 'decompressed') / seconds:,.0f} B/s unpacked per host")
        # For OTLP that metric does not count the requests' bodies.
        if protocol == "pyroscope":
            print(f"{received_bytes(backend, 'compressed') / seconds:,.0f} B/s sent per host")
        return abs(share - 1) < 1e-4


def main() -> int:
    outcomes = []
    for program in os.environ["EMBER_PYROSCOPES"].split(":"):
        with tempfile.TemporaryDirectory(prefix="ember-") as folder:
            outcomes.append(catch_up(program, (sys.argv[1:] or ["pyroscope"])[0], Path(folder)))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())

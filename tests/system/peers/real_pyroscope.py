"""What a real Pyroscope returns equals the history, across an outage and a restart."""
import os
import time

import pytest

from harness import Daemon, Processes, unique_name, wait_until
from peers import Pyroscope, named_by
from pushing import push_settings, push_status

PROTOCOLS = "pyroscope", "otlp"
FREQUENCY = 499


@pytest.mark.parametrize("program", os.environ.get("EMBER_PYROSCOPES", "").split(":"))
def test_totals_equal_the_history(program, root, build, folder):
    named_by("EMBER_PYROSCOPES")
    (folder / "backend").mkdir()
    name, start = unique_name(), time.time() - 60
    with Pyroscope(program, folder / "backend") as backend, Processes() as processes:
        settings = ["--frequency", FREQUENCY]
        for protocol in PROTOCOLS:
            settings += push_settings(f"push {protocol}", url=backend.url, protocol=protocol,
                                      label=f"way={protocol}", interval="10s", timeout="20s",
                                      types="cpu,offcpu,rss")

        def wait_for_push(daemon):
            before = {way: push_status(daemon, way)["samples_sent"] for way in PROTOCOLS}
            wait_until(lambda: all(push_status(daemon, way)["samples_sent"] > before[way] + 1000
                                   for way in PROTOCOLS), "a push", 120)

        with Daemon(folder, *settings) as daemon:
            # An interval of such stacks is too large for one request.
            workload = processes.start(build("maze.c", name=name), 1000, 600)
            wait_for_push(daemon)
            backend.stop()
            wait_until(lambda: not any(push_status(daemon, way)["working"] for way in PROTOCOLS),
                       "the outage")
        with Daemon(folder, *settings) as daemon:
            backend.start()
            wait_for_push(daemon)
            workload.kill()
            workload.wait()
        with Daemon(folder, *settings) as daemon:
            stored = daemon.dump("--comm", name, "--last", "1h").total * 1e9 / FREQUENCY
            for way in PROTOCOLS:
                selector = f'{{way="{way}"}}'
                wait_until(lambda: backend.by_root(start, selector)[name] > 0.9999 * stored,
                           "the rest")
                assert backend.by_root(start, selector)[name] < 1.0001 * stored
                assert push_status(daemon, way)["samples_rejected"] == 0, backend.log
            waited = daemon.dump("--comm", name, "--last", "1h", "--type", "offcpu").total * 1000
            for kind, expected in ("off_cpu", waited), ("resident_growth", None):
                def totals():
                    return [backend.by_root(start, f'{{way="{way}"}}', each)[name]
                            for way, each in sorted({
                                (one["way"], one["__profile_type__"])
                                for one in backend.series(start)})
                            if each.startswith(f"{kind}:{kind}:")]
                wait_until(lambda: len(totals()) == 2 and min(totals()) > 0.99 * (
                    expected or max(totals())), kind)
                assert totals()[0] == pytest.approx(expected or totals()[1], rel=0.01)

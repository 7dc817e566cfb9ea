"""OpenTelemetry's eBPF profiler as a contender. Of what it exports, only two counts are kept."""
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from contenders import SETTLING_SECONDS
from harness import wait_until, words
from otlp import ATTRIBUTES, LOCATIONS, STACKS, STRINGS, any_value, one
from protobuf import fields, packed

SERVICE = "opentelemetry.proto.collector.profiles.v1development.ProfilesService"
REPORT_SECONDS = 7


class OtelProfiler:
    """Samples the whole host, as Ember does. EMBER_OTEL_PROFILER names its program."""

    def __init__(self, folder: Path, load: subprocess.Popen, frequency: int) -> None:
        self.requests: list[bytes] = []
        self.receiver = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(
            SERVICE, {"Export": grpc.unary_unary_rpc_method_handler(self.take)})])
        port = self.receiver.add_insecure_port("127.0.0.1:0")
        self.receiver.start()
        log = folder / "otel.log"
        self.process = subprocess.Popen(words([
            "unshare", "--mount", "sh", "-c",
            'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh",
            os.environ["EMBER_OTEL_PROFILER"], f"-collection-agent=127.0.0.1:{port}",
            "-disable-tls", f"-samples-per-second={frequency}", "-send-error-frames"]),
            stderr=log.open("w"), stdout=subprocess.DEVNULL)
        self.pids = [self.process.pid]
        wait_until(lambda: "sched monitor" in log.read_text() or self.process.poll(), "its start")
        assert self.process.poll() is None, log.read_text()
        time.sleep(SETTLING_SECONDS)
        self.others = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {load.pid}

    def take(self, request: bytes, _: object) -> bytes:
        self.requests.append(request)
        return b""

    def count(self, request: bytes) -> tuple[int, int, int]:
        """The load's samples, those with a user stack, and those whose walk did not give up."""
        tables = fields(one(fields(request), 2))

        def kinds(stack: int) -> set[str]:
            locations = packed(fields(tables[STACKS][stack])[1])
            attributes = {index for each in locations
                          for index in packed(fields(tables[LOCATIONS][each])[4])}
            return {any_value(one(entry, 2)) for entry in (
                fields(tables[ATTRIBUTES][index]) for index in attributes)
                if tables[STRINGS][one(entry, 1)] == b"profile.frame.type"}

        total = walked = whole = 0
        for resource in map(fields, fields(request)[1]):
            labels = {one(pair, 1): any_value(one(pair, 2))
                      for pair in map(fields, fields(one(resource, 1))[1])}
            if labels[b"process.pid"] in self.others:
                continue
            for profile in map(fields, fields(one(resource, 2))[2]):
                for sample in map(fields, profile[2]):
                    number = sum(map(len, sample[5])) // 8
                    user = kinds(one(sample, 1)) - {"kernel"}
                    total += number
                    walked += number if user else 0
                    whole += number if user and "abort-marker" not in user else 0
        return total, walked, whole

    def finish(self) -> dict[str, float | None]:
        time.sleep(REPORT_SECONDS)
        self.process.terminate()
        self.process.wait()
        self.receiver.stop(0).wait()
        total, walked, whole = map(sum, zip((0, 0, 0), *map(self.count, self.requests)))
        return {"samples": total, "complete": whole / walked if walked else None}

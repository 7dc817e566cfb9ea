"""The overhead benchmark charges a profiler with nothing that is the benchmark's own."""
import sys

from harness import REPOSITORY

sys.path.append(str(REPOSITORY / "tests" / "bench"))
import contenders  # noqa: E402
import overhead  # noqa: E402
import usage  # noqa: E402

MB = 1 << 20


def test_a_pipeline_is_charged_with_its_own_memory(folder):
    assert contenders.run_measured("true", folder)[1] < 8 * MB
    large = "dd if=/dev/zero bs=20M count=1 | cat > /dev/null"
    assert contenders.run_measured(large, folder)[1] > 20 * MB


def test_the_slowdown_is_measured_without_reading_memory_meanwhile(root, monkeypatch):
    readings = []
    monkeypatch.setattr(usage, "memory_bytes", lambda pids: readings.append(pids) or 0)
    overhead.interleave({"nothing": contenders.Nothing}, "sleep 1.1", 999, 1)
    assert len(readings) == 1

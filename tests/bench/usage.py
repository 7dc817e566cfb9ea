"""What processes cost, in user space and in the kernel's BPF programs, maps and perf rings."""
import ctypes
import os
import platform
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BPF_SYSTEM_CALL = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32
MAPS_OF_MAPS = {"12", "13"}
LIBBPF = ctypes.CDLL("libbpf.so.1")


@contextmanager
def bpf_run_times():
    """The kernel times BPF programs for as long as this descriptor is open."""
    attributes = ctypes.c_uint32(0)
    fd = ctypes.CDLL(None).syscall(BPF_SYSTEM_CALL, BPF_ENABLE_STATS, ctypes.byref(attributes), 4)
    assert fd >= 0, "cannot time BPF programs"
    try:
        yield
    finally:
        os.close(fd)


def fields_of(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^(\w+):\s+(\S+)$", path.read_text(), re.MULTILINE))


def bpf_objects(pid, kind):
    """The fields of each of the process's programs, maps or links."""
    found = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            fields = fields_of(path)
            if f"{kind}_type" in fields and f"{kind}_id" in fields:
                found[fields[f"{kind}_id"]] = fields
    return found.values()


def inner_maps(outer: dict[str, str]) -> Iterator[dict[str, str]]:
    """A map of maps keeps these alive without a descriptor, as with the peer's unwind tables."""
    key, number = ctypes.create_string_buffer(int(outer["key_size"])), ctypes.c_uint32()
    with open(LIBBPF.bpf_map_get_fd_by_id(int(outer["map_id"]))) as holder:
        previous = None
        while LIBBPF.bpf_map_get_next_key(holder.fileno(), previous, key) == 0:
            previous = key.raw
            if (LIBBPF.bpf_map_lookup_elem(holder.fileno(), key, ctypes.byref(number)) == 0
                    and (inner := LIBBPF.bpf_map_get_fd_by_id(number)) >= 0):
                yield fields_of(Path(f"/proc/self/fdinfo/{inner}"))
                os.close(inner)


def map_bytes(pid: int) -> int:
    maps = list(bpf_objects(pid, "map"))
    maps += [inner for outer in maps if outer["map_type"] in MAPS_OF_MAPS
             for inner in inner_maps(outer)]
    return sum({each["map_id"]: int(each["memlock"]) for each in maps}.values())


def children_seconds(pid):
    """Of those that have ended, such as Ember's helpers."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def bpf_seconds(pid):
    """An iterator runs in the thread that reads it, whose clock has counted it already."""
    iterators = {link["prog_id"] for link in bpf_objects(pid, "link")
                 if link["link_type"] == "iter"}
    return sum(int(program["run_time_ns"]) / 1e9 for program in bpf_objects(pid, "prog")
               if program["prog_id"] not in iterators)


def cpu_seconds(pids):
    return sum(time.clock_gettime(~pid << 3 | 2) + children_seconds(pid) + bpf_seconds(pid)
               for pid in pids)


def cgroup_seconds(cgroup):
    return int(re.search(r"^usage_usec (\d+)", (cgroup / "cpu.stat").read_text(), re.M)[1]) / 1e6


def highest_resident_bytes(pid):
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def memory_bytes(pids):
    """PSS, with perf rings and BPF maps counted whole and once, whether mapped or not."""
    total = 0
    for pid in pids:
        smaps = Path(f"/proc/{pid}/smaps").read_text()
        for head, size, pss in re.findall(r"^([0-9a-f]+-.*)\nSize: +(\d+)(?s:.*?)^Pss: +(\d+)",
                                          smaps, re.MULTILINE):
            if "bpf-map" not in head:
                total += 1024 * int(size if "perf_event" in head else pss)
        total += map_bytes(pid)
    return total


def wake_ups(pids):
    return sum(int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status.read_text(), re.M)[1])
               for pid in pids for status in Path(f"/proc/{pid}/task").glob("*/status"))

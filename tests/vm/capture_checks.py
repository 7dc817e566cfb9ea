"""What the captures of captures.sh must hold, on any kernel and architecture."""
import encodings
import json
import re
import sys
import zipfile

from harness import Folded

# Without its debug file, the C library's inner functions have no names.
INNER = "[^;]+"
MAIN = f"_start;__libc_start_main;{INNER};main"
TIMED = f"{MAIN};run_timed"
THREAD = f"{INNER};{INNER}"
SLEEP = "usleep;nanosleep;clock_nanosleep"


def programs(build, python=sys.executable, perl="/usr/bin/perl"):
    """What captures.sh runs. The archive is all of the standard library that Python needs."""
    with zipfile.PyZipFile(build.folder / "encodings.zip", "w") as archive:
        archive.writepy(encodings.__path__[0])
    sources = ["spinner.c", "read_loop.c", "waits.c", "events.c", "allocations.c", "stacks.c",
               "incidents.c", "holders.c"]
    huge = build("moved_code.c", "-DALIGNMENT=2097152", "-no-pie")
    return [*map(build, sources), huge, python, perl, build.folder / "encodings.zip"]


def rooted(text, function, pattern):
    """The stacks through a function. Below the root frame, each has to begin with the pattern."""
    stacks = Folded(text).through(function)
    assert stacks.total > 0, text
    wrong = stacks.where(lambda stack: not re.match(f"{pattern}(;|$)", ";".join(stack[1:])))
    assert not wrong.stacks, wrong
    return stacks


def cpu(seen):
    reads = rooted(seen["cpu"], "read_forever", f"{MAIN};read_forever")
    assert reads.through("read_forever", "read").through("vfs_read").total > 10, reads


def signal_stack(seen):
    assert rooted(seen["signal stack"], "handler", f"{MAIN};run;signalled;interrupted").total > 10


def huge_pages(seen):
    assert rooted(seen["huge pages"], "hot", f"{MAIN};outer;hot").total > 10


def python(seen):
    chain = r"_start;__libc_start_main;.*;<module> \(<string>\);spin \(<string>\)"
    assert rooted(seen["python"], "spin (<string>)", chain).total > 10


def perl(seen):
    assert Folded(seen["perl"]).through("main::spin (-e)").total > 10, seen["perl"]
    assert Folded(seen["perl waits"]).through("main::nap (-e)").total > 0, seen["perl waits"]


def wall(seen):
    asleep = Folded(seen["wall"]).through("sleeping")
    # How long they sleep depends on how much CPU the guest gets.
    assert asleep.through("doze").share("--") > 0.5, asleep
    rooted(seen["wall"], "do_nanosleep", f"{THREAD};doze;{SLEEP}")
    paused = rooted(seen["wall"], "pause", f"{MAIN};(crowd;)?pause")
    assert paused.through("idle").total > 0.9e6, paused


def offcpu(seen):
    rooted(seen["offcpu"], "doze", f"{THREAD};doze")
    assert Folded(seen["offcpu"]).through("sleeping").through("doze", *SLEEP.split(";")).total > 0
    for function, call, state in [("await_events", "epoll_p?wait", "idle"),
                                  ("await_reply", "read", "network"),
                                  ("await_file", "flock", "lock")]:
        waits = rooted(seen["offcpu"], function, f"{THREAD};{function};{call}")
        assert waits.through(state).total > 0.9e6, waits


def lock(seen):
    for function in "lock_forwards", "lock_backwards":
        waits = rooted(seen["lock"], function, f"{THREAD};{function};pthread_mutex_lock")
        assert waits.total > 0.9e6, waits
    assert not {"await_work", "await_reply"} & Folded(seen["lock"]).frames


def holders(seen):
    held = rooted(seen["holders"], "rebuild_table", f"{MAIN};rebuild_table")
    assert all(stack[0].startswith("futex 0x") for stack in held.stacks), held


def faults(seen):
    touches = rooted(seen["faults"], "touch_three_parts", f"{TIMED};faults;touch_three_parts")
    assert 40 < touches.total < 90, touches
    rooted(seen["faults"], "touch_one_part", f"{THREAD};touch_one_part")


def spawn(seen):
    threads = rooted(seen["spawn"], "[thread]", f"{TIMED};spawn;run_thread;pthread_create")
    assert threads.total == 6, threads
    assert rooted(seen["spawn"], "[process]", f"{TIMED};spawn;run_process;fork").total == 4


def syscall(seen):
    assert rooted(seen["syscall"], "nap", f"{MAIN};nap;{SLEEP};clock_nanosleep").total >= 1e5
    rooted(seen["syscall"], "wait4", f"{MAIN};wait4;wait4")


def io(seen):
    assert Folded(seen["io"]).through("/tmp/written").total == 6, seen["io"]


def event(seen):
    assert rooted(seen["uprobe"], "nap", f"{MAIN};nap").total >= 1e5
    for section in "tracepoint", "kprobe":
        assert rooted(seen[section], "nap", f"{MAIN};nap;{SLEEP}").total == 1
    assert rooted(seen["kretprobe"], "nap", f"{MAIN};nap;{SLEEP}").total >= 1e5
    touches = rooted(seen["counter"], "touch_three_parts", f"{TIMED};faults;touch_three_parts")
    assert 40 < touches.total < 90, touches


def alloc(seen):
    chain = f"{THREAD};run_rounds;by_realloc;realloc$"
    assert rooted(seen["alloc"], "by_realloc", chain).total == 5 * 5000


def inuse(seen):
    assert rooted(seen["inuse"], "leak", f"{THREAD};run_rounds;leak;malloc$").total == 5 * 3000
    assert not {"by_malloc", "by_realloc", "outgrown"} & Folded(seen["inuse"]).frames


def rss(seen):
    for section in "rss", "recorded rss":
        growth = Folded(seen[section])
        assert rooted(seen[section], "leak_by_populate", MAIN).total > 0.3 * growth.total, growth
        assert growth.share("touch_and_free") < 0.1, growth


def recorder(seen):
    parts = json.loads(seen["recorder"])["recorder"]
    assert all(part["on"] for part in parts.values()), parts
    stalls = json.loads(seen["recorded stalls"])["stalls"]
    assert any("lock_forwards" in stall["stack"] and stall["seconds"] > 1 for stall in stalls)
    crash, = json.loads(seen["recorded crash"])["events"]
    assert (crash["signal"], crash["where"][0]) == ("SIGSEGV", "follow_null")


ALL = [cpu, signal_stack, huge_pages, python, perl, wall, offcpu, lock, holders, faults, spawn,
       syscall, io, alloc, inuse, rss, recorder, event]

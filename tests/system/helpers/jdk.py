"""JDKs of several versions, and the programs in workloads/java."""
import json
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from harness import WORKLOADS, Folded, wait_until, words
from runtimes import from_conda, whole_share

SOURCES = WORKLOADS / "java"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
SYSTEM = "system"


def versions(oldest=8):
    """The system's own, those that can be had, and the homes in EMBER_JDKS, as in PATH."""
    others = ["8", "11", "21", "25"] if shutil.which("micromamba") else []
    return [*([SYSTEM] if oldest <= 17 else []), *(each for each in others if int(each) >= oldest),
            *filter(None, os.environ.get("EMBER_JDKS", "").split(":"))]


@cache
def tool(version, name):
    if version == SYSTEM:
        return Path(shutil.which("javac")).resolve().with_name(name)
    if not version.isdigit():
        return Path(version) / "bin" / name
    return from_conda(f"jdk{version}", "--no-deps", f"openjdk={version}") / "bin" / name


def compile_programs(folder, compiler="gcc"):
    """Gives a folder of classes that run on any version, with the library that Calls loads."""
    subprocess.run(words([tool(SYSTEM, "javac"), "--release", 8, "-Xlint:-options", "-d", folder,
                          *SOURCES.glob("*.java")]), check=True)
    subprocess.run(words([compiler, "-O2", "-shared", "-fPIC", SOURCES / "calls.c", "-o",
                          folder / "libcalls.so"]), check=True)
    return folder


def start_warm(spawn, output, *command):
    """Starts a program, and returns once it has warmed up."""
    with output.open("w") as file:
        process = spawn(*command, stdout=file)
    wait_until(lambda: "warm" in output.read_text() or process.poll() is not None, "the JVM")
    assert process.poll() is None, output.read_text()
    return process


def with_own_tmp(classes):
    """Words that run a command with an empty /tmp, but for the classes."""
    script = f'cd {classes} && mount -t tmpfs tmpfs /tmp && cp * /tmp && cd /tmp && exec "$@"'
    return ["sh", "-c", script, "sh"]


def check_calls(profile):
    """For Calls with all its threads, by thread."""
    assert whole_share(profile) >= 0.98, profile
    for thread in ["jni", "lambda", "dispatch", "copy", "allocate"]:
        own = profile.where(lambda stack: stack[0] == thread)
        assert own.share("call_stub", "Calls$1.run") >= 0.9, own
        # A frame of another thread's work would be a wrong name.
        assert not own.frames & {f"Calls.{other}" for other in ["jni", "lambda", "dispatch"]
                                 if other != thread}, own
    assert profile.through("Calls.jni", "Calls.intoC", "Java_Calls_intoC").through(
        "call_stub", "Calls.fromC").total, profile
    assert profile.through("Calls.lambda", "Calls$$Lambda.getAsLong").through("Calls.fromC").total


def check_garbage(profile):
    arrays = profile.through("Garbage.arrays").where(lambda stack: stack[-1] == "long[]")
    orders = profile.through("Garbage.orders").where(lambda stack: stack[-1] == "Garbage$Order")
    assert arrays.total + orders.total >= 0.97 * profile.total, profile
    assert 0.6 < arrays.total / profile.total < 0.9, profile


def churn(classes, mode):
    """Options under which compiled code is freed, and its place reused, many times a second."""
    return ["-Xmx64m", "-XX:ReservedCodeCacheSize=2500k", "-XX:-PrintWarnings", "-Xbatch", "Churn",
            classes, mode]


def twin_verdicts(by_thread):
    """Of Churn's samples by thread: those that name the thread's class, and those of another."""
    twins = by_thread.where(lambda stack: stack[0].startswith("Twin"))

    def classes_in(stack):
        return {frame.split(".")[0] for frame in stack[1:] if frame.startswith("Twin")}

    def is_wrong(stack):
        """In a twin's thread, nothing but its own methods can follow one of them in Java."""
        methods = [frame.split(".")[1] for frame in stack if re.match(r"Twin\d+\.", frame)]
        order = ["run", "outer", "inner"]
        return (classes_in(stack) - {stack[0]}
                or any(frame.startswith("Churn.") for frame in stack)
                or methods != sorted(set(methods), key=order.index))

    return (twins.where(lambda stack: classes_in(stack) == {stack[0]}), twins.where(is_wrong),
            twins)


def java_frames(stack):
    """With --lines: those that belong to a class."""
    return [frame for frame in stack
            if re.match(r"[\w$]+(\.[\w$<>]+)+( \(\S+\.java:\d+\))?$", frame)
            and not re.search(r"\.(isra|part|constprop|cold)\b", frame)]


def jstack(version, pid):
    """The frames of each thread from the root, spelled as Ember does with --lines."""
    text = subprocess.check_output(words([tool(version, "jstack"), pid]), encoding="utf-8",
                                   errors="replace")
    threads = {}
    for block in text.split("\n\n"):
        frames = []
        for method, place in re.findall(r"^\tat (.*)\((.*)\)$", block, re.MULTILINE):
            place = place.rpartition("/")[2]
            method = re.sub(r"(\$\$Lambda)[^.]*|/(0x)?[0-9a-f]+(?=\.)", r"\1", method)
            frames.insert(0, f"{method} ({place})" if re.search(r":\d+$", place) else method)
        if frames:
            threads[block.split('"')[1]] = frames
    return threads


def quality_of(daemon, path):
    return json.loads(daemon.ctl("render", path, "--format", "json").stdout)["quality"]


def render(daemon, path, *options):
    return Folded(daemon.ctl("render", path, *options).stdout)

"""Real Java programs with default options. Usage: java.py [--jdk VERSION]... PART..."""
import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

import jdk
from harness import Daemon, Folded, Processes, cpu_seconds, wait_until, words
from jdk import tool

RATE = 499
HOT = 10
ALLOC_SECONDS = 5
# Flight Recorder's usual sampler catches Jetty in Java code only some ten times a second.
JETTY_SECONDS, JETTY_SECONDS_BY_CPU_TIME = 120, 20
CHURN_SECONDS = 300
LEAST_NAMED = {"keep": 0.7, "unload": 0.01}
JETTY = ":".join(["/usr/share/java/servlet-api.jar", *(
    f"/usr/share/java/jetty9-{part}.jar"
    for part in ["server", "servlet", "security", "http", "io", "util", "util-ajax"])])
HIDDEN_BY_RECORDER = re.compile(r"\$\$Lambda|java\.lang\.invoke\.(LambdaForm|\w+\$Holder)")
STUB = re.compile(r" |^StubRoutines|Blob$")


def samples_cpu_time(version: str) -> bool:
    """From JDK 25 Flight Recorder can, and its other sampler favours returns from native code."""
    return version.isdigit() and int(version) >= 25


def recorder_settings(version: str) -> list[str]:
    if samples_cpu_time(version):
        return ["jdk.CPUTimeSample#enabled=true", "jdk.CPUTimeSample#throttle=4ms"]
    return ["jdk.ExecutionSample#period=2ms"]


def shares(counts: Counter[str]) -> dict[str, float]:
    return {name: count / counts.total() for name, count in counts.items()}


def recorder_counts(version: str, folder: Path) -> Counter[str]:
    event = recorder_settings(version)[0].split("#")[0]
    text = subprocess.check_output(words([
        tool(version, "jfr"), "print", "--events", event, "--stack-depth", 4,
        folder / "run.jfr"]), text=True)
    stacks = (re.findall(r"^ +([^\s(]+)\(", event, re.MULTILINE)
              for event in text.split("stackTrace = [")[1:])
    shown = ([name for name in stack if not HIDDEN_BY_RECORDER.search(name)] for stack in stacks)
    return Counter(stack[0] for stack in shown if stack)


def own_shares(profile: Folded, with_native: bool) -> dict[str, float]:
    """As Flight Recorder counts: by the innermost method, and never in the JVM's own code."""
    counts: Counter[str] = Counter()
    for stack, count in profile.stacks.items():
        last = stack[-2] if STUB.search(stack[-1]) and "::" not in stack[-1] else stack[-1]
        methods = [name for name in jdk.java_frames(stack) if not HIDDEN_BY_RECORDER.search(name)]
        is_in_jni = any(name.startswith("Java_") for name in stack)
        if methods and (jdk.java_frames([last]) or (with_native and is_in_jni)):
            counts[methods[-1]] += count
    return shares(counts)


def judge(daemon: Daemon, title: str, version: str) -> bool:
    path = daemon.folder / "run.ember"
    quality, profile = jdk.quality_of(daemon, path), jdk.render(daemon, path)
    complete = 1 - quality["stacks_truncated"] / quality["samples"]
    named = sum(count * len(jdk.java_frames(stack)) for stack, count in profile.stacks.items())
    unknown = sum(count * stack.count("[unknown]") for stack, count in profile.stacks.items())
    ours = own_shares(profile, samples_cpu_time(version))
    recorded = recorder_counts(version, daemon.folder)
    theirs = shares(recorded)
    hot = sorted(ours | theirs, key=lambda name: -max(ours.get(name, 0), theirs.get(name, 0)))[:HOT]
    worst = max(abs(ours.get(name, 0) - theirs.get(name, 0)) for name in hot)
    print(f"\n{title} on JDK {version}: {quality['samples']} samples, {complete:.2%} complete, "
          f"{named / (named + unknown):.2%} of Java frames named, at most {100 * worst:.1f} points "
          f"from Flight Recorder's {recorded.total()} samples\n  {'':<70} Ember     JFR")
    for name in hot:
        print(f"  {name[-69:]:<69} {ours.get(name, 0):6.1%}  {theirs.get(name, 0):6.1%}")
    return complete >= 0.99 and named >= 0.99 * (named + unknown) and worst <= 0.05


def javac(daemon: Daemon, version: str) -> bool:
    """Builds the module java.xml, about 2,000 files, from the JDK's own sources."""
    archive = tool(version, "javac").resolve().parents[1] / "lib/src.zip"
    if not archive.exists():
        print(f"\njavac on JDK {version}: {archive} is missing; install the JDK's sources")
        return False
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(archive) as sources:
        names = [name for name in sources.namelist() if re.match(r"java\.xml/.*\.java", name)]
        sources.extractall(folder, names)
        Path(folder, "files").write_text("\n".join(names))
        settings = ",".join([*recorder_settings(version), f"filename={daemon.folder}/run.jfr"])
        daemon.ctl("capture", "-F", RATE, "-o", daemon.folder / "run.ember", "--",
                   tool(version, "javac"), f"-J-XX:StartFlightRecording={settings}",
                   "-nowarn", "-d", "out", "--patch-module", "java.xml=java.xml", "@files",
                   cwd=folder, timeout=900)
    return judge(daemon, "javac", version)


def jetty(daemon: Daemon, version: str) -> bool:
    folder, output = daemon.folder, daemon.folder / "output"
    subprocess.run(words([tool(version, "javac"), "-cp", JETTY, "-d", folder,
                          jdk.SOURCES / "jetty/Store.java"]), check=True)
    with Processes() as processes:
        server = jdk.start_warm(processes.start, output, tool(version, "java"), "-cp",
                                f"{JETTY}:{folder}", "Store")
        url = f"http://127.0.0.1:{output.read_text().split()[-1]}/?item=tea"
        # Flight Recorder also samples threads that wait for a CPU, so only one may be busy.
        processes.start("wrk", "-t1", "-c1", "-d1h", url, stdout=subprocess.DEVNULL)
        wait_until(lambda: cpu_seconds(server.pid) > 10, "Jetty to warm up", timeout=300)
        jcmd = words([tool(version, "jcmd"), server.pid])
        subprocess.check_output([*jcmd, "JFR.start", "name=run", *recorder_settings(version)])
        daemon.ctl("capture", "--pid", server.pid, "-F", RATE, "-o", folder / "run.ember",
                   JETTY_SECONDS_BY_CPU_TIME if samples_cpu_time(version) else JETTY_SECONDS,
                   timeout=300)
        subprocess.check_output([*jcmd, "JFR.stop", "name=run", f"filename={folder}/run.jfr"])
        server.terminate()
        server.wait()
    return judge(daemon, "Jetty", version)


def alloc(daemon: Daemon, version: str) -> bool:
    """CPU time for each byte, with and without a capture in turn."""
    output = daemon.folder / "output"
    with Processes() as processes:
        pid = jdk.start_warm(processes.start, output, tool(version, "java"), "-cp",
                             daemon.folder / "classes", "Garbage").pid

        def cost(kind: str) -> tuple[float, float]:
            """Also gives the profile's total, as a share of what the program counted."""
            before, used = len(output.read_text().split()), cpu_seconds(pid)
            began = time.monotonic()
            total = daemon.capture("--type", kind, "--pid", pid, ALLOC_SECONDS).total
            total *= (time.monotonic() - began) / ALLOC_SECONDS
            counted = sum(map(int, output.read_text().split()[before:]))
            return (cpu_seconds(pid) - used) / counted, total / counted

        wait_until(lambda: cpu_seconds(pid) > 5, "the heap to grow", timeout=300)
        pairs = [(cost("spawn"), cost("alloc")) for _ in range(7)]
    slowdown = statistics.median(probed[0] / plain[0] for plain, probed in pairs) - 1
    print(f"\nalloc on JDK {version}: {slowdown:+.1%} CPU time at "
          f"{1e-9 / statistics.median(plain[0] for plain, _ in pairs):.1f} GB/s, and "
          f"{statistics.median(probed[1] for _, probed in pairs):.0%} of the bytes")
    return slowdown < 0.05


def churn(daemon: Daemon, version: str) -> bool:
    classes = daemon.folder / "classes"
    with Processes() as processes:
        pids = {mode: jdk.start_warm(processes.start, daemon.folder / mode, tool(version, "java"),
                                     "-cp", classes, *jdk.churn(classes, mode)).pid
                for mode in ["unload", "keep"]}
        # The history is read once a second, which leaves the most time for code to be replaced.
        daemon.ctl("capture", "--type", "spawn", "--pid", pids["keep"], CHURN_SECONDS,
                   timeout=2 * CHURN_SECONDS)
    is_right = True
    for mode, pid in pids.items():
        named, wrong, twins = jdk.twin_verdicts(daemon.dump("--pid", pid, "--by", "thread"))
        print(f"churn ({mode}) on JDK {version}: of {twins.total:.0f} samples, {named.total:.0f} "
              f"name their class and {wrong.total:.0f} have a wrong name\n{wrong}")
        is_right &= named.total > LEAST_NAMED[mode] * twins.total and not wrong.total
    return is_right


def default_versions(part: str) -> list[str]:
    """Debian's JDK comes without its sources, which javac is to build."""
    newer = jdk.versions(oldest=21)
    return newer if part == "javac" and newer else [jdk.SYSTEM, *newer]


def main() -> None:
    parts = {part.__name__: part for part in [javac, jetty, alloc, churn]}
    parser = argparse.ArgumentParser()
    parser.add_argument("--jdk", action="append")
    parser.add_argument("parts", nargs="+", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "classes").mkdir()
        jdk.compile_programs(Path(folder, "classes"))
        with Daemon(Path(folder)) as daemon:
            results = [parts[name](daemon, version) for name in options.parts
                       for version in options.jdk or default_versions(name)]
    sys.exit(not all(results))


main()

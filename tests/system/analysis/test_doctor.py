"""doctor names each binary that costs stacks or names, and its advice works."""
import json
import subprocess
import time

from harness import EMBERCTL, emberctl, unique_name, wait_until


def statuses(report):
    return {check["name"]: check["status"] for check in report["checks"]}


def findings(daemon, *selector):
    return json.loads(daemon.ctl("doctor", "--json", *selector).stdout)["findings"]


def test_the_host_is_checked_without_a_daemon(root, folder):
    report = json.loads(emberctl("doctor", "--json", "--socket", folder / "none").stdout)
    assert statuses(report)["daemon"] == "warning"
    assert {statuses(report)[name] for name in ["btf", "perf_events", "bpf"]} == {"ok"}


def test_missing_rights_are_named(root, folder):
    text = subprocess.check_output(["setpriv", "--bounding-set=-all", "--inh-caps=-all", EMBERCTL,
                                    "doctor", "--socket", folder / "none"], text=True)
    assert "lacks CAP_PERFMON" in text
    assert "Fix: Start emberd as root" in text


def test_the_fallback_sampler_is_a_warning(daemon, perf_daemon):
    for asked, expected in [(daemon, "ok"), (perf_daemon, "warning")]:
        report = json.loads(asked.ctl("doctor", "--json", "--comm", unique_name()).stdout)
        assert statuses(report)["sampler"] == expected


def test_binaries_are_ranked_by_the_samples_affected(daemon, build):
    tag = unique_name()
    stripped = build("spinner.c", "-s", name=f"{tag}\033[1m")
    too_deep = build("big_frame.c", name=f"{tag}d")
    subprocess.run([stripped, "1.2"], check=True)
    subprocess.run([too_deep, "0.3"], check=True)
    own = [(finding["problem"], finding["reason"], finding["binary"])
           for finding in findings(daemon, "--comm", tag) if tag in finding["binary"]]
    assert own == [("unnamed", "no_symbol", str(stripped).replace("\033", "?")),
                   ("truncated", "stack_not_copied", str(too_deep))]
    text = daemon.ctl("doctor", "--comm", tag).stdout
    assert "\033" not in text
    assert "-fno-omit-frame-pointer" in text


def test_following_the_advice_names_a_running_program(start_daemon, spawn, build, folder):
    full = build("spinner.c", "-g", "-DHOT=found_at_last")
    subprocess.run(["strip", full, "-o", folder / "stripped"], check=True)
    daemon = start_daemon("--frequency", 499, "--set", f"sampling.debug_folders={folder}")
    process = spawn(folder / "stripped", 1000)

    def asks_for_symbols():
        return [finding["fix"] for finding in findings(daemon, "--pid", process.pid)
                if finding["reason"] == "no_symbol" and finding["binary"].endswith("/stripped")]

    fix = wait_until(asks_for_symbols, "a finding")[0]
    wanted = folder / fix.rpartition("/usr/lib/debug/")[2]
    wanted.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", full, wanted], check=True)
    assert "found_at_last" in daemon.dump("--pid", process.pid).frames
    assert not asks_for_symbols()


def test_it_takes_the_ranges_that_dump_takes(daemon, build):
    name = unique_name()
    start = time.time()
    subprocess.run([build("spinner.c", name=name), "0.3"], check=True)
    clock = time.strftime("%H:%M:%S", time.localtime(start - 1))
    for word, has_samples in [(f"{clock}+{int(time.time() - start) + 3}s", True),
                              ("-5m..now", True), ("-2h..-1h", False)]:
        report = json.loads(daemon.ctl("doctor", word, "--json", "--comm", name).stdout)
        assert report["quality"]["samples"] == daemon.dump(word, "--comm", name).through(name).total
        assert (report["quality"]["samples"] > 0) == has_samples
    assert "no problems found" in daemon.ctl("doctor", "-2h..-1h").stdout

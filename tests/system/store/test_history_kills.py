"""kill -9 for the real emberd, while it starts, saves and rolls up.

Roll-up waits for windows of up to an hour to pass, so each life of the daemon is given a clock
that is 50 minutes further on. EMBER_KILLS=100 gives the full number of kills.
"""
import http.client
import json
import os
import random
import select
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing, suppress

from harness import Daemon, Folded, unique_name, wait_until
from serving import ask, child_named

KILLS = int(os.environ.get("EMBER_KILLS", 30))
STRIDE = 50 * 60
HOLDING = "[history]\nsave_interval = 1h\nexact_age = 7d\n"
HURRYING = "[history]\nsave_interval = 10ms\nexact_age = 1s\nfine_age = 1s\n"
AS_SHIPPED = "[history]\nexact_age = 1s\nfine_age = 1s\n"


class Life(Daemon):
    """A daemon that is not waited for, and whose clock is `behind` seconds slow."""

    def __init__(self, folder, shift, behind):
        self.config, self.behind = folder / "emberd.conf", behind
        self.config.write_text(HOLDING)
        super().__init__(folder, "--frequency", 499, config=self.config,
                         env={"LD_PRELOAD": str(shift), "CLOCK_BEHIND": str(behind)})

    def answers(self):
        return True

    def now(self):
        return time.time() - self.behind

    def await_start(self):
        deadline = time.monotonic() + 60
        while not super().answers():
            assert time.monotonic() < deadline, "emberd does not answer"

    def reconfigure(self, text):
        self.config.write_text(text)
        self.process.send_signal(signal.SIGHUP)

    def hurry_samples(self):
        """Until it dies. Each question brings a batch from the collector, and with it a save."""
        with suppress(OSError, http.client.HTTPException):
            while True:
                ask(self, "/v1/status")

    def end(self, victim, how=signal.SIGKILL):
        """Signals one of its processes, and waits for them all."""
        handles = {pid: os.pidfd_open(pid) for pid in {victim, *self.pids}}
        signal.pidfd_send_signal(handles[victim], how)
        for handle in handles.values():
            assert select.select([handle], [], [], 60)[0], "a process outlived the others"
            os.close(handle)
        return self.process.wait()


def inspect_copy(life):
    """Where the saved samples end, and whether roll-up was under way. The log stays for emberd."""
    copy = life.folder / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(life.data / "history", copy)
    with closing(sqlite3.connect(copy / "history.db")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        end, = store.execute("SELECT ifnull(max(stop), 0) FROM blocks WHERE level < 2").fetchone()
        overdue, = store.execute("SELECT count(*) FROM blocks WHERE level < 2 AND stop < ?",
                                 [end - 10 * 60 * 10**9]).fetchone()
    return end / 1e9, overdue > 0


def assert_time_counts_once(life, since):
    chart = json.loads(ask(life, f"/v1/timeline?from={since:.3f}&step=1h&limit=0").body)
    missing = sum(gap["to"] - gap["from"] for gap in chart["gaps"])
    sampled = sum(bucket["sampled_seconds"] for bucket in chart["buckets"])
    assert sampled < chart["to"] - chart["from"] - missing + 0.002 * len(chart["gaps"]) + 0.002


def test_kills_lose_ten_seconds_at_most_and_double_nothing(root, build, folder):
    shift = build("shifted_clock.c", "-shared", "-fPIC")
    program = shutil.copy(build("spinner.c"), folder / unique_name())
    chance = random.Random(5)
    kept = Counter()  # Every stack of every burst that must be there, under its name.
    doubtful = Counter()  # The burst that a kill may have come too early for.
    seen = Counter()
    since, start_time = time.time() - 7 * 86400, 0.1

    def run_burst_and_check(life, number):
        burst = folder / f"{program.name}.{number}"
        burst.symlink_to(program)
        subprocess.run([burst, "0.02"], check=True)
        result = life.ctl("dump", "--comm", program.name, "--from", 1)
        assert "note:" not in result.stderr
        found = Folded(result.stdout).where(lambda stack: "hot" in stack)
        new = found.where(lambda stack: stack[0] == burst.name).stacks
        assert found.stacks - new in (kept, kept + doubtful)
        kept.update(found.stacks - new - kept)
        assert_time_counts_once(life, since)
        status = life.status()["history"]
        assert status["saving"] and status["damaged"] == 0
        return new

    # SIGTERM ends the first life, every tenth and the last.
    fates = ["term"]
    for kill in range(1, KILLS + 1):
        fates.append("starting" if kill % 5 == 0 else "unhurried" if kill % 33 == 0 else "busy")
        fates += ["term"] * (kill % 10 == 9 or kill == KILLS)

    for number, fate in enumerate(fates):
        with Life(folder, shift, (len(fates) - number) * STRIDE) as life:
            born = life.now()
            seen[fate] += 1
            if fate == "starting":
                time.sleep(chance.uniform(0, start_time))
                life.end(chance.choice(life.pids))
                continue
            life.await_start()
            start_time = life.now() - born
            doubtful = run_burst_and_check(life, number)
            since, answered = born, life.now()
            # The server outlives the others for long enough to save, so it is the one to aim at.
            server = child_named(life, "emberd-server")
            victim = chance.choice(life.pids) if number % 7 == 0 else server

            if fate == "unhurried":
                life.reconfigure(AS_SHIPPED)
                time.sleep(chance.uniform(10, 15))
            else:
                life.reconfigure(HURRYING)
                threading.Thread(target=life.hurry_samples).start()
                time.sleep(0.001 * 100 ** chance.random())
            ended = life.now()
            if fate == "term":
                assert life.end(life.process.pid, signal.SIGTERM) == 0
            else:
                assert life.end(victim) != 0

            saved_until, was_rolling_up = inspect_copy(life)
            assert max(saved_until, born) >= ended - (0.002 if fate == "term" else 10)
            if saved_until >= answered:
                kept.update(doubtful)
                doubtful = Counter()
            if fate == "busy" and victim == server:
                seen["during roll-up"] += saved_until > born and was_rolling_up
            seen["before a save"] += saved_until < born

    print(dict(seen), f"{sum(kept.values()):g} samples followed")
    assert sum(kept.values()) > KILLS
    # Where a kill lands is chance, so only the full number is sure to meet a roll-up.
    assert KILLS < 100 or seen["during roll-up"] > 0


def end_of_saved(daemon):
    with closing(sqlite3.connect(f"file:{daemon.data}/history/history.db?mode=ro", uri=True)) as db:
        return db.execute("SELECT ifnull(max(stop), 0) FROM blocks").fetchone()[0] / 1e9


def test_samples_that_the_collector_slept_through_are_saved_with_their_own_batch(
        start_daemon, spawn, build, folder):
    """With the next one they could be 12 s old. SIGSTOP stands in for a quiet host's sleep."""
    program = build("fake_jit.c", name=unique_name())
    daemon = start_daemon("--frequency", 19, "--set", "history.save_interval=10ms", folder=folder)
    collector = child_named(daemon, "emberd-collect")
    burst = spawn(program, "wait", "run", 0, 0.4, "wait", stdin=subprocess.PIPE,
                  stdout=subprocess.PIPE, bufsize=0)
    burst.stdout.readline()
    wait_until(lambda: daemon.status()["kernel_symbols"], "the workers to be free")
    os.kill(collector, signal.SIGSTOP)
    burst.stdin.write(b"\n")
    burst.stdout.readline()
    ended = time.time()
    time.sleep(4)
    os.kill(collector, signal.SIGCONT)
    wait_until(lambda: end_of_saved(daemon) > ended, "the batch to be saved")
    daemon.kill()

    assert "run" in start_daemon(folder=folder).dump("--comm", program.name).frames

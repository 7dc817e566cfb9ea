"""Incidents for a busy host. Each lasts until `end`, and has a pattern that names its cause."""
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from busy_host import QUIET, Host
from harness import Processes

Plant = Callable[[Host, float], None]
INCIDENTS: dict[str, tuple[Plant, str, bool]] = {}


def incident(cause: str, is_held_out: bool = False) -> Callable[[Plant], None]:
    """`cause` is matched with the first finding's kind and summary."""
    def register(plant: Plant) -> None:
        INCIDENTS[plant.__name__] = (plant, cause, is_held_out)
    return register


def sleep_until(end: float) -> None:
    time.sleep(max(end - time.time(), 0))


@incident(r"^wait postgres.* on locks in ProcSleep")
def row_locks(host: Host, end: float) -> None:
    while time.time() < end:
        host.postgres.hold_branch(0.4)


@incident(r"^cpu postgres.*(Exec|heap|Scan)")
def table_scans(host: Host, end: float) -> None:
    query = "select count(*) from pgbench_accounts where abalance::text like '%77%';"
    while time.time() < end:
        host.postgres.run("psql", "-c", query * 20)


@incident(r"^(stall|cpu) redis.*keysCommand")
def one_keys_command(host: Host, end: float) -> None:
    sleep_until(end - 4)
    host.redis.call("keys", "*nothing*")


@incident(r"^stall redis.*debugCommand")
def redis_sleeps(host: Host, end: float) -> None:
    sleep_until(end - 3)
    host.redis.call("debug", "sleep", 0.5)


@incident(r"^memory redis")
def large_values(host: Host, end: float) -> None:
    while time.time() < end - 1:
        host.redis.call("setrange", f"blob{time.time()}", 8 << 20, "x")
        time.sleep(0.3)


@incident(r"^throttled nginx")
def cpu_limit(host: Host, end: float) -> None:
    path = next(path for name in ["cpu.cfs_quota_us", "cpu.max"]
                if (path := host.nginx_limit / name).exists())
    path.write_text("1000")
    with Processes() as processes:
        processes.start(*host.inside("clients"), "curl", "--noproxy", "*", "--rate", "150/s",
                        "--compressed", f"http://127.0.0.1:{host.ports['nginx']}/?[1-9999]",
                        **QUIET)
        sleep_until(end)
    path.write_text("1000000")


@incident(r"^(cpu|runnable) .*miner")
def noisy_neighbour(host: Host, end: float) -> None:
    with Processes() as processes:
        for _ in range(3 * len(os.sched_getaffinity(0))):
            processes.start(*host.inside("batch"), host.build("spinner.c", name="miner"), 100,
                            **QUIET)
        sleep_until(end)


@incident(r"^wait python3 in .*prices.* asleep in Slow.do_GET")
def slow_upstream(host: Host, end: float) -> None:
    with host.trouble("shop", "upstream"):
        sleep_until(end)


@incident(r"^wait java.* on locks in Billing.(nextInvoice|handle)")
def contended_monitor(host: Host, end: float) -> None:
    with host.trouble("billing", "monitor"):
        sleep_until(end)


@incident(r"^(cpu|stall) .*feed.*validateEmail")
def backtracking_regex(host: Host, end: float) -> None:
    with host.trouble("feed", "regex"):
        sleep_until(end)


@incident(r"^memory python3 in .*shop.*remember_session")
def session_leak(host: Host, end: float) -> None:
    with host.trouble("shop", "leak"):
        sleep_until(end)


@incident(r"^event nginx.*SIGSEGV")
def worker_crash(host: Host, end: float) -> None:
    sleep_until(end - 4)
    os.kill(host.nginx_worker(), signal.SIGSEGV)


@incident(r"^wait postgres.* on locks in ProcSleep")
def table_lock(host: Host, end: float) -> None:
    host.postgres.run("psql", "-c", "begin; lock table pgbench_tellers; select pg_sleep(5); commit")


@incident(r"^(cpu|stall) redis.*(lua|eval)")
def slow_script(host: Host, end: float) -> None:
    while time.time() < end - 1:
        host.redis.call("eval", "for i = 1, 30000000 do end", 0)
        time.sleep(1)


@incident(r"^(wait|stall) node in .*feed.* disk in .*(writeAudit|fsync)")
def synchronous_writes(host: Host, end: float) -> None:
    with host.trouble("feed", "audit"):
        sleep_until(end)


@incident(r"^(cpu|stall) java.*Billing.signInvoice")
def costly_signatures(host: Host, end: float) -> None:
    with host.trouble("billing", "signing"):
        sleep_until(end)


@incident(r"^wait python3 in .*shop.* on locks in .*reserve_stock")
def python_lock(host: Host, end: float) -> None:
    with host.trouble("shop", "stock"):
        sleep_until(end)


@incident(r"^cpu postgres.*(sort|Sort|md5)", is_held_out=True)
def large_sorts(host: Host, end: float) -> None:
    query = "select md5(aid::text) from pgbench_accounts order by 1 offset 99999;"
    while time.time() < end:
        host.postgres.run("psql", "-c", query * 3)


@incident(r"^(cpu|stall|wait) redis.*(rdb|[sS]ave)", is_held_out=True)
def snapshots(host: Host, end: float) -> None:
    while time.time() < end - 2:
        host.redis.call("save")
        time.sleep(1.5)


@incident(r"^(wait|stall) nginx", is_held_out=True)
def stopped_worker(host: Host, end: float) -> None:
    worker = host.nginx_worker()
    os.kill(worker, signal.SIGSTOP)
    sleep_until(end - 3)
    os.kill(worker, signal.SIGCONT)


@incident(r"^(cpu|stall) .*feed.*exportArchive", is_held_out=True)
def large_documents(host: Host, end: float) -> None:
    with host.trouble("feed", "archive"):
        sleep_until(end)


@incident(r"^memory node in .*feed.*cacheImage", is_held_out=True)
def unbounded_cache(host: Host, end: float) -> None:
    with host.trouble("feed", "cache"):
        sleep_until(end)


@incident(r"^(wait|stall) python3 in .*shop.*back_off", is_held_out=True)
def retries(host: Host, end: float) -> None:
    with host.trouble("shop", "retries"):
        sleep_until(end)


@incident(r"^(cpu|stall) .*shop.*hash_password", is_held_out=True)
def password_hashing(host: Host, end: float) -> None:
    with host.trouble("shop", "passwords"):
        sleep_until(end)


@incident(r"^wait java.*Billing.borrowConnection", is_held_out=True)
def exhausted_pool(host: Host, end: float) -> None:
    with host.trouble("billing", "pool"):
        sleep_until(end)


@incident(r"^memory java", is_held_out=True)
def retained_receipts(host: Host, end: float) -> None:
    with host.trouble("billing", "receipts"):
        sleep_until(end)


@incident(r"^event python3 in .*shop.*lack of memory")
def oom_kill(host: Host, end: float) -> None:
    with suppress(OSError), host.trouble("shop", "flood"):
        sleep_until(end)

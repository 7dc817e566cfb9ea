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


@incident(r"^cpu postgres.*(sort|Sort|md5)")
def large_sorts(host: Host, end: float) -> None:
    query = "select md5(aid::text) from pgbench_accounts order by 1 offset 99999;"
    while time.time() < end:
        host.postgres.run("psql", "-c", query * 3)


@incident(r"^(cpu|stall|wait) redis.*(rdb|[sS]ave)")
def snapshots(host: Host, end: float) -> None:
    while time.time() < end - 2:
        host.redis.call("save")
        time.sleep(1.5)


@incident(r"^(wait|stall) nginx")
def stopped_worker(host: Host, end: float) -> None:
    worker = host.nginx_worker()
    os.kill(worker, signal.SIGSTOP)
    sleep_until(end - 3)
    os.kill(worker, signal.SIGCONT)


@incident(r"^(cpu|stall) .*feed.*exportArchive")
def large_documents(host: Host, end: float) -> None:
    with host.trouble("feed", "archive"):
        sleep_until(end)


@incident(r"^memory node in .*feed.*cacheImage")
def unbounded_cache(host: Host, end: float) -> None:
    with host.trouble("feed", "cache"):
        sleep_until(end)


@incident(r"^(wait|stall) python3 in .*shop.*back_off")
def retries(host: Host, end: float) -> None:
    with host.trouble("shop", "retries"):
        sleep_until(end)


@incident(r"^(cpu|stall) .*shop.*hash_password")
def password_hashing(host: Host, end: float) -> None:
    with host.trouble("shop", "passwords"):
        sleep_until(end)


@incident(r"^wait java.*Billing.borrowConnection")
def exhausted_pool(host: Host, end: float) -> None:
    with host.trouble("billing", "pool"):
        sleep_until(end)


@incident(r"^memory java")
def retained_receipts(host: Host, end: float) -> None:
    with host.trouble("billing", "receipts"):
        sleep_until(end)


@incident(r"^(cpu|wait) postgres.*(ProcSleep|[iI]ndex|btbuild)", is_held_out=True)
def index_builds(host: Host, end: float) -> None:
    while time.time() < end:
        host.postgres.run("psql", "-c", "begin; create index on pgbench_accounts "
                                        "(md5(aid::text)); rollback")


@incident(r"^cpu postgres", is_held_out=True)
def connection_storm(host: Host, end: float) -> None:
    host.postgres.run("pgbench", "-n", "-S", "-C", "-c", 2, "-T", int(end - time.time()))


@incident(r"^(cpu|stall) postgres.*(plpgsql|ExecuteDoStmt)", is_held_out=True)
def procedure_loop(host: Host, end: float) -> None:
    while time.time() < end:
        host.postgres.run("psql", "-c", "do $$ begin for i in 1..50000000 loop end loop; end $$")


@incident(r"^(cpu|stall) redis.*(debugCommand|[dD]igest|SHA1)", is_held_out=True)
def one_digest(host: Host, end: float) -> None:
    sleep_until(end - 6)
    host.redis.call("debug", "digest")


@incident(r"^(cpu|stall) nginx.*(deflate|gzip)", is_held_out=True)
def large_compressed_page(host: Host, end: float) -> None:
    (host.folder / "large.html").write_text(os.urandom(500_000).hex())
    with Processes() as processes:
        processes.start(*host.inside("clients"), "curl", "--noproxy", "*", "-H",
                        "Accept-Encoding: gzip",
                        f"http://127.0.0.1:{host.ports['nginx']}/large.html?[1-9999]", **QUIET)
        sleep_until(end)


@incident(r"^(cpu|stall) .*shop.*collect_cycles", is_held_out=True)
def forced_collections(host: Host, end: float) -> None:
    with host.trouble("shop", "cycles"):
        sleep_until(end)


@incident(r"^(wait|stall) .*shop.*convert_image", is_held_out=True)
def command_for_each_request(host: Host, end: float) -> None:
    with host.trouble("shop", "images"):
        sleep_until(end)


@incident(r"^wait .*shop.* on locks in append_ledger", is_held_out=True)
def file_lock(host: Host, end: float) -> None:
    with host.trouble("shop", "ledger"):
        sleep_until(end)


@incident(r"^(cpu|stall) .*feed.*compressFeed", is_held_out=True)
def synchronous_compression(host: Host, end: float) -> None:
    with host.trouble("feed", "gzip"):
        sleep_until(end)


@incident(r"^(wait|stall) node in .*feed.*runHook", is_held_out=True)
def blocking_hook(host: Host, end: float) -> None:
    with host.trouble("feed", "hook"):
        sleep_until(end)


@incident(r"^(cpu|stall) java.*Billing.parseAmount", is_held_out=True)
def exceptions(host: Host, end: float) -> None:
    with host.trouble("billing", "exceptions"):
        sleep_until(end)


@incident(r"^(wait|stall) java.*Billing.awaitSettlement", is_held_out=True)
def polling(host: Host, end: float) -> None:
    with host.trouble("billing", "polling"):
        sleep_until(end)


@incident(r"^(wait|stall) java.* on locks in Billing.transfer", is_held_out=True)
def deadlock(host: Host, end: float) -> None:
    with host.trouble("billing", "deadlock"):
        sleep_until(end)


@incident(r"^event node.*SIGABRT", is_held_out=True)
def abort(host: Host, end: float) -> None:
    sleep_until(end - 4)
    os.kill(host.pids["feed"], signal.SIGABRT)


@incident(r"^event python3 in .*shop.*lack of memory")
def oom_kill(host: Host, end: float) -> None:
    with suppress(OSError), host.trouble("shop", "flood"):
        sleep_until(end)

"""PHP, Ruby, Perl, .NET and Erlang with no flags: what holds for all, and then for each."""
import os
import re
import shutil
import signal
import struct
import subprocess
import threading
from pathlib import Path

import pytest

from captures import Capture
from carts import LANGUAGES, PHP_JIT, SOURCES, Cart, compile_dotnet, in_file, program_of, releases
from expect import Steal, assert_share
from harness import Folded, wait_until
from php_servers import Apache, Fpm
from runtimes import NAMED, findings, missing_share, warmed_up, whole_share
from serving import reload

PT_TLS = 7
WALKED = ["php", "ruby", "perl"]
CHURNED = re.compile(r"calls_([pt])_\d+")


def carts(*runtimes):
    return pytest.mark.parametrize("cart", releases(*runtimes), indirect=True)


@pytest.fixture
def cart(request):
    return Cart(request.param)


@pytest.fixture
def busy(spawn, folder):
    with warmed_up(spawn) as start:
        yield lambda *command: start(*command, cwd=folder, stdin=subprocess.DEVNULL)


def gather(daemon, *arguments):
    """Captures until there are enough samples to judge shares by, however busy the host is."""
    texts = []

    def add():
        texts.append(daemon.ctl("capture", *arguments).stdout)
        return (profile := Folded("".join(texts))).total >= 450 and profile
    return wait_until(add, "enough samples")


@pytest.fixture
def sample(daemon, spawn, folder):
    """A capture of a command once it is at its work, which takes longest to start in Erlang."""
    def capture(cart, mode, *options, prefix=(), asked=(), through=daemon, seconds=0.5):
        pid = spawn(*prefix, *cart.command(mode, 1000, *options), cwd=folder,
                    stdin=subprocess.DEVNULL).pid
        select = ["--pid", pid, "--children", "-F", 999]
        wait_until(lambda: cart.language.taxes in through.capture(*select, "0.1").frames, "work")
        return gather(through, *select, *asked, seconds)
    return capture


def in_order(profile, *chain):
    return profile.where(lambda stack: all(frame in rest for rest in [iter(stack)]
                                           for frame in chain)).total / profile.total


def assert_chain(profile, language, stolen=0):
    assert profile.total > 100 and whole_share(profile) >= NAMED, profile
    assert profile.share(*language.chain) >= 0.95, profile
    disturbed = stolen * 999 + 0.03 * profile.total
    assert_share(profile, (*language.chain, language.prices), 0.75, disturbed)
    assert_share(profile, (*language.chain, language.taxes), 0.25, disturbed)


@carts()
def test_the_chain_and_its_split(sample, cart):
    with Steal() as steal:
        profile = sample(cart, "split")
    assert_chain(profile, cart.language, steal.seconds)
    assert profile.share(f"[{cart.language.name} frames missing]") < 0.03, profile


@pytest.mark.parametrize("cart", [name for name in releases("php", "ruby")
                                  if name != "ruby-3.2"], indirect=True)  # It has no YJIT.
def test_the_same_under_the_jit(sample, cart):
    with Steal() as steal:
        profile = sample(cart, "split", *cart.jit_options)
    assert_chain(profile, cart.language, steal.seconds)


def run_many_builds_of_perl(daemon, spawn, folder):
    """More than BPF has layouts for. The size of their thread-local block tells them apart."""
    image = bytearray(Path("/usr/bin/perl").read_bytes())
    first, size, count = struct.unpack_from("<Q14xHH", image, 32)
    header = next(at for at in range(first, first + size * count, size) if image[at] == PT_TLS)
    for number in range(40):
        struct.pack_into("<Q", image, header + 40, 1024 + 64 * number)
        (folder / "perl").write_bytes(image)
        (folder / "perl").chmod(0o755)
        perl = spawn(folder / "perl", "-e", "1 while 1")
        wait_until(lambda: any("Perl_pp_" in frame or "(-e)" in frame for frame in daemon.capture(
            "-p", perl.pid, "-F", 999, "0.02").frames), "Perl's loop")
        perl.kill()
        perl.wait()
        (folder / "perl").rename(folder / f"perl-{number}")


def test_compiled_php_keeps_its_frames_among_many_other_interpreters(start_daemon, spawn, folder):
    daemon, cart = start_daemon(), Cart("php-")
    php = spawn(*cart.command("split", 1000, *cart.jit_options), cwd=folder)

    def has_frames():
        return cart.language.taxes in daemon.capture("-p", php.pid, "-F", 999, "0.1").frames

    wait_until(has_frames, "work")
    capture = Capture(daemon, pid=php.pid, frequency=999)
    run_many_builds_of_perl(daemon, spawn, folder)
    assert (profile := capture.folded()).share(*cart.language.chain) >= 0.95, profile
    php.send_signal(signal.SIGSTOP)
    run_many_builds_of_perl(daemon, spawn, folder)
    php.send_signal(signal.SIGCONT)
    wait_until(has_frames, "its frames again")


def test_compiled_php_under_another_name_stays_whole_after_a_reload(start_daemon, spawn, folder):
    daemon, cart = start_daemon(), Cart("php-")
    cart.program = shutil.copy(cart.program, folder / "shop")
    # Under this name only the interpreter's loop shows that it is PHP, so that runs first.
    (folder / "first.php").write_text("""<?php ini_set('opcache.jit', 'off');
        function interpreted() { while (!file_exists('go')) for ($i = 0; $i < 100000; $i++); }
        interpreted(); ini_set('opcache.jit', 'tracing');""")
    pid = spawn(*cart.command("split", 1000, *cart.jit_options, "-dauto_prepend_file=first.php"),
                cwd=folder).pid

    def wait_for(frame):
        wait_until(lambda: frame in daemon.capture("-p", pid, "-F", 999, "0.1").frames, frame)

    wait_for("interpreted (first.php)")
    (folder / "go").touch()
    wait_for(cart.language.taxes)
    reload(daemon)
    assert whole_share(gather(daemon, "-p", pid, "-F", 999, 0.5)) >= NAMED


@carts("dotnet", "erlang")
def test_the_same_on_the_perf_sampler(sample, perf_daemon, cart):
    with Steal() as steal:
        profile = sample(cart, "split", through=perf_daemon)
    assert_chain(profile, cart.language, steal.seconds)


@carts()
def test_a_deep_stack_in_a_container(sample, cart):
    profile = sample(cart, "descend", prefix=["unshare", "--pid", "--mount", "--fork"])
    profile = profile.through(*cart.language.chain)
    assert whole_share(profile) >= NAMED, profile
    assert profile.share(*[cart.language.descend] * 200) >= NAMED, profile


@carts()
def test_lines(sample, cart):
    source = cart.language.source
    (call,) = (number for number, text in enumerate((SOURCES / source).read_text().splitlines(), 1)
               if text.endswith("the heavy call"))
    totals, prices = (name.removesuffix(f" ({source})")
                      for name in [cart.language.chain[2], cart.language.prices])
    profile = sample(cart, "split", asked=["--lines"])
    called = profile.where(lambda stack: any(name.startswith(f"{prices} ") for name in stack))
    assert called.share(f"{totals} ({source}:{call})") >= NAMED, called


@carts()
def test_code_that_is_freed_never_gets_another_name(sample, cart):
    profile = sample(cart, "churn", seconds=2)
    named = 0
    for callee, letter in (cart.language.prices, "p"), (cart.language.taxes, "t"):
        for stack, count in profile.through(callee).stacks.items():
            letters = CHURNED.findall(";".join(stack))
            assert set(letters) <= {letter}, stack
            named += count * len(letters)
    assert named > 0, profile


@pytest.mark.parametrize("runtime", LANGUAGES if shutil.which("micromamba") else WALKED)
def test_history_has_a_process_that_is_older_than_the_daemon(start_daemon, busy, runtime):
    cart = Cart(releases(runtime)[0])
    pid = busy(*cart.command("split", 1000))
    daemon = start_daemon()
    wait_until(lambda: daemon.dump("--pid", pid).through(*cart.language.chain).total > 10, "it")


@carts(*WALKED, "dotnet")
def test_a_sleeping_thread_has_its_frames(daemon, spawn, cart):
    pid = spawn(*cart.command("asleep", 1000)).pid
    name = "App.Cart.Main" if cart.runtime == "dotnet" else "asleep (cart."
    wait_until(lambda: any(name in frame for frame in daemon.capture(
        "--type", "wall", "--state", "sleeping,idle", "--pid", pid, "0.2").frames), "its frames")


@carts(*WALKED)
def test_a_call_through_c_reads_in_order(sample, cart):
    frames = {
        "php": [*in_file("cart.php", r"App\through_c"), "array_map", "zend_call_function",
                "{closure} (cart.php)"],
        "ruby": ["Object#through_c (cart.rb)", "Enumerable#sort_by", "rb_block_call",
                 "block in Object#through_c (cart.rb)"],
        "perl": ["main::through_c (cart.pl)", "Perl_pp_entersub", "main::__ANON__ (cart.pl)"],
    }[cart.runtime]
    profile = sample(cart, "through_c")
    assert in_order(profile, *frames, *cart.language.chain) >= 0.95, profile


@pytest.mark.parametrize("cart, mode", [
    *((name, "coroutine") for name in releases("php", "ruby")),
    *((name, "thread") for name in releases("ruby", "perl", "dotnet")),
    *((name, "sorting") for name in releases("perl"))], indirect=["cart"])
def test_other_stacks_are_whole(sample, cart, mode):
    assert_chain(sample(cart, mode), cart.language, stolen=0.05)


@carts(*WALKED)
def test_short_runs_are_named_after_they_have_ended(daemon, cart):
    command = " ".join(map(str, cart.command("split", 0.1)))
    profile = daemon.run("sh", "-c", f"for _ in 1 2 3 4; do {command}; done")
    assert profile.through(*cart.language.chain).total > 20, profile


@carts(*WALKED)
def test_the_perf_sampler_says_what_it_lacks(perf_daemon, busy, cart):
    pid = busy(*cart.command("split", 1000))
    assert missing_share(perf_daemon, pid, "runtime_needs_bpf") > 0.95
    assert "--sampler bpf" in findings(perf_daemon, pid)["runtime_needs_bpf"]["fix"]


@carts("ruby")
def test_garbage_collection_has_a_frame(daemon, busy, cart):
    pid = busy(*cart.command("collect", 1000))

    def collecting():
        profile = daemon.capture("--pid", pid, "-F", 999, "0.3")
        return in_order(profile, "Object#collect (cart.rb)", "(garbage collection)") > 0.9
    wait_until(collecting, "collections")
    assert daemon.capture("--pid", busy(*cart.command("split", 1000)), "-F", 999,
                          "0.3").share("(garbage collection)") < 0.05


@carts("dotnet")
def test_each_tier_has_lines_and_another_builds_pdb_gives_none(daemon, sample, busy, cart, folder):
    profile = sample(cart, "split", asked=["--lines"])
    # Its loop has it replaced while it runs.
    assert profile.where(lambda stack: any(re.fullmatch(r"App.Cart.Split \(Cart.cs:\d+\)", frame)
                                           for frame in stack)).total > 0.95 * profile.total
    dotnet, program, *arguments = cart.command("split", 1000)
    for path in program.parent.glob("Cart.*"):
        shutil.copy(path, folder)
    pdb = bytearray((folder / "Cart.pdb").read_bytes())
    (identity,) = struct.unpack_from("<I", pdb, pdb.index(b"#Pdb") - 8)
    pdb[identity] ^= 1
    (folder / "Cart.pdb").write_bytes(pdb)
    pid = busy(dotnet, folder / program.name, *arguments)
    profile = gather(daemon, "--pid", pid, "--lines", "-F", 999, "0.5")
    assert profile.share(*cart.language.chain) > 0.9, profile


@carts("dotnet")
def test_precompiled_code_and_an_embedded_pdb_have_lines(daemon, spawn, cart, folder):
    source = SOURCES / "Letters.cs"
    oldest, own = (next(dotnet.parent.glob("sdk/*/FSharp/FSharp.Core.dll"))
                   for dotnet in [program_of("dotnet", "8"), cart.program])
    program = compile_dotnet(source, folder, options=["-debug:embedded", f"-r:{oldest}"])
    shutil.copy(own, folder)

    def callers(is_precompiled, *settings):
        # The map tells the tier. Ember does not look for it there.
        pid = spawn("env", "DOTNET_PerfMapEnabled=3", f"DOTNET_PerfMapJitDumpPath={folder}",
                    *settings, cart.program, program).pid
        stacks = wait_until(lambda: daemon.capture("--pid", pid, "--lines", "0.2").where(
            lambda stack: stack[-1].startswith("Letters.Spin (")).stacks, "the loop")
        tiers = re.findall(r"StringModule::Map.*\[(\w+)\]$",
                           (folder / f"perf-{pid}.map").read_text(), re.M)
        assert (set(tiers) <= {"PreJIT"}) == is_precompiled, tiers
        return [frame for frame in max(stacks, key=stacks.get)
                if re.match(r"Letters.Main|.*StringModule.Map", frame)]

    main, library = callers(True)
    assert callers(False, "DOTNET_ReadyToRun=0") == [main, library]
    call = source.read_text().partition("// the call")[0].count("\n") + 1
    assert main == f"Letters.Main (Letters.cs:{call})" and "(string.fs:" in library


def test_an_unknown_dotnet_is_asked_for_a_map_only_by_its_option(daemon, busy, folder):
    cart = Cart(releases("dotnet")[-1])
    known, *arguments = cart.command("split", 1000)
    for part in ["host", "shared/Microsoft.NETCore.App"]:
        shutil.copytree(known.parent / part, folder / part)
    (library,) = folder.glob("shared/*/*/libcoreclr.so")
    library.write_bytes(library.read_bytes().replace(b"@(#)Version ", b"@(#)Unknown "))
    readable, unknown = busy(known, *arguments), busy(shutil.copy(known, folder), *arguments)
    for pid, option in (readable, "--dotnet-perfmap"), (unknown, "--jvm-perfmap"):
        daemon.capture("--pid", pid, option, "0.3")
        assert not Path(f"/tmp/perf-{pid}.map").exists()
    assert "--dotnet-perfmap" in findings(daemon, unknown)["jit_no_map"]["fix"]
    profile = gather(daemon, "--pid", unknown, "--dotnet-perfmap", "-F", 999, "0.5")
    Path(f"/tmp/perfinfo-{unknown}.map").unlink(missing_ok=True)
    # A map has no unwind data, so the callers of methods without a frame pointer are passed over.
    assert profile.share("App.Cart.Main") > 0.9, profile
    assert profile.share(cart.language.prices) > 0.5, profile


@carts("dotnet")
def test_precompiled_methods_are_named(sample, cart):
    profile = sample(cart, "precompiled")
    assert whole_share(profile) >= NAMED, profile
    assert profile.where(lambda stack: re.search(
        r"App.Cart.Main;.*;System.Linq.[\w.+]*EnumerableSorter`2.ComputeKeys;App.Cart\+<>c",
        ";".join(stack))).total > 0.9 * profile.total


@carts("erlang")
def test_c_code_has_its_erlang_callers(daemon, busy, cart):
    select = ["--pid", busy(*cart.command("through_c", 1000)), "-F", 999]
    wait_until(lambda: daemon.capture(*select, "0.1").through("cart:parse/1").total > 5, "callers")
    profile = gather(daemon, *select, 1)
    assert whole_share(profile) >= NAMED, profile
    assert profile.share("[Erlang frames missing]") < 0.05, profile
    assert profile.share("cart:main/1", "cart:until/2") > 0.9, profile
    for caller in ["cart:parse/1", "cart:compare/2", "cart:collect/0"]:
        called = profile.where(lambda stack: caller in stack[:-1])
        assert called.total > 20, (caller, profile)
        assert all(stack[stack.index(caller) - 2] == "cart:until/2" for stack in called.stacks)
    parsing = profile.where(lambda stack: any("strto" in frame for frame in stack))
    assert parsing.share("cart:parse/1") > 0.95, parsing


@carts("erlang")
def test_a_dirty_scheduler_has_the_frames_of_its_process(daemon, busy, cart):
    pid = busy(*cart.command("save", 1000))

    def writes():
        calls = daemon.capture("--pid", pid, "--type", "syscall", "--syscall",
                               "pwrite64,pwritev", "0.5")
        return calls.total and calls.share("cart:save/1") > 0.95 and calls

    profile = wait_until(writes, "the callers of the writes")
    assert in_order(profile, "cart:main/1", "cart:save/1", "erts_dirty_process_main") > 0.95


@carts("erlang")
def test_only_the_dirty_scheduler_that_is_blocked_for_a_process_has_them(daemon, spawn, cart,
                                                                         folder):
    os.mkfifo(folder / "pipe")
    pid = spawn(*cart.command("await", 1000), cwd=folder, stdin=subprocess.DEVNULL).pid

    def waits():
        profile = daemon.capture("--pid", pid, "--type", "offcpu", "0.3")
        return "cart:await/1" in profile.frames and profile

    named = wait_until(waits, "the wait").where(lambda stack: "cart:main/1" in stack)
    assert named.share("cart:main/1", "cart:await/1") == 1 and named.share("fifo_open") == 1


def once_it_shows(daemon, pid, frame):
    select = ["--pid", pid, "-F", 999]
    wait_until(lambda: frame in daemon.capture(*select, "0.1").frames, frame)
    return gather(daemon, *select, "0.5")


@carts("erlang")
def test_a_dirty_collection_and_a_long_length_keep_their_function(daemon, perf_daemon, busy, cart):
    pid = busy(*cart.command("tidy", 1000))
    profile = once_it_shows(daemon, pid, "cart:tidy/1")
    for work in "erts_dirty_process_main", "erts_trapping_length_1":
        assert profile.through(work).share("cart:tidy/1") > 0.8, profile
    unread = once_it_shows(perf_daemon, pid, "erts_dirty_process_main")
    assert unread.through("erts_dirty_process_main").share("[Erlang frames missing]") == 1, unread


@carts("erlang")
def test_c_code_on_a_huge_stack_keeps_its_inner_callers(daemon, busy, cart):
    profile = once_it_shows(daemon, busy(*cart.command("abyss", 1000)), "cart:parse/1")
    assert in_order(profile, "[truncated]", "cart:sink/2", "cart:parse/1") > 0.8, profile


@carts("erlang")
def test_on_the_perf_sampler_it_lacks_them_and_says_so(perf_daemon, busy, cart):
    pid = busy(*cart.command("through_c", 1000))
    wait_until(lambda: missing_share(perf_daemon, pid, "frames_in_heap") > 0.8, "the mark")


@carts("erlang")
def test_deep_recursion_keeps_its_outer_callers(sample, cart):
    profile = sample(cart, "recurse")
    assert_chain(profile, cart.language, stolen=0.05)
    assert profile.share("cart:main/1", *["cart:recurse/2"] * 500) >= 0.95, profile


@pytest.mark.parametrize("server, options", [
    (Fpm, []), (Fpm, ["-dzend_extension=opcache"]), (Fpm, ["-dzend_extension=opcache", *PHP_JIT]),
    (Apache, []), (Apache, ["-dzend_extension=opcache", *PHP_JIT])],
    ids=["fpm", "fpm-opcache", "fpm-jit", "apache", "apache-jit"])
def test_the_workers_of_a_php_server(daemon, spawn, folder, server, options):
    server = server(spawn, folder, ["-dopcache.file_update_protection=0", *options])
    script = shutil.copy(SOURCES / "cart.php", folder / "cart.php")
    done = threading.Event()

    def load():
        while not done.is_set():
            server.get(script)

    def hints_at_children():
        alone = daemon.ctl("capture", *select, "-F", 1, "0.05")
        return Folded(alone.stdout).total or "add --children" in alone.stderr

    select = ["--pid", server.process.pid]
    client = threading.Thread(target=load)
    client.start()
    try:
        wait_until(lambda: daemon.dump(*select, "--children").total > 10, "the workers' samples")
        with Steal() as steal:
            profile = gather(daemon, *select, "--children", "-F", 999, "0.7")
        # The hint comes from the collector's dictionary, which may just have been renewed.
        wait_until(hints_at_children, "the hint")
    finally:
        done.set()
        client.join()
    assert whole_share(profile) >= NAMED, profile
    assert profile.share("{main} (cart.php)") > 0.5, profile
    assert_chain(profile.through("{main} (cart.php)"), LANGUAGES["php"], steal.seconds)

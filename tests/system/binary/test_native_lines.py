"""Lines, inlined frames and late names: from the daemon's helpers, and from render."""
import ctypes
import os
import shutil
import urllib.request
from pathlib import Path

import pytest

from harness import WORKLOADS, Folded, emberctl, unique_name, wait_until
from native import (SPIN, build_go, build_id, by_build_id, profile, stripped, tool,
                    write_debug_file)


def at(function, source="inlined.c", marker=None):
    lines = (WORKLOADS / source).read_text().splitlines()
    number = 1 + next(i for i, line in enumerate(lines) if (marker or f"in {function} */") in line)
    return f"{function} ({source}:{number})"


CHAIN = [at("main"), at("host"), at("middle"), at("inner")]


def render(path, *options, **keywords):
    return Folded(emberctl("render", path, *options, **keywords).stdout)


def save(daemon, program, path):
    daemon.ctl("capture", "-F", 999, "-o", path, "--", program, SPIN)
    return path


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ["-g"]), ("gcc", ["-gdwarf-4", "-gz", "-no-pie"]), ("gcc", ["-g", "-flto"]),
    ("clang", ["-g", "-Wl,--build-id"])], ids=["gcc", "dwarf4", "lto", "clang"])
def test_a_capture_has_lines_and_inlined_frames(daemon, build, compiler, flags):
    stacks = profile(daemon, build("inlined.c", *flags, compiler=compiler), SPIN,
                     options=["--lines"])
    assert stacks.share(*CHAIN) > 0.85, stacks


@pytest.mark.parametrize("flags", [[], ["-gdwarf-4", "-no-pie"]], ids=["dwarf5", "dwarf4"])
def test_debug_sections_compressed_with_zstd_give_lines(daemon, build, flags):
    program = build("inlined.c", "-g", *flags, "-Wl,--compress-debug-sections=zstd")
    assert "ZSTD" in tool("readelf", "-tW", program)
    result = daemon.ctl("capture", "-F", 999, "--lines", "--", program, SPIN)
    assert Folded(result.stdout).share(*CHAIN) > 0.85, result.stdout
    assert "inlined" not in result.stderr


def test_debug_files_and_their_shared_part_may_be_compressed_with_zstd(daemon, build, folder):
    full, other = [shutil.copy(build("inlined.c", "-g", "-gdwarf-4"), folder / n) for n in "ab"]
    tool("dwz", "-m", folder / "shared.debug", full, other)
    tool("objcopy", "--compress-debug-sections=zstd", folder / "shared.debug")
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", full, folder / "a.debug")
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={folder}/a.debug", full)
    assert all("ZSTD" in tool("readelf", "-tW", folder / n) for n in ["a.debug", "shared.debug"])
    assert profile(daemon, full, SPIN, options=["--lines"]).share(*CHAIN) > 0.85


def test_inlined_frames_are_marked_and_only_shown_on_request(daemon, build, folder):
    saved = save(daemon, build("inlined.c", "-g"), folder / "a.ember")
    assert not {"middle", "inner"} & render(saved).frames
    stacks = render(saved, "--lines", "--annotate")
    assert stacks.share(at("host"), at("middle") + "_[i]", at("inner") + "_[i]") > 0.85, stacks
    assert stacks.total == render(saved).total

    emberctl("render", saved, "--lines", "-o", folder / "lines.ember")
    assert render(folder / "lines.ember", "--lines").stacks == render(saved, "--lines").stacks
    listing = emberctl("render", saved, "--list", "^inner$").stdout
    assert "/* in inner */" in listing


def mean_depth(profile):
    stacks = profile.through("crab::work::Table::fill")
    return sum(len(stack) * count for stack, count in stacks.stacks.items()) / stacks.total


def test_inline_shows_inlined_frames_without_lines_and_rust_users_are_told(daemon, build, folder):
    saved = save(daemon, build("inlined.c", "-g"), folder / "a.ember")
    assert render(saved, "--inline").share("host", "middle", "inner") > 0.85
    assert "--inline" not in emberctl("render", saved).stderr

    tool("rustc", "-Copt-level=3", "-g", WORKLOADS / "crab.rs", "-o", folder / "crab")
    plain, inlined = [daemon.ctl("capture", "-F", 999, *options, "--", folder / "crab", 2 * SPIN)
                      for options in ([], ["--inline"])]
    assert "--inline" in plain.stderr and "--inline" not in inlined.stderr
    assert mean_depth(Folded(inlined.stdout)) > 2 * mean_depth(Folded(plain.stdout))
    assert ".rs:" not in inlined.stdout


def test_older_samples_get_lines_while_the_same_build_can_be_found(daemon, build, folder):
    name = unique_name()
    program = shutil.copy(build("inlined.c", "-g"), folder / name)
    tool(program, 0.6)
    assert daemon.dump("--comm", name, "--lines").share(*CHAIN) > 0.7

    url = f"http://ember/v1/profile?comm={name}&lines=true"
    assert Folded(tool("curl", "-sf", "--unix-socket", daemon.socket, url)).share(*CHAIN) > 0.7

    os.unlink(program)
    shutil.copy(build("inlined.c", "-g", "-O1"), program)
    result = daemon.ctl("dump", "--comm", name, "--lines")
    assert Folded(result.stdout).share("main", "host") > 0.7
    assert f"no source lines for {name}" in result.stderr


def test_files_inside_a_container_get_lines_after_their_process_has_gone(daemon, build, folder,
                                                                         spawn):
    name = unique_name()
    inside = folder / "private"
    inside.mkdir()
    script = (f"mount -t tmpfs none {inside} && cp {build('inlined.c', '-g')} {inside}/{name} && "
              f"{inside}/{name} 0.6 && touch {folder}/done && exec sleep 600")
    spawn("unshare", "--mount", "sh", "-c", script)
    wait_until((folder / "done").exists, "the workload to end")
    assert daemon.dump("--comm", name, "--lines").share(*CHAIN) > 0.7


def test_a_deleted_program_has_lines_while_it_runs(daemon, build, folder, spawn):
    program = shutil.copy(build("inlined.c", "-g"), folder)
    process = spawn(program, 60)
    os.unlink(program)
    stacks = daemon.capture("--seconds", "300ms", "-F", 999, "--pid", process.pid, "--lines")
    assert stacks.share(*CHAIN) > 0.85, stacks


def test_stripped_go_has_lines(daemon, build):
    stacks = profile(daemon, build_go(build, cgo=False), "spin", 3 * SPIN, options=["--lines"])
    assert stacks.share(at("main.outer", "gopher.go", "\thot()")) > 0.6, stacks


def test_stripped_go_has_inlined_frames(daemon, build):
    stacks = profile(daemon, build_go(build, cgo=False), "inlined", 3 * SPIN, options=["--lines"])
    host, middle, inner = [at(f"main.{name}", "gopher.go", f"// in {name}")
                           for name in ["host", "middle", "inner"]]
    in_host = stacks.where(lambda s: any(frame.startswith("main.host ") for frame in s))
    assert in_host.share(host) > 0.95, stacks
    assert in_host.through(host, middle, inner).total > 0, stacks


def test_debug_data_that_dwz_moved_out_is_found(daemon, build, folder):
    programs = [shutil.copy(build("inlined.c", "-g", "-gdwarf-4"), folder / name) for name in "ab"]
    tool("dwz", "-m", folder / "shared.debug", *programs)
    assert ".gnu_debugaltlink" in tool("readelf", "-SW", programs[0])
    assert profile(daemon, programs[0], SPIN, options=["--lines"]).share(*CHAIN) > 0.85


def test_damaged_debug_data_costs_only_its_lines(daemon, build, folder):
    (folder / "noise").write_bytes(bytes(range(256)) * 8)
    tool("objcopy", "--update-section", f".debug_info={folder}/noise", build("inlined.c", "-g"),
         folder / "damaged")
    stacks = profile(daemon, folder / "damaged", SPIN, options=["--lines"])
    assert stacks.share("main", "host") > 0.85, stacks
    assert [frame for frame in stacks.frames if frame.startswith("__libc_start_main (")]


@pytest.fixture
def from_device(daemon, build, folder):
    """A profile of a stripped program that is gone, its path, and the build with debug data."""
    full = build("inlined.c", "-g")
    program = stripped(full, folder)
    saved = save(daemon, program, folder / "device.ember")
    program.unlink()
    assert "host" not in render(saved, "--lines").frames
    return saved, program, full


def test_symfs_names_a_saved_profile(from_device, build, folder):
    saved, program, full = from_device
    copy = folder / "sysroot" / program.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(build("inlined.c", "-g", "-O1"), copy)
    assert "host" not in render(saved, "--symfs", folder / "sysroot").frames
    shutil.copy(full, copy)
    assert render(saved, "--symfs", folder / "sysroot").share("main", "host") > 0.85
    assert render(saved, "--symfs", folder / "sysroot", "--lines").share(*CHAIN) > 0.85


@pytest.mark.parametrize("layout", ["build-id", "name"])
def test_a_debug_folder_alone_names_a_saved_profile(from_device, folder, layout):
    saved, program, full = from_device
    debug = folder / "debug"
    write_debug_file(full, by_build_id(debug, full) if layout == "build-id"
                     else debug / f"{program.name}.debug")
    assert render(saved, "--debug-dir", debug).share("main", "host") > 0.85
    assert render(saved, "--debug-dir", folder, "--debug-dir", debug,
                  "--lines").share(*CHAIN) > 0.85


@pytest.mark.parametrize("option, value", [
    ("--symfs", "missing"), ("--debug-dir", "a.folded"), ("--debuginfod", "localhost")])
def test_a_bad_place_is_refused(folder, option, value):
    (folder / "a.folded").write_text("main 1\n")
    message = emberctl("render", "a.folded", option, value, status=2, cwd=folder).stderr
    assert value in message and message.count("\n") == 1


@pytest.fixture
def own_network(root):
    """debuginfod listens on every address, so the test moves to a network with only loopback."""
    libc, new_network = ctypes.CDLL(None, use_errno=True), 0x40000000
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(new_network) == 0, os.strerror(ctypes.get_errno())
        try:
            tool("ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(original.fileno(), new_network) == 0


def serves(url):
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).close() or 1
    except OSError:
        return False


def test_debuginfod_gives_names_and_lines(own_network, start_daemon, spawn, build, folder):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    full = build("inlined.c", "-g")
    served = write_debug_file(full, folder / "served" / "inlined.debug")
    url = "http://127.0.0.1:8002"
    server = spawn("debuginfod", "-F", "-p", 8002, "-d", ":memory:", served.parent, env=environment)
    wait_until(lambda: serves(f"{url}/buildid/{build_id(full)}/debuginfo"), "debuginfod")
    daemon = start_daemon("--set", f"symbols.debuginfod={url}", env=environment)
    program = stripped(full, folder)

    assert profile(daemon, program, SPIN).share("main", "host") > 0.85
    assert profile(daemon, program, SPIN, options=["--lines"]).share(*CHAIN) > 0.85
    saved = save(start_daemon(env=environment), program, folder / "unnamed.ember")
    assert "host" not in render(saved).frames
    assert render(saved, "--debuginfod", url, env=environment).share("main", "host") > 0.85

    for pid in daemon.pids:
        maps = Path(f"/proc/{pid}/maps").read_text()
        # The collector also maps, as data, the libraries of whatever it samples.
        loaded = "".join(line for line in maps.splitlines() if " r-xp " in line)
        assert "libc.so" in loaded and "libcurl" not in loaded and "libdebuginfod" not in loaded
    fetched, = [path for path in daemon.data.rglob("debuginfo") if path.stat().st_size]
    assert fetched.stat().st_uid != 0

    server.kill()
    server.wait()
    assert profile(daemon, program, SPIN).share("main", "host") > 0.85
    other = stripped(build("spinner.c", "-g"), folder)
    result = daemon.ctl("capture", "-F", 999, "--", other, SPIN)
    assert "debuginfod failed" in result.stderr and "spinner+0x" in result.stdout

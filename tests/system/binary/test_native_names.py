"""Native frames get their own names from every source, and never another function's."""
import os
import re

import pytest

from harness import WORKLOADS
from native import (SPIN, build_go, by_build_id, is_whole, profile, stripped, tool,
                    without_section_headers, write_debug_file)

LINKERS = ["bfd", "gold", "lld", "mold"]
KINDS = {"pie": ["-pie", "-fPIE"], "fixed": ["-no-pie"], "static": ["-static"], "shared": []}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("linker", LINKERS)
def test_only_the_hot_function_is_hot(daemon, build, linker, kind):
    flags = [f"-fuse-ld={linker}", *KINDS[kind]]
    functions = build("tiny_functions.c", "-c", "-fPIC", "-fno-toplevel-reorder", "-Os")
    if kind == "shared":
        functions = build(functions, "-shared", *flags, name="libtiny.so")
    stacks = profile(daemon, build("tiny_main.c", functions, *flags), SPIN)
    assert stacks.where(lambda s: s[1] == "_start").share("main", "hot") > 0.85, stacks
    assert not [frame for frame in stacks.frames if re.fullmatch(r"tiny\d+", frame)]
    assert stacks.where(is_whole).total > 0.95 * stacks.total, stacks


def test_a_static_function_in_a_stripped_library_is_shown_by_its_address(daemon, build, folder):
    full = build("idle_then_hot.c", "-shared", "-fPIC", "-fno-toplevel-reorder", name="lib.so")
    address = int(re.search(r"(\w+) t spin$", tool("nm", full), re.M)[1], 16)
    stacks = profile(daemon, build("tiny_main.c", stripped(full, folder)), SPIN)
    assert stacks.share("main", "hot", f"lib.so+{address:#x}") > 0.85, stacks
    assert "foo" not in stacks.frames


def test_a_debug_link_names_a_stripped_program(daemon, build, folder):
    full = build("spinner.c", "-g")
    program = stripped(full, folder)
    tool("objcopy", f"--add-gnu-debuglink={write_debug_file(full, folder / 'a.debug')}", program)
    assert profile(daemon, program, SPIN).share("main", "outer", "hot") > 0.85


def test_the_debug_file_of_another_build_is_refused(daemon, build, folder):
    program = stripped(build("spinner.c", "-g"), folder)
    other = write_debug_file(build("spinner.c", "-g", "-DHOT=hut"), folder / "a.debug")
    tool("objcopy", f"--add-gnu-debuglink={other}", program)
    stacks = profile(daemon, program, SPIN)
    assert not {"main", "outer", "hot", "hut"} & stacks.frames, stacks
    assert stacks.where(lambda s: s[-1].startswith("spinner+0x")).total > 0.7 * stacks.total


def test_a_build_id_folder_names_a_stripped_program(start_daemon, build, folder):
    full = build("spinner.c", "-g")
    write_debug_file(full, by_build_id(folder / "debug", full))
    daemon = start_daemon("--set", f"sampling.debug_folders={folder}/debug")
    assert profile(daemon, stripped(full, folder), SPIN).share("main", "outer", "hot") > 0.85


def test_the_system_debug_folder_names_the_insides_of_libc(daemon, build):
    stacks = profile(daemon, build("spinner.c", "-g"), SPIN)
    assert stacks.share("__libc_start_main", "__libc_start_call_main", "main") > 0.85, stacks


def test_packed_symbols_name_a_stripped_program(daemon, build, folder):
    full = build("spinner.c", "-g")
    program = stripped(full, folder)
    tool("xz", write_debug_file(full, folder / "mini"))
    tool("objcopy", "--add-section", f".gnu_debugdata={folder}/mini.xz", program)
    assert profile(daemon, program, SPIN).share("main", "outer", "hot") > 0.85


@pytest.mark.parametrize("kind", ["plain", "cgo", "sectionless"])
def test_stripped_go(daemon, build, folder, kind):
    program = build_go(build, cgo=kind != "plain")
    if kind == "sectionless":
        program = without_section_headers(program, folder)
    stacks = profile(daemon, program, "spin", 3 * SPIN)
    hot = stacks.through("main.hot")
    assert hot.total > 0.6 * stacks.total, stacks
    assert hot.share("gopher", "runtime.goexit", "runtime.main", "main.main", "main.outer",
                     "main.hot") > 0.97, hot


def test_cpp_is_demangled(daemon, build):
    stacks = profile(daemon, build("mangled.cpp", compiler="g++"), SPIN)
    chain = "main", "shapes::Grid<double>::operator()", "shapes::Grid<double>::fill"
    assert stacks.share(*chain) > 0.85, stacks


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_a_rust_release_build_is_whole_and_demangled(daemon, folder, flags):
    tool("rustc", "-Copt-level=3", *flags, WORKLOADS / "crab.rs", "-o", folder / "crab")
    stacks = profile(daemon, folder / "crab", 4 * SPIN)
    fill = {"crab::work::Table::fill", "<crab::work::Table>::fill"} & stacks.frames
    assert stacks.share("crab::churn", *fill) > 0.85 and len(fill) == 1, stacks
    assert not [f for f in stacks.frames if re.search(r"^_ZN|^_R[A-Z]|::h[0-9a-f]{16}", f)]
    assert stacks.where(is_whole).total >= 0.99 * stacks.total, stacks


@pytest.mark.parametrize("linker", LINKERS)
def test_a_stub_is_named_and_has_its_callers(daemon, build, linker):
    stacks = profile(daemon, build("stacks.c", f"-fuse-ld={linker}"), "through_stub", 3 * SPIN)
    stub = stacks.through("pthread_getconcurrency@plt")
    assert stub.total > 0, stacks
    assert stub.where(is_whole).through("main", "run", "through_stub",
                                        "pthread_getconcurrency@plt").total == stub.total, stub


def test_the_vdso_has_its_callers(daemon, build):
    stacks = profile(daemon, build("stacks.c"), "timing", SPIN, options=["--user-only"])
    inside = stacks.where(lambda s: "clock_gettime" in s[:-1] and "timing" in s)
    assert inside.total > 0.5 * stacks.total, stacks
    assert inside.where(is_whole).share("main", "run", "timing", "clock_gettime") == 1
    assert "[unknown]" not in inside.frames, inside


def test_corrupt_tables_cost_only_that_files_names(daemon, build, folder):
    full = build("spinner.c", "-g")
    image = bytearray(full.read_bytes())
    table = int.from_bytes(image[40:48], "little")
    image[table:] = b"\xa5" * (len(image) - table)
    program = folder / "broken"
    program.write_bytes(image)
    os.chmod(program, 0o755)
    stacks = profile(daemon, program, SPIN)
    assert "hot" not in stacks.frames
    assert stacks.where(is_whole).share("__libc_start_main") > 0.85, stacks

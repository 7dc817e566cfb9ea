"""A file that stalls, or takes too long to name, costs no names but its own."""
import os
import shutil
import signal
import subprocess

import pytest

from expect import complete_share, with_user_stack
from harness import cpu_seconds, unique_name, wait_until


def problems(daemon, reason):
    return {file["path"] for file in daemon.status()["problem_files"] if file["reason"] == reason}


def assert_a_new_program_is_named(daemon, build):
    hot = unique_name("hot")
    profile = daemon.run(build("spinner.c", f"-DHOT={hot}"), 0.3)
    assert with_user_stack(profile).share("main", "outer", hot) > 0.9, profile
    assert complete_share(profile) > 0.95, profile


def assert_stops(daemon):
    daemon.process.terminate()
    assert daemon.process.wait(5) == 0, daemon.log


@pytest.fixture
def stalling_fs(build, spawn, folder):
    """Mounts it in a namespace of its own, and gives the words that run a command in there."""
    def mount(request, file):
        (folder / "mnt").mkdir()
        server = spawn("unshare", "--mount", build("stalling_fs.c", "-lfuse3"), folder / "mnt",
                       file, request, stdout=subprocess.PIPE)
        assert server.stdout.readline() == b"mounted\n"
        return ["nsenter", f"--mount=/proc/{server.pid}/ns/mnt"]
    return mount


def test_symbols_that_take_hours_to_demangle(start_daemon, build, folder):
    daemon = start_daemon()
    programs = {shutil.copy(build("slow_symbol.c"), f"{folder}/slow{i}") for i in range(8)}
    profile = daemon.run("sh", "-c", 'for each; do "$each" 0.1; done', "sh", *programs)
    assert profile.where(lambda stack: stack[-2:-1] == ("main",)
                         and stack[-1].startswith("_ZZ1f")).total > 200, profile
    assert_a_new_program_is_named(daemon, build)
    assert problems(daemon, "too_slow") >= programs
    assert f"{folder}/slow0 takes too much CPU time" in daemon.ctl("status").stdout
    assert_stops(daemon)


@pytest.mark.parametrize("request_, files", [("getattr", 4), ("open", 100), ("read", 4),
                                             ("flush", 4)])
def test_files_on_a_stalled_file_system(start_daemon, stalling_fs, build, folder, request_, files):
    daemon = start_daemon("--frequency", 499)
    inside = stalling_fs(request_, build("spinner.c"))
    name = unique_name()
    subprocess.run([*inside, "sh", "-c", 'for i in $(seq "$1"); do "$0$i" "$2"; done',
                    f"{folder}/mnt/{name}", str(files), str(0.02 if files > 4 else 0.3)],
                   check=True)
    assert_a_new_program_is_named(daemon, build)
    own = daemon.dump("--comm", name)
    assert own.total > 300, own
    if request_ == "flush":
        assert with_user_stack(own).share("main", "outer", "hot") > 0.9, own
    else:
        wait_until(lambda: any(name in path for path in problems(daemon, "stalled")), "a report")
        assert "cannot be read in time" in daemon.ctl("status").stdout
    assert_a_new_program_is_named(daemon, build)
    assert_stops(daemon)


def test_a_stalled_debug_folder_in_one_container_spares_a_shared_file(start_daemon, stalling_fs,
                                                                      spawn, build, folder):
    daemon = start_daemon("--frequency", 499)
    program = build("spinner.c", "-s", "-Wl,--build-id", name=unique_name())
    inside = stalling_fs("lookup", program)
    spawn(*inside, "sh", "-c", 'mount --bind "$0" /usr/lib/debug; exec "$1" 1000', folder / "mnt",
          program)
    wait_until(lambda: str(program) in problems(daemon, "stalled"), "the search to stall")
    profile = daemon.run(program, 0.3)
    assert complete_share(profile) > 0.95, profile
    assert_stops(daemon)


def test_many_searches_of_a_stalled_debug_folder_spare_the_programs_file_system(
        start_daemon, stalling_fs, build, folder):
    daemon = start_daemon("--frequency", 499)
    program = build("spinner.c", "-s", "-Wl,--build-id")
    copies = [shutil.copy(program, f"{folder}/copy{i}") for i in range(80)]
    subprocess.run([*stalling_fs("lookup", program), "sh", "-c",
                    'mount --bind "$0" /usr/lib/debug; for each; do "$each" 0.02; done',
                    folder / "mnt", *copies], check=True)
    wait_until(lambda: problems(daemon, "stalled") & set(copies), "the searches to stall")
    assert_a_new_program_is_named(daemon, build)
    assert_stops(daemon)


def test_a_stalled_program_spares_those_that_it_has_run(start_daemon, stalling_fs, spawn, build,
                                                        folder):
    daemon = start_daemon("--frequency", 499)
    program = build("spinner.c", name=unique_name())
    inside = stalling_fs("getattr", "/bin/sh")
    os.killpg(daemon.process.pid, signal.SIGSTOP)
    shell = spawn(*inside, folder / "mnt" / "sh", "-c", '"$0" 0.1; echo ended; read line', program,
                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    line = shell.stdout.readline()
    os.killpg(daemon.process.pid, signal.SIGCONT)
    assert line == b"ended\n"
    profile = with_user_stack(daemon.dump("--comm", program.name))
    assert profile.share("main", "outer", "hot") > 0.8, profile
    assert str(program) not in problems(daemon, "stalled")


def test_a_stalled_file_costs_only_its_own_lines(start_daemon, spawn, build, folder):
    daemon = start_daemon("--frequency", 499)
    (folder / "mnt").mkdir()
    server = spawn("unshare", "--mount", build("stalling_fs.c", "-lfuse3"), folder / "mnt",
                   build("spinner.c", "-g", "-DHOT=stalled"), "nothing", stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"mounted\n"
    program = f"{folder}/mnt/{unique_name()}"
    stalled = spawn("nsenter", f"--mount=/proc/{server.pid}/ns/mnt", program, 1000)
    healthy = spawn(build("spinner.c", "-g"), 1000)
    both = ["--pid", f"{stalled.pid},{healthy.pid}"]
    wait_until(lambda: {"stalled", "hot"} <= daemon.dump(*both).frames, "named samples")
    for process in stalled, healthy, server:
        process.send_signal(signal.SIGSTOP)
    result = daemon.ctl("dump", "--lines", *both, timeout=60)
    assert ";hot (spinner.c:" in result.stdout and ";outer;stalled" in result.stdout
    assert f"the files of {program} cannot be read in time" in result.stderr
    assert_stops(daemon)


def test_a_file_gets_its_names_back_when_its_file_system_answers_again(start_daemon, spawn, build,
                                                                       folder):
    daemon = start_daemon("--frequency", 499, "--sampler", "perf")
    (folder / "mnt").mkdir()
    server = spawn("unshare", "--mount", build("stalling_fs.c", "-lfuse3"), folder / "mnt",
                   build("spinner.c"), "nothing", stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"mounted\n"
    program = f"{folder}/mnt/{unique_name()}"
    os.killpg(daemon.process.pid, signal.SIGSTOP)
    process = spawn("nsenter", f"--mount=/proc/{server.pid}/ns/mnt", program, 1000)
    wait_until(lambda: cpu_seconds(process.pid) > 0.05, "the workload to run")
    server.send_signal(signal.SIGSTOP)
    os.killpg(daemon.process.pid, signal.SIGCONT)
    wait_until(lambda: program in problems(daemon, "stalled"), "the file to stall")
    server.send_signal(signal.SIGCONT)
    profile = daemon.capture("0.5", "-F", 499, "--pid", process.pid)
    assert profile.share("main", "outer", "hot") > 0.9, profile


def test_probing_a_process_whose_program_has_stalled(start_daemon, stalling_fs, spawn, build,
                                                     folder):
    daemon = start_daemon()
    process = spawn(*stalling_fs("open", build("spinner.c")), folder / "mnt" / "program", 1000)
    wait_until(lambda: cpu_seconds(process.pid) > 0.05, "the workload to run")
    result = daemon.ctl("capture", "0.2", "--type", "inuse", "--pid", process.pid, status=None,
                        timeout=60)
    assert "a file system does not answer" in result.stderr
    assert_a_new_program_is_named(daemon, build)
    assert_stops(daemon)


def test_a_generator_of_code_whose_tmp_has_stalled(start_daemon, stalling_fs, spawn, build, folder):
    daemon = start_daemon()
    inside = stalling_fs("lookup", build("spinner.c"))
    process = spawn(*inside, "sh", "-c", 'mount --bind "$0" /tmp; exec node -e "for (;;);"',
                    folder / "mnt")
    wait_until(lambda: f"/proc/{process.pid}" in problems(daemon, "stalled"), "a report")
    assert daemon.dump("--pid", process.pid).total > 0
    assert_a_new_program_is_named(daemon, build)
    assert_stops(daemon)

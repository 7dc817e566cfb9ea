"""The unit, under a real systemd and the distribution's kernel, in QEMU."""
import json
import shutil
from pathlib import Path

from guest import run_in_guest
from harness import REPOSITORY, Folded


def test_the_hardened_unit_starts_samples_reloads_and_stops(root, folder, build):
    script = folder / "script"
    script.write_text("".join(
        f"cat > /{name} <<'END'\n{(REPOSITORY / 'systemd' / name).read_text()}END\n"
        for name in ["emberd.service", "ember.sysusers"]
    ) + (REPOSITORY / "tests/vm/service.sh").read_text())
    # Newer releases start services through a second program.
    programs = ["/lib/systemd/systemd", *Path("/lib/systemd").glob("systemd-executor"),
                shutil.which("systemctl"), shutil.which("systemd-sysusers"), build("spinner.c")]
    seen = run_in_guest(folder, script, programs)

    assert seen["start"].startswith("{"), seen["start"]
    assert json.loads(seen["start"])["sampler"] == "bpf"
    assert Folded(seen["capture"]).share("main", "outer", "hot") > 0.5
    assert seen["socket"] == "660 root:ember\n"
    assert seen["reload"] == "refused\n19 Hz\n"
    assert seen["removal"] == "/var/lib/ember/history/history.db\n"
    assert seen["stop"] == "Result=success\n"

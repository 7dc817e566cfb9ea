"""The recipe of docs/remote.md, in a real Parca."""
import re
import time
from urllib.parse import urlencode

from harness import REPOSITORY, unique_name, wait_until
from peers import fetch_json, free_port, named_by
from serving import TOKEN, Authority, port_of, secret, tls_options


def test_it_scrapes_a_daemon(start_daemon, spawn, build, folder):
    program, authority, name = named_by("EMBER_PARCA"), Authority(folder), unique_name()
    daemon = start_daemon("--listen", "127.0.0.1:0", "--set",
                          f"remote.token_file={secret(folder / 'ember-token', TOKEN)}",
                          *tls_options(*authority.issue("web1", "127.0.0.1")))
    manual = (REPOSITORY / "docs/remote.md").read_text()
    recipe = re.search(r"## Parca.*?```yaml\n(.*?)```", manual, re.S)[1]
    (folder / "ember-cert.pem").write_bytes(authority.certificate.read_bytes())
    recipe = recipe.replace("web1:7499", f"127.0.0.1:{port_of(daemon)}")
    (folder / "parca.yaml").write_text(
        recipe.replace("/etc/parca", str(folder))
        + f"    params: {{comm: [{name}]}}\n"
        + "object_storage: {bucket: {type: FILESYSTEM, config: {directory: data}}}\n")
    spawn(build("spinner.c", name=name), 1000)
    address = f"127.0.0.1:{free_port()}"
    parca = spawn(program, "--http-address", address, "--debuginfod-upstream-servers=",
                  cwd=folder, stderr=(folder / "log").open("w"))

    def functions():
        assert parca.poll() is None, (folder / "log").read_text()
        start, end = (time.strftime("%FT%TZ", time.gmtime(time.time() + shift))
                      for shift in (-300, 60))
        try:
            report = fetch_json(f"http://{address}/api/profiles/query?" + urlencode({
                "mode": "MODE_MERGE", "report_type": "REPORT_TYPE_TOP", "merge.start": start,
                "merge.end": end,
                "merge.query": "process_cpu:cpu:nanoseconds:cpu:nanoseconds:delta{}"}))
        except OSError:
            return set()
        return {node["meta"]["function"]["name"] for node in report["top"].get("list", [])}

    assert {"main", "outer", "hot"} <= wait_until(functions, "a scrape")

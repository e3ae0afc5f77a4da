"""The example site in a real nginx, less its TLS."""

import contextlib
import re
import subprocess

import httpx2

from tests.service.harness import PLAIN, service, wait_until
from tests.support.paths import ROOT, program

HOST = "asktwice.example.org"


@contextlib.contextmanager
def nginx(folder, upstream):
    """Yields a client. Whatever the site does not turn off is logged in `folder`."""
    site = re.sub(r" *ssl_.*\n", "", (ROOT / "examples/deploy/nginx.conf").read_text())
    site = site.replace("443 ssl", f"unix:{folder}/socket").replace("http://127.0.0.1:8000", str(upstream))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    own = "".join(f"{kind}_temp_path {kind};" for kind in kinds) + "access_log access.log;"
    top = "daemon off; master_process off; pid pid; error_log error.log; events {}"
    (folder / "conf").write_text(f"{top} http {{ {own}\n{site} }}")
    with subprocess.Popen([program("nginx"), "-p", folder, "-c", "conf", "-e", "error.log"]) as process:
        try:
            wait_until(lambda: (folder / "pid").exists() or process.poll() is not None)
            transport = httpx2.HTTPTransport(uds=str(folder / "socket"))
            with httpx2.Client(base_url=f"http://{HOST}", transport=transport, timeout=120) as client:
                yield client
        finally:
            process.kill()


def test_behind_nginx_a_service_needs_its_key_and_no_search_is_logged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("n")
    with service(allow_hosts=(HOST,)) as keyless, nginx(folder, keyless.base_url) as client:
        assert (
            client.post("/v1/assess", json={"question": PLAIN}).json()["error"]["code"]
            == "forwarded_without_key"
        )
    (folder / "pid").unlink()
    (folder / "socket").unlink()
    with contextlib.ExitStack() as running:
        keyed = running.enter_context(service(allow_hosts=(HOST,), api_key="key"))
        with nginx(folder, keyed.base_url) as client:
            assert client.post("/v1/assess", json={"question": PLAIN}, headers={"api-key": "key"}).is_success
            running.close()
            assert client.get("/v1/reviews", params={"search": "Zebrafish"}).status_code == 502
    assert "Zebrafish" not in "".join(log.read_text() for log in folder.glob("*.log"))

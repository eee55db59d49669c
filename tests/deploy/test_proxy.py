"""deploy/nginx.conf on a real nginx, in front of the pages."""

import json
import ssl
from functools import partial

import httpx
import pytest

from sleepward.stack.local import free_ports
from tests.deploy.certificates import write_certificates
from tests.deploy.host import ROOT, Host, listens
from tests.support.users import PASSWORD

pytestmark = pytest.mark.slow


def start_nginx(host, upstream):
    port, device_port = free_ports(0, 0)
    site = (ROOT / "deploy/nginx.conf").read_text()
    for shipped, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "listen 8443": f"listen 127.0.0.1:{device_port}",
        " 443 127.0.0.1:8750": f" {port} {upstream}",
        " 8443 127.0.0.1:8751": f" {device_port} {upstream}",
        "/etc/ssl/sleepward/certificate.pem": f"{host.home}/server.pem",
        "/etc/ssl/sleepward/key.pem": f"{host.home}/server.pem",
    }.items():
        assert shipped in site
        site = site.replace(shipped, here)
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (host.home / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ {folders}\n{site} }}")
    host.start("nginx", ["nginx", "-e", "stderr", "-p", host.home, "-c", "nginx.conf"], {}, partial(listens, port))
    host.wait_until_ready()
    return f"https://127.0.0.1:{port}"


def test_a_user_signs_in_and_the_wards_events_pass_the_proxy(lab, tmp_path):
    write_certificates(tmp_path)
    authority, host = ssl.create_default_context(cafile=tmp_path / "authority.pem"), Host(tmp_path)
    with host.stopping():
        url = start_nginx(host, lab.url.removeprefix("http://"))
        with httpx.Client(base_url=url, verify=authority, headers={"Origin": url}, trust_env=False, timeout=20) as web:
            signed_in = web.post("/sign-in", data={"name": lab.user("technologist").name, "password": PASSWORD})
            with web.stream("GET", "/ward/events") as events:
                first = next(line for line in events.raise_for_status().iter_lines() if line.startswith("data:"))

    assert signed_in.status_code == 303
    assert signed_in.headers["location"] == "/"
    assert "Secure" in signed_in.headers["set-cookie"]
    assert "tiles" in json.loads(first.removeprefix("data:"))

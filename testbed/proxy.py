"""nginx, with the config that docs/deployment.md prints."""

import grp
import os
import pwd
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from testbed.commands import free_port

NGINX = shutil.which("nginx", path=f"{os.getenv('PATH')}:/usr/sbin")
_PAGE = Path(__file__).parent.parent / "docs" / "deployment.md"


def documented_config():
    [block] = re.findall(r"^```nginx\n(.*?)^```", _PAGE.read_text(), re.DOTALL | re.MULTILINE)
    return block


@contextmanager
def documented_proxy(service_url, folder):
    """Yields its URL and its certificate. Only addresses and the certificate's paths differ."""
    port, certificate = free_port(), folder / "interleave.crt"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout interleave.key -out interleave.crt"
    make += " -subj /CN=interleave -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=folder, check=True, capture_output=True)
    site = documented_config()
    for printed, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "http://10.0.0.5:8000": service_url,
        "/etc/ssl/": f"{folder}/",
    }.items():
        assert printed in site
        site = site.replace(printed, ours)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = pwd.getpwnam("nobody")  # who runs the workers, if root starts nginx
    owner = "" if os.geteuid() else f"user nobody {grp.getgrgid(user.pw_gid).gr_name};"
    (folder / "nginx.conf").write_text(
        f"{owner} daemon off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log off; {paths} {site} }}"
    )
    command = [NGINX, "-p", folder, "-c", folder / "nginx.conf", "-e", folder / "nginx.log"]
    with subprocess.Popen(command) as process:
        try:
            while not _is_listening(port):
                assert process.poll() is None, (folder / "nginx.log").read_text()
                time.sleep(0.02)
            yield f"https://127.0.0.1:{port}", certificate
        finally:
            process.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

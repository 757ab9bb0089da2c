"""The documented nginx config, in front of a real server."""

import ssl
import time
from collections import Counter
from functools import partial

import pytest
import urllib3

from testbed.proxy import NGINX, documented_proxy
from tests.service.traffic import Traffic, metric
from tests.support import unavailable

HOME = "/v1/experiments/home"


@pytest.fixture
def proxy(service, tmp_path):
    if not NGINX:
        unavailable("needs nginx on PATH")
    with documented_proxy(service.url, tmp_path) as (url, certificate):
        pool = urllib3.connection_from_url(url, ca_certs=str(certificate), retries=False)
        pool.url = url
        yield pool


def test_it_passes_clicks_and_the_script_and_nothing_else(service, proxy):
    traffic = Traffic()
    search = traffic.post(service.url, "interleave", traffic.next_search()).json()["id"]
    click = {"type": "click", "search": search, "doc": "a0"}
    send = partial(proxy.request, "POST", f"{HOME}/events")
    for origin, status in ("https://shop.example", 200), (proxy.url, 200), ("https://x.test", 403):
        assert send(json=click, headers={"Origin": origin}).status == status
    logged = urllib3.request("GET", f"{service.home}/searches/{search}", headers=service.bearer)
    assert len(logged.json()["feedback"]) == 1
    assert b"data-interleave-doc" in proxy.request("GET", "/interleave.js").data

    reward = {"type": "reward", "search": search, "value": 1}
    assert send(json=reward, headers={"Host": "localhost", **service.bearer}).status == 401
    assert send(body=b"[" + b" " * 65534 + b"]").status == 200
    assert b"nginx" in send(body=b" " * 65537).data
    paths = urllib3.request("GET", f"{service.url}/openapi.json", headers=service.bearer).json()
    closed = {path.format(name="home", id="s") for path in paths["paths"]} | {"/", "/sign-in"}
    for path in closed - {f"{HOME}/events", "/interleave.js"}:
        reply = proxy.request("GET", path, headers=service.bearer)
        assert (reply.status, b"nginx" in reply.data) == (404, True)
    # nginx matches the tidied path, and hands on the one that was sent.
    assert proxy.urlopen("GET", f"{HOME}/export/../events", headers=service.bearer).status >= 400


def test_it_keeps_slow_uploads_and_floods_from_the_service(service, proxy, begin_upload):
    tls = ssl.create_default_context(cafile=proxy.ca_certs)
    wrap = partial(tls.wrap_socket, server_hostname="127.0.0.1")
    before = metric(service.url, service.bearer, "requests_total", call="events")
    uploads = [begin_upload(f"{proxy.url}{HOME}/events", wrap) for _ in range(20)]
    time.sleep(0.7)  # by now the service would have turned some away
    assert metric(service.url, service.bearer, "requests_total", call="events") == before
    for upload in uploads:
        upload.close()
    statuses = Counter()
    while not statuses[503] and statuses.total() < 2000:
        statuses[proxy.request("POST", f"{HOME}/events", json=[]).status] += 1
    assert (statuses.keys(), statuses[200] >= 80) == ({200, 503}, True)

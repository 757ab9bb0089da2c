"""PostgreSQL as teams really have it: behind PgBouncer, and in old encodings."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from interleave import InputError
from interleave.stores.store import require_store
from testbed.commands import free_port
from tests.stores.traffic import visit
from tests.support import unavailable

psycopg = pytest.importorskip("psycopg")

SESSION = """SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'client_encoding'
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory'"""


@pytest.fixture
def pooled_url(postgres_url, tmp_path):
    """PgBouncer in transaction mode, with two sessions for all its clients."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        unavailable("needs PgBouncer: apt-get install pgbouncer")
    server, port = urlsplit(postgres_url), free_port()
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={server.hostname} port={server.port} user={server.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    user = ["--user", "nobody"] * (os.geteuid() == 0)
    url = f"postgresql://{server.username}@127.0.0.1:{port}{server.path}"
    with subprocess.Popen([program, "--quiet", *user, tmp_path / "pgbouncer.ini"]) as process:
        try:
            while psycopg.pq.PGconn.ping(url.encode()):
                assert process.poll() is None
                time.sleep(0.02)
            yield url
        finally:
            process.kill()


def test_behind_pgbouncer_all_is_recorded_and_nothing_leaks(make, pooled_url):
    servers = [make(store=pooled_url, seed=None) for _ in range(3)]

    def search_and_click(user):
        page = servers[user % 3].search("q", user=user)
        servers[(user + 1) % 3].click(page.id, "a0")
        return page.outcome

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(search_and_click, range(90))) == {"counted"}
    servers[0].probe()
    assert (servers[0].forget(1), servers[1].rebuild()) == (1, True)
    assert servers[2].report().pairs[0].wins == 90
    for each in servers:
        each.close()
    with psycopg.connect(pooled_url) as one, psycopg.connect(pooled_url) as two:
        assert [each.execute(SESSION).fetchall() for each in (one, two)] == [[], []]


@pytest.mark.parametrize("postgres_url", ["SQL_ASCII", "LATIN1"], indirect=True)
def test_any_encoding_holds_any_users_text(make, postgres_url):
    experiment = make(name="café", store=postgres_url)
    for query in ("七人の侍", "hats"):
        experiment.click(experiment.search(query, user="黒澤").id, "a0")
    report = experiment.report().to_dict()
    assert report["pairs"][0]["voters"] == 1
    assert [each["query"] for each in report["queries"][0]["best"]] == ["hats", "七人の侍"]
    experiment.pause()
    assert visit(make(name="café", store=postgres_url), 1).outcome == "bypassed"
    assert (experiment.forget("黒澤"), experiment.rebuild()) == (2, True)


@pytest.mark.parametrize("postgres_url", ["LATIN1"], indirect=True)
def test_a_name_that_the_encoding_lacks_is_refused_at_the_start(make, postgres_url):
    with pytest.raises(InputError, match="LATIN1"):
        make(name="検索", store=postgres_url)


def test_a_mistyped_database_gets_no_tables(postgres_url):
    for _ in range(2):
        with pytest.raises(InputError, match="the store is empty"):
            require_store(postgres_url)

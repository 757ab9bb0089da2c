"""Searchers who note what a real server acknowledged."""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from itertools import count

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from interleave.experiment.opening import open_experiment
from tests.support import eventually

LISTS = {"a": ["a0", "a1"], "b": ["b0", "b1"]}


class Traffic:
    _users = count()  # shared, or a test would repeat another's search on the same server

    def __init__(self):
        self.searches, self.clicks, self.unconfirmed = set(), set(), set()
        self.statuses = Counter()
        self.broken = self.unlogged = 0
        self._pool = urllib3.PoolManager(maxsize=8, retries=False, timeout=30)

    def post(self, url, call, body):
        reply = self._pool.request("POST", f"{url}/v1/experiments/home/{call}", json=body)
        self.statuses[call, reply.status] += 1
        return reply

    def next_search(self):
        return {"query": "q", "user": next(self._users), "rankings": LISTS}

    def visit(self, url, click_url=None):
        """A search and a click. Gives the search's id, or None if it was not logged."""
        page = self.post(url, "interleave", self.next_search()).json()
        assert page["docs"]
        if page["id"].startswith("u"):
            self.unlogged += 1
            return None
        self.searches.add(page["id"])
        self.click(click_url or url, page["id"])
        return page["id"]

    def click(self, url, search):
        self.unconfirmed.add(search)
        reply = self.post(url, "events", {"type": "click", "search": search, "doc": "a0"})
        if reply.status == 200:
            self.clicks.add(search)
            self.unconfirmed.discard(search)
        return reply.status

    @contextmanager
    def flowing(self, url):
        stop = threading.Event()

        def keep_visiting():
            try:
                while not stop.is_set():
                    self.visit(url)
            except urllib3.exceptions.HTTPError:
                self.broken += 1

        threads = [threading.Thread(target=keep_visiting) for _ in range(8)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def await_clicks(self, more):
        wanted = len(self.clicks) + more
        eventually(lambda: len(self.clicks) >= wanted)

    def retry_clicks(self, url):
        for search in [*self.unconfirmed]:
            eventually(lambda search=search: self.click(url, search) == 200)

    def assert_each_kept_once(self, config):
        with open_experiment(config, "home") as experiment:
            log = [json.loads(line) for line in experiment.export()]
            searches = Counter(event["id"] for event in log if event["type"] == "search")
            clicks = Counter(event["search"] for event in log if event["type"] == "click")
            assert self.searches <= searches.keys()
            assert self.clicks == clicks.keys()
            assert set(searches.values()) == set(clicks.values()) == {1}
            assert experiment.report().searches == len(searches)
            assert experiment.tallies().count("feedback") == len(clicks)
            assert experiment.rebuild()


def health(url):
    """What /healthz says of the store."""
    reply = urllib3.request("GET", f"{url}/healthz", retries=False)
    assert reply.status == 200
    return reply.json()["store"]


def metric(url, headers, name, **labels):
    """The sum of the samples that have these labels."""
    text = urllib3.request("GET", f"{url}/metrics", headers=headers).data.decode()
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"interleave_{name}" and labels.items() <= sample.labels.items()
    )

"""What a stranger sends to a real server has no effect on anyone else."""

import urllib3

from tests.service.traffic import Traffic, metric


def click(search, doc="a0", **more):
    return {"type": "click", "search": search, "doc": doc, **more}


def test_500_clicks_on_each_of_200_invented_ids_leave_every_search_logged(service):
    traffic, ids = Traffic(), [f"invented-{number}" for number in range(200)]
    unlogged = metric(service.url, service.bearer, "pages_total", outcome="unlogged")
    kept = sum(
        traffic.post(service.url, "events", [click(each, n) for n in range(500)]).json()["accepted"]
        for each in ids
    )
    assert kept <= 3 * len(ids)
    for _ in range(10):
        assert traffic.post(service.url, "events", list(map(click, ids))).status < 500
        assert traffic.visit(service.url) in traffic.clicks
    assert metric(service.url, service.bearer, "pages_total", outcome="unlogged") == unlogged


def test_20_junk_actions_leave_room_for_the_sites_own(service):
    traffic = Traffic()
    for number in range(20):
        junk = click(traffic.visit(service.url), action=f"junk-{number}")
        assert traffic.post(service.url, "events", junk).status == 200
    search = traffic.visit(service.url)
    batch = [click(search, "b0"), click(search, action="subscribe")]
    reply = urllib3.request("POST", f"{service.home}/events", json=batch, headers=service.bearer)
    assert reply.json() == {"accepted": 2}
    logged = urllib3.request("GET", f"{service.home}/searches/{search}", headers=service.bearer)
    assert logged.json()["feedback"][-1]["action"] == "subscribe"

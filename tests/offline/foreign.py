"""One small experiment, as other systems log it."""

import json
from datetime import UTC, datetime, timedelta

import pandas as pd

TEAMS = ["new", "old"]
START = datetime(2027, 1, 4, tzinfo=UTC)
TEAM_FIELD = "event_attributes.object.team"


def pages(size=60, search="s{}".format, user="u{}".format, clicked="new"):
    """Flat rows: two results a page, the teams first by turns, and a search every ten minutes."""
    return pd.DataFrame(
        {
            "search": search(n),
            "user": user(n),
            "time": (START + timedelta(minutes=10 * n)).isoformat(),
            "position": place,
            "doc": f"d{place}",
            "ranker": team,
            "clicked": int(team == clicked),
        }
        for n in range(size)
        for place, team in enumerate(TEAMS[:: 1 if n % 2 else -1], 1)
    )


def as_csv(folder, rows, name="log"):
    rows.to_csv(folder / f"{name}.csv", index=False)
    return folder / f"{name}.csv"


def as_parquet(folder, rows, name="log"):
    rows.to_parquet(folder / f"{name}.parquet")
    return folder / f"{name}.parquet"


def as_events(folder, rows, name="log", **more):
    lines = []
    for (search, user, time), page in _searches(rows):
        shown = {"docs": list(page["doc"]), "teams": list(page["ranker"]), "rankers": TEAMS}
        lines.append({"type": "search", "id": search, "user": user, "time": time} | shown | more)
        for doc in page.loc[page["clicked"] == 1, "doc"]:
            lines.append({"type": "click", "search": search, "doc": doc, "time": time})
    return _saved(folder / f"{name}.jsonl", lines)


def as_ubi(folder, rows, name="log", users_on=("query", "event")):
    lines = []
    for (search, user, time), page in _searches(rows):
        query, event = (
            {"query_id": search, "timestamp": time, "client_id": user if on in users_on else None}
            for on in ("query", "event")
        )
        lines.append(query | {"user_query": "lamp", "query_response_hit_ids": list(page["doc"])})
        for row in page.itertuples():
            result = {"object": {"object_id": row.doc, "team": row.ranker}}
            for action in ("impression", "click")[: 1 + row.clicked]:
                lines.append(event | {"action_name": action, "event_attributes": result})
    return _saved(folder / f"{name}.ndjson", lines)


def _searches(rows):
    return rows.groupby(["search", "user", "time"], sort=False)


def _saved(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path

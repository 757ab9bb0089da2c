"""The baseline for `analyze`: the same votes and best queries in vectorised pandas.

It knows that the log is clean and has two rankers, and it runs no health checks.

    python -m benchmarks.speed.offline_pandas log.parquet     (or log.jsonl)
"""

import json
import sys

import pandas as pd


def from_flat(path: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = pd.read_parquet(
        path, columns=["search", "time", "user", "query", "doc", "ranker", "clicked"]
    )
    searches = rows.drop_duplicates("search").set_index("search")
    return searches, rows[rows["clicked"]].drop_duplicates(["search", "doc"])


def from_events(path: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    events = pd.read_json(path, lines=True, engine="pyarrow", dtype_backend="pyarrow")
    events["time"] = events["time"].astype("timestamp[us, tz=UTC][pyarrow]")
    searches = events[events["type"] == "search"].drop_duplicates("id").set_index("id")
    clicks = events.loc[events["type"] == "click", ["search", "doc", "time"]]
    clicks = clicks.drop_duplicates(["search", "doc"]).rename(columns={"time": "clicked_at"})
    clicks = clicks.join(searches[["time", "docs", "teams"]], on="search", how="inner")
    clicks = clicks[clicks["clicked_at"] - clicks["time"] <= pd.Timedelta(hours=24)]
    # Exploding each Arrow column alone is several times quicker than DataFrame.explode.
    shown = clicks["docs"].list.flatten()
    hit = shown.array == clicks["doc"].reindex(shown.index).array
    teams = clicks["teams"].list.flatten()[hit]
    return searches, clicks[["search"]].join(teams.rename("ranker"), how="inner")


def main(path: str) -> None:
    searches, clicks = (from_flat if path.endswith(".parquet") else from_events)(path)
    first = clicks["ranker"].min()
    points = (clicks["ranker"] == first).astype(int) * 2 - 1
    searches = searches[["time", "user", "query"]].sort_values("time", kind="stable")
    margins = points.groupby(clicks["search"], sort=False).sum().clip(-2, 2)
    answered = searches.join(margins.rename("margin"), how="inner")
    counted = answered[answered.groupby("user", sort=False).cumcount() < 10]
    votes = counted.groupby("user", sort=False)["margin"].sum().clip(-2, 2)
    queries = answered.groupby("query", sort=False)["margin"].sum()
    result = {
        "searches": len(searches),
        "voters": searches["user"].nunique(),
        "wins": int((votes > 0).sum()),
        "losses": int((votes < 0).sum()),
        "total": int(votes.sum()),
        "squares": int((votes**2).sum()),
        "queries": [*queries.nlargest(5).index, *queries.nsmallest(5).index],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1])

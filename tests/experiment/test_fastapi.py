"""The FastAPI app of docs/live.md, as it is printed there."""

import asyncio
import re
from functools import partial

import httpx

import interleave
from tests.support import ROOT


def test_the_documented_app_reaches_a_final_verdict(tmp_path, monkeypatch, now, advance):
    section = (ROOT / "docs" / "live.md").read_text().split("## In your own process")[1]
    options = {"clock": lambda: now[0], "seed": 0, "timeout_ms": 60_000}
    monkeypatch.setattr(
        interleave, "AsyncExperiment", partial(interleave.AsyncExperiment, **options)
    )
    monkeypatch.chdir(tmp_path)
    example = {}
    exec("".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), example)
    app = example["app"]

    async def visit(site, user):
        page = (await site.get("/search", params={"q": "shoes", "user": user})).json()
        newest = max(page["docs"], key=lambda doc: int(doc.removeprefix("sku-")))
        (await site.post("/click", params={"search": page["id"], "doc": newest})).raise_for_status()

    async def shop():
        site = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://shop.example")
        async with app.router.lifespan_context(app), site:
            for day in range(10):
                await asyncio.gather(*(visit(site, f"{day}-{n}") for n in range(15)))
                advance(days=1)
            return (await example["shop"].report()).to_dict()

    report = asyncio.run(shop())
    verdict = report["verdict"]
    assert (verdict["status"], verdict["winners"], verdict["final"]) == ("winner", ["newest"], True)
    assert report["searches"] == 150

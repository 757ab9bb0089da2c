"""The public Yandex sample, which groups its pages by query, in the challenge's own layout."""

from collections import defaultdict
from pathlib import Path

Page = tuple[str, list[str], list[str]]  # query, results, clicks


def read_sample(folder: Path, per_query: int | None = None) -> list[Page]:
    by_query: dict[str, list[Page]] = defaultdict(list)
    for name in "trainSample", "testSample":
        for page in filter(str.strip, (folder / name).read_text().split(";")):
            shown, _, clicked = page.replace(",", " ").partition(":")
            query, *docs = shown.split()
            by_query[query].append((query, docs, clicked.split()))
    return [page for pages in by_query.values() for page in pages[:per_query]]


def write_challenge_log(pages: list[Page], path: Path) -> Path:
    with path.open("w") as file:
        for number, (query, docs, clicks) in enumerate(pages):
            print(number // 3, 0, "Q", query, 0, *docs, sep="\t", file=file)
            file.writelines(f"{number // 3}\t1\tC\t{doc}\n" for doc in clicks)
    return path

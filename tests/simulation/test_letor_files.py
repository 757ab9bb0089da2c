"""LETOR files and weight tables, as they come."""

import gzip

import numpy as np
import pandas as pd
import pytest

from interleave import InputError
from interleave.simulation.letor_file import read_queries
from interleave.simulation.letor_weights import read_weights
from tests.support import shared_data

CLEAN = "2 qid:1 1:0.5 2:0 3:-1\n0 qid:1 1:0 2:0 3:2e2\n1 qid:b 1:1 2:3 3:4\n"
EXPECTED = [([2, 0], [[0.5, 0, -1], [0, 0, 200]]), ([1], [[1, 3, 4]])]
GROUPED = CLEAN.replace("qid:1 ", "").replace("qid:b ", "")


def read(folder, text, name="rank.txt", groups=None):
    path = folder / name
    path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    if groups is not None:
        (folder / "rank.txt.query").write_text(groups)
    return [(query.grades.tolist(), query.features.tolist()) for query in read_queries(path)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", " \r\n"),
        CLEAN.replace(" ", "\t").upper().rstrip(),
        "\ufeff# a title\n\n" + CLEAN.replace("\n", " #docid = a:1 inc = 1\n\n"),
        CLEAN.replace("1:1 2:3", "2:3 1:1"),
        CLEAN.replace(" 2:0", "").replace(" 1:0 ", " "),
        CLEAN.replace("2 qid", "2.0 qid").replace("0 qid:1 1:0 ", "-1 qid:1 1:0 "),
    ],
)
def test_spellings_of_one_file(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, text, "rank.txt.gz") == EXPECTED


@pytest.mark.parametrize("name", ["rank.txt", "rank.txt.gz"])
def test_lightgbm_groups(tmp_path, name):
    assert read(tmp_path, GROUPED, name, "2\r\n1\r\n\r\n") == EXPECTED


def test_missing_values_and_documents_without_features(tmp_path):
    (_, first), (_, second) = read(tmp_path, "1 qid:1 1:NULL 2:1\n0 qid:1\n0 qid:2\n")
    np.testing.assert_equal(first, [[np.nan, 1], [0, 0]])
    assert second == [[]]


@pytest.mark.parametrize(
    ("text", "groups", "message"),
    [
        ("# nothing\n", None, "is empty"),
        ("query,doc,grade\n", None, "line 1: expected"),
        ("5 qid:1 1:1\n", None, "grades from 0 to 4"),
        ("0.5 qid:1 1:1\n", None, "whole grades"),
        ("1 qid:1 1:1\n1 qid:1 1:0,5\n", None, "line 2: '1:0,5'"),
        ("1 qid:1 1:1 2\n", None, "line 1: '2'"),
        ("1 qid:1 1: 2 3:4 5\n", None, "line 1: '1:'"),
        ("1 qid:1 1:1e999\n", None, "line 1: '1:1e999'"),
        ("1 qid:1 1:1\n1 qid:1 1:1 2:0 1:3\n", None, "line 2: '1:3': .* twice"),
        ("1 qid:1 0:1\n", None, "numbered from 1"),
        ("1 qid:1 99999999999:1\n", None, "numbered from 1"),
        ("1 qid:1 100000:1\n" * 1001, None, "over the limit"),
        ("1 qid:1 1:1\n1 qid:2 1:1\n1 qid:1 1:1\n", None, "line 3: query 1 came earlier"),
        ("1 qid:1 1:1\n1 1:1\n", None, "line 2: some lines have a qid"),
        (GROUPED, None, "no group file"),
        (GROUPED, "2\n2\n", "more lines"),
        (GROUPED, "2\n", "fewer lines"),
        (GROUPED, "size\n3\n", "one group size a line"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_named(tmp_path, text, groups, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, groups=groups)


@pytest.mark.parametrize(
    ("name", "queries", "grades", "features"),
    [
        ("mq2008/S4.txt", 157, [2140, 400, 167], 46),
        ("mslr_5k/msn1.fold1.test.5k.txt", 43, [2847, 1442, 579, 98, 34], 136),
        ("lightgbm_lambdarank/rank.test", 50, [206, 256, 252, 44, 10], 300),
    ],
)
def test_public_data(name, queries, grades, features):
    found = list(read_queries(shared_data(f"letor/{name}")))
    assert len(found) == queries
    assert np.bincount(np.concatenate([query.grades for query in found])).tolist() == grades
    assert max(query.features.shape[1] for query in found) == features


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,0,0.5\n0,-2,0\n", ("0", "1")),
        ("a;1;0;0,5\n\nb;0;-2;0\n", ("a", "b")),
        ("My rankers\nranker,1,2,3\na,1,0,0.5\nb,0,-2,0\n", ("a", "b")),
        ("model,1,2,3\na,1,0,0.5\nb,0,-2,0\n", ("a", "b")),
        (",0,1,2\n0,1,0,0.5\n1,0,-2,0\n", ("0", "1")),
        (",name,1,,2,3\n,a,1,,0,0.5\n,b,0,,-2,0\n,Total,1,,-2,0.5\n", ("a", "b")),
        ("a,1,0,0.5\nb,0,-2,0\nGrand Total,1,-2,0.5\n", ("a", "b")),
        ("name,f1,f2,bias\na,1,0,0.5\nb,0,-2,0\n", ("a", "b")),
        ("name,bm25,f1,age\na,1,0,0.5\nb,0,-2,0\n", ("a", "b")),
        ("a,1,0,0.5\nsum,0,-2,0\n", ("a", "sum")),
        ("0,1,2\n1,0,0.5\n0,-2,0\n", ("0", "1")),
        ("bm25,clicks,age\n1,0,0.5\n0,-2,0\n", ("0", "1")),
        ("Name,f3,f1,f2\n7,0.5,1,0\n8,0,0,-2\n", ("7", "8")),
    ],
)
def test_spellings_of_weights(tmp_path, text, names):
    (tmp_path / "w.csv").write_text(text)
    found, table = read_weights(tmp_path / "w.csv")
    assert (found, table.tolist()) == (names, [[1, 0, 0.5], [0, -2, 0]])


def test_a_data_frames_header_numbers_the_features_as_a_files_does():
    frame = pd.DataFrame({"f3": [0.5, 0], 1: [1, 0], "f2": [0, -2]}, index=["a", "b"])
    names, table = read_weights(frame)
    assert (names, table.tolist()) == (("a", "b"), [[1, 0, 0.5], [0, -2, 0]])
    assert read_weights(pd.DataFrame(table))[1].tolist() == table.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n", "at least two"),
        ("a,1,2\na,3,4\n", "two rankers 'a'"),
        ("a,1,2\nb,3\n", "line 2: column 3 is empty"),
        ("1,2\n3,x\n", "line 2: column 2 is 'x'"),
        ("name,2,2\na,1,2\nb,3,4\n", "each feature once"),
        ("name,f25,f41,bias\na,1,2,3\nb,3,4,5\n", "but not 'bias'"),
        ("name,bias,f1,f2\na,1,2,3\nb,3,4,5\n", "but not 'bias'"),
        ("```\n", "at least two|empty"),
    ],
)
def test_faults_in_weights_are_named(tmp_path, text, message):
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_weights(tmp_path / "w.csv")


@pytest.mark.parametrize(
    "text",
    ["# qid:1: lamp\n4\tqid:1\t# d1\tlamp\n0\tqid:1\t# d2\tlamp\n", "301 0 d1 1\n", "1 Q0 7 0\n"],
)
def test_judgments_without_features_say_so(tmp_path, text):
    with pytest.raises(InputError, match=r"no features.*--features"):
        read(tmp_path, text)

import gzip

import pytest

from interleave.errors import InputError
from interleave.tables import find_layout, parse_number, read_rows, spreadsheet_safe


@pytest.mark.parametrize(
    "text",
    [
        "0.5,0.25\n0.75,0.5\n",
        "\ufeff0,5;0,25\r\n0,75;0,5",
        "sep=;\n0,5;0,25\n0,75;0,5\n",
        "Results of May,\n,\n0.5, 0.25,\n\n  \n0.75, 0.5,\n",
        "```csv\n0.5,0.25\n0.75,0.5\n```\n",
        '"50%"\t"25%"\r"75%"\t"50%"\r',
    ],
)
def test_a_matrix_reads_the_same_however_it_was_saved(tmp_path, text):
    path = tmp_path / "matrix.csv"
    path.write_bytes(text.encode())
    numbers = [[parse_number(cell) for cell in row.cells] for row in read_rows(path)]
    assert numbers == [[0.5, 0.25], [0.75, 0.5]]


def test_a_header_is_found_by_its_names_and_rows_keep_their_lines(tmp_path):
    path = tmp_path / "log.csv.gz"
    path.write_bytes(gzip.compress(b'Made by,Ops,today\n\nSearch ID,Doc\n"a\nb",1\nc,2\n'))
    assert find_layout(path, ["search_id"]).first == (3, ["Search ID", "Doc"])
    assert [row.line for row in read_rows(path, ["search_id"])] == [3, 4, 6]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b'a,b\n1,"x\n2,y', "line 2: a quote opens"),
        ("a,b".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_an_unreadable_file_names_its_cause(tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_rows(tmp_path / "bad.csv"))


@pytest.mark.parametrize("cell", ["", "nan", "inf", "1e999", "1_0", "1,234.5", "#N/A"])
def test_what_is_no_plain_number_is_none(cell):
    assert parse_number(cell) is None


def test_only_text_that_starts_a_formula_is_escaped():
    cells = ["=1+1", "\t@x", "shoes", -1]
    assert [spreadsheet_safe(cell) for cell in cells] == ["'=1+1", "'\t@x", "shoes", -1]

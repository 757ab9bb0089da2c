import numpy as np
import pytest

import interleave
from interleave.errors import InputError
from interleave.simulation.matrix import matrix_problem
from interleave.simulation.matrix_file import read_matrix
from interleave.statistics.rules import Rules

CHANCES = [[0.5, 0.55, 0.6], [0.45, 0.5, 0.9], [0.4, 0.1, 0.5]]
SUSHI = ("tuna", "roe", "salmon")
NUMBERS = ("0", "1", "2")


def read(tmp_path, text):
    path = tmp_path / "matrix.csv"
    path.write_text(text.replace("/", "\n"), encoding="utf-8")
    return read_matrix(path)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0.5,0.55,0.6/0.45,0.5,0.9/0.4,0.1,0.5", NUMBERS),
        ("0.5 0.55 0.6/0.45  0.5 0.9/0.4 0.1 0.5 ", NUMBERS),
        (",0.55,0.6/0.45,,0.9/0.4,0.1,", NUMBERS),
        ("-,0.55,0.6/0.45,-,0.9/0.4,0.1,-", NUMBERS),
        (",0,1,2/0,0.5,0.55,0.6/1,0.45,0.5,0.9/2,0.4,0.1,0.5", NUMBERS),
        ("0,1,2/0.5,0.55,0.6/0.45,0.5,0.9/0.4,0.1,0.5", NUMBERS),
        (",25,41,7/25,0.5,0.55,0.6/41,0.45,0.5,0.9/7,0.4,0.1,0.5", ("25", "41", "7")),
        (",1.0,2.0,v3/1.0,.5,.55,.6/2.0,.45,.5,.9/v3,.4,.1,.5", ("1.0", "2.0", "v3")),
        ("tuna,roe,salmon/0.5,0.55,0.6/0.45,0.5,0.9/0.4,0.1,0.5", SUSHI),
        ("tuna,0.5,0.55,0.6/roe,0.45,0.5,0.9/salmon,0.4,0.1,0.5", SUSHI),
        ("tuna,,0.55,0.6/roe,0.45,,0.9/salmon,0.4,0.1,", SUSHI),
        ("tuna,roe,salmon/tuna,0.5,0.55,0.6/roe,0.45,0.5,0.9/salmon,0.4,0.1,0.5", SUSHI),
        ("x,tuna,roe,salmon/Salmon,0.4,0.1,0.5/tuna,0.5,0.55,0.6/roe,0.45,0.5,0.9", SUSHI),
        (
            "\ufeffSushi;;;//;tuna;roe;salmon/tuna;;0,55;60%/roe;0,45;;0,9/salmon;0,4;0,1;/;;;",
            SUSHI,
        ),
        (",,tuna,roe,salmon/,tuna,.5,.55,.6/,roe,.45,.5,.9/,salmon,.4,.1,.5", SUSHI),
    ],
)
def test_a_matrix_is_read_however_it_was_saved(tmp_path, text, names):
    found, chances = read(tmp_path, text)
    assert found == names
    assert chances == pytest.approx(np.array(CHANCES))


@pytest.mark.parametrize(
    "text", ["a,b/,1/0,", ",a,b/a,,1/b,0,", "a,,1/b,0,", "0.5,1/0,0.5", "a,,1/b,0,/Total,0,1"]
)
def test_two_rankers_are_enough(tmp_path, text):
    assert read(tmp_path, text)[1].tolist() == [[0.5, 1], [0, 0.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5,0.6,0.7/0.4,0.5,0.7", "2 rows and 3 columns"),
        ("0.5,0.6/0.4,0.5/0.3,0.3", "3 rows and 2 columns"),
        (",a,b/a,0.5,0.6/b,0.6,0.5", r"P\[a\]\[b\] = 0.6 and P\[b\]\[a\] = 0.6 must add up"),
        ("0.5,1.2/-0.2,0.5", r"P\[0\]\[1\] = 1.2 is not a chance"),
        ("0.5,0.6,0.6/0.4,0.5,n.a./0.4,0.5,0.5", "line 2: column 3 is 'n.a.'"),
        ("0.5,0.6,0.6/0.4,0.5/0.4,0.5,0.5", "line 2: column 3 is empty"),
        (",a,a/a,0.5,0.6/a,0.4,0.5", "two rankers 'a'"),
        (",a,b/a,0.5,0.6/c,0.4,0.5", "column 'b' but no such row"),
        (",a,b/a,0.5,0.6/b,0.4,0.5/mean,0.45,0.55", "row 'mean' but no such column"),
        (",a,b,mean/a,0.5,0.6,0.55/b,0.4,0.5,0.45", "column 'mean' but no such row"),
        ("0.5", "at least two"),
        ("", "is empty"),
        ("0.5,0.5/" * 1002, "more than 1,000"),
    ],
    ids=range(13),
)
def test_a_bad_matrix_is_refused_by_its_cell(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_tuna_is_the_condorcet_winner_and_roe_the_borda_winner():
    assert interleave.condorcet_winner(CHANCES) == 0
    regrets = matrix_problem(CHANCES, Rules()).regrets
    assert list(regrets) == ["condorcet", "copeland", "borda"]
    assert regrets["condorcet"] == pytest.approx([0, 0.05, 0.1])
    assert regrets["copeland"] == pytest.approx([0, 0.5, 1])
    assert regrets["borda"] == pytest.approx([0.1, 0, 0.425])


def test_rock_paper_scissors_has_no_condorcet_winner_and_ties_on_borda():
    game = [[0.5, 0, 1], [1, 0.5, 0], [0, 1, 0.5]]
    assert interleave.condorcet_winner(game) is None
    assert interleave.borda_scores(game) == [0.5, 0.5, 0.5]
    problem = matrix_problem(game, Rules())
    assert list(problem.regrets) == ["copeland", "borda"]
    assert "no Condorcet" in problem.remarks[0]


def test_a_data_frames_columns_are_matched_to_its_rows_by_name():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([[0.7, 0.5], [0.5, 0.3]], index=["a", "b"], columns=["b", "a"])
    problem = matrix_problem(frame, Rules())
    assert problem.rankers == ("a", "b")
    assert problem.preference[0][1] == pytest.approx(0.7)

from interleave.reporting.terminal import text_table


def test_names_align_left_and_numbers_right_by_their_width_on_screen():
    assert text_table(["ranker", "n"], [["検索", 1234], ["a", ""], ["b", 5]]) == [
        "ranker      n",
        "------  -----",
        "検索    1,234",
        "a",
        "b           5",
    ]


def test_users_text_is_neither_markup_nor_escape_codes(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "10")
    lines = text_table(["[b]q"], [["[red]x[/] :smile: [/nothing]"], ["a\x1b[2J\nb"]])
    assert lines[::2] == ["[b]q", "[red]x[/] :smile: [/nothing]"]
    assert lines[3:] == ["a [2J b"]


def test_a_table_without_rows_is_left_out():
    assert text_table(["ranker"], []) == []

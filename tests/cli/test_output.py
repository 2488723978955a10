import re
import sys

import pytest

from duetime.cli.output import print_table, progress

LONG_ID = "bill@20261023T023000/0b9f3c1e-1111-2222-3333-444455556666"
ROWS = [(LONG_ID, "dead", "[bold]no[/bold] card \x1b]0;title\x07 " + "word " * 20)]


@pytest.mark.parametrize("width", [40, 80, 120])
def test_a_terminal_keeps_ids_whole_and_text_inert(capsys, monkeypatch, width):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(width))
    print_table(("id", "status", "note"), ROWS, optional=["note"])
    drawn = re.sub(r"\x1b\[[0-9;]*m", "", capsys.readouterr().out)
    assert LONG_ID in drawn
    assert "\x1b" not in drawn
    assert ("No room for note" if width == 80 else "[bold]no[/bold]") in drawn
    if width > len(LONG_ID):
        assert max(map(len, drawn.splitlines())) <= width


def test_a_pipe_gets_one_aligned_line_a_row(capsys):
    print_table(("id", "tz"), [("東京", "two\nlines"), ("abcde", None)])
    assert capsys.readouterr().out == "ID     TZ\n東京   two\\nlines\nabcde  -\n"


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with progress("[bill]") as advance:
        advance(3, 7)
    drawn = capsys.readouterr().err
    assert ("[bill]" in drawn and "3/7" in drawn) if is_terminal else drawn == ""

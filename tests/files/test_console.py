import sys

import numba
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from driftband.cli import console


def test_text_is_never_markup_or_an_escape(capsys):
    console.print_table(pl.DataFrame({"[b]": ["[red]a\x1b[2J\nb\u202e"]}))
    console.notice("\x1b]0;title\x07")
    out, err = capsys.readouterr()
    assert out.splitlines()[::2] == ["[b]", r"[red]a\x1b[2J\nb\u202e"]
    assert err == "\\x1b]0;title\\x07\n"


@given(st.floats(-1e20, 1e20))
def test_bounds_are_rounded_outward(value):
    (lower,), (upper,) = (
        console._cells([value], 3, rounding) for rounding in ("ROUND_FLOOR", "ROUND_CEILING")
    )
    assert float(lower) <= value <= float(upper) <= float(lower) + 0.0011 + abs(value) * 1e-15


def test_bounds_are_known_by_name(capsys):
    frame = pl.DataFrame({"recent_lower": 0.1239, "estimate": 0.1236, "upper": 0.1231, "x": 0.1231})
    console.print_table(frame, round_up=["x"])
    assert capsys.readouterr().out.split()[-4:] == ["0.123", "0.124", "0.124", "0.124"]


def test_a_terminal_wraps_text_but_not_numbers(capsys, monkeypatch):
    names = [f"{'student ' * 20}{end}" for end in ("one", "two")]
    frame = pl.DataFrame({"student": names, "recent_visits": [10**17, 1], "drift_exceeded": True})
    console.print_table(frame)
    assert names[0] in capsys.readouterr().out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    console.print_table(frame)
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) == 80
    assert {str(10**17), "one", "two"} <= set(out.split())
    assert out.split().count("student") == 41


@pytest.mark.parametrize("room", [5, 20, 33, 47, 60, 200])
def test_no_terminal_is_so_narrow_that_a_number_is_cut(capsys, monkeypatch, room):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", str(room))
    numbers = {f"recent_count_{i}": 7 * 10 ** (3 * i) for i in range(6)}
    console.print_table(pl.DataFrame({"site": "港" * 30, "who": "ann"} | numbers | {"ok": True}))
    out = capsys.readouterr().out
    assert set(map(str, numbers.values())) <= set(out.split())
    assert room < 47 or max(map(cell_len, out.splitlines())) <= room


def test_a_pipe_gets_one_line_a_row(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    keys = ["a b " * 49 + ":cat", "x" * 500 + "end"]
    console.print_table(pl.DataFrame({"key": keys, "n": [1, 22]}))
    assert capsys.readouterr().out.splitlines()[2:] == [
        f"{keys[0]}   1",
        f"{'x' * 100}…{'x' * 96}end  22",
    ]


def test_a_wide_table_is_split_into_panels(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    console.print_table(pl.DataFrame({"key": "ann"} | {f"n{i}": 10**9 + i for i in range(10)}))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    first, second = (line.split()[1:] for line in lines if line.startswith("ann"))
    assert first + second == [str(10**9 + i) for i in range(10)]


def test_a_long_table_says_how_to_get_the_rest(capsys):
    console.print_table(pl.DataFrame({"n": range(5000)}), most_rows=4)
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert lines[2:-1] == ["0", "1", "...", "4998", "4999"]
    assert lines[-1] == "Showing 4 of 5,000 rows. Write them all with --out FILE."
    console.print_table(pl.DataFrame({"n": [0, 1, 4998, 4999]}), most_rows=4, height=5000)
    assert [line.strip() for line in capsys.readouterr().out.splitlines()] == lines


def test_skipped_rows(capsys):
    console.report_skipped({"empty row": 0})
    console.report_skipped({"empty row": 2, "no signal": 0})
    assert capsys.readouterr().err == "Skipped 2 rows (empty row: 2).\n"


def test_progress_shows_only_on_long_work_in_a_terminal(capsys, monkeypatch):
    def shows(*, terminal, patience):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
        monkeypatch.setattr(console, "PATIENCE_SECONDS", patience)
        with console.progress("Reading [b]") as advance:
            advance(0.5)
        return "Reading [b]" in capsys.readouterr().err

    monkeypatch.setenv("TERM", "xterm")
    assert shows(terminal=True, patience=0)
    assert not shows(terminal=True, patience=1000)
    assert not shows(terminal=False, patience=0)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
@pytest.mark.parametrize(
    ("is_kept", "advice"), [(True, "these options"), (False, "NUMBA_CACHE_DIR")]
)
def test_only_real_compilation_is_announced(capsys, monkeypatch, tmp_path, is_kept, advice):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    double = numba.njit(lambda x: 2 * x, cache=is_kept)
    for lines in (1, 0):
        with console.compile_notice():
            double(1), double(1.0)
        said = capsys.readouterr().err
        assert said.count("Compiling") == said.count(advice) == lines

"""Which rows of a file are data."""

import csv
import io
import random

import pytest

from driftband.errors import DriftbandError
from driftband.tables.reading import read_table

HEADER = "shop,day,ok\n"
ROWS = [("ab"[n % 2], f"2024-01-{n + 1:02}", str(n % 3 % 2)) for n in range(30)]
BODY = "".join(",".join(row) + "\n" for row in ROWS)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("column", [0, 1, 2])
@pytest.mark.parametrize("apart", [1, 2, 50])
@pytest.mark.parametrize(("opens", "closes"), [('"', '"'), ('"urgent', '5"')])
def test_stray_quotes_never_swallow_rows(saved, separator, column, apart, opens, closes):
    def line(note, *cells):
        return separator.join([*cells[:column], note, *cells[column:]]) + "\n"

    notes = {10: opens, 10 + apart: closes}
    lines = (line(notes.get(n, f"note {'x' * n}"), "a", str(n % 2)) for n in range(100))
    path = saved(line("note", "k", "y") + "".join(lines))
    with pytest.raises(DriftbandError, match=f"line 12: a quote opens .* line {12 + apart}"):
        read_table(path, columns=["y"])


def test_stray_quotes_around_cells_that_are_rightly_quoted(saved):
    with pytest.raises(DriftbandError, match="line 2: a quote opens"):
        read_table(saved('note,y\n"urgent,1\n"a, b",0\n"c",1\n5",0\nok,1\n'))


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 2), (2, 1, 0), (1,)])
def test_prose_with_commas_and_line_breaks_is_one_cell(saved, order):
    draw = random.Random(1).choice
    lines = ["Hello, world", "Yes, it is, I think", "", "Step 1, mix", "Thanks", "Well, no"]
    for height in (1, 2, 5, 60):
        rows = [
            (str(n % 2), "\n".join(["Hi, Ann", draw(lines), "Bye, Bo"]), "a") for n in range(height)
        ]
        rows = [tuple(row[at] for at in order) for row in [("y", "text", "k"), *rows]]
        csv.writer(text := io.StringIO()).writerows(rows)
        assert read_table(saved(text.getvalue())).frame.rows() == rows[1:]


@pytest.mark.parametrize("columns", [None, ["ok"]])
@pytest.mark.parametrize("again", ["SHOP,Day,OK\n", '\ufeff"shop","day","ok"\n', "\ufeff" + HEADER])
def test_a_repeated_header_in_any_spelling(saved, small_blocks, again, columns):
    source = read_table(saved(HEADER + BODY + again + BODY), columns=columns)
    assert (source.frame.height, source.skipped) == (60, {"repeated header": 1})


def test_a_repeated_header_of_one_column(saved):
    assert read_table(saved("ok\n1\n0\nOK\n1\n")).skipped == {"repeated header": 1}
    assert read_table(saved("correct\nwrong\nCorrect\nwrong\n")).frame.height == 3


def test_a_repeated_header_in_another_order_is_refused(saved):
    with pytest.raises(DriftbandError, match=r"line 32: .* another order"):
        read_table(saved(HEADER + BODY + "ok,day,shop\n1,2024-02-01,a\n"))


@pytest.mark.parametrize(
    "footer",
    [
        "Sum,,10\n",
        "Overall average,,0.33\n",
        ",MEAN:,33%\n",
        "Total (n = 30),-,10\nMin,,0\nMax,,1\n",
        "Total,All,10\n",
        "Mittelwert,,1\n",
        ",Count,30\n",
    ],
)
def test_footers(saved, footer):
    rows = footer.count("\n")
    source = read_table(saved(HEADER + BODY + footer))
    assert (source.frame.rows(), source.skipped) == (ROWS, {"total or footer": rows})
    joined = read_table(saved((HEADER + BODY + footer) * 2))
    assert (joined.frame.rows(), joined.skipped["total or footer"]) == (ROWS * 2, 2 * rows)


@pytest.mark.parametrize("name", ["Max", "Min", "Summer", "Sum Li", "Dean"])
def test_a_name_is_not_a_footer(saved, name):
    source = read_table(saved(f"student,score\nAnn,1\nBo,0\n{name},1\nTotal,2\n"))
    assert source.frame["student"].to_list() == ["Ann", "Bo", name]


@pytest.mark.parametrize(
    "units",
    [
        ",,0/1\n",
        "(name),(date),(1 = yes)\n",
        "text,yyyy-mm-dd,bool\n",
        ",,points\n",
        "NA,day,n\n",
        "-,-,-\n",
        ",,-\n",
        "Which shop?,Day of the visit,Was it fine?\n{a},{b},{c}\n",
    ],
)
def test_units_under_the_header(saved, units):
    for copies in (1, 2):
        source = read_table(saved((HEADER + units + BODY) * copies), columns=["shop", "day", "ok"])
        assert source.frame.rows() == ROWS * copies
        assert source.skipped["units under the header"] == copies * units.count("\n")
    assert source.place(0).endswith(f"line {2 + units.count(chr(10))}")


@pytest.mark.parametrize(
    "text",
    [
        "k,y\nann,absent\nbo,1\ncy,0\ndi,1\n",
        "k,y\na,hint\na,1\na,0\n",
        "k,n,y\nz,<5,NA\na,7,1\na,9,0\n",
        "k,y\n(none),1\na,1\na,0\n",
        "kind\ntext\nimage\ntext\n",
        "k,y\n(a),(x)\n(b),(y)\n(c),(z)\n",
        "y\n-\n1\n0\n",
    ],
)
def test_an_odd_first_row_is_still_data(saved, text):
    assert read_table(saved(text)).frame.height == text.count("\n") - 1

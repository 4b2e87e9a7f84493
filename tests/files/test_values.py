from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftband.core.labels import canonical_label
from driftband.errors import DriftbandError, RowError
from driftband.tables.clocks import ClockReader, to_clock
from driftband.tables.values import NumberReader, to_numbers, to_scores


def column(*values):
    return pl.Series("x", values, dtype=pl.String)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (["1", "2.5", "1e-3", None], [1, 2.5, 0.001, None]),
        (["1.234", "2"], [1.234, 2]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5", "1,23,456"], [1234, 0.5, 123456]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["50%", "12,5 %"], [0.5, 0.125]),
        (["−2", "(3)", "4-", "１２"], [-2, -3, -4, 12]),
        (["", " NA ", "NaN", "null", ".", "#N/A"], [None] * 6),
        ([], []),
    ],
)
def test_numbers(text, numbers):
    assert to_numbers(column(*text)).to_list() == numbers
    assert to_numbers(column(*text).cast(pl.Categorical)).to_list() == numbers


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (["5", "5", "1,234"], "ambiguous"),
        (["5", "5", "1.200"], "ambiguous"),
        (["0.5", None, "0,5"], "decimal point of the rows above"),
        (["1", "1", "12 kg"], "'12 kg' in column 'x' is not a number"),
        (["1", "1", "1,2,3"], "not a number"),
        (["1", "1", "inf"], "infinite"),
    ],
)
def test_bad_numbers_name_their_row(text, problem):
    with pytest.raises(RowError, match=problem) as error:
        to_numbers(column(*text))
    assert error.value.row == 2


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (["1,234", "5"], [1234, 5]),
        (["1.234", "5"], [1234, 5]),
        (["1,000"], [1000]),
        (["1.000", "12.000"], [1, 12]),
    ],
)
def test_counts_settle_the_mark(text, numbers):
    assert to_numbers(column(*text), whole=True).to_list() == numbers


def test_pieces_share_one_decimal_mark():
    read = NumberReader()
    read(column("0,5"))
    assert read(column("1.234")).to_list() == [1234]
    read = NumberReader()
    read(column("1.234"))
    with pytest.raises(RowError, match="decimal point"):
        read(column("0,5"))


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_numbers(cents, marks):
    text = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert to_numbers(column(*text)).to_list() == [value / 100 for value in cents]


def test_typed_numbers():
    assert to_numbers(pl.Series([1.5, float("nan")])).to_list() == [1.5, None]
    with pytest.raises(DriftbandError, match="not numbers"):
        to_numbers(pl.Series([date(2024, 1, 1)]))


def test_scores():
    text = column("TRUE", " no", "Correct", "INCORRECT", "1.0", "0,900", "25%", ".", None)
    assert to_scores(text).to_list() == [1, 0, 1, 0, 1, 0.9, 0.25, None, None]
    assert to_scores(pl.Series([True, None])).to_list() == [1, None]
    assert to_scores(column("1", "hint"), strict=False).to_list() == [1, None]
    with pytest.raises(RowError, match=r"Row 1 .* 'hint'"):
        to_scores(column("1", "hint"))


def test_labels():
    assert set(map(canonical_label, ["1", "1.0", "1,0", 1, 1.0, True, " TRUE ", "yes"])) == {1}
    assert set(map(canonical_label, ["", "NA", float("nan"), None])) == {None}
    assert list(map(canonical_label, [" Rock", "none", "-"])) == ["rock", "none", "-"]


MOMENT = datetime(2005, 10, 14, 14, 51)


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (MOMENT.date(), ["2005-10-14", "2005/10/14", "14.10.2005", "14/10/2005", "10/14/05"]),
        (MOMENT.date(), ["14 Oct 2005", "Oct 14, 2005", "14-OCT-05", "Friday, October 14th 2005"]),
        (MOMENT, ["2005-10-14T14:51", "2005-10-14 14:51:00.000", "10/14/05 14:51"]),
        (MOMENT, ["Oct 14, 2005 at 2:51 p.m.", "Fri Oct 14 14:51:00 2005", "20051014T145100"]),
        (MOMENT.replace(tzinfo=UTC), ["2005-10-14T14:51:00Z", "2005-10-14 16:51+02:00"]),
        (MOMENT.replace(tzinfo=UTC), ["2005-10-14 09:51:00-05", "14 Oct 2005 10:51 EDT"]),
        (MOMENT.replace(hour=0), ["10/14/2005 12:51 AM"]),
        (MOMENT.replace(tzinfo=UTC), ["2005-10-14 20:21+05:30", "10/14/2005 9:51 AM -0500"]),
        (date(1969, 9, 21), ["21 Sept 69", "21.09.69", "21st of September, 1969", "9/21/69"]),
        (date(2005, 2, 1), ["01.02.2005", "2005-02", "Feb 2005"]),
        (timedelta(hours=30, seconds=1.5), ["30:00:01.5", "1 day, 6:00:01.500000"]),
        (1_700_000_000_000_000_001, ["1700000000000000001"]),
        (1.5, ["1.5", "1,5"]),
    ],
)
def test_clock_spellings(expected, spellings):
    for spelling in spellings:
        assert to_clock(column("NA", spelling, None)).to_list() == [None, expected, None]


@pytest.mark.parametrize(
    ("text", "order", "expected"),
    [
        ("01/02/2024", "dmy", date(2024, 2, 1)),
        ("01/02/2024", "mdy", date(2024, 1, 2)),
        ("24-01-15", "ymd", date(2024, 1, 15)),
    ],
)
def test_an_ambiguous_date_names_the_option(text, order, expected):
    with pytest.raises(RowError, match=r"ambiguous.*--date-order \(date_order="):
        to_clock(column(text))
    assert to_clock(column(text), date_order=order)[0] == expected


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (["2024-01-31", "2024-02-30"], "not a time"),
        (["2024-01-31 10:00", "2024-01-31 25:00"], "not a time"),
        (["13/01/2024", "01/13/2024"], "order dmy"),
        (["2024-01-31", "24-01-15"], "ambiguous"),
        (["2024-01-31 10:00Z", "2024-01-31 10:00"], "no time zone"),
        (["1", "2024-01-31"], "not a number"),
    ],
)
def test_bad_times_name_their_row(text, problem):
    with pytest.raises(RowError, match=problem) as error:
        to_clock(column(*text))
    assert error.value.row == 1


def test_pieces_share_one_date_order():
    read = ClockReader()
    read(column("01/01/2024"))
    read(column("13/01/2024"))
    assert read(column("01/02/2024"))[0] == date(2024, 2, 1)
    with pytest.raises(RowError, match="earlier rows hold a date"):
        read(column("5"))


FORMS = ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %B %Y %H:%M:%S"]


@given(st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1))), st.sampled_from(FORMS))
def test_times_round_trip(times, form):
    times = [time.replace(microsecond=0) for time in (*times, MOMENT)]
    assert to_clock(column(*(time.strftime(form) for time in times))).to_list() == times


@pytest.mark.parametrize("form", FORMS)
def test_a_long_column_reads_like_a_short_one(form):
    times = [MOMENT + timedelta(hours=hours) for hours in range(3000)]
    text = column(*(time.strftime(form) for time in times))
    assert to_clock(text).to_list() == times
    assert to_clock(text.clone().scatter(1234, times[1234].isoformat())).to_list() == times
    with pytest.raises(RowError, match="Row 1234"):
        to_clock(text.scatter(1234, "soon"))


def test_69_is_in_the_1900s_in_a_long_column_too():
    text = column(*["10/14/70"] * 3001, "10/14/69", "10/14/70")
    assert to_clock(text)[-2] == date(1969, 10, 14)


def test_typed_clocks():
    zoned = to_clock(pl.Series([MOMENT.replace(tzinfo=ZoneInfo("Europe/Paris"))]))
    assert (zoned.dtype.time_zone, zoned[0].hour) == ("UTC", 12)
    assert to_clock(pl.Series([20240131]), date_order="ymd")[0] == date(2024, 1, 31)
    with pytest.raises(DriftbandError, match="dmy, mdy or ymd"):
        to_clock(zoned, date_order="us")


@pytest.mark.parametrize("zone", ["", "Z", "+00:00"])
@pytest.mark.parametrize("second", [".250", ".25", ".250000"])
def test_fractions_of_any_width_mean_the_same(second, zone):
    text = pl.Series([f"2024-01-31T10:00:00{fraction}{zone}" for fraction in (".500", second)])
    assert to_clock(text).dt.microsecond().to_list() == [500_000, 250_000]
